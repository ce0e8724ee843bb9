"""The three checks of a row, its verdict, and the status of each of its weights."""

from dataclasses import dataclass, replace

import numpy as np

from limereport.checks.stability import Stability, measure_stability
from limereport.common.arrays import Bools, Floats, Ints, Texts, at_least, first_true, ratio
from limereport.explain.runs import Runs
from limereport.options.settings import Thresholds
from limereport.results.tables import STANDARD_ERRORS, STATUSES

# However near its bound an output is, its gap may be this share of the limit for all rows. With no
# such floor, a probability of 0.1% would have to be met within 0.025%.
_LEAST_GAP_LIMIT = 0.1
# A size is right within these factors of the direct test, and of the effect. Within them, a reader
# would still call a large effect large.
NEAR_EXPECTED, NEAR_EFFECT = 1.5, 2


@dataclass(frozen=True)
class DirectTest:
    """What the model itself says of each weight. Arrays are (rows, slots)."""

    expected: Floats  # the weight that the row's curve calls for
    error: Floats
    effect: Floats
    matters: Bools  # where that effect exceeds its error, and is not negligible in its row
    contribution_per_weight: Floats  # times a weight, this is comparable with the effect
    shap_negative: Bools  # where SHAP's value is settled below zero
    shap_positive: Bools
    # For served reasons, whose audit decides their status: ±1 where a direction was upheld, ±2
    # where a size was too, and 0 elsewhere. The sign is the weight's.
    upheld: Ints | None = None


@dataclass(frozen=True)
class Judgement:
    """Each row's checks and verdict. A check is 1 (passed), 0 (failed) or NaN (not made).

    Arrays are (rows,) unless marked.
    """

    stability: Stability
    fidelity: Floats
    heldout_fidelity: Floats
    local_prediction: Floats
    local_gap: Floats
    gap_limit: Floats
    reverses_decision: Bools
    informed: Bools  # whether the perturbations decide some main weight
    stable: Floats
    close: Floats
    faithful: Floats
    verdict: Texts
    status: Texts  # (rows, slots): one of `tables.STATUSES`
    direct_sign: Floats  # (rows, slots): the sign that the direct test found, or 0 if undecided
    direct: DirectTest | None
    discredited: bool
    complete: bool  # whether the runs hold all that the three checks need

    @property
    def quotable(self) -> Bools:
        """(rows, slots): where at least the direction is borne out."""
        return np.asarray(self.status != "none")

    @property
    def outcomes(self) -> dict[str, Floats]:
        """Each pass rate's passes and failures."""
        return {
            "stable": self.stable,
            "close": self.close,
            "faithful": self.faithful,
            "reliable": np.where(self.complete, self.verdict == "reliable", np.nan),
            "quotable": self.quotable.any(axis=1).astype(float),
            "sized": (self.status == "size").any(axis=1).astype(float),
        }


def judge(
    runs: Runs, limits: Thresholds, direct: DirectTest | None = None, discredited: bool = False
) -> Judgement:
    """Make the three checks of each row, and give each weight its status.

    Runs that came with no model have no `direct` test, and are judged by their stability alone.
    """
    repeated = runs.weights.shape[1] > 1
    stability = (measure_stability if repeated else _of_one_run)(runs.weights, limits)
    signal = np.asarray(runs.weights.any(axis=(1, 2))) if runs.signal is None else runs.signal
    stable = np.where(signal & repeated, stability.stable, np.nan)

    fidelity, heldout = _run_mean(runs.score, signal), _run_mean(runs.heldout_score, signal)
    lower_fidelity = np.fmin(fidelity, heldout)
    fits = at_least(lower_fidelity, limits.min_fidelity)
    faithful = np.where(np.isnan(lower_fidelity), np.nan, fits)

    gaps, reverses = _local_gaps(runs, limits)
    gap, local_prediction = _run_mean(gaps, signal), _run_mean(runs.local_prediction, signal)
    gap_limit, (lowest, highest) = _gap_limit(runs, limits), runs.bounds
    close = np.where(np.isnan(gap + gap_limit), np.nan, at_least(gap_limit, gap))
    close[reverses | (local_prediction < lowest) | (local_prediction > highest)] = 0
    supported = stability.matters if runs.supported is None else runs.supported
    informed = (supported & stability.main).sum(axis=1) > 0
    # A fit that the perturbations do not inform passes through the row whatever the model does.
    close[(close == 1) & ~informed] = np.nan

    verdicts = {
        "no_signal": ~signal,
        "unstable": stable == 0,
        "large_gap": close == 0,
        "low_fidelity": faithful == 0,
        "not_checked": np.isnan(stable),
        "reliable": (close == 1) & (faithful == 1),
    }
    verdict = first_true(list(verdicts.values()), list(verdicts), "stable_only")

    direction = stability.matters & stability.settled & supported & (signal & repeated)[:, None]
    size = at_least(limits.max_cv, stability.cv) & (verdict == "reliable")[:, None]
    direct_sign = np.zeros(direction.shape, np.float32)
    if direct:
        direct_sign, same_way, near = _hold_to_model(stability, direct, limits)
        direction, size = direction & same_way, size & near
    if direct and direct.upheld is not None:
        direction = stability.settled & (direct.upheld * stability.mean > 0)
        size = (np.abs(direct.upheld) == 2) & ~(stability.cv > limits.max_cv)
    direction &= not discredited
    size &= direction
    return Judgement(
        stability=stability,
        fidelity=fidelity,
        heldout_fidelity=heldout,
        local_prediction=local_prediction,
        gap_limit=gap_limit,
        local_gap=gap,
        reverses_decision=reverses,
        informed=informed,
        stable=stable,
        close=close,
        faithful=faithful,
        verdict=verdict,
        status=np.array(STATUSES[::-1], object)[direction.astype(np.int8) + size],
        direct_sign=direct_sign,
        direct=direct,
        discredited=discredited,
        complete=repeated and runs.score is not None and runs.local_prediction is not None,
    )


