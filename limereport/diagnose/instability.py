"""The four known causes of an explanation that changes: noise, the cut, a bin edge, the kernel."""

from typing import Any

import numpy as np

from limereport.arrays import Floats, attribution_moved, seeded, top_set
from limereport.checks.stability import measure_stability
from limereport.diagnose.bench import refit
from limereport.diagnose.vicinity import Vicinity
from limereport.settings import Settings
from limereport.spaces.population import Population

# A weight measured better than this is not noisy: if it changes places, it has a close rival.
_NOISY_CV = 0.25
_SAMPLE_FACTORS = (2, 4, 8, 16)
_SIMULATED_RUNS, _JACCARD_MARGIN = 30, 0.06
_EDGE_DEVIATIONS, _EDGE_SHARE = 0.1, 0.025


def noise_or_cut(vicinity: Vicinity) -> dict[str, Any]:
    cause = np.full(len(vicinity.everyone), "", object)
    needed = np.full(len(cause), np.nan)
    unstable = np.flatnonzero(vicinity.judgement.stable == 0)
    if len(unstable):
        weights = refit(vicinity.with_all_features(unstable), vicinity.runs).weights
        mean, noise = weights.mean(axis=1), weights.std(axis=1, ddof=1)
        main = vicinity.judgement.stability.main[unstable]
        noisy = ((noise > _NOISY_CV * np.abs(mean)) & main).any(axis=1)
        cause[unstable] = np.where(noisy, "sampling_noise", "selection_cut")
        needed[unstable] = _samples_needed(mean, noise, weights.shape[1], vicinity.space.settings)
    return {"instability_cause": cause, "samples_needed": needed}


def _samples_needed(mean: Floats, noise: Floats, runs: int, settings: Settings) -> Floats:
    """Simulates runs whose noise shrinks with the root of the samples."""
    # A mean within its own error of zero would pass for a weight that more samples could find.
    sizes = np.where(np.abs(mean) > 2 * noise / np.sqrt(runs), np.abs(mean), 0)
    draws = seeded(settings.seed, "enough").standard_normal((_SIMULATED_RUNS, mean.shape[1]))
    needed = np.full(len(mean), np.nan)
    for factor in reversed(_SAMPLE_FACTORS):
        weights = sizes[:, None] + draws * noise[:, None] / np.sqrt(factor)
        simulated = measure_stability(weights * top_set(np.abs(weights), settings.top), settings)
        clear = simulated.jaccard >= min(settings.min_jaccard + _JACCARD_MARGIN, 1)
        needed[simulated.stable & clear] = factor * settings.samples
    return needed


def bin_edge(vicinity: Vicinity) -> dict[str, Any]:
    """A main feature so near an edge that a trifling change would reverse or remove its weight."""
    space, stability = vicinity.space, vicinity.judgement.stability
    feature = np.full(len(vicinity.everyone), "", object)
    across = _just_across(space.population, space.values)
    row, slot = np.nonzero(stability.main & ~np.isnan(across) & ~space.is_slope)
    if len(row):
        moved = space.values[row]
        moved[np.arange(len(row)), slot] = across[row, slot]
        there = refit(vicinity.with_all_features(row).moved_to(moved), vicinity.paired)
        weight = there.weights.mean(axis=1)[np.arange(len(row)), slot]
        floor = space.settings.negligible * stability.magnitude[row].max(axis=1)
        here = stability.mean[row, slot]
        changes = (weight * np.sign(here) < floor) & (np.abs(weight - here) > floor)
        # The largest weight is written last, and so is the one named.
        for index in np.flatnonzero(changes)[np.argsort(np.abs(here[changes]))]:
            feature[row[index]] = space.population.features[slot[index]].name
    return {"bin_edge_feature": feature}


def _just_across(population: Population, values: Floats) -> Floats:
    """The nearest training value in another bin, where one is near both by size and by rank."""
    across = np.full(values.shape, np.nan)
    for slot, bins in enumerate(population.bins):
        known = population.reference[:, slot]
        known = np.sort(known[np.isfinite(known)])
        if bins.edges is None or not len(known):
            continue
        column, own = values[:, slot], bins.locate(values[:, slot])
        starts = np.searchsorted(
            known, np.pad(bins.edges, 1, constant_values=(-np.inf, np.inf)), "right"
        )
        finite_bin = np.minimum(own, len(bins.edges))
        below, above = starts[finite_bin] - 1, starts[finite_bin + 1]
        for index, between in (
            (below, np.searchsorted(known, column, "left") - below - 1),
            (above, above - np.searchsorted(known, column, "right")),
        ):
            value = known[np.clip(index, 0, len(known) - 1)]
            near = (index >= 0) & (index < len(known)) & (bins.spread[own] > 0)
            near &= np.abs(value - column) <= _EDGE_DEVIATIONS * population.spread[slot]
            near &= between <= _EDGE_SHARE * len(known)
            across[near, slot] = value[near]
    return across


def kernel_dependence(vicinity: Vicinity) -> dict[str, Any]:
    """The share of attribution that moves at half or twice the width, beyond the noise there."""
    own = vicinity.unselected.weights.mean(axis=1)
    change = np.zeros(len(own))
    for factor in (0.5, 2):
        width = factor * vicinity.space.kernel_width
        other = vicinity.with_all_features(vicinity.everyone, kernel_width=width)
        weights = refit(other, vicinity.paired).weights
        noise = attribution_moved(weights[:, 0], weights[:, 1]) / 2
        change = np.maximum(change, attribution_moved(own, weights.mean(axis=1)) - noise)
    return {"kernel_change": np.where(own.any(axis=1), change, np.nan)}
