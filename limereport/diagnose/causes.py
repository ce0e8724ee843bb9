"""Finds why a row is unstable or unfaithful, by refitting it in other ways on the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.stability import Stability, measure_stability
from limereport.checks.verdicts import Judgement
from limereport.common.arrays import (
    Floats,
    Ints,
    Texts,
    attribution_moved,
    blocks,
    concatenate,
    ratio,
    seeded,
    take,
    top_set,
)
from limereport.diagnose.refitting import refit, remeasure
from limereport.execution.workers import Workers
from limereport.explain.batched import BlockMoments, draw_run, fit_runs, rows_per_task
from limereport.explain.main_effects import MainEffects, fit_main_effects, pool
from limereport.explain.runs import Runs
from limereport.options.settings import Settings
from limereport.results.tables import STANDARD_ERRORS
from limereport.spaces.population import Population
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace

# Fits on the same samples share most of their noise, so a few short runs suffice to compare them.
_PAIRED_RUNS, _PAIRED_SAMPLES = 2, 2500
# With --around-row each run costs model calls: one is tested on, and two fit the main effects.
_RUNS_AROUND_A_ROW = 3
# A weight with a smaller CV than this is not noisy: if it changes places, it has a close rival.
_NOISY_CV = 0.25
# The multiples of --samples that are simulated. More than the last would be impractical.
_SAMPLE_FACTORS = (2, 4, 8, 16)
# The simulated Jaccard must pass by this margin, which allows for the noise of so many runs.
_SIMULATED_RUNS, _JACCARD_MARGIN = 30, 0.06
# A value is at a bin's edge within this many standard deviations and this share of the rows.
# Either alone would mislead in a skewed column.
_EDGE_DEVIATIONS, _EDGE_SHARE = 0.1, 0.025

PairedRuns = Sequence[TabularNeighbourhood]


@dataclass(frozen=True)
class RowCauses:
    """Why each row fails. Arrays are columns of `rows.csv`."""

    instability_cause: Texts
    samples_needed: Floats
    bin_edge_feature: Texts
    kernel_change: Floats
    unexplained_dropped: Floats
    unexplained_shape: Floats
    unexplained_interactions: Floats


@dataclass(frozen=True)
class _Interactions:
    """The model's main effects, and a run whose outputs are what those leave unexplained."""

    main_effects: MainEffects
    residuals: TabularNeighbourhood

    @classmethod
    def of(cls, main_effects: MainEffects, run: TabularNeighbourhood) -> "_Interactions":
        (run,) = run.split(1, _PAIRED_SAMPLES)
        outputs = run.outputs.copy()
        outputs[:, main_effects.outputs] -= main_effects.predict(run.values)
        return cls(main_effects, replace(run, outputs=outputs))


@dataclass(frozen=True)
class _Job:
    """What each task needs to diagnose its rows."""

    space: TabularSpace
    judgement: Judgement
    unselected: Floats  # as in `Runs`
    runs: Sequence[TabularNeighbourhood] | None  # None where each row has its own
    interactions: _Interactions | None


