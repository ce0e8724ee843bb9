"""Decides which column of the data and the training table is which, and reads them."""

import hashlib
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats, Texts
from limereport.encoding.decoder import Decoder, Slot
from limereport.encoding.features import Form, InputColumn, merge_one_hot
from limereport.encoding.prepared import Doubt, Feature
from limereport.errors import LimeReportError
from limereport.models.schema import Expectation, Schema
from limereport.names import NameIndex, as_text, find_name, fold, listed
from limereport.settings import Settings
from limereport.sources import Source
from limereport.tables.cells import Cells, OpenedTable, Quoter
from limereport.tables.formats import open_table
from limereport.tables.literals import TRUTH_WORDS, is_missing, is_number
from limereport.tables.margins import FOOT_ROWS, refuse_summary_rows
from limereport.tables.values import LevelIndex, RawColumn

MAX_FEATURES = 2_000


@dataclass(frozen=True)
class Layout:
    """Holds positions in a table. `inputs` maps each column that the model reads to one."""

    inputs: dict[int, int]
    target: int | None
    id: int | None = None
    groups: tuple[int, ...] = ()

    @property
    def used(self) -> set[int]:
        roles = (self.target, self.id, *self.groups)
        return {*self.inputs.values(), *(role for role in roles if role is not None)}


@dataclass(frozen=True)
class Part:
    """Holds the data or the training table, with the cells that are needed of it."""

    table: OpenedTable
    layout: Layout
    cells: Cells
    settings: Settings

    def column(self, position: int, name: str | None = None, as_written: bool = False) -> RawColumn:
        frame = self._written if as_written else self.cells.frame
        name = name or self.table.names[position].strip()
        decimal, quoted = self.cells.decimal, self.cells.single_quoted
        return RawColumn(frame[position], name, self.table, decimal, self.settings, quoted)

    @cached_property
    def _written(self) -> pd.DataFrame:
        return self.table.read(self.layout.used, self.layout.used).frame

    def target(self) -> RawColumn | None:
        at = self.layout.target
        # It is named as the user typed it, so that --redact takes the same word.
        return None if at is None else self.column(at, self.settings.target)

    def ids(self) -> Texts | None:
        return None if self.layout.id is None else self.column(self.layout.id).texts()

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
    """Holds the coded rows of the data, followed by those of any training table."""

    parts: list[Part]
    features: tuple[Feature, ...]
    values: Floats
    decoder: Decoder
    groups: dict[str, Texts]
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class ModelInputs:
    """Holds the columns that a model reads, before the form of each is chosen."""

    parts: list[Part]
    labels: Sequence[Hashable]  # the model's own, for all its columns
    columns: list[InputColumn]
    text: Form | None = None  # with --text, the column that is explained

    def decoder(self, forms: Sequence[Form]) -> Decoder:
        slots = [Slot(label) for label in self.labels]
        for index, form in enumerate(forms):
            for position, coder in form.coders.items():
                slots[position] = Slot(self.labels[position], index, coder)
        return Decoder(slots)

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
    layout = lay_out(table, schema, settings, classes)
    _check_roles(table, layout, settings)
    _place_levels(table, schema, layout)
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

    def input_column(i: int) -> InputColumn:
        def read(as_written: bool) -> list[RawColumn]:
            return [part.column(part.layout.inputs[i], names[i], as_written) for part in parts]

        heads = (part.table.head[part.layout.inputs[i]] for part in parts if not part.table.typed)
        top_cells = [cell for head in heads for cell in head if isinstance(cell, str)]
        return InputColumn(i, read(False), expected[i], i in stated, lambda: read(True), top_cells)

    columns = [input_column(i) for i in names]
    _refuse_summaries(parts, [column.forms[0] for column in columns])
    return ModelInputs(parts, labels, columns)


def check_features(count: int) -> None:
    if count > MAX_FEATURES:
        raise LimeReportError(
            f"There are {count:,} feature columns, above the limit of {MAX_FEATURES:,}. "
            "Wrap the model in a function of fewer columns."
        )


def _check_roles(table: OpenedTable, layout: Layout, settings: Settings) -> None:
    for option, name, position in (
        ("--target", settings.target, layout.target),
        ("--id", settings.id, layout.id),
    ):
        if name is not None and position is None:
            raise no_such_column(option, name, table.names, table.source.name)
    if not table.headed and not table.typed:
        table.notes.append(f"{table.source.name} has no header.")


