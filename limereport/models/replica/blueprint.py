"""What a replica needs to know of a model, whatever its library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from limereport.arrays import Bools, Floats, Ints

Link = Callable[[Floats], Floats]
# From rows' codes to their (rows, scores) sums, and the (rows, points, scores) changes in those.
Replacement = Callable[[Any], tuple[Floats, Floats]]


NoReplica = Literal[
    "unknown_model",
    "unknown_step",
    "unknown_option",
    "unreadable",
    "too_large",
    "few_inputs",
    "no_compiler",
    "differs",
]


class Unsupported(Exception):
    """The model cannot be replicated, for this reason."""

    def __init__(self, reason: NoReplica) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True)
class Intake:
    """How a library turns its input into the numbers that it computes with."""

    precision: type[np.floating[Any]]
    as_numbers: Callable[[Any], Any] | None = None  # its own coding of categories
    absent_is_missing: bool = False  # what a sparse matrix leaves out
    missing_marker: float = np.nan  # a number that it also takes for a gap
    takes_missing: bool = True

    def read(self, inputs: Any, columns: Ints) -> Floats:
        """(inputs, columns), with NaN for a gap."""
        matrix = self.as_numbers(inputs) if self.as_numbers else inputs
        if isinstance(matrix, pd.DataFrame):
            values = matrix.iloc[:, columns].to_numpy(np.float64, na_value=np.nan)
        elif hasattr(matrix, "tocsr"):
            cells = matrix.tocsr()[:, columns].tocoo()
            values = np.full(cells.shape, np.nan if self.absent_is_missing else 0.0)
            values[cells.row, cells.col] = cells.data
        else:
            values = np.asarray(matrix)[:, columns]
        values = values.astype(self.precision).astype(np.float64, copy=False)
        values[values == self.precision(self.missing_marker)] = np.nan
        if not (self.takes_missing or np.isfinite(values).all()):
            raise ValueError("its steps gave a value that is not a number")
        return values


@dataclass(frozen=True)
class Channels:
    """How the columns that a model reads depend on the user's features.

    A column that holds a number has a channel to itself. All the columns made from one category
    share a channel. The numbers come first.
    """

    feature: Ints  # (channels,): the feature that each depends on
    numbers: Ints  # the column that each of the first channels holds
    levels: Ints  # how many each of the others has
    of_column: Ints  # (columns,)
    # For a column that holds no number, its value at each level. A constant has one value.
    by_level: dict[int, Floats]


@dataclass(frozen=True)
class Tree:
    """Arrays run over the nodes, from the root. A value above the threshold goes right."""

    left: Ints  # negative at a leaf
    right: Ints
    column: Ints
    threshold: Floats
    missing_goes_right: Bools
    leaf: Floats  # (nodes, scores that this tree adds to)
    first_score: int = 0
    # By node, for a split on categories: the codes that go left, in place of a threshold.
    left_codes: dict[int, Ints] = field(default_factory=dict)


class Summer(Protocol):
    """Computes a model's scores, which are on the last axis of every result."""

    def part(self, index: int, count: int) -> "Summer":
        """One of `Blueprint.parts`, whose walks add up to the whole one's."""

    def codes(self, numbers: Floats, values: Floats) -> Any:
        """(inputs, channels), from the columns that hold numbers and from all the features."""

    def sums(self, codes: Any) -> Floats: ...

    def walks(self, starts: Any, ends: Any, step: Ints) -> Floats:
        """(walks, 2, features + 1, scores), from start to end, and back in the same order."""

    def replacing(self, channels: Sequence[Ints], points: Sequence[Any]) -> Replacement:
        """Prepare to put each line of `points[i]` in place of a row's codes at `channels[i]`."""


@dataclass(frozen=True)
class Blueprint:
    """A model's outputs are `link(intercept + scores)`."""

    columns: Ints  # those that it reads
    summer: Callable[[Channels], Summer]
    link: Link  # of (inputs, scores); a binary model gives its second class alone
    intake: Intake
    # The scores before the link, by the library itself. They give the intercept, if there is one.
    margin: Callable[[Any], Any] | None = None
    rounding: float = 1e-10  # of its own outputs, as a share of the largest
    least_inputs: int = 0  # for fewer, the model itself is quicker than building a replica
    parts: int = 1  # that are much alike, and add up to its output


def in_turn(functions: Sequence[Callable[[Any], Any]], values: Any) -> Any:
    """Apply each function to the result of the one before."""
    for function in functions:
        values = function(values)
    return values


def unchanged(values: Any) -> Any:
    return values


def logistic(scores: Floats, slope: float = 1.0) -> Floats:
    from scipy.special import expit

    return np.asarray(expit(slope * scores))


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
