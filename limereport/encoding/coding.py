"""Codes one column of the data and the training table as a feature."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.encoding.decoder import Coder, DateCoder, LevelCoder, NumberCoder
from limereport.encoding.prepared import Feature
from limereport.errors import LimeReportError
from limereport.models.schema import Expectation
from limereport.tables.numerals import MISSING_WORDS
from limereport.tables.table import as_text
from limereport.tables.values import RawColumn, Values, as_words, interpret, tidy

_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Coded:
    """A feature, its values in the rows of all tables, and a coder for each column it fills."""

    feature: Feature
    values: Any
    coders: dict[int, Coder]  # by position among the model's columns
    is_flag: bool = False  # holds only 0 and 1, and is coded as such


def code_column(
    position: int, parts: Sequence[RawColumn], expected: Expectation, categorical: bool
) -> Coded:
    """Code the same column of each table. `categorical` is the user's word that it is."""
    asked = Expectation(categorical=True, tentative=True)
    typed = _interpret_alike(
        parts, asked if categorical and expected == Expectation() else expected
    )
    series = _joined([values.series for values in typed])
    name, kind = parts[0].name, series.dtype.kind
    if series.isna().all():
        parts[0].notes.append(f"{parts[0].where} is empty.")
    stated = categorical or (expected.categorical and not expected.tentative)
    if kind == "M" and not stated:
        spelling = next((values.date_spelling for values in typed if values.date_spelling), None)
        return _code_dates(position, parts[0], series, spelling)
    if kind in "iuf" and not stated:
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        if not _is_binary(numbers):
            whole = kind != "f" or _is_whole(numbers)
            feature = Feature(name, "whole" if whole else "number", limits=_limits(series.dtype))
            return Coded(feature, numbers, {position: NumberCoder(series.dtype)})

    codes, distinct = _sorted_levels(series)
    levels = distinct.tolist()
    missing = len(levels) - 1 if pd.isna(levels[-1]) else None
    feature = Feature(name, "category", show_levels(levels), missing)
    hidden = typed[0].is_text and (expected.levels is None or expected.tentative)
    spellings = (
        _spellings(levels, parts, expected) if hidden and not expected.native else [distinct]
    )
    arrays = [_model_levels(spelling, parts, expected) for spelling in spellings]
    coder = LevelCoder(arrays[0], tuple(arrays[1:]))
    is_flag = kind in "iufb" and not stated and missing is None
    return Coded(feature, codes, {position: coder}, is_flag and levels in ([0, 1], [0]))


def _interpret_alike(parts: Sequence[RawColumn], expected: Expectation) -> list[Values]:
    typed = [interpret(part, expected) for part in parts]
    if any(values.is_text for values in typed):
        # Codes such as 1, 2 and A look like numbers in a table that lacks the A.
        return [
            values if values.is_text else as_words(part)
            for part, values in zip(parts, typed, strict=True)
        ]
    dated = {values.series.dtype.kind == "M" for values in typed if values.series.notna().any()}
    if len(dated) > 1:
        raise LimeReportError(
            f"Column {parts[0].name!r} holds dates in only one of {parts[0].table} and "
            f"{parts[1].table}. Write it the same way in both."
        )
    return typed


def _joined(parts: "list[pd.Series[Any]]") -> "pd.Series[Any]":
    if len(parts) == 1:
        return parts[0]
    dates = next((part.dtype for part in parts if part.dtype.kind == "M"), None)
    if dates is not None:
        parts = [
            part if part.notna().any() else part.astype(object).astype(dates) for part in parts
        ]
    elif {part.dtype.kind for part in parts} in ({"b", "i"}, {"b", "f"}):
        parts = [part.astype(float) for part in parts]
    return pd.concat(parts, ignore_index=True)


def _is_binary(numbers: Floats) -> bool:
    def holds(values: Floats) -> bool:
        return bool(np.all((values == 0) | (values == 1) | np.isnan(values)))

    return _holds_throughout(holds, numbers)


def _is_whole(numbers: Floats) -> bool:
    def holds(values: Floats) -> bool:
        # From 2**53 on every float is whole, which says nothing about the column.
        whole = (np.rint(values) == values) & (np.abs(values) < 2**53)
        return bool(np.all(whole | ~np.isfinite(values)))

    return _holds_throughout(holds, numbers)


def _holds_throughout(holds: Callable[[Floats], bool], numbers: Floats) -> bool:
    # The first rows nearly always settle it.
    return holds(numbers[:100]) and holds(numbers) and not np.isnan(numbers).all()


def _limits(dtype: Any) -> tuple[float, float]:
    storage = np.dtype(getattr(dtype, "numpy_dtype", dtype))
    if storage.itemsize == 8:
        return (0.0 if storage.kind == "u" else -np.inf, np.inf)
    info = np.finfo(storage) if storage.kind == "f" else np.iinfo(storage)
    return float(info.min), float(info.max)


