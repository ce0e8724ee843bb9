"""Reads the columns that an analysis needs from the data and from any training table."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Texts
from limereport.common.names import find_name, fold
from limereport.common.sources import Source
from limereport.encoding.decoder import Decoder, ModelColumn
from limereport.encoding.forms import Form, InputColumn
from limereport.encoding.one_hot import merge_one_hot
from limereport.encoding.positions import (
    Positions,
    check_features,
    find_positions,
    no_such_column,
    require_column,
)
from limereport.encoding.prepared import Doubt, Feature
from limereport.errors import LimeReportError
from limereport.models.schema import Schema
from limereport.options.settings import Settings
from limereport.tables.cells import Cells, OpenedTable, Quoter
from limereport.tables.formats import open_table
from limereport.tables.totals import refuse_totals
from limereport.tables.values import LevelIndex, RawColumn


@dataclass(frozen=True)
class LoadedTable:
    """Holds the data or the training table, with the cells that are needed of it."""

    table: OpenedTable
    positions: Positions
    cells: Cells
    settings: Settings

    def __len__(self) -> int:
        return len(self.cells.frame)

    def column(self, position: int, name: str | None = None, as_written: bool = False) -> RawColumn:
        """Return one column. With `as_written`, none of its text has been converted to numbers."""
        cells = (self._written if as_written else self.cells.frame)[position]
        name = name or self.table.names[position].strip()
        decimal, quoted = self.cells.decimal, self.cells.single_quoted
        variants = self.table.variants(position) if self.table.variants else {}
        return RawColumn(cells, name, self.table, decimal, self.settings, quoted, variants)

    @cached_property
    def _written(self) -> pd.DataFrame:
        return self.table.read(self.positions.used, self.positions.used).frame

    def target(self) -> RawColumn | None:
        at = self.positions.target
        # It is named as the user typed it, so that --redact takes the same word.
        return None if at is None else self.column(at, self.settings.target)

    def source(self) -> Source:
        """Return the file's name and hash. The hash of a frame covers only the columns in use."""
        if self.table.source.sha256:
            return self.table.source
        digest, names = hashlib.sha256(), self.table.names
        for position in sorted(self.positions.used, key=names.__getitem__):
            content = pd.util.hash_pandas_object(self.cells.frame[position], index=False)
            digest.update(names[position].encode() + content.to_numpy().tobytes())
        return replace(self.table.source, sha256=digest.hexdigest())


@dataclass(frozen=True)
class Dataset:
    """Holds the coded rows of the data, followed by those of any training table."""

    parts: list[LoadedTable]
    features: tuple[Feature, ...]
    values: Floats
    decoder: Decoder
    groups: dict[str, Texts]
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class ModelInputs:
    """Holds the columns that a model reads, before the form of each is chosen."""

    parts: list[LoadedTable]
    labels: Sequence[Hashable]  # of all the model's columns, as it knows them
    columns: list[InputColumn]
    text: tuple[Form, ...] = ()  # with --text, the one column that is explained

    def decoder(self, forms: Sequence[Form]) -> Decoder:
        columns = [ModelColumn(label) for label in self.labels]
        for index, form in enumerate([*forms, *self.text]):
            for position, coder in form.coders.items():
                columns[position] = ModelColumn(self.labels[position], index, coder)
        return Decoder(columns)

    def frame(self, forms: Sequence[Form], rows: Any) -> pd.DataFrame:
        """Return what the model gets for these rows, with its columns in these forms."""
        return self.decoder(forms)(np.column_stack([f.values[rows] for f in (*forms, *self.text)]))

    def dataset(self, forms: Sequence[Form]) -> Dataset:
        """Return all rows in these forms, with each group of one-hot columns as one feature."""
        data = self.parts[0]
        merged = merge_one_hot(forms, Quoter(data.settings))
        return Dataset(
            self.parts,
            tuple(form.feature for form in (*merged, *self.text)),
            np.vstack([form.values for form in (*merged, *self.text)], dtype=float).T,
            self.decoder(merged),
            {name: _read_group(data, [*forms, *merged], name) for name in data.settings.group},
            tuple(note for form in (*forms, *merged) for note in form.notes),
            tuple(doubt for form in forms for doubt in form.doubts),
        )


def open_data(data: Any, schema: Schema, settings: Settings) -> OpenedTable:
    """Open the data, whose header is found by the model's names or else by the options."""
    check_features((schema.count or 0) - len(schema.unused))
    roles = [name for name in (settings.target, settings.id, *settings.group) if name]
    return open_table(data, schema.names or roles, settings)


