"""The topic `reasons`: how much each feature counts, and which rows get other reasons."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from limereport.checks.rates import Noise
from limereport.common.arrays import Bools, Floats, Ints, Texts, first_true
from limereport.diff.matching import MatchedTables, Pairs, compare_weight_tables
from limereport.diff.outputs import outputs_differ
from limereport.diff.shifts import (
    LIMITS,
    NotCompared,
    Obstacle,
    Shift,
    Sides,
    Status,
    differing_option,
    judge_shifts,
    largest_first,
    significant,
    status_of,
)
from limereport.results.results import Results

# The options that change what an effect or a reason is.
_OPTIONS = ("reference", "scale", "together", "negligible", "adverse")
# Texts have more words than can be tested with any power, so only the most important are.
_MOST_WORDS = 500
# An effect's error is not estimated from a few runs, so it is as good as normal.
_NORMAL_FREEDOM = 1000


@dataclass(frozen=True)
class Reasons:
    """The reasons of both analyses."""

    status: Status
    importance: list[Shift]  # each feature's mean absolute effect
    main_shares: list[Shift]  # for each feature, the share of rows whose main reason it is
    of_adverse_rows: bool  # whether `main_shares` are of the adverse rows alone
    # By row of the new data, for those that both analysed: `moved_most`, its `effect_change`, and
    # `reason_change`, which is "main", "other", "same", or "" where the lists are not comparable.
    rows: pd.DataFrame
    comparable_lists: bool  # False where two formats chose a row's reasons by different rules
    compared: int  # rows whose lists of reasons were compared
    main_changed: int
    other_changed: int
    served_changed: int | None  # None unless two logs are compared
    changed_rows: Ints  # of the new data, with any of those three changes

    @property
    def largest_effect(self) -> float:
        """The largest mean effect on either side, which sets how many decimals are printed."""
        return max((max(shift.old, shift.new) for shift in self.importance), default=0.0)


def compare_reasons(sides: Sides, pairs: Pairs) -> Reasons | NotCompared:
    """Compare the features' mean effects, their shares of main reasons, and each row's list."""
    for obstacle in (*map(_obstacle_within, sides), differing_option(sides, _OPTIONS)):
        if obstacle:
            return NotCompared(obstacle)
    analysed = MatchedTables.of(sides, [side.row_table for side in sides], pairs)
    features = _features_by_importance(sides)
    importance = _compare_importance(sides, analysed, features)
    of_adverse_rows = all(side.settings.options().get("adverse") for side in sides)
    shares = _compare_main_reasons(sides, analysed, features, of_adverse_rows)
    rows, served = _compare_rows(sides, pairs, analysed), _served_otherwise(sides, analysed)

    kinds = rows["reason_change"]
    changed = kinds.isin(["main", "other"]) | rows.index.isin([] if served is None else served)
    total = int((kinds != "").sum()) if served is None else len(rows)
    status = status_of([*importance, *shares], int(changed.sum()), total, LIMITS["share"])
    if status == "unknown":
        return NotCompared(Obstacle("few_rows"))
    if status == "same" and not _have_comparable_lists(sides):
        # Steady mean effects do not show that each row keeps its reasons.
        return NotCompared(Obstacle("other_lists"))
    return Reasons(
        status=status,
        importance=importance,
        main_shares=shares,
        of_adverse_rows=of_adverse_rows,
        rows=rows,
        comparable_lists=_have_comparable_lists(sides),
        compared=int((kinds != "").sum()),
        main_changed=int((kinds == "main").sum()),
        other_changed=int((kinds == "other").sum()),
        served_changed=None if served is None else len(served),
        changed_rows=rows.index[changed].to_numpy(),
    )


def can_name_reasons(results: Results) -> bool:
    """Tell whether an analysis's reasons mean anything outside its own report."""
    return _obstacle_within(results) is None


def list_reasons(results: Results, rows: Ints, most: int, served: bool = False) -> Texts:
    """Return a tuple for each of these rows: its first reasons, each as (name, sign or 0)."""
    lines: list[np.ndarray] = []
    if served and (log := results.served_reason_table):
        sign = (log.stated == "raises") * 1 - (log.stated == "lowers")
        lines = [column[log.result != "left_out"] for column in (log.row, log.reason, sign)]
    elif not served and (table := results.reason_table):
        lines = [table.row, table.feature, np.sign(table.effect).astype(int)]
    found: dict[int, list[tuple[str, int]]] = {}
    if lines:
        wanted = np.isin(lines[0], rows)
        for row, name, way in zip(*(column[wanted].tolist() for column in lines), strict=True):
            found.setdefault(row, []).append((name, way))
    return np.fromiter(
        (tuple(found.get(row, ())[:most]) for row in rows.tolist()), object, len(rows)
    )


def most_reasons(sides: Sides) -> int:
    """Return how many of a row's reasons both analyses would have listed."""
    return min(side.settings.reasons for side in sides)


def _obstacle_within(results: Results) -> Obstacle | None:
    if results.subject.kind == "image":
        return Obstacle("regions")
    if results.settings.text in results.settings.redact:
        return Obstacle("hidden_words")
    if results.discredited:
        return Obstacle("discredited")
    return Obstacle("older") if results.weight_table.effect is None else None


def _features_by_importance(sides: Sides) -> "pd.Index[str]":
    sizes = pd.concat([pd.Series(s.weight_table.effect, s.weight_table.feature) for s in sides])
    total = sizes.abs().groupby(level=0).sum()
    order: list[str] = total[total > 0].sort_values(ascending=False, kind="stable").index.tolist()
    return pd.Index(order[: None if sides[1].subject.kind == "table" else _MOST_WORDS])


