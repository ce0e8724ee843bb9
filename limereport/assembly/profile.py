"""Describes the whole data, and the model's outputs on it."""

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Floats, sample_positions, seeded
from limereport.encoding.prepared import Feature
from limereport.results.profile import RAREST_LEVEL, Distribution, Profile
from limereport.spaces.rows import find_cutoff, fixed_output

_MOST_SCORED = 20_000
# A number with so few values may be read as a category in another file.
_FEW_VALUES = 2
_MIDDLES = (np.arange(100) + 0.5) / 100


def profile_data(analysis: Analysis) -> Profile | None:
    """Texts and pictures have no profile, since they have no columns and are costly to score."""
    if analysis.space.kind != "table":
        return None
    prepared, settings = analysis.prepared, analysis.settings
    model, data = prepared.model, prepared.data
    scored = sample_positions(len(data), _MOST_SCORED, seeded(0, "profile"))
    outputs, predicted = prepared.outputs_of(scored), prepared.decisions_of(scored)
    fixed = fixed_output(model, settings)
    output = outputs[np.arange(len(scored)), predicted if fixed is None else fixed].astype(float)
    cutoff = find_cutoff(model, settings)
    shares = np.bincount(predicted, minlength=len(model.outputs)) / len(scored)
    return Profile(
        inputs={
            f.name: _describe(f, own) for f, own in zip(prepared.features, data.T, strict=True)
        },
        scored=len(scored),
        output=_describe(Feature("output", "number"), output),
        mean=output.mean(),
        spread=output.std(),
        above=cutoff.above(outputs, lambda: predicted).mean() if cutoff else None,
        classes={} if model.task == "regression" else dict(zip(model.outputs, shares, strict=True)),
    )


def _describe(feature: Feature, column: Floats) -> Distribution:
    distinct, counts = np.unique(column, return_counts=True)
    commonest = np.flatnonzero(counts >= RAREST_LEVEL * len(column))
    levels, finite = {}, np.isfinite(distinct)
    if feature.kind == "category" or finite.sum() <= _FEW_VALUES:
        levels = {feature.show(distinct[at]): counts[at] / len(column) for at in commonest}
    if feature.kind == "category" or not finite.any():
        return Distribution(typical=feature.show(distinct[counts.argmax()]), levels=levels)
    reached = np.cumsum(counts[finite])
    percentiles = distinct[finite][np.searchsorted(reached, _MIDDLES * reached[-1])]
    return Distribution(
        typical=feature.show(distinct[finite][np.searchsorted(reached, reached[-1] / 2)]),
        percentiles=(percentiles * feature.seconds_per_unit).tolist(),
        missing=1 - reached[-1] / len(column),
        levels=levels,
    )
