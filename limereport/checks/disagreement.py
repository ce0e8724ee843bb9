"""Compares LIME's contributions with SHAP's values."""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import (
    Bools,
    Floats,
    Texts,
    attribution_moved,
    first_true,
    not_negligible,
    ranks,
    ratio,
    top_set,
)
from limereport.options.settings import Thresholds
from limereport.results.tables import STANDARD_ERRORS

# Two values are alike within this share of the larger, which is a factor of 1.5, as for sizes.
_ALIKE = 1 / 3


@dataclass(frozen=True)
class Disagreement:
    """How LIME and SHAP compare, in the rows that have SHAP values."""

    agreement: Texts  # (rows, slots); "" for a slot in neither method's top k
    severity: Floats  # (rows,): the share of attribution that the methods place differently
    versus_shap: dict[str, Floats]  # each measure of `compare_rankings`, by row
    between_runs: dict[str, Floats]


def compare_with_shap(
    contributions: Floats,
    settled: Bools,
    shap: Floats,
    error: Floats,
    limits: Thresholds,
    present: Bools,
) -> Disagreement:
    """Compare (rows, runs, slots) contributions with SHAP, in the slots that are `present`."""
    lime, shap = contributions.mean(axis=1) * present, np.where(present, shap, 0)
    agreement = agreement_of(lime, settled, shap, error, limits)

    by_run, pairs = contributions.swapaxes(0, 1), contributions.shape[1] // 2
    # A pair of runs at a time, since all at once would take most of a large analysis's memory.
    noise = [
        compare_rankings(first * present, second * present, present, limits.top_k)
        for first, second in zip(by_run[:pairs], by_run[pairs:], strict=False)
    ]
    versus_shap = compare_rankings(lime, shap, present, limits.top_k)
    return Disagreement(
        agreement=agreement,
        severity=attribution_moved(lime, shap),
        versus_shap=versus_shap,
        between_runs={
            name: ratio(sum(pair[name] for pair in noise), np.full(len(lime), pairs))
            for name in versus_shap
        },
    )


def agreement_of(
    lime: Floats, settled: Bools, shap: Floats, error: Floats, limits: Thresholds
) -> Texts:
    """Return one of `tables.AGREEMENTS` for each slot in either method's top k, and else "".

    `lime` holds mean contributions, and `settled` marks those whose sign the runs agree on.
    """
    lime_finds = not_negligible(np.abs(lime), limits.negligible) & settled
    shap_finds = not_negligible(np.abs(shap), limits.negligible)
    shap_finds &= np.abs(shap) > STANDARD_ERRORS * np.nan_to_num(error)
    listed = top_set(np.abs(lime), limits.top_k) | top_set(np.abs(shap), limits.top_k)
    both = lime_finds & shap_finds
    return first_true(
        [~listed, both & (np.sign(lime) == np.sign(shap)), both, lime_finds, shap_finds],
        ["", "agrees", "opposite", "lime_only", "shap_only"],
        "undecided",
    )


def alike(lime: Floats, shap: Floats) -> Bools:
    """Tell where the two are so near that only a threshold can have set them apart."""
    return (lime * shap > 0) & (np.abs(lime - shap) < _ALIKE * np.maximum(abs(lime), abs(shap)))


def compare_rankings(first: Floats, second: Floats, present: Bools, k: int) -> dict[str, Floats]:
    """Return the measures of agreement of Krishna et al. (2022), along the last axis."""
    sizes = np.abs(first), np.abs(second)
    tops = top_set(sizes[0], k), top_set(sizes[1], k)
    common = tops[0] & tops[1]
    size = np.maximum(tops[0].sum(axis=-1), tops[1].sum(axis=-1))
    same_rank, same_sign = ranks(sizes[0]) == ranks(sizes[1]), np.sign(first) == np.sign(second)
    a, b = (_centred_ranks(part, present) for part in sizes)
    return {
        "feature_agreement": ratio(common.sum(axis=-1), size),
        "rank_agreement": ratio((common & same_rank).sum(axis=-1), size),
        "sign_agreement": ratio((common & same_sign).sum(axis=-1), size),
        "signed_rank_agreement": ratio((common & same_rank & same_sign).sum(axis=-1), size),
        "rank_correlation": ratio(np.vecdot(a, b), np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))),
    }


def _centred_ranks(sizes: Floats, present: Bools) -> Floats:
    from scipy.stats import rankdata

    rank = rankdata(np.where(present, sizes, np.inf), axis=-1)
    return np.where(present, rank - (present.sum(axis=-1, keepdims=True) + 1) / 2, 0)
