"""How strongly columns are associated, from 0 to 1.

Two numbers get the size of their rank correlation, a number and a category the correlation ratio
of the number's ranks, and two categories Cramér's V. A category's values are its level codes.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from limereport.common.arrays import Bools, Floats, Ints, ratio

# Fewer rows than this show strong associations by chance, so they count as showing none.
_FEWEST_ROWS = 30


def association(
    first: Floats, first_is_category: bool, second: Floats, second_is_category: bool
) -> float:
    """Return the association of two columns."""
    is_category = np.array([first_is_category, second_is_category])
    return float(associations(np.column_stack([first, second]), is_category)[0, 1])


def associations(values: Floats, is_category: Bools) -> Floats:
    """Return the (columns, columns) associations of a table. Missing numbers are left out."""
    strength = np.zeros((values.shape[1],) * 2)
    if len(values) < _FEWEST_ROWS:
        return strength
    levels = {
        column: np.unique(values[:, column], return_inverse=True)[1]
        for column in np.flatnonzero(is_category)
    }
    # For two levels the three measures agree, and one matrix product gives all the correlations.
    levels = {column: codes for column, codes in levels.items() if codes.max() > 1}
    numbers = np.setdiff1d(np.arange(values.shape[1]), list(levels))
    ranks = pd.DataFrame(values[:, numbers]).rank().to_numpy()
    known = 1.0 * ~np.isnan(ranks)
    ranks = np.nan_to_num(ranks - (known.sum(axis=0) + 1) / 2)

    strength[np.ix_(numbers, numbers)] = _correlations(ranks, known)
    for column, codes in levels.items():
        strength[column, numbers] = _correlation_ratios(codes, ranks, known)
    for first, second in combinations(levels, 2):
        strength[first, second] = _cramers_v(levels[first], levels[second])
    return np.asarray(np.minimum(np.maximum(strength, strength.T), 1))


def _correlations(ranks: Floats, known: Floats) -> Floats:
    """Correlate each pair of columns over the rows where both are known."""
    count, sums = known.T @ known, ranks.T @ known
    covariance = ranks.T @ ranks - ratio(sums * sums.T, count, 0.0)
    variance = np.maximum((ranks**2).T @ known - ratio(sums**2, count, 0.0), 0)
    scale = np.sqrt(variance * variance.T)
    # Ranks differ by at least a half, so a smaller scale is the rounding error of a constant.
    return np.abs(ratio(covariance, scale * (scale > 0.1) * (count >= _FEWEST_ROWS), 0.0))


def _correlation_ratios(codes: Ints, ranks: Floats, known: Floats) -> Floats:
    """Use Kelley's correction, since many rare levels would explain any column by chance."""
    sums, counts = (pd.DataFrame(part).groupby(codes).sum().to_numpy() for part in (ranks, known))
    total, rows = (ranks**2).sum(axis=0), known.sum(axis=0)
    within = total - ratio(sums**2, counts, 0.0).sum(axis=0)
    freedom = rows - (counts > 0).sum(axis=0)
    unexplained = ratio(within * (rows - 1), total * freedom * (freedom >= _FEWEST_ROWS), 1.0)
    return np.asarray(np.sqrt(np.maximum(1 - unexplained, 0)))


def _cramers_v(first: Ints, second: Ints) -> float:
    """Use Bergsma's correction, since many rare levels look associated by chance."""
    first_counts, second_counts, rows = np.bincount(first), np.bincount(second), len(first)
    cells, counts = np.unique(first * len(second_counts) + second, return_counts=True)
    first_level, second_level = np.divmod(cells, len(second_counts))
    phi_squared = (counts**2 / (first_counts[first_level] * second_counts[second_level])).sum() - 1
    freedom = np.array([len(first_counts), len(second_counts)]) - 1
    if rows - freedom.max() <= _FEWEST_ROWS:
        return 0.0
    room = (freedom - freedom**2 / (rows - 1)).min()
    return float(np.sqrt(max(0, phi_squared - freedom.prod() / (rows - 1)) / room))
