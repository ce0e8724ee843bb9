"""Tries the usual remedies on a sample of rows with fresh seeds, and names the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Ints, concatenate, known_median, seeded
from limereport.checks.rates import pass_rates
from limereport.checks.verdicts import judge
from limereport.diagnose.findings.narrow_kernel import INFLATION
from limereport.diagnose.refitting import remeasure, row_blocks
from limereport.explain.batched import Measured, fit_runs
from limereport.explain.runs import Runs
from limereport.results.summaries import Rates, Remedy
from limereport.settings import MAX_PERTURBATIONS
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace
from limereport.workers import Workers

# Every remedy is tried on a few rows. The best is tried again on enough to put a rate within
# 7 points (10 if it is costly), with other seeds, since the best of several is flattered by chance.
_ROWS, _CONFIRMING_ROWS = 60, 200
# For trials that cost many model calls.
_COSTLY_ROWS, _COSTLY_CONFIRMING_ROWS, _COSTLY_RUNS = 20, 100, 4
_RUNS = 10
_MORE_SAMPLES, _AROUND_ROW_SAMPLES, _FEWER_FEATURES = 4, 1000, 5
_WIDTHS = (0.25, 0.5, 2)
_WORTH_A_RERUN = 0.1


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


def try_remedies(analysis: Analysis, workers: Workers) -> tuple[list[Remedy], Remedy | None]:
    """Every trial, and the one to recommend as it did when it was tried again."""
    space, settings = analysis.table, analysis.settings
    batches = _screening(space)
    trials = [trial for batch in batches for trial in batch.trials]
    remedies = run_batches(space, batches, workers)

    own, best = remedies[0], None
    if leader := _leader(trials, [_gain(remedy, own, own.rates) for remedy in remedies]):
        rows, batch = _confirming(space, leader)
        (confirmed,) = run_batches(space, [batch], workers)
        before = pass_rates(analysis.runs, analysis.judgement, settings, rows)
        if _gain(confirmed, own, before) >= _WORTH_A_RERUN:
            best = confirmed
    return remedies, best


def model_calls(space: TabularSpace) -> int:
    """At most: which trial needs confirming is not known yet."""
    batches = _screening(space)
    again = (_confirming(space, trial)[1] for batch in batches for trial in batch.trials)
    return sum(batch.model_calls for batch in batches) + max(b.model_calls for b in again)


def _leader(trials: list[Trial], gains: list[float]) -> Trial | None:
    """The best that is worth a rerun. A costly one must be worth it beside the others too."""
    worthy = [pair for pair in zip(gains, trials, strict=True) if pair[0] >= _WORTH_A_RERUN]

    def net_gain(pair: tuple[float, Trial]) -> float:
        gain, trial = pair
        return gain - _WORTH_A_RERUN if trial.changes.get("around_row") else gain

    return max(worthy, key=net_gain)[1] if worthy else None


def _screening(space: TabularSpace) -> list[Batch]:
    settings, order = space.settings, _shuffled_rows(space)
    rows, few = order[:_ROWS], order[:_COSTLY_ROWS]
    groups = [(rows if space.shared else few, _same_sampler_trials(space))]
    if space.population.spread.any():
        other = {"discretize": settings.slopes, "around_row": False}
        groups.append((rows, [Trial(other, min(settings.runs, _RUNS))]))
        if space.shared:
            around = {"around_row": True, "samples": min(settings.samples, _AROUND_ROW_SAMPLES)}
            groups.append((few, [Trial(around, min(settings.runs, _COSTLY_RUNS))]))
    return [batch_of(space, own, trials, "remedies") for own, trials in groups]


def _confirming(space: TabularSpace, trial: Trial) -> tuple[Ints, Batch]:
    costly = trial.changes.get("around_row", not space.shared)
    # Backwards, so that a large table gives other rows than the first trial had.
    rows = _shuffled_rows(space)[::-1][: _COSTLY_CONFIRMING_ROWS if costly else _CONFIRMING_ROWS]
    return rows, batch_of(space, rows, [trial], "best remedy")


def _shuffled_rows(space: TabularSpace) -> Ints:
    return seeded(space.settings.seed, "remedy rows").permutation(len(space.rows))


def _same_sampler_trials(space: TabularSpace) -> list[Trial]:
    settings = space.settings
    runs = min(settings.runs, _RUNS)
    trials = [Trial({}, runs)]
    if (more := _MORE_SAMPLES * settings.samples) * settings.runs <= MAX_PERTURBATIONS:
        trials.append(Trial({"samples": more}, min(runs, _COSTLY_RUNS)))
    if min(settings.top, space.slots) > _FEWER_FEATURES and settings.selection != "none":
        top_k = min(settings.top_k, _FEWER_FEATURES)
        trials.append(Trial({"top": _FEWER_FEATURES, "top_k": top_k}, runs))
    widths = [float(f"{factor * space.kernel_width:.3g}") for factor in _WIDTHS]
    return trials + [Trial({"kernel_width": width}, runs) for width in widths if width >= 1e-3]


def _gain(remedy: Remedy, own: Remedy, before: Rates) -> float:
    if remedy.fidelity is None or remedy.heldout_fidelity is None:
        return 0.0
    # A fit that clings to the row passes more checks, yet describes the model no better.
    narrower = (remedy.kernel_width or np.inf) < (own.kernel_width or 0)
    no_better = remedy.heldout_fidelity <= (own.heldout_fidelity or 0)
    if remedy.fidelity - remedy.heldout_fidelity > INFLATION or (narrower and no_better):
        return 0.0
    return _worth(remedy.rates) - _worth(before)


def _worth(rates: Rates) -> float:
    """A row whose sizes may be quoted counts twice as much as one with directions alone."""
    return (min(rates.reliable.share, rates.quotable.share) + rates.quotable.share) / 2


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
        changes=changes,
        rates=pass_rates(runs, judgement, settings),
        jaccard=known_median(judgement.stability.jaccard[~np.isnan(judgement.stable)]),
        fidelity=known_median(judgement.fidelity),
        heldout_fidelity=known_median(judgement.heldout_fidelity),
        kernel_width=(settings.kernel_width or space.kernel_width)
        if changes.keys() <= {"kernel_width"}
        else None,
    )
