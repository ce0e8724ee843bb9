"""Defines what a fitted model says about the columns that it takes."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from limereport.common.names import are_positions, listed
from limereport.errors import LimeReportError

# Given a column of the model and some levels, the share of the data's cells that are among them.
ShareKnown = Callable[[int, Sequence[Any]], float]


@dataclass
class Expectation:
    """Says what a model expects of one column, which by default is nothing."""

    numeric: bool = False
    categorical: bool = False
    levels: list[Any] | None = None
    open_ended: bool = False  # the model kept only some levels, and has a place for the others
    prefers_category: bool = False  # that dtype is quickest, with any levels in any order
    as_objects: bool = False  # even levels that are numbers need the dtype `object`
    missing_words: list[Any] = field(default_factory=list)  # what imputers take as missing
    # The levels were seen behind a custom step, which may have respelled the values.
    tentative: bool = False
    influential: bool = False  # the model is known to rely on words whose levels it hides
    # The model takes the dtype `category`, with exactly these levels in this order.
    native: bool = False
    # For a native column whose levels are lost: whether these could be the ones.
    confirms: Callable[[Sequence[Any]], bool] | None = None

    def add_levels(self, levels: Sequence[Any]) -> None:
        """Make the column a category, with these levels beside any that it has."""
        self.categorical = True
        self.levels = list(dict.fromkeys([*(self.levels or ()), *levels, *self.missing_words]))


@dataclass(frozen=True)
class CodedColumn:
    """Describes a column in which LightGBM saw only small integers, perhaps category codes."""

    position: int | None  # among the model's columns, or None where a step of the model makes it
    codes: range
    is_categorical: bool


@dataclass
class Schema:
    """Describes a model's columns. Without names it takes `count` in order, or any table."""

    names: list[str] | None = None
    count: int | None = None
    by_position: dict[int, Expectation] = field(default_factory=dict)
    by_name: dict[str, Expectation] = field(default_factory=dict)  # tentative ones
    unused: set[int] = field(default_factory=set)  # columns that the model drops unread
    # LightGBM keeps the levels of its `category` columns in order, but not which columns they are.
    unplaced_levels: list[list[Any]] = field(default_factory=list)
    coded_columns: list[CodedColumn] = field(default_factory=list)
    takes_arrays: bool = False

    @classmethod
    def of_numbers(cls, names: Sequence[str] | None, count: int) -> Self:
        """Make the schema of a model that takes numbers. The names 0, 1, 2… count as none."""
        expectations = {position: Expectation(numeric=True) for position in range(count)}
        return cls(list(names) if names and not are_positions(names) else None, count, expectations)

    def at(self, position: int) -> Expectation:
        """Return what is expected of a column, to read or to change."""
        return self.by_position.setdefault(position, Expectation())

    def expectation(self, position: int, label: Hashable) -> Expectation:
        """Return what is known of a column by its position, or else what is guessed by its name."""
        known = self.by_position.get(position, Expectation())
        return self.by_name.get(str(label), known) if known == Expectation() else known

    def place_levels(self, share_known: ShareKnown, declared: Collection[int] = ()) -> None:
        """Give each list of unplaced levels to the column that the data shows it to belong to.

        The `declared` columns have the dtype `category` in the data.
        """
        if not self.unplaced_levels:
            return
        columns = self.coded_columns
        support = [
            [_support(column, levels, share_known, declared) for column in columns]
            for levels in self.unplaced_levels
        ]
        leftmost = _best_order(support)
        if leftmost is None:
            lists = zip(self.unplaced_levels, support, strict=True)
            levels = min(lists, key=lambda pair: sum(s is not None for s in pair[1]))[0]
            raise LimeReportError(
                f"The model has a column with {len(levels)} categories, but no column of the data "
                "holds them. Spell the values as in training."
            )
        mirrored = _best_order([row[::-1] for row in support[::-1]]) or []
        rightmost = [len(columns) - 1 - index for index in mirrored[::-1]]

        for column in columns:
            if column.position is not None:
                plain = Expectation(numeric=True, categorical=column.is_categorical)
                self.by_position[column.position] = plain
        for levels, left, right in zip(self.unplaced_levels, leftmost, rightmost, strict=True):
            first, second = columns[left].position, columns[right].position
            if first is None:
                continue
            # Levels that equal their codes reach the model unchanged, wherever they are placed.
            if second not in (first, None) and levels != list(range(len(levels))):
                names = [self.names[at] if self.names else at for at in (first, second or 0)]
                raise LimeReportError(
                    f"The model does not say which of the columns {listed(names)} was a category "
                    "in training. Give the data as Parquet or a DataFrame, with that dtype."
                )
            self.by_position[first] = Expectation(categorical=True, levels=levels, native=True)


def _support(
    column: CodedColumn, levels: list[Any], share_known: ShareKnown, declared: Collection[int]
) -> int | None:
    """Weigh the evidence that a column has these levels, or return None if it cannot have them."""
    if column.codes and column.codes[-1] >= len(levels):
        return None
    if column.position is None:
        return 100 * column.is_categorical
    share = share_known(column.position, levels)
    if share <= 0.5 and not column.is_categorical:
        return None
    # The right reading of the cells, as levels or as numbers, gives the codes seen in training.
    as_levels = share_known(column.position, [levels[code] for code in column.codes])
    gain = as_levels - share_known(column.position, column.codes)
    # The weights only rank the kinds of evidence: each outweighs all that follow it.
    return (
        100_000 * (column.position in declared and share > 0.5)
        + 1000 * round(10 * gain)
        + 100 * column.is_categorical
        + round(50 * share)
    )


def _best_order(support: list[list[int | None]]) -> list[int] | None:
    """Choose a column for each row, left to right, with the most support. Ties go to the left."""
    # For each number of columns, `best` has the best choice among them for the rows so far.
    best: list[tuple[int, list[int]] | None] = [(0, [])] * (len(support[0]) + 1)
    for row in support:
        earlier, best = best, [None]
        for index, (before, evidence) in enumerate(zip(earlier, row, strict=False)):
            choice = best[-1]
            if (
                before
                and evidence is not None
                and (choice is None or before[0] + evidence > choice[0])
            ):
                choice = (before[0] + evidence, [*before[1], index])
            best.append(choice)
    return best[-1][1] if best[-1] else None
