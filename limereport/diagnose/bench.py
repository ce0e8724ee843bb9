"""What the probes work with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limereport.arrays import Floats, Ints, blocks, seeded
from limereport.checks.case import Case, Evidence
from limereport.diagnose.additive import AdditiveModel, fit_additive
from limereport.explain.batched import Job, Measured, fit_runs, measure_block
from limereport.explain.runs import Runs
from limereport.render.text import clip
from limereport.spaces.perturbations import TabularNeighbourhood
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

_POOLED_SAMPLES = 20_000
_MOST_ROWS_PER_TASK, _CELLS_PER_TASK = 100, 250_000


@dataclass
class Bench:
    case: Case[TabularSpace]
    neighbourhoods: Sequence[TabularNeighbourhood] | None  # None where each row has its own
    workers: Workers
    evidence: Evidence

    @property
    def space(self) -> TabularSpace:
        return self.case.space

    @cached_property
    def perturbations(self) -> tuple[Floats, Floats]:
        """Inputs from LIME's sampler and their outputs. The first run is kept back, for tests."""
        later = list(self.neighbourhoods or [])[1:]
        if sum(len(run.values) for run in later) < _POOLED_SAMPLES / 2:
            rng = seeded(self.case.settings.seed, "pooled")
            later = [self.space.neighbourhood(rng, _POOLED_SAMPLES, None)]
        return pool(later[: -(-_POOLED_SAMPLES // len(later[0].values))])

    @cached_property
    def additive(self) -> AdditiveModel:
        return fit_additive(self.space, *self.perturbations)

    @cached_property
    def importance(self) -> Floats:
        """(features,): mean |contribution| over the rows."""
        return np.asarray(np.abs(self.case.contribution).mean(axis=0))

    def name(self, feature: int) -> str:
        return self.space.population.features[feature].name

    def quoted(self, feature: int) -> str:
        """For a message, which must stay short enough for page one."""
        return f"“{clip(self.name(feature), 40)}”"

    def row_numbers(self, ordered_rows: Ints) -> list[int]:
        """The first few, as positions in the data, for a finding to point at."""
        return [int(number) for number in self.space.rows.numbers[ordered_rows[:5]]]


def pool(runs: Sequence[TabularNeighbourhood]) -> tuple[Floats, Floats]:
    return np.concatenate([r.values for r in runs]), np.concatenate([r.outputs for r in runs])


def row_blocks(space: TabularSpace) -> list[Ints]:
    """Tasks for refitting: two or more, and of one row where each has its own perturbations."""
    size = min(-(-len(space.rows) // 2), _MOST_ROWS_PER_TASK, _CELLS_PER_TASK // space.slots**2)
    return blocks(np.arange(len(space.rows)), size if space.shared else 1)


def remeasure(space: TabularSpace, runs: Sequence[TabularNeighbourhood]) -> Measured:
    """All of `space`'s rows, on perturbations that are scored already."""
    job = Job(space, [replace(run, space=space) for run in runs])
    return measure_block(job, np.arange(len(space.rows)))


def refit(space: TabularSpace, runs: Sequence[TabularNeighbourhood]) -> Runs:
    return fit_runs(remeasure(space, runs), space.settings)
