"""Opens a table from a file of any supported format, or from memory."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.sources import EXCEL, JSON_LINES, TYPED_FORMATS, Source, identify, require
from limereport.errors import LimeReportError
from limereport.options.settings import Reading
from limereport.tables.cells import Cells, OpenedTable, Quoter, check_size, may_be_rounded, no_rows
from limereport.tables.delimited import open_delimited
from limereport.tables.lines import UNPACKERS, json_lines
from limereport.tables.margins import HEAD_ROWS
from limereport.tables.workbook import open_workbook

_UNREAD_FORMATS = {".xls", ".xlsb", ".ods", ".npy", ".npz", ".pkl", ".joblib", ".zst"}
_LIBRARIES = {
    "Parquet": "pyarrow",
    "Feather": "pyarrow",
    "SAS transport": "pyreadstat",
    "SPSS": "pyreadstat",
}


def open_table(given: Any, names: Sequence[str], reading: Reading) -> OpenedTable:
    """Open a path, frame or array. The header of a file is found by any of `names`."""
    source = Source(type(given).__name__)
    if isinstance(given, str | PathLike):
        table = _open_file(Path(given), names, reading)
    elif isinstance(given, pd.DataFrame):
        table = _from_frame(given, source)
    elif isinstance(given, np.ndarray) and (given.ndim == 2 or given.dtype.names):
        table = _from_frame(pd.DataFrame(given).infer_objects(), source)
    elif type(given).__module__.startswith("polars") and hasattr(given, "get_columns"):
        require("pyarrow", "A Polars frame")
        table = replace(_from_frame(given.to_pandas(), source), polars_dtypes=dict(given.schema))
    else:
        shape = f" of shape {given.shape}" if hasattr(given, "shape") else ""
        raise LimeReportError(
            f"The data is a {source.name}{shape}. Give a path, a pandas or Polars DataFrame, "
            "or a NumPy array with two dimensions."
        )
    return _number_repeated_names(table, names)


def _open_file(path: Path, names: Sequence[str], reading: Reading) -> OpenedTable:
    is_packed = path.suffix.lower() in UNPACKERS
    suffix = Path(path.stem if is_packed else path.name).suffix.lower()
    if suffix in TYPED_FORMATS:
        source, format_name = identify(path), TYPED_FORMATS[suffix]
        require(_LIBRARIES.get(format_name, "pandas"), f"A {format_name} file")
        with Quoter(reading).reading(path.name, format_name):
            frame, variants = _read_typed(path, format_name, reading.encoding)
            return replace(_from_frame(frame, source), variants=variants)
    if suffix in EXCEL:
        return open_workbook(path, names, reading)
    if suffix in JSON_LINES:
        return _open_json_lines(path, reading)
    if suffix in _UNREAD_FORMATS:
        raise LimeReportError(
            f"{path.name} is not in a format that is read as data. "
            "Save the table as CSV, Parquet, .xlsx or JSON Lines."
        )
    return open_delimited(path, names, reading)


def _read_typed(path: Path, format_name: str, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    """Return the cells of a file that stores their types, and its `OpenedTable.variants`."""
    if format_name == "Parquet":
        metadata = require("pyarrow.parquet", "A Parquet file").read_metadata(path)
        check_size(path.name, metadata.num_rows, metadata.num_columns)
        return pd.read_parquet(path), None
    if format_name == "Feather":
        return pd.read_feather(path), None
    if format_name in ("SPSS", "Stata"):
        read: Callable[..., Any] = pd.read_spss if format_name == "SPSS" else pd.read_stata
        frame = read(path)
        codes = read(path, convert_categoricals=False) if "category" in [*frame.dtypes] else frame
        return frame, partial(_code_variants, frame, codes)
    if format_name == "SAS":
        with pd.read_sas(path, encoding=encoding or "infer", iterator=True) as reader:
            frame, encoding = reader.read(), vars(reader)["encoding"]
    else:  # pandas reads every 0 in a transport file as 5e-79.
        frame = require("pyreadstat", "A SAS file").read_xport(path, encoding=encoding)[0]
    frame = frame.mask(frame.eq(""), np.nan)
    return frame, partial(_text_variants, frame, encoding or "utf-8")


def _code_variants(labels: pd.DataFrame, codes: pd.DataFrame, position: int) -> dict[str, Any]:
    """Return a labelled SPSS or Stata column as pyreadstat reads it: as codes, and not labels."""
    is_labelled = labels.dtypes.iloc[position] == "category"
    return {"its codes in place of their labels": codes.iloc[:, position]} if is_labelled else {}


def _text_variants(frame: pd.DataFrame, encoding: str, position: int) -> dict[str, Any]:
    """Return SAS text as pyreadstat reads it, with "" if missing, and as pandas may, in bytes."""
    cells = frame.iloc[:, position]
    if cells.dtype.kind != "O" or pd.api.types.infer_dtype(cells) != "string":
        return {}
    return {
        "its blank text as empty strings": cells.fillna(""),
        "its text as bytes": cells.str.encode(encoding),
    }


def _open_json_lines(path: Path, reading: Reading) -> OpenedTable:
    source, lines = identify(path), json_lines(path, reading)
    check_size(path.name, len(lines), 1)
    records = []
    for number, line in lines.items():
        with Quoter(reading).reading(path.name, f"JSON Lines at line {number:,}"):
            records.append(json.loads(line))
            if not isinstance(records[-1], dict):
                raise ValueError("each line should be one object")
    frame = pd.DataFrame(records)
    for name in frame.columns[[may_be_rounded(column) for _, column in frame.items()]]:
        frame[name] = pd.Series([record.get(name) for record in records], dtype=object)
    return _from_frame(frame, source)


def _from_frame(frame: pd.DataFrame, source: Source) -> OpenedTable:
    """Open a frame. A named index becomes a last column, since it may hold the ids."""
    if frame.empty:
        raise no_rows(source.name)
    check_size(source.name, *frame.shape)
    labels, width = list[Any](frame.columns), frame.shape[1]
    has_header = labels != list(range(width))
    cells = frame.set_axis(range(width), axis=1).reset_index(drop=True)
    for name in list[Any](frame.index.names):
        if has_header and name is not None and name not in labels:
            cells[len(labels)] = frame.index.get_level_values(name)
            labels.append(name)
    head = cells.head(HEAD_ROWS)
    return OpenedTable(
        source, labels, has_header, True, head, lambda *_: Cells(cells), index_from=width
    )


def _number_repeated_names(table: OpenedTable, known: Sequence[str]) -> OpenedTable:
    """Call a second column "a" "a.1", as pandas does, if it is a copy or that name is `known`."""
    names = table.names
    counts = Counter(names)
    repeated = [position for position, name in enumerate(names) if counts[name] > 1]
    if not repeated:
        return table
    frame = table.read(repeated, repeated).frame[repeated].astype(object)
    labels, copies = list(table.labels), set()
    for position in repeated:
        name = names[position]
        earlier = names[:position].count(name)
        is_copy = frame[position].equals(frame[names.index(name)])
        label = f"{name}.{earlier}"
        if earlier and label not in counts and (is_copy or label in known):
            labels[position] = label
            copies |= {position} if is_copy else set()
    return replace(table, labels=labels, copies=frozenset(copies))
