"""Reads a table that belongs to no model, such as a log or a dictionary, as it was written."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Texts
from limereport.common.names import as_text, find_name, listed, unescape_formula
from limereport.errors import LimeReportError
from limereport.models.schema import Expectation
from limereport.options.settings import DETECT, Reading, Settings
from limereport.tables.cells import OpenedTable, Quoter
from limereport.tables.formats import open_table
from limereport.tables.literals import MARKS, is_missing, is_number
from limereport.tables.values import RawColumn, interpret, tidy


@dataclass(frozen=True)
class UserTable:
    """A table whose cells are text until a caller asks for a column's numbers."""

    opened: OpenedTable
    cells: pd.DataFrame  # as written, by heading
    positions: dict[str, int]  # of each heading in the file
    reading: Reading

    @classmethod
    def read(cls, given: Any, headings: Sequence[str] = (), reading: Reading = DETECT) -> Self:
        """Read a path or a frame. A file's header is found by any of the `headings`.

        The reading options of an analysis describe DATA, and a log is seldom written the same
        way. So they only settle what the file itself leaves open.
        """
        if not isinstance(reading, Settings):
            return cls._read(given, headings, reading)
        try:
            table = cls._read(given, headings, reading.model_copy(update=dict(DETECT)))
            if not (table.opened.guessed_encoding and reading.encoding):
                return replace(table, reading=reading)
        except LimeReportError:
            if not (reading.encoding or reading.separator):
                raise
        return cls._read(given, headings, reading)

    @classmethod
    def _read(cls, given: Any, headings: Sequence[str], reading: Reading) -> Self:
        opened = open_table(given, headings, reading)
        names = {
            position: unescape_formula(str(label).strip())
            for position, label in enumerate(opened.labels)
            if position not in opened.copies
        }
        if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
            raise LimeReportError(
                f"{opened.source.name} has several columns named {listed(repeated)}. Rename them."
            )
        cells = opened.read(names, names).frame
        # A spreadsheet may save empty columns beside the table.
        positions = {
            name: position
            for position, name in names.items()
            if name != f"Unnamed: {position}" or any(map(tidy, cells[position]))
        }
        cells = cells[list(positions.values())].set_axis(list(positions), axis=1)
        return cls(opened, cells, positions, reading)

    @property
    def name(self) -> str:
        return self.opened.source.name

    @property
    def headings(self) -> list[str]:
        return list(self.positions)

    @property
    def is_secret(self) -> bool:
        """Whether messages must leave its cells out."""
        return Quoter(self.reading).hides_any

    def column(self, *spellings: str, among: Sequence[str] | None = None) -> str | None:
        """Return the heading that matches the first of these spellings, if any does."""
        headings = self.headings if among is None else among
        found = (find_name(spelling, headings) for spelling in spellings)
        return next((headings[position] for position in found if position is not None), None)

    def texts(self, column: str) -> Texts:
        """Return a column's cells as text without padding. Only an empty cell gives ""."""
        raw = RawColumn(self.cells[column], column, self.opened, None, self.reading)
        codes, values = raw.distinct()
        texts = [unescape_formula(tidy(value)).strip() for value in values]
        return np.array([*texts, ""], object)[codes]

    def filled_texts(self, column: str) -> Texts:
        """Return a column's cells as text, and refuse an empty one."""
        texts = self.texts(column)
        self.refuse(column, texts == "", "Fill it in, or remove the line.")
        return texts

    def numbers(self, columns: Iterable[str], remedy: str) -> dict[str, Floats]:
        """Return these columns as numbers, with NaN for a missing value.

        Only these columns decide the decimal mark, so a reason code such as 1.10 has no say.
        """
        positions = {column: self.positions[column] for column in columns}
        parsed = self.opened.read(positions.values(), ())
        decimal = parsed.decimal or MARKS.get(self.reading.decimal or "")
        reading = self.reading.model_copy(update=dict(DETECT))
        numbers = {}
        for column, position in positions.items():
            cells = parsed.frame[position]
            if not pd.api.types.is_numeric_dtype(cells):
                # lime's local prediction is an array of one number, and gets written as "[0.53]".
                texts = pd.Series([as_text(cell).strip("[] ") for cell in cells], dtype=object)
                texts = texts.mask(texts.map(is_missing))
                raw = RawColumn(texts, column, self.opened, decimal, reading)
                self.refuse(column, texts.notna() & ~texts.fillna("").map(is_number), remedy)
                cells = interpret(raw, Expectation(numeric=True)).series
            numbers[column] = cells.to_numpy(float, na_value=np.nan)
            self.refuse(column, np.isinf(numbers[column]), remedy)
        return numbers

    def refuse(self, column: str, wrong: Any, remedy: str) -> None:
        """Raise for the first cell of a column that is `wrong`, if there is one."""
        for position in np.flatnonzero(wrong)[:1]:
            cell = as_text(self.cells[column].iloc[int(position)]).strip()
            content = "empty" if not cell else "wrong" if self.is_secret else repr(cell[:60])
            raise LimeReportError(
                f"In {self.name}, {column!r} is {content} on data line {position + 1:,}. {remedy}"
            )
