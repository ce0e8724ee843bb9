"""Matches names that differ only in how they were typed, and lists them in messages."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any


def fold(text: str) -> str:
    """The text without case, padding, enclosing quotes or Unicode variation."""
    return " ".join(unicodedata.normalize("NFKC", text).strip().strip("'\"").casefold().split())


def _as_identifier(text: str) -> str:
    # LightGBM and ONNX store a name with underscores in place of spaces or punctuation.
    return re.sub(r"\W", "_", fold(text))


class NameIndex:
    """Finds names in a list: exactly if possible, and otherwise ever more loosely."""

    def __init__(self, names: Iterable[str]) -> None:
        spellings: list[Callable[[str], str]] = [str, fold, _as_identifier]
        self._tiers: list[defaultdict[str, list[int]]] = [defaultdict(list) for _ in spellings]
        for position, name in enumerate(names):
            for tier, spell in zip(self._tiers, spellings, strict=True):
                tier[spell(name)].append(position)

    def positions(self, name: str) -> list[int]:
        exact, folded, identifiers = self._tiers
        return exact.get(name) or folded.get(fold(name)) or identifiers.get(fold(name)) or []


def find_name(name: str, names: Sequence[str]) -> int | None:
    """The position of the one name that a user's spelling stands for."""
    found = NameIndex(names).positions(name) or [
        position for position, other in enumerate(names) if other == _as_identifier(name)
    ]
    return found[0] if len(found) == 1 else None


def listed(values: Iterable[object], most: int = 6) -> str:
    """Values for a message, quoted so that padding shows."""
    shown = [repr(str(value)[:60]) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def are_positions(names: Sequence[object]) -> bool:
    """Whether names merely count from 0, as they do where nobody gave any."""
    return [str(name) for name in names] == [str(i) for i in range(len(names))]


def as_text(value: Any) -> str:
    """Spell a typed cell as a file would. A gap is empty, and 2.0 is 2."""
    if isinstance(value, str):
        return str(value)
    # NaN and NaT differ from themselves, and pandas' NA has no truth value.
    if value is None or type(value).__name__ == "NAType" or value != value:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return str(value + 0).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00")


def show_levels(levels: Sequence[Any]) -> tuple[str, ...]:
    """Give each level a name of its own, without quotes wherever that tells them apart."""
    gaps = [not isinstance(level, str) and not as_text(level) for level in levels]
    bare = [
        "missing" if is_gap else as_text(level).strip() or "blank"
        for level, is_gap in zip(levels, gaps, strict=True)
    ]
    counts = Counter(bare)
    return tuple(
        text if counts[text] == 1 or is_gap else repr(level)
        for text, level, is_gap in zip(bare, levels, gaps, strict=True)
    )