def _by_row_and_feature(
    results: Results, features: "pd.Index[str]", rows: Ints, names: Texts, values: Floats
) -> Floats:
    """Spread the `values` of a table's lines into an (analysed rows, features) array."""
    table = np.zeros((len(results.row_table.row), len(features)))
    at = features.get_indexer(pd.Index(names))
    table[results.row_table.row.searchsorted(rows[at >= 0]), at[at >= 0]] = values[at >= 0]
    return table


def _compare_importance(
    sides: Sides, analysed: MatchedTables, features: "pd.Index[str]"
) -> list[Shift]:
    sizes = []
    for side in sides:
        table = side.weight_table
        assert table.effect is not None
        sizes.append(
            _by_row_and_feature(side, features, table.row, table.feature, abs(table.effect))
        )
    means, p_values = analysed.compare_means(sizes)
    limits = np.maximum(LIMITS["relative"] * means[0], LIMITS["importance"] * means.max(initial=0))
    return largest_first(judge_shifts(features, means, p_values, limits))


def _have_comparable_lists(sides: Sides) -> bool:
    """Tell whether both chose reasons by one definition, which changes with the results' format."""
    return sides[0].provenance.first_format == sides[1].provenance.first_format


def _compare_main_reasons(
    sides: Sides, analysed: MatchedTables, features: "pd.Index[str]", of_adverse_rows: bool
) -> list[Shift]:
    """Return each feature's share of the main reasons, or nothing if a side cannot give it."""
    among: list[Bools] = []
    is_main: list[Floats] = []
    for side, drawn in zip(sides, analysed.sampled, strict=True):
        rows, reasons = side.row_table, side.reason_table
        if not reasons or np.any(rows.basis == "untested") or not _have_comparable_lists(sides):
            return []
        if of_adverse_rows and rows.adverse is not None:
            # The rows that were added from the adverse side were drawn at random too.
            added = ~rows.in_sample & ~np.isin(rows.row, side.settings.row)
            drawn = (drawn | added) & rows.adverse
        if not drawn.any():
            return []
        among.append(drawn)
        is_main.append(
            _by_row_and_feature(
                side, features, reasons.row, reasons.feature, 1.0 * (reasons.rank == 1)
            )
        )
    shifts = judge_shifts(features, *analysed.compare_means(is_main, among), LIMITS["share"])
    shifts.sort(key=lambda shift: -shift.old - shift.new)
    return largest_first([shift for shift in shifts if shift.old or shift.new])


def _compare_rows(sides: Sides, pairs: Pairs, analysed: MatchedTables) -> pd.DataFrame:
    """Return `Reasons.rows`.

    Sampling can swap two reasons that are all but tied. So a row's reasons count as changed only
    where one of its effects moved too, or where it crossed the cut-off.
    """
    tables = [side.row_table for side in sides]
    old_rows, new_rows = analysed.paired([table.row for table in tables])
    same_class = np.equal(*analysed.paired([table.explained for table in tables]))

    lines = compare_weight_tables(sides, pairs, ["effect", "effect_error"]).fillna(0)
    lines = lines[lines["row"].isin(new_rows[same_class])]
    lines["effect_change"] = change = lines["effect_new"] - lines["effect_old"]
    error = (lines["effect_error_old"] ** 2 + lines["effect_error_new"] ** 2).to_numpy(float)
    is_real = significant(Noise.of((error, _NORMAL_FREEDOM)).p_value(change.to_numpy(float)))
    # No seed moves an output, so a row whose output moved needs no further proof.
    is_real |= lines["row"].isin(new_rows[outputs_differ(sides, analysed)])
    size = lines[["effect_old", "effect_new"]].abs().max(axis=1)
    is_large = change.abs() > LIMITS["effect"] * size.groupby(lines["row"]).transform("max")
    moved = lines[is_real & is_large].sort_values("effect_change", key=abs, kind="stable")
    rows = moved.drop_duplicates("row", keep="last").set_index("row").reindex(new_rows)

    most = most_reasons(sides)
    old, new = list_reasons(sides[0], old_rows, most), list_reasons(sides[1], new_rows, most)
    comparable = same_class & _have_comparable_lists(sides)
    for basis in analysed.paired([table.basis for table in tables]):
        comparable &= basis != "untested"
    may_differ = rows["feature"].notna().to_numpy()
    if all(table.adverse is not None for table in tables):
        may_differ = may_differ | np.not_equal(*analysed.paired([t.adverse for t in tables]))
    main, other = _lists_differ(old, new) & may_differ
    kinds = first_true([~comparable, main, other], ["", "main", "other"], "same")
    return rows.assign(moved_most=rows["feature"].fillna(""), reason_change=kinds)[
        ["moved_most", "effect_change", "reason_change"]
    ]


def _lists_differ(old: Iterable[Any], new: Iterable[Any]) -> Bools:
    """(2, rows): where the first reason differs, and where the set of reasons does."""
    differ = [(a[:1] != b[:1], set(a) != set(b)) for a, b in zip(old, new, strict=True)]
    return np.array(differ, bool).reshape(-1, 2).T


def _served_otherwise(sides: Sides, analysed: MatchedTables) -> Ints | None:
    """Return the rows for which two logs differ. A function's reasons vary from run to run."""
    logs = [side.served for side in sides if side.served and side.served.source == "log"]
    if len(logs) < 2:
        return None
    rows = analysed.paired([side.row_table.row for side in sides])
    lists: list[Iterable[Any]] = [
        list_reasons(side, numbers, most_reasons(sides), served=True)
        for side, numbers in zip(sides, rows, strict=True)
    ]
    if any(log.form == "ranks" for log in logs):
        # Ranked codes state no direction of their own.
        lists = [[[name for name, _ in reasons] for reasons in side] for side in lists]
    return np.asarray(rows[1][_lists_differ(*lists).any(axis=0)])
