"""Codes one column of the data and the training table as a feature.

A file does not say whether 02116 is a number or a code, or whether NA is a word or a missing value.
Each way to read a column is a *form*. Where the model does not say which form it takes, the column
has several, and `probing` and `choosing` find out by calling the model.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone, tzinfo
from functools import cache, cached_property
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Ints
from limereport.common.names import as_text, show_levels
from limereport.encoding.decoder import Coder, DateCoder, ExactCoder, LevelCoder, NumberCoder
from limereport.encoding.prepared import Doubt, Feature
from limereport.errors import LimeReportError
from limereport.models.schema import Expectation
from limereport.tables.cells import Quoter
from limereport.tables.literals import EXACT_INTEGERS, MISSING_WORDS, SERIAL_DATES, to_number
from limereport.tables.values import RawColumn, as_categories, fits, interpret, offset_of, tidy

# A column of words has a form for each of five sets of missing words, with and without padding.
WORD_FORMS = 10
# Dates have at most these forms: as text, as objects, and parsed in each of two time zones.
DATE_FORMS = 4
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Form:
    """Codes a column in one way: as a feature, its values in all rows, and coders to go back."""

    feature: Feature
    values: Any
    coders: dict[int, Coder]  # by position among the model's columns; several for a one-hot group
    is_flag: bool = False  # holds only 0 and 1, and is coded as such
    as_written: bool = False  # passes text exactly as the file has it
    fallback_rank: int = 0  # a form is used only if the model rejects all those of a lower rank
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    def decode(self, rows: Any) -> Any:
        """Return what the model gets in this column for these rows."""
        (coder,) = self.coders.values()
        return coder(self.values[rows].astype(float))


@dataclass(frozen=True)
class InputColumn:
    """Holds one column that the model reads, and makes the forms in which it might take it."""

    position: int
    parts: Sequence[RawColumn]  # in the data, then in any training table
    expected: Expectation
    stated: bool  # named by --categorical
    reread: Callable[[], Sequence[RawColumn]]  # gives the parts with no cell converted
    top_cells: Sequence[str]  # the text of the first rows

    @property
    def name(self) -> str:
        return self.parts[0].name

    @cached_property
    def forms(self) -> list[Form]:
        """List the forms of the type that the column appears to have, the likeliest first."""
        if self.has_variants:
            return self._variant_forms()
        try:
            return self._interpret(self.expected)
        except LimeReportError:
            # Codes such as 1.200 need no decimal mark.
            if self.is_category and self._type_is_unknown and self.expected.levels is None:
                return self._word_forms
            raise

    @property
    def has_variants(self) -> bool:
        """Whether libraries read the column in different ways: see `OpenedTable.variants`."""
        return any(part.variants for part in self.parts)

    @cached_property
    def other_forms(self) -> list[Form]:
        """List the forms of the other type that the cells could have, which is usually text."""
        if not self.could_be_text:
            return []
        others = list(self._word_forms)
        if self.expected.levels is not None:
            with suppress(LimeReportError):
                others += self._interpret(replace(self.expected, levels=None))
        return others

    @property
    def could_be_text(self) -> bool:
        """Tell whether neither the model nor the file's format has settled the column's type."""
        return (
            self._type_is_unknown and self.forms[0].feature.kind != "date" and len(self.forms) == 1
        )

    @cached_property
    def looks_like_codes(self) -> bool:
        """Tell whether numbers would lose a leading zero, or merge cells such as 1.1 and 1.10."""
        texts = {cell.strip() for cell in self.top_cells}
        numbers = [to_number(text, ".") for text in texts if "." in text]
        merged = len(set(numbers) - {None}) < len(numbers) - numbers.count(None)
        return merged or any(re.fullmatch(r"\+\d+|0\d+(\.\d+)?", text) for text in texts)

    @property
    def is_category(self) -> bool:
        """Whether --categorical or the model states that the column is a category."""
        return self.stated or (self.expected.categorical and not self.expected.tentative)

    @cached_property
    def serial_date_forms(self) -> list[Form]:
        """List the forms of numbers such as 45292 as a spreadsheet's dates, if they may be such."""
        days = self.forms[0].values
        low, high = np.fmin.reduce(days), np.fmax.reduce(days)
        is_number = self.could_be_text and self.forms[0].feature.kind != "category"
        if not (is_number and SERIAL_DATES[0] <= low <= high < SERIAL_DATES[1]):
            return []
        dates = pd.to_datetime(days, unit="D", origin="1899-12-30").round("s").as_unit("us")
        as_dates = replace(self, parts=[replace(self.parts[0], cells=pd.Series(dates))])
        notes = (f"{self.parts[0].where}: read its numbers as a spreadsheet's dates.",)
        doubts = (self.doubt("serial-dates", self.parts[0].distinct()[1]),)
        return [replace(form, notes=notes, doubts=doubts) for form in as_dates.forms]

    def written(self, rows: Ints) -> Any:
        """Return these rows' cells as text, without the work of coding the whole column so."""
        cells = pd.concat([part.cells for part in self.reread()]).iloc[rows].map(tidy)
        return cells.astype(object).mask(cells.isin(MISSING_WORDS)).to_numpy()

    def doubt(self, kind: str, cells: Sequence[Any], rows: int | None = None) -> Doubt:
        """Record a guess about these cells. It concerns the data's rows that hold them."""
        data = self.parts[0]
        examples = Quoter(data.reading).examples(self.name, cells)
        return Doubt(kind, (self.name,), rows or int(data.cells.isin(cells).sum()), examples)

    @property
    def _type_is_unknown(self) -> bool:
        """Whether neither the model nor a file's format says if the column holds text."""
        is_typed = any(part.typed for part in self.parts)
        return self._levels_are_unknown and not self.expected.numeric and not is_typed

    @property
    def _levels_are_unknown(self) -> bool:
        """Whether the model does not list the column's levels, or lists them only tentatively."""
        expected = self.expected
        return not expected.native and (expected.levels is None or expected.tentative)

    def _variant_forms(self) -> list[Form]:
        """List the forms of a column that libraries read in several ways, such as SPSS's codes."""
        if not self._levels_are_unknown:
            levels = self.expected.levels or ()
            return replace(self, parts=[part.closest_variant(levels) for part in self.parts]).forms
        forms: list[Form] = []
        errors = []
        for variant in dict.fromkeys(chain([""], *(part.variants for part in self.parts))):
            notes = (f"{self.parts[0].where}: passed {variant}.",) if variant else ()
            try:
                made = replace(self, parts=[part.variant(variant) for part in self.parts]).forms
            except LimeReportError as error:
                errors.append(error)
                continue
            if made[0].feature.kind == "date" and not variant:
                return made
            forms += [replace(form, notes=form.notes + notes) for form in made]
        if not forms:
            raise errors[0]
        return forms

    def _interpret(self, expected: Expectation) -> list[Form]:
        """List the forms of the column as the type that `expected` or its cells give it."""
        if self.stated and expected == Expectation():
            expected = Expectation(categorical=True, tentative=True)
        typed = [interpret(part, expected) for part in self.parts]
        has_levels = expected.levels is not None and (
            not expected.tentative or all(fits(part, expected.levels) for part in self.parts)
        )
        # Codes such as 1, 2 and A look like numbers in a table that lacks the A.
        if any(values.is_text for values in typed) and not has_levels:
            return self._word_forms
        filled = [values.series for values in typed if values.series.notna().any()]
        series = _joined(self._in_one_zone([values.series for values in typed]))
        if series.dtype.kind == "M" and not self.is_category:
            formats = [values.date_format for values in typed if values.date_format]
            return self._date_forms(series, next(iter(formats), None))
        form = self._numbers(series) or self._levels(series)
        notes = [] if filled else [f"{self.parts[0].where} is empty."]
        notes += [note for values in typed for note in values.notes]
        guesses = {"unseen": typed[0].unseen, "respelled": typed[0].respelled}
        doubts = [self.doubt(kind, cells) for kind, cells in guesses.items() if cells]
        return [replace(form, notes=tuple(notes), doubts=(*form.doubts, *doubts))]

    def _in_one_zone(self, parts: "list[pd.Series[Any]]") -> "list[pd.Series[Any]]":
        """Convert the two tables' times to UTC if their offsets differ. Refuse other mismatches."""
        filled = [part for part in parts if part.notna().any()]
        zones = {str(part.dt.tz) if part.dtype.kind == "M" else None for part in filled}
        if len(zones) < 2:
            return parts
        if self._has_datetime_dtype or not all(getattr(p.dtype, "tz", None) for p in filled):
            raise LimeReportError(
                f"Column {self.name!r} holds dates in only one of the data and the training "
                "table, or in two time zones. Write it the same way in both."
            )
        return [part.dt.tz_convert("UTC") for part in parts]

    @property
    def _has_datetime_dtype(self) -> bool:
        """Whether a typed table stores the column as datetimes, and not as text or objects."""
        return any(
            p.typed and p.cells.dtype.kind == "M" and p.cells.notna().any() for p in self.parts
        )

    def _numbers(self, series: "pd.Series[Any]") -> Form | None:
        """Code the column as numbers, unless it is a category or holds only 0 and 1."""
        if series.dtype.kind not in "iuf" or self.is_category:
            return None
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        is_empty = np.isnan(numbers).all()
        if not is_empty and np.all((numbers == 0) | (numbers == 1) | np.isnan(numbers)):
            return None
        # From 2**53 on every float is whole, which says nothing about the column.
        is_integer = (np.rint(numbers) == numbers) & (np.abs(numbers) < EXACT_INTEGERS)
        is_whole = not is_empty and np.all(is_integer | ~np.isfinite(numbers))
        kind: Any = "whole" if is_whole or series.dtype.kind != "f" else "number"
        feature = Feature(self.name, kind, limits=_limits(series.dtype))
        coder: Coder = NumberCoder(series.dtype)
        if series.dtype.kind != "f" and np.any(np.abs(numbers) >= EXACT_INTEGERS):
            numbers, coder = _keep_exact(numbers, series, coder)
        return Form(feature, numbers, {self.position: coder})

    def _levels(self, series: "pd.Series[Any]") -> Form:
        """Code the column as categories, in an order that does not depend on that of the rows."""
        codes, distinct = pd.factorize(series, use_na_sentinel=False)
        keys = [_sort_key(level) for level in distinct.tolist()]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        values, distinct = np.argsort(order).astype(np.int32)[codes], distinct.take(order)
        levels = distinct.tolist()
        missing = len(levels) - 1 if pd.isna(levels[-1]) else None
        feature = Feature(self.name, "category", show_levels(levels), missing)
        coder = LevelCoder(_model_levels(distinct, self.parts, self.expected))
        is_flag = series.dtype.kind in "iufb" and not self.is_category and levels in ([0, 1], [0])
        expected = self.expected
        unchecked = expected.native and expected.levels is None and not expected.confirms
        doubts = (Doubt("category-order", (self.name,)),) if unchecked else ()
        return Form(feature, values, {self.position: coder}, is_flag, doubts=doubts)

    @cached_property
    def _word_forms(self) -> list[Form]:
        """List the ways in which a file's words may have been read for training.

        Every column lists them in the same order, with one object for those that come out alike.
        """
        converted = any(not part.typed and part.cells.dtype.kind != "O" for part in self.parts)
        tables = [_Words(part) for part in (self.reread() if converted else self.parts)]
        present = MISSING_WORDS.intersection(chain.from_iterable(words.tidied for words in tables))
        is_padded = any(words.tidied != words.written for words in tables)

        @cache
        def form(missing: frozenset[str], tidied: bool) -> Form:
            coded = [as_categories(words.codes, words.spell(missing, tidied)) for words in tables]
            made = self._levels(_joined([values.series for values in coded]))
            doubts = self._doubt_words(tables[0], tables[0].spell(missing, tidied))
            return replace(made, as_written=not (tidied and is_padded), doubts=made.doubts + doubts)

        # pandas reads NA as missing unless told otherwise, and a question mark only when told.
        by_default = MISSING_WORDS - {"?"}
        likeliest = {""} if self.expected.categorical else by_default
        if not self._levels_are_unknown:
            return [form(present & likeliest, True)]
        return [
            form(present & missing, tidied)
            for missing in (likeliest, by_default, MISSING_WORDS, {""}, set())
            for tidied in (True, not is_padded)
        ]

    def _doubt_words(self, words: "_Words", spelled: list[Any]) -> tuple[Doubt, ...]:
        """Return the guesses that it took to give a file's words these spellings."""
        part, cells = words.column, words.cells
        if part.typed:
            return ()
        pairs, in_file = list(zip(cells, spelled, strict=True)), set(cells)
        has_blanks, is_guessed = "" in words.tidied, part.table.guessed_encoding
        guesses = {
            "gap-words": [c for c, word in pairs if has_blanks and word is None and tidy(c)],
            "respelled": [c for c, word in pairs if word and word != c and word in in_file],
            "encoding": [c for c in cells if is_guessed and not as_text(c).isascii()],
        }
        return tuple(
            self.doubt(kind, found, int(part.cells.isin(found).sum()))
            for kind, found in guesses.items()
            if found
        )

    def _date_forms(self, series: "pd.Series[Any]", date_format: str | None) -> list[Form]:
        """List the forms of dates: parsed, and as the text or the objects that were given."""
        dates = pd.DatetimeIndex(series)
        moments = (dates.tz_convert(None) if dates.tz else dates).to_numpy()
        seconds = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        unit = 1 if np.any(seconds % _SECONDS_PER_DAY > 0) else _SECONDS_PER_DAY
        feature = Feature(self.name, "date", seconds_per_unit=unit)

        has_fractions = np.any((moments.astype("datetime64[s]") != moments) & dates.notna())

        def form(
            cells: "pd.Series[Any]", spelling: str, zone: tzinfo | None, rank: int = 0
        ) -> Form:
            coder: Coder = DateCoder(cells.dtype, unit, zone, spelling)
            values, as_written = (seconds / unit).astype(float), spelling != "datetime64"
            if as_written or has_fractions:
                values, coder = _keep_exact(values, cells, coder)
            coders = {self.position: coder}
            return Form(feature, values, coders, as_written=as_written, fallback_rank=rank)

        parsed = form(series, "datetime64", dates.tz)
        if self._has_datetime_dtype:
            return [parsed]
        typed = any(part.typed for part in self.parts)
        given = pd.concat([part.cells for part in self.parts], ignore_index=True)
        if date_format is None and not typed:  # a workbook's dates
            given, date_format = given.map(as_text), "%Y-%m-%d" + " %H:%M:%S" * (unit == 1)
        given = given.where(series.notna())
        given = given if typed else given.astype(object).infer_objects()
        example, zones = given.dropna().iloc[0], [dates.tz]

        # Times with several offsets were parsed as UTC, which loses the hour on the clock.
        local = series
        if str(dates.tz) == "UTC":
            local = pd.Series(map(_in_zone_of, given, series))
        if local.dtype == object:
            offsets = local.dropna().map(pd.Timestamp.utcoffset)
            # The commonest comes first, and is the offset of the times that LIME makes up.
            by_count = offsets.value_counts().index.tolist()
            example, zones = given[(offsets == by_count[0]).idxmax()], list(map(timezone, by_count))

        spelling = date_format or ("datetime" if isinstance(example, datetime) else "date")
        written = form(given, spelling.replace("%z", offset_of(as_text(example)) or "%z"), zones[0])
        if len(zones) == 1:
            return [written, replace(parsed, fallback_rank=1)] if typed else [parsed, written]
        # A datetime dtype has one zone. Trying two shows whether the model's output depends on it.
        converted = [form(series.dt.tz_convert(zone), "datetime64", zone, 2) for zone in zones[:2]]
        return [written, form(local, "datetime", zones[0], 1), *converted]