def _name_inputs(
    table: OpenedTable, schema: Schema, layout: Layout
) -> tuple[Sequence[Hashable], dict[int, str]]:
    """Return the model's labels for its columns, and the report's names for those it reads."""
    if schema.names:
        labels: Sequence[Hashable] = schema.names
        names = {i: schema.names[i] for i in layout.inputs}
        in_table = table.names
        for i, position in layout.inputs.items() if table.headed else ():
            # LightGBM and ONNX have put underscores in the name that the reader knows.
            if fold(in_table[position]) != fold(names[i]):
                names[i] = in_table[position]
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
) -> tuple[OpenedTable, Layout]:
    """Open the training table. Where the model has no names, those of the data find its columns."""
    count = schema.count or len(names)
    borrowed = [names.get(i, "") for i in range(count)] if data.headed else None
    schema = replace(schema, names=schema.names or borrowed, count=count)
    table = open_table(train, [name for name in schema.names or () if name], settings)
    if table.source == data.source and table.source.sha256 is None:
        table = replace(table, source=Source(f"training {table.source.name}"))
    layout = lay_out(table, schema, settings, classes)
    return table, replace(layout, id=None, groups=())


def _refuse_summaries(parts: Sequence[Part], forms: Sequence[Form]) -> None:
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


def _read_group(data: Part, coded: Sequence[Form], name: str) -> Texts:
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


def no_such_column(option: str, name: str, names: Sequence[str], table: str) -> LimeReportError:
    nearest = get_close_matches(name, names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listed(names, 12)}."
    return LimeReportError(f"{option} got {name!r}, but {table} has no such column. {hint}")


def locate(table: OpenedTable, name: str | None) -> int | None:
    """Find the column that a user names. Without a header, a position will do."""
    if name is None:
        return None
    if not table.headed and name.isdecimal():
        name = f"x{name}"
    _refuse_repeats(table, name, NameIndex(table.names).positions(name))
    return find_name(name, table.names)


def lay_out(
    table: OpenedTable, schema: Schema, settings: Settings, classes: Sequence[Any]
) -> Layout:
    """Find the model's columns, and those of the options that the table has."""
    target, id_ = locate(table, settings.target), locate(table, settings.id)
    groups = tuple(at for name in settings.group if (at := locate(table, name)) is not None)
    if schema.names and table.headed:
        inputs = _by_name(table, schema.names, schema.unused, Quoter(settings))
    else:
        if target is None and settings.target and not table.headed:
            target = _recognise_target(table, schema, classes, {id_, *groups})
        columns = _in_order(table, schema, target, id_, groups)
        inputs = {i: column for i, column in enumerate(columns) if i not in schema.unused}
        if schema.names:
            target = _among_inputs(settings.target, schema.names, inputs, target)
            id_ = _among_inputs(settings.id, schema.names, dict(enumerate(columns)), id_)
    check_features(len(inputs))
    if target in inputs.values():
        raise LimeReportError(
            f"--target got {settings.target!r}, but the model takes that column as an input. "
            "Name the label column, or train the model without it."
        )
    return Layout(inputs, target, id_, groups)


def _among_inputs(
    name: str | None, names: Sequence[str], inputs: dict[int, int], otherwise: int | None
) -> int | None:
    position = None if name is None else find_name(name, names)
    return otherwise if position is None else inputs.get(position, otherwise)


def _refuse_repeats(table: OpenedTable, name: str, positions: Sequence[int]) -> None:
    if len(positions) > 1:
        raise LimeReportError(
            f"{table.source.name} has {len(positions)} columns that could be {name!r}. "
            "Rename or remove all but one."
        )


def _by_name(
    table: OpenedTable, names: Sequence[str], unused: set[int], quoter: Quoter
) -> dict[int, int]:
    index = NameIndex(table.names)
    found = {i: index.positions(name) for i, name in enumerate(names) if i not in unused}
    # Of two names that differ only in case, one must not stand in for the other.
    exact = {table.names[at[0]] for i, at in found.items() if at and table.names[at[0]] == names[i]}
    for i, positions in found.items():
        found[i] = [
            p for p in positions if table.names[p] == names[i] or table.names[p] not in exact
        ]
        _refuse_repeats(table, names[i], found[i])
    absent = [names[i] for i, positions in found.items() if not positions]
    if absent:
        claimed = {positions[0] for positions in found.values() if positions}
        spare = [name for i, name in enumerate(table.names) if i not in claimed]
        _refuse_dummies(table, absent, spare, quoter)
        others = f" Its other columns are {listed(spare)}." if spare else ""
        raise LimeReportError(
            f"{table.source.name} lacks {len(absent)} column(s) that the model takes: "
            f"{listed(absent)}.{others} Add or rename them."
        )
    return {i: positions[0] for i, positions in found.items()}


def _refuse_dummies(
    table: OpenedTable, absent: Sequence[str], spare: Sequence[str], quoter: Quoter
) -> None:
    """Stop where the absent columns are named as `get_dummies` names those that it makes."""
    for name in spare:
        cells = set(map(as_text, table.head[table.names.index(name)]))
        dummies = NameIndex(f"{name}{joint}{cell}" for cell in cells for joint in "_=.")
        if made := [other for other in absent if dummies.positions(other)]:
            raise LimeReportError(
                f"The model takes one-hot columns such as {quoter.quote(name, made, 2)}, as "
                f"pandas.get_dummies makes them, but {table.source.name} has the column {name!r}. "
                "Give the table as it was after get_dummies, or a pipeline that does the encoding."
            )


