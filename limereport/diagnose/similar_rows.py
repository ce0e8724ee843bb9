"""Do similar rows get similar explanations? (Alvarez-Melis and Jaakkola, 2018)"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Floats, Ints, blocks, sample_positions, seeded
from limereport.results.summaries import SimilarPair
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

_NEIGHBOURS, _WORST_PAIRS = 3, 4
# Neighbours come from this many of the rows, which keeps the search linear.
_CANDIDATES = 2000
_SAME_ROW = 1e-6
_CELLS_PER_TASK = 500_000


@dataclass(frozen=True)
class Neighbours:
    """Arrays are (rows,), and named as in `rows.csv`."""

    similar_row: Floats
    lipschitz: Floats
    lipschitz_noise: Floats


def compare_similar_rows(
    analysis: Analysis, workers: Workers
) -> tuple[Neighbours, list[SimilarPair]]:
    space = analysis.table
    count = len(space.rows)
    candidates = sample_positions(count, _CANDIDATES, seeded(analysis.settings.seed, "neighbours"))
    size = _CELLS_PER_TASK // max(len(candidates), analysis.runs.weights[0].size * _NEIGHBOURS)
    job = space, analysis.runs.weights, space.components.leverage, candidates
    parts = workers.map(_steepest_neighbours, job, blocks(np.arange(count), size))
    neighbour, distance, change, noise = np.concatenate(parts, axis=1)
    neighbour, found = neighbour.astype(int), np.isfinite(distance)
    lipschitz = np.where(found, change / distance, np.nan)

    pairs: list[tuple[int, int]] = []
    for row in np.argsort(-lipschitz, kind="stable")[: min(found.sum(), 10 * _WORST_PAIRS)]:
        if change[row] > noise[row] and {row, neighbour[row]}.isdisjoint(np.ravel(pairs)):
            pairs.append((int(row), int(neighbour[row])))
    pairs = pairs[:_WORST_PAIRS]

    numbers = space.rows.numbers
    described = [
        SimilarPair(
            row=numbers[row],
            neighbour=numbers[other],
            distance=distance[row],
            lime_change=change[row],
            shap_change=shap_change,
            jumpy=_source(change[row], shap_change),
        )
        for row, other in pairs
        for shap_change in [_shap_change(analysis, (row, other))]
    ]
    neighbours = Neighbours(
        similar_row=np.where(found, numbers[neighbour], np.nan),
        lipschitz=lipschitz,
        lipschitz_noise=np.where(found, noise / distance, np.nan),
    )
    return neighbours, described


def _steepest_neighbours(job: tuple[TabularSpace, Floats, Floats, Ints], rows: Ints) -> Floats:
    """(4, rows): the neighbour, its distance, the change in contributions, and seed noise."""
    space, weights, leverage, candidates = job
    distances = _distances(space, rows, candidates)
    distances[distances < _SAME_ROW] = np.inf
    distances[space.rows.explained[rows, None] != space.rows.explained[candidates]] = np.inf
    nearest = np.argpartition(distances, min(_NEIGHBOURS, len(candidates)) - 1)[:, :_NEIGHBOURS]
    distance, others = np.take_along_axis(distances, nearest, axis=1), candidates[nearest]

    own = weights[rows] * leverage[rows, None]
    difference = own[:, None] - weights[others] * leverage[others][:, :, None]
    # The square of a mean over runs is too large by its variance.
    squared = difference.mean(axis=2) ** 2 - difference.var(axis=2, ddof=1) / weights.shape[1]
    change = np.sqrt(np.maximum(squared.sum(axis=2), 0))
    steepest = (
        np.arange(len(rows)),
        np.where(np.isfinite(distance), change / distance, -1).argmax(1),
    )
    noise = np.sqrt(2 * own.var(axis=1, ddof=1).sum(axis=1))
    return np.array([others[steepest], distance[steepest], change[steepest], noise])


def _distances(space: TabularSpace, rows: Ints, others: Ints) -> Floats:
    """Numbers count in standard deviations. Another category, or a gap, counts as 1."""
    from scipy.spatial.distance import cdist

    population = space.population
    numbers, labels = [], []
    for own in (rows, others):
        numbers.append(population.standardise(space.values[own])[:, population.spread > 0])
        labels.append(
            np.where(population.has_slope(space.values[own]), -1, space.codes[own].astype(int))
        )
    squared = cdist(*numbers, "sqeuclidean") + space.slots * cdist(*labels, "hamming")
    return np.asarray(np.sqrt(squared))


def _shap_change(analysis: Analysis, pair: tuple[int, int]) -> float | None:
    shapley = analysis.shapley
    if shapley is None or not np.isin(pair, shapley.rows).all():
        return None
    own = shapley.of_rows(np.array(pair))
    # As with LIME, the square of an estimate is too large by its variance.
    return float(np.sqrt(max(0, (np.diff(own.values, axis=0) ** 2).sum() - (own.error**2).sum())))


def _source(lime_change: float, shap_change: float | None) -> Literal["model", "explainer"] | None:
    if shap_change is None:
        return None
    return "model" if shap_change >= lime_change / 2 else "explainer"