def _code_dates(
    position: int, column: RawColumn, series: "pd.Series[Any]", spelling: str | None
) -> Coded:
    dates = pd.DatetimeIndex(series)
    moments = (dates.tz_convert(None) if dates.tz else dates).to_numpy()
    whole = moments.astype("datetime64[s]")
    if np.any((whole != moments) & dates.notna()):
        column.notes.append(f"{column.where}: dropped the fractions of a second.")
    seconds = np.where(dates.isna(), np.nan, whole.astype(np.int64))
    unit = 1 if np.any(seconds % _SECONDS_PER_DAY > 0) else _SECONDS_PER_DAY
    feature = Feature(column.name, "date", seconds_per_unit=unit)
    # Text from a typed table is what the model was given, so it is tried first.
    coder = DateCoder(series.dtype, unit, spelling, respell=column.typed)
    return Coded(feature, seconds / unit, {position: coder})


def _order(level: Any) -> tuple[int, Any]:
    if pd.isna(level):
        return 2, 0
    return (0, level) if isinstance(level, Real) else (1, (as_text(level).strip(), str(level)))


def _sorted_levels(series: "pd.Series[Any]") -> tuple[Any, "pd.Index[Any]"]:
    """Codes and levels in an order that does not depend on the rows' order, with a gap last."""
    codes, distinct = pd.factorize(series, use_na_sentinel=False)
    keys = [_order(level) for level in distinct.tolist()]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return np.argsort(order).astype(np.int32)[codes], distinct.take(order)


def show_levels(levels: Sequence[Any]) -> tuple[str, ...]:
    """Distinct names for levels: plain where that tells them apart."""
    plain = ["missing" if pd.isna(v) else as_text(v).strip() or "blank" for v in levels]
    counts = Counter(plain)
    return tuple(
        text if counts[text] == 1 or pd.isna(level) else repr(level)
        for text, level in zip(plain, levels, strict=True)
    )


def _spellings(
    levels: list[Any], parts: Sequence[RawColumn], expected: Expectation
) -> "list[pd.Index[Any]]":
    """How the words of a file may have been read for training, the likeliest first."""
    written = {
        tidy(value): f"'{value}'" if value in part.single_quoted else value
        for part in parts
        if not part.typed
        for value in part.distinct()[1]
    }
    # pandas reads NA as missing unless told otherwise, and a question mark only when told.
    keeps_words = expected.levels or (expected.categorical and not expected.tentative)
    by_default = frozenset() if keeps_words else MISSING_WORDS - {"?"}
    spellings = [
        [np.nan if pd.isna(word) or (written and word in gaps) else word for word in words]
        for gaps in (by_default, MISSING_WORDS, frozenset())
        for words in (levels, [written.get(level, level) for level in levels])
    ]
    if all(spelling == spellings[0] for spelling in spellings):
        del spellings[1:]
    return [pd.Index(spelling, dtype=object) for spelling in spellings]


def _model_levels(
    distinct: "pd.Index[Any]", parts: Sequence[RawColumn], expected: Expectation
) -> Any:
    """The levels in the dtype that the model takes."""
    given = next((part.cells.dtype for part in reversed(parts) if part.typed), None)
    levels = distinct.tolist()
    if expected.native:
        return _native_levels(levels, given, parts[0], expected)
    if isinstance(given, pd.CategoricalDtype) and not expected.numeric:
        new = [v for v in levels if not pd.isna(v) and v not in given.categories]
        return pd.Categorical(levels, [*given.categories, *new], given.ordered)
    if expected.prefers_category and all(isinstance(level, str) for level in levels):
        return pd.Categorical(levels)
    if expected.as_objects and not expected.tentative:
        return _as_objects(levels, expected)
    if distinct.dtype.kind != "O":
        return distinct.to_numpy() if isinstance(distinct.dtype, np.dtype) else distinct.array
    if given is not None and given.kind in "iufb" and not any(isinstance(v, str) for v in levels):
        return pd.Series(levels, dtype=object).astype(given).array
    if not any(isinstance(level, str) for level in [*levels, *(expected.levels or ())]):
        return pd.Series(levels).array
    if expected.categorical and not expected.tentative:
        return _as_objects(levels, expected)
    if isinstance(given, pd.ArrowDtype):
        levels = [None if pd.isna(level) else level for level in levels]
    return pd.Series(levels, dtype=given).array


def _as_objects(levels: list[Any], expected: Expectation) -> Any:
    # Encoders tell None from NaN.
    gap = None if any(level is None for level in expected.levels or ()) else np.nan
    return np.array([gap if pd.isna(level) else level for level in levels], object)


def _native_levels(levels: list[Any], given: Any, column: RawColumn, expected: Expectation) -> Any:
    known = expected.levels
    if known is None and isinstance(given, pd.CategoricalDtype):
        known = list(given.categories)
    if known is None:
        known = sorted(level for level in levels if not pd.isna(level))
        if not (expected.confirms and expected.confirms(known)):
            raise LimeReportError(
                f"The model takes {column.name!r} as categories, but has not kept their names. "
                "Give --train as Parquet or a DataFrame, with the `category` dtype of training."
            )
    # Boosters treat a level that they have never seen as missing.
    categories = pd.Index(known)
    return pd.Categorical.from_codes(categories.get_indexer(pd.Index(levels)), categories)
