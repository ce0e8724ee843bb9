"""The pass rates of parts of the data: by side of the cut-off, by band of the output, by cohort."""

from collections import Counter
from itertools import pairwise

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.rates import clearly_lower, rate
from limereport.common.arrays import Bools
from limereport.results.summaries import (
    Band,
    Cohort,
    Decision,
    DecisionSide,
    Mistake,
    Rate,
    Side,
)
from limereport.results.tables import FAULTS, QUESTIONS
from limereport.spaces.predictions import Predictions, leading_side
from limereport.spaces.rows import find_cutoff

# LIME fails first at the ends, so the bands are narrow there.
_BAND_EDGES = (0.1, 0.3, 0.7, 0.9)


def by_side(analysis: Analysis, predictions: Predictions | None) -> Decision | None:
    """Return the cut-off, with each side's share of the data and its rates."""
    rows, choice, settings = analysis.space.rows, analysis.choice, analysis.settings
    cutoff = find_cutoff(analysis.prepared.model, settings)
    if cutoff is None or rows.above is None:
        return None
    in_data = len(analysis.prepared.data)
    if predictions and predictions.above is not None:
        above, scored = int(predictions.above.sum()), in_data
        tied = predictions.above[predictions.output == cutoff.threshold]
    else:
        sample = rows.above[choice.sampled]
        above, scored = choice.searched or (int(sample.sum()), len(sample))
        in_data = choice.available
        tied = rows.above[rows.prediction == cutoff.threshold]
    first = leading_side(settings.adverse, above / scored)
    members = {"above": rows.above & choice.drawn, "below": ~rows.above & choice.drawn}
    order: list[Side] = ["above", "below"] if first == "above" else ["below", "above"]
    sides = [
        DecisionSide(
            side=side,
            share=_share(above if side == "above" else scored - above, scored, in_data),
            rates=analysis.rates(members[side]),
        )
        for side in order
    ]
    on_side = np.flatnonzero(members[first])
    distance = np.abs(rows.prediction[on_side] - cutoff.threshold)
    by_distance = on_side[np.argsort(-distance, kind="stable")]
    places = np.unique([0, len(on_side) // 2, len(on_side) - 1])
    examples = by_distance[places] if len(on_side) else on_side
    return Decision(
        threshold=cutoff.threshold,
        source=cutoff.source,
        adverse=settings.adverse,
        sides=sides,
        example_rows=rows.numbers[examples].tolist(),
        tie_side=_tie_side(tied) if cutoff.by_class else "above",
    )


def _tie_side(tied_above: Bools) -> Side | None:
    """Return the side on which the model's on_side decisions put the rows at its threshold."""
    return None if len(tied_above) == 0 else "above" if tied_above.mean() > 0.5 else "below"


def _share(rows: int, scored: int, in_data: int) -> Rate | None:
    if scored == in_data:
        return Rate(passed=rows, checked=scored, low=rows / scored, high=rows / scored)
    return rate((np.arange(scored) < rows).astype(float))


def by_band(analysis: Analysis) -> list[Band]:
    """Return the rates of each band of the output. Tied rows share a band, which leaves fewer."""
    prediction, sampled = analysis.space.rows.prediction, analysis.choice.sampled
    ordered = np.sort(prediction[sampled])
    cuts = ordered[(np.array(_BAND_EDGES) * len(ordered)).astype(int)]
    edges = np.unique([0, *np.searchsorted(ordered, cuts), len(ordered)])
    bands = []
    for start, end in pairwise(edges):
        low, high = ordered[start], ordered[end - 1]
        inside = (prediction >= low) & (prediction <= high)
        rates, others = analysis.rates(sampled & inside), analysis.rates(sampled & ~inside)
        looks = len(QUESTIONS) * (len(edges) - 1)
        lagging = [
            name
            for name in (QUESTIONS if others else ())
            if clearly_lower(getattr(rates, name), getattr(others, name), looks)
        ]
        shares = {"start": start / len(ordered), "end": end / len(ordered)}
        bands.append(Band(**shares, low=low, high=high, rates=rates, lagging=lagging))
    return bands


def by_cohort(analysis: Analysis) -> list[Cohort]:
    """Return the pass rates of each --group column's groups, the largest group first."""
    sampled = analysis.choice.sampled
    return [
        Cohort(column=column, name=name, rates=analysis.rates((names == name) & sampled))
        for column, names in analysis.cohorts.items()
        for name, _ in Counter(sorted(names[sampled])).most_common()
    ]


def commonest_mistakes(analysis: Analysis) -> list[Mistake]:
    """Count each kind of fault in the rows that page one is about, and name its usual feature."""
    answers, claims = analysis.answers, analysis.explainer.claims
    row, slot = answers.listed.row, answers.listed.slot
    cited = claims.reasons.reason if claims else analysis.cited_name(row, slot)
    lines = {kind: (row[answers.result == kind], cited[answers.result == kind]) for kind in FAULTS}
    omitted = np.nonzero(answers.left_out)
    lines["left_out"] = omitted[0], analysis.cited_name(*omitted)
    mistakes = []
    for kind, (rows, names) in lines.items() if not analysis.discredited else ():
        if (counted := analysis.headline_rows[rows]).any():
            ((feature, times),) = Counter(names[counted]).most_common(1)
            affected = len(np.unique(rows[counted]))
            mistakes.append(Mistake(kind=kind, rows=affected, feature=feature, feature_rows=times))
    return sorted(mistakes, key=lambda mistake: -mistake.rows)
