"""Tries the usual remedies and their combinations on a sample of rows, and names the truest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Ints, concatenate, known_median, not_negligible, seeded, take, top_set
from limereport.checks.rates import PassRates
from limereport.checks.verdicts import Judgement, judge
from limereport.diagnose.findings.narrow_kernel import INFLATION
from limereport.diagnose.refitting import remeasure, row_blocks
from limereport.explain.batched import fit_runs
from limereport.explain.effects import expected_weights
from limereport.explain.runs import Runs
from limereport.models.calling import ModelFailure
from limereport.results.summaries import Rates, Remedy
from limereport.settings import MAX_PERTURBATIONS, Settings
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace
from limereport.workers import Workers

# Every remedy is tried on a few rows. The best is tried again on enough to put a rate within
# 7 points (10 if it is costly), with other seeds, since the best of several is flattered by chance.
_ROWS, _CONFIRMING_ROWS = 60, 200
# A row's fit costs the square of its slots, so beyond this many the first trials get half the rows.
_WIDE = 100
# For trials that cost many model calls.
_COSTLY_ROWS, _COSTLY_CONFIRMING_ROWS, _COSTLY_RUNS = 20, 100, 4
_RUNS = 10
_MORE_SAMPLES, _AROUND_ROW_SAMPLES, _FEWER_FEATURES = 4, 1000, 5
_WIDTHS = (0.25, 0.5, 2)
# The gain that a rerun must bring, and that each further changed setting must add.
_WORTH_A_RERUN, _WORTH_A_FLAG = 0.1, 0.03
_STAGE = "Trying remedies"


@dataclass(frozen=True)
class Trial:
    changes: dict[str, Any]
    runs: int


@dataclass(frozen=True)
class Batch:
    """Trials that share their rows and their sampler, and so are all cut from one draw."""

    rows: Ints  # among those analysed
    space: TabularSpace  # those rows, under that sampler
    trials: Sequence[Trial]
    purpose: str
    # The draw or, until it is made, what LIME has scored of it. Empty if each row has its own.
    drawn: Sequence[TabularNeighbourhood] = ()

    @property
    def samples(self) -> int:
        """How many are still to be drawn."""
        own = self.space.settings.samples
        needed = max(t.runs * (int(t.changes.get("samples", own)) - 1) for t in self.trials)
        return max(0, needed - sum(len(part.outputs) for part in self.drawn))

    @property
    def model_calls(self) -> int:
        return self.samples * (1 if self.space.shared else len(self.space.rows))

    def draw(self, key: int, samples: int, row: int | None = None) -> TabularNeighbourhood | None:
        """None if the model fails, as one that takes a logarithm does on a slope's draws."""
        rng = seeded(self.space.settings.seed, self.purpose, key)
        try:
            drawn = self.space.neighbourhood(rng, samples, row)
        except ModelFailure:
            return None
        return TabularNeighbourhood.join([drawn])


def try_remedies(analysis: Analysis, workers: Workers) -> tuple[list[Remedy], Remedy | None, bool]:
    """The user's own settings and every trial, the best as it did again, and whether it held."""
    space, sampled = analysis.table, analysis.choice.sampled
    order = _shuffled(space, np.flatnonzero(sampled))
    batches = _screening(space, order)
    scored = cast(Sequence[TabularNeighbourhood], analysis.explainer.neighbourhoods or ())
    batches[0] = replace(batches[0], drawn=scored[:_RUNS])
    outcomes = _run(analysis, batches, workers)
    own = _describe(space, {}, take(analysis.judgement, sampled), analysis.rates(sampled))

    tried = [own, *(remedy for _, _, remedy in outcomes)]
    gains = [_gain(analysis, remedy, rows) for _, rows, remedy in outcomes]
    if leader := _leader([trial for trial, _, _ in outcomes], gains):
        for _, rows, again in _run(analysis, [_confirming(space, order, leader)], workers):
            return tried, again, _gain(analysis, again, rows) >= _WORTH_A_RERUN
    return tried, None, False


def model_calls(space: TabularSpace) -> int:
    """An upper bound, since it is not known yet which trial will need confirming."""
    order = np.arange(len(space.rows))
    batches = _screening(space, order)
    again = (_confirming(space, order, trial) for batch in batches for trial in batch.trials)
    return sum(batch.model_calls for batch in batches) + max(b.model_calls for b in again)


