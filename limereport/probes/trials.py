"""Runs LIME afresh on a few rows under other settings, and judges each result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from limereport.arrays import Ints, blocks, concatenate, known_median, seeded
from limereport.checks.rates import pass_rates
from limereport.checks.verdicts import judge
from limereport.explain.batched import Measured, fit_runs
from limereport.explain.runs import Runs
from limereport.probes.bench import remeasure
from limereport.results.summaries import Remedy
from limereport.settings import Settings
from limereport.spaces.perturbations import TabularNeighbourhood
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

_MOST_ROWS_PER_TASK, _CELLS_PER_TASK = 100, 250_000
_STAGE = "Trying remedies"


@dataclass(frozen=True)
class Trial:
    changes: dict[str, Any]
    runs: int


@dataclass(frozen=True)
class Batch:
    """Trials that share their rows and their sampler, and so are all cut from one draw."""

    space: TabularSpace  # those rows, with the first trial's settings
    trials: Sequence[Trial]
    purpose: str
    drawn: TabularNeighbourhood | None = None  # None where each row needs its own

    @property
    def samples(self) -> int:
        own = self.space.settings.samples
        return max(t.runs * (int(t.changes.get("samples", own)) - 1) for t in self.trials)

    @property
    def model_calls(self) -> int:
        return self.samples * (1 if self.space.shared else len(self.space.rows))

    def draw(self, key: int, samples: int, row: int | None = None) -> TabularNeighbourhood:
        rng = seeded(self.space.settings.seed, self.purpose, key)
        return self.space.neighbourhood(rng, samples, row)


def batch_of(space: TabularSpace, rows: Ints, trials: Sequence[Trial], purpose: str) -> Batch:
    return Batch(space.subset(np.sort(rows), **trials[0].changes), trials, purpose)


def run_batches(space: TabularSpace, batches: Sequence[Batch], workers: Workers) -> list[Remedy]:
    """A remedy for each trial, in order. `space` has the user's own settings."""
    halves = [(n, half) for n, batch in enumerate(batches) if batch.space.shared for half in (0, 1)]
    drawn = iter(workers.map(_draw_half, batches, halves, _STAGE))
    batches = [
        replace(batch, drawn=TabularNeighbourhood.join(list(islice(drawn, 2))))
        if batch.space.shared
        else batch
        for batch in batches
    ]
    row_blocks = [_row_blocks(batch.space) for batch in batches]
    tasks = [(number, rows) for number, own in enumerate(row_blocks) for rows in own]
    parts = iter(workers.map(_run_trials, batches, tasks, _STAGE))
    return [
        _describe(space, trial, concatenate(runs))
        for batch, own in zip(batches, row_blocks, strict=True)
        for trial, *runs in zip(batch.trials, *islice(parts, len(own)), strict=True)
    ]


def _row_blocks(space: TabularSpace) -> list[Ints]:
    half = -(-len(space.rows) // 2)
    size = min(half, _MOST_ROWS_PER_TASK, _CELLS_PER_TASK // space.slots**2)
    return blocks(np.arange(len(space.rows)), size if space.shared else 1)


def _draw_half(batches: Sequence[Batch], task: tuple[int, int]) -> TabularNeighbourhood:
    number, half = task
    return batches[number].draw(half, (batches[number].samples + half) // 2)


def _run_trials(batches: Sequence[Batch], task: tuple[int, Ints]) -> list[Runs]:
    number, rows = task
    batch, row = batches[number], int(rows[0])
    drawn = batch.drawn or batch.draw(int(batch.space.rows.numbers[row]), batch.samples, row)
    results = []
    # Trials that differ only in the features that they keep have the same moments.
    measured: dict[tuple[int, int, float], Measured] = {}
    for trial in batch.trials:
        variant = batch.space.subset(rows, **trial.changes)
        key = trial.runs, variant.settings.samples - 1, variant.kernel_width
        if key not in measured:
            measured[key] = remeasure(variant, drawn.split(*key[:2]))
        results.append(fit_runs(measured[key], variant.settings))
    return results


def _describe(space: TabularSpace, trial: Trial, runs: Runs) -> Remedy:
    own = space.settings
    changes = {name: value for name, value in trial.changes.items() if value != getattr(own, name)}
    settings = own.model_copy(update=changes)
    judgement = judge(runs, settings)
    return Remedy(
        name=_name(changes),
        changes=changes,
        rates=pass_rates(runs, judgement, settings),
        jaccard=known_median(judgement.stability.jaccard[~np.isnan(judgement.stable)]),
        fidelity=known_median(judgement.fidelity),
        heldout_fidelity=known_median(judgement.heldout_fidelity),
        kernel_width=(settings.kernel_width or space.kernel_width)
        if changes.keys() <= {"kernel_width"}
        else None,
    )


def _name(changes: dict[str, Any]) -> str:
    words = [" ".join(Settings.words_for(name, value)) for name, value in changes.items()]
    return " ".join(words) or "your settings"
