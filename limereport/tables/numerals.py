"""Reads numbers, truth values and gaps from text."""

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


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{digits}|inf|infinity)", re.IGNORECASE | re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def is_missing(text: str) -> bool:
    return text.strip() in MISSING_WORDS


def to_number(text: str, mark: str) -> float | None:
    """The number that the text spells with this decimal mark."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    text = text.strip()
    return float(text.translate(_TO_PYTHON[mark])) if _PATTERNS[mark].fullmatch(text) else None


def is_number(text: str) -> bool:
    return any(to_number(text, mark) is not None for mark in _PATTERNS)


def proven_marks(texts: Iterable[str]) -> dict[str, str]:
    """Each decimal mark that some text needs, with that text. 1,5 needs one; 1,500 does not."""
    proofs: dict[str, str] = {}
    for text in texts:
        if "." in text or "," in text:
            fitting = [mark for mark in _PATTERNS if to_number(text, mark) is not None]
            if len(fitting) == 1:
                proofs.setdefault(fitting[0], text)
    return proofs
