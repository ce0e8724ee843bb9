"""A tree ensemble as a function of coded features, without calls to the model.

The steps in front of the trees are never imitated. They are asked what each level of a category
becomes, and whether a number passes through unchanged; any other number is put through them.
The whole is used only if it gives what the model gives.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from limereport.arrays import Floats, Ints, blocks
from limereport.encoding.prepared import Feature, Prepared
from limereport.models.calling import Caller
from limereport.models.structure import members, steps_of
from limereport.models.trees.ensemble import (
    Channels,
    Ensemble,
    Intake,
    Link,
    Unsupported,
    find_reader,
)

if TYPE_CHECKING:
    from limereport.models.trees.summing import Summer

# Each output of these depends on one input. A step that mixes inputs may do so too rarely for a
# trial to show it, so no other step is accepted.
_BY_COLUMN = {
    *("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "SimpleImputer", "MissingIndicator"),
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"),
    *("PowerTransformer", "QuantileTransformer", "VarianceThreshold", "SelectFromModel"),
    *("SelectKBest", "SelectPercentile", "RFE", "RFECV"),
}
_QUANTILES, _MOST_PROBED_CELLS = 9, 50_000_000
_TRIAL_ROWS, _TRIAL_WALKS = 300, 4
_SUMS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class _Front:
    """Takes coded values through the model's own steps, as far as its trees."""

    decode: Callable[[Floats], Any]
    caller: Caller  # of the steps
    intake: Intake
    template: Floats  # one whole input, for the features that are held fixed
    players: Ints

    def whole(self, values: Floats) -> Floats:
        inputs = np.tile(self.template, (len(values), 1))
        inputs[:, self.players] = values
        return inputs

    def inputs(self, values: Floats) -> Any:
        return self.caller.guarded(self.caller.result, self.decode(self.whole(values)))

    def read(self, values: Floats, columns: Ints) -> Floats:
        return self.intake.read(self.inputs(values), columns)


@dataclass(frozen=True)
class _Numbers:
    """Reads the columns that hold numbers."""

    front: _Front
    columns: Ints
    features: Ints
    # Where numbers pass through unchanged, the few that do not, each with what it becomes.
    exceptions: Sequence[tuple[float, Floats]] | None

    def __call__(self, values: Floats) -> Floats:
        if self.exceptions is None:
            return self.front.read(values, self.columns)
        own = values.take(self.features, axis=1)
        numbers = own.astype(self.front.intake.precision)
        for number, becomes in self.exceptions:
            np.copyto(numbers, becomes, where=_same(own, number), casting="same_kind")
        return numbers


