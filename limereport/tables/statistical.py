"""Reads the files of SAS, SPSS and Stata.

pandas and pyreadstat read these files differently, and a model may have been trained on either
result. So each reader also offers the other ways in which a column could have been read.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.sources import require
from limereport.tables.cells import Variants

FileContent = tuple[pd.DataFrame, Variants]


def read_sas(path: Path, encoding: str | None) -> FileContent:
    with pd.read_sas(path, encoding=encoding or "infer", iterator=True) as reader:
        return _with_text_variants(reader.read(), vars(reader)["encoding"])


def read_sas_transport(path: Path, encoding: str | None) -> FileContent:
    # pandas reads every 0 in this format as 5e-79.
    frame = require("pyreadstat", "A SAS transport file").read_xport(path, encoding=encoding)[0]
    return _with_text_variants(frame, encoding or "utf-8")


def read_spss(path: Path, _encoding: str | None) -> FileContent:
    return _with_code_variants(partial(pd.read_spss, path))


def read_stata(path: Path, _encoding: str | None) -> FileContent:
    return _with_code_variants(partial(pd.read_stata, path))


def _with_text_variants(frame: pd.DataFrame, encoding: str) -> FileContent:
    """Read blank text as missing, as SAS does. pyreadstat gives "", and pandas may give bytes."""
    frame = frame.mask(frame.eq(""), np.nan)

    def variants(position: int) -> dict[str, Any]:
        cells = frame.iloc[:, position]
        if cells.dtype.kind != "O" or pd.api.types.infer_dtype(cells) != "string":
            return {}
        return {
            "its blank text as empty strings": cells.fillna(""),
            "its text as bytes": cells.str.encode(encoding),
        }

    return frame, variants


def _with_code_variants(read: Callable[..., Any]) -> FileContent:
    """Read value labels, as pandas does. pyreadstat gives the codes that they stand for."""
    frame, read_codes = read(), cache(partial(read, convert_categoricals=False))

    def variants(position: int) -> dict[str, Any]:
        if frame.dtypes.iloc[position] != "category":
            return {}
        return {"its codes in place of their labels": read_codes().iloc[:, position]}

    return frame, variants
