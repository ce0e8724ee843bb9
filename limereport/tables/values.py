"""Decides what a column's cells mean: numbers, truth values, dates or the model's own levels.

What the model expects leads. Where it says nothing the cells decide, and what can be read in two
ways is refused.
"""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from itertools import compress
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from limereport.common.arrays import Ints, Texts
from limereport.common.names import as_text, fold
from limereport.errors import LimeReportError
from limereport.models.schema import Expectation
from limereport.options.settings import Reading
from limereport.tables.cells import OpenedTable, Quoter
from limereport.tables.literals import (
    EXACT_INTEGERS,
    TRUTH_WORDS,
    is_missing,
    is_number,
    proven_marks,
    to_number,
)

UNKNOWN = object()  # stands for a value that is none of the levels

# The distinct texts that show whether a column holds dates. A majority of so many is no accident.
_DATE_SAMPLE = 100
# A column is numeric, with faulty cells, if it has this many distinct numbers for each word and as
# many again. Scales such as 1, 2, 3, 4 and 5+ have fewer.
_NUMBERS_PER_WORD = 4

_OFFSET = re.compile(r":\d\d.*?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH} \d\d?, \d{{4}})(?:[ T]\d\d?:.*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RawColumn:
    """Holds one column of one table, as it was read."""

    cells: "pd.Series[Any]"
    name: str
    table: OpenedTable
    decimal: str | None
    reading: Reading
    single_quoted: frozenset[str] = frozenset()
    variants: dict[str, "pd.Series[Any]"] = field(default_factory=dict)  # see `OpenedTable`

    @property
    def typed(self) -> bool:
        return self.table.typed

    @property
    def where(self) -> str:
        """The column and its file, as a message starts with them."""
        return f"Column {self.name!r} of {self.table.source.name}"

    def quote(self, values: Iterable[object], most: int = 4) -> str:
        """List some of this column's values for a message, unless they are redacted."""
        return Quoter(self.reading).quote(self.name, values, most)

    def distinct(self) -> tuple[Ints, list[Any]]:
        """Return each row's position among the distinct values (−1 if missing), and the values."""
        if not self.typed and isinstance(self.cells.dtype, pd.CategoricalDtype):
            return self.cells.cat.codes.to_numpy(np.intp), self.cells.cat.categories.tolist()
        try:
            codes, values = pd.factorize(self.cells)
        except TypeError:
            raise LimeReportError(
                f"{self.where} holds lists or nested objects. Give each value a column of its own."
            ) from None
        return codes, values.tolist()

    def variant(self, description: str) -> Self:
        """Return this column as another library reads it, or as it is if none reads it so."""
        return replace(self, cells=self.variants.get(description, self.cells), variants={})

    def closest_variant(self, levels: Sequence[Any]) -> Self:
        """Return the reading of this column in which the most rows hold one of these levels."""
        if not self.variants:
            return self
        index, knows_missing = LevelIndex(levels), any(map(pd.isna, levels))

        def known_rows(column: RawColumn) -> int:
            codes, values = column.distinct()
            is_known = [index.find(value) is not UNKNOWN for value in values]
            return int(np.array([*is_known, knows_missing])[codes].sum())

        return max(map(self.variant, ["", *self.variants]), key=known_rows)

    def is_missing(self, value: Any) -> bool:
        """Tell whether a value is text such as NA, in a file whose cells have no types."""
        return not self.typed and isinstance(value, str) and is_missing(value)

    def texts(self) -> Texts:
        """Return every cell as text for the report."""
        codes, values = self.distinct()
        shown = [tidy(value) or "missing" for value in values]
        return np.array([*shown, "missing"], object)[codes]


@dataclass(frozen=True)
class Values:
    """Holds a column with its type. Text has the dtype `category`."""

    series: "pd.Series[Any]"
    date_format: str | None = None  # of dates that were text
    unseen: Sequence[Any] = ()  # cells that are none of the model's levels
    respelled: Sequence[Any] = ()  # cells that were taken for a level in another spelling
    notes: Sequence[str] = ()

    @property
    def is_text(self) -> bool:
        return isinstance(self.series.dtype, pd.CategoricalDtype)


def interpret(column: RawColumn, expected: Expectation) -> Values:
    """Type a column as the model expects it, or else as its cells suggest."""
    if expected.levels is not None and (not expected.tentative or fits(column, expected.levels)):
        return _as_levels(column, expected.levels, expected.open_ended)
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
    present = [not (column.is_missing(v) or (expected.numeric and not tidy(v))) for v in values]
    parsed, date_format = _parse(column, list(compress(values, present)), expected)
    if parsed is None:
        return as_categories(codes, values if column.typed else [tidy(v) or None for v in values])
    places = np.where(present, np.cumsum(present) - 1, -1)
    rows = np.append(places, -1).astype(np.intp)[codes]
    if (rows < 0).any() and parsed.dtype.kind in "biuO" and expected.numeric:
        parsed = parsed.astype(float)
    elif (rows < 0).any() and parsed.dtype.kind in "iu" and _exceed_float_precision(parsed):
        parsed = pd.array(parsed)  # holds missing values without rounding to floats
    return Values(pd.Series(pd.api.extensions.take(parsed, rows, allow_fill=True)), date_format)


def tidy(value: Any) -> str:
    """Return a value as text, stripped of spaces and in Unicode's composed form (NFC)."""
    return unicodedata.normalize("NFC", as_text(value).strip())


def as_categories(codes: Ints, values: Sequence[Any]) -> Values:
    """Build a column from its distinct values, of which some may be equal or missing."""
    merged, levels = pd.factorize(np.array(values, object))
    categories = pd.Index(levels, dtype=object)
    return Values(pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], categories)))


