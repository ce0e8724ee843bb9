"""Diagnoses that call the model again, or refit on its outputs.

A probe is a module with a function `probe(bench) -> Evidence`. To add one, list it below, declare
its columns or its finding's code in `limereport.results`, and say in a template what it shows.
"""

from typing import cast

from limereport.checks.case import Case, Evidence
from limereport.diagnose import (
    correlated_features,
    data_shift,
    direct_test,
    disagreement_causes,
    narrow_kernel,
    off_manifold,
    possible_leak,
    remedies,
    row_causes,
    segmentation,
    similar_rows,
)
from limereport.diagnose.bench import Bench
from limereport.explain.batched import Job
from limereport.spaces.base import Space
from limereport.spaces.image import ImageSpace
from limereport.spaces.perturbations import TabularNeighbourhood
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

# In order: a probe may read the evidence of those before it.
_PROBES = (
    row_causes,
    direct_test,
    disagreement_causes,
    similar_rows,
    remedies,
    off_manifold,
    possible_leak,
    data_shift,
    correlated_features,
    narrow_kernel,
)


def diagnose(case: Case[Space], job: Job, workers: Workers) -> Evidence:
    """A table's probes redraw features from training data. Other spaces have none to draw from."""
    if case.settings.quick or set(case.judgement.verdict) == {"no_signal"}:
        return Evidence()
    if isinstance(case.space, ImageSpace):
        return segmentation.probe(cast(Case[ImageSpace], case), workers)
    if not isinstance(case.space, TabularSpace):
        return Evidence()
    neighbourhoods = cast(list[TabularNeighbourhood] | None, job.neighbourhoods)
    bench = Bench(cast(Case[TabularSpace], case), neighbourhoods, workers, Evidence())
    for module in _PROBES:
        bench.evidence |= module.probe(bench)
    return bench.evidence


def model_calls(space: Space) -> int:
    """About how many inputs the probes score."""
    settings, rows = space.settings, len(space.rows)
    if settings.quick:
        return 0
    if isinstance(space, TabularSpace):
        return rows * settings.top_k * direct_test.DRAWS + remedies.model_calls(space)
    return rows * settings.samples if isinstance(space, ImageSpace) else 0
