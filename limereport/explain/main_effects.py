"""Fits the model's main effects: the best sum of one curve for each feature.

What this sum misses is interaction. What it catches and LIME misses is lost to LIME's coarseness.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from limereport.common.arrays import Floats, Ints, ratio, seeded
from limereport.explain.explainers import Explainer
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace

# The perturbations to fit on: four of LIME's default runs, which have been scored already.
_POOLED_SAMPLES = 20_000
# A curve has more pieces where there are samples for them. With fewer samples for each piece, the
# curves would follow the noise that interactions make. More pieces would add little to their shape.
_MOST_PIECES, _SAMPLES_PER_PIECE = 24, 40
# LIME draws the features independently, so backfitting settles at once.
_SWEEPS = 3


@dataclass(frozen=True)
class _Pieces:
    """One feature's effect on each output: a straight line on each piece of its range."""

    knots: Floats | None  # where the pieces meet, and None for a category
    level: Floats  # (outputs, pieces)
    slope: Floats  # (outputs, pieces): for each standard deviation


@dataclass(frozen=True)
class MainEffects:
    """An additive model of the outputs: an intercept, and a curve for each feature."""

    space: TabularSpace
    outputs: Ints  # those that some row explains
    intercept: Floats
    curves: list[_Pieces]

    def effects(self, values: Floats) -> Floats:
        """Return the (outputs, inputs, features) value of each curve."""
        standard = self.space.population.standardise(values)
        effects = []
        for feature, curve in enumerate(self.curves):
            piece = _pieces(curve.knots, values[:, feature])
            effects.append(curve.level[:, piece] + curve.slope[:, piece] * standard[:, feature])
        return np.stack(effects, axis=2)

    def predict(self, values: Floats) -> Floats:
        """Return the (inputs, outputs) sums of the intercept and the curves."""
        return np.asarray(self.effects(values).sum(axis=2).T + self.intercept)

    def position(self, explained: Ints) -> Ints:
        """Return where these outputs of the model are among `outputs`."""
        return np.searchsorted(self.outputs, explained)


@dataclass(frozen=True)
class PooledPerturbations:
    """Inputs from LIME's sampler of a table, for the diagnoses to share."""

    explainer: Explainer

    @cached_property
    def scored(self) -> tuple[Floats, Floats]:
        """The inputs and their outputs. The first run is left out, to test on."""
        space = cast(TabularSpace, self.explainer.space)
        later = cast(list[TabularNeighbourhood], list(self.explainer.neighbourhoods or [])[1:])
        if sum(len(run.values) for run in later) < _POOLED_SAMPLES / 2:
            rng = seeded(space.settings.seed, "pooled")
            later = [space.neighbourhood(rng, _POOLED_SAMPLES, None)]
        return pool(later[: -(-_POOLED_SAMPLES // len(later[0].values))])

    @cached_property
    def main_effects(self) -> MainEffects:
        return fit_main_effects(cast(TabularSpace, self.explainer.space), *self.scored)


def pool(runs: Sequence[TabularNeighbourhood]) -> tuple[Floats, Floats]:
    """Return the inputs and the outputs of several runs together."""
    return np.concatenate([r.values for r in runs]), np.concatenate([r.outputs for r in runs])


def fit_main_effects(space: TabularSpace, values: Floats, outputs: Floats) -> MainEffects:
    """Fit a curve for each feature to these inputs and outputs, by backfitting."""
    population, explained = space.population, np.unique(space.rows.explained)
    intercept = outputs[:, explained].mean(axis=0)
    residuals = np.array((outputs[:, explained] - intercept).T, order="C")
    count = int(np.clip(len(values) / (_SAMPLES_PER_PIECE * space.slots), 2, _MOST_PIECES))
    standard = population.standardise(values)

    curves, lines = [], []
    for bins, strided, x in zip(population.bins, values.T, standard.T, strict=True):
        column = np.ascontiguousarray(strided)
        knots, size = None, len(bins.frequency)
        if bins.edges is not None:
            finite = np.sort(column[np.isfinite(column)])
            knots = np.union1d(bins.edges, finite[:: max(1, len(finite) // count)][1:])
            size = len(knots) + 2
        curves.append(_Pieces(knots, *np.zeros((2, len(explained), size))))
        lines.append(_Lines(_pieces(knots, column), np.ascontiguousarray(x), size))

    for _ in range(_SWEEPS):
        for curve, line in zip(curves, lines, strict=True):
            line.move(residuals, curve)
    return MainEffects(space, explained, intercept, curves)


def _pieces(knots: Floats | None, column: Floats) -> Ints:
    """Return the piece of each value. Missing and infinite values share the last."""
    if knots is None:
        return column.astype(np.intp)
    return np.where(np.isfinite(column), np.searchsorted(knots, column), len(knots) + 1)


class _Lines:
    """Fits a line on each piece of one feature."""

    def __init__(self, piece: Ints, x: Floats, pieces: int) -> None:
        self._piece, self._pieces = piece, pieces
        self._members = self._sums(None)
        self._middle = ratio(self._sums(x), self._members, 0.0)
        self._offset = x - self._middle[piece]
        self._variation = variation = self._sums(self._offset**2)
        # A piece with one value, or with few samples, gets no slope.
        variation[(variation < 1e-12) | (self._members < _SAMPLES_PER_PIECE / 4)] = 0

    def _sums(self, weights: Floats | None) -> Floats:
        return np.bincount(self._piece, weights, self._pieces).astype(float)

    def move(self, residuals: Floats, curve: _Pieces) -> None:
        """Move what this feature explains of the residuals into its curve."""
        for output, residual in enumerate(residuals):
            mean = ratio(self._sums(residual), self._members, 0.0)
            slope = ratio(self._sums(self._offset * residual), self._variation, 0.0)
            residual -= mean[self._piece] + slope[self._piece] * self._offset
            curve.level[output] += mean - slope * self._middle
            curve.slope[output] += slope
