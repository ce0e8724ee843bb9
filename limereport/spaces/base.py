"""What the explainers need from a kind of data.

A row's explanation has one *slot* for each thing that can be perturbed. A table has the same
slots in every row. A text has one for each of its words, and shorter rows are padded.
Rows are counted among those analysed, not among those in the data.
Outputs and their changes are on the scale that --scale names.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from limereport.arrays import Bools, Floats, Ints, Texts, blocks
from limereport.encoding.prepared import CELLS_PER_CALL
from limereport.results.pictures import Picture
from limereport.results.rules import Rule
from limereport.settings import Settings
from limereport.spaces.rows import Rows
from limereport.spaces.scorer import Scorer
from limereport.workers import Resident


@dataclass(frozen=True)
class Components:
    """What each slot of each row stands for. Arrays are (rows, slots); padding is -1 or 0."""

    feature_names: tuple[str, ...]
    rules: tuple[Rule, ...]
    feature: Ints
    rule: Ints  # positions in `rules`; equal ones mean the same component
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
    share: Floats  # of the reference rows; a slot's add up to 1
    exact: Bools  # whether those rows all have this very value
    ordered: Bools  # whether it is a finite number, so that the next point is its neighbour

    def by_slot(self, values: Any) -> Floats:
        """Sums over each slot's points, along the last axis."""
        return np.asarray(np.add.reduceat(values, self.starts, axis=-1))

    @cached_property
    def starts(self) -> Ints:
        """(slots,): each slot's first point."""
        return np.flatnonzero(np.diff(self.slot, prepend=-1))


@dataclass(frozen=True)
class Walks:
    """Each goes from a reference to a row one slot at a time, and back in the same order."""

    rows: Ints  # (cases,)
    references: Ints
    step: Ints  # (cases, slots), with no padding: each slot's place in the order
    # Where a model is a sum of like parts, a walk may go through this one, modulo their number.
    # Its steps are then right on average.
    part: Ints | None = None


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

    @cached_property
    def leverage(self) -> Floats:
        """(rows, slots): a weight's contribution for each unit of that weight."""
        return self.components.leverage

    @cached_property
    def is_slope(self) -> Bools:
        """(rows, slots): whether a weight is a slope, and not that of a rule or a word."""
        return self.components.is_slope

    @cached_property
    def precision(self) -> type[np.floating[Any]]:
        """What changes in the output are kept in. Single precision saves memory, if they fit it."""
        spread = self.rows.scaled_spread
        return np.float32 if ((spread > 1e-20) & (spread < 1e20)).all() else np.float64

    @property
    def training_shares(self) -> Floats:
        """(points,): as `grid.share`, but of all the training rows whatever --reference says."""
        return self.grid.share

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

    def walk(self, walks: Walks, curves: Floats | None = None) -> Floats:
        """(cases, 2, slots + 1): the output after each step to the row, and each on the way back.

        Only the differences along a way have a meaning. `curves`, of all the analysed rows, spare
        the model the inputs that it scored for them.
        """
        rows, references, step = walks.rows, walks.references, walks.step
        (cases, slots), differs = step.shape, self.differs(rows, references)
        moves = np.zeros((cases, slots + 1), np.int16)
        np.put_along_axis(moves, step + 1, differs, axis=1)
        moved = moves.cumsum(axis=1, dtype=np.int16)
        turn, total = np.take_along_axis(moved, step, axis=1), moved[:, -1]

        # By the number of slots that have moved. It is held as the curves are, so that equal
        # outputs stay equal wherever they come from.
        change = np.zeros((cases, 2, slots + 1), self.precision)
        for row in np.unique(rows):
            (own,) = np.nonzero((rows == row) & (total > 0))
            start = self.reference_outputs(row)[references[own]] - self.rows.scaled[row]
            change[own, 0, 0] = change[own, 1, total[own]] = start
        count = np.arange(slots + 1)
        unknown = np.repeat(((count > 0) & (count < total[:, None]))[:, None], 2, axis=1)
        if curves is not None:
            point = self.points_of(references)[:, :slots]
            listed = differs & self.grid.exact[point] & (total > 1)[:, None]
            for way, alone, at in ((0, total - 1, total - 1), (1, 0 * total, 0 * total + 1)):
                case, slot = np.nonzero(listed & (turn == alone[:, None]))
                change[case, way, at[case]] = curves[rows[case], point[case, slot]]
                unknown[case, way, at[case]] = False
        for call in blocks(np.argwhere(unknown), CELLS_PER_CALL // slots):
            case, way, count = call.T
            kept = (turn[case] < count[:, None].astype(turn.dtype)) ^ (way[:, None] == 1)
            outputs = self.play(rows[case], references[case], kept)
            change[case, way, count] = outputs - self.rows.scaled[rows[case]]
        return np.take_along_axis(change, moved[:, None], axis=2).astype(float)

    @abstractmethod
    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun: ...

    def picture(self, row: int, effects: Floats, upheld: Bools, main: Bools) -> Picture | None:
        """What a row's card shows beside its table, given its (slots,) results."""
        return None
