"""Spells a column's values as the model's own levels."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from limereport.names import fold
from limereport.tables.numerals import TRUTH_WORDS, is_missing, to_number
from limereport.tables.table import as_text

UNKNOWN = object()


def _meaning(text: str, decimal: str) -> Hashable:
    """What is left of a value without its spelling: 1, 1.0 and TRUE all mean the same."""
    number = to_number(text, decimal)
    if number is not None and abs(number) < 2**53:  # longer codes would merge as floats
        return number
    return TRUTH_WORDS.get(fold(text), fold(text))


class LevelIndex:
    """Finds the level that a value stands for."""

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
                self._meant[_meaning(text, ".")].append(level)

    def exactly(self, value: Any) -> Any:
        return self._exact.get(as_text(value), UNKNOWN)

    def find(self, value: Any) -> Any:
        """The level, or UNKNOWN where there is none or several."""
        text = as_text(value)
        if text in self._exact:
            return self._exact[text]
        found = self._folded.get(fold(text), [])
        if is_missing(text):
            # The word for a gap, "None", must not become a level "none".
            found = [level for level in found if as_text(level).strip() == text.strip()]
        elif not found:
            found = self._meant.get(_meaning(text, self._decimal if text is value else "."), [])
        if len(found) > 1:
            found = [level for level in found if as_text(level).strip() == text.strip()]
        return found[0] if len(found) == 1 else UNKNOWN

    def share_known(self, values: "pd.Series[Any]") -> float:
        """The share of the values that are levels, gaps aside."""
        known = [self.find(value) is not UNKNOWN for value in values if not _is_gap(value)]
        return float(np.mean(known)) if known else 1.0


def _is_gap(value: Any) -> bool:
    return is_missing(as_text(value))
