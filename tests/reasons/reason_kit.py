"""A table of loans with related columns, and real models of it."""

import json
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

DECISION = {"threshold": 0.4, "adverse": "above"}


def loans(size=800, seed=0):
    rng = np.random.default_rng(seed)
    value = rng.lognormal(12, 0.4, size).round()
    frame = pd.DataFrame(
        {
            "income": rng.lognormal(10.8, 0.5, size).round(),
            "debt": np.where(rng.random(size) < 0.1, np.nan, rng.uniform(0.05, 0.7, size).round(3)),
            "age": rng.integers(19, 80, size),
            "home": rng.choice(["own", "rent", "other"], size, p=[0.5, 0.4, 0.1]),
            "value": value,
            "mortgage": (value * rng.uniform(0.6, 0.9, size)).round(),
        }
    )
    risk = 6 * frame["debt"].fillna(0.6) - 2 * np.log(frame["income"]) - 0.03 * frame["age"]
    risk += (frame["home"] == "rent") + 1.5 * np.log(frame["mortgage"]) + 1.8
    return frame, (rng.random(size) < expit(risk)).astype(int)


LOANS, BAD = loans()
DICTIONARY = pd.DataFrame(
    [
        ("income", "", "Yearly income", "Income too low"),
        ("debt", "", "Debt ratio", "Debt too high"),
        ("debt", "missing", "", "Debts not stated"),
        ("age", "low", "", "Short history"),
        ("home", "rent", "", "Rents"),
        ("value", "", "Home value", "Loan too large"),
        ("mortgage", "", "Mortgage", "Loan too large"),
    ],
    columns=["column", "value", "label", "reason"],
)


@cache
def fitted(kind):
    estimator = {
        "linear": LogisticRegression(),
        "trees": HistGradientBoostingClassifier(max_iter=40, max_depth=4, random_state=0),
        "network": MLPClassifier((8,), solver="lbfgs", alpha=3, tol=1e-2, random_state=0),
    }[kind]
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False, handle_unknown="ignore"), ["home"]),
        remainder="passthrough" if kind == "trees" else numbers,
    )
    return make_pipeline(encoder, estimator).fit(LOANS, BAD)


def with_examples(rows, reasons):
    """Each reason's row with its example put in, as an auditor would do it."""
    lines = [
        rows.iloc[row].to_dict() | json.loads(example)
        for row, example in zip(reasons["row"], reasons["example"], strict=True)
    ]
    return pd.DataFrame(lines).astype(rows.dtypes)
