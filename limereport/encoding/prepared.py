"""Defines what the rest of the package sees of a model and its data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from limereport.arrays import Floats, Ints, Texts
from limereport.models.model import Model
from limereport.sources import Source

if TYPE_CHECKING:
    import pandas as pd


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

    def predict(self, values: Floats) -> Floats:
        """Return the model's outputs for coded inputs."""
        return self.shortcut(values) if self.shortcut else self.model.call(self.decode(values))

    def decisions(self, values: Floats, outputs: Floats) -> Ints:
        """Return the class that the model chooses for each row, as a position in its outputs."""
        decide = self.model.decide
        return decide(self.decode(values)) if decide else outputs.argmax(axis=1)
