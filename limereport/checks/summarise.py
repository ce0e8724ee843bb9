"""A case's arrays as the dataset-level results."""

import numpy as np

from limereport.arrays import Floats, seeded
from limereport.checks.case import Case
from limereport.checks.disagreement import alike
from limereport.checks.pick import random_coverage
from limereport.checks.rates import clustered_interval
from limereport.checks.shown import LISTED_ROWS, Shown, component_ids
from limereport.checks.stability import share_explained_by_rule
from limereport.results.pictures import Picture
from limereport.results.summaries import Comparison, Component, Pick, PickedRow
from limereport.results.tables import AGREEMENTS, DISPUTED
from limereport.spaces.base import Space

_LISTED_COMPONENTS = 8


def rule_share(case: Case[Space]) -> float | None:
    if not case.space.components.comparable:
        return None
    return share_explained_by_rule(component_ids(case.space), case.judgement.stability.mean)


def pictures(case: Case[Space], shown: Shown, comparison: Comparison | None) -> dict[int, Picture]:
    """Of every row that can get a card."""
    space, stability, quotable = case.space, case.judgement.stability, case.judgement.quotable
    disputed = np.searchsorted(space.rows.numbers, comparison.worst_rows if comparison else [])
    return {
        int(space.rows.numbers[row]): picture
        for row in np.union1d(shown.rows, disputed).tolist()
        if (picture := space.picture(row, stability.mean[row], quotable[row], stability.main[row]))
    }


def summarise_pick(case: Case[Space], shown: Shown) -> Pick | None:
    coverage, picked = shown.coverage, shown.picked
    if not len(picked):
        return None
    space, labels = case.space, case.space.components.rule_labels
    several_classes = len(np.unique(space.rows.explained)) > 1

    def component(position: int) -> Component:
        output, rule = divmod(int(coverage.keys[position]), len(labels))
        return Component(
            label=labels[rule],
            output=case.prepared.model.outputs[output] if several_classes else None,
            importance=coverage.importance[position],
        )

    by_importance = np.argsort(-coverage.importance[:-1], kind="stable")
    is_covered = np.isin(by_importance, coverage.held[picked])
    place = {int(position): index for index, position in enumerate(by_importance[is_covered])}
    random = random_coverage(coverage, len(picked), seeded(space.settings.seed, "random picks"))
    rows: list[PickedRow] = []
    for step, row in enumerate(picked):
        held = zip(coverage.held[row], case.judgement.stability.mean[row], strict=True)
        weights = {place[position]: mean for position, mean in held if position in place}
        rows.append(
            PickedRow(
                row=space.rows.numbers[row],
                coverage=coverage.share(picked[: step + 1]),
                adds=sorted(set(weights).difference(*(earlier.weights for earlier in rows))),
                weights=weights,
                random_mean=random[:, step].mean(),
                random_low=np.percentile(random[:, step], 5),
                random_high=np.percentile(random[:, step], 95),
            )
        )
    return Pick(
        rows=rows,
        quotable_coverage=coverage.share(picked[case.judgement.quotable[picked].any(axis=1)]),
        components=len(coverage.keys),
        covered=[component(position) for position in place],
        uncovered=[component(p) for p in by_importance[~is_covered][:_LISTED_COMPONENTS]],
    )


def summarise_comparison(case: Case[Space]) -> Comparison | None:
    """Over the seeded sample alone: rows that are shown were chosen for being unusual."""
    if case.shapley is None or case.disagreement is None:
        return None
    found, in_sample = case.disagreement, np.isin(case.shapley.rows, case.shap_sample)
    agreement = found.agreement[in_sample]
    agrees, listed = (agreement == "agrees").sum(axis=1), (agreement != "").sum(axis=1)
    if not listed.any():
        return None
    low, high = clustered_interval(agrees, listed)

    def means(measures: dict[str, Floats]) -> dict[str, float | None]:
        known = {name: own[in_sample & ~np.isnan(own)] for name, own in measures.items()}
        return {name: float(own.mean()) if len(own) else None for name, own in known.items()}

    opposite = np.isin(found.agreement, "opposite").any(axis=1)
    apart = ~alike(case.contribution[case.shapley.rows], case.shapley.values)
    disagrees = (np.isin(found.agreement, DISPUTED) & apart).sum(axis=1) > 0
    order = np.lexsort((-found.severity, ~opposite))
    worst = case.shapley.rows[order[disagrees[order]][:LISTED_ROWS]]
    return Comparison(
        method=case.shapley.method,
        rows=len(listed),
        counts={kind: int((agreement == kind).sum()) for kind in AGREEMENTS},
        agrees_low=low,
        agrees_high=high,
        versus_shap=means(found.versus_shap),
        between_runs=means(found.between_runs),
        worst_rows=case.space.rows.numbers[worst].tolist(),
    )
