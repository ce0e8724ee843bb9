"""Holds a table as it was read, before its cells are converted to the model's types."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.names import as_text, find_name, listed
from limereport.common.sources import Source
from limereport.errors import LimeReportError, cause
from limereport.options.settings import Reading, Settings
from limereport.tables.literals import EXACT_INTEGERS

# A table is held in memory several times over, and one copy of this many cells takes 1.6 GB.
MAX_ROWS, MAX_CELLS = 5_000_000, 200_000_000


@dataclass(frozen=True)
class Cells:
    """Holds columns by position. Their text is still to be interpreted."""

    frame: pd.DataFrame
    decimal: str | None = "."  # None where the file as a whole does not settle it
    single_quoted: frozenset[str] = frozenset()  # cells whose quotes pandas would have kept


@dataclass(frozen=True)
class OpenedTable:
    """Has a table's header and first rows. The rest is read once it is known what is needed.

    `read(used, verbatim)` takes the positions of the columns needed, and of those among them whose
    spelling matters, so that 007 must not become 7.
    """

    source: Source
    labels: Sequence[Hashable]  # as pandas would name the columns; positions without a header
    has_header: bool
    typed: bool  # the format stores each cell's type, so the text "7" is meant as text
    head: pd.DataFrame  # the first rows, with columns by position
    read: Callable[[Collection[int], Collection[int]], Cells]
    notes: list[str] = field(default_factory=list)
    index_from: int | None = None  # columns from here on were a frame's named index
    copies: frozenset[int] = frozenset()  # repeat an earlier column, in name and cells
    guessed_encoding: bool = False  # the text was taken for Windows-1252
    # Of a column's position: the other ways in which libraries read it, each by its description.
    # A model may have been trained on any of them.
    variants: Callable[[int], dict[str, "pd.Series[Any]"]] | None = None
    polars_dtypes: dict[str, Any] | None = None  # by name, if the table was a Polars frame

    @cached_property
    def names(self) -> list[str]:
        """The labels as text. Several levels are joined by spaces, as XGBoost joins them."""
        return [
            " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
            for label in (self.labels if self.has_header else (f"x{i}" for i in self.labels))
        ]


@dataclass(frozen=True)
class Quoter:
    """Quotes cells in messages. Every note and refusal goes through it, so that --redact holds."""

    options: Reading

    @property
    def hides_any(self) -> bool:
        return isinstance(self.options, Settings) and self.options.hides_any

    def hides(self, column: str) -> bool:
        """Tell whether --redact names the column, in any spelling that an option accepts."""
        options = self.options
        return isinstance(options, Settings) and (
            options.hides(column)
            or any(
                find_name(name, [column]) == 0 or find_name(column, [name, f"x{name}"]) is not None
                for name in options.redact
            )
        )

    def quote(self, column: str, values: Iterable[object], most: int = 4) -> str:
        """List some of a column's values for a message, unless they are redacted."""
        return "(redacted)" if self.hides(column) else listed(map(as_text, values), most)

    def examples(self, column: str, values: Sequence[object]) -> tuple[str, ...]:
        """Return a few cells for the report, cut to fit on one line, or none if redacted."""
        return () if self.hides(column) else tuple(as_text(value)[:60] for value in values[:4])

    @contextmanager
    def reading(self, name: str, format_name: str) -> Iterator[None]:
        """Turn a library's failure to read a file into a refusal. Its text may quote any cell."""
        try:
            yield
        except LimeReportError:
            raise
        except Exception as error:
            reason = type(error).__name__ if self.hides_any else cause(error)
            message = f"Cannot read {name} as {format_name} ({reason}). Save it again."
            raise LimeReportError(message) from (None if self.hides_any else error)


def header_labels(header: Sequence[str], width: int) -> Sequence[Hashable]:
    """Return the labels that pandas would give the columns: their positions without a header."""
    cells = [*header, *[""] * (width - len(header))]
    labels = [cell if cell.strip() else f"Unnamed: {i}" for i, cell in enumerate(cells)]
    return labels if header else range(width)


def no_rows(name: str) -> LimeReportError:
    return LimeReportError(f"{name} has no rows of data. Export it again with its rows.")


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table with more rows or cells than memory is likely to hold."""
    allowed = min(MAX_ROWS, MAX_CELLS // max(columns, 1))
    if rows > allowed:
        raise LimeReportError(
            f"{name} has {rows:,} rows, above the limit of {allowed:,} for a table of {columns:,} "
            "columns. Give a random sample of its rows."
        )


def may_be_rounded(column: "pd.Series[Any]") -> bool:
    """Tell whether floats may be long integers, which pandas rounds if any cell is missing."""
    if column.dtype.kind != "f" or not EXACT_INTEGERS <= column.abs().max() < np.inf:
        return False
    return bool((column.dropna() % 1 == 0).all())
