"""The topic `population`: how far the distribution of each input moved."""

import re
from dataclasses import dataclass, replace

import numpy as np

from limereport.checks.rates import population_stability
from limereport.diff.matching import input_names
from limereport.diff.shifts import (
    LIMITS,
    NotCompared,
    Obstacle,
    Shift,
    Sides,
    Status,
    judge_changes,
    status_of,
)
from limereport.results.profile import RAREST_LEVEL, Distribution

# Levels under this share of the rows are pooled, since the rarest are not stored at all.
_POOLED_BELOW = 5 * RAREST_LEVEL


@dataclass(frozen=True)
class Drift:
    """How far one distribution moved."""

    name: str
    psi: float
    p_value: float
    typical: tuple[str, str]  # the old and the new median, or commonest level
    level: Shift | None  # the one whose share moved most; for a number, its missing values
    reading: str = "untested"  # as in `Shift`


@dataclass(frozen=True)
class Population:
    """The inputs, with the largest drift first. There are none where the data is the same."""

    status: Status
    drifts: list[Drift]
    hidden: list[str]  # inputs that redaction keeps from being compared


def compare_population(sides: Sides, same_data: bool) -> Population | NotCompared:
    """Measure the drift of each input that both models take, from the data's profiles."""
    old, new = sides
    if same_data:
        return Population("same", [], [])
    if not (old.profile and new.profile):
        return NotCompared(Obstacle("older" if new.subject.kind == "table" else "no_columns"))
    before, after = old.profile.inputs, new.profile.inputs
    sizes = old.subject.data_rows, new.subject.data_rows
    shared = [name for name in input_names(new) if name in input_names(old)]
    hidden = [name for name in shared if name not in before or name not in after]
    drifts = [
        _measure_drift(name, before[name], after[name], sizes)
        for name in shared
        if name not in hidden
    ]
    if not drifts:
        return NotCompared(Obstacle("hidden_inputs"))
    psi, p_values = np.array([(drift.psi, drift.p_value) for drift in drifts]).T
    readings = judge_changes(p_values, psi >= LIMITS["psi"])
    drifts = [replace(d, reading=reading) for d, reading in zip(drifts, readings, strict=True)]
    drifts.sort(key=lambda drift: (drift.reading != "review", -drift.psi))
    return Population(status_of(drifts), drifts, hidden)


def _typical_values(old: Distribution, new: Distribution) -> tuple[str, str]:
    """Return the medians, without decimals beyond four digits, or the commonest levels."""

    def short(value: str) -> str:
        number = re.fullmatch(r"-?(\d+)\.\d+", value) if old.percentiles else None
        digits = max(4, len(number[1])) if number else 0
        return f"{float(value):.{digits}g}" if number else value

    return short(old.typical), short(new.typical)


def _measure_drift(
    name: str, old: Distribution, new: Distribution, sizes: tuple[int, int]
) -> Drift:
    """Measure the population stability index. Numbers are cut at their old deciles."""
    level = None
    if old.percentiles and new.percentiles:
        values, counts = np.unique(old.percentiles, return_counts=True)
        # A value that a tenth of the rows have is a bin by itself.
        edges = np.union1d(old.percentiles[9:-1:10], np.nextafter(values[counts >= 10], -np.inf))
        binned = [
            np.bincount(np.searchsorted(edges, side.percentiles), minlength=len(edges) + 1)
            * ((1 - side.missing) / len(side.percentiles))
            for side in (old, new)
        ]
        shares = np.column_stack([binned, [old.missing, new.missing]])
        if abs(new.missing - old.missing) >= LIMITS["share"]:
            level = Shift("missing", old.missing, new.missing)
    else:
        names = sorted(old.levels | new.levels)
        shares = np.array([[side.levels.get(name, 0.0) for name in names] for side in (old, new)])
        if names:
            # Where one level gained what another lost, name the one that gained.
            change = shares[1] - shares[0]
            most = np.lexsort((change, np.abs(change).round(9)))[-1]
            level = Shift(names[most], *shares[:, most])
        shares = shares[:, shares.max(axis=0) >= _POOLED_BELOW]
        shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
    # The stored shares cannot tell none of the rows from a few in a thousand.
    shares = np.maximum(shares[:, shares.max(axis=0) > 1e-9], RAREST_LEVEL / 2)
    psi, p_value = population_stability(shares * np.array(sizes)[:, None])
    return Drift(name, psi, p_value, _typical_values(old, new), level)
