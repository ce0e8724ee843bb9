"""The one place that orders the stages."""

from dataclasses import replace
from typing import Any

import numpy as np

from limereport import assembly, preflight
from limereport.analysis import Analysis
from limereport.arrays import Ints, sample_positions, seeded
from limereport.checks.pick import choose_shown
from limereport.checks.verdicts import judge
from limereport.diagnose import findings
from limereport.diagnose.diagnosis import diagnose
from limereport.diagnose.direct_test import test_directly
from limereport.encoding.matching import prepare
from limereport.encoding.prepared import Prepared
from limereport.explain.explainers import ENGINES
from limereport.explain.main_effects import PooledPerturbations
from limereport.explain.shapley import Shapley, shapley_values
from limereport.explain.tree_shapley import tree_shapley
from limereport.external.shap_file import read_shapley
from limereport.results.results import Results
from limereport.settings import Settings
from limereport.spaces.base import Space
from limereport.spaces.choose import open_space
from limereport.spaces.rows import choose_rows
from limereport.workers import Workers


def run_analysis(
    model: Any, data: Any, settings: Settings, workers: Workers, train: Any, compare: Any
) -> Results:
    date = assembly.report_date()
    prepared = prepare(model, data, settings, train)
    settings = preflight.resolve_redaction(prepared, settings)
    numbers = choose_rows(len(prepared.data), settings)
    preflight.check_request(prepared, len(numbers), settings)
    with workers.running(), open_space(prepared, numbers, settings, workers) as space:
        return _analyse(prepared, space, workers, compare, date)


def _analyse(
    prepared: Prepared, space: Space, workers: Workers, compare: Any, date: str
) -> Results:
    settings, explainer = space.settings, ENGINES[space.settings.engine](space)
    shapley = compared = None
    if compare is not None:
        shapley, compared = read_shapley(compare, space, len(prepared.data))
    sources = assembly.sources_of(prepared, compared)
    preflight.announce(prepared, explainer, workers)

    runs = explainer.explain(workers)
    judgement = judge(runs, settings)
    shown = choose_shown(space, judgement)
    sampled = shapley.rows if shapley else _shap_sample(space)
    if shapley is None and len(sampled):
        shapley = _shapley(prepared, space, np.union1d(sampled, shown.rows), workers)
    pooled = PooledPerturbations(explainer)
    analysis = Analysis(prepared, sources, explainer, runs, shapley, sampled, pooled, judgement)

    found = findings.look_for(findings.CHECKS.values(), analysis)
    direct = {}
    if space.kind == "table" and not settings.quick and runs.weights.any():
        direct = test_directly(analysis, workers)
    diagnosed = diagnose(analysis, direct, workers)
    ruled_out = bool(found.get("off-manifold")) or direct.get("refuted", False)
    judgement = replace(judgement, status=np.where(ruled_out, "none", judgement.status))
    analysis = replace(analysis, judgement=judgement)
    return assembly.assemble(analysis, shown, found, diagnosed, direct, date)


def _shap_sample(space: Space) -> Ints:
    count, wanted = len(space.rows), space.settings.shap_rows
    size = count if wanted == "all" else wanted
    return sample_positions(count, size, seeded(space.settings.seed, "shap rows"))


def _shapley(prepared: Prepared, space: Space, rows: Ints, workers: Workers) -> Shapley:
    exact = tree_shapley(prepared, space, rows)
    return exact or shapley_values(space, rows, workers, "Computing SHAP")
