"""The submodular pick: the few rows whose explanations cover most of what the model uses."""

from dataclasses import dataclass, replace

import numpy as np

from limereport.checks.stability import Stability
from limereport.checks.verdicts import Judgement
from limereport.common.arrays import Bools, Floats, Ints, Texts, ratio, top_set
from limereport.explain.explainers import Explainer
from limereport.results.tables import VERDICTS

# Random picks that ours is compared with: enough for their 5th and 95th percentiles.
_RANDOM_PICKS = 500
# The worst rows that are kept by name, which is more than any document lists.
LISTED_ROWS = 6
# The verdicts of rows that fail a check.
_FAILURES = ("unstable", "large_gap", "low_fidelity")


@dataclass(frozen=True)
class Coverage:
    """The components in rows' explanations. A component is a rule for one class.

    The last component is a blank one, of no importance.
    """

    held: Ints  # (rows, slots): each slot's component
    keys: Ints  # (components - 1,): the id that each was given
    importance: Floats  # (components,): the root of its summed |weights|, as a share of all

    def share(self, rows: Ints) -> float:
        """Return the share of all importance that these rows cover."""
        return min(1.0, float(self.importance[np.unique(self.held[rows])].sum()))


def build_coverage(component: Ints, stability: Stability, top: int) -> Coverage:
    """Count each row's `top` largest weights that are not negligible, given their components."""
    counted = top_set(stability.magnitude, top) & stability.matters
    keys, position = np.unique(component[counted], return_inverse=True)
    held = np.full(component.shape, len(keys))
    held[counted] = position
    weight = stability.magnitude * counted
    importance = np.sqrt(np.bincount(held.ravel(), weight.ravel(), len(keys) + 1))
    return Coverage(held, keys, importance / (importance.sum() or 1))


def _verdict_order(verdict: Texts) -> Ints:
    """Return each verdict's place in `VERDICTS`, where the best is 0."""
    return np.select([verdict == name for name in VERDICTS], list(range(len(VERDICTS))))


def greedy_pick(coverage: Coverage, verdict: Texts, budget: int, output: Ints) -> Ints:
    """Pick the row that adds most, until none adds anything. Ties go to the better verdict.

    Where rows explain different classes, given by `output`, the last picks are kept for the
    classes that have none yet.
    """
    order, left = _verdict_order(verdict), coverage.importance.copy()
    picked: list[int] = []
    while len(picked) < budget and left.any():
        gain = left[coverage.held].sum(axis=1)
        is_new = ~np.isin(output, output[picked]) & (gain > 0)
        if len(np.unique(output[is_new])) >= budget - len(picked):
            gain *= is_new
        tied = np.flatnonzero(gain >= gain.max() * (1 - 1e-12))
        picked.append(int(tied[order[tied].argmin()]))
        left[coverage.held[picked[-1]]] = 0
    return np.array(picked, int)


def random_coverage(
    coverage: Coverage, rows: Ints, budget: int, rng: np.random.Generator
) -> Floats:
    """(draws, budget): the coverage of the first 1, 2, ... of random `rows`."""
    shares = np.zeros((_RANDOM_PICKS, budget))
    for draw in shares:
        left = coverage.importance.copy()
        for step, row in enumerate(rng.choice(rows, budget, replace=False)):
            draw[step] = left[coverage.held[row]].sum()
            left[coverage.held[row]] = 0
    return np.asarray(np.minimum(shares.cumsum(axis=1), 1))


def spread_of_rows(output: Ints, verdict: Texts, usable: Bools, budget: int) -> Ints:
    """Pick rows that each bring a new class or verdict, where components cannot be compared."""
    picked: list[int] = []
    for _ in range(min(budget, int(usable.sum()))):
        repeats = (output[:, None] == output[picked]).sum(axis=1)
        repeats += (verdict[:, None] == verdict[picked]).sum(axis=1)
        free = usable & ~np.isin(np.arange(len(output)), picked)
        picked.append(int(np.where(free, repeats, np.inf).argmin()))
    return np.array(picked, int)


@dataclass(frozen=True)
class ShownRows:
    """The few rows that the report shows by name."""

    coverage: Coverage
    picked: Ints  # none where components cannot be compared
    featured: Ints  # the picks, or a spread of rows in their place
    least_reliable: Ints
    rows: Ints  # all of these, and those that the user asked for


def choose_shown(explainer: Explainer, judgement: Judgement, sampled: Bools) -> ShownRows:
    """Choose the rows to show. The pick describes the dataset, so its rows are `sampled`."""
    space, verdict = explainer.space, judgement.verdict
    settings = space.settings
    matters = judgement.stability.matters & (judgement.informed & sampled)[:, None]
    stability = replace(judgement.stability, matters=matters)
    coverage = build_coverage(component_ids(explainer), stability, settings.top)
    if explainer.components.comparable and explainer.sized:
        featured = picked = greedy_pick(coverage, verdict, settings.picks, space.rows.explained)
    else:
        picked, usable = np.empty(0, int), verdict != "no_signal"
        featured = spread_of_rows(space.rows.explained, verdict, usable, settings.picks)
    worst = _least_reliable(judgement)
    asked = np.searchsorted(space.rows.numbers, settings.row)
    return ShownRows(
        coverage, picked, featured, worst, np.unique([*featured, *worst, *asked]).astype(int)
    )


def component_ids(explainer: Explainer) -> Ints:
    """Return each slot's component, as (rows, slots). A rule counts once for each class."""
    components = explainer.components
    return explainer.space.rows.explained[:, None] * len(components.rules) + components.rule


def _least_reliable(judgement: Judgement) -> Ints:
    """List failing rows: the worst verdict first, and within it the one that fails by most."""
    verdict = judgement.verdict
    margin = np.select(
        [verdict == "unstable", verdict == "large_gap"],
        [judgement.stability.jaccard, -ratio(judgement.local_gap, judgement.gap_limit, 0.0)],
        np.fmin(judgement.fidelity, judgement.heldout_fidelity),
    )
    order = np.lexsort((margin, -_verdict_order(verdict)))
    return order[np.isin(verdict[order], _FAILURES)][:LISTED_ROWS]
