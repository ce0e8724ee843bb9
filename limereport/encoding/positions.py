"""Decides which of a table's columns are the model's, the target, the id and the groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from limereport.common.names import NameIndex, as_text, find_name, listed
from limereport.errors import LimeReportError
from limereport.models.schema import Expectation, Schema
from limereport.options.settings import Settings
from limereport.tables.cells import OpenedTable, Quoter
from limereport.tables.literals import is_word
from limereport.tables.values import LevelIndex

# The memory of LIME's fits grows with the square of the number of features: at this many, one
# matrix of features by features takes 32 MB.
MAX_FEATURES = 2_000


@dataclass(frozen=True)
class Positions:
    """Says where in a table the columns are that an analysis needs."""

    inputs: dict[int, int]  # by position among the model's columns
    target: int | None = None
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
    """Return the position of the column that a user names. Without a header, a number will do."""
    if name is None:
        return None
    if not table.has_header and name.isdecimal():
        name = f"x{name}"
    _refuse_repeats(table, name, NameIndex(table.names).positions(name))
    return find_name(name, table.names)


def require_column(table: OpenedTable, option: str, name: str) -> int:
    """Return the position of the column that an option names, or refuse the option."""
    if (position := locate(table, name)) is not None:
        return position
    if not table.has_header:
        raise LimeReportError(
            f"{option} got {name!r}, but {table.source.name} has no header. Give the column's "
            f"position, from 0 to {len(table.names) - 1}."
        )
    raise no_such_column(option, name, table.names, table.source.name)


def find_positions(
    table: OpenedTable, schema: Schema, settings: Settings, classes: Sequence[Any]
) -> Positions:
    """Find the model's columns, and those of the options that the table has."""
    target, id_ = locate(table, settings.target), locate(table, settings.id)
    groups = tuple(at for name in settings.group if (at := locate(table, name)) is not None)
    if schema.names and table.has_header:
        inputs = _by_name(table, schema.names, schema.unused, Quoter(settings))
    else:
        if target is None and settings.target and not table.has_header:
            target = _infer_target(table, schema, classes, {id_, *groups})
        columns = _in_order(table, schema, target, id_, groups)
        inputs = {i: column for i, column in enumerate(columns) if i not in schema.unused}
        # Without a header, the columns go by the model's names too.
        named = dict(zip(schema.names or (), columns, strict=False))
        target, id_ = _look_up(settings.target, named, target), _look_up(settings.id, named, id_)
    check_features(len(inputs))
    if target in inputs.values():
        raise LimeReportError(
            f"--target got {settings.target!r}, but the model takes that column as an input. "
            "Name the label column, or train the model without it."
        )
    return Positions(inputs, target, id_, groups)


def _look_up(name: str | None, positions: dict[str, int], default: int | None) -> int | None:
    """Return the position that goes with a name, in any spelling that an option accepts."""
    found = None if name is None else find_name(name, list(positions))
    return default if found is None else list(positions.values())[found]


def _infer_target(
    table: OpenedTable, schema: Schema, classes: Sequence[Any], taken: set[int | None]
) -> int | None:
    """Return the one column too many in a table without a header, if the values show which it is.

    Without it the others fit the model, or else it alone holds the model's classes.
    """
    columns = [i for i in range(len(table.labels)) if i not in taken and not _is_filler(table, i)]
    if len(columns) - 1 != schema.count:
        return None
    expected = [schema.at(i) for i in range(len(columns) - 1)]
    in_place = [_fits(table, at, each) for at, each in zip(columns[:-1], expected, strict=True)]
    shifted = [_fits(table, at, each) for at, each in zip(columns[1:], expected, strict=True)]
    found = [at for i, at in enumerate(columns) if all(in_place[:i]) and all(shifted[i:])]
    if len(found) != 1 and classes:
        found = [at for at in columns if LevelIndex(classes).share_known(table.head[at]) == 1]
    if len(found) != 1:
        return None
    table.notes.append(f"Took column {found[0]} of {table.source.name}, from 0, as the target.")
    return found[0]


def _fits(table: OpenedTable, position: int, expected: Expectation) -> bool:
    """Tell whether a column's first rows hold the levels or the numbers that the model expects."""
    cells = table.head[position]
    if expected.levels is not None:
        return LevelIndex(expected.levels).share_known(cells) > 0.5
    return not (expected.numeric and any(map(is_word, map(as_text, cells))))


