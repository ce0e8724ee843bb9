"""Defines what the rest of the package sees of a model and its data."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from limereport.common.arrays import Floats, Ints, Texts
from limereport.common.sources import Source
from limereport.models.model import Model

if TYPE_CHECKING:
    import pandas as pd

# Rows × columns in one call of the model: 16 MB of floats. pandas and scikit-learn spend time on
# each column of a call, so wide tables need large calls.
CELLS_PER_CALL = 2_000_000
# Rows in one call of the model. Texts may be long, so they get a neural network's usual batch.
# Pictures may differ in size, and so cannot be stacked.
_MEDIA_PER_CALL = {"text": 32, "image": 1}
# Guards the caches, and models that threads cannot share. A lock in `Prepared` would not pickle.
_LOCK = threading.RLock()


@dataclass(frozen=True)
class Feature:
    """Describes one thing that can be perturbed: a column, or a group of one-hot columns.

    Inside the package every value is a float. A number is itself, and NaN when missing. A date is
    a count of days or seconds. A category is the position of its level, and a missing category is
    a level of its own. Cells that would share a float, such as neighbouring integers above 2**53,
    take neighbouring floats, so that each can be restored.
    """

    name: str
    kind: Literal["number", "whole", "date", "category", "text", "image"]
    levels: tuple[str, ...] = ()
    missing_level: int | None = None
    limits: tuple[float, float] = (-np.inf, np.inf)  # what the column's dtype can hold
    seconds_per_unit: int = 1  # of a date

    def show(self, value: float, digits: int = 7) -> str:
        """Spell a value as a reader should see it."""
        if self.kind == "category":
            return self.levels[int(value)]
        if np.isnan(value):
            return "missing"
        if self.kind == "date":
            moment = np.datetime64(int(np.floor(value)) * self.seconds_per_unit, "s")
            return str(moment).removesuffix("T00:00:00").replace("T", " ")
        if 1e3 <= abs(value) < 1e15:
            digits = max(digits, len(str(int(abs(value)))))
        return f"{value + 0.0:.{digits}g}"


@dataclass(frozen=True)
class Doubt:
    """Records a guess about the input that could change a prediction, for the report to name."""

    kind: str  # the finding's template has a sentence for each
    columns: tuple[str, ...] = ()  # only columns that the analysis uses
    rows: int | None = None  # of the data, that it touches
    values: tuple[str, ...] = ()  # a few cells of the first column


class _RowCache:
    """Keeps a result for each row of a table, so that the model is asked about a row only once."""

    def __init__(self, table: Floats) -> None:
        self.table = table
        self._positions = np.full(len(table), -1)  # of each row in `_results`
        self._results: Any = None

    def get(self, rows: Ints, compute: Callable[[Ints], Any]) -> Any:
        """Return the results of these rows, and compute those that are not yet known."""
        if len(new := np.unique(rows[self._positions[rows] < 0])):
            more = compute(new)
            self._results = more if self._results is None else np.concatenate([self._results, more])
            self._positions[new] = np.arange(len(self._results) - len(new), len(self._results))
        return self._results[self._positions[rows]]


@dataclass(frozen=True)
class Prepared:
    """Holds a model with its data, read and checked against each other.

    It can be pickled if the model can, and several threads can call it.
    """

    model: Model
    features: tuple[Feature, ...]  # in the model's order, constants included
    decode: Callable[[Floats], "pd.DataFrame"]  # (inputs, features) → what `Model.call` takes
    data: Floats  # (rows, features)
    train: Floats  # `data` itself without --train
    data_source: Source
    train_source: Source | None = None
    # Per row of `data`. Labels are spelled as in `Model.outputs`; None or NaN where unknown.
    target: Texts | Floats | None = None
    train_target: Texts | Floats | None = None
    ids: Texts | None = None
    groups: dict[str, Texts] = field(default_factory=dict)  # by --group column
    doubts: tuple[Doubt, ...] = ()
    # For the terminal only: the names of unused columns never reach a report.
    ignored: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    shortcut: Callable[[Floats], Floats] | None = None  # a quicker way to the same outputs
    _caches: dict[tuple[str, bool], _RowCache] = field(default_factory=dict)

    def predict(self, values: Floats) -> Floats:
        """Return the model's outputs for coded inputs."""
        if self.shortcut is None:
            return self.call_model(values)
        with self._model_lock():
            return self.shortcut(values)

    def call_model(self, values: Floats) -> Floats:
        """Return the outputs of the model itself, with no shortcut."""
        with self._model_lock():
            return self.model.call(self.decode(values))

    def decisions(self, values: Floats, outputs: Floats) -> Ints:
        """Return the class that the model chooses for each row, as a position in its outputs."""
        decide = self.model.decide
        with self._model_lock():
            return decide(self.decode(values), outputs) if decide else outputs.argmax(axis=1)

    def outputs_of(self, rows: Ints, train: bool = False) -> Floats:
        """Return the model's outputs for real rows of the data, or of the training data."""
        table = self.train if train else self.data
        return self._cached("outputs", table, rows, lambda new: self._predict_in_calls(table[new]))

    def decisions_of(self, rows: Ints, train: bool = False) -> Ints:
        """Return the model's classes for real rows of the data, or of the training data."""
        table = self.train if train else self.data

        def decide(new: Ints) -> Ints:
            return self.decisions(table[new], self.outputs_of(new, train))

        return self._cached("decisions", table, rows, decide)

    def _model_lock(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.model.thread_safe else _LOCK

    def _cached(
        self, name: str, table: Floats, rows: Ints, compute: Callable[[Ints], Any]
    ) -> NDArray[Any]:
        key = name, table is self.train
        with _LOCK:
            # `dataclasses.replace` shares the caches with a copy, which may have other rows.
            if key not in self._caches or self._caches[key].table is not table:
                self._caches[key] = _RowCache(table)
            return np.asarray(self._caches[key].get(rows, compute))

    def _predict_in_calls(self, values: Floats) -> Floats:
        if not (size := _MEDIA_PER_CALL.get(self.features[-1].kind)):
            return in_calls(self.call_model, values, values.shape[1])
        return np.concatenate(
            [self.call_model(values[at:][:size]) for at in range(0, len(values), size)]
        )


def in_calls(predict: Callable[[Floats], Floats], values: Floats, columns: int) -> Floats:
    """Return `predict(values)`, computed in calls of at most about `CELLS_PER_CALL` cells."""
    calls = np.array_split(values, max(1, -(-len(values) * columns // CELLS_PER_CALL)))
    return np.concatenate([predict(call) for call in calls])
