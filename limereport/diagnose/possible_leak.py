"""One feature that carries nearly all the explanation, and nearly gives the target away."""

import numpy as np
import pandas as pd

from limereport.arrays import sample_positions, seeded
from limereport.checks.case import Evidence
from limereport.diagnose.bench import Bench

CODE = "possible-leak"
_SHARE_OF_EXPLANATION, _SHARE_OF_TARGET = 0.8, 0.8
_FEWEST_FEATURES, _FEWEST_LABELS, _MOST_LABELS = 3, 30, 10_000


def probe(bench: Bench) -> Evidence:
    feature = int(bench.importance.argmax())
    total = bench.importance.sum()
    if (
        bench.space.slots < _FEWEST_FEATURES
        or bench.importance[feature] <= _SHARE_OF_EXPLANATION * total
    ):
        return Evidence.of_finding(CODE)
    alone = _explained_alone(bench, feature)
    if alone is not None and alone < _SHARE_OF_TARGET:
        return Evidence.of_finding(CODE)
    target = "" if alone is None else f", and alone predicts the target with an R² of {alone:.2f}"
    share = bench.importance[feature] / total
    return Evidence.of_finding(
        CODE,
        f"{bench.quoted(feature)} carries {share:.0%} of the explanation{target}. "
        "Check that it is known before the outcome is.",
        features=[bench.name(feature)],
        rows=bench.row_numbers(np.argsort(-np.abs(bench.case.contribution[:, feature]))),
    )


def _explained_alone(bench: Bench, feature: int) -> float | None:
    """Cross-validated R² of a tree on this feature, with classes as indicators."""
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.tree import DecisionTreeRegressor

    prepared = bench.case.prepared
    labelled = np.flatnonzero([] if prepared.target is None else pd.notna(prepared.target))
    if prepared.target is None or len(labelled) < _FEWEST_LABELS:
        return None
    rng = seeded(bench.case.settings.seed, "leak")
    rows = labelled[sample_positions(len(labelled), _MOST_LABELS, rng)]
    labels = prepared.target[rows]
    target = labels if prepared.model.task == "regression" else pd.get_dummies(labels).to_numpy()
    target = target.astype(float).reshape(len(rows), -1)
    if not target.var(axis=0).any():
        return None
    column = prepared.data[rows, bench.space.population.columns[feature]]
    rank = np.unique(column, return_inverse=True)[1][:, None]
    tree = DecisionTreeRegressor(max_leaf_nodes=64, min_samples_leaf=3, random_state=0)
    predicted = cross_val_predict(tree, rank, target, cv=KFold(3, shuffle=True, random_state=0))
    error = ((predicted.reshape(target.shape) - target) ** 2).mean(axis=0)
    return float(1 - error.sum() / target.var(axis=0).sum())