class _Words:
    """Holds the distinct cells of one table's column. A typed table's have only one spelling."""

    def __init__(self, column: RawColumn) -> None:
        self.column = column
        self.codes, self.cells = column.distinct()
        untyped = [] if column.typed else self.cells
        self.tidied = list(map(tidy, untyped))
        self.written = [f"'{c}'" if c in column.single_quoted else as_text(c) for c in untyped]

    def spell(self, missing: frozenset[str], tidied: bool) -> list[Any]:
        """Return each cell tidied or as written, and None for the `missing` words."""
        if self.column.typed:
            return self.cells
        pairs = zip(self.tidied, self.tidied if tidied else self.written, strict=True)
        return [None if bare in missing else word for bare, word in pairs]


def _in_zone_of(cell: Any, time: Any) -> Any:
    """Return a parsed time in the zone or the offset that its cell has."""
    return time if pd.isna(time) else time.tz_convert(pd.Timestamp(cell).tz)


def _keep_exact(values: Floats, cells: "pd.Series[Any]", other: Coder) -> tuple[Floats, ExactCoder]:
    """Return coded values from which every cell can be restored, and the coder that does so.

    Where different cells have the same value, the later ones get the next larger floats.
    """
    identities = cells.map(str, na_action="ignore") if cells.dtype == object else cells
    codes = pd.factorize(identities, sort=True)[0]
    first_rows = np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]
    order = np.argsort(values[first_rows], kind="stable")
    nearest = values[first_rows[order]]
    # Read as integers, the bits of floats count upwards in their order.
    steps = np.abs(nearest).view(np.int64) * np.where(nearest < 0, -1, 1)
    ramp = np.arange(len(steps))
    steps = np.maximum.accumulate(steps - ramp) + ramp
    keys = np.abs(steps).view(np.float64) * np.where(steps < 0, -1, 1)
    coded = np.append(keys[np.argsort(order)], np.nan)[codes]
    distinct = cells.iloc[first_rows[order]]
    return coded, ExactCoder(keys, distinct.array, other)


