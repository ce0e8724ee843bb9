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

from limereport.arrays import Bools, Floats, Ints, Texts
from limereport.results.pictures import Picture
from limereport.settings import Settings
from limereport.spaces.rows import Rows
from limereport.spaces.scorer import Scorer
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


class Game(Protocol):
    """Shapley's game for a few rows: each slot is kept, or replaced from a reference."""

    @property
    def differs(self) -> Bools:
        """(rows, references, slots), with no padding: where replacing changes the input."""

    @property
    def reference_outputs(self) -> Floats:
        """(rows, references, outputs), with every slot replaced."""

    def play(self, rows: Ints, references: Ints, kept: Bools) -> Floats:
        """The outputs of coalitions: for each, one of this game's rows, a reference and a mask."""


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
    components: Components
    inputs: dict[str, str]  # the kind of each column that is perturbed
    kernel_width: float
    shared: bool  # whether one neighbourhood serves every row
    slots: int  # of the row that has most
    orders: int  # random orders of the slots that SHAP walks for a row, each both ways

    def slots_of(self, row: int) -> int:
        return self.slots

    @abstractmethod
    def neighbourhood(
        self, rng: np.random.Generator, samples: int, row: int | None
    ) -> Neighbourhood:
        """`samples` perturbations: around `row`, or for every row when they are shared."""

    @abstractmethod
    def game(self, rows: Ints) -> Game:
        """For one row at a time, unless neighbourhoods are shared."""

    @abstractmethod
    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun: ...

    def picture(self, row: int, weights: Floats, quotable: Bools, main: Bools) -> Picture | None:
        """What a row's card shows beside its table, given its (slots,) results."""
        return None
