"""Reads the columns that are needed of the data and the training table."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats, Texts
from limereport.encoding.decoder import Decoder, ModelColumn
from limereport.encoding.forms import Form, InputColumn
from limereport.encoding.one_hot import merge_one_hot
from limereport.encoding.positions import (
    Positions,
    check_features,
    find_positions,
    locate,
    no_such_column,
)
from limereport.encoding.prepared import Doubt, Feature
from limereport.errors import LimeReportError
from limereport.models.schema import Schema
from limereport.names import as_text, find_name, fold
from limereport.settings import Settings
from limereport.sources import Source
from limereport.tables.cells import Cells, OpenedTable, Quoter
from limereport.tables.formats import open_table
from limereport.tables.margins import FOOT_ROWS, refuse_summary_rows
from limereport.tables.values import LevelIndex, RawColumn


@dataclass(frozen=True)
class LoadedTable:
    """Holds the data or the training table, with the cells that are needed of it."""

    table: OpenedTable
    positions: Positions
    cells: Cells
    settings: Settings

    def column(self, position: int, name: str | None = None, as_written: bool = False) -> RawColumn:
        frame = self._written if as_written else self.cells.frame
        name = name or self.table.names[position].strip()
        decimal, quoted = self.cells.decimal, self.cells.single_quoted
        variants = self.table.variants(position) if self.table.variants else {}
        return RawColumn(
            frame[position], name, self.table, decimal, self.settings, quoted, variants
        )

    @cached_property
    def _written(self) -> pd.DataFrame:
        return self.table.read(self.positions.used, self.positions.used).frame

    def target(self) -> RawColumn | None:
        at = self.positions.target
        # It is named as the user typed it, so that --redact takes the same word.
        return None if at is None else self.column(at, self.settings.target)

    def ids(self) -> Texts | None:
        return None if self.positions.id is None else self.column(self.positions.id).texts()

    def source(self) -> Source:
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
    labels: Sequence[Hashable]  # the model's own, for all its columns
    columns: list[InputColumn]
    text: Form | None = None  # with --text, the column that is explained

    def decoder(self, forms: Sequence[Form]) -> Decoder:
        columns = [ModelColumn(label) for label in self.labels]
        for index, form in enumerate(forms):
            for position, coder in form.coders.items():
                columns[position] = ModelColumn(self.labels[position], index, coder)
        return Decoder(columns)

    def frame(self, forms: Sequence[Form], rows: Any) -> pd.DataFrame:
        """Return what the model gets for these rows, with its columns in these forms."""
        forms = [*forms, self.text] if self.text else forms
        return self.decoder(forms)(np.column_stack([form.values[rows] for form in forms]))

    def dataset(self, forms: Sequence[Form]) -> Dataset:
        data = self.parts[0]
        merged = merge_one_hot(forms, Quoter(data.settings))
        every = [*forms, *merged]
        groups = {name: _read_group(data, every, name) for name in data.settings.group}
        merged += [self.text] if self.text else []
        values = np.empty((len(merged[0].values), len(merged)), order="F")
        for index, form in enumerate(merged):
            values[:, index] = form.values
        return Dataset(
            self.parts,
            tuple(form.feature for form in merged),
            values,
            self.decoder(merged),
            groups,
            tuple(note for form in every for note in form.notes),
            tuple(doubt for form in forms for doubt in form.doubts),
        )


def open_data(data: Any, schema: Schema, settings: Settings) -> OpenedTable:
    check_features((schema.count or 0) - len(schema.unused))
    roles = [name for name in (settings.target, settings.id, *settings.group) if name]
    return open_table(data, schema.names or roles, settings)


def read_inputs(
    table: OpenedTable, train: Any, schema: Schema, classes: Sequence[Any], settings: Settings
) -> ModelInputs:
    positions = find_positions(table, schema, settings, classes)
    _check_roles(table, positions, settings)
    _place_levels(table, schema, positions)
    labels, names = _name_inputs(table, schema, positions)
    stated = {_find_input(name, names, table) for name in settings.categorical}
    expected = {i: schema.expectation(i, labels[i]) for i in names}
    spelled = {i for i in names if any(isinstance(v, str) for v in expected[i].levels or ())}

    tables = [(table, positions)]
    if train is not None:
        tables.append(_open_train(train, table, schema, names, classes, settings))
    parts = []
    for opened, found in tables:
        verbatim = found.used - {found.inputs[i] for i in names.keys() - spelled}
        if not any(isinstance(label, str) for label in classes):
            verbatim -= {found.target}
        parts.append(LoadedTable(opened, found, opened.read(found.used, verbatim), settings))

    def input_column(i: int) -> InputColumn:
        def read(as_written: bool) -> list[RawColumn]:
            return [part.column(part.positions.inputs[i], names[i], as_written) for part in parts]

        heads = (
            part.table.head[part.positions.inputs[i]] for part in parts if not part.table.typed
        )
        top_cells = [cell for head in heads for cell in head if isinstance(cell, str)]
        return InputColumn(i, read(False), expected[i], i in stated, lambda: read(True), top_cells)

    columns = [input_column(i) for i in names]
    _refuse_summaries(parts, [column.forms[0] for column in columns])
    return ModelInputs(parts, labels, columns)


def _check_roles(table: OpenedTable, positions: Positions, settings: Settings) -> None:
    for option, name, position in (
        ("--target", settings.target, positions.target),
        ("--id", settings.id, positions.id),
    ):
        if name is not None and position is None:
            raise no_such_column(option, name, table.names, table.source.name)
    if not table.headed and not table.typed:
        table.notes.append(f"{table.source.name} has no header.")


def _name_inputs(
    table: OpenedTable, schema: Schema, positions: Positions
) -> tuple[Sequence[Hashable], dict[int, str]]:
    """Return the model's labels for its columns, and the report's names for those it reads."""
    if schema.names:
        labels: Sequence[Hashable] = schema.names
        names = {i: schema.names[i] for i in positions.inputs}
        in_table = table.names
        for i, position in positions.inputs.items() if table.headed else ():
            # LightGBM and ONNX have put underscores in the name that the reader knows.
            if fold(in_table[position]) != fold(names[i]):
                names[i] = in_table[position]
    else:
        names = {i: table.names[position] for i, position in positions.inputs.items()}
        own = [table.labels[position] for position in positions.inputs.values()]
        tidy = [
            label.strip() if isinstance(label, str) and not table.typed else label for label in own
        ]
        # scikit-learn keeps no names of several levels, but a step of the user's may need them.
        has_levels = len(tidy) == schema.count and isinstance(tidy[0], tuple)
        labels = range(schema.count) if schema.count and not has_levels else tidy
    stripped = {i: name.strip() for i, name in names.items()}
    for choice in (stripped, names):
        if len(set(choice.values())) == len(choice) and len(set(labels)) == len(labels):
            return labels, choice
    repeated = next(name for name in stripped.values() if [*stripped.values()].count(name) > 1)
    raise LimeReportError(
        f"{table.source.name} has several columns named {repeated!r}. Rename all but one."
    )


def _find_input(name: str, names: dict[int, str], table: OpenedTable) -> int:
    spelled = list(names.values())
    position = find_name(name, spelled)
    if position is None and not table.headed:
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
    borrowed = [names.get(i, "") for i in range(count)] if data.headed else None
    schema = replace(schema, names=schema.names or borrowed, count=count)
    table = open_table(train, [name for name in schema.names or () if name], settings)
    if table.source == data.source and table.source.sha256 is None:
        table = replace(table, source=Source(f"training {table.source.name}"))
    positions = find_positions(table, schema, settings, classes)
    return table, replace(positions, id=None, groups=())


def _refuse_summaries(parts: Sequence[LoadedTable], forms: Sequence[Form]) -> None:
    numbers = [form.values for form in forms if form.feature.kind in ("number", "whole")]
    start = 0
    for part in parts:
        frame = part.cells.frame
        rows = slice(start, start := start + len(frame))
        if part.table.typed:
            continue
        foot = frame.tail(FOOT_ROWS)
        recurring = {
            cell
            for position, column in foot.items()
            for cell in column
            if isinstance(cell, str) and (frame[position] == cell).sum() > 1
        }
        texts = [list(map(as_text, row)) for row in foot.to_numpy(object)]
        own_numbers = [values[rows] for values in numbers]
        refuse_summary_rows(part.table.source.name, texts, recurring, own_numbers)


def _read_group(data: LoadedTable, coded: Sequence[Form], name: str) -> Texts:
    by_name = {column.feature.name: column for column in coded}
    position = find_name(name, list(by_name))
    if position is not None:
        column = list(by_name.values())[position]
        distinct, codes = np.unique(column.values[: len(data.cells.frame)], return_inverse=True)
        return np.array([column.feature.show(value, 15) for value in distinct], object)[codes]
    position = locate(data.table, name)
    if position is None:
        raise no_such_column("--group", name, data.table.names, data.table.source.name)
    return data.column(position).texts()


def _place_levels(table: OpenedTable, schema: Schema, positions: Positions) -> None:
    """Give each list of levels that a model kept without its column to the next one it fits."""

    def share_known(position: int, levels: Sequence[Any]) -> float:
        at = positions.inputs.get(position)
        return 0.0 if at is None else LevelIndex(levels).share_known(table.head[at])

    dtypes = {i: table.head[at].dtype for i, at in positions.inputs.items() if table.typed}
    schema.place_levels(share_known, [i for i, dtype in dtypes.items() if dtype == "category"])
