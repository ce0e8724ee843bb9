"""Finds what the steps in front of an estimator make of each feature, by trying values on them.

Each level of a category is tried once. A number is read as it is, or rescaled, where that gives
the steps' result to the last bit. Otherwise numbers are put through the steps on every call.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from limereport.common.arrays import Floats, Ints
from limereport.encoding.prepared import Feature, Prepared
from limereport.models.calling import Caller
from limereport.models.replica.blueprint import Channels, InputFormat, Unsupported, in_turn
from limereport.models.replica.known import SCALERS, bends_numbers, missing_marker
from limereport.models.replica.recognition import Recognised
from limereport.spaces.population import differs
from limereport.spaces.scorer import Scorer

# A number is tried at so many quantiles, which is ample to tell a straight line from a curve.
_QUANTILES = 7
# Trying the values of a wider model would take more than 400 MB.
_MOST_TRIED_CELLS = 50_000_000
# What to subtract, divide by, multiply by and add, to leave a number as it is.
_UNSCALED = (0.0, 1.0, 1.0, 0.0)


@dataclass(frozen=True)
class Steps:
    """The steps in front of the last estimator, as a function of the coded features that vary."""

    decode: Callable[[Floats], Any]
    caller: Caller  # of the steps alone
    input_format: InputFormat
    template: Floats  # one whole input, for the features that are held fixed
    features: Ints  # the positions of the others in it

    @classmethod
    def of(cls, prepared: Prepared, recognised: Recognised, features: Ints) -> "Steps":
        assert isinstance(prepared.model.call, Caller)
        transform = partial(in_turn, [step.transform for step in recognised.steps])
        caller = replace(prepared.model.call, score=transform)
        input_format, template = recognised.blueprint.input_format, prepared.train[0].copy()
        return cls(prepared.decode, caller, input_format, template, features)

    def model_inputs(self, values: Floats) -> Any:
        """Return the frame that the whole model takes."""
        inputs = np.tile(self.template, (len(values), 1))
        inputs[:, self.features] = values
        return self.decode(inputs)

    def read(self, values: Floats, columns: Ints) -> Floats:
        """Return these columns of the last estimator's input."""

        def attempt(frame: Any) -> Floats:
            return self.input_format.read(self.caller.result(frame), columns)

        return self.caller.guarded(attempt, self.model_inputs(values))


@dataclass(frozen=True)
class _NumberReader:
    """Computes the estimator's numeric columns straight from their features."""

    features: Ints  # (columns,)
    precision: type[np.floating[Any]]
    scalings: Floats  # (4, columns), in the order of `_UNSCALED`
    missing_marker: float  # a result that the estimator takes for a missing value
    exceptions: Sequence[tuple[float, Floats]] = ()  # a few values, each with what it becomes

    def __call__(self, values: Floats) -> Floats:
        raw = values.take(self.features, axis=1)
        is_scaled = (self.scalings.T != _UNSCALED).any()
        numbers = _scaled(raw, self.scalings) if is_scaled else raw
        numbers = numbers.astype(self.precision, copy=not is_scaled)
        if not np.isnan(self.missing_marker):
            numbers[numbers == self.precision(self.missing_marker)] = np.nan
        for number, becomes in self.exceptions:
            np.copyto(numbers, becomes, where=~differs(raw, number), casting="same_kind")
        return numbers


def trace_features(
    prepared: Prepared, recognised: Recognised, steps: Steps, real: Floats
) -> tuple[Channels, Callable[[Floats], Floats]]:
    """Return how the estimator's columns depend on the features, and a reader of its numbers.

    `real` holds some real rows, on which the reader is also tried.
    """
    input_format, transformers = steps.input_format, recognised.transformers
    # A step may treat these values unlike their neighbours.
    special = np.unique(
        [np.nan, 0, input_format.missing_marker, *map(missing_marker, transformers)]
    )
    features = [prepared.features[position] for position in steps.features]
    trials = [
        _values_to_try(feature, np.append(prepared.data[:, at], prepared.train[:, at]), special)
        for feature, at in zip(features, steps.features, strict=True)
    ]
    channels, tried, found = _find_channels(steps, recognised.blueprint.columns, features, trials)
    through_steps = Scorer(
        partial(steps.read, columns=channels.numbers), prepared.model.thread_safe
    )
    if any(map(bends_numbers, transformers)):
        return channels, through_steps

    transformed = steps.caller.result(steps.model_inputs(real))
    drops_zeros = input_format.absent_is_missing and hasattr(transformed, "tocsr")
    candidates = _NumberReader(
        features=channels.feature[: len(channels.numbers)],
        precision=input_format.precision,
        scalings=_scalings(transformers),
        missing_marker=0 if drops_zeros else input_format.missing_marker,
    )
    found = np.vstack([found, input_format.read(transformed, channels.numbers)])
    reader = _fit_reader(candidates, np.vstack([tried, real]), found, special)
    return channels, reader or through_steps