def _is_filler(table: OpenedTable, position: int) -> bool:
    """Tell whether a column is a saved index, or the empty one of a trailing separator."""
    if table.index_from is not None and position >= table.index_from:
        return True
    if table.headed:
        return bool(re.fullmatch(r"Unnamed: \d+(\.\d+)?", table.names[position]))
    is_last = position == len(table.labels) - 1
    return is_last and not table.typed and not "".join(map(as_text, table.head[position])).strip()


def _in_order(
    table: OpenedTable, schema: Schema, target: int | None, id_: int | None, groups: Sequence[int]
) -> list[int]:
    """Find the model's columns, where no names tie them to the table's."""
    everything = list(range(len(table.labels)))
    columns = [i for i in everything if i not in (target, id_) and not _is_filler(table, i)]
    name, count = table.source.name, schema.count
    if len(columns) != count:
        columns = [i for i in columns if i not in table.copies]
    if not columns:
        raise LimeReportError(f"{name} has no column left to be a feature. Check the options.")
    if count is None:
        table.notes.append("The model does not name its columns, so it gets the data's, in order.")
        return columns
    ungrouped = [i for i in columns if i not in groups]
    if len(ungrouped) == count:
        columns = ungrouped
    elif len(columns) == count + 1 and schema.names:
        columns = _without_misfit(table, schema, columns)
    elif len(columns) == count - 1 and id_ is not None:
        with_id = sorted([*columns, id_])
        columns = with_id if with_id.index(id_) in schema.unused else columns
    if len(columns) != count:
        reason = f"{name} has no header" if schema.names else "The model has no column names"
        words = [i for i in columns if not _fits(table, i, Expectation(numeric=True))]
        if words and len(columns) < count and schema.at(0).numeric:
            raise LimeReportError(
                f"The model takes {count} columns of numbers, but {name} has {len(columns)}, with "
                f"words in {listed(table.names[i] for i in words)}. If they were one-hot encoded "
                "for training, as by pandas.get_dummies, give the encoded table, or a pipeline "
                "that does the encoding."
            )
        raise LimeReportError(
            f"{reason}, so the columns must match by position, but the model takes {count} and "
            f"{name} has {len(columns)}: {listed(table.names[i] for i in columns)}. Name the label "
            "with --target and a row name with --id, and remove any other column."
        )
    table.notes.append(f"Matched the columns of {name} to the model's by their order.")
    return columns


def _fits(table: OpenedTable, position: int, expected: Expectation) -> bool:
    cells = table.head[position]
    if expected.levels is not None:
        return LevelIndex(expected.levels).share_known(cells) > 0.5
    texts = [as_text(cell).strip() for cell in cells]
    return not expected.numeric or all(
        is_missing(text) or is_number(text) or text.casefold() in TRUTH_WORDS for text in texts
    )


def _without_misfit(table: OpenedTable, schema: Schema, columns: list[int]) -> list[int]:
    """Leave out one column, if only one choice makes all the others fit the model."""
    wanted = [schema.at(i) for i in range(len(columns) - 1)]
    in_place = [_fits(table, c, e) for c, e in zip(columns[:-1], wanted, strict=True)]
    shifted = [_fits(table, c, e) for c, e in zip(columns[1:], wanted, strict=True)]
    choices = [i for i in range(len(columns)) if all(in_place[:i]) and all(shifted[i:])]
    return [c for i, c in enumerate(columns) if [i] != choices]


def _recognise_target(
    table: OpenedTable, schema: Schema, classes: Sequence[Any], taken: set[int | None]
) -> int | None:
    """Find the one column too many in a table without a header, if the values show it."""
    columns = [i for i in range(len(table.labels)) if i not in taken and not _is_filler(table, i)]
    if schema.count is None or len(columns) != schema.count + 1:
        return None
    found = list(set(columns) - set(_without_misfit(table, schema, columns)))
    if not found and classes:
        index = LevelIndex(classes)
        found = [i for i in columns if index.share_known(table.head[i]) == 1]
    if len(found) != 1:
        return None
    table.notes.append(f"Took column {found[0]} of {table.source.name}, from 0, as the target.")
    return found[0]


def _place_levels(table: OpenedTable, schema: Schema, layout: Layout) -> None:
    """Give each list of levels that a model kept without its column to the next one it fits."""

    def share_known(position: int, levels: Sequence[Any]) -> float:
        at = layout.inputs.get(position)
        return 0.0 if at is None else LevelIndex(levels).share_known(table.head[at])

    dtypes = {i: table.head[at].dtype for i, at in layout.inputs.items() if table.typed}
    schema.place_levels(share_known, [i for i, dtype in dtypes.items() if dtype == "category"])
