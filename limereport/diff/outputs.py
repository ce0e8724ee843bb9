"""The topic `outputs`: how the model's outputs moved, on the whole and row by row."""

from dataclasses import dataclass

import numpy as np

from limereport.checks.rates import population_stability
from limereport.common.arrays import Bools
from limereport.diff.matching import FEWEST_ROWS, MatchedTables, compare_summaries
from limereport.diff.shifts import LIMITS, Shift, Sides, Status, judge_shifts, status_of

# In the outputs' standard deviations. Less is rounding, as between two builds of one library.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Outputs:
    """The outputs of both analyses."""

    status: Status
    mean: Shift
    psi: Shift  # from 0
    limit: float  # in the output's units: a smaller move is not counted
    moved: int  # rows in both analyses whose output moved by that much


def compare_outputs(sides: Sides, scored: MatchedTables) -> Outputs:
    """Compare the mean and the distribution of the outputs, and each shared row's output."""
    limit = LIMITS["output"] * _spread(sides)
    means, [p_of_mean] = scored.compare_means([t.prediction[:, None] for t in scored.tables])
    profiles = [side.profile for side in sides if side.profile]
    if not scored.whole_data and len(profiles) == 2:
        # Results of format 2 lack most rows' outputs, but hold their mean.
        means = np.array([[profile.mean] for profile in profiles])
        p_of_mean = compare_summaries(sides, means[:, 0], np.square([p.spread for p in profiles]))
    samples = [t.prediction[kept] for t, kept in zip(scored.tables, scored.sampled, strict=True)]
    deciles = np.unique(np.quantile(np.concatenate(samples), np.arange(1, 10) / 10))
    counts = [np.bincount(deciles.searchsorted(s), minlength=len(deciles) + 1) for s in samples]
    psi, p_of_psi = population_stability(np.array(counts))
    figures = np.column_stack([means, [0, psi]])
    p_values = np.array([p_of_mean, p_of_psi if min(map(len, samples)) >= FEWEST_ROWS else np.nan])
    if scored.same_rows:
        p_values = 1.0 * (figures[0] == figures[1])
    shifts = judge_shifts(["mean", "psi"], figures, p_values, [limit, LIMITS["psi"]])
    moved = int((np.abs(scored.output_change) > limit).sum())
    status = status_of(shifts, moved, len(scored), LIMITS["share"])
    return Outputs(status, shifts[0], shifts[1], limit, moved)


def outputs_differ(sides: Sides, matched: MatchedTables) -> Bools:
    """(pairs,): where a row's output differs by more than rounding."""
    return np.abs(matched.output_change) > _ROUNDING * _spread(sides)


def _spread(sides: Sides) -> float:
    """Return the standard deviation of the outputs on the training rows: the larger of the two."""
    return max(float(np.median(side.row_table.output_spread)) for side in sides)
