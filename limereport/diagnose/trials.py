"""Runs LIME afresh on a few rows under other settings, and judges each result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limereport.arrays import Ints, concatenate, known_median, seeded
from limereport.checks.rates import pass_rates
from limereport.checks.verdicts import judge
from limereport.diagnose.bench import remeasure, row_blocks
from limereport.explain.batched import Measured, fit_runs
from limereport.explain.runs import Runs
from limereport.results.summaries import Remedy
from limereport.settings import Settings
from limereport.spaces.perturbations import TabularNeighbourhood
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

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
        drawn = self.space.neighbourhood(rng, samples, row)
        # No fit reads the raw values, and they are most of a draw's memory.
        return replace(drawn, values=np.empty((samples, 0)))


def batch_of(space: TabularSpace, rows: Ints, trials: Sequence[Trial], purpose: str) -> Batch:
    return Batch(space.subset(np.sort(rows), **trials[0].changes), trials, purpose)


def run_batches(space: TabularSpace, batches: Sequence[Batch], workers: Workers) -> list[Remedy]:
    """A remedy for each trial, in order. `space` has the user's own settings."""
    batches = _with_draws(batches, workers)
    tasks = [(n, rows) for n, batch in enumerate(batches) for rows in row_blocks(batch.space)]
    parts = workers.map(_run_trials, batches, tasks, _STAGE)
    remedies = []
    for number, batch in enumerate(batches):
        own = [part for (owner, _), part in zip(tasks, parts, strict=True) if owner == number]
        for index, trial in enumerate(batch.trials):
            remedies.append(_describe(space, trial, concatenate([part[index] for part in own])))
    return remedies


def _with_draws(batches: Sequence[Batch], workers: Workers) -> list[Batch]:
    tasks = [(n, half) for n, batch in enumerate(batches) if batch.space.shared for half in (0, 1)]
    halves = workers.map(_draw_half, batches, tasks, _STAGE)
    # Popped, so that each pair is freed once it is joined.
    return [
        replace(batch, drawn=TabularNeighbourhood.join([halves.pop(0), halves.pop(0)]))
        if batch.space.shared
        else batch
        for batch in batches
    ]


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
        samples = variant.settings.samples - 1
        key = trial.runs, samples, variant.kernel_width
        if key not in measured:
            measured[key] = remeasure(variant, drawn.split(trial.runs, samples))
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
