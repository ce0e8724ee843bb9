"""The one reader of explanations that were made elsewhere: logs, SHAP values and runs of LIME.

A table has one of three layouts:

- *long*: a line for each row, run and feature, with a weight or a rank;
- *numbered*: a line for each row, with the columns reason_1, reason_2 and so on;
- *wide*: a line for each row, with a column of weights for each feature.

Each becomes the same frame of lines. Ids and reasons stay text, so 007 is not 7.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Ints, Texts
from limereport.common.names import find_name, listed, loose_id
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError, warn
from limereport.options.settings import Reading
from limereport.tables.literals import MISSING_WORDS, is_number
from limereport.tables.user_table import UserTable

# What lime records of a whole run: its R², its surrogate's output and the model's output.
RUN_FACTS = ("score", "local_pred", "model_pred")
_FEATURE_HEADINGS = ("feature", "reason", "reason_code", "rule")
_WEIGHT_HEADINGS = ("weight", "contribution", "shap", "shap_value", "shap_values")
# Such as reason_1, "Reason #2", "Adverse reason code 3" and "4th reason".
_NUMBERED_REASON = re.compile(
    r"(?:\D*reason[\W_]*(?:code|no|number)?[\W_]*(\d+)|(\d+)(?:st|nd|rd|th)[\W_]*reason)", re.I
)
_PANDAS_INDEX = "Unnamed: 0"
# A model in single precision gives the same row slightly different outputs in different batches.
_ROUNDING = 1e-5
_NOT_A_NUMBER = "It should be a finite number."


@dataclass(frozen=True)
class ExplanationTable:
    """The explanations in a user's table.

    `lines` has a line for each row, run and feature. `row`, `run` and `feature` are text, and
    `weight`, `rank` and the `RUN_FACTS` are numbers. What the table does not give is "" or NaN,
    so a row with no reasons has a line whose `feature` is "". The index is the table's data line.
    """

    table: UserTable
    layout: Literal["long", "numbered", "wide"]
    columns: dict[str, str]  # the table's heading for each role, such as "row" or "weight"
    lines: pd.DataFrame

    @property
    def name(self) -> str:
        return self.table.name

    def data_rows(self, prepared: Prepared) -> Ints:
        """Return, for each line, the position in the data of the row that it explains."""
        table, columns, count = self.table, self.columns, len(prepared.data)
        if "id" in columns and prepared.ids is not None:
            positions = _rows_by_id(table, columns, prepared.ids)
        elif "row" in columns:
            positions = _parse_positions(table.texts(columns["row"]), count)
            if len(wrong := pd.unique(table.texts(columns["row"])[positions < 0])):
                raise LimeReportError(
                    f"{self.name} has the row {listed(wrong)}. 'row' should be a position in the "
                    f"data, from 0 to {count - 1}."
                )
        elif self.layout != "wide":
            raise LimeReportError(
                f"{self.name} does not say which rows it explains: it has only "
                f"{listed(table.headings)}. Add 'row', each one's position in the data from 0, or "
                "name its column of ids with --id."
            )
        elif len(table.cells) == count:
            positions = np.arange(count)
        else:
            raise LimeReportError(
                f"{self.name} has values for {len(table.cells):,} row(s), and the data has "
                f"{count:,}. Add a 'row' column with each one's position in the data, from 0."
            )
        rows: Ints = positions[self.lines.index]
        if (self.lines["row"].groupby(rows).nunique() > 1).any():
            raise LimeReportError(f"{self.name} names one row in two ways. Name it in one.")
        return rows


def read_explanations(
    given: Any,
    reading: Reading,
    features: Collection[str] = (),
    id_column: str | None = None,
    other_columns: Collection[str] = (),
) -> ExplanationTable:
    """Read a path or a frame, and warn of any column that is not read.

    A column of weights that is named like one of the model's `features` never has another role.
    The data's `other_columns` may be in the table without a warning.
    """
    known = ["row", "run", "feature", "reason_1", *filter(None, [id_column])]
    table = UserTable.read(given, known, reading)
    ranks = _numbered_reasons(table)
    layout, columns = _find_layout(table, bool(ranks), features, id_column)
    unread = [name for name in table.headings if name not in (*columns.values(), _PANDAS_INDEX)]

    lines = _read_roles(table, columns)
    if layout == "long":
        _refuse_repeated_features(table, columns, lines)
    elif layout == "numbered":
        unread = [name for name in unread if name not in ranks]
        _refuse_repeated_rows(table, columns, lines)
        lines = pd.concat(lines.assign(feature=table.texts(c), rank=n) for c, n in ranks.items())
    else:
        weights = _lines_of_wide(table, lines, unread)
        _refuse_repeated_rows(table, columns, lines)
        _refuse_shuffled_index(given, table, columns)
        lines, unread = weights, []

    if unread := [name for name in unread if name not in other_columns]:
        warn(
            f"{table.name} has the column {listed(unread, 12)}, which was not read. If it holds "
            "reasons or weights, rename it reason_1, reason_2 and so on, or 'weight'."
        )
    return ExplanationTable(table, layout, columns, lines)


def by_run(lines: pd.DataFrame, fact: str, shape: tuple[int, int]) -> Floats | None:
    """Return one of the `RUN_FACTS` by row and run. A row has NaN unless all its runs give it."""
    known, values = lines.dropna(subset=fact), np.full(shape, np.nan)
    values[known["row"], known["run"]] = known[fact]
    values[np.isnan(values).any(axis=1)] = np.nan
    return None if np.isnan(values).all() else values


def _numbered_reasons(table: UserTable) -> dict[str, int]:
    """Return the rank of each column such as reason_1."""
    matches = filter(None, map(_NUMBERED_REASON.fullmatch, table.headings))
    ranks = {match[0]: int(match[1] or match[2]) for match in matches}
    if same := [name for name, rank in ranks.items() if list(ranks.values()).count(rank) > 1]:
        raise LimeReportError(
            f"The columns {listed(same)} of {table.name} give the same reason's number more than "
            "once. Keep one column for each number."
        )
    return ranks


def _find_layout(
    table: UserTable, is_numbered: bool, features: Collection[str], id_column: str | None
) -> tuple[Literal["long", "numbered", "wide"], dict[str, str]]:
    """Return the table's layout, and its heading for each role that it has."""
    names = list(features)
    free = [name for name in table.headings if find_name(name, names) is None]
    roles = {"id": table.column(id_column, "id", among=free) if id_column else None}
    roles |= {role: table.column(role, among=free) for role in ("row", "run", *RUN_FACTS)}
    feature = table.column(*_FEATURE_HEADINGS)
    first, *others = table.headings
    layout: Literal["long", "numbered", "wide"] = "long"
    if is_numbered and not table.column("feature"):
        layout = "numbered"
    elif feature and (feature in free or _holds_words(table, feature)):
        roles |= {role: table.column(role) for role in ("row", "run", "rank", *RUN_FACTS)}
        roles |= {"feature": feature, "weight": _weight_column(table, roles["rank"])}
    elif len(others) == 1 and not (roles["row"] or roles["id"]) and _holds_words(table, first):
        roles = {"feature": first, "weight": others[0]}  # a saved Series of one row's values
    else:
        layout = "wide"
    if layout != "wide" and not roles.get("weight"):
        # Beside ranked reasons, a "score" is the model's and not lime's R².
        roles |= {"score": None, "local_pred": None}
    return layout, {role: heading for role, heading in roles.items() if heading}


