"""Texts, explained by their words."""

from itertools import groupby

import numpy as np

from limereport.arrays import Bools, Ints, Texts
from limereport.encoding.media import PreparedMedia
from limereport.errors import LimeReportError
from limereport.results.pictures import Picture, Span
from limereport.results.subject import Wording
from limereport.settings import Settings
from limereport.spaces.base import Components, StockRun
from limereport.spaces.hiding import HidingSpace, named_parts
from limereport.spaces.originals import Originals
from limereport.spaces.words import Passage

# The fit's memory grows with the square of this, and SHAP's calls in proportion.
MAX_WORDS = 2000
# A card must fit on a page.
_SHOWN_CHARACTERS, _LONGEST_PIECE = 1200, 80
_LEGEND = "In run after run, ▲ raises the output and ▼ lowers it. Dotted words may not be quoted."


class TextSpace(HidingSpace[Passage]):
    kind = "text"
    default_width = 25.0
    distance_unit = 100.0
    orders = 24
    wording = Wording(
        kind="text",
        component="word",
        perturbation="copies of the text, each with a random number of its words removed",
        weight="A word’s weight is how much higher the output is with the word than without it.",
        baseline="the output on the text with every word removed",
    )

    def draw_masks(self, rng: np.random.Generator, samples: int, parts: int) -> Bools:
        removed = rng.integers(1, parts + 1, (samples, 1))
        return rng.permuted(np.arange(parts) >= removed, axis=1)

    def describe(self, feature: Ints, names: tuple[str, ...]) -> Components:
        if self.redacted:
            # Numbered as they occur, since the slots' order would hint at their spelling.
            met = dict.fromkeys(word for item in self.items for word in item.words)
            numbers = {word: number for number, word in enumerate(met, 1)}
            names = tuple(f"word {numbers[name]}" for name in names)
        return named_parts(feature, names)

    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun:
        from limereport.spaces.hiding_stock import explain_text

        return explain_text(self, row, rng)

    def illustrate(self, item: Passage, marks: Texts) -> Picture:
        mark = np.append(marks, "")[item.slot_of_piece]
        shown = _excerpt(item, mark != "")
        spans = []
        for (is_shown, own), group in groupby(range(len(mark)), lambda i: (shown[i], mark[i])):
            text = "".join(_shorten(item.pieces[i]) for i in group)
            spans.append(Span(text=text, mark=own) if is_shown else Span(text=" […] "))
        caption = _LEGEND if item.names else "The text has no words."
        return Picture(caption=caption, passage=[span for span in spans if span.text])


def _shorten(piece: str) -> str:
    return piece if len(piece) <= _LONGEST_PIECE else piece[:_LONGEST_PIECE] + "…"


def _excerpt(item: Passage, marked: Bools) -> Bools:
    """The pieces nearest to where each marked word first occurs, for as long as there is room."""
    _, first = np.unique(item.slot_of_piece, return_index=True)
    anchors = first[marked[first]] if marked.any() else np.zeros(1, int)
    nearness = np.abs(np.arange(len(marked))[:, None] - anchors).min(axis=1)
    lengths = np.bincount(nearness, [len(_shorten(piece)) for piece in item.pieces])
    return np.asarray(nearness <= max(0, (lengths.cumsum() <= _SHOWN_CHARACTERS).sum() - 1))


def text_space(prepared: PreparedMedia, originals: Originals, settings: Settings) -> TextSpace:
    passages = [Passage.of(prepared.original(row)) for row in originals.values]
    for number, passage in zip(originals.rows.numbers, passages, strict=True):
        if len(passage.names) > MAX_WORDS:
            raise LimeReportError(
                f"The text of row {number} has {len(passage.names):,} different words, above the "
                f"limit of {MAX_WORDS:,}. Cut the texts to the part that the model reads."
            )
    return TextSpace(originals, passages, settings)