@dataclass(frozen=True)
class TreeKernel:
    """Values are coded, and an `output` is a position in `Model.outputs` for each input.

    A feature that changes no leaf changes no result, to the last bit. Results differ from the
    model's own by its rounding, so subtract from them only other results of the same method.
    """

    numbers: _Numbers
    summer: "Summer"
    intercept: Floats
    link: Link
    # Of a binary model: its two outputs add up to this.
    total: float | None

    def predict(self, values: Floats) -> Floats:
        """(inputs, outputs)"""
        outputs = self.link(self.summer.sums(self._codes(values)) + self.intercept)
        return outputs if self.total is None else np.hstack([self.total - outputs, outputs])

    def walk(self, starts: Floats, ends: Floats, step: Ints, output: Ints) -> Floats:
        """(2, walks, features + 1): the output after each step, in an order and in its reverse.

        `step` is each feature's place in the order, or -1 where start and end have the same value.
        Entry n is the output once the first n features have the end's value.
        """
        features = step.shape[1]
        paths = np.empty((2, len(step), features + 1))
        for block in self._blocks(len(step), 2 * features):
            pairs = np.stack([starts[block], ends[block]], axis=1).reshape(-1, features)
            sums = self.summer.walks(self._codes(pairs), step[block])
            there, back = self._chosen(sums, output[block]).swapaxes(0, 1)
            # The walk back from the end, in the same order, passes the reverse order's inputs.
            left = step[block].max(axis=1, keepdims=True) + 1 - np.arange(features + 1)
            paths[:, block] = there, np.take_along_axis(back, np.maximum(left, 0), axis=1)
        return paths

    def vary(self, values: Floats, feature: Ints, value: Floats, output: Ints) -> Floats:
        """(inputs, points): the output with `feature[point]` alone set to `value[point]`.

        Points are in the order of their features. They are quickest in the order of their values.
        """
        grid = np.tile(self.numbers.front.template[self.numbers.front.players], (len(feature), 1))
        grid[np.arange(len(feature)), feature] = value
        points, outputs = self._codes(grid), np.empty((len(values), len(feature)))
        for block in self._blocks(len(values), len(feature)):
            sums = self.summer.variations(self._codes(values[block]), points, feature)
            outputs[block] = self._chosen(sums, output[block])
        return outputs

    def _codes(self, values: Floats) -> Ints:
        return self.summer.layout.codes(self.numbers(values), values)

    def _blocks(self, count: int, each: int) -> list[Ints]:
        return blocks(np.arange(count), _SUMS_AT_ONCE // (each * len(self.intercept)))

    def _chosen(self, sums: Floats, output: Ints) -> Floats:
        scores = self.link((sums + self.intercept).reshape(-1, len(self.intercept)))
        scores = scores.reshape(sums.shape)
        output = output.reshape(-1, *[1] * (sums.ndim - 1))
        if self.total is None:
            return np.take_along_axis(scores, output, axis=-1)[..., 0]
        return np.where(output == 1, scores, self.total - scores)[..., 0]


def compile_trees(prepared: Prepared, players: Ints | None = None) -> TreeKernel | None:
    """None unless the model is a tree ensemble whose predictions the kernel reproduces.

    The kernel takes the features at the positions `players`, or all. The others are constants.
    """
    players = np.arange(len(prepared.features)) if players is None else players
    # A library of another version may keep its trees in any way. The model itself is then called.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return build_kernel(prepared, players)
    return None


def build_kernel(prepared: Prepared, players: Ints) -> TreeKernel:
    """Raises where `compile_trees` gives None."""
    model = prepared.model
    steps, last, inverses = _unwrap(model.estimator)
    leaves = [leaf for step in steps for leaf in _leaves(step)]
    read_ensemble = find_reader(last)
    if not (read_ensemble and isinstance(model.call, Caller) and all(map(_is_by_column, leaves))):
        raise Unsupported
    ensemble = read_ensemble(last)
    caller = replace(model.call, score=partial(_in_turn, [step.transform for step in steps]))
    front = _Front(prepared.decode, caller, ensemble.intake, prepared.train[0], players)

    rng = np.random.default_rng(0)
    parts = (prepared.data, prepared.train)
    real = np.vstack([part[rng.permutation(len(part))[: _TRIAL_ROWS // 2]] for part in parts])
    markers = [0.0, ensemble.intake.gap_marker, *(getattr(s, "missing_values", 0) for s in leaves)]
    exceptions = np.unique([np.nan, *(m for m in markers if isinstance(m, int | float))])
    probes = [
        _probes(prepared.features[at], np.concatenate([part[:, at] for part in parts]), exceptions)
        for at in players
    ]
    channels, numbers = _find_channels(
        front, ensemble, [prepared.features[at] for at in players], probes, exceptions
    )
    from limereport.models.trees.summing import Summer  # It loads numba.

    summer = Summer.of(ensemble, channels)
    layout = summer.layout

    rows = real[:, players]
    intercept = np.zeros(layout.scores)
    if ensemble.margin:
        margins = np.reshape(ensemble.margin(front.inputs(rows)), (len(rows), -1))
        intercept = np.median(margins - summer.sums(layout.codes(numbers(rows), rows)), axis=0)
    links = [] if model.scale == "margin" else [ensemble.link, *inverses]
    total = float(model.scale == "probability") if layout.scores < len(model.outputs) else None
    kernel = TreeKernel(numbers, summer, intercept, partial(_in_turn, links), total)

    # Mixed rows reach leaves that real ones do not, and probes bring in every rare level.
    probed = np.column_stack([rng.choice(own, len(rows)) for own in probes])
    mixed = np.where(rng.random(rows.shape) < 0.3, probed, rng.permuted(rows, axis=0))
    _hold_to_model(kernel, prepared, rows, mixed, ensemble.rounding, rng)
    return kernel


def _unwrap(model: Any) -> tuple[list[Any], Any, list[Link]]:
    """The steps in front of the last estimator, that estimator, and what follows it."""
    steps: list[Any] = []
    inverses: list[Link] = []
    while inner := steps_of(model) or members(model):
        if len(inner) > 1 and not steps_of(model):
            raise Unsupported
        if type(model).__name__ == "TransformedTargetRegressor":
            inverses.insert(0, model.transformer_.inverse_transform)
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
    return library == "sklearn" and kind in _BY_COLUMN


def _in_turn(functions: Sequence[Callable[[Any], Any]], inputs: Any) -> Any:
    for function in functions:
        inputs = function(inputs)
    return inputs


def _same(first: Any, second: Any) -> Any:
    return (first == second) | (np.isnan(first) & np.isnan(second))


def _probes(feature: Feature, column: Floats, exceptions: Floats) -> Floats:
    """Values that show what the model's steps make of a feature."""
    if feature.kind == "category":
        return np.arange(len(feature.levels), dtype=np.float64)
    known = column[np.isfinite(column)]
    real: Any = (
        np.quantile(known, np.linspace(0, 1, _QUANTILES), method="lower") if len(known) else []
    )
    values = np.concatenate([real, np.unique(column[~np.isfinite(column)])])
    low, high = feature.limits
    return np.unique([*values, *exceptions[(exceptions >= low) & (exceptions <= high)]])


def _find_channels(
    front: _Front,
    ensemble: Ensemble,
    features: Sequence[Feature],
    probes: Sequence[Floats],
    exceptions: Floats,
) -> tuple[Channels, _Numbers]:
    """One feature at a time runs through its probes, which shows the columns that are its own."""
    columns, sizes = ensemble.columns, [len(own) for own in probes]
    if sum(sizes) * len(columns) > _MOST_PROBED_CELLS:
        raise Unsupported
    varied = np.repeat(np.arange(len(features)), sizes)
    inputs = np.tile([own[0] for own in probes], (len(varied), 1))
    inputs[np.arange(len(varied)), varied] = np.concatenate(probes)
    found = front.read(inputs, columns)
    changed = ~_same(found, found[0])
    owner = varied[changed.argmax(axis=0)]
    if (changed & (varied[:, None] != owner)).any():
        raise Unsupported

    is_category = np.array([feature.kind == "category" for feature in features])
    is_number = changed.any(axis=0) & ~is_category[owner]
    numbers = np.flatnonzero(is_number)
    constant = ~changed.any(axis=0)
    categories, shared = np.unique(owner[~is_number & ~constant], return_inverse=True)
    of_column = np.zeros(columns[-1] + 1, np.intp)
    of_column[columns[numbers]] = np.arange(len(numbers))
    of_column[columns[~is_number & ~constant]] = len(numbers) + shared
    by_level = {
        int(columns[at]): found[:1, at] if constant[at] else found[varied == owner[at], at]
        for at in np.flatnonzero(~is_number)
    }
    owners, levels = np.concatenate([owner[numbers], categories]), np.take(sizes, categories)
    channels = Channels(owners, columns[numbers], levels, of_column, by_level)

    given, becomes = inputs[:, owner[numbers]], found[:, numbers]
    outcomes = []
    for number in exceptions:
        met = _same(given, number)
        outcome = np.where(
            met.any(axis=0), becomes[met.argmax(axis=0), range(len(numbers))], number
        )
        if not _same(outcome, number).all():
            outcomes.append((number, outcome))
    read = _Numbers(front, columns[numbers], owner[numbers], outcomes)
    if not _same(read(inputs), becomes).all():
        read = replace(read, exceptions=None)
    return channels, read


def _hold_to_model(
    kernel: TreeKernel,
    prepared: Prepared,
    real: Floats,
    mixed: Floats,
    rounding: float,
    rng: np.random.Generator,
) -> None:
    """Try all three methods against one call of the model itself."""
    features = real.shape[1]
    starts, ends = real[:_TRIAL_WALKS], mixed[:_TRIAL_WALKS]
    step = rng.random(starts.shape).argsort(axis=1)
    taken = step[:, None] < np.arange(features + 1)[:, None]
    walked = np.where(taken, ends[:, None], starts[:, None]).reshape(-1, features)
    varied = np.where(np.eye(features, dtype=bool), mixed[0], real[0])
    inputs = np.vstack([real, mixed, walked, varied])
    truth = prepared.model.call(prepared.decode(kernel.numbers.front.whole(inputs)))

    last = np.full(len(starts), truth.shape[1] - 1)
    paths = kernel.walk(starts, ends, step, last)[0]
    curve = kernel.vary(real[:1], np.arange(features), mixed[0], last[:1])
    ours = np.concatenate([paths.ravel(), curve.ravel()])
    misses = kernel.predict(inputs) - truth, ours - truth[-len(ours) :, -1]
    if not all(np.abs(miss).max() <= rounding * np.abs(truth).max() for miss in misses):
        raise Unsupported
