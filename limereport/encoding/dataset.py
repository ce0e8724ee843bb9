"""Reads the data and the training table as a model's features."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats, Texts
from limereport.encoding.coding import Coded, code_column
from limereport.encoding.columns import Layout, lay_out, locate, no_such_column, place_levels
from limereport.encoding.decoder import Decoder, Slot
from limereport.encoding.onehot import merge_one_hot
from limereport.encoding.prepared import Feature
from limereport.errors import LimeReportError
from limereport.models.schema import Schema
from limereport.names import find_name
from limereport.settings import Reading, Settings
from limereport.sources import Source
from limereport.tables.formats import open_table
from limereport.tables.table import Cells, Table
from limereport.tables.totals import refuse_totals
from limereport.tables.values import RawColumn


@dataclass(frozen=True)
class Part:
    """One table, with the cells that are needed of it."""

    table: Table
    layout: Layout
    cells: Cells
    reading: Reading

    def column(self, position: int, name: str | None = None) -> RawColumn:
        return RawColumn(
            self.cells.frame[position],
            name or self.table.names[position].strip(),
            self.table.source.name,
            self.table.typed,
            self.cells.decimal,
            self.reading,
            self.table.notes,
            self.cells.single_quoted,
        )

    def target(self) -> RawColumn | None:
        return None if self.layout.target is None else self.column(self.layout.target)

    def source(self) -> Source:
        if self.table.source.sha256:
            return self.table.source
        digest, names = hashlib.sha256(), self.table.names
        for position in sorted(self.layout.used, key=names.__getitem__):
            content = pd.util.hash_pandas_object(self.cells.frame[position], index=False)
            digest.update(names[position].encode() + content.to_numpy().tobytes())
        return replace(self.table.source, sha256=digest.hexdigest())


@dataclass(frozen=True)
class Dataset:
    parts: list[Part]  # the data, then any training table
    features: tuple[Feature, ...]
    values: Floats  # the rows of all parts
    decoder: Decoder
    ids: Texts | None
    groups: dict[str, Texts]
    notes: list[str]


def read_dataset(
    data: Any,
    train: Any,
    schema: Schema,
    classes: Sequence[Any],
    settings: Settings,
) -> Dataset:
    roles = [name for name in (settings.target, settings.id, *settings.groups) if name]
    table = open_table(data, schema.names or roles, settings)
    layout = lay_out(table, schema, settings, classes)
    _check_roles(table, layout, settings)
    place_levels(table, schema, layout)
    labels, names = _name_inputs(table, schema, layout)
    stated = {_find_input(name, names, table) for name in settings.categorical}
    expected = {i: schema.expectation(i, labels[i]) for i in names}
    spelled = {i for i in names if any(isinstance(v, str) for v in expected[i].levels or ())}

    tables = [(table, layout)]
    if train is not None:
        tables.append(_open_train(train, table, schema, names, classes, settings))
    parts = []
    for opened, found in tables:
        verbatim = found.used - {found.inputs[i] for i in names.keys() - spelled}
        if not any(isinstance(label, str) for label in classes):
            verbatim -= {found.target}
        parts.append(Part(opened, found, opened.read(found.used, verbatim), settings))

    columns = [
        code_column(
            i, [p.column(p.layout.inputs[i], name) for p in parts], expected[i], i in stated
        )
        for i, name in names.items()
    ]
    _refuse_totals(parts, columns)
    merged, notes = merge_one_hot(columns)
    values = np.empty((len(merged[0].values), len(merged)), order="F")
    slots = [Slot(label) for label in labels]
    for index, coded in enumerate(merged):
        values[:, index] = coded.values
        for position, coder in coded.coders.items():
            slots[position] = Slot(labels[position], index, coder)

    ids = None if layout.id is None else parts[0].column(layout.id).texts()
    groups = {name: _read_group(parts[0], [*columns, *merged], name) for name in settings.groups}
    features = tuple(coded.feature for coded in merged)
    return Dataset(parts, features, values, Decoder(slots), ids, groups, notes)


def _check_roles(table: Table, layout: Layout, settings: Settings) -> None:
    for option, name, position in (
        ("--target", settings.target, layout.target),
        ("--id", settings.id, layout.id),
    ):
        if name is not None and position is None:
            raise no_such_column(option, name, table.names, table.source.name)
    if not table.headed and not table.typed:
        table.notes.append(f"{table.source.name} has no header.")


def _name_inputs(
    table: Table, schema: Schema, layout: Layout
) -> tuple[Sequence[Hashable], dict[int, str]]:
    """What the model calls each of its columns, and what the report calls those that it reads."""
    if schema.names:
        labels: Sequence[Hashable] = schema.names
        names = {i: schema.names[i] for i in layout.inputs}
    else:
        names = {i: table.names[position] for i, position in layout.inputs.items()}
        own = [table.labels[position] for position in layout.inputs.values()]
        tidy = [
            label.strip() if isinstance(label, str) and not table.typed else label for label in own
        ]
        labels = range(schema.count) if schema.count else tidy
    stripped = {i: name.strip() for i, name in names.items()}
    for choice in (stripped, names):
        if len(set(choice.values())) == len(choice) and len(set(labels)) == len(labels):
            return labels, choice
    repeated = next(name for name in stripped.values() if [*stripped.values()].count(name) > 1)
    raise LimeReportError(
        f"{table.source.name} has several columns named {repeated!r}. Rename all but one."
    )


def _find_input(name: str, names: dict[int, str], table: Table) -> int:
    spelled = list(names.values())
    position = find_name(name, spelled)
    if position is None and not table.headed:
        position = find_name(f"x{name}", spelled)
    if position is None:
        raise no_such_column("--categorical", name, spelled, "the model")
    return list(names)[position]


def _open_train(
    train: Any,
    data: Table,
    schema: Schema,
    names: dict[int, str],
    classes: Sequence[Any],
    settings: Settings,
) -> tuple[Table, Layout]:
    """The training table. Where the model has no names, those of the data find its columns."""
    count = schema.count or len(names)
    borrowed = [names.get(i, "") for i in range(count)] if data.headed else None
    schema = replace(schema, names=schema.names or borrowed, count=count)
    table = open_table(train, [name for name in schema.names or () if name], settings)
    if table.source == data.source and table.source.sha256 is None:
        table = replace(table, source=Source(f"training {table.source.name}"))
    layout = lay_out(table, schema, settings, classes)
    return table, replace(layout, id=None, groups=())


def _refuse_totals(parts: Sequence[Part], columns: Sequence[Coded]) -> None:
    numbers = [coded.values for coded in columns if coded.feature.kind in ("number", "whole")]
    start = 0
    for part in parts:
        frame = part.cells.frame
        if not part.table.typed:
            rows = slice(start, start + len(frame))
            refuse_totals(part.table.source.name, frame, [values[rows] for values in numbers])
        start += len(frame)


def _read_group(data: Part, coded: Sequence[Coded], name: str) -> Texts:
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