def _values_to_try(feature: Feature, column: Floats, special: Floats) -> Floats:
    """List values that show what the steps make of a feature, also beyond those in the data."""
    if feature.kind == "category":
        return np.arange(len(feature.levels), dtype=np.float64)
    finite = np.append(column[np.isfinite(column)], 0)
    quantiles = np.quantile(finite, np.linspace(0, 1, _QUANTILES), method="lower")
    others = np.append(special, 2 * np.abs(finite).max() + (feature.kind == "whole"))
    low, high = feature.limits
    not_finite = np.unique(column[~np.isfinite(column)])
    return np.unique([*quantiles, *not_finite, *others[(others >= low) & (others <= high)]])


def _find_channels(
    steps: Steps, columns: Ints, features: Sequence[Feature], trials: Sequence[Floats]
) -> tuple[Channels, Floats, Floats]:
    """Run one feature at a time through its `trials`, to see which columns depend on it.

    The inputs that were tried are returned too, with the numeric columns that they became.
    """
    sizes = [len(values) for values in trials]
    if sum(sizes) * max(len(columns), len(features)) > _MOST_TRIED_CELLS:
        raise Unsupported("too_large")
    varied = np.repeat(np.arange(len(features)), sizes)
    inputs = np.tile([values[0] for values in trials], (len(varied), 1))
    inputs[np.arange(len(varied)), varied] = np.concatenate(trials)
    found = steps.read(inputs, columns)
    changed = differs(found, found[0])
    source = varied[changed.argmax(axis=0)]
    if (changed & (varied[:, None] != source)).any():
        raise Unsupported("unknown_step")

    varies = np.asarray(changed.any(axis=0))
    is_category = np.array([feature.kind == "category" for feature in features])[source] & varies
    is_number = varies & ~is_category
    categories, shared = np.unique(source[is_category], return_inverse=True)
    of_column = np.zeros(columns[-1] + 1, np.intp)
    of_column[columns[is_number]] = np.arange(is_number.sum())
    of_column[columns[is_category]] = is_number.sum() + shared
    channels = Channels(
        feature=np.concatenate([source[is_number], categories]),
        numbers=columns[is_number],
        levels=np.take(sizes, categories),
        of_column=of_column,
        by_level={
            int(columns[at]): found[varied == source[at], at] if varies[at] else found[:1, at]
            for at in np.flatnonzero(~is_number)
        },
    )
    return channels, inputs, found[:, is_number]


def _scaled(values: Floats, scalings: Floats) -> Floats:
    """Subtract, divide, multiply and add in the scalers' order, so as to round as they do."""
    scaled: Floats = values - scalings[0]
    scaled /= scalings[1]
    scaled *= scalings[2]
    scaled += scalings[3]
    return scaled


def _scalings(transformers: Sequence[Any]) -> Floats:
    """Return (4, candidates): no change, and what each scaler does to each of its columns."""
    found = [np.array(_UNSCALED)[:, None]]
    for transformer in transformers:
        if names := SCALERS.get(type(transformer).__name__):
            amounts: list[Any] = [getattr(transformer, name) if name else None for name in names]
            if not getattr(transformer, "with_mean", True):
                amounts[0] = None
            amounts = [
                neutral if amount is None else amount
                for amount, neutral in zip(amounts, _UNSCALED, strict=True)
            ]
            found.append(np.reshape(np.broadcast_arrays(*amounts), (4, -1)))
    return np.hstack(found)


def _fit_reader(
    candidates: _NumberReader, inputs: Floats, found: Floats, special: Floats
) -> _NumberReader | None:
    """Choose for each column the candidate scaling that turns `inputs` into what was `found`.

    Only the `special` values may be exceptions. Return None if no choice gives every bit.
    """
    raw, column = inputs[:, candidates.features], np.arange(found.shape[1])
    # The largest and the smallest value tell the candidates apart.
    finite = np.where(np.isfinite(raw), raw, np.nan)
    extremes = [np.nanargmax(finite, axis=0), np.nanargmin(finite, axis=0)]
    tried = _scaled(raw[extremes, column][..., None], candidates.scalings)
    ends = found[extremes, column]
    hits = tried.astype(candidates.precision) == ends[..., None]
    scalings = candidates.scalings[:, hits.sum(axis=0).argmax(axis=1)]
    # An indicator of missing values is the same for every number.
    is_flat = ends[0] == ends[1]
    scalings[2, is_flat], scalings[3, is_flat] = 0, ends[0, is_flat]
    plain = replace(candidates, scalings=scalings)

    missed, exceptions = differs(plain(inputs), found), []
    for number in special:
        met = ~differs(raw, number)
        if (met & missed).any():
            usual = plain(np.full((1, inputs.shape[1]), number))[0]
            becomes = np.where(met.any(axis=0), found[met.argmax(axis=0), column], usual)
            exceptions.append((number, becomes))
    reader = replace(plain, exceptions=exceptions)
    return None if differs(reader(inputs), found).any() else reader
