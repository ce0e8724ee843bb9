"""The user's dictionary: what the reader calls each column, level, class, row and decision."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from limereport.common.names import escape_formula, find_name, fold, listed
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError, warn
from limereport.options.settings import Settings
from limereport.results.results import AnyResults
from limereport.results.subject import Label
from limereport.tables.cells import Quoter
from limereport.tables.literals import MISSING_WORDS, is_number, to_number
from limereport.tables.user_table import UserTable
from limereport.tables.values import UNKNOWN, LevelIndex

HEADINGS = ("column", "value", "label", "unit", "reason")
# In place of a column, a line may name one of these terms, and give the reader's word for it.
TERMS = ("(row)", "(rows)", "(output)", "(adverse)", "(favourable)")
# A line for a numeric column may name one side of it as its value.
_SIDES = ("high", "low")
# A blank dictionary lists a column's levels up to this many. More are likelier to be names or ids.
_MOST_LEVELS = 12
# A warning names this many of the lines that match nothing, which fills a few lines.
_MOST_NAMED = 20


def read_dictionary(
    source: Any, columns: Iterable[str | None], unused: Sequence[str] = ()
) -> list[Label]:
    """Return the lines for `columns` and for `TERMS`. No other line may reach a report.

    A line for any other column gets a warning, unless it is one of the data's `unused` columns.
    """
    used = list(dict.fromkeys(filter(None, columns)))
    lines = _read_lines(source)
    columns_named = {line["column"]: _column_named(line["column"], used) for line in lines}
    # A blank file from `init` has every term, whichever table it was written for.
    is_other_table = set(columns_named.values()) - set(TERMS) == {None}
    if is_other_table:
        raise LimeReportError(
            f"--dictionary names none of the columns in use, which are {listed(used)}. "
            "Put the data's own column names under `column`."
        )
    labels: dict[tuple[str, str | None], Label] = {}
    others = []
    for line in lines:
        if not (line["label"] or line["unit"] or line["reason"]):
            continue
        if (column := columns_named[line["column"]]) is None:
            others.append(line["column"])
            continue
        if column in TERMS and (line["value"] or line["reason"]):
            raise LimeReportError(
                f"--dictionary gives {column} a value or a reason. Put its word under `label`."
            )
        label = Label.model_validate(line | {"column": column, "value": line["value"] or None})
        if labels.setdefault((label.column, label.value), label) != label:
            what = "a value of " * (label.value is not None) + repr(label.column)
            raise LimeReportError(f"--dictionary describes {what} in two ways. Keep one line.")
    if unknown := [name for name in dict.fromkeys(others) if find_name(name, unused) is None]:
        _warn(f"names the column {listed(unknown, _MOST_NAMED)}, which is not in use")
    return list(labels.values())


def _column_named(name: str, columns: list[str]) -> str | None:
    """Return the column or the term that a line's first cell stands for, if any."""
    if (position := find_name(name, columns)) is not None:
        return columns[position]
    term = fold(name).replace("favorable", "favourable")
    return term if term in TERMS else None


def lines_in_use(labels: Sequence[Label], prepared: Prepared, settings: Settings) -> list[Label]:
    """Return the lines that a report may store, and warn of a value that its column lacks."""
    unmatched: set[tuple[str, str]] = set()
    for column in dict.fromkeys(line.column for line in labels if line.value is not None):
        values = [line.value for line in labels if line.column == column and line.value]
        index = LevelIndex(list(dict.fromkeys(_known_values(column, values, prepared, settings))))
        if unknown := [value for value in values if index.find(value) is UNKNOWN]:
            quoted = Quoter(settings).quote(column, unknown, _MOST_NAMED)
            _warn(f"names the value {quoted}, which the column {column!r} does not have")
            unmatched |= {(column, value) for value in unknown}
    return [
        line
        for line in labels
        if line.column not in prepared.ignored and (line.column, line.value) not in unmatched
    ]


def _known_values(
    column: str, named: list[str], prepared: Prepared, settings: Settings
) -> list[str]:
    """Return the values that a line may name. Where they are not known, all those `named`."""
    names = [feature.name for feature in prepared.features]
    if column in names:
        at = names.index(column)
        if levels := prepared.features[at].levels:
            is_numeric = all(is_number(level) for level in levels if level != "missing")
            return [*levels, "missing", *(_SIDES if is_numeric else ())]
        numbers = np.append(prepared.data[:, at], prepared.train[:, at])
        held = [value for value in named if is_number(value) and to_number(value, ".") in numbers]
        return [*held, "missing", *_SIDES]
    if column == settings.target and prepared.model.task != "regression":
        return [*prepared.model.outputs, "missing"]
    return [*prepared.groups[column], "missing"] if column in prepared.groups else named


def relabel(results: AnyResults, source: Any) -> AnyResults:
    """Return the results with another dictionary, less the levels of the columns that they hide."""
    settings = results.settings
    features = [feature.name for feature in results.subject.features]
    labels = read_dictionary(
        source,
        [*features, *results.subject.constants, settings.target, settings.id, *settings.group],
    )
    shown = [label for label in labels if settings.shows(label)]
    return results.model_copy(update={"dictionary": shown})


def blank_dictionary(data: Any) -> str:
    """Return a CSV file to fill in, with a line for each term, column and common level."""
    table, text = UserTable.read(data), io.StringIO()
    writer = csv.DictWriter(text, HEADINGS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({"column": term} for term in TERMS)
    for name in table.headings:
        distinct = set(table.texts(name)) - {""}
        is_numeric = all(map(is_number, distinct - MISSING_WORDS))
        levels = sorted(distinct - MISSING_WORDS if is_numeric else distinct)
        repeats = len(levels) <= min(2 if is_numeric else _MOST_LEVELS, len(table.cells) / 2)
        writer.writerows(
            {"column": escape_formula(name), "value": escape_formula(value)}
            for value in ["", *levels * repeats]
        )
    return text.getvalue()


def _read_lines(source: Any) -> list[dict[str, str]]:
    """Return the cells as they were written, since a level such as 02116 is not a number."""
    table = UserTable.read(source, HEADINGS)
    found = {fold(heading): heading for heading in table.headings}
    if missing := [name for name in ("column", "label") if name not in found]:
        raise LimeReportError(
            f"--dictionary has no heading {listed(missing)}, only {listed(table.headings)}. Give "
            "it the headings column and label, and any of value, unit and reason."
        )
    if unread := [found[name] for name in found if name not in (*HEADINGS, "unnamed: 0")]:
        _warn(f"has the heading {listed(unread)}, which is none of {listed(HEADINGS)}")
    blank = [""] * len(table.cells)
    columns = [table.texts(found[name]) if name in found else blank for name in HEADINGS]
    return [dict(zip(HEADINGS, line, strict=True)) for line in zip(*columns, strict=True)]


def _warn(fault: str) -> None:
    warn(f"--dictionary {fault}. Check its spelling.")
