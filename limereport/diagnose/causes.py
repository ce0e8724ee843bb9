"""Why a row is unstable or unfaithful, found by refitting it in other ways on the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import (
    Floats,
    Ints,
    Texts,
    attribution_moved,
    concatenate,
    ratio,
    seeded,
    take,
    top_set,
)
from limereport.checks.stability import measure_stability
from limereport.checks.verdicts import Judgement
from limereport.diagnose.refitting import refit, remeasure, row_blocks
from limereport.explain.batched import BlockMoments, draw_run, fit_runs
from limereport.explain.main_effects import MainEffects, fit_main_effects, pool
from limereport.explain.runs import Runs
from limereport.settings import Settings
from limereport.spaces.population import Population
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace
from limereport.workers import Workers

# Fits on the same samples share most of their noise, so a few suffice to compare them.
_PAIRED_RUNS, _PAIRED_SAMPLES = 2, 2500
_KEEP_ALL = {"selection": "none"}
# Where every row costs model calls of its own.
_RUNS_AROUND_A_ROW = 3
# A weight measured better than this is not noisy: if it changes places, it has a close rival.
_NOISY_CV = 0.25
_SAMPLE_FACTORS = (2, 4, 8, 16)
_SIMULATED_RUNS, _JACCARD_MARGIN = 30, 0.06
_EDGE_DEVIATIONS, _EDGE_SHARE = 0.1, 0.025


@dataclass(frozen=True)
class RowCauses:
    """Arrays are (rows,), and named as in `rows.csv`."""

    instability_cause: Texts
    samples_needed: Floats
    bin_edge_feature: Texts
    kernel_change: Floats
    unexplained_dropped: Floats
    unexplained_shape: Floats
    unexplained_interactions: Floats


def _shortened(run: TabularNeighbourhood) -> TabularNeighbourhood:
    return run.split(1, _PAIRED_SAMPLES)[0]


@dataclass(frozen=True)
class _ScoredRows:
    """A few rows with their scored perturbations, ready to be refitted."""

    space: TabularSpace
    judgement: Judgement
    paired: Sequence[TabularNeighbourhood]

    @property
    def all_rows(self) -> Ints:
        return np.arange(len(self.space.rows))

    def with_all_features(self, rows: Ints, **changes: object) -> TabularSpace:
        """These rows with no selection, so that the cut hides no weight."""
        return self.space.subset(rows, **_KEEP_ALL, **changes)

    @cached_property
    def measured(self) -> BlockMoments:
        return remeasure(self.space, self.paired)

    @cached_property
    def unselected(self) -> Runs:
        return fit_runs(self.measured, self.space.settings.model_copy(update=_KEEP_ALL))


@dataclass(frozen=True)
class _Evidence:
    space: TabularSpace
    judgement: Judgement
    unselected: Floats  # as in `Runs`
    runs: Sequence[TabularNeighbourhood] | None
    interactions: tuple[MainEffects, TabularNeighbourhood] | None


def find_causes(analysis: Analysis, workers: Workers) -> tuple[RowCauses, Floats]:
    """The causes, and the (rows, slots) mean weights of fits that keep every feature."""
    space = analysis.table
    runs = cast(Sequence[TabularNeighbourhood] | None, analysis.explainer.neighbourhoods)
    interactions = _interactions(analysis.perturbations.main_effects, runs[0]) if runs else None
    assert analysis.runs.unselected is not None
    evidence = _Evidence(space, analysis.judgement, analysis.runs.unselected, runs, interactions)
    parts = workers.map(_diagnose_rows, evidence, row_blocks(space, _PAIRED_RUNS), "Finding causes")
    return concatenate([causes for causes, _ in parts]), np.vstack([own for _, own in parts])


def _interactions(
    main_effects: MainEffects, run: TabularNeighbourhood
) -> tuple[MainEffects, TabularNeighbourhood]:
    run = _shortened(run)
    outputs = run.outputs.copy()
    outputs[:, main_effects.outputs] -= main_effects.predict(run.values)
    return main_effects, replace(run, outputs=outputs)


def _diagnose_rows(evidence: _Evidence, rows: Ints) -> tuple[RowCauses, Floats]:
    space = evidence.space.subset(rows)
    runs: Any = evidence.runs or [draw_run(space, run, 0) for run in range(_RUNS_AROUND_A_ROW)]
    main_effects, interactions = evidence.interactions or _interactions(
        fit_main_effects(space, *pool(runs[1:])), runs[0]
    )
    paired = [_shortened(run) for run in runs[:_PAIRED_RUNS]]
    scored = _ScoredRows(space, take(evidence.judgement, rows), paired)
    cause, needed = _noise_or_cut(scored.judgement, evidence.unselected[rows], space.settings)
    dropped, shape, interacting = _split_unexplained(scored, main_effects, interactions)
    causes = RowCauses(
        instability_cause=cause,
        samples_needed=needed,
        bin_edge_feature=_bin_edge(scored),
        kernel_change=_kernel_dependence(scored),
        unexplained_dropped=dropped,
        unexplained_shape=shape,
        unexplained_interactions=interacting,
    )
    return causes, scored.unselected.weights.mean(axis=1)


def _noise_or_cut(
    judgement: Judgement, unselected: Floats, settings: Settings
) -> tuple[Texts, Floats]:
    """Why each unstable row is so, and the samples that would settle it."""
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
    """Simulates runs whose noise shrinks with the root of the samples."""
    # A mean within its own error of zero would pass for a weight that more samples could find.
    sizes = np.where(np.abs(mean) > 2 * noise / np.sqrt(settings.runs), np.abs(mean), 0)
    draws = seeded(settings.seed, "enough").standard_normal((_SIMULATED_RUNS, mean.shape[1]))
    needed = np.full(len(mean), np.nan)
    for factor in reversed(_SAMPLE_FACTORS):
        weights = sizes[:, None] + draws * noise[:, None] / np.sqrt(factor)
        simulated = measure_stability(weights * top_set(np.abs(weights), settings.top), settings)
        clear = simulated.jaccard >= min(settings.min_jaccard + _JACCARD_MARGIN, 1)
        needed[simulated.stable & clear] = factor * settings.samples
    return needed


def _bin_edge(scored: _ScoredRows) -> Texts:
    """A main feature so near an edge that a trifling change would reverse or remove its weight."""
    space, stability = scored.space, scored.judgement.stability
    feature = np.full(len(scored.all_rows), "", object)
    across = _just_across(space.population, space.values)
    row, slot = np.nonzero(stability.main & ~np.isnan(across) & ~space.is_slope)
    if len(row):
        moved = space.values[row]
        moved[np.arange(len(row)), slot] = across[row, slot]
        # The values are so near that the predictions can stay as they are.
        near = scored.with_all_features(row)
        there = refit(near.with_rows(near.rows, moved), scored.paired)
        weight = there.weights.mean(axis=1)[np.arange(len(row)), slot]
        floor = space.settings.negligible * stability.magnitude[row].max(axis=1)
        here = stability.mean[row, slot]
        changes = (weight * np.sign(here) < floor) & (np.abs(weight - here) > floor)
        # The largest weight is written last, and so is the one named.
        for index in np.flatnonzero(changes)[np.argsort(np.abs(here[changes]))]:
            feature[row[index]] = space.population.features[slot[index]].name
    return feature


def _just_across(population: Population, values: Floats) -> Floats:
    """The nearest training value in another bin, where one is near both by size and by rank."""
    across = np.full(values.shape, np.nan)
    for slot, bins in enumerate(population.bins):
        known = population.sample[:, slot]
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


def _kernel_dependence(scored: _ScoredRows) -> Floats:
    """The share of attribution that moves at half or twice the width, beyond the noise there."""
    own = scored.unselected.weights.mean(axis=1)
    change = np.zeros(len(own))
    for factor in (0.5, 2):
        width = factor * scored.space.kernel_width
        other = scored.with_all_features(scored.all_rows, kernel_width=width)
        weights = refit(other, scored.paired).weights
        noise = attribution_moved(weights[:, 0], weights[:, 1]) / 2
        change = np.maximum(change, attribution_moved(own, weights.mean(axis=1)) - noise)
    return np.where(own.any(axis=1), change, np.nan)


def _split_unexplained(
    scored: _ScoredRows, main_effects: MainEffects, interactions: TabularNeighbourhood
) -> Floats:
    """(3, rows): the shares of what is missed that dropped features, shape and interactions have.

    `interactions` is the first run, with the main effects taken out of its outputs.
    """
    shares = np.full((3, len(scored.all_rows)), np.nan)
    rows = np.flatnonzero((scored.judgement.faithful == 0) & scored.judgement.informed)
    if len(rows):
        run = replace(scored.measured, moments=scored.measured.moments[:1])
        full = scored.with_all_features(rows)
        as_it_is = _unexplained(fit_runs(run, scored.space.settings))[rows]
        with_all_features = np.minimum(_unexplained(fit_runs(run, full.settings))[rows], as_it_is)

        at_rows = main_effects.predict(full.values)[
            np.arange(len(rows)), main_effects.position(full.rows.explained)
        ]
        full.rows = replace(full.rows, scaled=full.rows.scaled - at_rows)
        with_any_shape = np.minimum(_unexplained(refit(full, [interactions])), with_all_features)

        parts = [as_it_is - with_all_features, with_all_features - with_any_shape, with_any_shape]
        shares[:, rows] = ratio(np.array(parts), as_it_is)
    return shares


def _unexplained(one_run: Runs) -> Floats:
    """The variance that is left. One run's held-out score is on its own samples less the row."""
    assert one_run.variance is not None and one_run.heldout_score is not None
    return np.nan_to_num(one_run.variance * (1 - one_run.heldout_score[:, 0]))