def _joined(parts: "list[pd.Series[Any]]") -> "pd.Series[Any]":
    """Put the training table's column below the data's, in a dtype that holds both."""
    if len(parts) == 1:
        return parts[0]
    dates = next((part.dtype for part in parts if part.dtype.kind == "M"), None)
    if dates is not None:
        parts = [
            part if part.notna().any() else part.astype(object).astype(dates) for part in parts
        ]
    elif {part.dtype.kind for part in parts} in ({"b", "i"}, {"b", "f"}):
        parts = [part.astype(float) for part in parts]
    joined = pd.concat(parts, ignore_index=True)
    if joined.dtype.kind == "f" and any(_has_long_integers(part) for part in parts):
        with suppress(TypeError, ValueError):  # the other table has fractions
            return pd.Series(pd.array([cell for part in parts for cell in part], "Int64"))
    return joined


def _has_long_integers(part: "pd.Series[Any]") -> bool:
    return part.dtype.kind in "iu" and bool((part.astype(float).abs() >= EXACT_INTEGERS).any())


def _limits(dtype: Any) -> tuple[float, float]:
    """Return the smallest and the largest number that a dtype can hold."""
    storage = np.dtype(getattr(dtype, "numpy_dtype", dtype))
    if storage.itemsize == 8:
        return (0.0 if storage.kind == "u" else -np.inf, np.inf)
    info = np.finfo(storage) if storage.kind == "f" else np.iinfo(storage)
    return float(info.min), float(info.max)


