"""Defines what a replica needs to know of a model, whatever its library.

A *feature* is the user's, and a *column* is what the last estimator reads after the model's steps.
A *score* is a sum of leaves or of terms, before the link function turns it into an output.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from limereport.common.arrays import Bools, Floats, Ints
from limereport.results.subject import NoReplica

Link = Callable[[Floats], Floats]
# From rows' codes to their (rows, scores) sums, and the (rows, points, scores) changes in those.
Replacement = Callable[[Any], tuple[Floats, Floats]]

# How far a replica may be from a library that computes in each precision, as a share of the largest
# output. Each allows for the rounding of some hundreds of sums, and for no wrong leaf that matters.
SINGLE_PRECISION, DOUBLE_PRECISION = 2e-5, 1e-10


class Unsupported(Exception):
    """The model cannot be replicated, for this reason."""

    def __init__(self, reason: NoReplica) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True)
class InputFormat:
    """How a library turns its input into the numbers that it computes with."""

    precision: type[np.floating[Any]]
    as_numbers: Callable[[Any], Any] | None = None  # codes categories as the library does
    absent_is_missing: bool = False  # whether what a sparse matrix leaves out is missing
    missing_marker: float = np.nan  # a number that it also takes for a missing value
    takes_missing: bool = True

    def read(self, inputs: Any, columns: Ints) -> Floats:
        """Return these columns of the estimator's inputs, with NaN for a missing value."""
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
    numbers: Ints  # (numeric channels,): the column that each holds
    levels: Ints  # (other channels,): how many levels each has
    of_column: Ints  # (columns,): the channel of each
    # For a column that holds no number, its value at each level. A constant has one value.
    by_level: dict[int, Floats]


@dataclass(frozen=True)
class Tree:
    """One tree, as arrays over its nodes from the root. A value above the threshold goes right."""

    left: Ints  # negative at a leaf
    right: Ints
    column: Ints
    threshold: Floats
    missing_goes_right: Bools
    leaf: Floats  # (nodes, scores that this tree adds to)
    first_score: int = 0  # the first of those scores
    # By node, for a split on categories: the codes that go left, in place of a threshold.
    left_codes: dict[int, Ints] = field(default_factory=dict)


class Evaluator(Protocol):
    """Computes a model's scores, which are on the last axis of every result."""

    def part(self, index: int, count: int) -> "Evaluator":
        """Return one of `count` parts of the model, whose `paths` add up to the whole model's."""

    def codes(self, numbers: Floats, values: Floats) -> Any:
        """Return (inputs, channels) codes, from the numeric columns and from all the features."""

    def sums(self, codes: Any) -> Floats:
        """Return the (inputs, scores) scores, without the intercept."""

    def paths(self, starts: Any, ends: Any, step: Ints) -> Floats:
        """Return the (paths, 2, features + 1, scores) sums along `Replica.paths`."""

    def replacing(self, channels: Sequence[Ints], points: Sequence[Any]) -> Replacement:
        """Prepare to put each line of `points[i]` in place of a row's codes at `channels[i]`."""


@dataclass(frozen=True)
class Blueprint:
    """Describes an estimator whose outputs are `link(intercept + scores)`."""

    columns: Ints  # those that it reads
    evaluator: Callable[[Channels], Evaluator]
    link: Link  # of (inputs, scores); a binary model gives its second class alone
    input_format: InputFormat
    # The scores before the link, by the library itself. They give the intercept, if there is one.
    margin: Callable[[Any], Any] | None = None
    rounding: float = DOUBLE_PRECISION
    least_inputs: int = 0  # for fewer, the model itself is quicker than building a replica
    parts: int = 1  # how many sets of trees a forest is cut into: see `Replica.paths`


def in_turn(functions: Sequence[Callable[[Any], Any]], values: Any) -> Any:
    """Apply each function to the result of the one before."""
    for function in functions:
        values = function(values)
    return values


def unchanged(values: Any) -> Any:
    """Return the values: the identity link."""
    return values


def logistic(scores: Floats, slope: float = 1.0) -> Floats:
    """Return the probability for these log-odds."""
    from scipy.special import expit

    return np.asarray(expit(slope * scores))


def softmax(scores: Floats) -> Floats:
    """Return probabilities that add up to 1 along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
