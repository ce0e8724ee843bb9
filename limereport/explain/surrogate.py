"""LIME's weighted ridge and its scores, from moments alone."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Bools, Floats, ratio, take
from limereport.explain.moments import Moments
from limereport.explain.scatter import Scatter, solve_ridge
from limereport.explain.selection import RANKING_RIDGE, keeps_all, select

# A slot's weighted variance must outweigh the ridge, and the row's own sample, this many times.
# Below that, its weight is mostly the surrogate's error at the row.
SUPPORT = 5


@dataclass(frozen=True)
class Surrogates:
    """One run's surrogates, for a block of rows."""

    weights: Floats  # (rows, slots)
    unselected: Floats  # about what they would be if every slot were kept
    local_prediction: Floats
    score: Floats
    supported: Bools  # (rows, slots)


def fit_surrogates(moments: Moments, prediction: Floats, selection: str, top: int) -> Surrogates:
    # The row itself joins as one more sample, of weight 1.
    offset = np.column_stack([moments.origin, prediction]) - moments.mean
    total = moments.scale * moments.total
    pull = total / (total + 1)
    scatter = Scatter(moments.scatter, moments.scale, np.sqrt(pull)[:, None] * offset)
    diagonal = scatter.diagonal()
    variance, of_output = diagonal[:, :-1], diagonal[:, -1]

    ridge = moments.ridge
    supported = variance >= SUPPORT * ridge
    if keeps_all(selection, top, scatter.slots):
        weights = unselected = scatter.ridge_weights(ridge)
    else:
        ranking = scatter.ridge_weights(RANKING_RIDGE * ridge)
        weights = _fit_chosen(scatter, select(scatter, selection, top, ranking), ridge)
        # Slots are drawn independently, so a slight ridge shrinks each one's weight by itself.
        unselected = ranking * (variance + RANKING_RIDGE * ridge) / (variance + ridge)
        if (is_weak := ~supported.all(axis=1)).any():
            unselected[is_weak] = take(scatter, is_weak).ridge_weights(ridge)
    miss = pull * (offset[:, -1] - np.vecdot(weights, offset[:, :-1]))
    return Surrogates(
        weights=weights,
        unselected=unselected,
        local_prediction=prediction - miss,
        score=1 - ratio(scatter.residual(weights), of_output, 1.0),
        supported=supported,
    )


def heldout_score(fitted: Surrogates, other: Moments) -> Floats:
    """Weighted R² on another run's perturbations, without the row itself."""
    at_mean = fitted.local_prediction + np.vecdot(fitted.weights, other.mean[:, :-1] - other.origin)
    scatter = Scatter(other.scatter, np.ones_like(other.total), np.zeros_like(other.mean))
    error = scatter.residual(fitted.weights)
    error += other.total * (other.mean[:, -1] - at_mean) ** 2
    # Where the perturbations do not vary, R² has no meaning. Rounding leaves a trace of variance.
    variation = other.scatter[:, -1, -1]
    varies = variation > 1e-6 * other.total * other.mean[:, -1] ** 2
    return 1 - ratio(error, np.where(varies, variation, 0))


def _fit_chosen(scatter: Scatter, chosen: Bools, ridge: float) -> Floats:
    """(rows, slots), with 0 for a slot that is not chosen."""
    # A row that has fewer slots than others is padded.
    row = np.arange(len(chosen))[:, None]
    slot = np.argsort(~chosen, axis=1, kind="stable")[:, : chosen.sum(axis=1).max()]
    real, own = chosen[row, slot], scatter.among(slot).whole()
    own[:, :-1] *= real[:, :, None]
    weights = np.zeros(chosen.shape)
    weights[row, slot] = solve_ridge(own, ridge) * real
    return weights
