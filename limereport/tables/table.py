"""A table as it was read, before the model has a say in what its cells mean."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError
from limereport.sources import Source


@dataclass(frozen=True)
class Cells:
    """Columns by position. Text is still to be interpreted."""

    frame: pd.DataFrame
    decimal: str | None = "."  # None where the file as a whole does not settle it
    single_quoted: frozenset[str] = frozenset()  # cells whose quotes pandas would have kept


@dataclass(frozen=True)
class Table:
    """An opened table, whose cells are read once it is known which are needed.

    `read(used, verbatim)` takes the positions of the columns needed, and of those among them whose
    spelling matters, so that 007 must not become 7.
    """

    source: Source
    labels: Sequence[Hashable]  # as pandas would name the columns; positions without a header
    headed: bool
    typed: bool  # the format tells text from numbers and gaps, so text is meant as text
    head: pd.DataFrame  # the first rows, with columns by position
    read: Callable[[Collection[int], Collection[int]], Cells]
    notes: list[str] = field(default_factory=list)
    index_from: int | None = None  # columns from here on were a frame's named index

    @property
    def names(self) -> list[str]:
        return [str(label) if self.headed else f"x{label}" for label in self.labels]


def as_text(value: Any) -> str:
    """A typed cell as a file would spell it. A gap is empty, and 2.0 is 2."""
    if isinstance(value, str):
        return str(value)
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return str(value + 0).removesuffix(".0")
    if isinstance(value, datetime | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return str(value)


def header_labels(header: Sequence[str] | None, width: int) -> Sequence[Hashable]:
    if header is None:
        return range(width)
    return [cell if cell.strip() else f"Unnamed: {i}" for i, cell in enumerate(header)]


def no_rows(name: str) -> LimeReportError:
    return LimeReportError(f"{name} has no rows of data. Export it again with its rows.")