def fits(column: RawColumn, levels: Sequence[Any]) -> bool:
    """Tell whether every cell is missing, or is spelled exactly as one of the levels."""
    index = LevelIndex(levels)
    values = column.distinct()[1]
    return all(index.exactly(value) is not UNKNOWN or column.is_missing(value) for value in values)


def _comparison_key(text: str, decimal: str) -> Hashable:
    """Return a key that is equal for all spellings of a value, such as 1, 1.0 and TRUE."""
    number = to_number(text, decimal)
    if number is not None and abs(number) < EXACT_INTEGERS:  # longer codes would merge as floats
        return number
    return TRUTH_WORDS.get(fold(text), fold(text))


class LevelIndex:
    """Finds the level (a value of a category) that a cell stands for, in any spelling."""

    def __init__(self, levels: Sequence[Any], decimal: str | None = ".") -> None:
        self._decimal = decimal or "."
        self._exact: dict[str, Any] = {}
        self._folded: defaultdict[Hashable, list[Any]] = defaultdict(list)
        self._meant: defaultdict[Hashable, list[Any]] = defaultdict(list)
        for level in levels:
            if not pd.isna(level):
                text = as_text(level)
                self._exact[text] = level
                self._folded[fold(text)].append(level)
                self._meant[_comparison_key(text, ".")].append(level)

    def exactly(self, value: Any) -> Any:
        """Return the level that is spelled exactly as the value, or UNKNOWN."""
        return self._exact.get(as_text(value), UNKNOWN)

    def find(self, value: Any) -> Any:
        """Return the level, or UNKNOWN where there is none or several."""
        text = as_text(value)
        if text in self._exact:
            return self._exact[text]
        found = self._folded.get(fold(text), [])
        if is_missing(text):
            # The missing value "None" must not become a level "none".
            found = [level for level in found if as_text(level).strip() == text.strip()]
        elif not found:
            found = self._meant.get(
                _comparison_key(text, self._decimal if text is value else "."), []
            )
        if len(found) > 1:
            found = [level for level in found if as_text(level).strip() == text.strip()]
        return found[0] if len(found) == 1 else UNKNOWN

    def share_known(self, values: "pd.Series[Any]") -> float:
        """Return the share of the values that are levels, among those that are not missing."""
        known = [self.find(v) is not UNKNOWN for v in values if not is_missing(as_text(v))]
        return float(np.mean(known)) if known else 1.0


