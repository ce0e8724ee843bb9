"""A tree ensemble or a linear model as a function of coded features, without calls to it.

The steps in front of the estimator are asked what each level of a category becomes. A number is
taken as it is, or rescaled, where that gives their own result to the last bit. Any other number is
put through them. A replica is used only if it gives what the model gives.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.encoding.prepared import Feature, Prepared
from limereport.models.calling import Caller
from limereport.models.replica.blueprint import (
    Blueprint,
    Channels,
    Intake,
    Link,
    Summer,
    Unsupported,
)
from limereport.models.replica.linear import is_linear, read_linear
from limereport.models.replica.trees import find_tree_reader
from limereport.models.structure import members, steps_of
from limereport.spaces.population import differs
from limereport.spaces.scorer import Scorer

# Each output of these depends on one input. A step that mixes inputs may do so too rarely for a
# trial to show it, so no other step is accepted.
_BY_COLUMN = {
    *("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "SimpleImputer", "MissingIndicator"),
    *("PowerTransformer", "QuantileTransformer", "VarianceThreshold", "SelectFromModel"),
    *("SelectKBest", "SelectPercentile", "RFE", "RFECV"),
}
# Wrappers that give the scores of the model inside them.
_SAME_OUTPUTS = ("Search", "Frozen", "Threshold")
_QUANTILES, _MOST_PROBED_CELLS = 7, 50_000_000
_TRIAL_ROWS, _TRIAL_WALKS = 300, 4
_SUMS_AT_ONCE = 250_000
# The names of the amounts that a scaler subtracts, divides by, multiplies by and adds, in turn.
_UNSCALED = (0.0, 1.0, 1.0, 0.0)
_SCALERS = {
    "StandardScaler": ("mean_", "scale_", None, None),
    "RobustScaler": ("center_", "scale_", None, None),
    "MaxAbsScaler": (None, "scale_", None, None),
    "MinMaxScaler": (None, None, "scale_", "min_"),
}


@dataclass(frozen=True)
class _Front:
    """Takes coded values through the model's own steps, as far as its last estimator."""

    decode: Callable[[Floats], Any]
    caller: Caller  # of the steps
    intake: Intake
    template: Floats  # one whole input, for the features that are held fixed
    players: Ints

    def whole(self, values: Floats) -> Floats:
        inputs = np.tile(self.template, (len(values), 1))
        inputs[:, self.players] = values
        return inputs

    def read(self, values: Floats, columns: Ints) -> Floats:
        def attempt(frame: Any) -> Floats:
            return self.intake.read(self.caller.result(frame), columns)

        return self.caller.guarded(attempt, self.decode(self.whole(values)))


@dataclass(frozen=True)
class _NumberReader:
    """Reads the columns that hold numbers straight from their features."""

    features: Ints
    precision: type[np.floating[Any]]
    scalings: Floats  # (4, columns)
    gap_marker: float  # a result that the model takes for a gap
    exceptions: Sequence[tuple[float, Floats]] = ()  # a few values, each with what it becomes

    def __call__(self, values: Floats) -> Floats:
        own = values.take(self.features, axis=1)
        is_scaled = (self.scalings.T != _UNSCALED).any()
        numbers = _scaled(own, self.scalings) if is_scaled else own
        numbers = numbers.astype(self.precision, copy=not is_scaled)
        if not np.isnan(self.gap_marker):
            numbers[numbers == self.precision(self.gap_marker)] = np.nan
        for number, becomes in self.exceptions:
            np.copyto(numbers, becomes, where=~differs(own, number), casting="same_kind")
        return numbers


