"""Computes the outputs of a tree ensemble or a linear model without calling it.

A replica is used only if every part of the model is known, and only after it has given the model's
outputs for every real row that an analysis uses, and for every value that it puts in their place.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from limereport.common.arrays import Floats, Ints, blocks, slices
from limereport.encoding.prepared import CELLS_PER_CALL, Prepared
from limereport.models.replica.blueprint import (
    Evaluator,
    Link,
    Replacement,
    Unsupported,
    in_turn,
)
from limereport.models.replica.recognition import Recognised, recognise
from limereport.options.settings import Settings
from limereport.results.subject import NoReplica
from limereport.spaces.replica_inputs import Steps, trace_features

# From (rows, features) values and each row's output, to the (rows, points) changes in that output.
Replacing = Callable[[Floats, Ints], Floats]

# So many mixed rows hold each value of a grid several times, for the price of one small call.
_TRIAL_ROWS = 300
# The same loop serves every path, so a few show whether it reads the model rightly.
_TRIAL_PATHS = 4
# Blocks of so many scores stay in the processor's cache.
_SCORES_AT_ONCE = 250_000


@dataclass(frozen=True)
class Replica:
    """A model as a function of coded values. It can be pickled, and shared among threads.

    An `output` is a position in `Model.outputs` for each input. A feature that the model ignores
    changes no result, to the last bit. Results differ from the model's by its rounding, so
    subtract from them only other results of the same call.
    """

    numbers: Callable[[Floats], Floats]  # gives the estimator's numeric columns
    evaluator: Evaluator
    intercept: Floats  # (scores,)
    link: Link
    total: float | None  # what a binary model's two outputs add up to, and None for other models
    parts: int  # see `paths`
    rounding: float  # how far it may be from the model, as a share of the largest output
    real_row: Floats  # (features,): values that the model is known to accept
    feature_of_channel: Ints
    transforms: tuple[Link, ...] = ()  # applied to every output, in turn

    def followed_by(self, transform: Link) -> "Replica":
        """Return a replica whose outputs have gone through an elementwise function."""
        # A model's parts add up to its output, but not to a function of that output.
        return replace(self, transforms=(*self.transforms, transform), parts=1)

    def predict(self, values: Floats) -> Floats:
        """Return the (inputs, outputs) outputs."""
        cuts = self._blocks(*values.shape)
        sums = np.vstack([self.evaluator.sums(self._codes(values[block])) for block in cuts])
        outputs = self.link(sums + self.intercept)
        if self.total is not None:
            outputs = np.hstack([self.total - outputs, outputs])
        return np.asarray(in_turn(self.transforms, outputs))

    def matches(self, values: Floats, outputs: Floats) -> bool:
        """Tell whether it gives these (inputs, outputs) outputs, within the model's rounding."""
        error = np.abs(self.predict(values) - outputs).max()
        return bool(error <= self.rounding * np.abs(outputs).max())

    def replacing(self, columns: Sequence[Ints], points: Sequence[Floats]) -> Replacing:
        """Prepare to put each line of `points[i]` in place of a row's features `columns[i]`.

        The result gives the changes for the points of all the sets, in order.
        """
        channels, codes = [], []
        for replaced, lines in zip(columns, points, strict=True):
            channels.append(np.flatnonzero(np.isin(self.feature_of_channel, replaced)))
            codes.append(self._codes(_with_points(self.real_row, replaced, lines))[:, channels[-1]])
        replacement = self.evaluator.replacing(channels, codes)
        return partial(self._changes, replacement, sum(map(len, points)))

    def codes(self, values: Floats) -> Any:
        """Return (inputs, channels) codes, the form in which `paths` takes its inputs."""
        return np.vstack([self._codes(values[block]) for block in self._blocks(*values.shape)])

    def paths(
        self, starts: Any, ends: Any, step: Ints, output: Ints, part: Ints | None = None
    ) -> Floats:
        """Change each start into its end one feature at a time, and back in the same order.

        Return the (paths, 2, features + 1) outputs on the way. `step` is each feature's place in
        the permutation. With `part`, each path goes through one part of a forest's trees, and is
        right only on average. Many such paths tell more than a few through all the trees.
        """
        paths = np.empty((len(step), 2, step.shape[1] + 1))
        if part is None or self.parts == 1:
            for block in self._blocks(len(step), 2 * step.shape[1]):
                sums = self.evaluator.paths(starts[block], ends[block], step[block])
                paths[block] = self._outputs(sums, output[block])
            return paths
        part = part % self.parts
        for index in range(self.parts):
            chosen = np.flatnonzero(part == index)
            alone = replace(self, evaluator=self.evaluator.part(index, self.parts))
            paths[chosen] = alone.paths(*(a.take(chosen, 0) for a in (starts, ends, step, output)))
        paths *= self.parts
        return paths

    def _changes(
        self, replacement: Replacement, points: int, values: Floats, output: Ints
    ) -> Floats:
        """Compute `Replacing`. A point that reaches the same leaves gives exactly 0."""
        changes = np.zeros((len(values), points))
        for block in self._blocks(len(values), points):
            sums, moves = replacement(self._codes(values[block]))
            before = self._outputs(sums[:, None], output[block])
            after = self._outputs(sums[:, None] + moves, output[block])
            np.subtract(after, before, out=changes[block], where=moves.any(axis=2))
        return changes

    def _codes(self, values: Floats) -> Any:
        return self.evaluator.codes(self.numbers(values), values)

    def _blocks(self, count: int, inputs_each: int) -> list[slice]:
        """Cut `count` cases into slices, where each case stands for `inputs_each` inputs."""
        return slices(count, _SCORES_AT_ONCE // (inputs_each * len(self.intercept)))

    def _outputs(self, sums: Floats, output: Ints) -> Floats:
        """Turn (rows, ..., scores) sums into each row's chosen output, of shape (rows, ...)."""
        outputs = self.link((sums + self.intercept).reshape(-1, len(self.intercept)))
        outputs = outputs.reshape(sums.shape)
        output = output.reshape(-1, *[1] * (sums.ndim - 1))
        if self.total is None:
            outputs = np.take_along_axis(outputs, output, axis=-1)
        elif not output.all():
            outputs = np.where(output, outputs, self.total - outputs)
        return np.asarray(in_turn(self.transforms, outputs[..., 0]))


def replicate(
    prepared: Prepared,
    settings: Settings,
    features: Ints,
    *,
    rows: Ints,
    train_rows: Ints,
    columns: Sequence[Ints],
    points: Sequence[Floats],
    inputs: float = np.inf,
) -> Replica | NoReplica:
    """Return a replica that has been held to the model, or the reason why there is none.

    The replica's values run over `features`, which are positions in `prepared.features`. It is held
    to the model on `rows` of the data, on `train_rows` of the training data, and on every point of
    the sets that `Replica.replacing` takes. `inputs` is about how many it will be asked to score.
    """
    values = np.vstack([prepared.data[rows], prepared.train[train_rows]])[:, features]
    asked = [
        (chosen, train) for chosen, train in ((rows, False), (train_rows, True)) if len(chosen)
    ]
    outputs = np.vstack([prepared.outputs_of(chosen, train) for chosen, train in asked])
    real = values[np.random.default_rng(0).permutation(len(values))[:_TRIAL_ROWS]]
    try:
        with warnings.catch_warnings(action="ignore"):
            recognised = recognise(prepared.model.estimator, settings.missing)
            if inputs < recognised.blueprint.least_inputs:
                return "few_inputs"
            steps = Steps.of(prepared, recognised, features)
            replica = _build(prepared, recognised, steps, real)
            is_right = replica.matches(values, outputs) and _matches_on_altered_rows(
                replica, prepared, steps, real, columns, points
            )
    except Unsupported as refusal:
        return refusal.reason
    except Exception:  # Another version of a library may keep a model's parts in any way.
        return "unreadable"
    return replica if is_right else "differs"


def _build(prepared: Prepared, recognised: Recognised, steps: Steps, real: Floats) -> Replica:
    """Assemble a replica. The `real` rows show the intercept, which libraries keep in many ways."""
    model, blueprint = prepared.model, recognised.blueprint
    channels, numbers = trace_features(prepared, recognised, steps, real)
    evaluator = blueprint.evaluator(channels)
    margins = sums = evaluator.sums(evaluator.codes(numbers(real), real))
    if blueprint.margin:
        margins = blueprint.margin(steps.caller.result(steps.model_inputs(real)))
    intercept = np.median(np.reshape(margins, sums.shape) - sums, axis=0)
    links = [] if model.scale == "margin" else [blueprint.link, *recognised.inverses]
    is_binary = len(intercept) < len(model.outputs)
    return Replica(
        numbers=numbers,
        evaluator=evaluator,
        intercept=intercept,
        link=partial(in_turn, links),
        total=float(model.scale == "probability") if is_binary else None,
        parts=1 if recognised.inverses else blueprint.parts,
        rounding=blueprint.rounding,
        real_row=real[0],
        feature_of_channel=channels.feature,
    )


def _with_points(row: Floats, replaced: Ints, points: Floats) -> Floats:
    """Return a copy of the row for each point, with that point in place."""
    inputs = np.tile(row, (len(points), 1))
    inputs[:, replaced] = points
    return inputs


def _mixed_rows(
    prepared: Prepared,
    steps: Steps,
    real: Floats,
    columns: Sequence[Ints],
    points: Sequence[Floats],
) -> Floats:
    """Mix real rows with every level and every value of a point, to reach other leaves."""
    wanted = [np.arange(len(prepared.features[at].levels), dtype=float) for at in steps.features]
    for replaced, lines in zip(columns, points, strict=True):
        for feature, values in zip(replaced, lines.T, strict=True):
            wanted[feature] = np.union1d(wanted[feature], values)
    count, rng = max(_TRIAL_ROWS, *map(len, wanted)), np.random.default_rng(0)
    mixed = [
        np.append(np.resize(values if len(values) else column, count), column)
        for values, column in zip(wanted, real.T, strict=True)
    ]
    return rng.permuted(np.column_stack(mixed), axis=0)


def _matches_on_altered_rows(
    replica: Replica,
    prepared: Prepared,
    steps: Steps,
    real: Floats,
    columns: Sequence[Ints],
    points: Sequence[Floats],
) -> bool:
    """Hold `predict`, `paths` and `replacing` to the model itself, on rows that are not real."""
    row, features = real[0], real.shape[1]

    def ask(values: Floats) -> Floats:
        return prepared.model.call(steps.model_inputs(values))

    mixed = _mixed_rows(prepared, steps, real, columns, points)
    starts, ends = mixed[:_TRIAL_PATHS], mixed[-_TRIAL_PATHS:]
    step = np.random.default_rng(0).random(starts.shape).argsort(axis=1)
    taken = step[:, None] < np.arange(features + 1)[:, None]
    on_paths = np.where(taken, ends[:, None], starts[:, None]).reshape(-1, features)
    of_row, of_mixed, of_paths = np.split(
        ask(np.vstack([row, mixed, on_paths])), [1, 1 + len(mixed)]
    )
    # A wide table's points would not fit in one call.
    sets_per_call = CELLS_PER_CALL // (features * max(map(len, points)))
    of_points = [
        ask(np.vstack([_with_points(row, columns[at], points[at]) for at in sets]))
        for sets in blocks(np.arange(len(columns)), sets_per_call)
    ]

    last = np.full(_TRIAL_PATHS, of_row.shape[1] - 1)
    paths = replica.paths(replica.codes(starts), replica.codes(ends), step, last)[:, 0]
    changes = replica.replacing(columns, points)(row[None], last[:1])
    ours = np.append(paths, of_row[0, -1] + changes)
    truth = np.vstack([of_paths, *of_points])
    is_close = np.abs(ours - truth[:, -1]).max() <= replica.rounding * np.abs(truth).max()
    return bool(is_close) and replica.matches(mixed, of_mixed)
