"""Generated tables, and the models that are timed on them."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neural_network
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TRAINING_ROWS = 1000


@dataclass(frozen=True)
class Case:
    model: str
    features: int
    task: str
    slopes: bool
    rows: int

    def __str__(self):
        mode = "slopes" if self.slopes else "rules"
        return f"{self.model}, {self.features}, {self.task}, {mode}, {self.rows:,}"


CASES = {
    "headline": Case("boosted", 20, "binary", False, 1000),
    "slopes": Case("boosted", 20, "binary", True, 1000),
    "ten-rows": Case("boosted", 20, "binary", False, 10),
    "forest": Case("forest", 30, "multi-class", False, 1000),
    "linear": Case("linear", 10, "regression", False, 1000),
    "linear-slopes": Case("linear", 10, "regression", True, 1000),
    "mlp": Case("mlp", 30, "regression", True, 1000),
    "wide": Case("linear", 200, "binary", False, 1000),
    "10k": Case("boosted", 20, "binary", False, 10_000),
    "100k": Case("boosted", 20, "binary", False, 100_000),
}


def load_case(name):
    """The case, its model and its table."""
    if name in CASES:
        return CASES[name], *build(CASES[name])
    model_file, data_file = name.split(",")
    model = joblib.load(model_file)
    table = pd.read_csv(data_file)[model.feature_names_in_]
    task = {0: "regression", 2: "binary"}.get(len(getattr(model, "classes_", ())), "multi-class")
    case = Case(Path(model_file).stem, table.shape[1], task, False, min(len(table), 1000))
    return case, model, table


def build(case):
    """A fitted model and its table. A boosted pipeline's columns are three fifths categories."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(max(case.rows, TRAINING_ROWS), case.features))
    signal = values @ (rng.choice([-1, 1], case.features) * 0.8 ** rng.permutation(case.features))
    signal += 0.5 * values[:, 0] * values[:, -1] + rng.normal(0, 0.5, len(values))
    table = pd.DataFrame(values.round(4), columns=[f"x{i}" for i in range(case.features)])
    words = list(table.columns[: case.features * 3 // 5]) if case.model == "boosted" else []
    for name in words:
        cuts = np.sort(rng.uniform(-1.3, 1.3, rng.integers(1, 7)))
        table[name] = [f"level {code}" for code in np.searchsorted(cuts, table[name])]
    cuts = {"binary": [0], "multi-class": [-0.8, 0.8]}.get(case.task)
    target = signal if cuts is None else np.searchsorted(cuts, signal)

    model = _estimator(case.model, regression=cuts is None)
    if words:
        encoder = make_column_transformer((OneHotEncoder(), words), remainder="passthrough")
        model = make_pipeline(encoder, model)
    elif case.model != "forest":
        model = make_pipeline(StandardScaler(), model)
    with warnings.catch_warnings(action="ignore"):
        model.fit(table[:TRAINING_ROWS], target[:TRAINING_ROWS])
    return model, table


def _estimator(name, regression):
    if name == "linear":
        return linear_model.Ridge() if regression else linear_model.LogisticRegression()
    module, stem = {
        "boosted": (ensemble, "GradientBoosting"),
        "forest": (ensemble, "RandomForest"),
        "linear-slopes": Case("linear", 10, "regression", True, 1000),
        "mlp": (neural_network, "MLP"),
    }[name]
    return getattr(module, stem + ("Regressor" if regression else "Classifier"))(random_state=0)
