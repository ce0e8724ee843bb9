"""An analysis's arrays as the stored tables."""

from typing import Any

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.questions import judge_each_weight
from limereport.common.arrays import Bools, Floats, Ints, Texts, as_texts, first_true, rounded
from limereport.diagnose.diagnosis import Diagnosed
from limereport.explain.shapley import Shapley
from limereport.reasons import tables
from limereport.results.reasons import ReasonTable
from limereport.results.rules import Rule
from limereport.results.tables import (
    GroupTable,
    RowTable,
    WeightTable,
    as_outcomes,
)


def row_table(analysis: Analysis, picked: Ints, diagnosed: Diagnosed) -> RowTable:
    """Build the table behind `rows.csv`, with a line for each analysed row."""
    rows, judgement, prepared = analysis.space.rows, analysis.judgement, analysis.prepared
    labels, effective = np.array(prepared.model.outputs, object), analysis.runs.effective_samples

    def from_data(column: Any) -> Texts | None:
        return None if column is None else as_texts(column[rows.numbers])

    columns = {
        "row": rows.numbers,
        "id": from_data(prepared.ids),
        "verdict": judgement.verdict,
        "jaccard": np.where(np.isnan(judgement.stable), np.nan, judgement.stability.jaccard),
        "fidelity": judgement.fidelity,
        "heldout_fidelity": judgement.heldout_fidelity,
        "local_gap": judgement.local_gap,
        "pick_rank": analysis.over_all_rows(np.arange(1.0, len(picked) + 1), np.nan, picked),
        "stable": as_outcomes(judgement.stable),
        "close": as_outcomes(judgement.close),
        "faithful": as_outcomes(judgement.faithful),
        "gap_limit": judgement.gap_limit,
        "reverses_decision": judgement.reverses_decision,
        "effective_samples": np.full(len(rows), np.nan) if effective is None else effective.round(),
        "explained": labels[rows.explained],
        "predicted": None if prepared.model.task == "regression" else labels[rows.predicted],
        "actual": from_data(prepared.target),
        "group": from_data(next(iter(prepared.groups.values()), None)),
        "output_spread": rows.spread,
        "sampled": analysis.choice.sampled,
        "side": None if rows.above is None else first_true([rows.above], ["above"], "below"),
        "adverse": rows.adverse != 0 if analysis.settings.adverse else None,
        "basis": analysis.basis,
        "reasons": analysis.is_reason.sum(axis=1),
        "joint_effect": diagnosed.joint_effect,
        "served": analysis.audit and analysis.audit.outcome,
        **{name: as_outcomes(passes) for name, passes in analysis.answers.by_question.items()},
    }
    exact = {"prediction": rows.prediction, "local_prediction": judgement.local_prediction}
    if (shapley := analysis.compared) and (found := analysis.disagreement):
        measures = {"shap_difference": found.severity, **found.versus_shap}
        measures |= {f"{name}_between_runs": values for name, values in found.between_runs.items()}
        for name, values in measures.items():
            columns[name] = analysis.over_all_rows(values, np.nan, shapley.rows)
        columns["shap_sampled"] = np.isin(np.arange(len(rows)), analysis.shap_sample)
        exact["shap_baseline"] = analysis.over_all_rows(shapley.baseline, np.nan, shapley.rows)
    for part in diagnosed.causes.of_rows:
        columns |= vars(part)
    return RowTable(**{name: rounded(values) for name, values in columns.items()} | exact)


