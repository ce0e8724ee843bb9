"""Finds a feature that has nearly all of LIME's weight, and alone nearly predicts the target."""

import numpy as np
import pandas as pd

from limereport.analysis import Analysis
from limereport.common.arrays import sample_positions, seeded
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.results.summaries import Fact

# The feature's share of all importance, and of the target's variance. Honest ones seldom have both.
_SHARE_OF_EXPLANATION, _SHARE_OF_TARGET = 0.8, 0.8
# Among fewer features than this, one often leads by far.
_FEWEST_FEATURES = 3
# Three folds need ten labelled rows each, and more than 10,000 only cost time.
_FEWEST_LABELS, _MOST_LABELS = 30, 10_000


def _look(analysis: Analysis) -> Observation | None:
    feature, total = int(analysis.importance.argmax()), analysis.importance.sum()
    is_dominant = analysis.importance[feature] > _SHARE_OF_EXPLANATION * total
    if not is_dominant or analysis.table.slots < _FEWEST_FEATURES:
        return NOTHING
    figures = {"share": analysis.importance[feature] / total}
    if (r2 := _explained_alone(analysis, feature)) is not None:
        if r2 < _SHARE_OF_TARGET:
            return NOTHING
        figures["r2"] = r2
    names, sizes = [analysis.name(feature)], np.abs(analysis.effects.effect[:, feature])
    return Observation([Fact(columns=names, figures=figures)], names, np.argsort(-sizes))


def _explained_alone(analysis: Analysis, feature: int) -> float | None:
    """Return the cross-validated R² of a tree on this feature, or None with too few labels."""
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.tree import DecisionTreeRegressor

    prepared = analysis.prepared
    if prepared.target is None:
        return None
    labelled = np.flatnonzero(pd.notna(prepared.target))
    if len(labelled) < _FEWEST_LABELS:
        return None
    rng = seeded(analysis.settings.seed, "leak")
    rows = labelled[sample_positions(len(labelled), _MOST_LABELS, rng)]
    labels = prepared.target[rows]
    target = labels if prepared.model.task == "regression" else pd.get_dummies(labels).to_numpy()
    target = target.astype(float).reshape(len(rows), -1)
    if not target.var(axis=0).any():
        return None
    column = prepared.data[rows, analysis.table.population.columns[feature]]
    rank = np.unique(column, return_inverse=True)[1][:, None]
    tree = DecisionTreeRegressor(max_leaf_nodes=64, min_samples_leaf=3, random_state=0)
    predicted = cross_val_predict(tree, rank, target, cv=KFold(3, shuffle=True, random_state=0))
    error = ((predicted.reshape(target.shape) - target) ** 2).mean(axis=0)
    return float(1 - error.sum() / target.var(axis=0).sum())


CHECK = Check("possible-leak", "warning", _look)
