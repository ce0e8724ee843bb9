"""What a fitted model says about the columns that it takes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Expectation:
    """What a model expects of one column. By default, nothing."""

    numeric: bool = False
    categorical: bool = False
    levels: list[Any] | None = None
    prefers_category: bool = False  # that dtype is quickest, with any levels in any order
    as_objects: bool = False  # even levels that are numbers need the dtype `object`
    gap_words: list[Any] = field(default_factory=list)  # what an imputer takes for missing
    # The levels were seen behind a custom step, which may have respelled the values.
    tentative: bool = False
    influential: bool = False  # the model is known to rely on words whose levels it hides
    # The model takes the dtype `category`, with exactly these levels in this order.
    native: bool = False
    # For a native column whose levels are lost: whether these could be the ones.
    confirms: Callable[[Sequence[Any]], bool] | None = None

    def add_levels(self, levels: Sequence[Any]) -> None:
        self.categorical = True
        self.levels = list(dict.fromkeys([*(self.levels or ()), *levels, *self.gap_words]))


@dataclass
class Schema:
    """A model's columns. Without names, it takes `count` columns in order, or any table."""

    names: list[str] | None = None
    count: int | None = None
    by_position: dict[int, Expectation] = field(default_factory=dict)
    by_name: dict[str, Expectation] = field(default_factory=dict)  # tentative ones
    unused: set[int] = field(default_factory=set)  # columns that the model drops unread
    # LightGBM keeps the levels of ordered categories, but not which columns they belong to.
    unplaced_levels: list[list[Any]] = field(default_factory=list)
    takes_arrays: bool = False

    def at(self, position: int) -> Expectation:
        return self.by_position.setdefault(position, Expectation())

    def expectation(self, position: int, label: Hashable) -> Expectation:
        known = self.by_position.get(position, Expectation())
        return self.by_name.get(str(label), known) if known == Expectation() else known
