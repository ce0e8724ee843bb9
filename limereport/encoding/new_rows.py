"""Codes a frame of new rows as the training rows were coded, without reading both again.

It takes only cells that it can give back to the model unchanged. Any other rows, such as those
with a new level, must be read together with the training rows by `matching.prepare`.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats
from limereport.encoding.decoder import Coder, Decoder, ModelColumn, NumberCoder
from limereport.encoding.prepared import Feature
from limereport.tables.literals import EXACT_INTEGERS

_Series = Sequence["pd.Series[Any]"]


class _UnfamiliarError(Exception):
    """Some cell is not like those of the training rows."""


class RowEncoder:
    """Turns a frame into coded rows, which reverses a `Decoder`."""

    def __init__(self, features: Sequence[Feature], decoder: Decoder) -> None:
        self._readers: list[tuple[Sequence[Hashable], Callable[[_Series], Floats]]] = []
        for position, feature in enumerate(features):
            columns = columns_of(decoder, position)
            names = [feature.name] if len(columns) == 1 else [column.label for column in columns]
            self._readers.append((names, _reader(feature, columns)))

    def __call__(self, frame: pd.DataFrame) -> Floats | None:
        """Return (rows, features) codes, or None if a cell is unlike those of training."""
        if not (frame.columns.is_unique and len(frame)):
            return None
        columns, values = dict(frame.items()), np.empty((len(frame), len(self._readers)))
        try:
            for position, (names, read) in enumerate(self._readers):
                values[:, position] = read([columns[name] for name in names])
        except (KeyError, _UnfamiliarError):
            return None
        return values


def columns_of(decoder: Decoder, feature: int) -> list[ModelColumn]:
    """Return the model's columns for one feature. One-hot columns are several."""
    return [column for column in decoder.columns if column.feature == feature]


def _reader(feature: Feature, columns: Sequence[ModelColumn]) -> Callable[[_Series], Floats]:
    coders = [column.coder for column in columns if column.coder]
    if feature.kind != "category":
        return partial(_read_numbers, coders[0], feature)
    codes = np.arange(len(feature.levels), dtype=float)
    cells = zip(*(pd.Series(coder(codes)).tolist() for coder in coders), strict=True)
    by_cells = {_key(line): code for code, line in zip(codes, cells, strict=True)}
    # A booster is given NaN for a level that it has never seen, but that is no missing value.
    if feature.missing_level is None:
        by_cells.pop((None,), None)
    return partial(_read_levels, by_cells)


def _key(cells: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(None if pd.isna(cell) else cell for cell in cells)


def _read_levels(by_cells: dict[tuple[Any, ...], float], columns: _Series) -> Floats:
    lines = list(zip(*(column.tolist() for column in columns), strict=True))
    try:
        codes = {line: by_cells[_key(line)] for line in set(lines)}
    except TypeError:  # A cell is a list or the like.
        raise _UnfamiliarError from None
    return np.fromiter(map(codes.__getitem__, lines), float, len(lines))


def _read_numbers(coder: Coder, feature: Feature, columns: _Series) -> Floats:
    (cells,) = columns
    if feature.kind == "date":
        moments = pd.to_datetime(cells, errors="coerce", utc=True) - pd.Timestamp(0, tz="UTC")
        values = moments.dt.total_seconds().to_numpy() / feature.seconds_per_unit
        is_same = pd.Series(coder(values), cells.index).astype(object).equals(cells.astype(object))
    elif isinstance(coder, NumberCoder) and cells.dtype.kind in "iuf":
        is_plain = isinstance(cells.dtype, np.dtype)
        values = cells.to_numpy(float) if is_plain else cells.to_numpy(float, na_value=np.nan)
        is_same = cells.dtype == coder.dtype == float or _round_trips(coder, values)
    else:
        is_same = False
    if not is_same:
        raise _UnfamiliarError
    return values


def _round_trips(coder: NumberCoder, values: Floats) -> bool:
    """Tell whether the training rows' dtype holds these numbers exactly."""
    with np.errstate(invalid="ignore", over="ignore"):
        stored = coder(values)
    back = stored if isinstance(stored, np.ndarray) else stored.to_numpy(float, na_value=np.nan)
    is_same = (back == values) & (np.abs(values) < EXACT_INTEGERS)
    return bool((is_same | (np.isnan(back) & np.isnan(values))).all())
