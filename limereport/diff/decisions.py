"""The topic `decisions`: the share of each decision, and every row that gets another one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Ints, Texts, first_true, ratio
from limereport.diff.matching import MatchedTables, compare_summaries
from limereport.diff.outcomes import actual_outcomes
from limereport.diff.shifts import (
    LIMITS,
    NotCompared,
    Obstacle,
    Shift,
    Sides,
    Status,
    judge_shifts,
    largest_first,
    status_of,
)
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.summaries import Decision


@dataclass(frozen=True)
class Cell:
    """The rows that went from one decision to another, or kept it."""

    rows: int
    outcome: float  # their actual rate or mean; NaN if it is unknown, or they are too few to show


@dataclass(frozen=True)
class Decisions:
    """The decisions of both analyses.

    A decision is "adverse" or "favourable", else "above" or "below" the cut-off, else a class.
    """

    status: Status
    cutoffs: list[Decision]  # the old and the new, or none where decisions are classes
    rule_changes: list[str]  # any of "threshold", "adverse" and "output"
    shares: list[Shift]  # of the rows; with a cut-off, the adverse or rarer decision is first
    of_pairs: list[Texts]  # the old and the new decision of each row in both
    changed: int  # rows in both whose decision is another
    cells: list[list[Cell]]  # by the old decision and then the new, in the order of `shares`

    @property
    def has_outcomes(self) -> bool:
        """Whether any cell can show what really happened to its rows."""
        return any(not np.isnan(cell.outcome) for line in self.cells for cell in line)


def compare_decisions(
    sides: Sides, scored: MatchedTables, obstacle: Obstacle | None
) -> Decisions | NotCompared | None:
    """Return None where neither model makes a decision. `obstacle` is that of the outputs."""
    # An adverse decision means the same whichever output it is made from. A side does not.
    if obstacle and not all(side.decision and side.decision.adverse for side in sides):
        return NotCompared(obstacle)
    cutoffs = _find_cutoffs(sides)
    if cutoffs:
        names, decided = _decide_by_cutoff(cutoffs, scored)
    else:
        decided = [table.predicted for table in scored.tables if table.predicted is not None]
        if len(decided) < 2:
            return None
        names = sorted({*decided[0], *decided[1]})

    codes = [_positions_in(names, side) for side in decided]
    stored = None if scored.whole_data else _stored_shares(sides, cutoffs, names)
    figures, p_values = stored or _compare_shares(len(names), codes, scored)
    limits = LIMITS["relative"] * np.minimum(figures[0], 1 - figures[0])
    shares = judge_shifts(names, figures, p_values, limits)
    shares = shares if cutoffs else largest_first(shares)
    rule_changes = ["output"] * bool(obstacle) + [
        name for name in ("threshold", "adverse") if len({getattr(c, name) for c in cutoffs}) > 1
    ]
    changed = int(np.not_equal(*scored.paired(codes)).sum())
    status = status_of(shares, changed, len(scored), LIMITS["decided_otherwise"])
    if rule_changes:
        status = "review"
    elif status == "same" and any(share.reading == "small" for share in shares):
        status = "small"
    rank = _positions_in([share.name for share in shares], np.array(names, object))
    old, new = (rank[side] for side in scored.paired(codes))
    cells = _cross_tabulate(old * len(names) + new, len(names), _paired_outcomes(sides, scored))
    return Decisions(status, cutoffs, rule_changes, shares, scored.paired(decided), changed, cells)


def _find_cutoffs(sides: Sides) -> list[Decision]:
    """Return each side's cut-off. A cut-off or an adverse side that one lacks is the other's."""
    known = [side.decision for side in sides if side.decision]
    if not known:
        return []
    adverse = next((cutoff.adverse for cutoff in known if cutoff.adverse), None)
    cutoffs = [side.decision or known[0] for side in sides]
    return [cutoff.model_copy(update={"adverse": cutoff.adverse or adverse}) for cutoff in cutoffs]


def _decide_by_cutoff(
    cutoffs: list[Decision], scored: MatchedTables
) -> tuple[list[str], list[Texts]]:
    """Return the names of the two decisions, and each side's decision for each of its rows."""
    names = ["adverse", "favourable"] if cutoffs[1].adverse else [s.side for s in cutoffs[1].sides]
    decided = []
    for cutoff, table in zip(cutoffs, scored.tables, strict=True):
        above = (
            table.prediction >= cutoff.threshold if table.side is None else table.side == "above"
        )
        is_first = above == ((cutoff.adverse or names[0]) == "above")
        decided.append(first_true([is_first], names[:1], names[1]))
    return list(names), decided


def _positions_in(names: list[str], values: Texts) -> Ints:
    return pd.Index(names, dtype=object).get_indexer(pd.Index(values, dtype=object))


def _compare_shares(count: int, codes: list[Ints], scored: MatchedTables) -> tuple[Floats, Floats]:
    """Return the (2, count) shares of the rows that have each code, and their p-values."""
    # One decision at a time, since a million rows may have hundreds of classes.
    tests = [scored.compare_means([c[:, None] == at for c in codes]) for at in range(count)]
    shares, p_values = (np.hstack(part) for part in zip(*tests, strict=True))
    return shares, 1.0 * (shares[0] == shares[1]) if scored.same_rows else p_values


def _stored_shares(
    sides: Sides, cutoffs: list[Decision], names: list[str]
) -> tuple[Floats, Floats] | None:
    """Compare the shares above the cut-off, for results that do not hold every row's decision."""
    above = [
        side.profile.above for side in sides if side.profile and side.profile.above is not None
    ]
    if len(above) < 2 or not cutoffs:
        return None
    first_is_above = [(cutoff.adverse or names[0]) == "above" for cutoff in cutoffs]
    first = np.where(first_is_above, above, 1 - np.array(above))
    p_value = compare_summaries(sides, first, first * (1 - first))
    return np.column_stack([first, 1 - first]), np.full(2, p_value)


def _paired_outcomes(sides: Sides, scored: MatchedTables) -> Floats:
    """(pairs,): each row's outcome in the new data or, failing that, in the old."""
    if any(side.subject.explained is None for side in sides):
        return np.full(len(scored), np.nan)
    old, new = scored.paired([actual_outcomes(sides[1].subject, t) for t in scored.tables])
    return np.asarray(old if np.isnan(new).all() else new)


def _cross_tabulate(cell: Ints, size: int, outcomes: Floats) -> list[list[Cell]]:
    """Count the rows in each `cell` of a square table, and average their known outcomes."""
    known = ~np.isnan(outcomes)
    rows, with_outcome, total = (
        np.bincount(cell, weights, size**2).reshape(size, size)
        for weights in (None, known, np.where(known, outcomes, 0))
    )
    means = np.where(with_outcome >= FEWEST_ROWS_SHOWN, ratio(total, with_outcome), np.nan)
    return [list(map(Cell, *line)) for line in zip(rows.tolist(), means.tolist(), strict=True)]
