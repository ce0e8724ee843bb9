"""A case's arrays as the two stored tables."""

from typing import Any

import numpy as np

from limereport.arrays import Floats, Ints, Texts, first_true
from limereport.checks.case import Case, Evidence
from limereport.results.tables import RowTable, WeightTable
from limereport.spaces.base import Space

# The moments are summed in single precision, so further digits would be noise.
_DIGITS = 7


def row_table(case: Case[Space], picked: Ints, evidence: Evidence) -> RowTable:
    rows, judgement, prepared, settings = (
        case.space.rows,
        case.judgement,
        case.prepared,
        case.settings,
    )
    labels = np.array(prepared.model.outputs, object)
    unknown = np.full(len(rows), np.nan)

    def from_data(column: Any, name: str | None) -> Texts | None:
        if column is None or name in settings.redact or settings.redact_values:
            return None
        return np.array([_as_text(value) for value in column[rows.numbers]], object)

    def outcome(passes: Floats) -> Texts:
        return first_true([passes == 1, passes == 0], ["passed", "failed"], "not_checked")

    columns = {
        "row": rows.numbers,
        "id": from_data(prepared.ids, settings.id),
        "verdict": judgement.verdict,
        "jaccard": np.where(np.isnan(judgement.stable), np.nan, judgement.stability.jaccard),
        "fidelity": judgement.fidelity,
        "heldout_fidelity": judgement.heldout_fidelity,
        "local_gap": judgement.local_gap,
        "pick_rank": case.over_all_rows(np.arange(1.0, len(picked) + 1), np.nan, picked),
        "stable": outcome(judgement.stable),
        "close": outcome(judgement.close),
        "faithful": outcome(judgement.faithful),
        "gap_limit": settings.max_gap * rows.spread,
        "reverses_decision": judgement.reverses_decision,
        "effective_samples": unknown
        if case.runs.effective_samples is None
        else case.runs.effective_samples.round(),
        "explained": labels[rows.explained],
        "predicted": None if prepared.model.task == "regression" else labels[rows.predicted],
        "actual": from_data(prepared.target, settings.target),
        "group": from_data(prepared.groups.get(settings.group or ""), settings.group),
    }
    exact = {"prediction": rows.prediction, "local_prediction": judgement.local_prediction}
    if case.shapley and (found := case.disagreement):
        measures = {"shap_difference": found.severity, **found.versus_shap}
        measures |= {f"{name}_between_runs": own for name, own in found.between_runs.items()}
        columns |= {name: case.over_all_rows(own, np.nan) for name, own in measures.items()}
        columns["shap_sampled"] = np.isin(np.arange(len(rows)), case.shap_sample)
        exact["shap_baseline"] = case.over_all_rows(case.shapley.baseline, np.nan)
    rounded = {name: _round(own) for name, own in (columns | evidence.row_columns).items()}
    return RowTable(**rounded | exact)


def weight_table(case: Case[Space], evidence: Evidence) -> WeightTable:
    stability, components = case.judgement.stability, case.space.components
    shap = error = np.full(stability.mean.shape, np.nan)
    agreement = np.full(stability.mean.shape, "", object)
    if case.shapley and case.disagreement:
        shap = case.over_all_rows(case.shapley.values, np.nan)
        error = case.over_all_rows(case.shapley.error, np.nan)
        agreement = case.over_all_rows(case.disagreement.agreement, "")

    row, slot = np.nonzero((stability.magnitude > 0) | (np.nan_to_num(shap) != 0))
    order = np.lexsort((-stability.magnitude[row, slot], row))
    row, slot = row[order], slot[order]
    supported = case.runs.supported
    columns = {
        "mean": stability.mean,
        "std": stability.std,
        "cv": stability.cv,
        "sign_consistency": stability.sign_consistency,
        "top_k_share": stability.top_k_share,
        "status": case.judgement.status,
        "contribution": case.contribution,
        "shap": shap,
        "shap_error": error,
        "agreement": agreement,
        "value": components.value,
        "mean_abs": stability.magnitude,
        "low": stability.low,
        "high": stability.high,
        "selected_share": stability.selected_share,
        "main": stability.main,
        "borderline": stability.main & (stability.top_k_share < case.settings.min_top_k_share),
        "negligible": ~stability.matters,
        "supported": np.ones_like(stability.main) if supported is None else supported,
        "slope": components.is_slope,
    }
    # Probes pass other arrays among themselves, which are not stored.
    columns |= {k: v for k, v in evidence.weight_columns.items() if k in WeightTable.model_fields}
    if "confirmed" in columns:
        columns["confirmed"] = columns["confirmed"] & case.judgement.quotable
    return WeightTable(
        row=case.space.rows.numbers[row],
        feature=np.array(components.feature_names, object)[components.feature[row, slot]],
        rule=np.array(components.rule_labels, object)[components.rule[row, slot]],
        **{name: _round(values[row, slot]) for name, values in columns.items()},
    )


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value)


def _round(values: Any) -> Any:
    if values is None or values.dtype.kind != "f":
        return values
    size = np.where(np.isfinite(values) & (np.abs(values) > 1e-290), np.abs(values), 1)
    scale = 10.0 ** np.maximum(_DIGITS - 1 - np.floor(np.log10(size)), 0)
    return np.round(values * scale) / scale + 0.0
