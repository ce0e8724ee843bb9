"""Finds groups of one-hot columns, and makes one feature of each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from limereport.encoding.decoder import Coder, LevelCoder
from limereport.encoding.forms import Form
from limereport.encoding.prepared import Feature
from limereport.tables.cells import Quoter

_SEPARATOR = re.compile("[_=:.]")  # separates a column's name from its level, as in job_admin
# Independent 0/1 columns with this many expected overlaps show none less than once in 100 tables.
_CONVINCING_OVERLAPS = 5


def merge_one_hot(columns: Sequence[Form], quoter: Quoter) -> list[Form]:
    """Make one feature of each group of one-hot columns, in the place of its first column."""
    flags = {i: column.values == 1 for i, column in enumerate(columns) if column.is_flag}
    names = [column.feature.name for column in columns]
    groups = _named_groups(flags, names)
    groups += _adjacent_groups({i: flags[i] for i in flags.keys() - set().union(*groups)})

    merged = dict(enumerate(columns))
    for group in groups:
        members = [merged.pop(i) for i in group]
        taken = {column.feature.name for column in merged.values()}
        form = _merge(members, taken)
        name = form.feature.name
        shown = quoter.quote(name, (names[i] for i in group), 3)
        note = f"Treated the one-hot columns {shown} as one feature, {name!r}."
        merged[group[0]] = replace(form, notes=(note,))
    return [merged[i] for i in sorted(merged)]


def _is_group(flags: Sequence[Any], named_alike: bool) -> bool:
    """Tell whether 0/1 columns exclude each other, in a way that is unlikely to be an accident."""
    set_in_row = np.sum(flags, axis=0)
    if len(flags) < 2 or set_in_row.max() > 1:
        return False
    counts = np.sum(flags, axis=1)
    expected_overlaps = (counts.sum() ** 2 - (counts**2).sum()) / 2 / len(set_in_row)
    complete, convincing = set_in_row.min() == 1, expected_overlaps >= _CONVINCING_OVERLAPS
    return bool(complete or convincing if named_alike else complete and convincing)


def _named_groups(flags: dict[int, Any], names: Sequence[str]) -> list[list[int]]:
    """Find columns that share a prefix and exclude each other. One level may have been dropped."""
    by_prefix = defaultdict(list)
    for i in flags:
        for separator in _SEPARATOR.finditer(names[i]):
            by_prefix[names[i][: separator.end()]].append(i)
    groups: list[list[int]] = []
    free = set(flags)
    # Twice, since job_* is a group only once job_type_* has been taken out of it.
    for prefix in sorted(by_prefix, key=len) * 2:
        members = [i for i in by_prefix[prefix] if i in free]
        if members and _is_group([flags[i] for i in members], named_alike=True):
            groups.append(members)
            free.difference_update(members)
    return groups


def _adjacent_groups(flags: dict[int, Any]) -> list[list[int]]:
    """Find neighbouring columns of which exactly one is set in every row."""
    groups: list[list[int]] = []
    for start in sorted(flags):
        if groups and start <= groups[-1][-1]:
            continue
        covered, end = flags[start], start + 1
        while end in flags and not covered.all() and not (covered & flags[end]).any():
            covered, end = covered | flags[end], end + 1
        if _is_group([flags[i] for i in range(start, end)], named_alike=False):
            groups.append(list(range(start, end)))
    return groups


def _merge(members: Sequence[Form], taken: set[str]) -> Form:
    """Return one feature that is named by its columns' common prefix, with a level for each."""
    names = [member.feature.name for member in members]
    ends = [0, *(separator.end() for separator in _SEPARATOR.finditer(names[0]))]
    cut = max(end for end in ends if all(name.startswith(names[0][:end]) for name in names))
    name = names[0][:cut].rstrip("_=:. ") or f"{names[0]} to {names[-1]}"
    labels = [*(other[cut:].strip() or other for other in names), "none of these"]

    chosen = np.full(len(members[0].values), len(members))
    for i, member in enumerate(members):
        chosen[member.values == 1] = i
    seen, codes = np.unique(chosen, return_inverse=True)
    coders: dict[int, Coder] = {
        position: LevelCoder(coder((seen == i).astype(float)))
        for i, member in enumerate(members)
        for position, coder in member.coders.items()
    }
    name = f"{name} (one-hot)" if name in taken else name
    return Form(Feature(name, "category", tuple(labels[i] for i in seen)), codes, coders)