def weight_table(analysis: Analysis, diagnosed: Diagnosed) -> WeightTable:
    """Build the table behind `weights.csv`: each feature with a weight, effect or SHAP value."""
    judgement, components = analysis.judgement, analysis.explainer.components
    stability, effects, direct = judgement.stability, analysis.effects, judgement.direct
    assert direct is not None
    shap = error = np.full(stability.mean.shape, np.nan)
    agreement = np.full(stability.mean.shape, "", object)
    if shapley := analysis.compared:
        shap, error = _shap_of_all_rows(analysis, shapley)
    if shapley and analysis.disagreement:
        agreement = analysis.over_all_rows(analysis.disagreement.agreement, "", shapley.rows)

    listed = (stability.magnitude > 0) | (np.nan_to_num(shap) != 0) | (effects.effect != 0)
    listed |= analysis.is_reason[:, analysis.evidence.leader]  # so a card has all their values
    row, slot = _in_order(listed, stability.magnitude, np.abs(effects.effect))
    supported = analysis.runs.supported
    backing = (judgement.direct_sign * np.sign(stability.mean)).astype(np.int8)
    columns = {
        "mean": stability.mean,
        "std": stability.std,
        "cv": stability.cv,
        "sign_consistency": stability.sign_consistency,
        "top_k_share": stability.top_k_share,
        "status": judgement.status,
        "contribution": analysis.contribution,
        "shap": shap,
        "shap_error": error,
        "agreement": agreement,
        "value": components.value,
        "mean_abs": stability.magnitude,
        "low": stability.low,
        "high": stability.high,
        "selected_share": stability.selected_share,
        "main": stability.main,
        "borderline": stability.main & (stability.top_k_share < analysis.settings.min_top_k_share),
        "negligible": ~stability.matters,
        "supported": np.ones_like(stability.main) if supported is None else supported,
        "slope": components.is_slope,
        "effect": effects.effect,
        "effect_error": effects.error,
        "direct_effect": direct.expected,
        "direct_error": direct.error,
        "direct_test": first_true(
            [~stability.matters, backing > 0, backing < 0], ["", "agrees", "opposite"], "undecided"
        ),
        "confirmed": judgement.quotable & (agreement == "agrees"),
        "joint": analysis.joint,
    }
    if not analysis.audit:
        columns["test"] = judge_each_weight(stability, analysis.space, analysis.evidence)
    if not analysis.explainer.sized:
        sizes = ("mean", "std", "cv", "contribution", "mean_abs", "low", "high")
        columns |= dict.fromkeys(sizes, np.full(stability.mean.shape, np.nan))
        columns["direct_test"] = agreement
    for part in diagnosed.causes.of_weights:
        columns |= vars(part)
    return WeightTable(
        row=analysis.space.rows.numbers[row],
        feature=np.array(components.feature_names, object)[components.feature[row, slot]],
        rule=np.array([rule.text for rule in components.rules], object)[components.rule[row, slot]],
        **{name: rounded(values[row, slot]) for name, values in columns.items()},
    )


def rules_in(weights: WeightTable, analysis: Analysis) -> list[Rule]:
    """Return the rules that the table's lines have, apart from bare names."""
    texts, rules = set(weights.rule), dict.fromkeys(analysis.explainer.components.rules)
    return [rule for rule in rules if rule.kind != "name" and rule.text in texts]


def reason_table(analysis: Analysis) -> ReasonTable:
    """List the tested reasons, each with its SHAP value and what LIME or the log made of it."""
    reasons, stability, evidence = analysis.reasons, analysis.judgement.stability, analysis.evidence
    row, rank = np.nonzero(reasons.slot >= 0)
    line = row, reasons.slot[row, rank]
    shap = error = np.full(len(row), np.nan)
    if analysis.shapley:
        values, errors = _shap_of_all_rows(analysis, analysis.shapley)
        shap, error = evidence.summed(values)[line], np.sqrt(evidence.summed(errors**2))[line]
    said = np.sign(analysis.contribution) * (stability.matters & stability.settled)
    said = analysis.audit.stated_way if analysis.audit else said
    raises, lowers = (evidence.summed((said == way) * 1.0)[line] > 0 for way in (1, -1))
    is_found = np.where(reasons.effect[row, rank] > 0, raises, lowers)
    return tables.reason_table(
        reasons,
        analysis.space.rows.numbers,
        analysis.prepared.ids,
        shap=rounded(shap),
        shap_error=rounded(error),
        lime=first_true([is_found, raises | lowers], ["found", "opposite"], "missed"),
    )


def group_table(analysis: Analysis) -> GroupTable | None:
    cohorts, numbers = analysis.cohorts, analysis.space.rows.numbers
    if not cohorts:
        return None
    return GroupTable(
        row=numbers.repeat(len(cohorts)),
        column=np.tile(np.array(list(cohorts), object), len(numbers)),
        cohort=np.column_stack(list(cohorts.values())).ravel(),
    )


def _shap_of_all_rows(analysis: Analysis, shapley: Shapley) -> list[Floats]:
    figures = shapley.values, shapley.error
    return [analysis.over_all_rows(values, np.nan, shapley.rows) for values in figures]


def _in_order(listed: Bools, *sizes: Floats) -> tuple[Ints, Ints]:
    """Return each line's row and slot, sorted by row and then by each of `sizes`, descending."""
    row, slot = np.nonzero(listed)
    order = np.lexsort((*(-size[row, slot] for size in reversed(sizes)), row))
    return row[order].astype(np.int32), slot[order].astype(np.int32)
