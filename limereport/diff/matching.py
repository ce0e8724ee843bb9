"""Finds the rows that two analyses share, so that each can be compared with itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limereport.checks.rates import Noise
from limereport.common.arrays import Bools, Floats, Ints
from limereport.diff.shifts import Sides
from limereport.results.record import HIDDEN
from limereport.results.results import Results
from limereport.results.tables import PredictionTable, RowTable

# With fewer rows, their spread is not known well enough to test a difference.
FEWEST_ROWS = 20


@dataclass(frozen=True)
class Pairs:
    """The positions, in the old data and in the new, of each row that is in both."""

    old: Ints
    new: Ints

    def __len__(self) -> int:
        return len(self.old)


@dataclass(frozen=True)
class MatchedTables:
    """An old and a new table of rows, and the lines at which they hold the same row."""

    tables: list[PredictionTable | RowTable]
    lines: list[Ints]  # of each table, (pairs,)
    sampled: list[Bools]  # of each table: the lines that stand for its data

    @classmethod
    def of(
        cls, sides: Sides, tables: list[PredictionTable | RowTable], pairs: Pairs
    ) -> "MatchedTables":
        """Find the lines of each table that hold the rows of `pairs`."""
        lines: list[Ints] = [
            pd.Index(table.row).get_indexer(pd.Index(rows))
            for table, rows in zip(tables, (pairs.old, pairs.new), strict=True)
        ]
        in_both = (lines[0] >= 0) & (lines[1] >= 0)
        lines = [found[in_both] for found in lines]
        sampled = [
            table.in_sample if isinstance(table, RowTable) else np.ones(len(table.row), bool)
            for table in tables
        ]
        # The rows of a partial log were not drawn at random, so their choice could pass for a
        # change. Where enough of them are on the other side too, only those are compared.
        shared = sampled[0][lines[0]] & sampled[1][lines[1]]
        is_partial = [
            isinstance(table, RowTable) and _audits_partial_log(side)
            for side, table in zip(sides, tables, strict=True)
        ]
        if any(is_partial) and shared.sum() >= min(FEWEST_ROWS, *map(np.sum, sampled)):
            sampled = [
                np.isin(np.arange(len(table.row)), found[shared])
                for table, found in zip(tables, lines, strict=True)
            ]
        return cls(tables, lines, sampled)

    def __len__(self) -> int:
        return len(self.lines[0])

    @property
    def whole_data(self) -> bool:
        """Whether both tables hold every row of their data, and not just the analysed rows."""
        return all(isinstance(table, PredictionTable) for table in self.tables)

    @property
    def same_rows(self) -> bool:
        """Whether every row of either data is in both, so that no difference is down to chance."""
        return self.whole_data and all(len(table.row) == len(self) for table in self.tables)

    def paired(self, columns: Sequence[Any]) -> list[Any]:
        """Take a column of each table, and return both at the rows that they share."""
        return [column[lines] for column, lines in zip(columns, self.lines, strict=True)]

    @cached_property
    def output_change(self) -> Floats:
        """(pairs,): the new output less the old."""
        old, new = self.paired([table.prediction for table in self.tables])
        return np.asarray(new - old)

    def compare_means(
        self, values: Sequence[Any], among: Sequence[Bools] = (), errors: Sequence[Any] = ()
    ) -> tuple[Floats, Floats]:
        """Return the (2, figures) means of each side's (rows, figures) values, and their p-values.

        The means are over the sampled rows, or `among` those given. A row that is on both sides is
        treated as in a paired test. `errors` are further variances, as `Noise.of` takes them.
        """
        among = among or self.sampled
        taken = [side[kept] for side, kept in zip(values, among, strict=True)]
        sizes, means = [len(side) for side in taken], np.array([t.mean(axis=0) for t in taken])
        if min(sizes) < FEWEST_ROWS:
            return means, np.full(means.shape[1], np.nan)
        # Deviations are from the common mean, as if nothing had changed, which tames outliers.
        pooled = np.concatenate(taken)
        terms = [(side - pooled.mean(axis=0)) / n for side, n in zip(values, sizes, strict=True)]
        shared = np.logical_and(*self.paired(among))
        old, new = self.paired(terms)
        variance = ((old - new)[shared] ** 2).sum(axis=0)
        for term, kept, lines, size in zip(terms, among, self.lines, sizes, strict=True):
            alone = kept.copy()
            alone[lines[shared]] = False
            # A small sample may lack the rare values that the other shows.
            least = pooled.var(axis=0) * alone.sum() / size**2
            variance += np.maximum((term[alone] ** 2).sum(axis=0), least)
        noise = Noise.of((variance, sum(sizes) - 2), *errors)
        return means, noise.p_value(means[1] - means[0])


def compare_summaries(sides: Sides, means: Floats, variances: Floats) -> float:
    """Return the p-value of two means that the profiles store, as if no row were in both."""
    sizes = np.array([side.profile.scored for side in sides if side.profile])
    if sizes.min() < FEWEST_ROWS:
        return np.nan
    noise = Noise.of(*zip(variances / sizes, sizes - 1, strict=True))
    return float(noise.p_value(np.array(means[1] - means[0])))


def scored_rows(results: Results) -> PredictionTable | RowTable:
    """Return every row's prediction or, for results that lack them, the analysed rows'."""
    return results.prediction_table or results.row_table


def same_file(sides: Sides, role: str) -> bool | None:
    """Tell whether both had one file in this role. Return None where either had no file."""
    old, new = (side.provenance.sha256.get(role) for side in sides)
    return old == new if old and new else None


def input_names(results: Results) -> list[str]:
    """List the model's inputs, with those that have one value throughout this data."""
    return [*(feature.name for feature in results.subject.features), *results.subject.constants]


