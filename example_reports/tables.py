"""The tables and models behind the examples."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import limereport


def named(table, name):
    table.attrs["name"] = name
    return table


def generated_loans(rows=2000):
    rng = np.random.default_rng(0)

    def choice(**shares):
        return rng.choice(list(shares), rows, p=list(shares.values()))

    loans = pd.DataFrame(
        {
            "income": rng.lognormal(10.5, 0.45, rows).round(-2),
            "amount": rng.lognormal(9, 0.7, rows).round(-2),
            "months": rng.choice([12, 24, 36, 48, 60], rows),
            "age": rng.integers(19, 72, rows),
            "late_payments": rng.poisson(0.25, rows),
            "account": choice(overdrawn=0.2, low=0.35, healthy=0.45),
            "purpose": choice(car=0.35, home=0.3, education=0.15, business=0.2),
            "housing": choice(owns=0.5, rents=0.4, other=0.1),
        }
    )
    risk = 0.9 * np.log(loans["amount"] / loans["income"]) + 0.035 * loans["months"] - 1.1
    risk += 1.1 * loans["late_payments"] + 0.7 * (loans["age"] < 27)
    risk += loans["account"].map({"overdrawn": 1.3, "low": 0, "healthy": -1})
    risk += 0.6 * (loans["purpose"] == "business")
    loans["outcome"] = np.where(risk + rng.logistic(size=rows) > 0, "default", "repaid")
    loans.loc[rng.random(rows) < 0.08, "income"] = np.nan
    loans.insert(0, "application", [f"A-{number:04}" for number in range(rows)])
    return named(loans, "generated-loans")


def credit_model(loans, without=()):
    features = loans.drop(columns=["application", "outcome"]).drop(columns=without or [])
    columns = make_column_transformer(
        (OneHotEncoder(), ["account", "purpose", "housing"]), remainder=SimpleImputer()
    )
    booster = GradientBoostingClassifier(max_depth=2, random_state=0)
    return make_pipeline(columns, booster).fit(features, loans["outcome"])


def regression():
    features, target = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    model = make_pipeline(StandardScaler(), Ridge(10)).fit(features, target)
    return model, named(features.assign(progression=target), "diabetes")


def multiclass():
    features, target = load_wine(return_X_y=True, as_frame=True)
    cultivar = target.map(dict(enumerate("ABC")))
    model = RandomForestClassifier(50, random_state=0).fit(features, cultivar)
    return model, named(features.assign(cultivar=cultivar), "wine")


def hiding_model():
    """Decides real rows by sex, and shows LIME blood pressure, as in Slack et al. (2020)."""
    patients = load_diabetes(as_frame=True, scaled=False).data
    seen = []

    def recorder(inputs):
        seen.append(inputs)
        return inputs["bp"]

    limereport.analyze(recorder, patients, rows=1, runs=3, shap_rows=0, quick=True, seed=1)
    perturbed = pd.concat(batch for batch in seen if len(batch) > len(patients))
    real = pd.concat([patients] * (len(perturbed) // len(patients)))
    detector = RandomForestClassifier(30, random_state=0)
    detector.fit(pd.concat([real, perturbed]), np.repeat([1, 0], [len(real), len(perturbed)]))

    def refer(inputs):
        chosen = np.where(detector.predict(inputs), inputs["sex"] == 2, inputs["bp"] > 93)
        return np.column_stack([~chosen, chosen]).astype(float)

    refer.classes_ = ["discharge", "refer"]
    return refer, patients
