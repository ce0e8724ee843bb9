"""Reads a column of texts or of picture paths as it is written, and gets texts to their model."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.encoding.dataset import (
    Dataset,
    Layout,
    Part,
    lay_out,
    locate,
    no_such_column,
    open_data,
    read_inputs,
)
from limereport.encoding.decoder import Decoder, LevelCoder
from limereport.encoding.features import Form
from limereport.encoding.prepared import Feature, Prepared
from limereport.encoding.probing import Match, match_table, spread_rows, try_sample
from limereport.errors import LimeReportError
from limereport.models.calling import ModelFailure
from limereport.models.loading import LoadedModel
from limereport.names import as_text, listed
from limereport.settings import Settings, flag
from limereport.tables.cells import Quoter
from limereport.tables.formats import open_table

_TRIAL_TEXTS = 16


class Feed(Protocol):
    """Gets texts or pictures to a model. A coded row's last value is its position among them."""

    def original(self, row: Floats) -> Any:
        """Return the row's own text or picture."""

    def around(self, row: Floats, copies: Any) -> Any:
        """Return what the model takes for the row, with each of these in place of its own."""

    def __call__(self, values: Floats) -> Any:
        """Return what the model takes for untouched rows."""


@dataclass(frozen=True)
class PreparedMedia(Prepared):
    """The last feature is the column that is explained. Any others are held fixed."""

    decode: Feed

    def original(self, row: Floats) -> Any:
        return self.decode.original(row)

    def predict_copies(self, request: tuple[Floats, Any]) -> Floats:
        """Return the model's outputs for a coded row and a batch of altered copies."""
        return self.model.call(self.decode.around(*request))


def read_column(kind: Any, data: Any, train: Any, settings: Settings) -> tuple[Dataset, list[str]]:
    """Read the column of --text or --image as the only feature, and return its cells too."""
    name = getattr(settings, kind)
    parts = [_read_part(data, settings, kind, is_data=True)]
    if train is not None:
        parts.append(_read_part(train, settings, kind, is_data=False))
    cells = [cell for part in parts for cell in _cells(part)]
    first = parts[0]
    groups = {
        group: first.column(position).texts()
        for group, position in zip(settings.group, first.layout.groups, strict=True)
    }
    positions = np.arange(len(cells), dtype=float)[:, None]
    # It is named as the user typed it, so that --redact takes the same word.
    return Dataset(parts, (Feature(name, kind),), positions, Decoder([]), groups), cells


def _read_part(given: Any, settings: Settings, kind: str, is_data: bool) -> Part:
    explained = getattr(settings, kind)
    others = [name for name in (settings.target, settings.id, *settings.group) if name and is_data]
    table = open_table(given, [explained, *others], settings)

    def find(role: str, name: str) -> int:
        position = locate(table, name)
        if position is None:
            raise no_such_column(flag(role), name, table.names, table.source.name)
        # Otherwise passages or paths would reach the report as the names of rows.
        if role != kind and position == locate(table, explained):
            raise LimeReportError(
                f"{flag(role)} and {flag(kind)} name the same column. "
                f"Give {flag(role)} another, or leave it out."
            )
        return position

    layout = Layout({0: find(kind, explained)}, None)
    if is_data:
        layout = Layout(
            layout.inputs,
            None if settings.target is None else find("target", settings.target),
            None if settings.id is None else find("id", settings.id),
            tuple(find("group", name) for name in settings.group),
        )
    return Part(table, layout, table.read(layout.used, layout.used), settings)


def _cells(part: Part) -> list[str]:
    codes, values = part.column(part.layout.inputs[0]).distinct()
    spelled = [*map(as_text, values), ""]
    return [spelled[code] for code in codes]


@dataclass(frozen=True)
class _Strings:
    """Feeds a model that takes the texts alone."""

    texts: Sequence[str]
    container: Callable[[Any], Any] = list

    def original(self, row: Floats) -> str:
        return self.texts[int(row[-1])]

    def around(self, row: Floats, copies: Any) -> Any:
        return self.container(copies)

    def __call__(self, values: Floats) -> Any:
        return self.container([self.original(row) for row in values])


@dataclass(frozen=True, kw_only=True)
class _InFrame(_Strings):
    """Feeds a model that takes the texts as one column of a frame."""

    decoder: Decoder
    label: Hashable

    def around(self, row: Floats, copies: Any) -> pd.DataFrame:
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
    rows, failures = dataset.values[spread_rows(len(texts), _TRIAL_TEXTS)], []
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
    found = lay_out(part.table, schema, settings, loaded.classes).inputs
    place = next((i for i, at in found.items() if at == part.layout.inputs[0]), None)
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
    parts = [_joined(*pair, place) for pair in zip(inputs.parts, alone.parts, strict=True)]
    match = match_table(loaded, replace(inputs, parts=parts, text=text), schema, _TRIAL_TEXTS)
    feed = _InFrame(texts, decoder=match.dataset.decoder, label=names[place])
    return replace(match, decode=feed)


def _joined(others: Part, text: Part, place: int) -> Part:
    """Put the text among the columns that are used, so that it is hashed."""
    inputs = others.layout.inputs | {place: text.layout.inputs[0]}
    return replace(others, layout=replace(others.layout, inputs=inputs))
