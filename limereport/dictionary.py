"""The user's dictionary: what the reader should call each column, level and class."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import pandas as pd

from limereport.errors import LimeReportError
from limereport.names import as_text, find_name, fold, listed
from limereport.results.results import AnyResults
from limereport.results.subject import Label
from limereport.settings import DETECT
from limereport.tables.formats import open_table, read_table

HEADINGS = ("column", "value", "label", "unit", "reason")
# A column with more levels than this is likelier to name people than categories.
_MOST_LEVELS = 12


def read_dictionary(source: Any, columns: Iterable[str | None]) -> list[Label]:
    """The lines for `columns`, spelt as they are. No other line may reach a report."""
    used = list(dict.fromkeys(filter(None, columns)))
    lines = _read_lines(source)
    labels: dict[tuple[str, str | None], Label] = {}
    matched = False
    for line in lines:
        if (position := find_name(line["column"], used)) is None:
            continue
        matched = True
        if not (line["label"] or line["unit"] or line["reason"]):
            continue
        label = Label.model_validate(
            line | {"column": used[position], "value": line["value"] or None}
        )
        if labels.setdefault((label.column, label.value), label) != label:
            what = "a value of " * (label.value is not None) + repr(label.column)
            raise LimeReportError(f"--dictionary describes {what} in two ways. Keep one line.")
    if not matched:
        raise LimeReportError(
            f"--dictionary names none of the columns in use, which are {listed(used)}. "
            "Put the data's own column names under `column`."
        )
    return list(labels.values())


def relabel(results: AnyResults, source: Any) -> AnyResults:
    """The results with another dictionary, less the levels of the columns that they hide."""
    settings = results.settings
    features = [feature.name for feature in results.subject.features]
    labels = read_dictionary(
        source,
        [*features, *results.subject.constants, settings.target, settings.id, *settings.group],
    )
    shown = [label for label in labels if settings.shows(label)]
    return results.model_copy(update={"dictionary": shown})


def blank_dictionary(data: Any) -> str:
    """A CSV file to fill in, with a line for each column of `data` and each of its few levels."""
    text = io.StringIO()
    writer = csv.DictWriter(text, HEADINGS, lineterminator="\n")
    writer.writeheader()
    for name, cells in read_table(data).items():
        levels = sorted({as_text(cell) for cell in cells.dropna().unique()})
        most = 2 if pd.api.types.is_numeric_dtype(cells) else _MOST_LEVELS
        repeats = len(levels) <= min(most, len(cells) / 2)
        writer.writerows({"column": name, "value": value} for value in ["", *levels * repeats])
    return text.getvalue()


def _read_lines(source: Any) -> list[dict[str, str]]:
    """The cells as they were written, since a level such as 02116 is not a number."""
    table = open_table(source, HEADINGS, DETECT)
    names = [fold(str(label)) for label in table.labels]
    if missing := [name for name in ("column", "label") if name not in names]:
        raise LimeReportError(
            f"--dictionary has no heading {listed(missing)}, only {listed(table.labels)}. Give "
            "it the headings column and label, and any of value, unit and reason."
        )
    positions = {name: names.index(name) for name in HEADINGS if name in names}
    frame = table.read(positions.values(), positions.values()).frame
    cells = [
        frame[positions[name]] if name in positions else [""] * len(frame) for name in HEADINGS
    ]
    return [
        {name: as_text(cell).strip() for name, cell in zip(HEADINGS, line, strict=True)}
        for line in zip(*cells, strict=True)
    ]
