"""Reads a column of texts or of picture paths as it is written."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from limereport.common.arrays import Floats
from limereport.common.names import as_text
from limereport.encoding.dataset import Dataset, LoadedTable
from limereport.encoding.decoder import Decoder
from limereport.encoding.positions import Positions, require_column
from limereport.encoding.prepared import Feature, Prepared
from limereport.errors import LimeReportError
from limereport.options.settings import Settings, flag
from limereport.tables.formats import open_table


class Feed(Protocol):
    """Gets texts or pictures to a model. A coded row's last value is its position among them."""

    def original(self, row: Floats) -> Any:
        """Return the row's text or picture."""

    def with_copies(self, row: Floats, copies: Any) -> Any:
        """Return what the model takes for the row, with each copy in place of the original."""

    def __call__(self, values: Floats) -> Any:
        """Return what the model takes for untouched rows."""


@dataclass(frozen=True)
class PreparedMedia(Prepared):
    """Holds a model of texts or pictures, which are the last feature. Others are held fixed."""

    decode: Feed

    def original(self, row: Floats) -> Any:
        return self.decode.original(row)

    def predict_copies(self, request: tuple[Floats, Any]) -> Floats:
        """Return the model's outputs for a coded row and a batch of altered copies."""
        return self.model.call(self.decode.with_copies(*request))


def read_column(kind: Any, data: Any, train: Any, settings: Settings) -> tuple[Dataset, list[str]]:
    """Read the column of --text or --image as the only feature, and return its cells too."""
    name = getattr(settings, kind)
    parts = [_read_part(data, settings, kind, is_data=True)]
    if train is not None:
        parts.append(_read_part(train, settings, kind, is_data=False))
    columns = [part.column(part.positions.inputs[0]).distinct() for part in parts]
    cells = [as_text(values[i]) if i >= 0 else "" for codes, values in columns for i in codes]
    first = parts[0]
    groups = {
        group: first.column(position).texts()
        for group, position in zip(settings.group, first.positions.groups, strict=True)
    }
    positions = np.arange(len(cells), dtype=float)[:, None]
    # It is named as the user typed it, so that --redact takes the same word.
    return Dataset(parts, (Feature(name, kind),), positions, Decoder([]), groups), cells


def _read_part(given: Any, settings: Settings, kind: str, is_data: bool) -> LoadedTable:
    explained = getattr(settings, kind)
    others = [name for name in (settings.target, settings.id, *settings.group) if name and is_data]
    table = open_table(given, [explained, *others], settings)
    position = require_column(table, flag(kind), explained)

    def find(role: str, name: str) -> int:
        # Otherwise passages or paths would reach the report as the names of rows.
        if (found := require_column(table, flag(role), name)) == position:
            raise LimeReportError(
                f"{flag(role)} and {flag(kind)} name the same column. "
                f"Give {flag(role)} another, or leave it out."
            )
        return found

    positions = Positions({0: position})
    if is_data:
        positions = Positions(
            positions.inputs,
            None if settings.target is None else find("target", settings.target),
            None if settings.id is None else find("id", settings.id),
            tuple(find("group", name) for name in settings.group),
        )
    return LoadedTable(table, positions, table.read(positions.used, positions.used), settings)