def _as_levels(column: RawColumn, levels: Sequence[Any], open_ended: bool) -> Values:
    """Spell the cells as the model's levels, and refuse a column that mostly holds others."""
    index = LevelIndex(levels, column.decimal)
    known = [level for level in levels if not pd.isna(level)]
    numeric = bool(known) and all(isinstance(level, Real) for level in known)
    codes, values = column.distinct()
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:].tolist()
    spelled_rightly = {index.exactly(value) for value in values}
    spelled, unseen, respelled, seen_rows = [], {}, [], 0
    for value, count in zip(values, counts, strict=True):
        level = index.find(value)
        is_respelled = isinstance(level, str) and level != as_text(value)
        if is_respelled and column.typed and (open_ended or level in spelled_rightly):
            level = UNKNOWN  # the table has both spellings, so the model meets both in use
        if level is not UNKNOWN:
            seen_rows += count
            # Padding or quotes that the whole column shares come from the file, and are no guess.
            if is_respelled and (level in spelled_rightly or tidy(level).strip("'") != tidy(value)):
                respelled.append(value)
        elif column.is_missing(value):
            level = None
        else:
            unseen[value] = count
            level = _new_level(column, value, numeric)
        spelled.append(level)
    if open_ended:
        unseen = {}
    if known and sum(unseen.values()) > seen_rows:
        raise LimeReportError(
            f"{column.where} mostly holds values that the model has never seen, such as "
            f"{column.quote(unseen)}. The model knows {column.quote(known)}. Spell them as in "
            "training, or check that this is the right file."
        )
    notes = []
    if respelled:
        notes.append(f"{column.where}: passed {column.quote(respelled)} in the model's spelling.")
    if unseen:
        rows = f"{sum(unseen.values()):,} of {len(codes):,} rows"
        notes.append(f"{column.where}: the model has never seen {column.quote(unseen)} ({rows}).")
    return Values(as_categories(codes, spelled).series, None, list(unseen), respelled, notes)


def _new_level(column: RawColumn, value: Any, numeric: bool) -> Any:
    """Return a value that the model has not seen, as a number if its levels are numbers."""
    if not numeric:
        return value if column.typed else tidy(value)
    if not isinstance(value, str):
        return value
    number = to_number(value, column.decimal or ".")
    if number is None:
        raise _not_a_number(column, value, "Mend or empty that cell.")
    return int(number) if number % 1 == 0 else number


def _parse(column: RawColumn, values: list[Any], expected: Expectation) -> tuple[Any, str | None]:
    """Return the distinct values as a typed array, or None for words, and any format of dates."""
    if all(isinstance(value, float | int | Decimal | np.number | np.bool_) for value in values):
        truths = bool(values) and all(isinstance(value, bool | np.bool_) for value in values)
        return (np.array(values) if truths else _as_integers_if_whole(values)), None
    if all(isinstance(value, date) for value in values) and not expected.numeric:
        zones = {str(getattr(value, "tzinfo", None) or "") for value in values}
        return pd.to_datetime(values, utc=_needs_utc(column, zones)).array, None
    texts = [as_text(value).strip() for value in values]
    if not column.typed or expected.numeric:
        if all(text.casefold() in TRUTH_WORDS for text in texts):
            return np.array([TRUTH_WORDS[text.casefold()] for text in texts]), None
        numbers = _parse_numbers(column, values, expected)
        if numbers is not None:
            return numbers, None
    return (None, None) if expected.categorical else _parse_dates(column, texts)


def _parse_numbers(column: RawColumn, values: list[Any], expected: Expectation) -> Any:
    """Return the values as an array of numbers, or None if they are words."""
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
            f"{column.where} mixes decimal marks, as in {column.quote(proofs.values())}. Use one."
        )
    mark = next(iter(proofs), column.decimal)
    marked = next((text for text in texts if "." in text or "," in text), None)
    if marked and mark is None:
        raise LimeReportError(
            f"{column.where} holds {column.quote([marked])}, whose mark may set off decimals or "
            "thousands. Give --decimal point or --decimal comma."
        )
    if proofs and column.reading.decimal and mark != column.decimal:
        remedy = f"It does not fit --decimal {column.reading.decimal}."
        raise _not_a_number(column, next(iter(proofs.values())), remedy)
    numbers = [v if isinstance(v, Real) else to_number(as_text(v), mark or ".") for v in values]
    has_fractions = any((mark or ".") in text for text in texts)
    return np.array(numbers, float) if has_fractions else _as_integers_if_whole(numbers)


def _are_mostly_measurements(values: list[Any], words: int) -> bool:
    """Tell whether values are numbers with a few faults, and not levels like 1, 2 and 3+."""
    numbers = len(values) - words
    return numbers >= words and (
        numbers >= _NUMBERS_PER_WORD * (words + 1) or bool(proven_marks(map(as_text, values)))
    )


