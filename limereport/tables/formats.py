"""Opens a table from a file of any supported format, or from memory."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError, cause
from limereport.models.schema import Expectation
from limereport.names import listed
from limereport.settings import DETECT, Reading
from limereport.sources import EXCEL, JSON_LINES, PARQUET, Source, identify, require
from limereport.tables.delimited import open_delimited
from limereport.tables.header import HEAD_ROWS, find_top, is_blank, names_in
from limereport.tables.limits import check_size
from limereport.tables.numerals import MARKS, is_missing
from limereport.tables.table import Cells, Table, as_text, header_labels, no_rows
from limereport.tables.text_file import UNPACKERS, json_lines
from limereport.tables.values import RawColumn, interpret

_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".feather", ".npy", ".npz", ".pkl", ".joblib", ".zst"}


def open_table(given: Any, names: Sequence[str], reading: Reading) -> Table:
    """Open a path, frame or array. The header of a file is found by any of `names`."""
    if not isinstance(given, str | PathLike):
        return _from_frame(_to_pandas(given), Source(type(given).__name__))
    path = Path(given)
    packed = path.suffix.lower() in UNPACKERS
    suffix = Path(path.stem if packed else path.name).suffix.lower()
    if suffix in PARQUET:
        return _open_parquet(path)
    if suffix in EXCEL:
        return _open_excel(path, names, reading)
    if suffix in JSON_LINES:
        return _open_json_lines(path, reading)
    if suffix in _OTHER_FORMATS:
        raise LimeReportError(
            f"{path.name} is not in a format that is read as data. "
            "Save the table as CSV, Parquet, .xlsx or JSON Lines."
        )
    return open_delimited(path, names, reading)


@contextmanager
def _reading(path: Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except LimeReportError:
        raise
    except Exception as error:
        raise LimeReportError(
            f"Cannot read {path.name} as {format_name} ({cause(error)}). Export it again."
        ) from error


def _to_pandas(given: Any) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, np.ndarray) and (given.ndim == 2 or given.dtype.names):
        return pd.DataFrame(given).infer_objects()
    if type(given).__module__.startswith("polars") and hasattr(given, "get_columns"):
        require("pyarrow", "A Polars frame")
        return pd.DataFrame(given.to_pandas())
    shape = f" of shape {given.shape}" if hasattr(given, "shape") else ""
    raise LimeReportError(
        f"The data is a {type(given).__name__}{shape}. Give a path, a pandas or Polars DataFrame, "
        "or a NumPy array with two dimensions."
    )


def _from_frame(frame: pd.DataFrame, source: Source) -> Table:
    if frame.empty:
        raise no_rows(source.name)
    check_size(source.name, *frame.shape)
    labels: list[Any] = list(frame.columns)
    headed = labels != list(range(len(labels)))
    # A named index may be the ID column.
    index_names: list[Any] = [
        name for name in frame.index.names if name is not None and name not in labels
    ]
    cells = frame.set_axis(range(len(labels)), axis=1).reset_index(drop=True)
    for name in index_names if headed else ():
        cells[cells.shape[1]] = frame.index.get_level_values(name)
    index = len(labels) if headed and index_names else None
    labels += index_names if headed else []
    head = cells.head(HEAD_ROWS)
    return Table(source, labels, headed, True, head, lambda *_: Cells(cells), index_from=index)


def _open_parquet(path: Path) -> Table:
    source = identify(path)
    parquet = require("pyarrow.parquet", "A Parquet file")
    with _reading(path, "Parquet"):
        metadata = parquet.read_metadata(path)
        check_size(path.name, metadata.num_rows, metadata.num_columns)
        return _from_frame(pd.read_parquet(path), source)


def _open_json_lines(path: Path, reading: Reading) -> Table:
    source = identify(path)
    lines = json_lines(path, reading)
    check_size(path.name, len(lines), 1)
    records = []
    for number, line in lines.items():
        with _reading(path, f"JSON Lines at line {number:,}"):
            record = json.loads(line)
            if not isinstance(record, dict):
                raise ValueError("each line should be one object")
            records.append(record)
    return _from_frame(pd.DataFrame(records), source)


def _open_excel(path: Path, names: Sequence[str], reading: Reading) -> Table:
    source = identify(path)
    require("openpyxl", "An Excel file")
    with _reading(path, "an Excel workbook"):
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    sheets = {title: _without_blank_rows(sheet) for title, sheet in sheets.items()}
    title = _choose_sheet(sheets, names, path.name)
    top = find_top(_top_rows(sheets[title]), names)
    body = sheets[title].iloc[top.first_row :].reset_index(drop=True)
    if body.empty:
        raise no_rows(path.name)
    check_size(path.name, *body.shape)

    def read(used: Collection[int], verbatim: Collection[int]) -> Cells:
        columns = {i: _excel_column(body[i], i in verbatim) for i in used}
        return Cells(pd.DataFrame(dict(body.items()) | columns), MARKS.get(reading.decimal or ""))

    notes = top.notes(path.name)
    if len(sheets) > 1:
        notes.append(f"Read the sheet {title!r} of {path.name}.")
    labels = header_labels(top.header, body.shape[1])
    return Table(source, labels, bool(top.header), False, body.head(HEAD_ROWS), read, notes)


def _without_blank_rows(sheet: pd.DataFrame) -> pd.DataFrame:
    return sheet.loc[[not is_blank(list(map(str, row))) for row in sheet.to_numpy()]]


def _top_rows(sheet: pd.DataFrame) -> list[list[str]]:
    return [list(map(as_text, row)) for row in sheet.head(HEAD_ROWS).to_numpy()]


def _choose_sheet(sheets: dict[str, pd.DataFrame], names: Sequence[str], name: str) -> str:
    scores = {
        title: max(names_in(row, names) for row in _top_rows(sheet))
        for title, sheet in sheets.items()
        if not sheet.empty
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


def _excel_column(cells: "pd.Series[Any]", verbatim: bool) -> "pd.Series[Any]":
    """A typed column where all its cells have one type, and otherwise the cells as they are."""
    gaps = cells.map(lambda cell: isinstance(cell, str) and is_missing(cell))
    typed = cells.mask(gaps).infer_objects()
    if typed.dtype.kind in "iufbM" and not (verbatim and gaps.any()):
        return typed
    return cells


def read_table(source: Any, reading: Reading = DETECT) -> pd.DataFrame:
    """A path or frame as a DataFrame.

    A column of only numbers and gaps is numeric. Any other keeps its text, without padding, and
    only its empty cells are missing.
    """
    table = open_table(source, (), reading)
    names = [str(label).strip() for label in table.labels]
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise LimeReportError(
            f"{table.source.name} has several columns named {listed(repeated)}. Rename them."
        )
    cells = table.read(range(len(names)), ())
    if table.typed:
        return cells.frame.set_axis(names, axis=1)
    columns = {}
    for position, name in enumerate(names):
        raw = RawColumn(
            cells.frame[position], name, table.source.name, False, cells.decimal, reading
        )
        values = interpret(raw, Expectation(categorical=True))
        if not (name == f"Unnamed: {position}" and values.series.isna().all()):
            columns[name] = values.series.astype(object) if values.is_text else values.series
    return pd.DataFrame(columns).infer_objects()
