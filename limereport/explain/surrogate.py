"""LIME's weighted ridge and its scores, from moments alone."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Bools, Floats, ratio
from limereport.explain.moments import Moments
from limereport.explain.selection import ridge_weights, select

# A slot's weighted variance must outweigh the ridge, and the row's own sample, this many times.
# Below that, its weight is mostly the surrogate's error at the row.
SUPPORT = 5


@dataclass(frozen=True)
class Surrogates:
    """One run's, for a block of rows."""

    weights: Floats  # (rows, slots)
    local_prediction: Floats
    score: Floats
    supported: Bools  # (rows, slots)


def fit_surrogates(moments: Moments, prediction: Floats, selection: str, top: int) -> Surrogates:
    # The row itself joins as one more sample, of weight 1.
    offset = np.column_stack([moments.origin, prediction]) - moments.mean
    total = moments.scale * moments.total
    pull = total / (total + 1)
    scatter = moments.scale[:, None, None] * moments.scatter
    scatter += (pull[:, None] * offset)[:, :, None] * offset[:, None, :]

    weights = ridge_weights(scatter, moments.ridge, select(scatter, selection, top, moments.ridge))
    miss = pull * (offset[:, -1] - np.vecdot(weights, offset[:, :-1]))
    return Surrogates(
        weights=weights,
        local_prediction=prediction - miss,
        score=1 - ratio(_residual_scatter(scatter, weights), scatter[:, -1, -1], 1.0),
        supported=np.diagonal(scatter, axis1=1, axis2=2)[:, :-1] >= SUPPORT * moments.ridge,
    )


def heldout_score(fitted: Surrogates, other: Moments) -> Floats:
    """Weighted R² on another run's perturbations, without the row itself."""
    at_mean = fitted.local_prediction + np.vecdot(fitted.weights, other.mean[:, :-1] - other.origin)
    error = _residual_scatter(other.scatter, fitted.weights)
    error += other.total * (other.mean[:, -1] - at_mean) ** 2
    # Where the perturbations do not vary, R² has no meaning. Rounding leaves a trace of variance.
    variation = other.scatter[:, -1, -1]
    varies = variation > 1e-6 * other.total * other.mean[:, -1] ** 2
    return 1 - ratio(error, np.where(varies, variation, 0))


def _residual_scatter(scatter: Floats, weights: Floats) -> Floats:
    residual = np.column_stack([weights, np.full(len(weights), -1.0)])
    quadratic = np.vecdot(residual, (scatter @ residual[:, :, None])[:, :, 0])
    return np.asarray(np.maximum(quadratic, 0))
