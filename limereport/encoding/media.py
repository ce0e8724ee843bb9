"""A column of texts or of picture paths, read as it is written."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from limereport.arrays import Floats
from limereport.encoding.columns import Layout, locate, no_such_column
from limereport.encoding.dataset import Dataset, Part
from limereport.encoding.decoder import Decoder
from limereport.encoding.prepared import Feature, Prepared
from limereport.errors import LimeReportError
from limereport.settings import Settings, flag
from limereport.tables.formats import open_table
from limereport.tables.table import as_text


class Feed(Protocol):
    """Gets texts or pictures to a model. A coded row's last value is its position among them."""

    def original(self, row: Floats) -> Any:
        """The row's own text or picture."""

    def around(self, row: Floats, copies: Any) -> Any:
        """What the model takes for the row, with each of these in place of its own."""

    def __call__(self, values: Floats) -> Any:
        """What the model takes for untouched rows."""


@dataclass(frozen=True)
class PreparedMedia(Prepared):
    """The last feature is the column that is explained. Any others are held fixed."""

    decode: Feed

    def original(self, row: Floats) -> Any:
        return self.decode.original(row)

    def predict_copies(self, request: tuple[Floats, Any]) -> Floats:
        """The model's outputs for a coded row and a batch of altered copies."""
        return self.model.call(self.decode.around(*request))


def read_column(kind: Any, data: Any, train: Any, settings: Settings) -> tuple[Dataset, list[str]]:
    """The column that --text or --image names as the only feature, and the cells of all parts."""
    name = getattr(settings, kind)
    parts = [_read_part(data, settings, kind, is_data=True)]
    if train is not None:
        parts.append(_read_part(train, settings, kind, is_data=False))
    cells = [cell for part in parts for cell in _cells(part)]
    first = parts[0]
    ids = None if first.layout.id is None else first.column(first.layout.id).texts()
    groups = {
        group: first.column(position).texts()
        for group, position in zip(settings.groups, first.layout.groups, strict=True)
    }
    positions = np.arange(len(cells), dtype=float)[:, None]
    # Named as the user typed it, so that --redact takes the same word.
    return Dataset(parts, (Feature(name, kind),), positions, Decoder([]), ids, groups, []), cells


def _read_part(given: Any, settings: Settings, kind: str, is_data: bool) -> Part:
    explained = getattr(settings, kind)
    others = [name for name in (settings.target, settings.id, *settings.groups) if name and is_data]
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
            tuple(find("group", name) for name in settings.groups),
        )
    return Part(table, layout, table.read(layout.used, layout.used), settings)


def _cells(part: Part) -> list[str]:
    codes, values = part.column(part.layout.inputs[0]).distinct()
    spelled = [*map(as_text, values), ""]
    return [spelled[code] for code in codes]
