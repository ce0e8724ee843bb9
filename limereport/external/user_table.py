"""Cells of a table of explanations that a user made: runs of LIME, a log, or SHAP values."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from limereport.arrays import Floats, Ints, Texts
from limereport.errors import LimeReportError
from limereport.names import as_text, find_name, fold, listed
from limereport.settings import DETECT, Reading
from limereport.sources import Source, identify
from limereport.tables.cells import Quoter
from limereport.tables.formats import read_table


@dataclass(frozen=True)
class UserTable:
    source: Source
    frame: pd.DataFrame
    index: Sequence[Any] = ()  # of a frame in memory
    is_secret: bool = False  # whether messages must leave its cells out

    @classmethod
    def read(cls, given: Any, reading: Reading = DETECT) -> Self:
        is_file = isinstance(given, str | PathLike)
        source = identify(Path(given)) if is_file else Source(type(given).__name__)
        index = list(given.index) if isinstance(given, pd.DataFrame) else []
        is_secret = Quoter(reading).hides_any
        return cls(source, read_table(given, reading), index, is_secret)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def column(self, *spellings: str) -> str | None:
        """The first of these that the table has."""
        found = (find_name(spelling, self.names) for spelling in spellings)
        return next((self.names[position] for position in found if position is not None), None)

    def labels(self, column: str) -> Texts:
        """A column's cells as text. None may be empty."""
        self.refuse(column, self.frame[column].isna(), "Fill it in, or remove the line.")
        return np.array([as_text(cell) for cell in self.frame[column]], object)

    def row_labels(self, column: str) -> Texts:
        """The labels of a table that has one line for each row."""
        rows = self.labels(column)
        self.refuse(column, pd.Series(rows).duplicated(), "That row has a line already. Keep one.")
        return rows

    def numbers(self, column: str, gaps: bool = True) -> Floats:
        cells = self.frame[column]
        if not pd.api.types.is_numeric_dtype(cells):
            # lime's local prediction is an array of one number, and gets written as "[0.53]".
            cells = cells.astype("string").str.strip("[] ")
        values: Floats = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        allowed = cells.isna().to_numpy() & gaps
        self.refuse(column, ~np.isfinite(values) & ~allowed, "It should be a finite number.")
        return values

    def refuse(self, column: str, wrong: Any, remedy: str) -> None:
        """Raise for the first cell of a column that is `wrong`, if there is one."""
        for position in np.flatnonzero(wrong)[:1]:
            cell = self.frame[column].iloc[int(position)]
            shown = "wrong" if self.is_secret else repr(as_text(cell)[:60])
            content = "empty" if np.all(pd.isna(cell)) else shown
            raise LimeReportError(
                f"In {self.source.name}, {column!r} is {content} on data line "
                f"{position + 1:,}. {remedy}"
            )


def row_positions(labels: Sequence[str], data_rows: int, name: str) -> Ints:
    """The positions in the data that the cells of a `row` column name."""
    if wrong := [row for row in labels if not (row.isdecimal() and int(row) < data_rows)]:
        raise LimeReportError(
            f"{name} has the row {listed(wrong)}. 'row' should be a position in the data, "
            f"from 0 to {data_rows - 1}."
        )
    return np.array([int(row) for row in labels])


def id_positions(labels: Sequence[str], ids: Texts, table: UserTable) -> Ints:
    """The positions of these ids in the data. A spreadsheet may have changed case or zeros."""
    exact, loose = defaultdict(list), defaultdict(list)
    for position, own in enumerate(map(as_text, ids)):
        exact[own].append(position)
        loose[_loosely(own)].append(position)
    found = [exact.get(label) or loose.get(_loosely(label), []) for label in labels]
    for counts, cause in (
        (range(1), "which no row of the data has. Add those rows, or remove these lines"),
        (range(2, len(ids) + 1), "which several rows of the data share. Use a 'row' column"),
    ):
        if wrong := [own for own, rows in zip(labels, found, strict=True) if len(rows) in counts]:
            named = f"{len(wrong):,} id(s)" if table.is_secret else f"the id {listed(wrong)}"
            raise LimeReportError(f"{table.source.name} has {named}, {cause}.")
    return np.array([rows[0] for rows in found])


def _loosely(label: str) -> str:
    return fold(label).lstrip("0")
