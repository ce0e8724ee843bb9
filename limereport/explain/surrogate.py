"""Fits and scores LIME's surrogate, a weighted ridge regression, from moments alone."""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Bools, Floats, ratio, take
from limereport.explain.moments import Moments
from limereport.explain.scatter import Scatter, solve_ridge
from limereport.explain.selection import RANKING_RIDGE, keeps_all, select

# A slot's weighted variance must outweigh the ridge, and the row itself, this many times.
# Below that, its weight is mostly the surrogate's error at the row.
SUPPORT = 5


@dataclass(frozen=True)
class Surrogates:
    """One run's surrogates, for a block of rows."""

    weights: Floats  # (rows, slots)
    unselected: Floats  # about what they would be if every slot were kept
    local_prediction: Floats  # (rows,): the surrogate at the row
    score: Floats  # (rows,): weighted R²
    supported: Bools  # (rows, slots): see `SUPPORT`


def fit_surrogates(moments: Moments, prediction: Floats, selection: str, top: int) -> Surrogates:
    """Fit each row's surrogate as lime does, on the `top` slots that `selection` chooses."""
    # The row itself joins as one more sample, of weight 1.
    offset = np.column_stack([moments.origin, prediction]) - moments.mean
    total = moments.scale * moments.total
    sample_share = total / (total + 1)
    scatter = Scatter(moments.scatter, moments.scale, np.sqrt(sample_share)[:, None] * offset)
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
    error = sample_share * (offset[:, -1] - np.vecdot(weights, offset[:, :-1]))
    return Surrogates(
        weights=weights,
        unselected=unselected,
        local_prediction=prediction - error,
        score=1 - ratio(scatter.residual(weights), of_output, 1.0),
        supported=supported,
    )


def heldout_score(fitted: Surrogates, other: Moments) -> Floats:
    """Return each surrogate's weighted R² on another run's perturbations, without the row."""
    at_mean = fitted.local_prediction + np.vecdot(fitted.weights, other.mean[:, :-1] - other.origin)
    scatter = Scatter(other.scatter, np.ones_like(other.total), np.zeros_like(other.mean))
    error = scatter.residual(fitted.weights)
    error += other.total * (other.mean[:, -1] - at_mean) ** 2
    # Where the perturbations do not vary, R² has no meaning. Rounding leaves a trace of variance.
    variation = other.scatter[:, -1, -1]
    varies = variation > 1e-6 * other.total * other.mean[:, -1] ** 2
    return 1 - ratio(error, np.where(varies, variation, 0))


def _fit_chosen(scatter: Scatter, chosen: Bools, ridge: float) -> Floats:
    """Return the (rows, slots) ridge weights of the chosen slots, and 0 for the others."""
    # A row that chose fewer slots than others is padded with slots that are not real.
    row = np.arange(len(chosen))[:, None]
    slot = np.argsort(~chosen, axis=1, kind="stable")[:, : chosen.sum(axis=1).max()]
    real, matrix = chosen[row, slot], scatter.among(slot).matrix()
    matrix[:, :-1] *= real[:, :, None]
    weights = np.zeros(chosen.shape)
    weights[row, slot] = solve_ridge(matrix, ridge) * real
    return weights