def pair_rows(sides: Sides) -> Pairs:
    """Match rows by position in one file, and otherwise by id or, if that is safe, by position."""
    old, new = map(scored_rows, sides)
    rows = np.intersect1d(old.row, new.row, assume_unique=True)
    if same_file(sides, "data"):
        return Pairs(rows, rows)
    if old.id is not None and new.id is not None:
        codes, ids = pd.factorize(np.concatenate([old.id, new.id]))
        per_side = np.split(codes, [len(old.id)])
        # An id that is blank or repeated does not tell which row it means.
        usable = ids != ""
        for side in per_side:
            usable &= np.bincount(side, minlength=len(ids)) == 1
        if usable.any() or any(pd.Index(side).is_unique for side in per_side):
            new_row_of = np.zeros(len(ids), np.int64)
            new_row_of[per_side[1]] = new.row
            found = usable[per_side[0]]
            return Pairs(old.row[found], new_row_of[per_side[0][found]])
    by_position = Pairs(rows, rows)
    return by_position if _in_one_order(sides, by_position) else Pairs(rows[:0], rows[:0])


def compare_weight_tables(sides: Sides, pairs: Pairs, columns: Sequence[str]) -> pd.DataFrame:
    """Set these columns of the weight tables side by side, for the rows that both analysed.

    There is a line for each `row` of the new data and `feature` that either lists. Each column
    comes twice, as in `effect_old` and `effect_new`.
    """
    in_both = np.isin(pairs.old, sides[0].row_table.row) & np.isin(
        pairs.new, sides[1].row_table.row
    )
    frames = []
    for side, rows in zip(sides, (pairs.old, pairs.new), strict=True):
        table = side.weight_table
        pair = pd.Index(rows[in_both]).get_indexer(pd.Index(table.row))
        cells = {name: getattr(table, name)[pair >= 0] for name in ("feature", *columns)}
        frames.append(pd.DataFrame(cells | {"row": pairs.new[in_both][pair[pair >= 0]]}))
    return frames[0].merge(frames[1], "outer", ["row", "feature"], suffixes=("_old", "_new"))


def compare_inputs(sides: Sides, pairs: Pairs) -> pd.DataFrame:
    """Compare the inputs that both models take, for the rows of a table that both analysed.

    Add to `compare_weight_tables` whether the value is `equal`, and whether it `changed`. It is
    neither where one side hides the value, or does not list it.
    """
    lines = compare_weight_tables(sides, pairs, ["value"])
    shared = set(input_names(sides[0])) & set(input_names(sides[1]))
    lines = lines[lines["feature"].isin(shared) & (sides[0].subject.kind == "table")]
    values = lines[["value_old", "value_new"]]
    known = (values.notna() & (values != HIDDEN)).all(axis=1)
    equal = lines["value_old"] == lines["value_new"]
    return lines.assign(equal=known & equal, changed=known & ~equal)


def _in_one_order(sides: Sides, by_position: Pairs) -> bool:
    """Tell whether two sets of data without ids hold the same rows at the same positions.

    Either their outputs are identical, or most of their inputs are, in the rows that both analysed.
    """
    if sides[0].subject.data_rows != sides[1].subject.data_rows:
        return False
    old, new = (
        table.prediction[np.isin(table.row, by_position.old)] for table in map(scored_rows, sides)
    )
    if len(np.unique(old)) > 1 and np.array_equal(old, new):
        return True
    inputs = compare_inputs(sides, by_position).query("equal or changed")
    by_input = inputs.groupby("feature")
    # An input that does not vary among these rows would be equal in any order.
    unchanged = by_input["equal"].all()[by_input["value_old"].nunique() > 1]
    enough = inputs["row"].nunique() >= min(FEWEST_ROWS, sides[0].subject.data_rows)
    return bool(enough and 2 * unchanged.sum() > len(unchanged))


def _audits_partial_log(results: Results) -> bool:
    return results.served is not None and results.served.available_rows < results.subject.data_rows
