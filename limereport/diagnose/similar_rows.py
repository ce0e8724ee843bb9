"""Do similar rows get similar explanations? (Alvarez-Melis and Jaakkola, 2018)"""

from dataclasses import dataclass

import numpy as np

from limereport.analysis import Analysis
from limereport.common.arrays import Floats, Ints, blocks, sample_positions, seeded
from limereport.execution.workers import Workers
from limereport.spaces.tabular import TabularSpace

# A row is compared with this many of its nearest rows. More would no longer be near.
_NEIGHBOURS = 3
# Neighbours come from this many of the rows, so that the time grows only linearly with the rows.
_CANDIDATES = 2000
# Rows this near, in standard deviations, are duplicates, and would give an infinite ratio.
_SAME_ROW = 1e-6
# A task's largest array has this many cells, which is a few megabytes.
_CELLS_PER_TASK = 500_000


@dataclass(frozen=True)
class Neighbours:
    """Each row's near row whose explanation differs most. Arrays are columns of `rows.csv`."""

    similar_row: Floats
    lipschitz: Floats
    lipschitz_noise: Floats


def compare_similar_rows(analysis: Analysis, workers: Workers) -> Neighbours:
    """Measure how far contributions change for a unit of distance between near rows."""
    space, weights = analysis.table, analysis.runs.weights
    count = len(space.rows)
    candidates = sample_positions(count, _CANDIDATES, seeded(analysis.settings.seed, "neighbours"))
    size = _CELLS_PER_TASK // max(len(candidates), weights[0].size * _NEIGHBOURS)
    job = space, weights, space.contribution_per_weight, candidates
    return workers.gather(_steepest_neighbours, job, blocks(np.arange(count), size))


def _steepest_neighbours(job: tuple[TabularSpace, Floats, Floats, Ints], rows: Ints) -> Neighbours:
    """Find each row's near neighbour whose explanation differs most for its distance."""
    space, weights, contribution_per_weight, candidates = job
    distances = _distances(space, rows, candidates)
    distances[distances < _SAME_ROW] = np.inf
    distances[space.rows.explained[rows, None] != space.rows.explained[candidates]] = np.inf
    nearest = np.argpartition(distances, min(_NEIGHBOURS, len(candidates)) - 1)[:, :_NEIGHBOURS]
    distance, others = np.take_along_axis(distances, nearest, axis=1), candidates[nearest]

    contributions = weights[rows] * contribution_per_weight[rows, None]
    difference = (
        contributions[:, None] - weights[others] * contribution_per_weight[others][:, :, None]
    )
    # The square of a mean over runs is too large by its variance.
    squared = difference.mean(axis=2) ** 2 - difference.var(axis=2, ddof=1) / weights.shape[1]
    change = np.sqrt(np.maximum(squared.sum(axis=2), 0))
    steepness = np.where(np.isfinite(distance), change / distance, -1)
    steepest = np.arange(len(rows)), steepness.argmax(axis=1)
    between_runs = np.sqrt(2 * contributions.var(axis=1, ddof=1).sum(axis=1))
    found = np.isfinite(distance[steepest])
    return Neighbours(
        similar_row=np.where(found, space.rows.numbers[others[steepest]], np.nan),
        lipschitz=np.where(found, steepness[steepest], np.nan),
        lipschitz_noise=np.where(found, between_runs / distance[steepest], np.nan),
    )


def _distances(space: TabularSpace, rows: Ints, others: Ints) -> Floats:
    """(rows, others): in standard deviations. Another category, or a missing value, counts as 1."""
    from scipy.spatial.distance import cdist

    population = space.population
    numbers, levels = [], []
    for side in (rows, others):
        values = space.values[side]
        numbers.append(population.standardise(values)[:, population.spread > 0])
        levels.append(np.where(population.has_slope(values), -1, space.codes[side].astype(int)))
    squared = cdist(*numbers, "sqeuclidean") + space.slots * cdist(*levels, "hamming")
    return np.asarray(np.sqrt(squared))