def find_causes(analysis: Analysis, workers: Workers) -> tuple[RowCauses, Floats]:
    """Return the causes, and the (rows, slots) mean weights of fits that keep every feature."""
    space, count = analysis.table, len(analysis.space.rows)
    runs = cast(Sequence[TabularNeighbourhood] | None, analysis.explainer.neighbourhoods)
    interactions = _Interactions.of(analysis.perturbations.main_effects, runs[0]) if runs else None
    assert analysis.runs.unselected is not None
    job = _Job(space, analysis.judgement, analysis.runs.unselected, runs, interactions)
    # At least two tasks, so that a second core has work.
    tasks = blocks(np.arange(count), min(-(-count // 2), rows_per_task(space, _PAIRED_RUNS)))
    causes, weights = zip(*workers.map(_diagnose_rows, job, tasks, "Finding causes"), strict=True)
    return concatenate(causes), np.vstack(weights)


def _diagnose_rows(job: _Job, rows: Ints) -> tuple[RowCauses, Floats]:
    """Refit some rows' surrogates to find why they failed, and return their unselected weights."""
    settings, judgement = job.space.settings, take(job.judgement, rows)
    # With no selection, the cut at --top hides no weight.
    space = job.space.subset(rows, selection="none")
    runs: Any = job.runs or [draw_run(space, run, 0) for run in range(_RUNS_AROUND_A_ROW)]
    interactions = job.interactions or _Interactions.of(
        fit_main_effects(space, *pool(runs[1:])), runs[0]
    )
    paired = [run.split(1, _PAIRED_SAMPLES)[0] for run in runs[:_PAIRED_RUNS]]
    moments = remeasure(space, paired)
    weights = fit_runs(moments, space.settings).weights.mean(axis=1)

    cause, needed = _instability(judgement, job.unselected[rows], settings)
    unexplained = np.full((3, len(rows)), np.nan)
    unfaithful = np.flatnonzero((judgement.faithful == 0) & judgement.informed)
    if len(unfaithful):
        parts = _split_unexplained(space, unfaithful, moments, interactions, settings)
        unexplained[:, unfaithful] = parts
    causes = RowCauses(
        instability_cause=cause,
        samples_needed=needed,
        bin_edge_feature=_feature_at_bin_edge(space, judgement.stability, paired),
        kernel_change=_kernel_change(space, weights, paired),
        unexplained_dropped=unexplained[0],
        unexplained_shape=unexplained[1],
        unexplained_interactions=unexplained[2],
    )
    return causes, weights


def _instability(
    judgement: Judgement, unselected: Floats, settings: Settings
) -> tuple[Texts, Floats]:
    """Return why each unstable row is so, and the samples that would settle it."""
    cause = np.full(len(unselected), "", object)
    needed = np.full(len(cause), np.nan)
    unstable = np.flatnonzero(judgement.stable == 0)
    if len(unstable):
        mean, noise = unselected[unstable].swapaxes(0, 1)
        main = judgement.stability.main[unstable]
        noisy = ((noise > _NOISY_CV * np.abs(mean)) & main).any(axis=1)
        cause[unstable] = np.where(noisy, "sampling_noise", "selection_cut")
        needed[unstable] = _samples_needed(mean, noise, settings)
    return cause, needed


def _samples_needed(mean: Floats, noise: Floats, settings: Settings) -> Floats:
    """Return the fewest samples at which simulated runs are stable, or NaN.

    The runs' noise shrinks with the square root of the samples.
    """
    # A mean within its error of zero would pass for a weight that more samples could find.
    is_real = np.abs(mean) > STANDARD_ERRORS * noise / np.sqrt(settings.runs)
    sizes = np.where(is_real, np.abs(mean), 0)
    draws = seeded(settings.seed, "enough").standard_normal((_SIMULATED_RUNS, mean.shape[1]))
    needed = np.full(len(mean), np.nan)
    for factor in reversed(_SAMPLE_FACTORS):
        weights = sizes[:, None] + draws * noise[:, None] / np.sqrt(factor)
        simulated = measure_stability(weights * top_set(np.abs(weights), settings.top), settings)
        clear = simulated.jaccard >= min(settings.min_jaccard + _JACCARD_MARGIN, 1)
        needed[simulated.stable & clear] = factor * settings.samples
    return needed


def _feature_at_bin_edge(space: TabularSpace, stability: Stability, paired: PairedRuns) -> Texts:
    """Name each row's largest main feature whose weight a tiny change would reverse or remove."""
    feature = np.full(len(space.rows), "", object)
    across = _just_across(space.population, space.values)
    row, slot = np.nonzero(stability.main & ~np.isnan(across) & ~space.is_slope)
    if len(row):
        moved = space.values[row]
        moved[np.arange(len(row)), slot] = across[row, slot]
        # The values are so near that the predictions can stay as they are.
        fits = refit(space.with_rows(take(space.rows, row), moved), paired)
        before, after = stability.mean[row, slot], fits.weights.mean(1)[np.arange(len(row)), slot]
        floor = space.settings.negligible * stability.magnitude[row].max(axis=1)
        changes = (after * np.sign(before) < floor) & (np.abs(after - before) > floor)
        # The largest weight is written last, and so is the one named.
        for index in np.flatnonzero(changes)[np.argsort(np.abs(before[changes]))]:
            feature[row[index]] = space.population.features[slot[index]].name
    return feature


def _just_across(population: Population, values: Floats) -> Floats:
    """Return the nearest training value in another bin, for each value at an edge, or NaN."""
    across = np.full(values.shape, np.nan)
    for slot, bins in enumerate(population.bins):
        known = population.sample[:, slot]
        known = np.sort(known[np.isfinite(known)])
        if bins.edges is None or not len(known):
            continue
        column, located = values[:, slot], bins.locate(values[:, slot])
        edges = np.pad(bins.edges, 1, constant_values=(-np.inf, np.inf))
        starts = np.searchsorted(known, edges, "right")
        finite_bin = np.minimum(located, len(bins.edges))
        below, above = starts[finite_bin] - 1, starts[finite_bin + 1]
        for index, between in (
            (below, np.searchsorted(known, column, "left") - below - 1),
            (above, above - np.searchsorted(known, column, "right")),
        ):
            value = known[np.clip(index, 0, len(known) - 1)]
            near = (index >= 0) & (index < len(known)) & (bins.spread[located] > 0)
            near &= np.abs(value - column) <= _EDGE_DEVIATIONS * population.spread[slot]
            near &= between <= _EDGE_SHARE * len(known)
            across[near, slot] = value[near]
    return across


def _kernel_change(space: TabularSpace, weights: Floats, paired: PairedRuns) -> Floats:
    """Return the share of attribution that moves at half or twice the width, beyond noise."""
    change = np.zeros(len(weights))
    for factor in (0.5, 2):
        other = space.subset(np.arange(len(weights)), kernel_width=factor * space.kernel_width)
        by_run = refit(other, paired).weights
        noise = attribution_moved(by_run[:, 0], by_run[:, 1]) / 2
        change = np.maximum(change, attribution_moved(weights, by_run.mean(axis=1)) - noise)
    return np.where(weights.any(axis=1), change, np.nan)


def _split_unexplained(
    space: TabularSpace,
    rows: Ints,
    moments: BlockMoments,
    interactions: _Interactions,
    settings: Settings,
) -> Floats:
    """(3, rows): split the variance that LIME misses into dropped features, shape and interactions.

    `settings` are the user's, while `space` keeps every feature.
    """
    one_run = replace(moments, moments=moments.moments[:1])
    as_it_is = _unexplained(fit_runs(one_run, settings))[rows]
    with_all_features = np.minimum(_unexplained(fit_runs(one_run, space.settings))[rows], as_it_is)

    main_effects, chosen = interactions.main_effects, take(space.rows, rows)
    predicted = main_effects.predict(space.values[rows])
    at_rows = predicted[np.arange(len(rows)), main_effects.position(chosen.explained)]
    residual = space.with_rows(replace(chosen, scaled=chosen.scaled - at_rows), space.values[rows])
    with_any_shape = _unexplained(refit(residual, [interactions.residuals]))
    with_any_shape = np.minimum(with_any_shape, with_all_features)

    parts = [as_it_is - with_all_features, with_all_features - with_any_shape, with_any_shape]
    return ratio(np.array(parts), as_it_is)


def _unexplained(one_run: Runs) -> Floats:
    """Return the variance that is left. A lone run is held out on its own samples, less the row."""
    assert one_run.variance is not None and one_run.heldout_score is not None
    return np.nan_to_num(one_run.variance * (1 - one_run.heldout_score[:, 0]))