def _refuse_repeats(table: OpenedTable, name: str, positions: Sequence[int]) -> None:
    if len(positions) > 1:
        raise LimeReportError(
            f"{table.source.name} has {len(positions)} columns that could be {name!r}. "
            "Rename or remove all but one."
        )


def _by_name(
    table: OpenedTable, names: Sequence[str], unused: set[int], quoter: Quoter
) -> dict[int, int]:
    """Return `Positions.inputs` for a model and a table that both name their columns."""
    # CatBoost and statsmodels keep a name of several levels as Python prints it.
    index, printed = NameIndex(table.names), NameIndex(map(str, table.labels))
    wanted = {i: name for i, name in enumerate(names) if i not in unused}
    exact = set(wanted.values())
    found: dict[int, int] = {}
    for i, name in wanted.items():
        # Of two names that differ only in case, one must not stand in for the other.
        near = index.positions(name) or printed.positions(name)
        positions = [at for at in near if table.names[at] == name or table.names[at] not in exact]
        _refuse_repeats(table, name, positions)
        if positions:
            found[i] = positions[0]
    if absent := [name for i, name in wanted.items() if i not in found]:
        spare = [name for at, name in enumerate(table.names) if at not in found.values()]
        _refuse_dummies(table, absent, spare, quoter)
        others = f" Its other columns are {listed(spare)}." if spare else ""
        raise LimeReportError(
            f"{table.source.name} lacks {len(absent)} column(s) that the model takes: "
            f"{listed(absent)}.{others} Add or rename them."
        )
    return found


def _refuse_dummies(
    table: OpenedTable, absent: Sequence[str], spare: Sequence[str], quoter: Quoter
) -> None:
    """Raise if the absent columns have the names that `get_dummies` would make of a spare one."""
    for name in spare:
        cells = set(map(as_text, table.head[table.names.index(name)]))
        dummies = NameIndex(f"{name}{separator}{cell}" for cell in cells for separator in "_=.")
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
    if table.has_header:
        return bool(re.fullmatch(r"Unnamed: \d+(\.\d+)?", table.names[position]))
    is_last = position == len(table.labels) - 1
    return is_last and not table.typed and not "".join(map(as_text, table.head[position])).strip()


def _in_order(
    table: OpenedTable, schema: Schema, target: int | None, id_: int | None, groups: Sequence[int]
) -> list[int]:
    """Return the positions of the model's columns, where the model or the table has no names."""
    name, count, width = table.source.name, schema.count, len(table.labels)
    columns = [i for i in range(width) if i not in (target, id_) and not _is_filler(table, i)]
    if len(columns) != count:
        columns = [i for i in columns if i not in table.copies]
    if not columns:
        raise LimeReportError(f"{name} has no column left to be a feature. Check the options.")
    if count is None:
        table.notes.append("The model does not name its columns, so it gets the data's, in order.")
        return columns
    choices = [columns, [i for i in columns if i not in groups]]
    if id_ is not None and sum(i < id_ for i in columns) in schema.unused:
        choices.append(sorted([*columns, id_]))  # the model takes the id, and drops it unread
    for choice in choices:
        if len(choice) == count:
            table.notes.append(f"Matched the columns of {name} to the model's by their order.")
            return choice
    words = [table.names[i] for i in columns if not _fits(table, i, Expectation(numeric=True))]
    if words and len(columns) < count and schema.at(0).numeric:
        raise LimeReportError(
            f"The model takes {count} columns of numbers, but {name} has {len(columns)}, with "
            f"words in {listed(words)}. If they were one-hot encoded for training, as by "
            "pandas.get_dummies, give the encoded table, or a pipeline that does the encoding."
        )
    by_position = "" if table.has_header else f", each by its position, from 0 to {width - 1}"
    reason = f"{name} has no header" if schema.names else "The model has no column names"
    raise LimeReportError(
        f"{reason}, so the columns must match by position, but the model takes {count} and "
        f"{name} has {len(columns)}: {listed(table.names[i] for i in columns)}. Name the label "
        f"with --target and a row name with --id{by_position}, and remove any other column."
    )
