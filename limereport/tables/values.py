"""Decides what a column's cells mean: numbers, truth values, dates or categories."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Ints
from limereport.errors import LimeReportError
from limereport.models.schema import Expectation
from limereport.names import listed
from limereport.settings import Reading
from limereport.tables.dates import parse_dates
from limereport.tables.levels import UNKNOWN, LevelIndex
from limereport.tables.numerals import TRUTH_WORDS, is_missing, is_number, proven_marks, to_number
from limereport.tables.table import as_text

DATE_OBJECTS = "date objects"


@dataclass(frozen=True)
class Values:
    """A typed column. Text has the dtype `category`."""

    series: "pd.Series[Any]"
    date_spelling: str | None = None  # the format that dates came in, or DATE_OBJECTS

    @property
    def is_text(self) -> bool:
        return isinstance(self.series.dtype, pd.CategoricalDtype)


@dataclass(frozen=True)
class RawColumn:
    """One column of one table, as it was read."""

    cells: "pd.Series[Any]"
    name: str
    table: str
    typed: bool
    decimal: str | None
    reading: Reading
    notes: list[str] = field(default_factory=list)
    single_quoted: frozenset[str] = frozenset()

    @property
    def where(self) -> str:
        return f"Column {self.name!r} of {self.table}"

    def distinct(self) -> tuple[Ints, list[Any]]:
        """Each row's position among the distinct values, or −1 for a gap, and those values."""
        if not self.typed and isinstance(self.cells.dtype, pd.CategoricalDtype):
            return self.cells.cat.codes.to_numpy(np.intp), self.cells.cat.categories.tolist()
        try:
            codes, values = pd.factorize(self.cells)
        except TypeError:
            raise LimeReportError(
                f"{self.where} holds lists or nested objects. Give each value a column of its own."
            ) from None
        return codes, values.tolist()

    def is_gap(self, value: Any) -> bool:
        return not self.typed and isinstance(value, str) and is_missing(value)

    def texts(self) -> "np.ndarray[Any, Any]":
        """Every cell as a reader should see it."""
        codes, values = self.distinct()
        shown = [tidy(value) or "missing" for value in values]
        return np.array([*shown, "missing"], object)[codes]


def interpret(column: RawColumn, expected: Expectation) -> Values:
    """Type a column as the model expects it, or else as its cells suggest."""
    if expected.levels is not None and (not expected.tentative or _fits(column, expected.levels)):
        return _as_levels(column, expected.levels)
    cells, kind = column.cells, column.cells.dtype.kind
    if kind in "iufb" or (kind == "M" and not expected.numeric):
        return Values(cells)
    if kind in "mc":
        raise LimeReportError(
            f"{column.where} has the dtype {cells.dtype}, which cannot be perturbed. Store it as "
            "a number, and wrap the model in a function that converts it back."
        )
    if column.typed and isinstance(cells.dtype, pd.CategoricalDtype) and not expected.numeric:
        return Values(cells)

    codes, values = column.distinct()
    # pandas reads a number column as text if a blank cell in it holds a space.
    present = [not (column.is_gap(v) or (expected.numeric and not tidy(v))) for v in values]
    parsed, spelling = _parse(column, list(compress(values, present)), expected)
    if parsed is None:
        return as_words(column)
    places = np.where(present, np.cumsum(present) - 1, -1)
    rows = np.append(places, -1).astype(np.intp)[codes]
    if parsed.dtype.kind == "b" and expected.numeric and (rows < 0).any():
        parsed = parsed.astype(float)
    return Values(pd.Series(pd.api.extensions.take(parsed, rows, allow_fill=True)), spelling)


def as_words(column: RawColumn) -> Values:
    """The column as categories, of which the model's own spelling is not known."""
    codes, values = column.distinct()
    return _categories(codes, values if column.typed else [tidy(v) or None for v in values])


def tidy(value: Any) -> str:
    return unicodedata.normalize("NFC", as_text(value).strip())


def _categories(codes: Ints, values: Sequence[Any]) -> Values:
    merged, levels = pd.factorize(np.array(values, object))
    categories = pd.Index(levels, dtype=object)
    return Values(pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], categories)))


def _fits(column: RawColumn, levels: Sequence[Any]) -> bool:
    index = LevelIndex(levels)
    values = column.distinct()[1]
    return all(index.exactly(value) is not UNKNOWN or column.is_gap(value) for value in values)