def _exceed_float_precision(numbers: Any) -> bool:
    return bool(np.any(np.abs(numbers.astype(float)) >= EXACT_INTEGERS))


def _as_integers_if_whole(values: Sequence[Any]) -> Any:
    """Store numbers as integers where all are whole, without rounding the long ones."""
    numbers = np.array(values, float)
    if not (len(numbers) and np.isfinite(numbers).all() and np.all(numbers % 1 == 0)):
        return numbers
    if not _exceed_float_precision(numbers):
        return numbers.astype(np.int64)
    if all(isinstance(value, Integral) or abs(value) < EXACT_INTEGERS for value in values):
        return pd.Series([int(value) for value in values]).to_numpy()
    return numbers


def _not_a_number(column: RawColumn, text: str, remedy: str) -> LimeReportError:
    codes, values = column.distinct()
    position = next(i for i, value in enumerate(values) if as_text(value).strip() == text.strip())
    return LimeReportError(
        f"{column.where} holds {column.quote([text])} in row {np.argmax(codes == position):,} "
        f"(counted from 0), which is not a number. {remedy}"
    )


def offset_of(text: str) -> str:
    """Return the offset from UTC with which a time ends, such as "+01:00" or "Z", or else ""."""
    return match[1] if (match := _OFFSET.search(text.strip())) else ""


def _needs_utc(column: RawColumn, zones: set[str]) -> bool:
    """Tell whether times have several zones or offsets. Refuse them if only some have one."""
    if "" in zones and len(zones) > 1:
        raise LimeReportError(
            f"{column.where} holds times of which only some have a zone. "
            "Give one to all or to none."
        )
    return len(zones) > 1


def _parse_dates(column: RawColumn, texts: Sequence[str]) -> tuple[Any, str | None]:
    """Return the dates that the texts spell and their format, or None if they are not dates."""
    given = column.reading.date_format
    readings = {given: _in_format(texts, given)} if given else {}
    if not given or readings[given].hasnans:
        sample = texts[:_DATE_SAMPLE]
        if 2 * sum(bool(_DATE.fullmatch(text)) for text in sample) <= len(sample):
            return None, None
        # If the given format fits some cells, a guess might swap their days and months.
        if not given or readings[given].isna().all():
            readings = {form: _in_format(texts, form) for form in _guess_formats(texts)}
    complete = [(dates, form) for form, dates in readings.items() if not dates.hasnans]
    if not complete:
        unread = min((dates.isna() for dates in readings.values()), key=np.sum, default=[True])
        odd = column.quote([texts[int(np.argmax(unread))]])
        raise LimeReportError(
            f"{column.where} holds dates, but {odd} cannot be read as one. "
            "Mend it, give --date-format, or name the column with --categorical."
        )
    (dates, form), (others, other_form) = complete[0], complete[-1]
    if not dates.equals(others):
        unclear = column.quote([texts[int(np.argmax(dates != others))]])
        raise LimeReportError(
            f"{column.where} holds dates such as {unclear}, in which "
            f"day and month cannot be told apart. Give --date-format '{form}' or '{other_form}'."
        )
    if not _needs_utc(column, set(map(offset_of, texts))):
        dates = dates.tz_convert(_in_format(texts[:1], form, utc=False).tz)
    return dates.array, form


def _guess_formats(texts: Sequence[str]) -> list[str]:
    """Return the formats of the first date: with the month first, and with the day first."""
    example = next(filter(_DATE.fullmatch, texts))
    orders = [False] if example[:4].isdecimal() else [False, True]
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(example, dayfirst=order) for order in orders]
    return list(dict.fromkeys(filter(None, guesses)))


def _in_format(texts: Sequence[str], form: str, utc: bool = True) -> pd.DatetimeIndex:
    """Parse texts, with NaT for each that does not fit the format."""
    # ISO text may leave out a midnight or a fraction of a second in some rows only.
    lenient = "ISO8601" if form.startswith("%Y-%m-%d") else form
    try:
        return pd.to_datetime(list(texts), format=lenient, errors="coerce", utc=utc)
    except ValueError as error:
        raise LimeReportError(f"--date-format {form!r} is not a format: {error}") from None
