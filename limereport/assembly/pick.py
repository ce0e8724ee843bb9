"""The dataset's summary of the pick."""

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.pick import ShownRows, random_coverage
from limereport.common.arrays import seeded
from limereport.results.summaries import Component, Pick, PickedRow

# The report names three rules that no pick covers. More are stored, as some are too rare to name.
_LISTED_COMPONENTS = 8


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
    sampled = np.flatnonzero(analysis.choice.sampled)
    random = random_coverage(
        coverage, sampled, len(picked), seeded(space.settings.seed, "random picks")
    )
    rows = [
        PickedRow(
            row=space.rows.numbers[row],
            coverage=coverage.share(picked[: step + 1]),
            random_mean=random[:, step].mean(),
        )
        for step, row in enumerate(picked)
    ]
    return Pick(
        rows=rows,
        components=len(coverage.keys),
        uncovered=[component(p) for p in by_importance[~is_covered][:_LISTED_COMPONENTS]],
    )
