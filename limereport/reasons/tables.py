"""Turns reasons into the lines of `reasons.csv` and `notices.csv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from limereport.common.arrays import Bools, Ints, Texts, as_texts, rounded
from limereport.common.names import find_name
from limereport.reasons.finder import Reasons
from limereport.reasons.groups import Group
from limereport.results.reasons import NoticeTable, ReasonGroup, ReasonTable


def reason_table(
    reasons: Reasons, numbers: Ints, ids: Texts | None, **comparisons: Any
) -> ReasonTable:
    """List the reasons of the data's rows `numbers`. `ids` are those of all the data.

    `comparisons` holds any further columns, with a line for each reason.
    """
    row, rank = lines = np.nonzero(reasons.slot >= 0)
    copied = ("feature", "value", "code", "example", "example_output", "example_value")
    return ReasonTable(
        row=numbers[row],
        id=None if ids is None else as_texts(ids[numbers])[row],
        rank=rank + 1,
        effect=rounded(reasons.effect[lines]),
        prediction=reasons.prediction[row],
        otherwise=rounded(reasons.otherwise[lines]),
        unexpected=reasons.unexpected[lines],
        **{name: getattr(reasons, name)[lines] for name in copied},
        **comparisons,
    )


def notice_table(parts: Sequence[tuple[Ints, Reasons]], ids: Texts | None) -> NoticeTable:
    """List each adverse row's codes, less those that repeat an earlier one.

    Each part holds some rows' positions in the data, and their reasons. `ids` are the data's.
    """
    numbers = np.concatenate([rows[reasons.is_adverse] for rows, reasons in parts])
    order = np.argsort(numbers, kind="stable")
    codes = np.vstack([reasons.code[reasons.is_adverse] for _, reasons in parts])[order]
    is_listed = codes != ""
    is_listed[:, 0] = True
    for rank in range(1, codes.shape[1]):
        is_listed[:, rank] &= (codes[:, :rank] != codes[:, rank, None]).all(axis=1)
    line = np.nonzero(is_listed)[0]
    named = None if ids is None else as_texts(ids[numbers[order]])[line]
    return NoticeTable(row=numbers[order][line], id=named, code=codes[is_listed])


def notices_citing(column: str, reasons: Reasons, groups: Sequence[ReasonGroup]) -> Bools:
    """(rows,): the adverse rows that have this column, or its group, as a reason."""
    members = {group.columns[0]: group.columns for group in groups}
    features = set(reasons.feature[reasons.is_adverse].ravel().tolist())
    named = [name for name in features if find_name(column, members.get(name, [name])) is not None]
    return np.asarray(np.isin(reasons.feature, named).any(axis=1) & reasons.is_adverse)


def describe_groups(groups: Sequence[Group], names: Sequence[str]) -> list[ReasonGroup]:
    return [
        ReasonGroup(columns=[names[slot] for slot in group.slots], cause=group.cause)
        for group in groups
    ]
