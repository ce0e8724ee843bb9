"""A text as its words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import regex

from limereport.arrays import Bools, Ints

# A transformer's memory grows with both the number of texts and their length.
_MOST_TEXTS, _MOST_CHARACTERS = 512, 128_000
_CODE_POINTS = "utf-32-le", "surrogatepass"

# lime's \w+, but a combining mark stays with its letter, and scripts without spaces are cut up.
_WORD = regex.compile(
    r"""(
        \p{Han} \p{M}*
      | \p{Hiragana} [\p{Hiragana}\p{M}ー]*
      | \p{Katakana} [\p{Katakana}\p{M}ー]*
      | (?=\p{Line_Break=Complex_Context}) \X  # Thai, Lao, Khmer and Burmese
      | (?: [[\p{L}\p{N}_]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]]
            \p{M}* )+
    )""",
    regex.VERBOSE | regex.VERSION1,
)


@dataclass(frozen=True)
class Passage:
    """As in lime, a word is removed wherever it occurs, and what lies between words stays."""

    pieces: Sequence[str]  # what lies before the first word, that word, and so on in turns
    names: Sequence[str]  # sorted, so that the order of a stored table does not retell the text
    slot_of_piece: Ints  # -1 between words

    @classmethod
    def of(cls, text: str) -> Self:
        pieces = _WORD.split(text)
        names = sorted(set(pieces[1::2]))
        slots = {name: slot for slot, name in enumerate(names)}
        return cls(pieces, names, np.array([slots.get(piece, -1) for piece in pieces]))

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def words(self) -> Sequence[str]:
        return self.pieces[1::2]

    @property
    def batch_size(self) -> int:
        return max(1, min(_MOST_TEXTS, _MOST_CHARACTERS // (len(self.text) or 1)))

    def altered(self, kept: Bools) -> list[str]:
        """All copies are cut from one array of characters, which is faster than joining pieces."""
        letters = np.frombuffer(self.text.encode(*_CODE_POINTS), "<u4")
        slot_of_letter = np.repeat(self.slot_of_piece, list(map(len, self.pieces)))
        stays = np.pad(kept, ((0, 0), (0, 1)), constant_values=True).take(slot_of_letter, 1)
        joined = np.tile(letters, len(kept)).compress(stays.ravel()).tobytes().decode(*_CODE_POINTS)
        ends = np.count_nonzero(stays, axis=1).cumsum().tolist()
        return [joined[start:end] for start, end in pairwise([0, *ends])]
