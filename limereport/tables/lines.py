"""Finds the line of its file on which each row of data starts."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from limereport.errors import LimeReportError
from limereport.settings import DETECT, Reading
from limereport.sources import EXCEL, JSON_LINES, PARQUET
from limereport.tables.header import HEAD_ROWS, find_named_header
from limereport.tables.text_file import UNPACKERS, json_lines, open_text


def row_lines(
    path: Path, header: Sequence[str], n_rows: int, reading: Reading = DETECT
) -> list[int]:
    """Counted from 1."""
    suffix = path.suffix.lower()
    if suffix in (*PARQUET, *EXCEL, *UNPACKERS):
        raise LimeReportError(
            f"{path.name} has no lines to point at. Leave out --data and read rows.csv, or "
            "analyse a plain CSV file."
        )
    if suffix in JSON_LINES:
        return list(json_lines(path, reading))
    text, _ = open_text(path, reading)
    lines = [record.line for record in text.records()]
    # Nothing may follow the data, so its rows are the last ones.
    first_row = len(lines) - n_rows
    top = [record.cells for record in islice(text.records(), HEAD_ROWS)]
    named = find_named_header(top, header) if top else None
    if first_row < 0 or named not in (None, first_row - 1):
        raise LimeReportError(
            f"{text.name} does not have the {n_rows:,} rows that were analysed. "
            "Name the file that the report was made from."
        )
    return lines[first_row:]
