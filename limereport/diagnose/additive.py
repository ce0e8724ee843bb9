"""The model's main effects: the best sum of one curve for each feature.

What this sum misses is interaction. What it catches and LIME misses is lost to LIME's coarseness.
"""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Floats, Ints, ratio
from limereport.spaces.tabular import TabularSpace

_MOST_PIECES = 24
_SAMPLES_PER_PIECE = 40
# LIME draws the features independently, so backfitting settles at once.
_SWEEPS = 3


@dataclass(frozen=True)
class Curve:
    """One feature's effect on each output: a straight line on each piece of its range."""

    knots: Floats | None  # None for a category
    level: Floats  # (outputs, pieces)
    slope: Floats


@dataclass(frozen=True)
class AdditiveModel:
    space: TabularSpace
    outputs: Ints  # those that some row explains
    intercept: Floats
    curves: list[Curve]

    def effects(self, values: Floats) -> Floats:
        """(outputs, inputs, features)"""
        standard = self.space.population.standardise(values)
        effects = []
        for feature, curve in enumerate(self.curves):
            piece = _pieces(curve.knots, values[:, feature])
            effects.append(curve.level[:, piece] + curve.slope[:, piece] * standard[:, feature])
        return np.stack(effects, axis=2)

    def predict(self, values: Floats) -> Floats:
        """(inputs, outputs)"""
        return np.asarray(self.effects(values).sum(axis=2).T + self.intercept)

    def position(self, explained: Ints) -> Ints:
        return np.searchsorted(self.outputs, explained)


def fit_additive(space: TabularSpace, values: Floats, outputs: Floats) -> AdditiveModel:
    population, explained = space.population, np.unique(space.rows.explained)
    intercept = outputs[:, explained].mean(axis=0)
    residuals = np.array((outputs[:, explained] - intercept).T, order="C")
    count = int(np.clip(len(values) / (_SAMPLES_PER_PIECE * space.slots), 2, _MOST_PIECES))
    standard = np.ascontiguousarray(population.standardise(values).T)

    curves, pieces = [], []
    for bins, column in zip(population.bins, values.T, strict=True):
        knots, size = None, len(bins.frequency)
        if bins.edges is not None:
            finite = np.sort(column[np.isfinite(column)])
            knots = np.union1d(bins.edges, finite[:: max(1, len(finite) // count)][1:])
            size = len(knots) + 2
        curves.append(Curve(knots, *np.zeros((2, len(explained), size))))
        pieces.append(_pieces(knots, column))

    for _ in range(_SWEEPS):
        for curve, piece, x in zip(curves, pieces, standard, strict=True):
            _update(curve, piece, x, residuals)
    return AdditiveModel(space, explained, intercept, curves)


def _pieces(knots: Floats | None, column: Floats) -> Ints:
    if knots is None:
        return column.astype(np.intp)
    return np.where(np.isfinite(column), np.searchsorted(knots, column), len(knots) + 1)


def _update(curve: Curve, piece: Ints, x: Floats, residuals: Floats) -> None:
    """Move what this feature explains of the residuals into its curve."""

    def sums(weights: Floats | None) -> Floats:
        return np.bincount(piece, weights, curve.level.shape[1]).astype(float)

    members = sums(None)
    middle = ratio(sums(x), members, 0.0)
    offset = x - middle[piece]
    variation = sums(offset**2)
    variation[(variation < 1e-12) | (members < _SAMPLES_PER_PIECE / 4)] = 0
    for output, residual in enumerate(residuals):
        mean, slope = (
            ratio(sums(residual), members, 0.0),
            ratio(sums(offset * residual), variation, 0.0),
        )
        residual -= mean[piece] + slope[piece] * offset
        curve.level[output] += mean - slope * middle
        curve.slope[output] += slope
