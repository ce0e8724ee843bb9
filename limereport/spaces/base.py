"""Defines what the explainers need from a kind of data: a table, texts or pictures.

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

from limereport.common.arrays import Bools, Floats, Ints, Texts
from limereport.execution.workers import Resident
from limereport.options.settings import Settings
from limereport.results.pictures import Picture
from limereport.results.rules import Rule
from limereport.results.subject import NoReplica
from limereport.spaces.rows import Rows
from limereport.spaces.scorer import Scorer


@dataclass(frozen=True)
class Components:
    """What each slot of each row stands for. Arrays are (rows, slots); padding is -1 or 0."""

    feature_names: tuple[str, ...]
    rules: tuple[Rule, ...]
    feature: Ints
    rule: Ints  # positions in `rules`; equal ones mean the same component
    value: Texts
    contribution_per_weight: Floats  # times a weight, this is comparable with a SHAP value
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
    origin: Floats  # (rows, slots): the row's values
    squared_distance: Floats  # (rows, samples); its dtype is the precision of the sums
    ridge: float = 1.0  # the penalty of the surrogate's regression; lime's is 1


class Neighbourhood(Protocol):
    """One run's perturbations, scored by the model."""

    @property
    def outputs(self) -> Floats:
        """(samples, outputs)"""

    def design(self, rows: Ints) -> Design:
        """Return the perturbations as these rows' surrogates see them."""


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
        """Sum over each slot's points, along the last axis."""
        return np.asarray(np.add.reduceat(values, self.starts, axis=-1))

    @cached_property
    def starts(self) -> Ints:
        """(slots,): each slot's first point."""
        return np.flatnonzero(np.diff(self.slot, prepend=-1))


@dataclass(frozen=True)
class StockRun:
    """One explanation by the lime package."""

    weights: dict[int, float]  # by slot
    score: float  # the surrogate's weighted R²
    local_prediction: float  # the surrogate's output at the row


class Space(ABC):
    """The analysed rows of one kind of data."""

    kind: ClassVar[Literal["table", "text", "image"]]
    has_columns: ClassVar[bool] = False  # whether a slot is the same feature in every row
    settings: Settings
    rows: Rows
    scorer: Resident[Scorer]
    inputs: dict[str, str]  # the kind of each column that is perturbed
    kernel_width: float
    shared: bool  # whether one neighbourhood serves every row
    slots: int  # of the row that has most
    grid: Grid

    @property
    @abstractmethod
    def components(self) -> Components:
        """What each slot of each row stands for."""

    @cached_property
    def contribution_per_weight(self) -> Floats:
        """(rows, slots): a weight's contribution for each unit of that weight."""
        return self.components.contribution_per_weight

    @cached_property
    def is_slope(self) -> Bools:
        """(rows, slots): whether a weight is a slope, and not that of a rule or a word."""
        return self.components.is_slope

    @cached_property
    def precision(self) -> type[np.floating[Any]]:
        """The type of the curves: single precision, to save memory, if the outputs fit it."""
        spread = self.rows.scaled_spread
        return np.float32 if ((spread > 1e-20) & (spread < 1e20)).all() else np.float64

    @property
    def reference_count(self) -> int | None:
        """How many reference rows there are, if rows are compared with any."""
        return None

    @property
    def replica_status(self) -> Literal["used"] | NoReplica | None:
        """Whether a replica stands in for the model, or why not. None if none is ever sought."""
        return None

    @property
    def training_shares(self) -> Floats:
        """(points,): as `grid.share`, but of all the training rows whatever --reference says."""
        return self.grid.share

    def slots_of(self, row: int) -> int:
        """Return how many slots a row has, without padding."""
        return self.slots

    def distinct_perturbations(self, row: int, samples: int) -> float:
        """Return about how many of so many perturbations of a row the model has to score."""
        return samples

    @abstractmethod
    def neighbourhood(
        self, rng: np.random.Generator, samples: int, row: int | None
    ) -> Neighbourhood:
        """Draw and score perturbations: of `row`, or for every row when they are shared."""

    @abstractmethod
    def curves(self, rows: Ints) -> Floats:
        """(rows, points): the change in each row's output when one slot takes a point's value."""

    @abstractmethod
    def weight_coefficients(self, rows: Ints) -> Floats:
        """(rows, points): a slot's curve, summed with these, is the weight that it deserves."""

    @abstractmethod
    def reference_outputs(self, row: int) -> Floats:
        """(references,): the row's explained output with every slot replaced."""

    @abstractmethod
    def ask_model(self, row: int, references: Ints, kept: Bools) -> Floats:
        """Return the model's output, never its replica's, with only the `kept` slots of a row.

        `kept` is (inputs, slots). Each input takes its other slots from one of `references`.
        """

    def references_along(self, slot: int, most: int) -> Ints:
        """Return up to `most` references, at even steps through a slot's values."""
        return np.zeros(1, int)

    @abstractmethod
    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun:
        """Explain a row once with the lime package."""

    def picture(self, row: int, effects: Floats, upheld: Bools, main: Bools) -> Picture | None:
        """Return the passage or the pictures of a row's card, given its (slots,) results."""
        return None
