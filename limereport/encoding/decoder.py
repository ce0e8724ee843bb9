"""Turns coded values back into the columns that a model takes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats

# Makes one column of the model from one feature's coded values.
Coder = Callable[[Floats], Any]


@dataclass(frozen=True)
class NumberCoder:
    """Gives numbers in the dtype of their column."""

    dtype: Any

    def __call__(self, values: Floats) -> Any:
        storage = np.dtype(getattr(self.dtype, "numpy_dtype", self.dtype))
        if storage.kind in "iu":
            info = np.iinfo(storage)
            # The largest 64-bit integer rounds up as a float, and would overflow.
            values = np.clip(np.rint(values), info.min, np.nextafter(info.max + 1.0, 0) // 1)
        if isinstance(self.dtype, np.dtype):
            return values.astype(self.dtype)
        return pd.array(values, dtype="Float64").astype(self.dtype)


@dataclass(frozen=True)
class DateCoder:
    """Gives dates in a datetime dtype, as Python's objects, or as text in a format."""

    dtype: Any
    seconds_per_unit: int
    zone: tzinfo | None
    spelling: str = "datetime64"  # or "date", "datetime", or a format for strftime

    def __call__(self, values: Floats) -> Any:
        seconds = (np.rint(values) * self.seconds_per_unit).astype("timedelta64[s]")
        dates = pd.DatetimeIndex(np.datetime64(0, "s") + seconds)
        dates = dates.tz_localize("UTC").tz_convert(self.zone) if self.zone else dates
        if self.spelling == "datetime64":
            return dates.astype(self.dtype).array
        codes, unique = pd.factorize(dates)
        distinct = pd.DatetimeIndex(unique)
        if self.spelling in ("date", "datetime"):
            objects = distinct.date if self.spelling == "date" else distinct.astype(object)
            return np.array([*objects, None], object)[codes]
        texts = pd.Series([*distinct.strftime(self.spelling), None], dtype=self.dtype)
        return texts.array.take(codes)


@dataclass(frozen=True)
class ExactCoder:
    """Gives the original cell for each value of the data, and leaves other values to `other`."""

    keys: Floats  # the coded values of the data, ascending
    cells: Any  # an array in the model's dtype, with an entry for each key
    other: Coder

    def __call__(self, values: Floats) -> Any:
        places = np.searchsorted(self.keys, values).clip(max=len(self.keys) - 1)
        is_real = self.keys[places] == values
        column = self.other(values).copy()
        column[is_real] = self.cells.take(places[is_real])
        return column


@dataclass(frozen=True)
class LevelCoder:
    """Gives the level at each position."""

    levels: Any  # an array in the model's dtype, with an entry for each level of the feature

    def __call__(self, values: Floats) -> Any:
        return self.levels.take(values.astype(np.intp))


@dataclass(frozen=True)
class ModelColumn:
    """Describes one column of the model. One that the model drops unread has no feature."""

    label: Hashable
    feature: int | None = None
    coder: Coder | None = None


@dataclass(frozen=True)
class Decoder:
    """Makes the model's frame from coded rows."""

    columns: Sequence[ModelColumn]

    def __call__(self, values: Floats) -> pd.DataFrame:
        by_feature = np.asarray(values, np.float64, order="F").T
        if self._float_features is not None:
            labels = pd.Index([column.label for column in self.columns])
            return pd.DataFrame(by_feature[self._float_features].T, columns=labels, copy=False)
        index = pd.RangeIndex(len(values))
        cells = {}
        for column in self.columns:
            array = (
                column.coder(by_feature[column.feature]) if column.coder else np.zeros(len(index))
            )
            if pd.api.types.is_object_dtype(array.dtype):
                # Stated, or pandas would convert strings that the model only converts back.
                array = pd.Series(np.asarray(array), index, dtype=object, copy=False)
            cells[column.label] = array
        return pd.DataFrame(cells, index, copy=False)

    @cached_property
    def _float_features(self) -> list[int] | None:
        """Each column's feature, if all are plain floats. The frame is then made in one piece."""
        features = [
            column.feature
            for column in self.columns
            if column.feature is not None and column.coder == NumberCoder(np.dtype(float))
        ]
        return features if len(features) == len(self.columns) else None
