"""An analysis's arrays as the stored tables."""

from typing import Any

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Bools, Floats, Ints, Texts, blocks, first_true
from limereport.diagnose.diagnosis import Diagnosed
from limereport.explain.shapley import Shapley, joint_effects
from limereport.results.rules import Rule
from limereport.results.tables import (
    GroupTable,
    ReasonTable,
    RowTable,
    WeightTable,
    as_outcomes,
)

# The moments are summed in single precision, so further digits would be noise.
_DIGITS = 7
_ROUNDED_AT_ONCE = 50_000


def row_table(analysis: Analysis, picked: Ints, diagnosed: Diagnosed) -> RowTable:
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
        "basis": analysis.reasons.basis,
        "reasons": analysis.reasons.tested.sum(axis=1),
        "joint_effect": _joint_effect(analysis),
        "served": analysis.audit and analysis.audit.outcome,
    }
    exact = {"prediction": rows.prediction, "local_prediction": judgement.local_prediction}
    if (shapley := analysis.compared) and (found := analysis.disagreement):
        measures = {"shap_difference": found.severity, **found.versus_shap}
        measures |= {f"{name}_between_runs": own for name, own in found.between_runs.items()}
        for name, own in measures.items():
            columns[name] = analysis.over_all_rows(own, np.nan, shapley.rows)
        columns["shap_sampled"] = np.isin(np.arange(len(rows)), analysis.shap_sample)
        exact["shap_baseline"] = analysis.over_all_rows(shapley.baseline, np.nan, shapley.rows)
    for part in diagnosed.of_rows:
        columns |= vars(part)
    return RowTable(**{name: rounded(own) for name, own in columns.items()} | exact)


def _joint_effect(analysis: Analysis) -> Floats:
    rows = np.flatnonzero(analysis.reasons.joint.any(axis=1))
    effects = joint_effects(analysis.space, rows, analysis.reasons.joint[rows])
    return np.asarray(analysis.over_all_rows(effects, np.nan, rows))


def weight_table(analysis: Analysis, diagnosed: Diagnosed) -> WeightTable:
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
        "joint": analysis.reasons.joint,
    }
    if not analysis.explainer.sized:
        sizes = ("mean", "std", "cv", "contribution", "mean_abs", "low", "high")
        columns |= dict.fromkeys(sizes, np.full(stability.mean.shape, np.nan))
        columns["direct_test"] = agreement
    for part in diagnosed.of_weights:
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
    rows, components, ids = analysis.space.rows, analysis.space.components, analysis.prepared.ids
    row, slot = _in_order(analysis.reasons.tested, np.abs(analysis.effects.effect))
    effect, stability = analysis.effects.effect[row, slot], analysis.judgement.stability
    shap = error = effect  # empty, where there are no SHAP values
    if analysis.shapley:
        shap, error = (own[row, slot] for own in _shap_of_all_rows(analysis, analysis.shapley))
    said = (analysis.contribution * (stability.matters & stability.settled))[row, slot] * effect
    if analysis.audit:
        said = analysis.audit.way_by_slot[row, slot] * effect
    return ReasonTable(
        row=rows.numbers[row],
        id=None if ids is None else as_texts(ids[rows.numbers])[row],
        rank=np.arange(len(row)) - np.searchsorted(row, row) + 1,
        feature=np.array(components.feature_names, object)[components.feature[row, slot]],
        value=components.value[row, slot],
        effect=rounded(effect),
        shap=rounded(shap),
        shap_error=rounded(error),
        lime=first_true([said > 0, said < 0], ["found", "opposite"], "missed"),
        prediction=rows.prediction[row],
        otherwise=rounded(rows.prediction[row] - effect),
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


def as_texts(cells: Any) -> Texts:
    return np.array([_spell(cell) for cell in cells], object)


def _shap_of_all_rows(analysis: Analysis, shapley: Shapley) -> list[Floats]:
    own = shapley.values, shapley.error
    return [analysis.over_all_rows(values, np.nan, shapley.rows) for values in own]


def _in_order(listed: Bools, *sizes: Floats) -> tuple[Ints, Ints]:
    """The row and slot of each line: by row, and then by each of `sizes`, the largest first."""
    row, slot = np.nonzero(listed)
    order = np.lexsort((*(-size[row, slot] for size in reversed(sizes)), row))
    return row[order].astype(np.int32), slot[order].astype(np.int32)


def _spell(value: Any) -> str:
    """Unlike `names.as_text`, it drops the digits that arithmetic has left on a target."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value)


def rounded(values: Any) -> Any:
    """Floats to the digits that are stored. Any other column is left as it is."""
    if values is None or values.dtype.kind != "f":
        return values
    if len(values) > _ROUNDED_AT_ONCE:
        return np.concatenate([rounded(own) for own in blocks(values, _ROUNDED_AT_ONCE)])
    size = np.where(np.isfinite(values) & (np.abs(values) > 1e-290), np.abs(values), 1)
    scale = 10.0 ** np.maximum(_DIGITS - 1 - np.floor(np.log10(size)), 0)
    return np.round(values * scale) / scale + 0.0
