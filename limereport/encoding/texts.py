"""Finds how a model takes its texts, and feeds them to it."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats
from limereport.common.names import listed
from limereport.encoding.dataset import Dataset, LoadedTable, open_data, read_inputs
from limereport.encoding.decoder import Decoder, LevelCoder
from limereport.encoding.forms import Form
from limereport.encoding.media import read_column
from limereport.encoding.positions import find_positions
from limereport.encoding.probing import TRIAL_TEXTS, Match, match_table, spread_rows, try_sample
from limereport.errors import LimeReportError
from limereport.models.calling import ModelFailure
from limereport.models.loading import LoadedModel
from limereport.options.settings import Settings
from limereport.tables.cells import Quoter


@dataclass(frozen=True)
class _Strings:
    """Feeds a model that takes the texts alone."""

    texts: Sequence[str]
    container: Callable[[Any], Any] = list

    def original(self, row: Floats) -> str:
        return self.texts[int(row[-1])]

    def with_copies(self, row: Floats, copies: Any) -> Any:
        return self.container(copies)

    def __call__(self, values: Floats) -> Any:
        return self.container([self.original(row) for row in values])


@dataclass(frozen=True, kw_only=True)
class _InFrame(_Strings):
    """Feeds a model that takes the texts as one column of a frame."""

    decoder: Decoder
    label: Hashable

    def with_copies(self, row: Floats, copies: Any) -> pd.DataFrame:
        frame = self.decoder(np.tile(row, (len(copies), 1)))
        frame[self.label] = pd.Series(copies, dtype=object)
        return frame

    def __call__(self, values: Floats) -> pd.DataFrame:
        return self.decoder(values)


def match_texts(loaded: LoadedModel, data: Any, train: Any, settings: Settings) -> Match:
    """Find how a model takes its texts: as strings, or as one column of a frame."""
    dataset, texts = read_column("text", data, train, settings)
    if loaded.schema.names:
        return _in_frame(loaded, dataset, texts, data, train)

    name = dataset.features[0].name
    redacted = [name] if Quoter(settings).hides(name) else []
    rows, failures = dataset.values[spread_rows(len(texts), TRIAL_TEXTS)], []
    for feed in (_Strings(texts), _Strings(texts, pd.Series)):
        try:
            model, notes = try_sample(loaded, dataset.parts, feed(rows), redacted=redacted)
        except ModelFailure as failure:
            failures.append(failure)
        else:
            return Match(dataset, model, feed, notes)
    with suppress(LimeReportError):
        return _in_frame(loaded, dataset, texts, data, train)
    raise LimeReportError(
        f"With --text, a model takes a list of strings or the data's frame. {failures[0]}"
    ) from failures[0]


def _in_frame(
    loaded: LoadedModel, alone: Dataset, texts: list[str], data: Any, train: Any
) -> Match:
    """Read the model's other columns as those of any table, and the text as it is written."""
    schema, part = loaded.schema, alone.parts[0]
    settings = part.settings
    found = find_positions(part.table, schema, settings, loaded.classes).inputs
    place = next((i for i, at in found.items() if at == part.positions.inputs[0]), None)
    if place is None:
        raise LimeReportError(
            f"--text got {settings.text!r}, but the model does not read that column. Choose "
            f"from {listed(part.table.names[at] for at in found.values())}."
        )
    names = schema.names or [part.table.names[at] for at in found.values()]
    schema = replace(schema, names=names, count=len(names), unused=schema.unused | {place})
    table = open_data(data, schema, settings)
    inputs = read_inputs(table, train, schema, loaded.classes, settings)
    text = Form(alone.features[0], alone.values[:, 0], {place: LevelCoder(np.array(texts, object))})
    parts = [
        _with_text_column(*pair, place) for pair in zip(inputs.parts, alone.parts, strict=True)
    ]
    match = match_table(loaded, replace(inputs, parts=parts, text=(text,)), schema)
    feed = _InFrame(texts, decoder=match.dataset.decoder, label=names[place])
    return replace(match, decode=feed)


def _with_text_column(others: LoadedTable, text: LoadedTable, place: int) -> LoadedTable:
    """Put the text among the columns that are used, so that it is hashed."""
    inputs = others.positions.inputs | {place: text.positions.inputs[0]}
    return replace(others, positions=replace(others.positions, inputs=inputs))
