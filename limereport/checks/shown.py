"""The few rows that the report shows by name."""

from dataclasses import dataclass, replace

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.checks.pick import (
    Coverage,
    build_coverage,
    greedy_pick,
    spread_of_rows,
    verdict_order,
)
from limereport.checks.verdicts import Judgement
from limereport.spaces.base import Space

LISTED_ROWS = 6


@dataclass(frozen=True)
class Shown:
    coverage: Coverage
    picked: Ints  # none where components cannot be compared
    featured: Ints  # the picks, or a spread of rows in their place
    least_reliable: Ints
    rows: Ints  # all of these, and those that the user asked for


def choose_shown(space: Space, judgement: Judgement) -> Shown:
    settings, verdict = space.settings, judgement.verdict
    matters = judgement.stability.matters & judgement.informed[:, None]
    stability = replace(judgement.stability, matters=matters)
    coverage = build_coverage(component_ids(space), stability, settings.top)
    if space.components.comparable:
        featured = picked = greedy_pick(coverage, verdict, settings.picks)
    else:
        picked, usable = np.empty(0, int), verdict != "no_signal"
        featured = spread_of_rows(space.rows.explained, verdict, usable, settings.picks)
    worst = _least_reliable(judgement, space.rows.spread)
    asked = np.searchsorted(space.rows.numbers, settings.row)
    return Shown(
        coverage, picked, featured, worst, np.unique([*featured, *worst, *asked]).astype(int)
    )


def component_ids(space: Space) -> Ints:
    """(rows, slots). A rule is another component for each class that it explains."""
    return space.rows.explained[:, None] * len(space.components.rule_labels) + space.components.rule


def _least_reliable(judgement: Judgement, gap_unit: Floats) -> Ints:
    """The worst verdict first, and within it the row that fails its check by most."""
    verdict = judgement.verdict
    margin = np.select(
        [verdict == "unstable", verdict == "large_gap"],
        [judgement.stability.jaccard, -judgement.local_gap / np.where(gap_unit > 0, gap_unit, 1)],
        np.fmin(judgement.fidelity, judgement.heldout_fidelity),
    )
    order = np.lexsort((margin, -verdict_order(verdict)))
    return order[np.isin(verdict[order], ["unstable", "large_gap", "low_fidelity"])][:LISTED_ROWS]
