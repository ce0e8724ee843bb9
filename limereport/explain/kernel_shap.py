"""Estimates the Shapley values of a text's words or a picture's regions, by Kernel SHAP.

The values are the coefficients of a linear regression of the output on which parts are kept, where
a mask's weight depends only on how many it keeps (Lundberg and Lee, 2017). LIME removes every
number of words equally often, which is nearly the best design for that regression. So a text's
values need no more model calls than LIME has made.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from limereport.common.arrays import Bools, Floats, ratio, seeded
from limereport.spaces.masked import MaskedSpace, mask_keys

# With fewer masks than this for each word, LIME's give larger errors than new pairs of masks do.
_LEAST_MASKS_PER_PART = 20
# New masks come in pairs, of which each keeps what the other removes. That cancels the noise from
# interactions of two parts. So many give a row's main values errors of about a tenth.
_PAIRS_PER_PART = 11
# A row of few parts has few different masks, and these pairs hold most of them.
_FEWEST_PAIRS = 120
# The regression gives every part some noise, even one that the model ignores. A part whose removal
# changes nothing is given 0, unless its value is this many standard errors from it. Among a hundred
# such parts, two standard errors would let five pass.
_CLEAR_ERRORS = 3
# Beside the row's largest value, a smaller one is the regression's rounding.
_ROUNDING = 1e-9


def from_lime_masks(space: MaskedSpace[Any], row: int, runs: Sequence[Any]) -> Floats:
    """(2, slots): a row's values and standard errors, or NaN if the runs' `Masks` are too few."""
    if not runs or not _can_reuse_lime(space, row, sum(len(run.kept) for run in runs)):
        return np.full((2, space.slots), np.nan)
    return _estimate(space, row, np.vstack([run.kept for run in runs]), is_paired=False)


def from_new_masks(space: MaskedSpace[Any], row: int) -> Floats:
    """(2, slots): a row's values and their standard errors, from masks that are drawn for this."""
    parts, rng = space.slots_of(row), seeded(space.settings.seed, "shap", space.rows.numbers[row])
    sizes = 1 + np.arange(_pairs(parts)) % max(parts - 1, 1)
    kept = rng.permuted(np.arange(parts) < sizes[:, None], axis=1)
    return _estimate(space, row, kept, is_paired=True)


def further_inputs(space: MaskedSpace[Any], row: int, lime_samples: int) -> int:
    """Return about how many inputs a row's values cost, beyond so many perturbations of LIME's."""
    parts = space.slots_of(row)
    if _can_reuse_lime(space, row, lime_samples):
        return 0
    return min(2 * _pairs(parts) + parts, 1 << parts)


def _can_reuse_lime(space: MaskedSpace[Any], row: int, samples: int) -> bool:
    return space.masks_cover_all_sizes and samples >= _LEAST_MASKS_PER_PART * space.slots_of(row)


def _pairs(parts: int) -> int:
    return max(_PAIRS_PER_PART * parts, _FEWEST_PAIRS)


def _estimate(space: MaskedSpace[Any], row: int, kept: Bools, is_paired: bool) -> Floats:
    """(2, slots): values that add up to the output less the baseline, and their standard errors."""
    parts, found = space.slots_of(row), np.zeros((2, space.slots))
    total = space.rows.scaled[row] - space.reference_outputs(row)[0]
    if parts < 2:
        found[0, :parts] = total
        return found
    # The masks that remove one part weigh most, and the effects need them anyway.
    kept = np.vstack([kept, ~np.eye(parts, dtype=bool)])
    if is_paired:
        kept ^= 2 * kept.sum(axis=1, keepdims=True) < parts  # The larger mask stands for its pair.
    kept = kept[np.unique(mask_keys(kept), return_index=True)[1]]
    kept = kept[kept.any(axis=1) & ~kept.all(axis=1)]
    outputs, sizes = space.outputs_with(row, kept), kept.sum(axis=1)
    kernel = 1 / (sizes * (parts - sizes))
    if is_paired:
        outputs = (outputs - space.outputs_with(row, ~kept)) / 2
        kernel *= 1 + (2 * sizes > parts)
    values, influence = _regress(kept, outputs, kernel)
    values += total / parts
    error = np.linalg.norm(influence, axis=0)

    rounding = _ROUNDING * np.abs(values).max()
    is_idle = space.curves(np.array([row]))[0, :parts] == 0
    is_idle &= np.abs(values) <= _CLEAR_ERRORS * error + rounding
    # Many causes that stand in for each other may each be within the noise, but not their sum.
    left_over = values[is_idle].sum()
    if abs(left_over) <= _CLEAR_ERRORS * np.linalg.norm(influence @ is_idle) + rounding:
        variance = (error**2 + rounding**2) * ~is_idle
        values = values * ~is_idle + left_over * ratio(variance, variance.sum(), 0.0)
    found[:, :parts] = values, error
    return found


def _regress(kept: Bools, outputs: Floats, kernel: Floats) -> tuple[Floats, Floats]:
    """Fit different (masks, parts) masks. Return the Shapley values less their mean.

    Also return each mask's (masks, parts) influence on them, whose squares add up to their
    variances. Masks of one size are a stratum, and share its `kernel` weight. If every mask is
    given, the values are exact.
    """
    from scipy.special import comb

    parts = kept.shape[1]
    sizes, stratum, counts = np.unique(kept.sum(axis=1), return_inverse=True, return_counts=True)
    # What depends on the size alone favours no part, so each stratum's means are taken out.
    table = np.column_stack([kept, outputs])
    for index in range(len(sizes)):
        table[stratum == index] -= table[stratum == index].mean(axis=0)
    table *= np.sqrt(kernel / counts[stratum])[:, None]
    design, target = table[:, :-1], table[:, -1]
    influence = design @ np.linalg.pinv(design.T @ design, rtol=1e-10, hermitian=True)
    values = target @ influence

    # A sandwich estimate, corrected for each mask's leverage and for strata that are nearly full.
    leverage = np.vecdot(influence, design) + 1 / counts[stratum]
    unseen = np.maximum(1 - counts / comb(parts, sizes), 0)[stratum]
    residual = (target - design @ values) * np.sqrt(unseen / np.maximum(1 - leverage, 1e-9))
    influence *= residual[:, None]
    return values, influence
