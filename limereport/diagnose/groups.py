"""Compares the model's decisions between groups, and finds the features behind each gap."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from limereport.analysis import Analysis
from limereport.checks.rates import rate
from limereport.common.arrays import Bools, Floats, Ints, blocks, sample_positions, seeded
from limereport.common.names import find_name
from limereport.results.groups import GapDriver, Group
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.summaries import GroupEffect, Rate
from limereport.results.tables import STANDARD_ERRORS
from limereport.spaces.association import association
from limereport.spaces.predictions import Predictions, leading_side
from limereport.spaces.reference import real_values
from limereport.spaces.rows import find_cutoff, fixed_output

# One sentence names the features behind a gap, so it takes a few, and none with a smaller share.
_MOST_DRIVERS, _SMALLEST_SHARE = 3, 0.1
# This many rows give an association to about two decimals, which is how it is printed.
_ASSOCIATION_ROWS = 20_000
# Each row is copied for every level, so this keeps a call's memory small.
_CHANGED_ROWS_PER_CALL = 2000


@dataclass(frozen=True)
class GroupComparison:
    """What is known of the --group columns. Texts and pictures have neither part."""

    groups: list[Group]
    effects: list[GroupEffect]


def compare_groups(analysis: Analysis, predictions: Predictions | None) -> GroupComparison:
    """Describe each group that is large enough to show, the largest of a column first."""
    if predictions is None:
        return GroupComparison([], [])
    groups = []
    # Outputs cannot be compared where each row has that of its predicted class.
    has_one_output = fixed_output(analysis.prepared.model, analysis.settings) is not None
    for column, names in analysis.cohorts_of_data.items() if has_one_output else ():
        codes, distinct = pd.factorize(names, sort=True)
        sizes = np.bincount(codes)
        groups += [
            _describe(analysis, predictions, column, distinct[code], codes == code)
            for code in np.argsort(-sizes, kind="stable")
            if FEWEST_ROWS_SHOWN <= sizes[code] <= len(codes) - FEWEST_ROWS_SHOWN
        ]
    return GroupComparison(groups, _direct_effects(analysis))


def _describe(
    analysis: Analysis, predictions: Predictions, column: str, name: str, members: Bools
) -> Group:
    """Compare one group with the other rows. `members` marks it among all rows of the data."""
    rates: list[Rate | None] = [None, None]
    if predictions.above is not None:
        side = leading_side(analysis.settings.adverse, predictions.above.mean())
        counted = predictions.above == (side == "above")
        rates = [rate(counted[rows].astype(float)) for rows in (members, ~members)]
    group = Group(
        column=column,
        name=name,
        rows=members.sum(),
        mean=predictions.output[members].mean(),
        rate=rates[0],
        others_rate=rates[1],
    )
    scaled = analysis.space.rows.scale.apply(predictions.output)
    difference = scaled[members].mean() - scaled[~members].mean()
    return _with_gaps(analysis, group, members, difference)


def _with_gaps(analysis: Analysis, group: Group, members: Bools, difference: float) -> Group:
    """Add the gaps in SHAP values, if a random sample has enough rows in and out of the group.

    `difference` is the group's mean output less that of the other rows, over the whole data and
    on the scale of the SHAP values.
    """
    is_random = analysis.settings.rows and analysis.choice.available == len(members)
    if analysis.shapley is None or analysis.discredited or not is_random:
        return group
    sample = np.flatnonzero(analysis.sampled_for_shap)
    inside = members[analysis.space.rows.numbers[sample]]
    if min(inside.sum(), (~inside).sum()) < FEWEST_ROWS_SHOWN:
        return group
    shap = analysis.shapley.of_rows(sample).values
    gaps, errors = _difference_of_means(shap, inside)
    total, total_error = _difference_of_means(shap.sum(axis=1), inside)
    drivers = []
    # A gap that only the sample shows is noise, and one that it cannot show cannot be divided.
    if min(abs(difference), total * np.sign(difference)) > STANDARD_ERRORS * total_error:
        shares = np.where(np.abs(gaps) > STANDARD_ERRORS * errors, gaps / total, 0)
        drivers = [
            GapDriver(
                feature=analysis.name(slot),
                share=shares[slot],
                association=_association(analysis, slot, members),
            )
            for slot in np.argsort(-shares, kind="stable")[:_MOST_DRIVERS]
            if shares[slot] >= _SMALLEST_SHARE
        ]
    order = np.argsort(-np.abs(gaps), kind="stable")
    by_feature = {analysis.name(slot): float(f"{gaps[slot]:.7g}") for slot in order}
    found = {"gaps": by_feature, "gap_error": float(total_error), "drivers": drivers}
    return group.model_copy(update=found)


def _difference_of_means(values: Floats, inside: Bools) -> tuple[Floats, Floats]:
    """Return the mean of the rows `inside` less that of the others, and its standard error."""
    first, second = values[inside], values[~inside]
    variance = first.var(axis=0, ddof=1) / len(first) + second.var(axis=0, ddof=1) / len(second)
    return first.mean(axis=0) - second.mean(axis=0), np.sqrt(variance)


def _association(analysis: Analysis, slot: int, members: Bools) -> float:
    """Return how strongly a feature is associated with being in the group."""
    rows = sample_positions(len(members), _ASSOCIATION_ROWS, seeded(0, "association"))
    column = analysis.table.population.columns[slot]
    is_category = analysis.prepared.features[column].kind == "category"
    return association(analysis.prepared.data[rows, column], is_category, 1.0 * members[rows], True)


def _direct_effects(analysis: Analysis) -> list[GroupEffect]:
    """Describe what each --group column does to the sampled rows, where it is also a feature."""
    rows, names = np.flatnonzero(analysis.choice.sampled), analysis.space.components.feature_names
    slots = {column: find_name(column, names) for column in analysis.settings.group}
    is_reason = analysis.is_reason[:, list(analysis.evidence.leader)]
    return [
        GroupEffect(
            column=column,
            rows=len(rows),
            reason_rows=None if analysis.discredited else is_reason[rows, slot].sum(),
            decisions_changed=_decisions_changed(analysis, rows, slot),
        )
        for column, slot in slots.items()
        if slot is not None
    ]


def _decisions_changed(analysis: Analysis, rows: Ints, slot: int) -> int | None:
    """Count the rows whose decision changes with any other real value of this feature alone."""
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
