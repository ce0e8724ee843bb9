"""What drives the model: the ranking of features, and each main one's effect across its values."""

import numpy as np

from limereport.analysis import Analysis
from limereport.common.arrays import Bools, Floats, Ints, ratio
from limereport.results.curves import publishable
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.summaries import CurvePoint, Driver, Drivers

# The leading features of a table that get a curve: a few more than any document ranks.
_WITH_CURVES = 12
# The words of a text model that are ranked. Its whole vocabulary would swell the results.
_MOST_WORDS = 200
# A word is ranked only if this many texts have it, so that no single text decides its place.
_FEWEST_TEXTS = 3


def rank_drivers(analysis: Analysis) -> Drivers | None:
    """Rank the reasons by mean |effect|. Pictures get None, since no two share their regions.

    A group is listed under its leading column. A word's mean is over the texts that have it.
    """
    space, sampled, baselines = analysis.space, analysis.choice.sampled, analysis.finder.baselines
    if not space.components.comparable:
        return None
    effect, explained = analysis.evidence.effects.effect, space.rows.explained
    if space.settings.reference == "best":
        effect = baselines.compare(analysis.effects, analysis.reasons.further_curves, "all").effect
    share_with = analysis.mean_by_feature(np.ones(effect.shape), sampled)
    importance = ratio(analysis.mean_by_feature(np.abs(effect), sampled), share_with, 0.0)
    row_counts = np.round(share_with * sampled.sum())
    is_ranked = row_counts >= min(_FEWEST_TEXTS, row_counts.max(initial=0))
    is_ranked[[slot for group in baselines.groups for slot in group.slots[1:]]] = False
    order, is_table = np.argsort(-importance, kind="stable"), space.has_columns
    reasoned = analysis.mean_by_feature(analysis.is_reason, sampled)

    # Where rows explain different classes, a feature is described for the one that it moves most.
    classes, names = np.unique(explained[sampled]), analysis.prepared.model.outputs
    sizes = [
        analysis.mean_by_feature(np.abs(effect) * (explained == c)[:, None], sampled)
        for c in classes
    ]
    output = classes[np.argmax(sizes, axis=0)]
    features = []
    for rank, feature in enumerate(order[is_ranked[order]][: None if is_table else _MOST_WORDS]):
        rows = sampled & (explained == output[feature])
        has_curve = is_table and rank < _WITH_CURVES and importance[feature]
        features.append(
            Driver(
                feature=analysis.name(feature),
                importance=importance[feature],
                reason_share=None if analysis.discredited else reasoned[feature],
                curve=_curve(analysis, rows, feature, effect[rows, feature]) if has_curve else [],
                output=names[output[feature]],
                texts=None if is_table else row_counts[feature],
            )
        )
    return Drivers(output=names[np.bincount(explained[sampled]).argmax()], features=features)


def _curve(analysis: Analysis, rows: Bools, slot: int, effect: Floats) -> list[CurvePoint]:
    """Return a reason's effect on `rows` at each value of its grid, with rare values pooled."""
    space, grid = analysis.table, analysis.table.grid
    points, feature = (
        np.flatnonzero((grid.slot == slot) & (grid.share > 0)),
        space.population.features[slot],
    )
    changes, lime = analysis.effects.curves[np.ix_(rows, points)], _lime_along(analysis, rows, slot)
    if (of_group := _group_changes(analysis, rows, slot)) is not None:
        cell, along = of_group
        points, lime = np.intersect1d(points, cell), lime * np.nan
        members = cell[:, None] == points
        changes = along @ members / members.sum(axis=0)
    # The effect that the reason would have, if a row had the point's value.
    effects = changes + effect[:, None]
    low, high = np.percentile(effects, [10, 90], axis=0)
    reference_rows = len(space.reference.values)
    is_common = grid.exact & (np.round(grid.share * reference_rows) >= FEWEST_ROWS_SHOWN)
    curve = [
        CurvePoint(
            label=feature.show(grid.value[point]),
            value=grid.value[point] if grid.ordered[point] else None,
            share=grid.share[point],
            mean=effects[:, at].mean(),
            low=low[at],
            high=high[at],
            lime=None if np.isnan(lime[point]) else lime[point],
            kind="common" if is_common[point] else "raw",
        )
        for at, point in enumerate(points)
    ]
    return publishable(curve, reference_rows)


def _group_changes(analysis: Analysis, rows: Bools, slot: int) -> tuple[Ints, Floats] | None:
    """Return the slot's grid points in its group's rows, and how each moves the rows' outputs.

    It is None unless the slot is a group's leading column.
    """
    baselines, start = analysis.finder.baselines, 0
    for group, grid in zip(baselines.groups, baselines.grids, strict=True):
        if group.slots[0] == slot:
            changes = analysis.reasons.further_curves[rows, start : start + len(grid.rows)]
            return analysis.table.reference.training_points[grid.rows, slot], changes
        start += len(grid.rows)
    return None


def _lime_along(analysis: Analysis, rows: Bools, slot: int) -> Floats:
    """Return LIME's contribution at each grid point: its bin's mean, or the mean slope's line."""
    space, grid = analysis.table, analysis.table.grid
    if not analysis.explainer.sized:
        return np.full(len(grid.slot), np.nan)
    is_slope, of_points = (
        analysis.explainer.components.is_slope[:, slot],
        space.background.grid_bins,
    )
    ruled, bins = rows & ~is_slope, of_points.max() + space.codes[:, slot].max(initial=0) + 1
    sums = np.bincount(space.codes[ruled, slot], analysis.contribution[ruled, slot], int(bins))
    by_bin = ratio(sums, np.bincount(space.codes[ruled, slot], minlength=int(bins)))[of_points]
    if not (rows & is_slope).any():
        return by_bin
    slope = analysis.judgement.stability.mean[rows & is_slope, slot].mean()
    line = slope * (space.grid_in_deviations - space.reference.centre[slot])
    return np.where(grid.ordered, line, by_bin)
