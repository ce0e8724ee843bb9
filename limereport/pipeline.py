"""The one place that orders the stages."""

from dataclasses import replace
from typing import Any

import numpy as np

from limereport import preflight
from limereport.arrays import Ints, sample_positions, seeded
from limereport.checks import describe, summarise, tabulate
from limereport.checks.case import Case
from limereport.checks.cohorts import check_cohorts
from limereport.checks.rates import pass_rates
from limereport.checks.shown import choose_shown
from limereport.checks.verdicts import judge
from limereport.diagnose import diagnose
from limereport.encoding.matching import prepare
from limereport.encoding.prepared import Prepared
from limereport.explain.batched import Job, draw_shared, explain
from limereport.explain.shapley import Shapley, shapley_values
from limereport.explain.stock import explain_with_stock, measure_parity
from limereport.explain.tree_shapley import tree_shapley
from limereport.external.shap_file import read_shapley
from limereport.results.results import Results
from limereport.results.summaries import Diagnosis
from limereport.settings import Settings
from limereport.spaces.base import Space
from limereport.spaces.choose import open_space
from limereport.spaces.rows import choose_rows
from limereport.workers import Workers


def run_analysis(
    model: Any, data: Any, settings: Settings, workers: Workers, train: Any, compare: Any
) -> Results:
    date = describe.report_date()
    prepared = prepare(model, data, settings, train)
    settings = preflight.resolve_redaction(prepared, settings)
    numbers = choose_rows(len(prepared.data), settings)
    preflight.check_request(prepared, len(numbers), settings)
    with workers.running(), open_space(prepared, numbers, settings, workers) as space:
        return _analyse(prepared, space, workers, compare, date)


def _analyse(
    prepared: Prepared, space: Space, workers: Workers, compare: Any, date: str
) -> Results:
    settings, numbers = space.settings, space.rows.numbers
    subject = describe.describe_subject(prepared, space)
    shapley = compared = None
    if compare is not None:
        shapley, compared = read_shapley(compare, space, len(prepared.data))
    sources = describe.sources_of(prepared, compared)
    preflight.announce(prepared, subject, space, workers)

    job = Job(space, draw_shared(space, workers, "Scoring perturbations"))
    engine = explain_with_stock if settings.engine == "lime" else explain
    runs = engine(job, workers, "Repeating LIME")
    judgement = judge(runs, settings)
    shown = choose_shown(space, judgement)

    sampled = shapley.rows if shapley else _shap_sample(space)
    if shapley is None and len(sampled):
        shapley = _shapley(prepared, space, np.union1d(sampled, shown.rows), workers)
    case = Case(prepared, sources, space, runs, judgement, shapley, sampled)

    cohorts, evidence = check_cohorts(case)
    evidence |= diagnose(case, job, workers)
    judgement = replace(judgement, status=np.where(evidence.ruled_out, "none", judgement.status))
    case = replace(case, judgement=judgement)
    parity = None
    if settings.engine == "batched":
        parity = measure_parity(job, runs, np.flatnonzero(judgement.verdict != "no_signal"))

    comparison = summarise.summarise_comparison(case)
    return Results(
        findings=evidence.raised,
        findings_checked=list(evidence.findings),
        subject=subject,
        settings=settings,
        provenance=describe.describe_provenance(sources, settings, date, parity),
        rates=pass_rates(runs, judgement, settings),
        rule_share=summarise.rule_share(case),
        pick=summarise.summarise_pick(case, shown),
        comparison=comparison,
        diagnosis=Diagnosis(**evidence.diagnosis) if evidence.diagnosis else None,
        cohorts=cohorts,
        featured_rows=numbers[shown.featured].tolist(),
        least_reliable_rows=numbers[shown.least_reliable].tolist(),
        pictures=summarise.pictures(case, shown, comparison),
        row_table=tabulate.row_table(case, shown.picked, evidence),
        weight_table=tabulate.weight_table(case, evidence),
    )


def _shap_sample(space: Space) -> Ints:
    count, wanted = len(space.rows), space.settings.shap_rows
    size = count if wanted == "all" else wanted
    return sample_positions(count, size, seeded(space.settings.seed, "shap rows"))


def _shapley(prepared: Prepared, space: Space, rows: Ints, workers: Workers) -> Shapley:
    exact = tree_shapley(prepared, space, rows)
    return exact or shapley_values(space, rows, workers, "Computing SHAP")
