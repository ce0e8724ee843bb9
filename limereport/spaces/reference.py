"""The real rows that a table's row is compared with, and a grid of each feature's real values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from limereport.arrays import Bools, Floats, Ints, concatenate, ratio
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.settings import Settings
from limereport.spaces.base import Grid
from limereport.spaces.bins import Bins
from limereport.spaces.population import Population
from limereport.spaces.rows import find_cutoff

# Of the favourable rows, --reference near-threshold takes this share, and at least this many.
_NEAR_SHARE, _FEWEST_NEAR = 0.1, 50
# A number's range is cut here. The cells narrow in the tails, where outputs change most.
_CUTS = np.array([1, 3, 6, 11, 17, 25, 33, 42, 50, 58, 67, 75, 83, 89, 94, 97, 99]) / 100
# A value that this share of the rows have is a cell of its own.
_COMMON = 0.05
_MOST_LEVELS, _POOLS_OF_RARE_LEVELS = 60, 20


@dataclass(frozen=True)
class Reference:
    values: Floats  # (references, features)
    outputs: Floats  # (references, outputs)
    grid: Grid
    points: Ints  # (references, features): the point that stands for each value
    bin_shares: Sequence[Floats]  # for each feature, the share of the references in each bin
    centre: Floats  # (features,): their mean, in the training rows' standard deviations


def build_reference(prepared: Prepared, population: Population, settings: Settings) -> Reference:
    values, outputs = population.train, prepared.outputs_of(population.train_rows, train=True)
    if settings.reference == "near-threshold":
        near = _just_favourable(prepared, population.train_rows, outputs, settings)
        values, outputs = values[near], outputs[near]
    grids, points = [], np.empty(values.shape, np.int32)
    start = 0
    for slot, bins in enumerate(population.bins):
        grid, point = _grid_of(slot, bins, np.ascontiguousarray(values[:, slot]))
        grids.append(grid)
        points[:, slot] = start + point
        start += len(grid.slot)
    shares = [
        np.bincount(bins.locate(column), minlength=len(bins.frequency)) / len(values)
        for bins, column in zip(population.bins, values.T, strict=True)
    ]
    present = population.has_slope(values).sum(axis=0)
    centre = ratio(population.standardise(values).sum(axis=0), present, 0.0)
    return Reference(values, outputs, concatenate(grids), points, shares, centre)


def real_values(bins: Bins, column: Floats) -> Floats:
    """The few of a feature's values that stand for all those in `column`."""
    return _grid_of(0, bins, np.ascontiguousarray(column))[0].value


def _just_favourable(prepared: Prepared, rows: Ints, outputs: Floats, settings: Settings) -> Ints:
    cutoff = find_cutoff(prepared.model, settings)
    assert cutoff is not None
    above = cutoff.above(outputs, lambda: prepared.decisions_of(rows, train=True))
    favourable = np.flatnonzero(above != (settings.adverse == "above"))
    if not len(favourable):
        raise LimeReportError(
            "--reference near-threshold needs rows on the favourable side of "
            f"{cutoff.threshold:g}, and there are none. Check --threshold and --adverse."
        )
    distance = np.abs(outputs[favourable, cutoff.output] - cutoff.threshold)
    count = max(_FEWEST_NEAR, round(_NEAR_SHARE * len(favourable)))
    # Ties are all kept, or the order of the file would choose among the rows of a tree's leaf.
    return np.asarray(favourable[distance <= np.sort(distance)[:count][-1]])


def _grid_of(slot: int, bins: Bins, column: Floats) -> tuple[Grid, Ints]:
    """One feature's points, and the point of each of its values."""
    distinct, position, counts = np.unique(column, return_inverse=True, return_counts=True)
    is_number = bins.edges is not None
    cell = _cells_of_numbers(bins, distinct, counts) if is_number else _cells_of_levels(counts)

    # A cell's point is its real value nearest to its mean, which is exact for a straight line.
    finite = np.where(np.isfinite(distinct), distinct, 0)
    members = np.bincount(cell, counts)
    mean = np.bincount(cell, finite * (counts / members[cell]))
    order = np.lexsort((np.abs(finite - mean[cell]), cell))
    value = distinct[order[np.searchsorted(cell[order], np.arange(len(members)))]]
    grid = Grid(
        slot=np.full(len(value), slot),
        value=value,
        bin=bins.locate(value),
        share=members / len(column),
        exact=np.bincount(cell) == 1,
        ordered=np.isfinite(value) & is_number,
    )
    return grid, cell[position]


def _cells_of_numbers(bins: Bins, distinct: Floats, counts: Ints) -> Ints:
    """No cell straddles one of LIME's bins, so the same points also test its rules."""
    if len(distinct) <= len(_CUTS) + 3:
        return np.arange(len(distinct))
    alone: Bools = (counts >= _COMMON * counts.sum()) | ~np.isfinite(distinct)
    rest = np.where(alone, 0, counts)
    piece = np.searchsorted(_CUTS, (np.cumsum(rest) - rest / 2) / max(rest.sum(), 1))
    starts = (np.diff(piece) != 0) | (np.diff(bins.locate(distinct)) != 0) | alone[1:] | alone[:-1]
    return np.append(0, np.cumsum(starts))


def _cells_of_levels(counts: Ints) -> Ints:
    """A cell for each level. Of very many, the rare ones share cells of about equal size."""
    if len(counts) <= _MOST_LEVELS:
        return np.arange(len(counts))
    order = np.argsort(-counts, kind="stable")
    common = _MOST_LEVELS - _POOLS_OF_RARE_LEVELS
    before = np.cumsum(counts[order[common:]]) - counts[order[common:]]
    pool = _POOLS_OF_RARE_LEVELS * before // counts[order[common:]].sum()
    cell = np.empty(len(counts), int)
    cell[order] = np.append(np.arange(common), common + np.unique(pool, return_inverse=True)[1])
    return cell
