"""Finds how a model takes its texts: as strings, or as one column of a frame."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.encoding.columns import lay_out
from limereport.encoding.dataset import Dataset, Part, read_dataset
from limereport.encoding.decoder import Decoder, LevelCoder, Slot
from limereport.encoding.media import Feed, read_column
from limereport.encoding.trial import Match, Trial, trial_rows
from limereport.errors import LimeReportError
from limereport.models.calling import ModelFailure
from limereport.models.schema import Schema
from limereport.names import listed

_TRIAL_TEXTS = 16


@dataclass(frozen=True)
class Strings:
    texts: Sequence[str]
    container: Callable[[Any], Any] = list

    def original(self, row: Floats) -> str:
        return self.texts[int(row[-1])]

    def around(self, row: Floats, copies: Any) -> Any:
        return self.container(copies)

    def __call__(self, values: Floats) -> Any:
        return self.container([self.original(row) for row in values])


@dataclass(frozen=True, kw_only=True)
class InFrame(Strings):
    decoder: Decoder
    label: Hashable

    def around(self, row: Floats, copies: Any) -> pd.DataFrame:
        frame = self.decoder(np.tile(row, (len(copies), 1)))
        frame[self.label] = pd.Series(copies, dtype=object)
        return frame

    def __call__(self, values: Floats) -> pd.DataFrame:
        return self.decoder(values)


def match_texts(trial: Trial, schema: Schema, data: Any, train: Any) -> Match[Feed]:
    dataset, texts = read_column("text", data, train, trial.settings)
    if schema.names:
        return _in_frame(trial, schema, dataset, texts, data, train)

    failures = []
    for feed in (Strings(texts), Strings(texts, pd.Series)):
        try:
            return trial.on_sample(dataset, feed, feed(trial_rows(dataset, _TRIAL_TEXTS)))
        except ModelFailure as failure:
            failures.append(failure)
    with suppress(LimeReportError):
        return _in_frame(trial, schema, dataset, texts, data, train)
    raise LimeReportError(
        f"With --text, a model takes a list of strings or the data's frame. {failures[0]}"
    ) from failures[0]


def _in_frame(
    trial: Trial, schema: Schema, dataset: Dataset, texts: list[str], data: Any, train: Any
) -> Match[Feed]:
    """The model's other columns are read as those of any table, and the text as it is written."""
    settings, part = trial.settings, dataset.parts[0]
    inputs = lay_out(part.table, schema, settings, trial.classes).inputs
    place = next((i for i, at in inputs.items() if at == part.layout.inputs[0]), None)
    if place is None:
        raise LimeReportError(
            f"--text got {settings.text!r}, but the model does not read that column. Choose "
            f"from {listed(part.table.names[at] for at in inputs.values())}."
        )
    names = schema.names or [part.table.names[at] for at in inputs.values()]
    schema = replace(schema, names=names, count=len(names), unused=schema.unused | {place})
    slots = [Slot(name) for name in names]
    if len(inputs) > 1:
        others = read_dataset(data, train, schema, trial.classes, settings)
        slots = list(others.decoder.slots)
        parts = [_joined(*pair, place) for pair in zip(others.parts, dataset.parts, strict=True)]
        dataset = replace(
            others,
            parts=parts,
            features=others.features + dataset.features,
            values=np.hstack([others.values, dataset.values]),
        )
    coder = LevelCoder(np.array(texts, object))
    slots[place] = Slot(names[place], len(dataset.features) - 1, coder)
    match = trial.on_table(replace(dataset, decoder=Decoder(slots)), schema, _TRIAL_TEXTS)
    feed = InFrame(texts, decoder=match.decode, label=names[place])
    return Match(match.dataset, match.model, feed, match.notes)


def _joined(others: Part, text: Part, place: int) -> Part:
    """With the text among the columns that are used, and so hashed."""
    inputs = others.layout.inputs | {place: text.layout.inputs[0]}
    return replace(others, layout=replace(others.layout, inputs=inputs))
