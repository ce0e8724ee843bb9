"""What drives the model: the ranking of features, and each main one's effect across its values."""

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Bools, Floats, ratio
from limereport.results.curves import publishable
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.summaries import CurvePoint, Driver, Drivers

# The leading features of a table that get a curve: a few more than any document ranks.
_WITH_CURVES = 12
# The words of a text model that are ranked. Its whole vocabulary would swell the results.
_MOST_WORDS = 200


def rank_drivers(analysis: Analysis) -> Drivers | None:
    """Rank the features by mean |effect|. Pictures get None, since no two share their regions."""
    space, importance = analysis.space, analysis.importance
    if not space.components.comparable:
        return None
    output = int(np.bincount(space.rows.explained[analysis.choice.sampled]).argmax())
    rows = analysis.choice.sampled & (space.rows.explained == output)
    untested = (analysis.reasons.basis == "untested").all()
    tested_rows = analysis.choice.sampled if untested else analysis.sampled_for_shap
    reasoned = analysis.mean_by_feature(analysis.reasons.tested, tested_rows)
    is_table = space.kind == "table"
    order = np.argsort(-importance, kind="stable")[: None if is_table else _MOST_WORDS]
    features = [
        Driver(
            feature=analysis.name(feature),
            importance=importance[feature],
            reason_share=None if untested else reasoned[feature],
            curve=_curve(analysis, rows, feature)
            if is_table and rank < _WITH_CURVES and importance[feature]
            else [],
        )
        for rank, feature in enumerate(order)
    ]
    return Drivers(output=analysis.prepared.model.outputs[output], features=features)


def _curve(analysis: Analysis, rows: Bools, slot: int) -> list[CurvePoint]:
    """Return a feature's effect on `rows` at each value of its grid, with rare values pooled."""
    space, grid = analysis.table, analysis.table.grid
    points, feature = np.flatnonzero(grid.slot == slot), space.population.features[slot]
    # The effect that the feature would have, if a row had the point's value.
    effects = (
        analysis.effects.curves[np.ix_(rows, points)] + analysis.effects.effect[rows, slot, None]
    )
    low, high = np.percentile(effects, [10, 90], axis=0)
    lime = _lime_along(analysis, rows, slot)[points]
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
            lime=None if np.isnan(lime[at]) else lime[at],
            kind="common" if is_common[point] else "raw",
        )
        for at, point in enumerate(points)
    ]
    return publishable(curve, reference_rows)


def _lime_along(analysis: Analysis, rows: Bools, slot: int) -> Floats:
    """Return LIME's contribution at each grid point: its bin's mean, or the mean slope's line."""
    space, grid = analysis.table, analysis.table.grid
    if not analysis.explainer.sized:
        return np.full(len(grid.slot), np.nan)
    is_slope = analysis.explainer.components.is_slope[:, slot]
    ruled, bins = rows & ~is_slope, grid.bin.max() + space.codes[:, slot].max(initial=0) + 1
    sums = np.bincount(space.codes[ruled, slot], analysis.contribution[ruled, slot], int(bins))
    by_bin = ratio(sums, np.bincount(space.codes[ruled, slot], minlength=int(bins)))[grid.bin]
    if not (rows & is_slope).any():
        return by_bin
    slope = analysis.judgement.stability.mean[rows & is_slope, slot].mean()
    line = slope * (space.grid_in_deviations - space.reference.centre[slot])
    return np.where(grid.ordered, line, by_bin)
