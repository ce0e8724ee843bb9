"""Turns coded values back into the columns that a model takes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.tables.values import DATE_OBJECTS


class Coder(Protocol):
    def __call__(self, values: Floats) -> Any:
        """One column of the model, from one feature's coded values."""


@dataclass(frozen=True)
class NumberCoder:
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
    dtype: Any
    seconds_per_unit: int
    spelling: str | None  # what the dates were before parsing
    respell: bool = False

    def __call__(self, values: Floats) -> Any:
        seconds = (np.rint(values) * self.seconds_per_unit).astype("timedelta64[s]")
        dates = pd.DatetimeIndex(np.datetime64(0, "s") + seconds)
        zone = getattr(self.dtype, "tz", None)
        dates = dates.tz_localize("UTC").tz_convert(zone) if zone else dates
        if not (self.respell and self.spelling):
            return dates.astype(self.dtype).array
        codes, unique = pd.factorize(dates, use_na_sentinel=False)
        distinct = pd.DatetimeIndex(unique)
        if self.spelling == DATE_OBJECTS:
            return distinct.date[codes]
        return distinct.strftime(self.spelling).array.take(codes)


@dataclass(frozen=True)
class LevelCoder:
    levels: Any  # an array in the model's dtype, with an entry for each level of the feature
    alternatives: tuple[Any, ...] = ()  # other spellings, in the same order in every column

    def __call__(self, values: Floats) -> Any:
        return self.levels.take(values.astype(np.intp))


@dataclass(frozen=True)
class Slot:
    """One column of the model. One that the model drops unread has no feature."""

    label: Hashable
    feature: int | None = None
    coder: Coder | None = None


@dataclass(frozen=True)
class Decoder:
    slots: Sequence[Slot]

    def __call__(self, values: Floats) -> pd.DataFrame:
        by_feature = np.asarray(values, np.float64, order="F").T
        if self._float_features is not None:
            labels = pd.Index([slot.label for slot in self.slots])
            return pd.DataFrame(by_feature[self._float_features].T, columns=labels, copy=False)
        index = pd.RangeIndex(len(values))
        columns = {}
        for slot in self.slots:
            column = slot.coder(by_feature[slot.feature]) if slot.coder else np.zeros(len(index))
            if pd.api.types.is_object_dtype(column.dtype):
                # Stated, or pandas would convert strings that the model only converts back.
                column = pd.Series(np.asarray(column), index, dtype=object, copy=False)
            columns[slot.label] = column
        return pd.DataFrame(columns, index, copy=False)

    @cached_property
    def _float_features(self) -> list[int] | None:
        """Where no column needs decoding, the frame is made in one piece."""
        features = [
            slot.feature
            for slot in self.slots
            if slot.feature is not None and slot.coder == NumberCoder(np.dtype(float))
        ]
        return features if len(features) == len(self.slots) else None

    def with_coders(self, change: Callable[[Coder | None], Coder | None]) -> "Decoder":
        """This decoder with other coders. It is itself where none changes."""
        slots = [replace(slot, coder=change(slot.coder)) for slot in self.slots]
        same = all(new.coder is old.coder for new, old in zip(slots, self.slots, strict=True))
        return self if same else Decoder(slots)