def _as_levels(column: RawColumn, levels: Sequence[Any]) -> Values:
    index = LevelIndex(levels, column.decimal)
    known = [level for level in levels if not pd.isna(level)]
    numeric = bool(known) and all(isinstance(level, Real) for level in known)
    codes, values = column.distinct()
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    spelled, unseen, respelled, seen_rows = [], {}, {}, 0
    for value, count in zip(values, counts, strict=True):
        level = index.find(value)
        if level is not UNKNOWN:
            seen_rows += count
            if isinstance(level, str) and tidy(level).strip("'") != tidy(value):
                respelled[value] = level
        elif column.is_gap(value):
            level = None
        else:
            unseen[value] = count
            level = _new_level(column, value, numeric)
        spelled.append(level)
    if known and sum(unseen.values()) > seen_rows:
        raise LimeReportError(
            f"{column.where} mostly holds values that the model has never seen, such as "
            f"{listed(map(as_text, unseen), 4)}. The model knows "
            f"{listed(map(as_text, known), 4)}. Spell them as in training, or check that this is "
            "the right file."
        )
    if respelled:
        column.notes.append(
            f"{column.where}: read {listed(respelled, 3)} as {listed(respelled.values(), 3)}."
        )
    if unseen:
        column.notes.append(
            f"{column.where}: the model has never seen {listed(map(as_text, unseen), 4)} "
            f"({sum(unseen.values()):,} of {len(codes):,} rows)."
        )
    return _categories(codes, spelled)


def _new_level(column: RawColumn, value: Any, numeric: bool) -> Any:
    if not numeric:
        return value if column.typed else tidy(value)
    if not isinstance(value, str):
        return value
    number = to_number(value, column.decimal or ".")
    if number is None:
        raise _not_a_number(column, value, "Mend or empty that cell.")
    return int(number) if number.is_integer() else number


def _parse(column: RawColumn, values: list[Any], expected: Expectation) -> tuple[Any, str | None]:
    """The distinct values as a typed array, or None where they are words."""
    if all(isinstance(value, float | int | Decimal | np.number | np.bool_) for value in values):
        truths = bool(values) and all(isinstance(value, bool | np.bool_) for value in values)
        return (np.array(values) if truths else _narrowed(np.array(values, float))), None
    if all(isinstance(value, date) for value in values) and not expected.numeric:
        return pd.DatetimeIndex(values).array, DATE_OBJECTS
    texts = [as_text(value).strip() for value in values]
    if not column.typed or expected.numeric:
        if all(text.casefold() in TRUTH_WORDS for text in texts):
            return np.array([TRUTH_WORDS[text.casefold()] for text in texts]), None
        numbers = _parse_numbers(column, values, expected)
        if numbers is not None:
            return numbers, None
    if expected.categorical:
        return None, None
    dates = parse_dates(texts, column.reading.date_format, column.where)
    return (None, None) if dates is None else (dates[0].array, dates[1])


def _parse_numbers(column: RawColumn, values: list[Any], expected: Expectation) -> Any:
    # A spreadsheet may mix text with real numbers, to which no decimal mark applies.
    texts = [as_text(value).strip() for value in values if not isinstance(value, Real)]
    words = [text for text in texts if not is_number(text)]
    if words and expected.numeric:
        raise _not_a_number(column, words[0], "The model takes a number: mend or empty that cell.")
    if words and not expected.categorical and _are_mostly_measurements(values, len(words)):
        remedy = "Mend or empty that cell, or name the column with --categorical."
        raise _not_a_number(column, words[0], remedy)
    if words:
        return None

    proofs = proven_marks(texts)
    if len(proofs) > 1:
        raise LimeReportError(
            f"{column.where} mixes decimal marks, as in {listed(proofs.values())}. Use one of them."
        )
    mark = next(iter(proofs), column.decimal)
    marked = next((text for text in texts if "." in text or "," in text), None)
    if marked and mark is None:
        raise LimeReportError(
            f"{column.where} holds {marked!r}, which is {to_number(marked, '.'):g} with a decimal "
            f"point and {to_number(marked, ','):g} with a decimal comma. "
            "Give --decimal point or --decimal comma."
        )
    if proofs and column.reading.decimal and mark != column.decimal:
        remedy = f"It does not fit --decimal {column.reading.decimal}."
        raise _not_a_number(column, next(iter(proofs.values())), remedy)
    numbers = np.array(
        [v if isinstance(v, Real) else to_number(as_text(v), mark or ".") for v in values], float
    )
    return numbers if any((mark or ".") in text for text in texts) else _narrowed(numbers)


def _are_mostly_measurements(values: list[Any], words: int) -> bool:
    """Whether distinct values are numbers with a few faults, and not levels like 1, 2 and 3+."""
    numbers = len(values) - words
    return numbers >= words and (
        numbers >= 4 * words + 4 or bool(proven_marks(map(as_text, values)))
    )


def _narrowed(numbers: Any) -> Any:
    whole = len(numbers) and np.all(np.abs(numbers) < 2**53) and np.all(numbers % 1 == 0)
    return numbers.astype(np.int64) if whole else numbers


def _not_a_number(column: RawColumn, text: str, remedy: str) -> LimeReportError:
    codes, values = column.distinct()
    position = next(i for i, value in enumerate(values) if as_text(value).strip() == text.strip())
    return LimeReportError(
        f"{column.where} holds {text[:60]!r} in row {np.argmax(codes == position):,} (counted "
        f"from 0), which is not a number. {remedy}"
    )
