"""Defines what the rest of the package sees of a model and its data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from limereport.arrays import Floats, Ints, Texts
from limereport.models.model import Model
from limereport.sources import Source

if TYPE_CHECKING:
    import pandas as pd

# pandas and scikit-learn spend time on each column of a call, so wide tables need large calls.
CELLS_PER_CALL = 2_000_000
# Texts may be long, and pictures may differ in size.
_MEDIA_PER_CALL = {"text": 32, "image": 1}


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


class _Answers:
    """Keeps what the model said of some rows of a table, so that it is asked once for each."""

    def __init__(self, rows: int) -> None:
        self._place = np.full(rows, -1)
        self._answers: Any = None

    def recall(self, rows: Ints, ask: Callable[[Ints], Any]) -> Any:
        if len(new := np.unique(rows[self._place[rows] < 0])):
            more = ask(new)
            self._answers = more if self._answers is None else np.concatenate([self._answers, more])
            self._place[new] = np.arange(len(self._answers) - len(new), len(self._answers))
        return self._answers[self._place[rows]]


@dataclass(frozen=True)
class Prepared:
    """Holds a model with its data, read and checked against each other."""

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
    _answers: dict[tuple[str, bool], _Answers] = field(default_factory=dict)

    def predict(self, values: Floats) -> Floats:
        """Return the model's outputs for coded inputs."""
        return self.shortcut(values) if self.shortcut else self.model.call(self.decode(values))

    def decisions(self, values: Floats, outputs: Floats) -> Ints:
        """Return the class that the model chooses for each row, as a position in its outputs."""
        decide = self.model.decide
        return decide(self.decode(values), outputs) if decide else outputs.argmax(axis=1)

    def outputs_of(self, rows: Ints, train: bool = False) -> Floats:
        """Return the model's outputs for untouched rows of the data, or of the training data."""
        table = self.train if train else self.data
        answers = self._answers_for("outputs", table)
        return np.asarray(answers.recall(rows, lambda new: self._score_untouched(table[new])))

    def decisions_of(self, rows: Ints, train: bool = False) -> Ints:
        table = self.train if train else self.data

        def ask(new: Ints) -> Ints:
            return self.decisions(table[new], self.outputs_of(new, train))

        return np.asarray(self._answers_for("decisions", table).recall(rows, ask))

    def _answers_for(self, question: str, table: Floats) -> _Answers:
        return self._answers.setdefault((question, table is self.data), _Answers(len(table)))

    def _score_untouched(self, values: Floats) -> Floats:
        if not (size := _MEDIA_PER_CALL.get(self.features[-1].kind)):
            return in_calls(self.predict, values, values.shape[1])
        return np.concatenate(
            [self.predict(values[at:][:size]) for at in range(0, len(values), size)]
        )


def in_calls(predict: Callable[[Floats], Floats], values: Floats, columns: int) -> Floats:
    """`predict` of any number of inputs to a model of `columns`, in calls of a sensible size."""
    calls = np.array_split(values, max(1, -(-len(values) * columns // CELLS_PER_CALL)))
    return np.concatenate([predict(call) for call in calls])
