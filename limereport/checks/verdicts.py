"""The three checks of a row, its verdict, and what may be quoted from it."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Bools, Floats, Texts, first_true, ratio
from limereport.checks.stability import Stability, at_least, measure_stability
from limereport.explain.runs import Runs
from limereport.settings import Thresholds


@dataclass(frozen=True)
class Judgement:
    """Arrays are (rows,), but for `status`. A check is 1 (passed), 0 (failed) or NaN (not made)."""

    stability: Stability
    fidelity: Floats
    heldout_fidelity: Floats
    local_prediction: Floats
    local_gap: Floats
    reverses_decision: Bools
    informed: Bools  # whether the perturbations decide some main weight
    stable: Floats
    close: Floats
    faithful: Floats
    verdict: Texts
    status: Texts  # (rows, slots)

    @property
    def quotable(self) -> Bools:
        """(rows, slots): where at least the direction may be quoted."""
        return np.asarray(self.status != "none")

    @property
    def outcomes(self) -> dict[str, Floats]:
        """Each pass rate's passes and failures."""
        return {
            "stable": self.stable,
            "close": self.close,
            "faithful": self.faithful,
            "reliable": (self.verdict == "reliable").astype(float),
            "quotable": self.quotable.any(axis=1).astype(float),
        }


def judge(runs: Runs, limits: Thresholds) -> Judgement:
    stability = measure_stability(runs.weights, limits)
    count = len(runs.weights)
    signal = np.asarray(runs.weights.any(axis=(1, 2))) if runs.signal is None else runs.signal

    def mean_over_runs(values: Floats | None) -> Floats:
        if values is None:
            return np.full(count, np.nan)
        known = ~np.isnan(values) & signal[:, None]
        return ratio(np.where(known, values, 0).sum(axis=1), known.sum(axis=1))

    fidelity, heldout = mean_over_runs(runs.score), mean_over_runs(runs.heldout_score)
    lower_fidelity = np.fmin(fidelity, heldout)
    fits = at_least(lower_fidelity, limits.min_fidelity)
    faithful = np.where(np.isnan(lower_fidelity), np.nan, fits)

    gaps, reverses = None, np.zeros(count, bool)
    if runs.local_prediction is not None and runs.prediction is not None:
        model = runs.prediction[:, None]
        gaps = np.abs(runs.local_prediction - model)
        if runs.boundary is not None:
            crosses = (runs.local_prediction > runs.boundary) != (model > runs.boundary)
            reverses = np.asarray((crosses & (gaps > limits.max_reversal)).any(axis=1))
    gap = mean_over_runs(gaps)
    close = np.where(reverses, 0, np.full(count, np.nan))
    if runs.output_spread is not None:
        within = at_least(limits.max_gap * runs.output_spread, gap)
        close = np.where(np.isnan(gap), np.nan, within & ~reverses)

    supported = stability.main if runs.supported is None else runs.supported
    informed = (supported & stability.main).sum(axis=1) > 0
    # A fit that the perturbations do not inform passes through the row whatever the model does.
    close[(close == 1) & ~informed] = np.nan

    stable = np.where(signal, stability.stable, np.nan)
    verdict = first_true(
        [~signal, stable == 0, close == 0, faithful == 0, (close == 1) & (faithful == 1)],
        ["no_signal", "unstable", "large_gap", "low_fidelity", "reliable"],
        "stable_only",
    )

    direction = stability.matters & stability.settled & ((stable == 1) & (close != 0))[:, None]
    if runs.supported is not None:
        direction &= runs.supported
    size = direction & at_least(limits.max_cv, stability.cv) & (verdict == "reliable")[:, None]
    return Judgement(
        stability=stability,
        fidelity=fidelity,
        heldout_fidelity=heldout,
        local_prediction=mean_over_runs(runs.local_prediction),
        local_gap=gap,
        reverses_decision=reverses,
        informed=informed,
        stable=stable,
        close=close,
        faithful=faithful,
        verdict=verdict,
        status=np.array(["none", "direction", "size"], object)[direction.astype(np.int8) + size],
    )
