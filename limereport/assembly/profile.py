"""Describes the whole data, and the model's outputs on it."""

import numpy as np

from limereport.common.arrays import Floats
from limereport.encoding.prepared import Feature, Prepared
from limereport.results.profile import RAREST_LEVEL, Distribution, Profile
from limereport.results.record import FEWEST_ROWS_SHOWN, HIDDEN
from limereport.spaces.predictions import Predictions

# A number with so few values may be read as a category in another file.
_FEW_VALUES = 2
_MIDDLES = (np.arange(100) + 0.5) / 100


def profile_data(prepared: Prepared, predictions: Predictions) -> Profile:
    model, output = prepared.model, predictions.output
    shares = np.bincount(predictions.predicted, minlength=len(model.outputs)) / len(output)
    columns = zip(prepared.features, prepared.data.T, strict=True)
    return Profile(
        inputs={feature.name: _describe(feature, column) for feature, column in columns},
        scored=len(output),
        output=_describe(Feature("output", "number"), output),
        mean=output.mean(),
        spread=output.std(),
        above=None if predictions.above is None else predictions.above.mean(),
        classes={} if model.task == "regression" else dict(zip(model.outputs, shares, strict=True)),
    )


def _describe(feature: Feature, column: Floats) -> Distribution:
    """Summarise a column by its common levels or its percentiles, and show no rare value."""
    distinct, counts = np.unique(column, return_counts=True)
    commonest = np.flatnonzero(counts >= max(RAREST_LEVEL * len(column), FEWEST_ROWS_SHOWN))
    levels, finite = {}, np.isfinite(distinct)
    if feature.kind == "category" or finite.sum() <= _FEW_VALUES:
        levels = {feature.show(distinct[at]): counts[at] / len(column) for at in commonest}
    if feature.kind == "category" or not finite.any():
        typical = feature.show(distinct[counts.argmax()])
        return Distribution(typical=typical if typical in levels else HIDDEN, levels=levels)
    reached = np.cumsum(counts[finite])
    # The outer percentiles of a small table would be the values of its most extreme rows.
    margin = min(FEWEST_ROWS_SHOWN - 0.5, reached[-1] / 2)
    ranks = np.clip(_MIDDLES * reached[-1], margin, reached[-1] - margin)
    percentiles = distinct[finite][np.searchsorted(reached, ranks)]
    return Distribution(
        typical=feature.show(distinct[finite][np.searchsorted(reached, reached[-1] / 2)]),
        percentiles=(percentiles * feature.seconds_per_unit).tolist(),
        missing=1 - reached[-1] / len(column),
        levels=levels,
    )
