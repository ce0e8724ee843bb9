"""The one direct test of a feature: change it alone, and ask the model.

A row's *curve* for a feature is the change in its output at each point of that feature's grid.
Its effect, and the weight that LIME ought to give it, are each a weighted sum along that curve.
"""

from dataclasses import dataclass, replace

import numpy as np

from limereport.common.arrays import Floats, Ints, blocks
from limereport.execution.workers import Workers
from limereport.spaces.base import Grid, Space

# Rows × grid points: large enough to repay a call of the model, and small in memory.
_POINTS_PER_TASK = 40_000
# The median |second difference| of independent noise, in its standard deviations.
_NOISE_BEND = 0.6745 * 6**0.5
# With fewer points, noise cannot be told from the curve's shape.
_FEWEST_POINTS_FOR_JITTER = 8
# Von Neumann's ratio, which is 2 for independent noise and near 0 for a smooth curve.
_ROUGH = 1.1


@dataclass(frozen=True)
class Effects:
    """The row's output, less its mean with one slot taken from the reference rows."""

    curves: Floats  # (rows, points), in the space's precision
    effect: Floats  # (rows, slots)
    error: Floats  # (rows, slots): from the grid's coarseness and the curve's jitter


def measure_effects(space: Space, workers: Workers) -> Effects:
    return workers.gather(effects_of_rows, space, row_blocks(space), "Testing each feature")


def effects_of_rows(space: Space, rows: Ints) -> Effects:
    effects = effects_from(space.grid, space.curves(rows))
    return replace(effects, curves=effects.curves.astype(space.precision))


def effects_from(grid: Grid, curves: Floats) -> Effects:
    """Average each curve over the reference rows that the grid's points stand for."""
    effect, error = _along(grid, curves, -grid.share)
    return Effects(curves, effect, np.hypot(error, _jitter(grid, curves)))


def expected_weights(space: Space, curves: Floats) -> tuple[Floats, Floats]:
    """Return what the curves say that each of LIME's weights should be, and the error of that."""
    parts = [
        _along(space.grid, curves[rows], space.weight_coefficients(rows))
        for rows in row_blocks(space)
    ]
    expected, error = np.concatenate(parts, axis=1)
    return expected, error


def row_blocks(space: Space) -> list[Ints]:
    """Cut a space's rows into tasks."""
    size = _POINTS_PER_TASK // len(space.grid.slot) if space.has_columns else 1
    return blocks(np.arange(len(space.rows)), size)


def _along(grid: Grid, curves: Floats, coefficients: Floats) -> Floats:
    """(2, rows, slots): each curve's weighted sum, and its error for the grid's coarseness."""
    curves = curves.astype(float)
    steps = np.abs(np.diff(curves)) * (grid.slot[1:] == grid.slot[:-1])
    steps *= grid.ordered[1:] == grid.ordered[:-1]
    rise = np.maximum(np.pad(steps, ((0, 0), (1, 0))), np.pad(steps, ((0, 0), (0, 1))))
    # Within a cell of numbers the curve may step anywhere. Pooled levels are simply unlike.
    variance = np.where(grid.exact, 0, rise**2 / np.where(grid.ordered, 12, 2))
    total, spread = (
        grid.by_slot(terms) for terms in (coefficients * curves, coefficients**2 * variance)
    )
    return np.array([total + 0.0, np.sqrt(spread)])


def _jitter(grid: Grid, curves: Floats) -> Floats:
    """Measure how much each curve jumps from point to point, ignoring steps and bends.

    The row's own output is one more such point, so a smaller effect is no reason.
    """
    jitter = np.zeros((len(curves), grid.slot[-1] + 1))
    coarse = grid.ordered & ~grid.exact
    counts = grid.by_slot(coarse * 1)
    for count in np.unique(counts[counts >= _FEWEST_POINTS_FOR_JITTER]).astype(int):
        curve = curves[:, coarse & (counts == count)[grid.slot]].reshape(len(curves), -1, count)
        # A wave bends as much as noise does, but its neighbouring points are alike.
        is_rough = (np.diff(curve) ** 2).mean(axis=2) > _ROUGH * curve.var(axis=2, ddof=1)
        bend = np.median(np.abs(np.diff(curve, 2)), axis=2)
        jitter[:, counts == count] = is_rough * bend / _NOISE_BEND
    return jitter