def within(factor: float, first: Floats, second: Floats) -> Bools:
    """Tell where two sizes differ by at most this factor."""
    return np.maximum(abs(first), abs(second)) <= factor * np.minimum(abs(first), abs(second))


def _run_mean(values: Floats | None, signal: Bools) -> Floats:
    """Average (rows, runs) values over the runs. It is NaN where none is known."""
    if values is None:
        return np.full(len(signal), np.nan)
    known = ~np.isnan(values) & signal[:, None]
    return ratio(np.where(known, values, 0).sum(axis=1), known.sum(axis=1))


def _local_gaps(runs: Runs, limits: Thresholds) -> tuple[Floats | None, Bools]:
    """Return each run's miss at its row, and the rows in which some miss reverses the decision."""
    reverses = np.zeros(len(runs.weights), bool)
    if runs.local_prediction is None or runs.prediction is None:
        return None, reverses
    gaps = np.abs(runs.local_prediction - runs.prediction[:, None])
    if runs.boundary is None:
        return gaps, reverses
    crosses = (runs.local_prediction > runs.boundary) != (runs.prediction > runs.boundary)[:, None]
    # --max-reversal is in probability or, for an output that has units, in standard deviations.
    unit = 1 if runs.output_spread is None or runs.bounds == (0, 1) else runs.output_spread[:, None]
    return gaps, np.asarray((crosses & (gaps > limits.max_reversal * unit)).any(axis=1))


def _of_one_run(weights: Floats, limits: Thresholds) -> Stability:
    """Return one run's main weights and signs, with NaN for how they would vary."""
    twice = measure_stability(weights.repeat(2, axis=1), limits)
    unknown = np.full(twice.mean.shape, np.nan)
    spreads = ("std", "cv", "sign_consistency", "top_k_share", "selected_share")
    return replace(twice, jaccard=unknown[:, 0], **dict.fromkeys(spreads, unknown))


def _gap_limit(runs: Runs, limits: Thresholds) -> Floats:
    """Return how far each surrogate may miss its row, which is less for an output near a bound."""
    if runs.output_spread is None or runs.prediction is None:
        return np.full(len(runs.weights), np.nan)
    (lowest, highest), for_all = runs.bounds, limits.max_gap * runs.output_spread
    room = np.minimum(runs.prediction - lowest, highest - runs.prediction)
    return np.asarray(np.clip(limits.max_relative_gap * room, _LEAST_GAP_LIMIT * for_all, for_all))


def _hold_to_model(
    stability: Stability, direct: DirectTest, limits: Thresholds
) -> tuple[Floats, Bools, Bools]:
    """Return the sign that the test decides, where a direction holds, and where a size does."""
    weight, expected = stability.mean, direct.expected
    largest = np.maximum(np.abs(expected), stability.magnitude).max(axis=1, keepdims=True)
    floor = np.maximum(STANDARD_ERRORS * direct.error, limits.negligible * largest)
    sign = np.where(np.abs(expected) > floor, np.sign(expected), 0).astype(np.float32)

    contribution = weight * direct.contribution_per_weight
    opposed = np.where(contribution > 0, direct.shap_negative, direct.shap_positive)
    same_way = (sign * weight > 0) & (contribution * direct.effect > 0) & ~opposed & direct.matters

    near = within(NEAR_EXPECTED, weight, expected)
    near &= within(NEAR_EFFECT, contribution, direct.effect)
    return sign, same_way, near
