"""The real rows that a table's row is compared with, and a grid of each feature's real values.

Nothing here depends on the seed, on the order of the training rows or on the analysed rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, concatenate, evenly, ratio, seeded
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.options.settings import Settings
from limereport.spaces.base import Grid
from limereport.spaces.bins import PERCENTILES, Bins, quantile_edges
from limereport.spaces.population import Population
from limereport.spaces.rows import RowDescriber, Rows

# Of the favourable rows, --reference near-threshold takes this share, and at least this many.
_NEAR_SHARE, _FEWEST_NEAR = 0.1, 50
# A number's range is cut at these percentiles. They hold LIME's quartiles and deciles, so the same
# points test its rules. The cells narrow in the tails, where outputs change most.
_CUTS = (1, 3, 6, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 94, 97, 99)
# A value that this share of the rows have is a cell of its own.
_COMMON = 0.05
# Each point costs a model call for every row, so the rarest of very many levels share points.
_MOST_LEVELS, _POOLS_OF_RARE_LEVELS = 60, 20
# A scorecard's steps are sought among this many values, which places them within 0.05% of the rows.
_SEARCHED_VALUES = 2000


@dataclass(frozen=True)
class Reference:
    """The training rows, and those of them that effects and SHAP values are measured against."""

    training: Rows  # what the model says of each of `Population.train`
    training_points: Ints  # (training rows, features): the point that stands for each value
    # Among the training rows, by the name that --reference gives them. "near-threshold" is there
    # wherever --adverse is given and some row is favourable.
    subsets: dict[str, Ints]
    values: Floats  # (references, features)
    outputs: Floats  # (references, outputs), on the scale that is explained
    grid: Grid
    points: Ints  # (references, features)
    centre: Floats  # (features,): their mean, in the training rows' standard deviations
    canonical_order: Ints  # of the training rows; it follows from their values alone

    def shares(self, points: Ints, count: int, subset: str) -> Floats:
        """Return the share of a subset at each of `count` points, given every row's points."""
        rows = self.subsets[subset]
        return np.asarray(np.bincount(points[rows].ravel(), minlength=count) / len(rows))

    @cached_property
    def training_shares(self) -> Floats:
        """(points,): the share of all the training rows at each point, whatever the reference."""
        return self.shares(self.training_points, len(self.grid.slot), "all")

    def typical_rows(self, count: int) -> Ints:
        """Return some training rows, at even steps along their outputs."""
        # In single precision, since a model's last digits may depend on a row's place in a batch.
        outputs = self.training.prediction[self.canonical_order].astype(np.float32)
        return self.canonical_order[np.argsort(outputs, kind="stable")][evenly(len(outputs), count)]


def build_reference(
    prepared: Prepared, population: Population, describer: RowDescriber, settings: Settings
) -> Reference:
    """Choose the rows that each analysed row is compared with, and build their grid."""
    numbers = population.train_rows
    outputs = prepared.outputs_of(numbers, train=True)
    training = describer.describe(numbers, outputs, prepared.decisions_of(numbers, train=True))
    subsets = {"all": np.arange(len(numbers))} | _near_threshold(training, settings)
    name = "near-threshold" if settings.reference == "near-threshold" else "all"
    values, scaled = population.train[subsets[name]], describer.scale.apply(outputs)[subsets[name]]
    present = population.has_slope(values).sum(axis=0)
    centre = ratio(population.standardise(values).sum(axis=0), present, 0.0)

    def with_cuts(steps: Sequence[Floats | None]) -> Reference:
        grid, points = _grid(population, steps)
        share = np.bincount(points[subsets[name]].ravel(), minlength=len(grid.slot)) / len(values)
        mixture = seeded(0, "canonical order").integers(2**40, size=len(population.template))
        order = np.argsort((points - points.min(axis=0)) @ mixture[population.columns])
        grid, chosen = replace(grid, share=share), points[subsets[name]]
        return Reference(training, points, subsets, values, scaled, grid, chosen, centre, order)

    reference = with_cuts([None] * len(population.features))
    steps = _scorecard_steps(population, reference)
    return reference if all(cuts is None for cuts in steps) else with_cuts(steps)


def real_values(bins: Bins, column: Floats) -> Floats:
    """Return the few of a feature's values that stand for all those in `column`."""
    return _feature_grid(0, bins, np.ascontiguousarray(column), None)[0].value


def _near_threshold(training: Rows, settings: Settings) -> dict[str, Ints]:
    """Find the favourable rows that are nearest to the cut-off, if there are any."""
    favourable = np.flatnonzero((training.adverse == 0) & bool(settings.adverse))
    if training.boundary is None or not len(favourable):
        if settings.reference == "near-threshold":
            raise LimeReportError(
                "--reference near-threshold needs rows on the favourable side of "
                f"{training.boundary:g}, and there are none. Check --threshold and --adverse."
            )
        return {}
    distance = np.abs(training.prediction[favourable] - training.boundary)
    count = max(_FEWEST_NEAR, round(_NEAR_SHARE * len(favourable)))
    # Ties are all kept, or the order of the file would choose among the rows of a tree's leaf.
    return {"near-threshold": favourable[distance <= np.sort(distance)[:count][-1]]}


