"""The results' tables as CSV files that a spreadsheet opens as data."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from limereport.common.names import escape_formula
from limereport.results.results import TABLES, Results

# Each column with its name. A stored table is one, with None for a column that does not apply.
CsvTable = Iterable[tuple[str, Any]]
# The file for each field that may hold a table: `row_table` is written to rows.csv.
TABLE_FILES = {
    field: f"{field.removesuffix('_table')}s.csv" for field in (*TABLES, "group_gap_table")
}
_NEEDS_QUOTES = re.compile('[,"\r\n]')
# These hold whole numbers, and are floats only because some lines have none.
_WHOLE = ("pick_rank", "similar_row", "rank")
_CHUNK_LINES = 10_000  # a few megabytes of text


def tables_of(results: Results) -> dict[str, CsvTable]:
    """Return the tables that the results hold, by file name."""
    tables = {name: getattr(results, field) for field, name in TABLE_FILES.items()}
    if notices := results.notice_columns:
        tables[TABLE_FILES["notice_table"]] = notices.items()
    return {name: table for name, table in tables.items() if table is not None}


def render_csv(table: CsvTable) -> Iterator[bytes]:
    """Yield the file in chunks, so that a big table is never held as text."""
    columns = {name: column for name, column in table if column is not None}
    # Without the byte order mark, Excel reads UTF-8 in the system's code page.
    yield codecs.BOM_UTF8 + _lines([map(_as_cell, columns)])
    for start in range(0, max(map(len, columns.values())), _CHUNK_LINES):
        cells = (_cells(name, column[start:][:_CHUNK_LINES]) for name, column in columns.items())
        yield _lines(zip(*cells, strict=True))


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    return ("\n".join(map(",".join, rows)) + "\n").encode()


def _cells(name: str, column: Any) -> Iterable[str]:
    """Spell a column's cells. A number that is not known is blank."""
    if column.dtype.kind == "f":
        known = np.isfinite(column)
        numbers = np.where(known, column, 0).astype(int if name in _WHOLE else float)
        # msgspec spells numbers several times as fast as Python does.
        listed = msgspec.json.encode(np.where(known, numbers, np.array(None)).tolist())
        return listed[1:-1].replace(b"null", b"").decode().split(",")
    values = column.tolist()
    spell = str if column.dtype.kind in "ib" else _as_cell
    return map({value: spell(value) for value in set(values)}.__getitem__, values)


def _as_cell(text: str) -> str:
    text = escape_formula(text)
    if not _NEEDS_QUOTES.search(text):
        return text
    return '"' + re.sub("\r\n?", "\n", text).replace('"', '""') + '"'
