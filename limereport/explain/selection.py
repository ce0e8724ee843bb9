"""lime's four ways of choosing features, from the scatter of [slots..., output]."""

import warnings

import numpy as np

from limereport.arrays import Bools, Floats, ranks, ratio
from limereport.explain.scatter import Scatter

# lime's constants: the ridge that ranks weights, and where "auto" changes method.
RANKING_RIDGE = 0.01
_MOST_FOR_FORWARD_SELECTION = 6
# What is left of a slot's variance below this share is rounding: the chosen slots explain it.
_COLLINEAR = 1e-5


def keeps_all(method: str, top: int, slots: int) -> bool:
    return method == "none" or (top >= slots and method != "lasso_path")


def select(scatter: Scatter, method: str, top: int, ranking: Floats) -> Bools:
    """(rows, slots): those that each surrogate keeps. `ranking` has weights for them all."""
    if method == "auto":
        method = "forward_selection" if top <= _MOST_FOR_FORWARD_SELECTION else "highest_weights"
    if method == "lasso_path":
        return np.array([_last_lasso_step(matrix, top) for matrix in scatter.whole()])
    if method == "forward_selection":
        return _forward(scatter, top)
    # lime ranks by weight × the row's value, which drops a strong slope when the value is average.
    return ranks(np.abs(ranking)) < top


def _forward(scatter: Scatter, top: int) -> Bools:
    """Add the slot that raises R² most, then take it out of all that is left."""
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
        column = scatter.column(best) - sum(own * own[each, best, None] for own in taken_out)
        column = ratio(column, np.sqrt(usable[each, best, None]), 0.0)
        variance -= column**2
        with_output -= column * column[:, -1:]
        taken_out.append(column)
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
