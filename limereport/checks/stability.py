"""Measures how far repeated runs of LIME agree."""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import (
    Bools,
    Floats,
    at_least,
    blocks,
    fill,
    not_negligible,
    ratio,
    top_set,
)
from limereport.options.settings import Thresholds

# Rows are measured in blocks of this many cells, which bounds the memory of a large analysis.
_CELLS_AT_ONCE = 1_000_000
# With fewer repeats of a rule than this, the share that rules explain would be mostly noise.
_FEWEST_REPEATS = 30


@dataclass(frozen=True)
class Stability:
    """Statistics of the weights over the runs. Arrays are (rows, slots) unless marked."""

    mean: Floats
    std: Floats
    low: Floats
    high: Floats
    magnitude: Floats  # mean |weight|
    cv: Floats  # std / |mean|
    sign_consistency: Floats  # of the runs that select it, the share with the commoner sign
    selected_share: Floats
    top_k_share: Floats
    matters: Bools  # not negligible
    main: Bools  # among the row's --top-k largest, and not negligible
    settled: Bools  # selected often enough, and with a consistent sign
    jaccard: Floats  # (rows,): the mean overlap of two runs' top features
    stable: Bools  # (rows,)


def measure_stability(weights: Floats, limits: Thresholds) -> Stability:
    """Summarise (rows, runs, slots) weights, which are 0 where a run did not select the slot."""
    _, runs, slots = weights.shape
    parts = blocks(np.arange(len(weights)), _CELLS_AT_ONCE // (runs * max(slots, runs)))
    return fill((_measure(weights[rows], limits) for rows in parts), [len(rows) for rows in parts])


def _measure(weights: Floats, limits: Thresholds) -> Stability:
    """Measure how well the runs agree, given their (rows, runs, slots) weights."""
    # NumPy reduces over the first axis several times as fast as over a short one in the middle.
    by_run = np.ascontiguousarray(weights.swapaxes(0, 1))
    runs, sizes = len(by_run), np.abs(by_run)
    mean, std, magnitude = by_run.mean(axis=0), by_run.std(axis=0, ddof=1), sizes.mean(axis=0)
    matters = not_negligible(magnitude, limits.negligible)
    main = top_set(magnitude, limits.top_k) & matters

    positive, negative = (by_run > 0).sum(axis=0), (by_run < 0).sum(axis=0)
    sign_consistency = ratio(np.maximum(positive, negative), positive + negative)
    consistent = sign_consistency >= limits.min_sign_consistency
    selected_share = (positive + negative) / runs

    in_top_k = top_set(sizes, limits.top_k)
    sets = (in_top_k & matters).astype(float).swapaxes(0, 1)
    common = sets @ sets.transpose(0, 2, 1)
    members = np.diagonal(common, axis1=1, axis2=2)
    first, second = np.triu_indices(runs, 1)
    common = common[:, first, second]
    jaccard = ratio(common, members[:, first] + members[:, second] - common, 1.0).mean(axis=1)

    return Stability(
        mean=mean,
        std=std,
        low=by_run.min(axis=0),
        high=by_run.max(axis=0),
        magnitude=magnitude,
        cv=ratio(std, np.abs(mean)),
        sign_consistency=sign_consistency,
        selected_share=selected_share,
        top_k_share=in_top_k.mean(axis=0),
        matters=matters,
        main=main,
        settled=consistent & (selected_share >= limits.min_selected),
        jaccard=jaccard,
        stable=at_least(jaccard, limits.min_jaccard) & (consistent | ~main).all(axis=1),
    )
