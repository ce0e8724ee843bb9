"""Asks a model that hides its levels how it spells them.

Such a model takes an unknown word in silence, so 'Private' for ' Private' would go unnoticed. But
it answers to a word that it knows differently than to a made-up one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.errors import LimeReportError
from limereport.inputs.calling import ModelFailure
from limereport.inputs.coders import Decoder, LevelCoder
from limereport.inputs.names import listed
from limereport.inputs.prepared import Model
from limereport.inputs.schema import Schema

_MADE_UP = "no such level"
_MOST_LEVELS = 12


def settle_spelling(
    model: Model, decoder: Decoder, rows: Floats, schema: Schema
) -> tuple[Decoder, list[str]]:
    """For each column of words, the spelling of which the model knows most."""
    slots, notes = list(decoder.slots), []
    for position, slot in enumerate(slots):
        coder, influential = slot.coder, schema.at(position).influential
        if not isinstance(coder, LevelCoder) or not (coder.alternatives or influential):
            continue
        spellings = [coder.levels, *coder.alternatives]
        present = np.unique(rows[:, slot.feature]).astype(int)[:_MOST_LEVELS]
        gaps = np.flatnonzero(np.ptp([1 * pd.isna(levels) for levels in spellings], axis=0))
        tried = [levels.take(np.union1d(present, gaps)).tolist() for levels in spellings]
        if not any(isinstance(word, str) for word in tried[0]):
            continue
        known = _count_known(model, Decoder(slots)(rows), position, tried)
        if known is None:
            continue
        if influential and not any(known) and len(tried[0]) > 1:
            raise LimeReportError(
                f"The model relies on the column {str(slot.label)!r}, but knows none of its values "
                f"{listed(tried[0], 4)}. Spell them as in training."
            )
        if best := known.index(max(known)):
            slots[position] = replace(slot, coder=LevelCoder(spellings[best]))
            notes.append("Passed words to the model in the spelling that it responds to.")
    return Decoder(slots), notes


def _count_known(
    model: Model, sample: pd.DataFrame, position: int, spellings: Sequence[Sequence[Any]]
) -> list[int] | None:
    """How many words of each spelling the model tells apart. None if it rejects unknown ones."""

    def outputs(words: Sequence[Any]) -> Floats | None:
        inputs = sample.take(np.tile(np.arange(len(sample)), len(words))).reset_index(drop=True)
        column = np.repeat(np.array(words, object), len(sample))
        inputs[sample.columns[position]] = pd.Series(column, dtype=object)
        try:
            return model.call(inputs).reshape(len(words), -1)
        except ModelFailure:
            return None

    unknown = outputs([_MADE_UP])
    if unknown is None:
        return None
    answers = [unknown if found is None else found for found in map(outputs, spellings)]
    return [
        len(np.unique(found[~np.isclose(found, unknown, 1e-6, 0).all(axis=1)], axis=0))
        for found in answers
    ]