def _sort_key(level: Any) -> tuple[int, Any]:
    """Order numbers first, then words, and the missing value last."""
    if pd.isna(level):
        return 2, 0
    return (0, level) if isinstance(level, Real) else (1, (as_text(level).strip(), str(level)))


def _model_levels(
    distinct: "pd.Index[Any]", parts: Sequence[RawColumn], expected: Expectation
) -> Any:
    """Return the levels as an array of the dtype that the model takes."""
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
    # A model may tell None from NaN.
    has_none = any(
        part.typed and part.cells.dtype == object and _first_missing(part) is None for part in parts
    )
    if isinstance(given, pd.ArrowDtype) or has_none:
        levels = [None if pd.isna(level) else level for level in levels]
    return pd.Series(levels, dtype=given).array


def _first_missing(part: RawColumn) -> Any:
    return next(iter(part.cells[part.cells.isna()]), np.nan)


def _as_objects(levels: list[Any], expected: Expectation) -> Any:
    # Encoders tell None from NaN.
    missing = None if any(level is None for level in expected.levels or ()) else np.nan
    return np.array([missing if pd.isna(level) else level for level in levels], object)


def _native_levels(levels: list[Any], given: Any, column: RawColumn, expected: Expectation) -> Any:
    """Return the levels in the `category` dtype of training, which boosters read by position."""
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
