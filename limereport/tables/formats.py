"""Opens a table from a file of any supported format, or from memory."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError
from limereport.settings import Reading
from limereport.sources import EXCEL, JSON_LINES, TYPED_FORMATS, Source, identify, require
from limereport.tables import statistical
from limereport.tables.cells import (
    Cells,
    OpenedTable,
    Quoter,
    Variants,
    check_size,
    may_be_rounded,
    no_rows,
)
from limereport.tables.delimited import open_delimited
from limereport.tables.lines import UNPACKERS, json_lines
from limereport.tables.margins import HEAD_ROWS
from limereport.tables.workbook import open_workbook

_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".npy", ".npz", ".pkl", ".joblib", ".zst"}


def open_table(given: Any, names: Sequence[str], reading: Reading) -> OpenedTable:
    """Open a path, frame or array. The header of a file is found by any of `names`."""
    if isinstance(given, str | PathLike):
        table = _open_file(Path(given), names, reading)
    elif type(given).__module__.startswith("polars") and hasattr(given, "get_columns"):
        require("pyarrow", "A Polars frame")
        table = _from_frame(given.to_pandas(), Source(type(given).__name__))
        table = replace(table, polars_dtypes=dict(given.schema))
    else:
        table = _from_frame(_to_pandas(given), Source(type(given).__name__))
    return _number_repeats(table, names)


def _open_file(path: Path, names: Sequence[str], reading: Reading) -> OpenedTable:
    packed = path.suffix.lower() in UNPACKERS
    suffix = Path(path.stem if packed else path.name).suffix.lower()
    if suffix in TYPED_FORMATS:
        return _open_typed(path, TYPED_FORMATS[suffix], reading)
    if suffix in EXCEL:
        return open_workbook(path, names, reading)
    if suffix in JSON_LINES:
        return _open_json_lines(path, reading)
    if suffix in _OTHER_FORMATS:
        raise LimeReportError(
            f"{path.name} is not in a format that is read as data. "
            "Save the table as CSV, Parquet, .xlsx or JSON Lines."
        )
    return open_delimited(path, names, reading)


def _read_parquet(path: Path, _encoding: str | None) -> tuple[pd.DataFrame, None]:
    metadata = require("pyarrow.parquet", "A Parquet file").read_metadata(path)
    check_size(path.name, metadata.num_rows, metadata.num_columns)
    return pd.read_parquet(path), None


# Each format has the library that it needs, and a reader that takes a path and --encoding.
_READERS: dict[str, tuple[str, Callable[[Path, str | None], tuple[Any, Variants | None]]]] = {
    "Parquet": ("pyarrow", _read_parquet),
    "Feather": ("pyarrow", lambda path, _: (pd.read_feather(path), None)),
    "Stata": ("pandas", statistical.read_stata),
    "SAS": ("pandas", statistical.read_sas),
    "SAS transport": ("pyreadstat", statistical.read_sas_transport),
    "SPSS": ("pyreadstat", statistical.read_spss),
}


def _open_typed(path: Path, format_name: str, reading: Reading) -> OpenedTable:
    source = identify(path)
    library, read = _READERS[format_name]
    require(library, f"A {format_name} file")
    with Quoter(reading).reading(path.name, format_name):
        frame, variants = read(path, reading.encoding)
        return replace(_from_frame(frame, source), variants=variants)


def _open_json_lines(path: Path, reading: Reading) -> OpenedTable:
    source = identify(path)
    lines = json_lines(path, reading)
    check_size(path.name, len(lines), 1)
    records = []
    for number, line in lines.items():
        with Quoter(reading).reading(path.name, f"JSON Lines at line {number:,}"):
            record = json.loads(line)
            if not isinstance(record, dict):
                raise ValueError("each line should be one object")
            records.append(record)
    frame = pd.DataFrame(records)
    # A null makes pandas hold integers as floats, which round the long ones.
    for name in frame.columns[[may_be_rounded(column) for _, column in frame.items()]]:
        frame[name] = pd.Series([record.get(name) for record in records], dtype=object)
    return _from_frame(frame, source)


def _to_pandas(given: Any) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, np.ndarray) and (given.ndim == 2 or given.dtype.names):
        return pd.DataFrame(given).infer_objects()
    shape = f" of shape {given.shape}" if hasattr(given, "shape") else ""
    raise LimeReportError(
        f"The data is a {type(given).__name__}{shape}. Give a path, a pandas or Polars DataFrame, "
        "or a NumPy array with two dimensions."
    )


def _from_frame(frame: pd.DataFrame, source: Source) -> OpenedTable:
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
    return OpenedTable(
        source, labels, headed, True, head, lambda *_: Cells(cells), index_from=index
    )


def _number_repeats(table: OpenedTable, names: Sequence[str]) -> OpenedTable:
    """Call a second column "a" "a.1", as pandas does, if it is a copy or the model knows it so."""
    own = table.names
    counts = Counter(own)
    repeated = [position for position, name in enumerate(own) if counts[name] > 1]
    if not repeated:
        return table
    frame = table.read(repeated, repeated).frame[repeated].astype(object)
    labels, copies = list(table.labels), set()
    for position in repeated:
        name = own[position]
        earlier = own[:position].count(name)
        is_copy = frame[position].equals(frame[own.index(name)])
        label = f"{name}.{earlier}"
        if earlier and label not in counts and (is_copy or label in names):
            labels[position] = label
            copies |= {position} if is_copy else set()
    return replace(table, labels=labels, copies=frozenset(copies))
