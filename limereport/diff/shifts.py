"""Decides whether a figure has changed: by more than chance, and by enough to need review."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.stats import false_discovery_control

from limereport.common.arrays import Bools, Floats, Texts, first_true
from limereport.options.settings import flag
from limereport.results.results import Results

# The old analysis and the new one.
Sides = tuple[Results, Results]
# What a topic comes to. "poor" is no change, from a state that is bad in itself.
Status = Literal["review", "small", "poor", "same", "unknown"]

# The false-discovery rate of each family of tests. With seven families, an unchanged model and
# population raise a false alarm in under one comparison of 100.
FALSE_DISCOVERY_RATE = 0.001

# The limits from which a change needs review. They are conventions, and the documents state them.
LIMITS = {
    "psi": 0.1,  # the usual mark of a moderate shift in credit scoring
    "output": 0.05,  # in the outputs' standard deviations
    "relative": 0.1,  # of a figure's old value, so that a rare event is judged as a common one is
    "decided_otherwise": 0.01,  # of the rows in both; lower than "share", as people are affected
    "share": 0.05,  # of the rows, for anything but a decision
    "auc": 0.02,  # four points of the Gini coefficient
    "importance": 0.02,  # of the largest feature's, which keeps idle features out
    "effect": 0.05,  # of a row's largest; reasons that swap places by less were all but tied
}


@dataclass(frozen=True)
class Shift:
    """One figure, before and after."""

    name: str
    old: float
    new: float
    # "review": real and past its limit. "small": real and under it. "chance": past it, but not
    # shown to be real. "same": neither. "untested": there are too few rows for a test.
    reading: str = "untested"


@dataclass(frozen=True)
class Obstacle:
    """Why a topic cannot be compared. Where an option differs, `kind` is its flag."""

    kind: str
    old: object = None
    new: object = None


@dataclass(frozen=True)
class NotCompared:
    """Stands in for a topic that could not be compared."""

    obstacle: Obstacle
    status: Status = "unknown"


def differing_option(sides: Sides, names: Iterable[str]) -> Obstacle | None:
    """Return the first of these options that the two analyses set differently."""
    old, new = (side.settings.model_dump(mode="json") for side in sides)
    differing = (name for name in names if old.get(name) != new.get(name))
    return next((Obstacle(flag(name), old.get(name), new.get(name)) for name in differing), None)


def judge_changes(p_values: Floats, past_limit: Bools) -> Texts:
    """Return the `Shift.reading` of each of a family of tests. A p-value of NaN is no test."""
    real = significant(p_values)
    cases = [np.isnan(p_values), real & past_limit, real, past_limit]
    return first_true(cases, ["untested", "review", "small", "chance"], "same")


def judge_shifts(
    names: Iterable[str], figures: Floats, p_values: Floats, limits: Any
) -> list[Shift]:
    """Judge (2, names) old and new figures as one family of tests."""
    change = np.abs(figures[1] - figures[0])
    readings = judge_changes(p_values, (change >= limits) & (change > 0))
    return [Shift(*line) for line in zip(names, *figures.tolist(), readings, strict=True)]


def significant(p_values: Floats) -> Bools:
    """Tell which of a family's p-values are significant, by the Benjamini–Hochberg procedure."""
    tested, found = ~np.isnan(p_values), np.zeros(len(p_values), bool)
    if tested.any():
        found[tested] = false_discovery_control(p_values[tested]) <= FALSE_DISCOVERY_RATE
    return found


def status_of(
    shifts: Iterable[Any], changed: int = 0, compared: int = 0, limit: float = 0
) -> Status:
    """Sum up a topic from its figures' readings, and from the rows that `changed` of `compared`."""
    readings = {shift.reading for shift in shifts}
    if "review" in readings or (changed and changed >= limit * compared):
        return "review"
    if changed:
        return "small"
    return "same" if compared or readings - {"untested"} else "unknown"


def largest_first(shifts: list[Shift]) -> list[Shift]:
    """Put the shifts that need review first, by their size. The others keep their order."""
    return sorted(shifts, key=lambda s: -abs(s.new - s.old) * (s.reading == "review"))
