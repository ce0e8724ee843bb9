"""The dataset's summaries of the pick, and of LIME against SHAP."""

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Floats, seeded, take
from limereport.checks.disagreement import agreement_of, alike
from limereport.checks.pick import (
    LISTED_ROWS,
    ShownRows,
    component_ids,
    greedy_pick,
    random_coverage,
)
from limereport.checks.rates import clustered_interval, jackknife_variance
from limereport.checks.stability import share_explained_by_rule
from limereport.explain.shapley import Shapley
from limereport.results.summaries import Comparison, Component, Pick, PickedRow
from limereport.results.tables import AGREEMENTS, DISPUTED

_LISTED_COMPONENTS = 8


def rule_share(analysis: Analysis) -> float | None:
    if analysis.audit or not analysis.explainer.components.comparable:
        return None
    rows = analysis.choice.sampled
    return share_explained_by_rule(
        component_ids(analysis.explainer)[rows], analysis.judgement.stability.mean[rows]
    )


def summarise_pick(analysis: Analysis, shown: ShownRows) -> Pick | None:
    coverage, picked = shown.coverage, shown.picked
    if not len(picked):
        return None
    space, labels = analysis.space, analysis.explainer.components.rule_labels
    components = analysis.explainer.components
    several_classes = len(np.unique(space.rows.explained)) > 1

    def component(position: int) -> Component:
        output, rule = divmod(int(coverage.keys[position]), len(labels))
        return Component(
            feature=analysis.name(components.feature[components.rule == rule][0]),
            label=labels[rule],
            output=analysis.prepared.model.outputs[output] if several_classes else None,
            importance=coverage.importance[position],
        )

    by_importance = np.argsort(-coverage.importance[:-1], kind="stable")
    is_covered = np.isin(by_importance, coverage.held[picked])
    place = {int(position): index for index, position in enumerate(by_importance[is_covered])}
    paper = greedy_pick(coverage, analysis.judgement.verdict, len(picked))
    sampled = np.flatnonzero(analysis.choice.sampled)
    random = random_coverage(
        coverage, sampled, len(picked), seeded(space.settings.seed, "random picks")
    )
    rows: list[PickedRow] = []
    for step, row in enumerate(picked):
        held = zip(coverage.held[row], analysis.judgement.stability.mean[row], strict=True)
        weights = {place[position]: mean for position, mean in held if position in place}
        rows.append(
            PickedRow(
                row=space.rows.numbers[row],
                coverage=coverage.share(picked[: step + 1]),
                unrestricted=coverage.share(paper[: step + 1]),
                adds=sorted(set(weights).difference(*(earlier.weights for earlier in rows))),
                weights=weights,
                random_mean=random[:, step].mean(),
                random_low=np.percentile(random[:, step], 5),
                random_high=np.percentile(random[:, step], 95),
            )
        )
    return Pick(
        rows=rows,
        quotable_coverage=coverage.share(picked[analysis.judgement.quotable_rows[picked]]),
        components=len(coverage.keys),
        covered=[component(position) for position in place],
        uncovered=[component(p) for p in by_importance[~is_covered][:_LISTED_COMPONENTS]],
    )


def compare(analysis: Analysis) -> Comparison | None:
    """Only the seeded sample counts, since rows that are shown were chosen for being unusual."""
    if analysis.compared is None or analysis.disagreement is None:
        return None
    found, in_sample = analysis.disagreement, np.isin(analysis.compared.rows, analysis.shap_sample)
    agreement = found.agreement[in_sample]
    agrees, listed = (agreement == "agrees").sum(axis=1), (agreement != "").sum(axis=1)
    if not listed.any():
        return None
    low, high = clustered_interval(agrees, listed, _variance_over_runs(analysis, analysis.compared))

    def means(measures: dict[str, Floats]) -> dict[str, float | None]:
        known = {name: own[in_sample & ~np.isnan(own)] for name, own in measures.items()}
        return {name: float(own.mean()) if len(own) else None for name, own in known.items()}

    opposite = np.isin(found.agreement, "opposite").any(axis=1)
    apart = ~alike(analysis.contribution[analysis.compared.rows], analysis.compared.values)
    disagrees = (np.isin(found.agreement, DISPUTED) & apart).sum(axis=1) > 0
    order = np.lexsort((-found.severity, ~opposite))
    worst = analysis.compared.rows[order[disagrees[order]][:LISTED_ROWS]]
    return Comparison(
        method=analysis.compared.method,
        rows=len(listed),
        counts={kind: int((agreement == kind).sum()) for kind in AGREEMENTS},
        agrees_low=low,
        agrees_high=high,
        versus_shap=means(found.versus_shap),
        between_runs=means(found.between_runs),
        worst_rows=analysis.space.rows.numbers[worst].tolist(),
    )


def _variance_over_runs(analysis: Analysis, shapley: Shapley) -> float:
    """The variance of the share that agrees. Rows share their runs, so it does not average out."""
    rates = analysis.pass_rates
    rows, replicated, _ = np.intersect1d(rates.rows, analysis.shap_sample, return_indices=True)
    if not len(rows):
        return 0.0
    own, shares = take(shapley, np.searchsorted(shapley.rows, rows)), []
    leverage = analysis.explainer.components.leverage[rows] * ~np.isnan(own.values)
    for replicate in rates.replicates:
        lime, settled = replicate.mean[replicated] * leverage, replicate.settled[replicated]
        found = agreement_of(lime, settled, np.nan_to_num(own.values), own.error, analysis.settings)
        shares.append((found == "agrees").sum() / max(1, (found != "").sum()))
    return jackknife_variance(shares)