@dataclass(frozen=True)
class Replica:
    """Values are coded, and an `output` is a position in `Model.outputs` for each input.

    A feature that the model ignores changes no result, to the last bit. Results differ from the
    model's own by its rounding, so subtract from them only other results of the same call.
    """

    numbers: Callable[[Floats], Floats]
    summer: Summer
    intercept: Floats
    link: Link
    total: float | None  # of a binary model: its two outputs add up to this
    parts: int

    def predict(self, values: Floats) -> Floats:
        """(inputs, outputs)"""
        parts = self._blocks(*values.shape)
        sums = np.vstack([self.summer.sums(self._codes(values[block])) for block in parts])
        outputs = self.link(sums + self.intercept)
        return outputs if self.total is None else np.hstack([self.total - outputs, outputs])

    def codes(self, values: Floats) -> Any:
        """(inputs, channels): the form in which `walk` takes inputs."""
        return np.vstack([self._codes(values[block]) for block in self._blocks(*values.shape)])

    def walk(
        self, starts: Any, ends: Any, step: Ints, output: Ints, part: Ints | None = None
    ) -> Floats:
        """(walks, 2, features + 1): the output after each step there, and after each step back.

        `step` is each feature's place in the order. With `part`, each walk goes through one part of
        the model. A forest's trees are much alike, so a few of them on many walks tell more than
        all of them on a few.
        """
        paths = np.empty((len(step), 2, step.shape[1] + 1))
        if part is None or self.parts == 1:
            for block in self._blocks(len(step), 2 * step.shape[1]):
                sums = self.summer.walks(starts[block], ends[block], step[block])
                paths[block] = self._chosen(sums, output[block])
            return paths
        part = part % self.parts
        for index in range(self.parts):
            own = np.flatnonzero(part == index)
            alone = replace(self, summer=self.summer.part(index, self.parts))
            paths[own] = alone.walk(*(each.take(own, 0) for each in (starts, ends, step, output)))
        paths *= self.parts
        return paths

    def curves(self, values: Floats, feature: Ints, value: Floats, output: Ints) -> Floats:
        """(inputs, points): the output's change with `feature[point]` alone set to `value[point]`.

        Points are in the order of their features. They are quickest in the order of their values.
        """
        grid = np.tile(values[0], (len(feature), 1))
        grid[np.arange(len(feature)), feature] = value
        points, curves = self._codes(grid), np.empty((len(values), len(feature)))
        for block in self._blocks(len(values), len(feature)):
            codes = self._codes(values[block])
            changes = np.pad(self.summer.changes(codes, points, feature), ((0, 0), (1, 0), (0, 0)))
            outputs = self._chosen(self.summer.sums(codes)[:, None] + changes, output[block])
            curves[block] = outputs[:, 1:] - outputs[:, :1]
        return curves

    def _codes(self, values: Floats) -> Any:
        return self.summer.codes(self.numbers(values), values)

    def _blocks(self, count: int, each: int) -> list[slice]:
        size = max(1, _SUMS_AT_ONCE // (each * len(self.intercept)))
        return [slice(start, start + size) for start in range(0, count, size)]

    def _chosen(self, sums: Floats, output: Ints) -> Floats:
        scores = self.link((sums + self.intercept).reshape(-1, len(self.intercept)))
        scores = scores.reshape(sums.shape)
        output = output.reshape(-1, *[1] * (sums.ndim - 1))
        if self.total is None:
            return np.take_along_axis(scores, output, axis=-1)[..., 0]
        return (scores if output.all() else np.where(output, scores, self.total - scores))[..., 0]


@dataclass(frozen=True)
class Recognised:
    """A model of a kind that can be replicated."""

    steps: Sequence[Any]  # in front of its last estimator
    blueprint: Blueprint
    inverses: Sequence[Link]  # of what was done to the target


def recognise(prepared: Prepared) -> Recognised | None:
    # A library of another version may keep a model's parts in any way. It is then simply called.
    with suppress(Exception):
        steps, last, inverses = _unwrap(prepared.model.estimator)
        read = read_linear if is_linear(last) else find_tree_reader(last)
        if read and all(_is_by_column(leaf) for step in steps for leaf in _leaves(step)):
            return Recognised(steps, read(last), inverses)
    return None


def replicate(prepared: Prepared, recognised: Recognised, players: Ints) -> Replica | None:
    """A replica over the features at `players`, or None if it would differ from the model."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return build_replica(prepared, recognised, players)
    return None


def build_replica(prepared: Prepared, recognised: Recognised, players: Ints) -> Replica:
    """Raises where `replicate` gives None."""
    model, blueprint = prepared.model, recognised.blueprint
    if not isinstance(model.call, Caller):
        raise Unsupported
    transform = partial(_in_turn, [step.transform for step in recognised.steps])
    caller = replace(model.call, score=transform)
    front = _Front(prepared.decode, caller, blueprint.intake, prepared.train[0], players)

    leaves = [leaf for step in recognised.steps for leaf in _leaves(step)]
    markers = [0.0, front.intake.gap_marker, *(getattr(s, "missing_values", 0) for s in leaves)]
    special = np.unique([np.nan, *(m for m in markers if isinstance(m, int | float))])
    tables = (prepared.data, prepared.train)
    features = [prepared.features[at] for at in players]
    probes = [
        _probes(feature, np.concatenate([table[:, at] for table in tables]), special)
        for feature, at in zip(features, players, strict=True)
    ]
    rng = np.random.default_rng(0)
    real = np.vstack([t[rng.permutation(len(t))[: _TRIAL_ROWS // 2]] for t in tables])[:, players]
    inputs = caller.result(prepared.decode(front.whole(real)))

    channels, probed, found = _find_channels(front, blueprint.columns, features, probes)
    summer = blueprint.summer(channels)
    given = np.vstack([probed, real])
    found = np.vstack([found, front.intake.read(inputs, channels.numbers)])
    reader = _NumberReader(
        channels.owner[: len(channels.numbers)],
        front.intake.precision,
        _scalings(leaves),
        0 if front.intake.absent_is_gap and hasattr(inputs, "tocsr") else front.intake.gap_marker,
    )
    through_steps = Scorer(partial(front.read, columns=channels.numbers), model.thread_safe)
    numbers = _fit_reader(reader, given, found, special) or through_steps

    sums = summer.sums(summer.codes(numbers(real), real))
    margins = blueprint.margin(inputs) if blueprint.margin else sums
    intercept = np.median(np.reshape(margins, sums.shape) - sums, axis=0)
    links = [] if model.scale == "margin" else [blueprint.link, *recognised.inverses]
    total = float(model.scale == "probability") if len(intercept) < len(model.outputs) else None
    parts = 1 if recognised.inverses else blueprint.parts
    replica = Replica(numbers, summer, intercept, partial(_in_turn, links), total, parts)

    # Mixed rows reach leaves that real ones do not. They hold rare levels as often as common ones.
    mixed = rng.permuted(real, axis=0)
    for column, feature in zip(mixed.T, features, strict=True):
        if feature.kind == "category":
            column[::2] = rng.permutation(len(column[::2])) % len(feature.levels)
    _hold_to_model(replica, prepared, front, real, mixed, blueprint.rounding)
    return replica


def _unwrap(model: Any) -> tuple[list[Any], Any, list[Link]]:
    """The steps in front of the last estimator, that estimator, and what follows it."""
    steps: list[Any] = []
    inverses: list[Link] = []
    while inner := steps_of(model) or members(model):
        kind = type(model).__name__
        if kind == "TransformedTargetRegressor":
            inverses.insert(0, model.transformer_.inverse_transform)
        elif not (steps_of(model) or any(word in kind for word in _SAME_OUTPUTS)):
            raise Unsupported
        *earlier, model = inner
        steps += earlier
    return steps, model, inverses


def _leaves(step: Any) -> Iterator[Any]:
    branches = getattr(step, "transformers_", None) or getattr(step, "transformer_list", ())
    inner = steps_of(step) or [branch[1] for branch in branches]
    if inner and type(step).__module__.startswith(("sklearn.", "imblearn.")):
        for each in inner:
            yield from () if isinstance(each, str) else _leaves(each)
    else:
        yield step


def _is_by_column(step: Any) -> bool:
    library, kind = type(step).__module__.partition(".")[0], type(step).__name__
    if library == "sklearn" and kind == "FunctionTransformer":
        return step.func is None or isinstance(step.func, np.ufunc)
    if library == "category_encoders":
        return kind != "HashingEncoder"
    return library == "sklearn" and (kind in _BY_COLUMN or kind in _SCALERS)


def _in_turn(functions: Sequence[Callable[[Any], Any]], inputs: Any) -> Any:
    for function in functions:
        inputs = function(inputs)
    return inputs


def _probes(feature: Feature, column: Floats, special: Floats) -> Floats:
    """Values that show what the model's steps make of a feature, also beyond those in the data."""
    if feature.kind == "category":
        return np.arange(len(feature.levels), dtype=np.float64)
    known = np.append(column[np.isfinite(column)], 0)
    real = np.quantile(known, np.linspace(0, 1, _QUANTILES), method="lower")
    others = np.append(special, 2 * np.abs(known).max() + (feature.kind == "whole"))
    low, high = feature.limits
    strange = np.unique(column[~np.isfinite(column)])
    return np.unique([*real, *strange, *others[(others >= low) & (others <= high)]])


def _find_channels(
    front: _Front,
    columns: Ints,
    features: Sequence[Feature],
    probes: Sequence[Floats],
) -> tuple[Channels, Floats, Floats]:
    """One feature at a time runs through its probes, which shows the columns that are its own.

    Those inputs are returned too, with the numbers that they become.
    """
    sizes = [len(own) for own in probes]
    if sum(sizes) * max(len(columns), len(features)) > _MOST_PROBED_CELLS:
        raise Unsupported
    varied = np.repeat(np.arange(len(features)), sizes)
    inputs = np.tile([own[0] for own in probes], (len(varied), 1))
    inputs[np.arange(len(varied)), varied] = np.concatenate(probes)
    found = front.read(inputs, columns)
    changed = differs(found, found[0])
    owner = varied[changed.argmax(axis=0)]
    if (changed & (varied[:, None] != owner)).any():
        raise Unsupported

    varies = np.asarray(changed.any(axis=0))
    is_category = np.array([feature.kind == "category" for feature in features])[owner] & varies
    is_number = varies & ~is_category
    categories, shared = np.unique(owner[is_category], return_inverse=True)
    of_column = np.zeros(columns[-1] + 1, np.intp)
    of_column[columns[is_number]] = np.arange(is_number.sum())
    of_column[columns[is_category]] = is_number.sum() + shared
    channels = Channels(
        owner=np.concatenate([owner[is_number], categories]),
        numbers=columns[is_number],
        levels=np.take(sizes, categories),
        of_column=of_column,
        by_level={
            int(columns[at]): found[varied == owner[at], at] if varies[at] else found[:1, at]
            for at in np.flatnonzero(~is_number)
        },
    )
    return channels, inputs, found[:, is_number]


def _scaled(values: Floats, scalings: Floats) -> Floats:
    scaled: Floats = values - scalings[0]
    scaled /= scalings[1]
    scaled *= scalings[2]
    scaled += scalings[3]
    return scaled


def _scalings(leaves: Sequence[Any]) -> Floats:
    """(4, candidates): no change, and what each scaler does to each of its columns."""
    found = [np.array(_UNSCALED)[:, None]]
    for leaf in leaves:
        if names := _SCALERS.get(type(leaf).__name__):
            amounts: list[Any] = [getattr(leaf, name) if name else None for name in names]
            if not getattr(leaf, "with_mean", True):
                amounts[0] = None
            amounts = [
                own if own is not None else none
                for own, none in zip(amounts, _UNSCALED, strict=True)
            ]
            found.append(np.reshape(np.broadcast_arrays(*amounts), (4, -1)))
    return np.hstack(found)


def _fit_reader(
    any_scaling: _NumberReader, inputs: Floats, found: Floats, special: Floats
) -> _NumberReader | None:
    """With the scaling that gives each column what was found, and with the exceptions to that."""
    given, each = inputs[:, any_scaling.features], np.arange(found.shape[1])
    # The largest and the smallest value tell the candidates apart.
    finite = np.where(np.isfinite(given), given, np.nan)
    telling = [np.nanargmax(finite, axis=0), np.nanargmin(finite, axis=0)]
    tried = _scaled(given[telling, each][..., None], any_scaling.scalings)
    ends = found[telling, each]
    hits = tried.astype(any_scaling.precision) == ends[..., None]
    scalings = any_scaling.scalings[:, hits.sum(axis=0).argmax(axis=1)]
    # An indicator of gaps is the same for every number.
    is_level = ends[0] == ends[1]
    scalings[2, is_level], scalings[3, is_level] = 0, ends[0, is_level]
    plain = replace(any_scaling, scalings=scalings)

    missed, exceptions = differs(plain(inputs), found), []
    for number in special:
        met = ~differs(given, number)
        if (met & missed).any():
            usual = plain(np.full((1, inputs.shape[1]), number))[0]
            becomes = np.where(met.any(axis=0), found[met.argmax(axis=0), each], usual)
            exceptions.append((number, becomes))
    reader = replace(plain, exceptions=exceptions)
    return reader if not differs(reader(inputs), found).any() else None


def _hold_to_model(
    replica: Replica,
    prepared: Prepared,
    front: _Front,
    real: Floats,
    mixed: Floats,
    rounding: float,
) -> None:
    """Try all three methods against one call of the model itself."""
    features = real.shape[1]
    starts, ends = real[:_TRIAL_WALKS], mixed[:_TRIAL_WALKS]
    step = np.random.default_rng(0).random(starts.shape).argsort(axis=1)
    taken = step[:, None] < np.arange(features + 1)[:, None]
    walked = np.where(taken, ends[:, None], starts[:, None]).reshape(-1, features)
    varied = np.where(np.eye(features, dtype=bool), mixed[0], real[0])
    inputs = np.vstack([real, mixed, walked, varied])
    truth = prepared.model.call(prepared.decode(front.whole(inputs)))

    last = np.full(len(starts), truth.shape[1] - 1)
    paths = replica.walk(replica.codes(starts), replica.codes(ends), step, last)[:, 0]
    curve = replica.curves(real[:1], np.arange(features), mixed[0], last[:1]) + truth[0, -1]
    ours = np.concatenate([paths.ravel(), curve.ravel()])
    misses = replica.predict(inputs) - truth, ours - truth[-len(ours) :, -1]
    if not all(np.abs(miss).max() <= rounding * np.abs(truth).max() for miss in misses):
        raise Unsupported