def _leader(trials: list[Trial], gains: list[float]) -> Trial | None:
    """The best that is worth a rerun. A longer or costlier one must earn that beside the others."""
    worthy = [pair for pair in zip(gains, trials, strict=True) if pair[0] >= _WORTH_A_RERUN]

    def net_gain(pair: tuple[float, Trial]) -> float:
        gain, trial = pair
        if trial.changes.get("around_row"):
            return gain - _WORTH_A_FLAG - _WORTH_A_RERUN
        return gain - _WORTH_A_FLAG * len(trial.changes.keys() - {"top_k", "around_row"})

    return max(worthy, key=net_gain)[1] if worthy else None


def _shuffled(space: TabularSpace, rows: Ints) -> Ints:
    return seeded(space.settings.seed, "remedy rows").permutation(rows)


def _screening(space: TabularSpace, order: Ints) -> list[Batch]:
    """The first has the user's own sampler."""
    settings, few = space.settings, order[:_COSTLY_ROWS]
    rows = order[: _ROWS // 2 if space.slots > _WIDE else _ROWS]
    widths = [float(f"{factor * space.kernel_width:.3g}") for factor in _WIDTHS]
    runs = min(settings.runs, _RUNS)
    kernels = [Trial({"kernel_width": width}, runs) for width in widths if width >= 1e-3]
    groups = [(rows if space.shared else few, _combinations(space, {})[1:] + kernels)]
    if space.population.spread.any():
        other = {"discretize": settings.slopes, "around_row": False}
        groups.append((rows, _combinations(space, other)))
        if space.shared:
            samples = min(settings.samples, _AROUND_ROW_SAMPLES)
            around = {"around_row": True, "discretize": False, "samples": samples}
            groups.append((few, [Trial(around, min(settings.runs, _COSTLY_RUNS))]))
    return [_batch(space, own, trials, "remedies") for own, trials in groups]


def _combinations(space: TabularSpace, sampler: dict[str, Any]) -> list[Trial]:
    """A sampler as it is, and with more samples, with fewer features, and with both."""
    settings = space.settings
    trials = [Trial(sampler, min(settings.runs, _RUNS))]
    if (more := _MORE_SAMPLES * settings.samples) * settings.runs <= MAX_PERTURBATIONS:
        trials.append(Trial(sampler | {"samples": more}, min(settings.runs, _COSTLY_RUNS)))
    if min(settings.top, space.slots) > _FEWER_FEATURES and settings.selection != "none":
        fewer = {"top": _FEWER_FEATURES, "top_k": min(settings.top_k, _FEWER_FEATURES)}
        trials += [Trial(trial.changes | fewer, trial.runs) for trial in trials]
    return trials


def _confirming(space: TabularSpace, order: Ints, trial: Trial) -> Batch:
    costly = trial.changes.get("around_row", not space.shared)
    # Backwards, so that a large table gives other rows than the first trial had.
    rows = order[::-1][: _COSTLY_CONFIRMING_ROWS if costly else _CONFIRMING_ROWS]
    return _batch(space, rows, [trial], "best remedy")


def _batch(space: TabularSpace, rows: Ints, trials: Sequence[Trial], purpose: str) -> Batch:
    sampler = {k: v for k, v in trials[0].changes.items() if k in ("discretize", "around_row")}
    rows = np.sort(rows)
    return Batch(rows, space.subset(rows, **sampler), trials, purpose)


def _run(
    analysis: Analysis, batches: Sequence[Batch], workers: Workers
) -> list[tuple[Trial, Ints, Remedy]]:
    """Each trial with its rows and its outcome, less those whose draws the model cannot score."""
    batches = _with_draws(batches, workers)
    tasks = [(n, rows) for n, own in enumerate(batches) for rows in row_blocks(own.space, _RUNS)]
    parts = workers.map(_run_trials, batches, tasks, _STAGE)
    outcomes = []
    for number, batch in enumerate(batches):
        own = [part for (owner, _), part in zip(tasks, parts, strict=True) if owner == number]
        for index, trial in enumerate(batch.trials if all(own) else ()):
            runs = concatenate([part[index] for part in own])
            outcomes.append((trial, batch.rows, _judge_trial(analysis, batch.rows, trial, runs)))
    return outcomes


def _with_draws(batches: Sequence[Batch], workers: Workers) -> list[Batch]:
    lacking = [n for n, batch in enumerate(batches) if batch.space.shared and batch.samples]
    halves = workers.map(_draw_half, batches, [(n, h) for n in lacking for h in (0, 1)], _STAGE)
    drawn = []
    for number, batch in enumerate(batches):
        # Popped, so that each pair is freed once it is joined.
        parts = [*batch.drawn, *(halves.pop(0) for _ in range(2 * (number in lacking)))]
        if all(parts):
            whole = [TabularNeighbourhood.join(list(filter(None, parts)))] if parts else []
            drawn.append(replace(batch, drawn=whole))
    return drawn


def _draw_half(batches: Sequence[Batch], task: tuple[int, int]) -> TabularNeighbourhood | None:
    number, half = task
    return batches[number].draw(half, (batches[number].samples + half) // 2)


def _run_trials(batches: Sequence[Batch], task: tuple[int, Ints]) -> list[Runs]:
    number, rows = task
    batch, row = batches[number], int(rows[0])
    key = int(batch.space.rows.numbers[row])
    drawn = batch.drawn[0] if batch.drawn else batch.draw(key, batch.samples, row)
    if drawn is None:
        return []
    results = {}
    # Trials that differ only in the features that they keep have the same moments.
    variants = [batch.space.subset(rows, **trial.changes) for trial in batch.trials]
    keys = [
        (trial.runs, variant.settings.samples - 1, variant.kernel_width)
        for trial, variant in zip(batch.trials, variants, strict=True)
    ]
    for shared in set(keys):
        measured = remeasure(variants[keys.index(shared)], drawn.split(*shared[:2]))
        for index in (index for index, own in enumerate(keys) if own == shared):
            results[index] = fit_runs(measured, variants[index].settings)
    return [results[index] for index in range(len(keys))]


def _judge_trial(analysis: Analysis, rows: Ints, trial: Trial, runs: Runs) -> Remedy:
    """Its weights face the same direct test and SHAP values as the report's own."""
    variant = analysis.table.subset(rows, **trial.changes)
    assert analysis.judgement.direct is not None
    expected, error = expected_weights(variant, analysis.effects.curves[rows])
    direct = replace(
        take(analysis.judgement.direct, rows),
        expected=expected,
        error=error,
        leverage=variant.leverage,
    )
    judgement = judge(runs, variant.settings, direct, analysis.discredited)
    rates = PassRates(runs, judgement, variant.settings).among(np.ones(len(rows), bool))
    return _describe(analysis.table, trial.changes, judgement, rates)


def _describe(
    space: TabularSpace, changes: dict[str, Any], judgement: Judgement, rates: Rates | None
) -> Remedy:
    changes = {k: value for k, value in changes.items() if value != getattr(space.settings, k)}
    directions, sizes = _upheld(judgement, space.settings)
    stability = judgement.stability
    opposed = (judgement.direct_sign * stability.mean < 0)[stability.main]
    return Remedy(
        changes=changes,
        rates=rates,
        jaccard=known_median(stability.jaccard[~np.isnan(judgement.stable)]),
        fidelity=known_median(judgement.fidelity),
        heldout_fidelity=known_median(judgement.heldout_fidelity),
        kernel_width=changes.get("kernel_width", space.kernel_width)
        if changes.keys() <= {"kernel_width"}
        else None,
        directions_upheld=directions,
        sizes_upheld=sizes,
        refuted=opposed.mean() if len(opposed) else None,
    )


def _upheld(judgement: Judgement, settings: Settings) -> tuple[float, float]:
    """Of the rows' largest effects, the shares for which a direction and a size may be quoted."""
    assert judgement.direct is not None
    sizes = np.abs(judgement.direct.effect)
    status = judgement.status[
        top_set(sizes, settings.reasons) & not_negligible(sizes, settings.negligible)
    ]
    count = max(1, len(status))
    return (status != "none").sum() / count, (status == "size").sum() / count


def _gain(analysis: Analysis, remedy: Remedy, rows: Ints) -> float:
    """The gain on the user's settings, in the same rows. A size counts beside its direction."""
    if remedy.fidelity is None or remedy.heldout_fidelity is None:
        return 0.0
    own = take(analysis.judgement, rows)
    # A fit that clings to the row passes more checks, yet describes the model no better.
    narrower = (remedy.kernel_width or np.inf) < analysis.space.kernel_width
    no_better = remedy.heldout_fidelity <= (known_median(own.heldout_fidelity) or 0)
    if remedy.fidelity - remedy.heldout_fidelity > INFLATION or (narrower and no_better):
        return 0.0
    after = (remedy.directions_upheld or 0) + (remedy.sizes_upheld or 0)
    return after - sum(_upheld(own, analysis.settings))
