"""Turns the arrays of an analysis into the results that are stored."""

import os
import platform
import sys
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Floats, Ints, Texts, first_true, seeded
from limereport.checks.disagreement import alike
from limereport.checks.pick import LISTED_ROWS, ShownRows, component_ids, random_coverage
from limereport.checks.rates import clustered_interval
from limereport.checks.stability import share_explained_by_rule
from limereport.diagnose.diagnosis import Diagnosed
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.render.findings import with_messages
from limereport.results.pictures import Picture
from limereport.results.redaction import redact
from limereport.results.results import Results
from limereport.results.subject import FeatureInfo, Provenance, StoredSettings, Subject
from limereport.results.summaries import Cohort, Comparison, Component, Finding, Pick, PickedRow
from limereport.results.tables import AGREEMENTS, DISPUTED, RowTable, WeightTable
from limereport.settings import Redaction
from limereport.sources import Source
from limereport.spaces.base import Space
from limereport.spaces.rows import fixed_output

_ALWAYS = ("limereport", "lime", "shap", "numpy", "pandas", "scikit-learn", "scipy")
_IF_LOADED = ("xgboost", "lightgbm", "catboost", "onnxruntime", "torch")
_LISTED_COMPONENTS = 8
# The moments are summed in single precision, so further digits would be noise.
_DIGITS = 7


def assemble(
    analysis: Analysis,
    shown: ShownRows,
    findings: dict[str, Finding | None],
    diagnosed: Diagnosed,
    direct: dict[str, Any],
    date: str,
) -> Results:
    """Everything is assembled in full, and then redacted in one step."""
    settings, numbers = analysis.settings, analysis.space.rows.numbers
    comparison = summarise_comparison(analysis)
    results = Results(
        findings=list(filter(None, findings.values())),
        findings_checked=list(findings),
        subject=describe_subject(analysis.prepared, analysis.space),
        settings=StoredSettings(**dict(settings) | dict(Redaction())),
        provenance=describe_provenance(analysis, date),
        rates=analysis.rates(np.ones(len(numbers), bool)),
        rule_share=rule_share(analysis),
        pick=summarise_pick(analysis, shown),
        comparison=comparison,
        diagnosis=diagnosed.summary,
        cohorts=[
            Cohort(column=column, name=name, rates=analysis.rates(names == name))
            for column, names in analysis.cohorts.items()
            for name, _ in Counter(sorted(names)).most_common()
        ],
        featured_rows=numbers[shown.featured].tolist(),
        least_reliable_rows=numbers[shown.least_reliable].tolist(),
        pictures=pictures(analysis, shown, comparison),
        row_table=row_table(analysis, shown.picked, diagnosed),
        weight_table=weight_table(analysis, diagnosed, direct),
    )
    return with_messages(redact(results, settings.redact, settings.redact_values))


def describe_subject(prepared: Prepared, space: Space) -> Subject:
    model, fixed = prepared.model, fixed_output(prepared.model, space.settings)
    return Subject(
        model_name=model.source.name,
        model_description=model.description,
        data_name=prepared.data_source.name,
        train_name=prepared.train_source.name if prepared.train_source else None,
        task=model.task,
        scale=model.scale,
        explained=None if fixed is None else model.outputs[fixed],
        data_rows=len(prepared.data),
        train_rows=len(prepared.train),
        features=[FeatureInfo(name=name, kind=kind) for name, kind in space.inputs.items()],
        kernel_width=space.kernel_width,
        kind=space.kind,
        meaning=model.meaning,
        constants=[f.name for f in prepared.features if f.name not in space.inputs],
    )


def sources_of(prepared: Prepared, compare: Source | None) -> dict[str, Source]:
    sources = {
        "model": prepared.model.source,
        "data": prepared.data_source,
        "train": prepared.train_source,
        "compare": compare,
    }
    return {role: source for role, source in sources.items() if source}