def _holds_words(table: UserTable, column: str) -> bool:
    return not all(is_number(text) for text in set(table.texts(column)) - MISSING_WORDS)


def _weight_column(table: UserTable, rank: str | None) -> str | None:
    """Return the heading of a long table's weights, or None if it has only ranks."""
    # Beside a rank or a SHAP value, "value" is the feature's own value.
    weight = table.column(*_WEIGHT_HEADINGS, *([] if rank else ["value"]))
    if not (weight or rank):
        raise LimeReportError(
            f"{table.name} has the columns {listed(table.headings)}. Name the one that holds the "
            "weights 'weight' or, if there are none, number each row's reasons under 'rank'."
        )
    return None if weight and rank and set(table.texts(weight)) <= MISSING_WORDS else weight


def _read_roles(table: UserTable, columns: dict[str, str]) -> pd.DataFrame:
    """Return a line for each line of the table, with a column for every role."""
    lines = pd.DataFrame({"row": "", "run": "", "feature": ""}, table.cells.index)
    if "row" in columns:
        lines["row"] = table.filled_texts(columns["row"])
    if "id" in columns:
        ids = table.texts if "row" in columns else table.filled_texts
        lines["row"] = (lines["row"] + " " + ids(columns["id"])).str.strip()
    if "run" in columns:
        lines["run"] = table.filled_texts(columns["run"])
    if "feature" in columns:
        lines["feature"] = table.texts(columns["feature"])
    numeric = [role for role in ("weight", "rank", *RUN_FACTS) if role in columns]
    numbers = table.numbers([columns[role] for role in numeric], _NOT_A_NUMBER)
    for role in ("weight", "rank", *RUN_FACTS):
        lines[role] = numbers[columns[role]] if role in columns else np.nan

    if "weight" in columns:
        unnamed = (lines["feature"] == "") & (lines["weight"].abs() > 0)
        table.refuse(columns["feature"], unnamed, "Fill it in, or remove the line.")
    for role in {"weight", "rank"} & columns.keys():
        is_cited = ~lines["feature"].isin(MISSING_WORDS)
        table.refuse(columns[role], lines[role].isna() & is_cited, _NOT_A_NUMBER)
    if "score" in columns:
        remedy = "An R² is at most 1. If this is another kind of score, rename the column."
        table.refuse(columns["score"], lines["score"] > 1 + _ROUNDING, remedy)
    return lines


