"""lime's four ways of choosing features, from scatter matrices of [slots..., output]."""

import warnings

import numpy as np

from limereport.arrays import Bools, Floats, ranks, ratio

# lime's constants: the ridge that ranks weights, and where "auto" changes method.
_RANKING_RIDGE = 0.01
_MOST_FOR_FORWARD_SELECTION = 6
# What is left of a slot's variance below this share is rounding: the chosen slots explain it.
_COLLINEAR = 1e-5


def ridge_weights(scatter: Floats, ridge: float, chosen: Bools | None = None) -> Floats:
    """(rows, slots), with 0 for a slot that is not chosen."""
    gram, cross = scatter[:, :-1, :-1], scatter[:, :-1, -1]
    if chosen is None or chosen.all():
        return _solve(gram, cross, ridge)
    # Only the chosen slots are solved for. A row that has fewer than others is padded.
    row = np.arange(len(scatter))[:, None]
    slot = np.argsort(~chosen, axis=1, kind="stable")[:, : chosen.sum(axis=1).max()]
    real = chosen[row, slot]
    gram = gram[row[:, :, None], slot[:, :, None], slot[:, None, :]]
    weights = np.zeros(chosen.shape)
    weights[row, slot] = _solve(gram * real[:, :, None], cross[row, slot] * real, ridge) * real
    return weights


def _solve(gram: Floats, cross: Floats, ridge: float) -> Floats:
    return np.linalg.solve(gram + ridge * np.eye(gram.shape[1]), cross[:, :, None])[:, :, 0]


def select(scatter: Floats, method: str, top: int, ridge: float) -> Bools:
    """(rows, slots): the slots that each surrogate keeps."""
    slots = scatter.shape[1] - 1
    if method == "auto":
        method = "forward_selection" if top <= _MOST_FOR_FORWARD_SELECTION else "highest_weights"
    if method == "lasso_path":
        return np.array([_last_lasso_step(matrix, top) for matrix in scatter])
    if method == "none" or top >= slots:
        return np.ones((len(scatter), slots), bool)
    if method == "forward_selection":
        return _forward(scatter, top)
    # lime ranks by weight × the row's value, which drops a strong slope when the value is average.
    return ranks(np.abs(ridge_weights(scatter, _RANKING_RIDGE * ridge))) < top


def _forward(scatter: Floats, top: int) -> Bools:
    """Add the slot that raises R² most, then take it out of all that is left."""
    each = np.arange(len(scatter))
    chosen = np.zeros((len(scatter), scatter.shape[1] - 1), bool)
    floor = _COLLINEAR * np.diagonal(scatter, axis1=1, axis2=2)[:, :-1]
    left = scatter.copy()
    for _ in range(top):
        variance = np.diagonal(left, axis1=1, axis2=2)[:, :-1]
        variance = np.where(variance > floor, variance, 0)
        gain = ratio(left[:, :-1, -1] ** 2, variance, 0.0)
        best = np.where(chosen, -1, gain).argmax(axis=1)
        chosen[each, best] = True
        column = left[each, :, best]
        left -= column[:, :, None] * ratio(column, variance[each, best, None], 0.0)[:, None, :]
    return chosen


def _last_lasso_step(scatter: Floats, top: int) -> Bools:
    from sklearn.linear_model import lars_path_gram

    with warnings.catch_warnings(action="ignore"):  # LARS warns as it drops a collinear slot
        _, _, path = lars_path_gram(
            scatter[:-1, -1].copy(), scatter[:-1, :-1].copy(), n_samples=1, method="lasso"
        )
    active: Bools = path.T != 0
    last: Bools = active[np.flatnonzero(active.sum(axis=1) <= top)[-1]]
    return last
