"""A lender's model whose effects are known in closed form, and logs of reasons for it."""

import numpy as np
import pandas as pd
from scipy.special import expit

import limereport

_RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "case": [f"A{number:03}" for number in range(120)],
        "debt": _RNG.normal(size=120),
        "late": _RNG.normal(size=120),
        "income": _RNG.normal(size=120),
        "age": _RNG.integers(20, 70, 120),
        "job": _RNG.choice(["cook", "vet", "pilot"], 120),
        "shoe": _RNG.normal(size=120),  # which the model never uses
    }
)
DICTIONARY = pd.DataFrame(
    [
        ("debt", "", "Debt ratio", "Credit record"),
        ("late", "", "Late payments", "Credit record"),
        ("income", "", "Yearly income", "Income too low"),
        ("age", "", "Age", ""),
        ("job", "cook", "Works in a kitchen", ""),
    ],
    columns=["column", "value", "label", "reason"],
)


def terms(frame):
    return pd.DataFrame(
        {
            "debt": 2 * frame["debt"],
            "late": frame["late"],
            "income": -1.5 * frame["income"],
            "age": (45 - frame["age"]) / 25,
            "job": 1.0 * (frame["job"] == "cook"),
        }
    )


def score(frame):
    return terms(frame).sum(axis=1)


def risk(frame):
    return np.column_stack([expit(-score(frame) / 2), expit(score(frame) / 2)])


# Of `score`. They are its SHAP values too.
EFFECTS = terms(DATA) - terms(DATA).mean()


def log_of(values=EFFECTS, skip=0, top=3):
    """Each row's largest values, after the first `skip`."""
    lines = values.rename_axis("row").reset_index().melt("row", None, "feature", "weight")
    lines["rank"] = lines["weight"].abs().groupby(lines["row"]).rank(ascending=False)
    lines = lines[lines["rank"].between(skip + 1, skip + top)]
    return lines.sort_values(["row", "rank"]).reset_index(drop=True)


def audit(explanations, model=score, data=DATA, **options):
    options = {"id": "case", "quick": True, "jobs": 1} | options
    return limereport.analyze(model, data, explanations=explanations, **options)
