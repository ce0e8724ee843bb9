"""The pass rates of parts of the data: by side of the cut-off, by band of the output, by cohort."""

from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Bools, Ints, blocks
from limereport.checks.rates import clearly_lower, rate
from limereport.names import find_name
from limereport.results.summaries import (
    Band,
    Cohort,
    Decision,
    DecisionSide,
    GroupEffect,
    Rate,
    Side,
)
from limereport.spaces.predictions import Predictions
from limereport.spaces.reference import real_values
from limereport.spaces.rows import find_cutoff

# LIME fails first at the ends, so the bands are narrow there.
_BAND_EDGES = (0.1, 0.3, 0.7, 0.9)
_BANDED_RATES = ("reliable", "quotable", "reasoned", "upheld")
_CHANGED_ROWS_PER_CALL = 2000


def by_side(analysis: Analysis, predictions: Predictions | None) -> Decision | None:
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
    first: Side = settings.adverse or ("above" if 2 * above < scored else "below")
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
    own = np.flatnonzero(members[first])
    by_distance = own[np.argsort(-np.abs(rows.prediction[own] - cutoff.threshold), kind="stable")]
    examples = by_distance[np.unique([0, len(own) // 2, len(own) - 1])] if len(own) else own
    return Decision(
        threshold=cutoff.threshold,
        source=cutoff.source,
        adverse=settings.adverse,
        sides=sides,
        example_rows=rows.numbers[examples].tolist(),
        tie_side=_tie_side(tied) if cutoff.by_class else "above",
    )


def _tie_side(tied_above: Bools) -> Side | None:
    """Return the side on which the model's own decisions put the rows at its threshold."""
    return None if len(tied_above) == 0 else "above" if tied_above.mean() > 0.5 else "below"


def _share(rows: int, scored: int, in_data: int) -> Rate | None:
    if scored == in_data:
        return Rate(passed=rows, checked=scored, low=rows / scored, high=rows / scored)
    return rate((np.arange(scored) < rows).astype(float))


def by_band(analysis: Analysis) -> list[Band]:
    """Rows with the same output share a band, so ties can leave fewer bands."""
    prediction, sampled = analysis.space.rows.prediction, analysis.choice.sampled
    ordered = np.sort(prediction[sampled])
    cuts = ordered[(np.array(_BAND_EDGES) * len(ordered)).astype(int)]
    edges = np.unique([0, *np.searchsorted(ordered, cuts), len(ordered)])
    # A row that was not tested for reasons does not lack them.
    all_tested = (analysis.reasons.basis[sampled] != "untested").all()
    compared, bands = [name for name in _BANDED_RATES if all_tested or name != "reasoned"], []
    for start, end in pairwise(edges):
        low, high = ordered[start], ordered[end - 1]
        inside = (prediction >= low) & (prediction <= high)
        own, rest = analysis.rates(sampled & inside), analysis.rates(sampled & ~inside)
        looks = len(compared) * (len(edges) - 1)
        lagging = [
            name
            for name in (compared if rest else ())
            if clearly_lower(getattr(own, name), getattr(rest, name), looks)
        ]
        shares = {"start": start / len(ordered), "end": end / len(ordered)}
        bands.append(Band(**shares, low=low, high=high, rates=own, lagging=lagging))
    return bands


def by_cohort(analysis: Analysis) -> list[Cohort]:
    """The rates of each --group column's cohorts, the largest cohort first."""
    sampled = analysis.choice.sampled
    return [
        Cohort(column=column, name=name, rates=analysis.rates((names == name) & sampled))
        for column, names in analysis.cohorts.items()
        for name, _ in Counter(sorted(names[sampled])).most_common()
    ]


def group_effects(analysis: Analysis) -> list[GroupEffect]:
    if analysis.space.kind != "table":
        return []
    rows, names = np.flatnonzero(analysis.choice.sampled), analysis.space.components.feature_names
    slots = {column: find_name(column, names) for column in analysis.settings.group}
    untested = (analysis.reasons.basis[rows] == "untested").any()
    return [
        GroupEffect(
            column=column,
            rows=len(rows),
            reason_rows=None if untested else analysis.reasons.tested[rows, slot].sum(),
            decisions_changed=_decisions_changed(analysis, rows, slot),
        )
        for column, slot in slots.items()
        if slot is not None
    ]


def _decisions_changed(analysis: Analysis, rows: Ints, slot: int) -> int | None:
    """In how many rows some other real value of this feature alone turns the decision."""
    space, prepared = analysis.table, analysis.prepared
    cutoff = find_cutoff(prepared.model, analysis.settings)
    if cutoff is None and prepared.model.task == "regression":
        return None
    # The reference rows may lack a group that the data has, as those near the cut-off often do.
    known = [prepared.data[:, space.population.columns[slot]], space.population.train[:, slot]]
    levels, changed = real_values(space.population.bins[slot], np.concatenate(known)), 0
    for block in blocks(rows, _CHANGED_ROWS_PER_CALL):
        repeated = block.repeat(len(levels))
        values = space.values[repeated]
        values[:, slot] = np.tile(levels, len(block))
        outputs = space.population.predict(values)
        decisions = partial(prepared.decisions, space.population.whole_inputs(values), outputs)
        if cutoff and space.rows.above is not None:
            differ = cutoff.above(outputs, decisions) != space.rows.above[repeated]
        else:
            differ = decisions() != space.rows.predicted[repeated]
        changed += int(differ.reshape(len(block), -1).any(axis=1).sum())
    return changed