def report_date() -> str:
    """Today, or the day that SOURCE_DATE_EPOCH fixes for reproducible output."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        moment = datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise LimeReportError(
            f"SOURCE_DATE_EPOCH is {epoch!r}. Set it to whole seconds since 1970, or unset it."
        ) from None
    return moment.date().isoformat()


def describe_provenance(analysis: Analysis, date: str) -> Provenance:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _ALWAYS}
    versions |= {name: sys.modules[name].__version__ for name in _IF_LOADED if name in sys.modules}
    return Provenance(
        date=date,
        command=analysis.command(),
        sha256={role: source.sha256 for role, source in analysis.sources.items() if source.sha256},
        versions=versions,
        parity=analysis.explainer.parity(analysis.runs),
    )


def rule_share(analysis: Analysis) -> float | None:
    if not analysis.explainer.components.comparable:
        return None
    return share_explained_by_rule(component_ids(analysis.space), analysis.judgement.stability.mean)


def pictures(
    analysis: Analysis, shown: ShownRows, comparison: Comparison | None
) -> dict[int, Picture]:
    """Of every row that can get a card."""
    space, stability, quotable = (
        analysis.space,
        analysis.judgement.stability,
        analysis.judgement.quotable,
    )
    disputed = np.searchsorted(space.rows.numbers, comparison.worst_rows if comparison else [])
    return {
        int(space.rows.numbers[row]): picture
        for row in np.union1d(shown.rows, disputed).tolist()
        if (picture := space.picture(row, stability.mean[row], quotable[row], stability.main[row]))
    }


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
    random = random_coverage(coverage, len(picked), seeded(space.settings.seed, "random picks"))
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
        quotable_coverage=coverage.share(picked[analysis.judgement.quotable[picked].any(axis=1)]),
        components=len(coverage.keys),
        covered=[component(position) for position in place],
        uncovered=[component(p) for p in by_importance[~is_covered][:_LISTED_COMPONENTS]],
    )


def summarise_comparison(analysis: Analysis) -> Comparison | None:
    """Over the seeded sample alone: rows that are shown were chosen for being unusual."""
    if analysis.shapley is None or analysis.disagreement is None:
        return None
    found, in_sample = analysis.disagreement, np.isin(analysis.shapley.rows, analysis.shap_sample)
    agreement = found.agreement[in_sample]
    agrees, listed = (agreement == "agrees").sum(axis=1), (agreement != "").sum(axis=1)
    if not listed.any():
        return None
    low, high = clustered_interval(agrees, listed)

    def means(measures: dict[str, Floats]) -> dict[str, float | None]:
        known = {name: own[in_sample & ~np.isnan(own)] for name, own in measures.items()}
        return {name: float(own.mean()) if len(own) else None for name, own in known.items()}

    opposite = np.isin(found.agreement, "opposite").any(axis=1)
    apart = ~alike(analysis.contribution[analysis.shapley.rows], analysis.shapley.values)
    disagrees = (np.isin(found.agreement, DISPUTED) & apart).sum(axis=1) > 0
    order = np.lexsort((-found.severity, ~opposite))
    worst = analysis.shapley.rows[order[disagrees[order]][:LISTED_ROWS]]
    return Comparison(
        method=analysis.shapley.method,
        rows=len(listed),
        counts={kind: int((agreement == kind).sum()) for kind in AGREEMENTS},
        agrees_low=low,
        agrees_high=high,
        versus_shap=means(found.versus_shap),
        between_runs=means(found.between_runs),
        worst_rows=analysis.space.rows.numbers[worst].tolist(),
    )


def row_table(analysis: Analysis, picked: Ints, diagnosed: Diagnosed) -> RowTable:
    rows, judgement, prepared, settings = (
        analysis.space.rows,
        analysis.judgement,
        analysis.prepared,
        analysis.settings,
    )
    labels = np.array(prepared.model.outputs, object)
    unknown = np.full(len(rows), np.nan)

    def from_data(column: Any) -> Texts | None:
        if column is None:
            return None
        return np.array([_as_text(value) for value in column[rows.numbers]], object)

    def outcome(passes: Floats) -> Texts:
        return first_true([passes == 1, passes == 0], ["passed", "failed"], "not_checked")

    columns = {
        "row": rows.numbers,
        "id": from_data(prepared.ids),
        "verdict": judgement.verdict,
        "jaccard": np.where(np.isnan(judgement.stable), np.nan, judgement.stability.jaccard),
        "fidelity": judgement.fidelity,
        "heldout_fidelity": judgement.heldout_fidelity,
        "local_gap": judgement.local_gap,
        "pick_rank": analysis.over_all_rows(np.arange(1.0, len(picked) + 1), np.nan, picked),
        "stable": outcome(judgement.stable),
        "close": outcome(judgement.close),
        "faithful": outcome(judgement.faithful),
        "gap_limit": settings.max_gap * rows.spread,
        "reverses_decision": judgement.reverses_decision,
        "effective_samples": unknown
        if analysis.runs.effective_samples is None
        else analysis.runs.effective_samples.round(),
        "explained": labels[rows.explained],
        "predicted": None if prepared.model.task == "regression" else labels[rows.predicted],
        "actual": from_data(prepared.target),
        "group": from_data(next(iter(prepared.groups.values()), None)),
    }
    exact = {"prediction": rows.prediction, "local_prediction": judgement.local_prediction}
    if analysis.shapley and (found := analysis.disagreement):
        measures = {"shap_difference": found.severity, **found.versus_shap}
        measures |= {f"{name}_between_runs": own for name, own in found.between_runs.items()}
        columns |= {name: analysis.over_all_rows(own, np.nan) for name, own in measures.items()}
        columns["shap_sampled"] = np.isin(np.arange(len(rows)), analysis.shap_sample)
        exact["shap_baseline"] = analysis.over_all_rows(analysis.shapley.baseline, np.nan)
    for part in diagnosed.of_rows:
        columns |= vars(part)
    rounded = {name: _round(own) for name, own in columns.items()}
    return RowTable(**rounded | exact)


def weight_table(analysis: Analysis, diagnosed: Diagnosed, direct: dict[str, Any]) -> WeightTable:
    stability, components = analysis.judgement.stability, analysis.explainer.components
    shap = error = np.full(stability.mean.shape, np.nan)
    agreement = np.full(stability.mean.shape, "", object)
    if analysis.shapley and analysis.disagreement:
        shap = analysis.over_all_rows(analysis.shapley.values, np.nan)
        error = analysis.over_all_rows(analysis.shapley.error, np.nan)
        agreement = analysis.over_all_rows(analysis.disagreement.agreement, "")

    row, slot = np.nonzero((stability.magnitude > 0) | (np.nan_to_num(shap) != 0))
    order = np.lexsort((-stability.magnitude[row, slot], row))
    row, slot = row[order], slot[order]
    supported = analysis.runs.supported
    columns = {
        "mean": stability.mean,
        "std": stability.std,
        "cv": stability.cv,
        "sign_consistency": stability.sign_consistency,
        "top_k_share": stability.top_k_share,
        "status": analysis.judgement.status,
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
    }
    for part in diagnosed.of_weights:
        columns |= vars(part)
    columns |= {k: v for k, v in direct.items() if k in WeightTable.model_fields}
    if "confirmed" in columns:
        columns["confirmed"] = columns["confirmed"] & analysis.judgement.quotable
    return WeightTable(
        row=analysis.space.rows.numbers[row],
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
