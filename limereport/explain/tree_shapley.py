"""Exact Shapley values from `shap.TreeExplainer`, for the few models where it can be trusted.

It is wrong without a word for boosted classifiers' probabilities and for native categoricals,
and it crashes the process on very large trees. So the models are listed, not detected.
"""

import warnings
from typing import Any

import numpy as np

from limereport.arrays import Floats, Ints, blocks
from limereport.encoding.prepared import Prepared
from limereport.explain.shapley import Shapley
from limereport.spaces.base import Space
from limereport.spaces.tabular import TabularSpace

_TRUSTED = {
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
}
_MOST_NODES = 32_000
_ROWS_PER_CHECK = 20
# Of the output's spread. shap keeps its leaves in single precision.
_TOLERANCE = 1e-5


def tree_shapley(prepared: Prepared, space: Space, rows: Ints) -> Shapley | None:
    """None where it does not apply, or where its values do not add up."""
    if not isinstance(space, TabularSpace) or not _applies(prepared, space):
        return None
    import shap

    population, own = space.population, space.rows
    background, inputs = (
        prepared.decode(population.whole_inputs(values)).to_numpy(np.float32, na_value=np.nan)
        for values in (population.background, space.values[rows])
    )
    if not (np.isfinite(background).all() and np.isfinite(inputs).all()):
        return None
    output = int(own.explained[0])
    baseline = space.reference_outputs[population.background_rows, output].mean()

    values = np.empty((len(rows), space.slots))
    with warnings.catch_warnings(action="ignore"):
        explainer = shap.TreeExplainer(
            prepared.model.estimator, background, feature_perturbation="interventional"
        )
        explainer.model.thresholds = _round_down(explainer.model.thresholds)
        for block in blocks(np.arange(len(rows)), _ROWS_PER_CHECK):
            found = explainer.shap_values(inputs[block], check_additivity=False)
            values[block] = (found[..., output] if found.ndim == 3 else found)[
                :, population.columns
            ]
            miss = values[block].sum(axis=1) + baseline - own.prediction[rows[block]]
            if np.abs(miss).max() > _TOLERANCE * own.spread[0]:
                return None
    return Shapley(rows, values, np.zeros_like(values), np.full(len(rows), baseline), "tree")


def _round_down(thresholds: Floats) -> Floats:
    """To single precision, with every value still on its own side.

    shap rounds to the nearest, which sends a value on a threshold down the wrong branch. Where
    only mixed rows reach that split, the wrong values even add up.
    """
    nearest = thresholds.astype(np.float32)
    below = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(nearest > thresholds, below, nearest).astype(thresholds.dtype)


def _applies(prepared: Prepared, space: TabularSpace) -> bool:
    model: Any = prepared.model.estimator
    kind = type(model)
    if kind.__name__ not in _TRUSTED or not kind.__module__.startswith("sklearn."):
        return False
    trees = np.ravel(getattr(model, "estimators_", [model]))
    return (
        prepared.model.task != "multiclass"
        and getattr(model, "n_outputs_", 1) == 1
        and getattr(model, "init", None) is None
        # One-hot columns are one player to us, and several to shap.
        and model.n_features_in_ == len(prepared.features)
        and max(tree.tree_.node_count for tree in trees) <= _MOST_NODES
    )
