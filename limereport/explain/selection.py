"""Chooses a surrogate's features in each of lime's four ways, from their scatter matrix."""

import warnings

import numpy as np

from limereport.common.arrays import Bools, Floats, ranks, ratio
from limereport.explain.scatter import Scatter

# lime's constants: the ridge that ranks weights, and where "auto" changes method.
RANKING_RIDGE = 0.01
# Where lime's `auto` changes its method.
_MOST_FOR_FORWARD_SELECTION = 6
# What is left of a slot's variance below this share is rounding: the chosen slots explain it.
_COLLINEAR = 1e-5


def keeps_all(method: str, top: int, slots: int) -> bool:
    """Tell whether a method keeps every slot, so that there is nothing to choose."""
    return method == "none" or (top >= slots and method != "lasso_path")


def select(scatter: Scatter, method: str, top: int, ranking: Floats) -> Bools:
    """Return a (rows, slots) mask of the slots to keep. `ranking` is a fit on all the slots."""
    if method == "auto":
        method = "forward_selection" if top <= _MOST_FOR_FORWARD_SELECTION else "highest_weights"
    if method == "lasso_path":
        return np.array([_last_lasso_step(matrix, top) for matrix in scatter.matrix()])
    if method == "forward_selection":
        return _forward(scatter, top)
    # lime ranks by weight × the row's value, which drops a strong slope when the value is average.
    return ranks(np.abs(ranking)) < top


def _forward(scatter: Scatter, top: int) -> Bools:
    """Forward selection: add the slot that raises R² most, and regress it out of the others."""
    variance = scatter.diagonal()
    each, floor = np.arange(len(variance)), _COLLINEAR * variance
    with_output = scatter.column(np.full(len(each), scatter.slots))
    chosen = np.zeros((len(each), scatter.slots), bool)
    taken_out: list[Floats] = []
    for _ in range(top):
        usable = np.where(variance > floor, variance, 0)
        gain = ratio(with_output**2, usable, 0.0)[:, :-1]
        best = np.where(chosen, -1, gain).argmax(axis=1)
        chosen[each, best] = True
        column = scatter.column(best) - sum(
            earlier * earlier[each, best, None] for earlier in taken_out
        )
        column = ratio(column, np.sqrt(usable[each, best, None]), 0.0)
        variance -= column**2
        with_output -= column * column[:, -1:]
        taken_out.append(column)
    return chosen


def _last_lasso_step(scatter: Floats, top: int) -> Bools:
    """Return a mask of the slots at the last step of the lasso path that has at most `top`."""
    from sklearn.linear_model import lars_path_gram

    with warnings.catch_warnings(action="ignore"):  # LARS warns as it drops a collinear slot
        _, _, path = lars_path_gram(
            scatter[:-1, -1].copy(), scatter[:-1, :-1].copy(), n_samples=1, method="lasso"
        )
    active: Bools = path.T != 0
    last: Bools = active[np.flatnonzero(active.sum(axis=1) <= top)[-1]]
    return last
