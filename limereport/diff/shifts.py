"""Decides whether a figure has changed: by more than chance, and by enough to matter."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import false_discovery_control

from limereport.arrays import Bools, Floats, Texts, first_true
from limereport.checks.rates import population_stability
from limereport.results.profile import RAREST_LEVEL, Distribution

# For each family of tests. All the families together then stay under one false alarm in 100.
FALSE_ALARM = 0.001


# The smallest changes that matter.
SMALLEST = {
    "psi": 0.1,  # the usual mark of a moderate shift in credit scoring
    "output": 0.05,  # in its standard deviations
    "share": 0.05,  # of the rows: those that have a main reason, or pass a check
    "importance": 0.1,  # of the feature's own
    "beside_largest": 0.02,  # of the largest importance
    "effect": 0.05,  # of a row's largest; reasons that change places by less were all but tied
}


@dataclass(frozen=True)
class Shift:
    """One figure, before and after."""

    name: str
    old: float
    new: float
    reading: str  # "changed", "small", "chance" or "untested"


@dataclass(frozen=True)
class Drift:
    """How far one input's distribution moved."""

    name: str
    psi: float
    reading: str
    typical: tuple[str, str]
    level: Shift | None  # the one whose share moved most; for a number, its missing values if any


def measure_drift(
    name: str, old: Distribution, new: Distribution, sizes: tuple[float, float]
) -> tuple[Drift, float]:
    """The drift and its p-value. Numbers are cut at the old deciles, and rare levels are pooled."""
    level = None
    if old.percentiles and new.percentiles:
        values, counts = np.unique(old.percentiles, return_counts=True)
        # A value that a tenth of the rows have is a bin of its own.
        edges = np.union1d(old.percentiles[9:-1:10], np.nextafter(values[counts >= 10], -np.inf))
        binned = [
            np.bincount(np.searchsorted(edges, own.percentiles), minlength=len(edges) + 1)
            * ((1 - own.missing) / len(own.percentiles))
            for own in (old, new)
        ]
        shares = np.column_stack([binned, [old.missing, new.missing]])
        if abs(new.missing - old.missing) >= SMALLEST["share"]:
            level = Shift("missing", old.missing, new.missing, "untested")
    else:
        names = sorted(old.levels | new.levels)
        shares = np.array([[own.levels.get(name, 0.0) for name in names] for own in (old, new)])
        if names:
            # Of a level that gained what another lost, the gain reads better.
            at = int(
                np.lexsort((shares[1] - shares[0], np.abs(shares[1] - shares[0]).round(9)))[-1]
            )
            level = Shift(names[at], shares[0, at], shares[1, at], "untested")
        shares = shares[:, shares.max(axis=0) >= 5 * RAREST_LEVEL]
        shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
    # The stored shares cannot tell none of the rows from a few in a thousand.
    shares = np.maximum(shares[:, shares.max(axis=0) > 1e-9], RAREST_LEVEL / 2)
    psi, chance = population_stability(shares * np.array(sizes)[:, None])
    return Drift(name, psi, "untested", (old.typical, new.typical), level), chance


def read_chances(chances: Any, matters: Bools) -> Texts:
    chances = np.asarray(chances, float)
    real = discovered(chances)
    kinds = [np.isnan(chances), ~matters, real]
    return first_true(kinds, ["untested", "small", "changed"], "chance")


def read_shifts(
    names: Iterable[str], figures: Floats, chances: Floats, smallest: Any
) -> list[Shift]:
    """Read (2, names) figures as one family of tests."""
    change = np.abs(figures[1] - figures[0])
    readings = read_chances(chances, (change >= smallest) & (change > 0))
    return [Shift(*line) for line in zip(names, *figures.tolist(), readings, strict=True)]


def discovered(chances: Floats) -> Bools:
    """Which of a family's p-values stand, by Benjamini and Hochberg's rule. NaN is no test."""
    tested, found = ~np.isnan(chances), np.zeros(len(chances), bool)
    if tested.any():
        found[tested] = false_discovery_control(chances[tested]) <= FALSE_ALARM
    return found
