"""Perturbs texts by removing words, as lime's text explainer does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from typing import Self

import numpy as np
import regex

from limereport.common.arrays import Bools, Ints, Texts
from limereport.encoding.media import PreparedMedia
from limereport.errors import LimeReportError
from limereport.options.settings import Settings
from limereport.results.pictures import Picture, Span
from limereport.spaces.base import StockRun
from limereport.spaces.masked import MaskedSpace, Originals

# Different words in one text. The memory of a fit grows with the square of their number.
MAX_WORDS = 2000
# Characters shown of a text, and of one word, so that its card fits on a page.
_SHOWN_CHARACTERS, _LONGEST_PIECE = 1200, 80
# The size of a batch. A transformer's memory grows with the number of texts and their length.
_MOST_TEXTS, _MOST_CHARACTERS = 512, 128_000
_CODE_POINTS = "utf-32-le", "surrogatepass"  # four bytes for every character

# A word is lime's \w+, with three changes. A combining mark stays with its letter, an apostrophe
# inside a word ("didn't") stays in it, and scripts without spaces are cut up.
_WORD = regex.compile(
    r"""(
        \p{Han} \p{M}*
      | \p{Hiragana} [\p{Hiragana}\p{M}ー]*
      | \p{Katakana} [\p{Katakana}\p{M}ー]*
      | (?=\p{Line_Break=Complex_Context}) \X  # Thai, Lao, Khmer and Burmese
      | (?: [[\p{L}\p{N}_]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]]
            \p{M}* (?: ['’] (?=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Hebrew}]) )? )+
    )""",
    regex.VERBOSE | regex.VERSION1,
)


@dataclass(frozen=True)
class Passage:
    """A text cut into words. As in lime, a word is removed wherever it occurs."""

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
        """Return a copy of the text for each row of `kept`, which is a mask of its words."""
        # Cutting all copies from one array of characters is faster than joining pieces.
        letters = np.frombuffer(self.text.encode(*_CODE_POINTS), "<u4")
        slot_of_letter = np.repeat(self.slot_of_piece, list(map(len, self.pieces)))
        stays = np.pad(kept, ((0, 0), (0, 1)), constant_values=True).take(slot_of_letter, 1)
        joined = np.tile(letters, len(kept)).compress(stays.ravel()).tobytes().decode(*_CODE_POINTS)
        ends = np.count_nonzero(stays, axis=1).cumsum().tolist()
        return [joined[start:end] for start, end in pairwise([0, *ends])]


class TextSpace(MaskedSpace[Passage]):
    """The analysed texts, with lime's kernel and its way of drawing the words to remove."""

    kind = "text"
    default_width = 25.0
    distance_unit = 100.0
    masks_cover_all_sizes = True

    def draw_masks(self, rng: np.random.Generator, samples: int, parts: int) -> Bools:
        removed = rng.integers(1, parts + 1, (samples, 1))
        return rng.permuted(np.arange(parts) >= removed, axis=1)

    def cells_with(self, row: int, kept: Bools) -> list[dict[str, str]]:
        return [{self.originals.column: text} for text in self.items[row].altered(kept)]

    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun:
        """Explain a row with the lime library, which is given our words so that weights compare."""
        from lime.lime_text import LimeTextExplainer

        item = self.items[row]
        explainer = partial(LimeTextExplainer, split_expression=lambda _: item.words)
        result = self.ask_stock(explainer, item.text, row, rng)
        word = result.domain_mapper.indexed_string.word
        weights = {item.names.index(word(i)): weight for i, weight in result.local_exp[0]}
        return StockRun(weights, result.score, result.local_pred[0])

    def illustrate(self, item: Passage, marks: Texts) -> Picture:
        """Return an excerpt of the text, in which each word has its entry of `marks`."""
        mark = np.append(marks, "")[item.slot_of_piece]
        shown = _excerpt(item, mark != "")
        spans = []
        for (is_shown, kind), group in groupby(range(len(mark)), lambda i: (shown[i], mark[i])):
            text = "".join(_shorten(item.pieces[i]) for i in group)
            spans.append(Span(text=text, mark=kind) if is_shown else Span(text=" […] "))
        return Picture(passage=[span for span in spans if span.text])


def _shorten(piece: str) -> str:
    return piece if len(piece) <= _LONGEST_PIECE else piece[:_LONGEST_PIECE] + "…"


def _excerpt(item: Passage, marked: Bools) -> Bools:
    """Return a mask of the pieces to show: those nearest to the first use of each marked word."""
    _, first = np.unique(item.slot_of_piece, return_index=True)
    anchors = first[marked[first]] if marked.any() else np.zeros(1, int)
    nearness = np.abs(np.arange(len(marked))[:, None] - anchors).min(axis=1)
    lengths = np.bincount(nearness, [len(_shorten(piece)) for piece in item.pieces])
    return np.asarray(nearness <= max(0, (lengths.cumsum() <= _SHOWN_CHARACTERS).sum() - 1))


def text_space(prepared: PreparedMedia, originals: Originals, settings: Settings) -> TextSpace:
    """Cut the analysed texts into words, and refuse one that has too many."""
    passages = [Passage.of(prepared.original(row)) for row in originals.values]
    for number, passage in zip(originals.rows.numbers, passages, strict=True):
        if len(passage.names) > MAX_WORDS:
            raise LimeReportError(
                f"The text of row {number} has {len(passage.names):,} different words, above the "
                f"limit of {MAX_WORDS:,}. Cut the texts to the part that the model reads."
            )
    return TextSpace(originals, passages, settings)
