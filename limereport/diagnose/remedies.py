"""Tries the usual remedies on a sample of rows with fresh seeds, and names the best."""

import numpy as np

from limereport.arrays import Ints, seeded
from limereport.checks.case import Evidence
from limereport.checks.describe import command_for
from limereport.checks.rates import pass_rates
from limereport.diagnose.bench import Bench
from limereport.diagnose.narrow_kernel import INFLATION
from limereport.diagnose.trials import Batch, Trial, batch_of, run_batches
from limereport.results.summaries import Rates, Remedy
from limereport.settings import MAX_PERTURBATIONS
from limereport.spaces.tabular import TabularSpace

# Every remedy is tried on a few rows. The best is tried again on enough to put a rate within
# 7 points (10 if it is costly), with other seeds, since the best of several is flattered by chance.
_ROWS, _CONFIRMING_ROWS = 60, 200
# For trials that cost many model calls.
_COSTLY_ROWS, _COSTLY_CONFIRMING_ROWS, _COSTLY_RUNS = 20, 100, 4
_RUNS = 10
_MORE_SAMPLES, _AROUND_ROW_SAMPLES, _FEWER_FEATURES = 4, 1000, 5
_WIDTHS = (0.25, 0.5, 2)
_WORTH_A_RERUN = 0.1


def probe(bench: Bench) -> Evidence:
    space, case, settings = bench.space, bench.case, bench.case.settings
    batches = _screening(space)
    trials = [trial for batch in batches for trial in batch.trials]
    remedies = run_batches(space, batches, bench.workers)

    own, best, command = remedies[0], None, None
    if leader := _leader(trials, [_gain(remedy, own, own.rates) for remedy in remedies]):
        rows, batch = _confirming(space, leader)
        (confirmed,) = run_batches(space, [batch], bench.workers)
        before = pass_rates(case.runs, case.judgement, settings, rows)
        if _gain(confirmed, own, before) >= _WORTH_A_RERUN:
            best = confirmed
            command = command_for(case.sources, settings.model_copy(update=best.changes))
    return Evidence(
        diagnosis={"remedies": remedies, "recommended": best, "recommended_command": command}
    )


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
