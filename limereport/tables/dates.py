"""Reads dates from text, and refuses those that can be read in two ways."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from limereport.errors import LimeReportError

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH} \d\d?, \d{{4}})(?:[ T]\d\d?:.*)?",
    re.IGNORECASE,
)


def parse_dates(
    texts: Sequence[str], given_format: str | None, where: str
) -> tuple[pd.DatetimeIndex, str] | None:
    """The dates that the texts spell, and their format. None if they are not dates."""
    readings = {}
    if given_format:
        dates = _parse(texts, given_format)
        if not dates.hasnans:
            return dates, given_format
        # A guess would overrule the user on the cells that fit, and swap their days and months.
        if dates.notna().any():
            readings[given_format] = dates
    if 2 * sum(bool(_DATE.fullmatch(text)) for text in texts[:100]) <= len(texts[:100]):
        return None
    example = next(filter(_DATE.fullmatch, texts))
    readings = readings or {form: _parse(texts, form) for form in _formats(example)}
    whole = [(dates, form) for form, dates in readings.items() if not dates.hasnans]
    if not whole:
        closest = min(readings.values(), key=lambda dates: np.sum(dates.isna()), default=None)
        odd = example if closest is None else texts[int(np.argmax(closest.isna()))]
        raise LimeReportError(
            f"{where} holds dates, but {odd!r} cannot be read as one. Mend it, give "
            "--date-format, or name the column with --categorical."
        )
    (dates, form), (others, other_form) = whole[0], whole[-1]
    if not dates.equals(others):
        raise LimeReportError(
            f"{where} holds dates such as {texts[int(np.argmax(dates != others))]!r}, in which "
            f"day and month cannot be told apart. Give --date-format '{form}' or '{other_form}'."
        )
    return dates, form


def _formats(example: str) -> list[str]:
    orders = [False] if example[:4].isdecimal() else [False, True]
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(example, dayfirst=order) for order in orders]
    return list(dict.fromkeys(filter(None, guesses)))


def _parse(texts: Sequence[str], form: str) -> pd.DatetimeIndex:
    # ISO text may leave out a midnight or a fraction of a second in some rows only.
    lenient = "ISO8601" if form.startswith("%Y-%m-%d") else form
    try:
        return pd.to_datetime(list(texts), format=lenient, errors="coerce")
    except ValueError:  # offsets differ between rows, as they do across daylight saving
        pass
    try:
        return pd.to_datetime(list(texts), format=lenient, errors="coerce", utc=True)
    except ValueError as error:
        raise LimeReportError(f"--date-format {form!r} is not a format: {error}") from None
