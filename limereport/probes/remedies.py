"""Tries the usual remedies on a sample of rows with fresh seeds, and names the best."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from limereport.arrays import Floats, Ints, blocks, concatenate, seeded
from limereport.checks.case import Evidence
from limereport.checks.describe import command_for, sources_of
from limereport.checks.rates import pass_rates
from limereport.checks.verdicts import judge
from limereport.explain.runs import Runs
from limereport.probes.bench import Bench, refit
from limereport.probes.narrow_kernel import INFLATION
from limereport.results.summaries import Remedy
from limereport.settings import MAX_PERTURBATIONS, Settings
from limereport.spaces.base import Space
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace

# 150 rows put a pass rate within 8 points. Trials that call the model for each row start smaller.
_ROWS, _COSTLY_ROWS = 150, 24
_RUNS, _COSTLY_RUNS = 10, 5
_MORE_SAMPLES, _AROUND_ROW_SAMPLES, _FEWER_FEATURES = 4, 1000, 5
_WIDTHS = (0.25, 0.5, 2)
_WORTH_A_RERUN = 0.1
_CELLS_PER_TASK = 250_000


@dataclass(frozen=True)
class _Trial:
    changes: dict[str, Any]
    runs: int


def probe(bench: Bench) -> Evidence:
    space, settings = bench.space, bench.case.settings
    order = seeded(settings.seed, "remedy rows").permutation(len(space.rows))
    rows, few = order[:_ROWS], order[:_COSTLY_ROWS]
    runs = min(settings.runs, _RUNS)

    remedies = _try(bench, rows if space.shared else few, _same_sampler_trials(space))
    if space.population.spread.any():
        other: dict[str, Any] = {"discretize": settings.slopes, "around_row": False}
        remedies += _try(bench, rows, [_Trial(other, runs)])
        if space.shared:
            samples = min(settings.samples, _AROUND_ROW_SAMPLES)
            around = [_Trial({"around_row": True, "samples": samples}, min(runs, _COSTLY_RUNS))]
            remedies += _try(bench, few, around)
            # It is recommended only on as many rows as the others.
            if _best(remedies) == len(remedies) - 1 and len(rows) > len(few):
                remedies[-1:] = _try(bench, rows, around)

    best, command = _best(remedies), None
    if best is not None:
        changed = settings.model_copy(update=remedies[best].changes)
        command = command_for(sources_of(bench.case.prepared), changed)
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


def _try(bench: Bench, rows: Ints, trials: list[_Trial]) -> list[Remedy]:
    """Trials of one sampler, all cut from one fresh draw."""
    space = bench.space.subset(np.sort(rows), **trials[0].changes)
    needed = max(t.runs * (t.changes.get("samples", space.settings.samples) - 1) for t in trials)
    drawn, size = None, 1
    if space.shared:
        halves = [(0, needed // 2), (1, needed - needed // 2)]
        drawn = TabularNeighbourhood.join(bench.workers.map(_draw, space, halves))
        size = min(_ROWS // 2, _CELLS_PER_TASK // space.slots**2)
    tasks = blocks(np.arange(len(rows)), size)
    parts = bench.workers.map(_run_trials, (space, trials, needed, drawn), tasks, "Trying remedies")
    return [
        _describe(bench.space, trial, concatenate(runs))
        for trial, runs in zip(trials, zip(*parts, strict=True), strict=True)
    ]


def _draw(
    space: TabularSpace, part: tuple[int, int], row: int | None = None
) -> TabularNeighbourhood:
    key, samples = part
    return space.neighbourhood(seeded(space.settings.seed, "remedies", key), samples, row)


def _run_trials(
    job: tuple[TabularSpace, list[_Trial], int, TabularNeighbourhood | None], rows: Ints
) -> list[Runs]:
    space, trials, needed, drawn = job
    drawn = drawn or _draw(space, (int(space.rows.numbers[rows[0]]), needed), int(rows[0]))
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
        jaccard=_median(judgement.stability.jaccard[~np.isnan(judgement.stable)]),
        fidelity=_median(judgement.fidelity),
        heldout_fidelity=_median(judgement.heldout_fidelity),
        kernel_width=(settings.kernel_width or space.kernel_width)
        if changes.keys() <= {"kernel_width"}
        else None,
    )


def _name(changes: dict[str, Any]) -> str:
    words = [" ".join(Settings.words_for(name, value)) for name, value in changes.items()]
    return " ".join(words) or "your settings"


def _median(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else None


def _best(remedies: list[Remedy]) -> int | None:
    """A row whose sizes may be quoted counts twice as much as one with directions alone."""
    own = remedies[0]

    def worth(remedy: Remedy) -> float:
        if remedy is not own and _flatters(remedy, own):
            return -1.0
        return (remedy.rates.reliable.share + remedy.rates.quotable.share) / 2

    best = max(range(len(remedies)), key=lambda index: worth(remedies[index]))
    return best if worth(remedies[best]) >= worth(own) + _WORTH_A_RERUN else None


def _flatters(remedy: Remedy, own: Remedy) -> bool:
    """A fit that clings to the row passes more checks, yet describes the model no better."""
    if remedy.fidelity is None or remedy.heldout_fidelity is None:
        return True
    narrower = (remedy.kernel_width or np.inf) < (own.kernel_width or 0)
    no_better = remedy.heldout_fidelity <= (own.heldout_fidelity or 0)
    return remedy.fidelity - remedy.heldout_fidelity > INFLATION or (narrower and no_better)