def _refuse_repeated_features(
    table: UserTable, columns: dict[str, str], lines: pd.DataFrame
) -> None:
    """Refuse a long table in which a run has a feature twice, or two values of one fact."""
    keys, weights = ["row", "run", "feature"], lines["weight"]
    repeated = lines.duplicated(keys) & (weights.notna() | ~lines["feature"].isin(MISSING_WORDS))
    if repeated.any():
        unit = "run" if "run" in columns else "row"
        if not columns.keys() & {"row", "id"}:
            remedy = "tell rows apart with a 'row' column, or name its column of ids with --id"
        else:
            remedy = "tell runs apart with a 'run' column"
        remedy = f"That {unit} has it already. Keep one class, and {remedy}."
        if (lines.groupby(keys)["weight"].sum().abs() <= _ROUNDING * weights.abs().max()).all():
            remedy = (
                "Each weight comes twice, with opposite signs. Keep one class. For a regression "
                "keep lime's label 1, or `as_list()`: its label 0 has every sign reversed."
            )
        table.refuse(columns["feature"], repeated, remedy)
    for fact in columns.keys() & RUN_FACTS:
        unit = "row" if fact == "model_pred" else "run"
        values = lines[fact].groupby([lines["row"], lines[unit]])
        low, high = values.transform("min"), values.transform("max")
        table.refuse(
            columns[fact],
            high - low > _ROUNDING * high.abs(),
            f"There are several values of {fact!r} for one {unit}. Keep one class, and tell rows "
            "apart with a 'row' column.",
        )


def _refuse_repeated_rows(table: UserTable, columns: dict[str, str], lines: pd.DataFrame) -> None:
    if names_rows := columns.get("id") or columns.get("row"):
        repeated = lines.duplicated(["row", "run"])
        remedy = "That row has a line already. Keep one, or add a 'feature' column of reasons."
        table.refuse(names_rows, repeated, remedy)


def _refuse_shuffled_index(given: Any, table: UserTable, columns: dict[str, str]) -> None:
    """Refuse a wide table whose order and pandas index would name different rows."""
    index = list(map(str, given.index)) if isinstance(given, pd.DataFrame) else []
    index = list(table.texts(_PANDAS_INDEX)) if _PANDAS_INDEX in table.headings else index
    positions = list(map(str, range(len(index))))
    if not columns.keys() & {"row", "id"} and index != positions and set(index) == set(positions):
        raise LimeReportError(
            f"The index of {table.name} is shuffled, so a line could belong to either of two "
            "rows. Name the index 'row' if it counts the data's rows, or else drop it."
        )


def _lines_of_wide(table: UserTable, rows: pd.DataFrame, headings: Sequence[str]) -> pd.DataFrame:
    """Return a line for each row and weight, and one with no feature for a row without any."""
    # The shap package's baseline belongs to no feature.
    names = [name for name in headings if name != table.column("base_value")]
    if not names:
        raise LimeReportError(f"{table.name} has no values. Add a column for each feature.")
    remedy = (
        f"{table.name} has no column 'feature' or 'reason_1', so each column should hold a "
        "feature's weights. Check that this is the right file."
    )
    weights = np.column_stack(list(table.numbers(names, remedy).values()))
    line, column = np.nonzero(~np.isnan(weights))
    cited = rows.iloc[line].assign(
        feature=np.array(names, object)[column], weight=weights[line, column]
    )
    return pd.concat([cited, rows[np.isnan(weights).all(axis=1)]])


def _parse_positions(texts: Texts, data_rows: int) -> Ints:
    """Return the position in the data that each text names, or -1 if it names none."""
    codes, distinct = pd.factorize(texts)
    numbers = [int(text) if text.isdecimal() else -1 for text in map(loose_id, distinct)]
    return np.array([number if number < data_rows else -1 for number in numbers])[codes]


def _rows_by_id(table: UserTable, columns: dict[str, str], ids: Texts) -> Ints:
    """Return the position in the data of each line's id. An exact match comes first.

    Where ids repeat or are missing, a `row` column that agrees with them tells the rows apart.
    """
    logged = table.texts(columns["id"])
    if "row" in columns:
        stated = _parse_positions(table.texts(columns["row"]), len(ids))
        pairs = set(zip(logged, ids[stated], strict=True))
        if (stated >= 0).all() and all(text in ("", data_id) for text, data_id in pairs):
            return stated
    exact, loose = defaultdict(list), defaultdict(list)
    for position, data_id in enumerate(ids):
        exact[data_id].append(position)
        loose[loose_id(data_id)].append(position)
    found = {text: exact.get(text) or loose.get(loose_id(text), []) for text in pd.unique(logged)}
    unknown = [text for text, rows in found.items() if not rows]
    shared = [text for text, rows in found.items() if len(rows) > 1]
    for wrong, cause in (
        (unknown, "which no row of the data has. Add those rows, or remove these lines"),
        (shared, "which several rows of the data share. Use a 'row' column"),
    ):
        if wrong:
            named = f"{len(wrong):,} id(s)" if table.is_secret else f"the id {listed(wrong)}"
            raise LimeReportError(f"{table.name} has {named}, {cause}.")
    return np.array([found[text][0] for text in logged])
