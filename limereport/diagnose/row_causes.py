"""Why a row is unstable or unfaithful, found by refitting it in other ways on the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limereport.arrays import Ints, take
from limereport.checks.case import Evidence
from limereport.checks.verdicts import Judgement
from limereport.diagnose.additive import AdditiveModel, fit_additive
from limereport.diagnose.bench import Bench, pool, row_blocks
from limereport.diagnose.infidelity import split_unexplained
from limereport.diagnose.instability import bin_edge, kernel_dependence, noise_or_cut
from limereport.diagnose.vicinity import Vicinity, shortened
from limereport.explain.batched import draw_run
from limereport.spaces.perturbations import TabularNeighbourhood
from limereport.spaces.tabular import TabularSpace

# Where every row costs model calls of its own.
_RUNS_AROUND_A_ROW = 3


@dataclass(frozen=True)
class _Job:
    space: TabularSpace
    judgement: Judgement
    runs: Sequence[TabularNeighbourhood] | None
    interactions: tuple[AdditiveModel, TabularNeighbourhood] | None


def probe(bench: Bench) -> Evidence:
    space, runs = bench.space, bench.neighbourhoods
    interactions = _interactions(bench.additive, runs[0]) if runs else None
    job = _Job(space, bench.case.judgement, runs, interactions)
    parts = bench.workers.map(_diagnose_rows, job, row_blocks(space), "Finding causes")
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Evidence(columns, {"mean_unselected": columns.pop("mean_unselected")})


def _interactions(
    additive: AdditiveModel, run: TabularNeighbourhood
) -> tuple[AdditiveModel, TabularNeighbourhood]:
    run = shortened(run)
    outputs = run.outputs.copy()
    outputs[:, additive.outputs] -= additive.predict(run.values)
    return additive, replace(run, outputs=outputs)


def _diagnose_rows(job: _Job, rows: Ints) -> dict[str, Any]:
    space = job.space.subset(rows)
    runs: Any = job.runs or [draw_run(space, run, 0) for run in range(_RUNS_AROUND_A_ROW)]
    additive, interactions = job.interactions or _interactions(
        fit_additive(space, *pool(runs[1:])), runs[0]
    )
    judgement = replace(take(job.judgement, rows), stability=take(job.judgement.stability, rows))
    vicinity = Vicinity(space, judgement, runs)
    return {
        **noise_or_cut(vicinity),
        **bin_edge(vicinity),
        **kernel_dependence(vicinity),
        **split_unexplained(vicinity, additive, interactions),
        "mean_unselected": vicinity.unselected.weights.mean(axis=1),
    }
