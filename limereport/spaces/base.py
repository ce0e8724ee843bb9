"""What the explainers need from a kind of data.

A row's explanation has one *slot* for each thing that can be perturbed. A table has the same
slots in every row. A text has one for each of its words, and shorter rows are padded.
Rows are counted among those analysed, not among those in the data.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from limereport.arrays import Bools, Floats, Ints, Texts, blocks
from limereport.results.pictures import Picture
from limereport.settings import Settings
from limereport.spaces.rows import Rows
from limereport.spaces.scorer import CELLS_PER_CALL, Scorer
from limereport.workers import Resident


@dataclass(frozen=True)
class Components:
    """What each slot of each row stands for. Arrays are (rows, slots); padding is -1 or 0."""

    feature_names: tuple[str, ...]
    rule_labels: tuple[str, ...]
    feature: Ints
    rule: Ints  # equal ids mean the same component, whatever their labels look like
    value: Texts
    leverage: Floats  # weight × leverage is the contribution, comparable with a SHAP value
    is_slope: Bools
    comparable: bool = True  # whether a component means the same in two rows


@dataclass(frozen=True)
class Design:
    """One run's perturbations as the surrogates of some rows see them, without the row itself.

    Rows share series: `series[choice[row]]` is a row's (slots, samples) values. Each series is
    shifted to lie near zero, and `origin` with it, since sums far from zero lose digits.
    """

    series: NDArray[np.number[Any]]  # (series, samples)
    choice: Ints  # (rows, slots), with no padding
    origin: Floats  # (rows, slots): the row's own values
    squared_distance: Floats  # (rows, samples); its dtype is the precision of the sums
    ridge: float = 1.0


class Neighbourhood(Protocol):
    """One run's perturbations, scored by the model."""

    @property
    def outputs(self) -> Floats:
        """(samples, outputs)"""

    def design(self, rows: Ints) -> Design: ...


@dataclass(frozen=True)
class Grid:
    """What each slot may be replaced by. Arrays are (points,), in the order of their slots.

    A table's point is a real value that stands for the reference rows near it. A word or a region
    has one point: its absence.
    """

    slot: Ints
    value: Floats
    bin: Ints
    share: Floats  # of the reference rows; a slot's add up to 1
    exact: Bools  # whether those rows all have this very value
    ordered: Bools  # whether it is a finite number, so that the next point is its neighbour

    def by_slot(self, values: Any) -> Floats:
        """Sums over each slot's points, along the last axis."""
        starts = np.flatnonzero(np.diff(self.slot, prepend=-1))
        return np.asarray(np.add.reduceat(values, starts, axis=-1))


@dataclass(frozen=True)
class StockRun:
    """One explanation by the lime package."""

    weights: dict[int, float]  # by slot
    score: float
    local_prediction: float


class Space(ABC):
    """The analysed rows of one kind of data."""

    kind: ClassVar[Literal["table", "text", "image"]]
    settings: Settings
    rows: Rows
    scorer: Resident[Scorer]
    inputs: dict[str, str]  # the kind of each column that is perturbed
    kernel_width: float
    shared: bool  # whether one neighbourhood serves every row
    slots: int  # of the row that has most
    orders: int  # random orders of the slots that SHAP first walks for a row, each both ways
    grid: Grid
    cheap_walks = False  # whether they cost a fraction of the model calls that they stand for

    @property
    @abstractmethod
    def components(self) -> Components:
        """What each slot of each row stands for."""

    def slots_of(self, row: int) -> int:
        return self.slots

    @abstractmethod
    def neighbourhood(
        self, rng: np.random.Generator, samples: int, row: int | None
    ) -> Neighbourhood:
        """`samples` perturbations: around `row`, or for every row when they are shared."""

    @abstractmethod
    def curves(self, rows: Ints) -> Floats:
        """(rows, points): the change in each row's output when one slot takes a point's value."""

    @abstractmethod
    def weight_coefficients(self, rows: Ints) -> Floats:
        """(rows, points): summed with these, a slot's curve gives what LIME's weight claims."""

    @abstractmethod
    def reference_outputs(self, row: int) -> Floats:
        """(references,): the row's explained output with every slot replaced."""

    @abstractmethod
    def points_of(self, references: Ints) -> Ints:
        """(*references.shape, slots): the point of the grid that stands for each slot."""

    # The next three take cases, each a row and a reference. Only a table's rows may be mixed.

    @abstractmethod
    def differs(self, rows: Ints, references: Ints) -> Bools:
        """(cases, slots), with no padding: where replacing changes the input."""

    @abstractmethod
    def play(self, rows: Ints, references: Ints, kept: Bools) -> Floats:
        """(cases,): the explained output, with the slots that are not `kept` replaced."""

    def walk(self, rows: Ints, references: Ints, step: Ints) -> Floats:
        """(2, cases, slots + 1): the output once n slots have the row's value, in turn.

        `step` is each slot's turn, or -1 where it does not differ. The second path takes the
        turns in reverse.
        """
        cases, slots = step.shape
        moved = step.max(axis=1, initial=-1) + 1
        turns = np.array([step, np.where(step < 0, step, moved[:, None] - 1 - step)], step.dtype)
        path = np.empty((2, cases, slots + 1))
        path[...] = self.rows.prediction[rows, None]
        for row in np.unique(rows):
            path[:, rows == row, 0] = self.reference_outputs(row)[references[rows == row]]
        # Both ends are known, so the model sees only the inputs between them.
        between = np.broadcast_to(np.arange(1, slots + 1) < moved[:, None], (2, cases, slots))
        way, case, last = np.nonzero(between)
        for call in blocks(np.arange(len(case)), CELLS_PER_CALL // slots):
            w, c, turn = way[call], case[call], last[call]
            kept = turns[w, c] <= turn[:, None].astype(step.dtype)
            path[w, c, turn + 1] = self.play(rows[c], references[c], kept)
        return path

    @abstractmethod
    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun: ...

    def picture(self, row: int, effects: Floats, upheld: Bools, main: Bools) -> Picture | None:
        """What a row's card shows beside its table, given its (slots,) results."""
        return None
