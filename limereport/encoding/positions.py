"""Decides which of a table's columns are the model's, the target, the id and the groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from limereport.errors import LimeReportError
from limereport.models.schema import Expectation, Schema
from limereport.names import NameIndex, as_text, find_name, listed
from limereport.settings import Settings
from limereport.tables.cells import OpenedTable, Quoter
from limereport.tables.literals import TRUTH_WORDS, is_missing, is_number
from limereport.tables.values import LevelIndex

MAX_FEATURES = 2_000


@dataclass(frozen=True)
class Positions:
    """Holds positions in a table. `inputs` maps each column that the model reads to one."""

    inputs: dict[int, int]
    target: int | None
    id: int | None = None
    groups: tuple[int, ...] = ()

    @property
    def used(self) -> set[int]:
        roles = (self.target, self.id, *self.groups)
        return {*self.inputs.values(), *(role for role in roles if role is not None)}


def check_features(count: int) -> None:
    if count > MAX_FEATURES:
        raise LimeReportError(
            f"There are {count:,} feature columns, above the limit of {MAX_FEATURES:,}. "
            "Wrap the model in a function of fewer columns."
        )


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


def find_positions(
    table: OpenedTable, schema: Schema, settings: Settings, classes: Sequence[Any]
) -> Positions:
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
    return Positions(inputs, target, id_, groups)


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
    # CatBoost and statsmodels keep a name of several levels as Python prints it.
    index, printed = NameIndex(table.names), NameIndex(map(str, table.labels))
    found = {
        i: index.positions(name) or printed.positions(name)
        for i, name in enumerate(names)
        if i not in unused
    }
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
