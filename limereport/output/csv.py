"""The results' tables as CSV files that a spreadsheet opens as data."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from limereport.results.results import TABLES, Results
from limereport.results.tables import Table

# The file for each field that may hold a table: `row_table` is written to rows.csv.
TABLE_FILES = {field: f"{field.removesuffix('_table')}s.csv" for field in TABLES}
# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?\d+\.?\d*(e[-+]?\d+)?\Z)\s*[=+\-@\t\r]")
# These hold whole numbers, and are floats only because some lines have none.
_WHOLE = ("pick_rank", "similar_row", "rank")
_CHUNK_LINES = 10_000


def tables_of(results: Results) -> dict[str, Table]:
    """The tables that the results hold, by file name."""
    tables = {name: getattr(results, field) for field, name in TABLE_FILES.items()}
    return {name: table for name, table in tables.items() if table is not None}


def render_csv(table: Table) -> Iterator[bytes]:
    """Yield it in chunks, so that a big table is never held as text."""
    columns = {name: column for name, column in table if column is not None}
    # Without the byte order mark, Excel reads UTF-8 in the system's code page.
    yield codecs.BOM_UTF8 + _lines([columns])
    for start in range(0, len(table.row), _CHUNK_LINES):
        cells = (_cells(name, own[start:][:_CHUNK_LINES]) for name, own in columns.items())
        yield _lines(zip(*cells, strict=True))


def _lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _cells(name: str, column: Any) -> Iterable[Any]:
    if column.dtype.kind == "f":
        known = np.isfinite(column)
        numbers = np.where(known, column, 0).astype(int if name in _WHOLE else float)
        return list(np.where(known, numbers, np.array(None)))
    values = column.tolist()
    if column.dtype.kind in "ib":
        return list(values)
    return map({text: _guarded(text) for text in set(values)}.__getitem__, values)


def _guarded(text: str) -> str:
    # Some Python versions leave a lone carriage return unquoted, which would split the line.
    return re.sub("\r\n?", "\n", f"'{text}" if _FORMULA.match(text) else text)
