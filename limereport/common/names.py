"""Matches names that differ only in how they were typed, and spells values for a reader."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?\d+\.?\d*(e[-+]?\d+)?\Z)\s*[=+\-@\t\r]")
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")


def fold(text: str) -> str:
    """Strip a text of its case, padding, enclosing quotes and Unicode variation."""
    return " ".join(unicodedata.normalize("NFKC", text).strip().strip("'\"").casefold().split())


def _as_stored(name: str) -> list[str]:
    """Spell a name as models store it: LightGBM replaces its spaces, and ONNX all punctuation."""
    return [fold(re.sub(pattern, "_", name.strip())) for pattern in (r"\s", r"\W")]


class NameIndex:
    """Finds names in a list: exactly if possible, and otherwise ever more loosely."""

    def __init__(self, names: Iterable[str]) -> None:
        self._tiers: list[defaultdict[str, list[int]]] = [defaultdict(list) for _ in range(4)]
        for position, name in enumerate(names):
            spellings = (name, fold(name), *_as_stored(name))
            for tier, spelling in zip(self._tiers, spellings, strict=True):
                tier[spelling].append(position)

    def positions(self, name: str) -> list[int]:
        """Return the positions of the names that match most closely, if any do."""
        exact, *looser = self._tiers
        folded = fold(name)
        return exact.get(name) or next((tier[folded] for tier in looser if folded in tier), [])


def find_name(name: str, names: Sequence[str]) -> int | None:
    """Return the position of the one name that a user's spelling stands for."""
    stored = _as_stored(name)
    found = NameIndex(names).positions(name) or [
        position for position, other in enumerate(names) if fold(other) in stored
    ]
    return found[0] if len(found) == 1 else None


def loose_id(text: str) -> str:
    """Strip an id or a code of what saving it may change: 007, 7 and 7.0 all give 7."""
    folded = fold(text)
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(folded)) else folded


def escape_formula(text: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` adds."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def listed(values: Iterable[object], most: int = 6) -> str:
    """List values for a message, in quotes so that padding shows."""
    shown = [repr(str(value)[:60]) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def are_positions(names: Sequence[object]) -> bool:
    """Tell whether names merely count from 0, as they do where nobody gave any."""
    return [str(name) for name in names] == [str(i) for i in range(len(names))]


def as_text(value: Any) -> str:
    """Spell a typed cell as a file would. A missing value is empty, and 2.0 is 2."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):  # as pandas reads SAS's text by default
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.decode("cp1252", "replace")
    # NaN and NaT differ from themselves, and pandas' NA has no truth value.
    if value is None or type(value).__name__ == "NAType" or value != value:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return str(value + 0).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00")


def show_levels(levels: Sequence[Any]) -> tuple[str, ...]:
    """Give each level a name of its own, without quotes wherever that tells them apart."""
    missing = [not isinstance(level, str | bytes) and not as_text(level) for level in levels]
    bare = [
        "missing" if is_missing else as_text(level).strip() or "blank"
        for level, is_missing in zip(levels, missing, strict=True)
    ]
    counts = Counter(bare)
    return tuple(
        text if counts[text] == 1 or is_missing else repr(level)
        for text, level, is_missing in zip(bare, levels, missing, strict=True)
    )