def read_inputs(
    table: OpenedTable, train: Any, schema: Schema, classes: Sequence[Any], settings: Settings
) -> ModelInputs:
    """Find the model's columns in the data and in any training table, and read their cells."""
    positions = find_positions(table, schema, settings, classes)
    for option, name, found in (
        ("--target", settings.target, positions.target),
        ("--id", settings.id, positions.id),
    ):
        if name is not None and found is None:
            require_column(table, option, name)
    if not table.has_header and not table.typed:
        table.notes.append(f"{table.source.name} has no header.")
    _place_levels(table, schema, positions)
    labels, names = _name_inputs(table, schema, positions)
    stated = {_find_input(name, names, table) for name in settings.categorical}
    expected = {i: schema.expectation(i, labels[i]) for i in names}

    def load(opened: OpenedTable, found: Positions) -> LoadedTable:
        """Keep text as it is written wherever the model's levels or classes are text."""
        levels = {found.inputs[i]: expected[i].levels or () for i in names}
        convertible = {
            position
            for position, known in (*levels.items(), (found.target, classes))
            if not any(isinstance(level, str) for level in known)
        }
        cells = opened.read(found.used, found.used - convertible)
        return LoadedTable(opened, found, cells, settings)

    parts = [load(table, positions)]
    if train is not None:
        parts.append(load(*_open_train(train, table, schema, names, classes, settings)))

    def input_column(i: int) -> InputColumn:
        def read(as_written: bool) -> list[RawColumn]:
            return [part.column(part.positions.inputs[i], names[i], as_written) for part in parts]

        heads = (p.table.head[p.positions.inputs[i]] for p in parts if not p.table.typed)
        top_cells = [cell for head in heads for cell in head if isinstance(cell, str)]
        return InputColumn(i, read(False), expected[i], i in stated, lambda: read(True), top_cells)

    columns = [input_column(i) for i in names]
    numbers = [c.forms[0].values for c in columns if c.forms[0].feature.kind in ("number", "whole")]
    for part, rows in zip(parts, (slice(len(parts[0])), slice(len(parts[0]), None)), strict=False):
        if not part.table.typed:
            refuse_totals(part.table.source.name, part.cells.frame, [n[rows] for n in numbers])
    return ModelInputs(parts, labels, columns)


def _name_inputs(
    table: OpenedTable, schema: Schema, positions: Positions
) -> tuple[Sequence[Hashable], dict[int, str]]:
    """Return the model's labels for its columns, and the report's names for those it reads."""
    names = {i: table.names[position] for i, position in positions.inputs.items()}
    labels: Sequence[Hashable] = [table.labels[position] for position in positions.inputs.values()]
    if schema.names:
        labels = schema.names
        # The model's spelling is shown, unless LightGBM or ONNX has put underscores in it.
        names = {
            i: name if table.has_header and fold(name) != fold(schema.names[i]) else schema.names[i]
            for i, name in names.items()
        }
    # scikit-learn keeps no names of several levels, but a step of the user's may need them.
    elif schema.count and not (len(labels) == schema.count and isinstance(labels[0], tuple)):
        labels = range(schema.count)
    elif not table.typed:
        labels = [label.strip() if isinstance(label, str) else label for label in labels]
    stripped = {i: name.strip() for i, name in names.items()}
    for choice in (stripped, names):
        if len(set(choice.values())) == len(choice) and len(set(labels)) == len(labels):
            return labels, choice
    repeated = Counter(stripped.values()).most_common(1)[0][0]
    raise LimeReportError(
        f"{table.source.name} has several columns named {repeated!r}. Rename all but one."
    )


def _find_input(name: str, names: dict[int, str], table: OpenedTable) -> int:
    """Return the position among the model's columns of the one that --categorical names."""
    spelled = list(names.values())
    position = find_name(name, spelled)
    if position is None and not table.has_header:
        position = find_name(f"x{name}", spelled)
    if position is None:
        raise no_such_column("--categorical", name, spelled, "the model")
    return list(names)[position]


def _open_train(
    train: Any,
    data: OpenedTable,
    schema: Schema,
    names: dict[int, str],
    classes: Sequence[Any],
    settings: Settings,
) -> tuple[OpenedTable, Positions]:
    """Open the training table. Where the model has no names, those of the data find its columns."""
    count = schema.count or len(names)
    borrowed = [names.get(i, "") for i in range(count)] if data.has_header else None
    schema = replace(schema, names=schema.names or borrowed, count=count)
    table = open_table(train, [name for name in schema.names or () if name], settings)
    if table.source == data.source and table.source.sha256 is None:
        table = replace(table, source=Source(f"training {table.source.name}"))
    return table, replace(find_positions(table, schema, settings, classes), id=None, groups=())


def _read_group(data: LoadedTable, forms: Sequence[Form], name: str) -> Texts:
    """Return each row's value of a --group column, spelled as a feature if it is one."""
    by_name = {form.feature.name: form for form in forms}
    if (position := find_name(name, list(by_name))) is None:
        return data.column(require_column(data.table, "--group", name)).texts()
    form = list(by_name.values())[position]
    distinct, codes = np.unique(form.values[: len(data)], return_inverse=True)
    return np.array([form.feature.show(value, 15) for value in distinct], object)[codes]


def _place_levels(table: OpenedTable, schema: Schema, positions: Positions) -> None:
    """Let the data show which columns LightGBM's lists of levels belong to."""

    def share_known(position: int, levels: Sequence[Any]) -> float:
        at = positions.inputs.get(position)
        return 0.0 if at is None else LevelIndex(levels).share_known(table.head[at])

    declared = [i for i, at in positions.inputs.items() if table.head[at].dtype == "category"]
    schema.place_levels(share_known, declared)
