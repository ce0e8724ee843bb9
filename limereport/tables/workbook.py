"""Reads an Excel workbook as its author sees it, with merged cells and the values of formulas."""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.names import as_text, listed
from limereport.common.sources import identify, require
from limereport.errors import LimeReportError
from limereport.options.settings import Reading
from limereport.tables.cells import Cells, OpenedTable, Quoter, check_size, header_labels, no_rows
from limereport.tables.literals import MARKS, SERIAL_DATES, is_missing
from limereport.tables.margins import HEAD_ROWS, count_footnotes, count_names, find_header

_NO_VALUE = (
    "holds a formula whose value was never saved. Open the file in a spreadsheet program, let it "
    "calculate, and save it."
)
_MERGED_ACROSS = "is merged with the cell to its left. Give each column its own cell in that row."


@dataclass(frozen=True)
class _Sheet:
    """Holds the rows that are not blank by their number, with the cells that cannot be used."""

    cells: pd.DataFrame
    faults: dict[tuple[int, int], str]  # by the row's number and the column's position

    def rows(self, which: slice) -> list[list[str]]:
        return [list(map(as_text, row)) for row in self.cells.iloc[which].to_numpy()]


def open_workbook(path: Path, names: Sequence[str], reading: Reading) -> OpenedTable:
    """Open the sheet that holds most of the `names`."""
    source = identify(path)
    openpyxl = require("openpyxl", "An Excel file")
    with Quoter(reading).reading(path.name, "a workbook"), warnings.catch_warnings(action="ignore"):
        book = saved = openpyxl.load_workbook(path)
        # openpyxl gives either the formulas or their values.
        if any(cell.data_type == "f" for sheet in book.worksheets for cell in _cells_of(sheet)):
            saved = openpyxl.load_workbook(path, data_only=True)
        sheets = {sheet.title: _read_sheet(sheet, saved[sheet.title]) for sheet in book.worksheets}
    title = _choose_sheet(sheets, names, path.name)
    sheet, notes = sheets[title], list[str]()
    header, first_row = find_header(sheet.rows(slice(HEAD_ROWS)), names, path.name, notes)
    footnotes = count_footnotes(sheet.rows(slice(-HEAD_ROWS, None)), path.name, notes)
    numbered = sheet.cells.iloc[first_row : len(sheet.cells) - footnotes]
    body = numbered.reset_index(drop=True)
    if body.empty:
        raise no_rows(path.name)
    check_size(path.name, *body.shape)

    def read(used: Collection[int], verbatim: Collection[int]) -> Cells:
        for (row, position), fault in sheet.faults.items():
            if position in used and row in numbered.index:
                letter = openpyxl.utils.get_column_letter(position + 1)
                raise LimeReportError(f"Cell {letter}{row} of {path.name} {fault}")
        columns = {i: _typed(body[i], i in verbatim, book.epoch) for i in used}
        return Cells(pd.DataFrame(dict(body.items()) | columns), MARKS.get(reading.decimal or ""))

    if len(sheets) > 1:
        notes.append(f"Read the sheet {title!r} of {path.name}.")
    labels = header_labels(header, body.shape[1])
    return OpenedTable(source, labels, bool(header), False, body.head(HEAD_ROWS), read, notes)


def _cells_of(sheet: Any) -> list[Any]:
    # `iter_rows` would create every cell up to the last formatted one, which may be millions.
    return [cell for cell in sheet._cells.values() if cell.value is not None]


def _read_sheet(sheet: Any, saved: Any) -> _Sheet:
    """Read a sheet, with the values of its formulas taken from the `saved` copy."""
    rows: defaultdict[int, dict[int, Any]] = defaultdict(dict)
    formulas = {}
    for cell in _cells_of(sheet):
        result = saved.cell(cell.row, cell.column)
        if cell.data_type == "f":
            formulas[cell.row, cell.column - 1] = result
        if (value := _shown(result)) is not None:
            rows[cell.row][cell.column - 1] = value

    # Programs that cannot calculate save no value for a formula, or 0 for every one.
    all_zero = all(result.value == 0 and result.data_type == "n" for result in formulas.values())
    faults = {}
    for (row, position), result in formulas.items():
        if all_zero or (result.value is None and result.data_type == "n"):
            faults[row, position] = _NO_VALUE
            rows[row][position] = 0

    for merged in sheet.merged_cells.ranges:
        value = rows.get(merged.min_row, {}).get(merged.min_col - 1)
        for row in range(merged.min_row, merged.max_row + 1):
            if value is not None and row in rows:
                rows[row][merged.min_col - 1] = value
                faults |= {(row, i): _MERGED_ACROSS for i in range(merged.min_col, merged.max_col)}

    width = max((max(row) + 1 for row in rows.values()), default=0)
    numbers = sorted(rows)
    cells = [[rows[number].get(i, "") for i in range(width)] for number in numbers]
    return _Sheet(pd.DataFrame(cells, numbers, dtype=object), faults)


def _shown(cell: Any) -> Any:
    """Return what a cell shows: None if nothing, and NaN for an error such as #DIV/0!."""
    value = cell.value
    if cell.data_type == "e":
        return np.nan
    if isinstance(value, str) and not value.strip():
        return None
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return f"{value:0{len(cell.number_format)}}"  # such as a postcode
    return value


def _choose_sheet(sheets: dict[str, _Sheet], names: Sequence[str], name: str) -> str:
    """Return the title of the sheet whose header has most of the names, and refuse a tie."""
    scores = {
        title: max(count_names(row, names) for row in sheet.rows(slice(HEAD_ROWS)))
        for title, sheet in sheets.items()
        if not sheet.cells.empty
    }
    if not scores:
        raise no_rows(name)
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise LimeReportError(
            f"The sheets {listed(best)} of {name} could each be the data. "
            "Save the right one as a file of its own."
        )
    return best[0]


def _typed(cells: "pd.Series[Any]", verbatim: bool, epoch: datetime) -> "pd.Series[Any]":
    """Give a column the one type of its cells, or else leave them as they are."""
    from openpyxl.utils.datetime import from_excel

    if any(isinstance(cell, datetime) for cell in cells):
        # A number among dates is a date that has lost its format.
        low, high = SERIAL_DATES
        cells = cells.map(
            lambda c: from_excel(c, epoch) if type(c) in (int, float) and low <= c < high else c
        ).astype(object)
    is_empty = cells.map(lambda cell: isinstance(cell, str) and is_missing(cell))
    typed = cells.mask(is_empty).infer_objects()
    return typed if typed.dtype.kind in "iufbM" and not (verbatim and is_empty.any()) else cells
