"""Asks a model that hides its levels how it spells them.

Such a model takes an unknown word in silence, so 'Private' for ' Private' would go unnoticed. But
it answers to a word that it knows differently than to a made-up one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.encoding.decoder import Coder, Decoder, LevelCoder
from limereport.errors import LimeReportError
from limereport.models.calling import ModelFailure
from limereport.models.model import Model
from limereport.models.schema import Schema
from limereport.names import listed

_MADE_UP = "no such level"
_MOST_LEVELS = 12


def settle_spelling(
    model: Model, decoder: Decoder, rows: Floats, schema: Schema
) -> tuple[Decoder, list[str]]:
    """Spell the words of all columns in the one way of which the model knows most."""
    sample, votes = decoder(rows), []
    for position, slot in enumerate(decoder.slots):
        coder, influential = slot.coder, schema.at(position).influential
        if not isinstance(coder, LevelCoder) or not (coder.alternatives or influential):
            continue
        spellings = [coder.levels, *coder.alternatives]
        present = np.unique(rows[:, slot.feature]).astype(int)[:_MOST_LEVELS]
        gaps = np.flatnonzero(np.ptp([1 * pd.isna(levels) for levels in spellings], axis=0))
        tried = [tuple(levels.take(np.union1d(present, gaps))) for levels in spellings]
        if not any(isinstance(word, str) for words in tried for word in words):
            continue
        unknown = _outputs(model, sample, position, [_MADE_UP])
        if unknown is None:
            continue  # it rejects unknown words itself
        known = {w: _knowledge(_outputs(model, sample, position, w), unknown) for w in set(tried)}
        if influential and not any(known.values()) and len(tried[0]) > 1:
            raise LimeReportError(
                f"The model relies on the column {str(slot.label)!r}, but knows none of its values "
                f"{listed(tried[0], 4)}. Spell them as in training."
            )
        if coder.alternatives:
            votes.append([known[words] for words in tried])

    best = int(np.sum(votes, axis=0).argmax()) if votes else 0
    if best == 0:
        return decoder, []
    note = "Passed words to the model in the spelling that it responds to."
    return decoder.with_coders(lambda coder: respelled(coder, best - 1)), [note]


def count_alternatives(decoder: Decoder) -> int:
    coders = [slot.coder for slot in decoder.slots if isinstance(slot.coder, LevelCoder)]
    return max((len(coder.alternatives) for coder in coders), default=0)


def respelled(coder: Coder | None, alternative: int) -> Coder | None:
    if isinstance(coder, LevelCoder) and coder.alternatives:
        return LevelCoder(coder.alternatives[alternative])
    return coder


def _outputs(
    model: Model, sample: pd.DataFrame, position: int, words: Sequence[Any]
) -> Floats | None:
    """A row of outputs for each word, put into every row of the sample. None on failure."""
    inputs = sample.take(np.tile(np.arange(len(sample)), len(words))).reset_index(drop=True)
    column = np.repeat(np.array(words, object), len(sample))
    inputs[sample.columns[position]] = pd.Series(column, dtype=object)
    try:
        return model.call(inputs).reshape(len(words), -1)
    except ModelFailure:
        return None


def _knowledge(outputs: Floats | None, unknown: Floats) -> int:
    """A point for each word that the model knows, and one for each that it tells from the rest."""
    if outputs is None:
        return 0
    known = outputs[~np.isclose(outputs, unknown, rtol=1e-6, atol=0).all(axis=1)]
    return len(known) + len(np.unique(known, axis=0))
