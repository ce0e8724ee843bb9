"""Runs the stages of an analysis in order, from reading the inputs to the stored results."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np

from limereport.analysis import Analysis, Measurements
from limereport.assembly.assemble import assemble
from limereport.assembly.provenance import report_date, roles_in_memory, sources_of
from limereport.checks.pick import choose_shown
from limereport.checks.verdicts import judge
from limereport.common.arrays import Ints
from limereport.diagnose import findings
from limereport.diagnose.diagnosis import diagnose
from limereport.encoding.dictionary import lines_in_use, read_dictionary
from limereport.encoding.matching import prepare
from limereport.encoding.media import PreparedMedia
from limereport.execution.workers import Workers
from limereport.explain.effects import measure_effects
from limereport.explain.explainers import ENGINES
from limereport.explain.main_effects import PooledPerturbations
from limereport.explain.shapley import Shapley, shapley_values
from limereport.external.served import open_explanations
from limereport.external.shap_file import read_shapley
from limereport.options.settings import Settings
from limereport.preflight import announcement, validation
from limereport.reasons.examples import ReplicaMismatchError
from limereport.reasons.finder import set_up_reasons
from limereport.results.results import Results
from limereport.spaces.base import Space
from limereport.spaces.choose import open_space
from limereport.spaces.predictions import predict_every_row
from limereport.spaces.rows import choose_rows


def run_analysis(
    model: Any, data: Any, settings: Settings, workers: Workers, files: Mapping[str, Any]
) -> Results:
    """Analyse a model on its data. `files` has a path or a frame for any field of `Files`."""
    date = report_date()
    prepared = prepare(model, data, settings, files.get("train"))
    settings = validation.resolve_names(prepared, settings)
    used, labels, served = validation.used_columns(prepared, settings), [], None
    if files.get("dictionary") is not None:
        # A served reason may cite a column that the model does not read.
        cited = prepared.ignored if files.get("explanations") is not None else ()
        labels = read_dictionary(files["dictionary"], [*used, *cited], prepared.ignored)
    if files.get("explanations") is not None:
        served = open_explanations(files["explanations"], prepared, settings, labels)
    labels = lines_in_use(labels, prepared, settings)
    # Texts and pictures are too costly to score in full.
    is_table = not isinstance(prepared, PreparedMedia)
    predictions = predict_every_row(prepared, settings) if is_table else None
    choice = choose_rows(prepared, settings, served.rows if served else None)
    numbers = choice.numbers
    validation.check_size(prepared, len(numbers), settings)
    sources = sources_of(prepared, {**files, "explanations": served and served.source})
    in_memory = roles_in_memory({"model": model, "data": data, **files})

    def analyse(space: Space) -> Results:
        users_shapley = None
        if files.get("compare") is not None:
            users_shapley = read_shapley(files["compare"], space, prepared)
        finder = set_up_reasons(space, prepared, labels, is_audit=served is not None)
        explainer = served.explainer(space, finder) if served else ENGINES[settings.engine](space)
        announcement.announce(prepared, choice, explainer, workers)
        runs, effects = explainer.explain(workers), measure_effects(space, workers)
        measured = Measurements(
            prepared=prepared,
            sources=sources,
            in_memory=in_memory,
            choice=choice,
            explainer=explainer,
            runs=runs,
            parity=explainer.parity(runs),
            effects=effects,
            finder=finder,
            found_reasons=finder.find_all(space, effects, workers),
            perturbations=PooledPerturbations(explainer),
        )
        found = findings.look_for(findings.DISCREDITING, measured)
        sample = np.flatnonzero(measured.sampled_for_shap)
        analysis = Analysis(
            **{field.name: getattr(measured, field.name) for field in fields(measured)},
            shapley=_shapley(measured, workers),
            users_shapley=users_shapley,
            shap_sample=_sampled(measured, users_shapley.rows) if users_shapley else sample,
            discredited=any(found.values()),
        )
        found |= findings.look_for(findings.OTHERS, analysis)
        diagnosed = diagnose(analysis, predictions, workers)
        return assemble(analysis, predictions, found, diagnosed, labels, date)

    with workers.running():
        with (
            suppress(ReplicaMismatchError),
            open_space(prepared, numbers, settings, workers) as space,
        ):
            return analyse(space)
        # The model's own output for an example showed its replica to be wrong.
        with open_space(prepared, numbers, settings, workers, "never") as space:
            return analyse(space)


def _sampled(measured: Measurements, rows: Ints) -> Ints:
    """Return those of `rows` that are in the random sample, or all of them if none is."""
    sampled = rows[measured.choice.sampled[rows]]
    return sampled if len(sampled) else rows


def _shapley(measured: Measurements, workers: Workers) -> Shapley | None:
    """SHAP values for every row, unless --shap-rows asks for fewer."""
    space, runs, choice = measured.space, measured.runs, measured.choice
    if not measured.sampled_for_shap.any():
        return None
    needed = ~choice.sampled | measured.sampled_for_shap
    if not needed.all():
        judgement = judge(runs, measured.settings)
        needed[choose_shown(measured.explainer, judgement, choice.sampled).rows] = True
    return shapley_values(space, measured.effects, np.flatnonzero(needed), workers, runs.shapley)
