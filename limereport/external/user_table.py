"""Cells of a table of explanations that a user made: runs of LIME, or SHAP values."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from limereport.arrays import Floats, Texts
from limereport.errors import LimeReportError
from limereport.names import find_name
from limereport.settings import DETECT, Reading
from limereport.sources import Source, identify
from limereport.tables.formats import read_table


@dataclass(frozen=True)
class UserTable:
    source: Source
    frame: pd.DataFrame

    @classmethod
    def read(cls, given: Any, reading: Reading = DETECT) -> Self:
        is_file = isinstance(given, str | PathLike)
        source = identify(Path(given)) if is_file else Source(type(given).__name__)
        return cls(source, read_table(given, reading))

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def column(self, *spellings: str) -> str | None:
        """The first of these that the table has."""
        found = (find_name(spelling, self.names) for spelling in spellings)
        return next((self.names[position] for position in found if position is not None), None)

    def labels(self, column: str) -> Texts:
        """As text. Every line must have one."""
        self.refuse(column, self.frame[column].isna(), "Fill it in, or remove the line.")
        return np.array([_as_label(cell) for cell in self.frame[column]], object)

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
            content = "empty" if np.all(pd.isna(cell)) else repr(_as_label(cell)[:60])
            raise LimeReportError(
                f"In {self.source.name}, {column!r} is {content} on data line "
                f"{position + 1:,}. {remedy}"
            )


def _as_label(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
