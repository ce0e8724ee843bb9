"""Recognises numbers, truth values and missing values in the text of one cell."""

import re
import unicodedata
from collections.abc import Iterable

# What pandas reads as missing, and the question mark of ARFF and UCI files.
MISSING_WORDS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "#NA", "#N/A N/A", "<NA>", "NULL", "null", "None"}
    | {"NaN", "nan", "-NaN", "-nan"}
)
TRUTH_WORDS = {"true": True, "false": False}
MARKS = {"point": ".", "comma": ","}
# From here on, a float cannot hold every integer.
EXACT_INTEGERS = 2**53
# A spreadsheet stores a date as a count of days. Numbers in this range may be dates: it runs from
# 1910 to 2100, which covers birth dates and leaves out small counts.
SERIAL_DATES = (3_654, 73_051)


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    """Match a number with this decimal mark, whose thousands the other mark may set off."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{digits}|inf|infinity)", re.IGNORECASE | re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_LONG_INTEGER = re.compile(r"[+-]?\d{16,300}")
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def is_missing(text: str) -> bool:
    return text.strip() in MISSING_WORDS


def to_number(text: str, mark: str) -> float | None:
    """Return the number that the text spells with this decimal mark. A long integer stays one."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    text = text.strip()
    if not _PATTERNS[mark].fullmatch(text):
        return None
    text = text.translate(_TO_PYTHON[mark])
    return int(text) if _LONG_INTEGER.fullmatch(text) else float(text)


def is_number(text: str) -> bool:
    return any(to_number(text, mark) is not None for mark in _PATTERNS)


def is_word(text: str) -> bool:
    """Tell whether a text is neither a number, a truth value nor a missing value."""
    return not (is_missing(text) or is_number(text) or text.strip().casefold() in TRUTH_WORDS)


def proven_marks(texts: Iterable[str]) -> dict[str, str]:
    """Return each decimal mark that some text has unambiguously, with that text.

    The comma in 1,5 must be a decimal mark. That in 1,500 may separate thousands.
    """
    proofs: dict[str, str] = {}
    for text in texts:
        if "." in text or "," in text:
            fitting = [mark for mark in _PATTERNS if to_number(text, mark) is not None]
            if len(fitting) == 1:
                proofs.setdefault(fitting[0], text)
    return proofs
