"""The topic `checks`: how often the explanations, LIME's or those served, pass their checks."""

from dataclasses import dataclass

import numpy as np

from limereport.checks.rates import JACKKNIFE_GROUPS, Z_95, Noise, rate
from limereport.diff.matching import FEWEST_ROWS
from limereport.diff.shifts import (
    LIMITS,
    NotCompared,
    Obstacle,
    Shift,
    Sides,
    Status,
    differing_option,
    judge_shifts,
    largest_first,
    status_of,
)
from limereport.options.settings import Thresholds
from limereport.results.results import Results
from limereport.results.summaries import Rate, Rates

# The rates that say whether the reasons can be relied on, in the order in which to name them.
_OF_REASONS = ("main_reason", "real_reasons", "upheld", "stable")
_RATES = (*_OF_REASONS, "right_sizes", "close", "faithful")
# The options that change LIME's weights, or how they are judged.
_OPTIONS = (
    *("samples", "top", "kernel_width", "discretize", "around_row", "bins", "selection", "runs"),
    *("engine", "reference", "scale", "together", "reasons", "adverse", *Thresholds.model_fields),
)
# Explanations are poor if they surely fail one of those checks for more than one row in ten.
POOR_RATE = 0.9


@dataclass(frozen=True)
class Checks:
    """The pass rates that both analyses have."""

    status: Status
    rates: list[Shift]
    of_adverse_rows: bool
    leading: list[Shift]  # those to name: that need review, else the first poor one, else the first


def compare_checks(sides: Sides) -> Checks | NotCompared:
    """Compare the pass rates: of the adverse rows where both have enough, and else of all."""
    if obstacle := _find_obstacle(sides):
        return NotCompared(obstacle)
    adverse = [_adverse_rates(side) for side in sides]
    of_adverse_rows = all(adverse)
    old, new = map(dict, filter(None, adverse) if of_adverse_rows else (s.rates for s in sides))
    pairs = {name: (old[name], new[name]) for name in _RATES if old.get(name) and new.get(name)}
    shares = np.array([[first.share, second.share] for first, second in pairs.values()])
    p_values = np.array([_p_value(sides, *pair) for pair in pairs.values()])
    rates = judge_shifts(pairs, shares.reshape(-1, 2).T, p_values, LIMITS["share"])
    if (status := status_of(rates)) == "unknown":
        return NotCompared(Obstacle("few_rows"))
    poor = [s for s in rates if s.name in _OF_REASONS and pairs[s.name][1].high < POOR_RATE]
    status = "poor" if status == "same" and poor else status
    changed = [shift for shift in rates if shift.reading == "review"]
    return Checks(status, largest_first(rates), of_adverse_rows, changed[:2] or (poor or rates)[:1])


def _find_obstacle(sides: Sides) -> Obstacle | None:
    if sides[0].provenance.first_format != sides[1].provenance.first_format:
        return Obstacle("other_checks")
    old, new = (side.served and (side.served.source, side.served.form) for side in sides)
    return Obstacle("explainer") if old != new else differing_option(sides, _OPTIONS)


def _adverse_rates(results: Results) -> Rates | None:
    """Return the rates of the adverse rows, if enough of them were analysed."""
    adverse = results.row_table.adverse
    is_enough = adverse is not None and adverse.sum() >= FEWEST_ROWS
    return results.decision.sides[0].rates if results.decision and is_enough else None


def _p_value(sides: Sides, old: Rate, new: Rate) -> float:
    """Test two rates for a difference, allowing for the rows sampled and for the runs made."""
    if min(old.checked, new.checked) < FEWEST_ROWS:
        return np.nan
    rows = old.checked + new.checked
    pooled = (old.passed + new.passed) / rows
    of_rows = pooled * (1 - pooled) * (1 / old.checked + 1 / new.checked), rows - 2
    rises = new.share > old.share
    of_runs = _run_variance(sides[0], old, rises), _run_variance(sides[1], new, not rises)
    return float(Noise.of(of_rows, *of_runs).p_value(np.array(new.share - old.share)))


def _run_variance(results: Results, stored: Rate, upward: bool) -> tuple[float, int]:
    """Return the variance that the runs added to a rate's interval, and its degrees of freedom."""
    rows_alone = rate(1.0 * (np.arange(stored.checked) < stored.passed)) or stored
    wide, narrow = ((r.high if upward else r.low) - r.share for r in (stored, rows_alone))
    groups = min((results.served or results.settings).runs, JACKKNIFE_GROUPS)
    return max(0, wide**2 - narrow**2) / Z_95**2, max(1, groups - 1)
