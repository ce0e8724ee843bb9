"""Tries the usual remedies on a sample of rows with fresh seeds, and names the best."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from limereport.arrays import Ints, blocks, concatenate, known_median, seeded
from limereport.checks.case import Evidence
from limereport.checks.describe import command_for, sources_of
from limereport.checks.rates import pass_rates
from limereport.checks.verdicts import judge
from limereport.explain.runs import Runs
from limereport.probes.bench import Bench, refit
from limereport.probes.narrow_kernel import INFLATION
from limereport.results.summaries import Rates, Remedy
from limereport.settings import MAX_PERTURBATIONS, Settings
from limereport.spaces.base import Space
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace

# Every remedy is tried on a few rows. The best is tried again on enough to put a rate within
# 7 points, and with other seeds, since the best of several is flattered by chance.
_ROWS, _CONFIRMING_ROWS = 60, 200
# For trials that cost many model calls.
_COSTLY_ROWS, _COSTLY_RUNS = 20, 4
_RUNS = 10
_MORE_SAMPLES, _AROUND_ROW_SAMPLES, _FEWER_FEATURES = 4, 1000, 5
_WIDTHS = (0.25, 0.5, 2)
_WORTH_A_RERUN = 0.1
_CELLS_PER_TASK = 250_000
_STAGE = "Trying remedies"


@dataclass(frozen=True)
class _Trial:
    changes: dict[str, Any]
    runs: int


def probe(bench: Bench) -> Evidence:
    space, case, settings = bench.space, bench.case, bench.case.settings
    order = seeded(settings.seed, "remedy rows").permutation(len(space.rows))
    rows, few = order[:_ROWS], order[:_COSTLY_ROWS]
    groups = [(rows if space.shared else few, _same_sampler_trials(space))]
    if space.population.spread.any():
        other = {"discretize": settings.slopes, "around_row": False}
        groups.append((rows, [_Trial(other, min(settings.runs, _RUNS))]))
        if space.shared:
            around = {"around_row": True, "samples": min(settings.samples, _AROUND_ROW_SAMPLES)}
            groups.append((few, [_Trial(around, min(settings.runs, _COSTLY_RUNS))]))
    trials = [trial for _, group in groups for trial in group]
    remedies = [remedy for own, group in groups for remedy in _try(bench, own, group, "remedies")]

    own, best, command = remedies[0], None, None
    leader = max(range(len(trials)), key=lambda index: _gain(remedies[index], own, own.rates))
    if _gain(remedies[leader], own, own.rates) >= _WORTH_A_RERUN:
        # Backwards, so that a large table gives other rows than the first trial had.
        again = order[::-1][:_CONFIRMING_ROWS]
        (confirmed,) = _try(bench, again, [trials[leader]], "best remedy")
        before = pass_rates(case.runs, case.judgement, settings, again)
        if _gain(confirmed, own, before) >= _WORTH_A_RERUN:
            best = confirmed
            command = command_for(
                sources_of(case.prepared), settings.model_copy(update=best.changes)
            )
    return Evidence(
        diagnosis={"remedies": remedies, "recommended": best, "recommended_command": command}
    )


def model_calls(space: Space) -> int:
    own = _COSTLY_RUNS * _MORE_SAMPLES * space.settings.samples
    around = _COSTLY_ROWS * _COSTLY_RUNS * _AROUND_ROW_SAMPLES
    return own * (1 if space.shared else _COSTLY_ROWS) + _RUNS * space.settings.samples + around


def _same_sampler_trials(space: TabularSpace) -> list[_Trial]:
    settings = space.settings
    runs = min(settings.runs, _RUNS)
    trials = [_Trial({}, runs)]
    if (more := _MORE_SAMPLES * settings.samples) * settings.runs <= MAX_PERTURBATIONS:
        trials.append(_Trial({"samples": more}, min(runs, _COSTLY_RUNS)))
    if min(settings.top, space.slots) > _FEWER_FEATURES and settings.selection != "none":
        top_k = min(settings.top_k, _FEWER_FEATURES)
        trials.append(_Trial({"top": _FEWER_FEATURES, "top_k": top_k}, runs))
    widths = [float(f"{factor * space.kernel_width:.3g}") for factor in _WIDTHS]
    return trials + [_Trial({"kernel_width": width}, runs) for width in widths if width >= 1e-3]


def _try(bench: Bench, rows: Ints, trials: list[_Trial], purpose: str) -> list[Remedy]:
    """Trials of one sampler, all cut from one fresh draw."""
    space = bench.space.subset(np.sort(rows), **trials[0].changes)
    needed = max(t.runs * (t.changes.get("samples", space.settings.samples) - 1) for t in trials)
    drawn, size = None, 1
    if space.shared:
        halves = [(purpose, 0, needed // 2), (purpose, 1, needed - needed // 2)]
        drawn = TabularNeighbourhood.join(bench.workers.map(_draw, space, halves, _STAGE))
        size = min(_ROWS // 2, _CELLS_PER_TASK // space.slots**2)
    job = space, trials, drawn or (purpose, needed)
    parts = bench.workers.map(_run_trials, job, blocks(np.arange(len(rows)), size), _STAGE)
    return [
        _describe(bench.space, trial, concatenate(runs))
        for trial, runs in zip(trials, zip(*parts, strict=True), strict=True)
    ]


def _draw(
    space: TabularSpace, part: tuple[str, int, int], row: int | None = None
) -> TabularNeighbourhood:
    purpose, key, samples = part
    return space.neighbourhood(seeded(space.settings.seed, purpose, key), samples, row)


def _run_trials(
    job: tuple[TabularSpace, list[_Trial], TabularNeighbourhood | tuple[str, int]], rows: Ints
) -> list[Runs]:
    """The job holds a shared draw, or the purpose and size of the one that a row needs."""
    space, trials, drawn = job
    if isinstance(drawn, tuple):
        row = int(rows[0])
        drawn = _draw(space, (drawn[0], int(space.rows.numbers[row]), drawn[1]), row)
    variants = [space.subset(rows, **trial.changes) for trial in trials]
    return [
        refit(variant, drawn.split(trial.runs, variant.settings.samples - 1))
        for trial, variant in zip(trials, variants, strict=True)
    ]


def _describe(space: TabularSpace, trial: _Trial, runs: Runs) -> Remedy:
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