def _scorecard_steps(population: Population, reference: Reference) -> list[Floats | None]:
    """Find where the output steps, for each number that a scorecard awards points for by band.

    A grid that is cut there gives exact effects. A model is taken for a scorecard if every feature
    changes three unlike rows by the same amounts.
    """
    grid, rows = reference.grid, reference.typical_rows(3)
    training, steps = reference.training, list[Floats | None]([None] * len(population.features))

    def outputs_along(row: int, slots: Ints | int, values: Floats) -> Floats:
        inputs = np.tile(population.train[row], (len(values), 1))
        inputs[np.arange(len(values)), slots] = values
        return training.scale.apply(population.predict(inputs)[:, training.explained[rows[0]]])

    inexact = np.flatnonzero(grid.ordered & ~grid.exact)
    if not len(inexact):
        return steps
    slot, rounding = grid.slot[inexact], 1e-6 * training.scaled_spread[rows[0]]
    rises = np.diff([outputs_along(row, slot, grid.value[inexact]) for row in rows])
    rises, slot = rises[:, slot[1:] == slot[:-1]], slot[1:][slot[1:] == slot[:-1]]
    if np.ptp(rises, axis=0).max(initial=0) > 10 * rounding:
        return steps
    is_flat = np.abs(rises[0]) <= rounding
    for stepped in np.intersect1d(slot[is_flat], slot[~is_flat]):
        column = population.train[:, stepped]
        values = np.unique(column[np.isfinite(column)])
        values = values[evenly(len(values), _SEARCHED_VALUES)]
        cuts = values[:-1][np.abs(np.diff(outputs_along(rows[0], stepped, values))) > rounding]
        steps[stepped] = cuts if len(cuts) <= len(_CUTS) else None
    return steps


def _grid(population: Population, steps: Sequence[Floats | None]) -> tuple[Grid, Ints]:
    """Return every feature's points, and the point of each training value."""
    grids, points, start = [], np.empty(population.train.shape, np.int32), 0
    for slot, bins in enumerate(population.bins):
        column = np.ascontiguousarray(population.train[:, slot])
        grid, point = _feature_grid(slot, bins, column, steps[slot])
        grids.append(grid)
        points[:, slot] = start + point
        start += len(grid.slot)
    return concatenate(grids), points


def _feature_grid(slot: int, bins: Bins, column: Floats, steps: Floats | None) -> tuple[Grid, Ints]:
    """Return a feature's grid of real values, and the point that stands for each row."""
    distinct, position, counts = np.unique(column, return_inverse=True, return_counts=True)
    is_number = bins.edges is not None
    cell = _cells_of_numbers(distinct, counts, steps) if is_number else _cells_of_levels(counts)

    # A cell's point is its real value nearest to its mean, which is exact for a straight line.
    # A level's code means nothing, so there its place among the levels stands in for it.
    finite = np.where(np.isfinite(distinct), distinct, 0) if is_number else np.arange(len(counts))
    members = np.bincount(cell, counts)
    mean = np.bincount(cell, finite * (counts / members[cell]))
    order = np.lexsort((np.abs(finite - mean[cell]), cell))
    value = distinct[order[np.searchsorted(cell[order], np.arange(len(members)))]]
    grid = Grid(
        slot=np.full(len(value), slot),
        value=value,
        share=members / len(column),
        exact=np.bincount(cell) == 1,
        ordered=np.isfinite(value) & is_number,
    )
    return grid, cell[position]


def _cells_of_numbers(distinct: Floats, counts: Ints, steps: Floats | None) -> Ints:
    """Give each distinct value its cell. No cell straddles one of LIME's bins, or a step."""
    is_finite = np.isfinite(distinct)
    if len(distinct) <= len(_CUTS) + 3:
        return np.arange(len(distinct))
    alone: Bools = (counts >= _COMMON * counts.sum()) | ~is_finite
    finite = distinct.repeat(counts * is_finite)
    edges = np.concatenate(
        [
            np.percentile(finite, _CUTS),
            # These differ from those percentiles where one value dominates.
            *(quantile_edges(finite, method) for method in PERCENTILES),
            [] if steps is None else steps,
        ]
    )
    starts = (np.diff(np.searchsorted(np.unique(edges), distinct)) != 0) | alone[1:] | alone[:-1]
    return np.append(0, np.cumsum(starts))


def _cells_of_levels(counts: Ints) -> Ints:
    """Give each level a cell. Of very many, the rare ones share cells of about equal size."""
    if len(counts) <= _MOST_LEVELS:
        return np.arange(len(counts))
    order = np.argsort(-counts, kind="stable")
    common = _MOST_LEVELS - _POOLS_OF_RARE_LEVELS
    before = np.cumsum(counts[order[common:]]) - counts[order[common:]]
    pool = _POOLS_OF_RARE_LEVELS * before // counts[order[common:]].sum()
    cell = np.empty(len(counts), int)
    cell[order] = np.append(np.arange(common), common + np.unique(pool, return_inverse=True)[1])
    return cell
