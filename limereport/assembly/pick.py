"""The dataset's summary of the pick, and of how far a rule alone gives its weight."""

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import seeded
from limereport.checks.pick import (
    ShownRows,
    component_ids,
    random_coverage,
)
from limereport.checks.stability import share_explained_by_rule
from limereport.results.summaries import Component, Pick, PickedRow

# The report names three rules that no pick covers. More are stored, as some are too rare to name.
_LISTED_COMPONENTS = 8


def rule_share(analysis: Analysis) -> float | None:
    """Return the share of the variation in weights that is explained by their rules alone."""
    if analysis.audit or not analysis.explainer.components.comparable:
        return None
    rows = analysis.choice.sampled
    return share_explained_by_rule(
        component_ids(analysis.explainer)[rows], analysis.judgement.stability.mean[rows]
    )


def summarise_pick(analysis: Analysis, shown: ShownRows) -> Pick | None:
    """Describe what each picked row covers, beside random picks."""
    coverage, picked = shown.coverage, shown.picked
    if not len(picked):
        return None
    space, components = analysis.space, analysis.explainer.components
    rules = components.rules
    several_classes = len(np.unique(space.rows.explained)) > 1

    def component(position: int) -> Component:
        output, rule = divmod(int(coverage.keys[position]), len(rules))
        return Component(
            feature=rules[rule].feature,
            label=rules[rule].text,
            output=analysis.prepared.model.outputs[output] if several_classes else None,
            importance=coverage.importance[position],
        )

    by_importance = np.argsort(-coverage.importance[:-1], kind="stable")
    is_covered = np.isin(by_importance, coverage.held[picked])
    place = {int(position): index for index, position in enumerate(by_importance[is_covered])}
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
                adds=sorted(set(weights).difference(*(earlier.weights for earlier in rows))),
                weights=weights,
                random_mean=random[:, step].mean(),
                random_low=np.percentile(random[:, step], 5),
                random_high=np.percentile(random[:, step], 95),
            )
        )
    return Pick(
        rows=rows,
        components=len(coverage.keys),
        covered=[component(position) for position in place],
        uncovered=[component(p) for p in by_importance[~is_covered][:_LISTED_COMPONENTS]],
    )
