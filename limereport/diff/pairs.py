"""Finds the rows that two analyses share, and compares each with itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from limereport.arrays import Bools, Floats, Ints, Texts, first_true, ratio
from limereport.checks.rates import Noise
from limereport.diff.shifts import SMALLEST, discovered
from limereport.names import find_name
from limereport.results.record import HIDDEN
from limereport.results.results import Results

Answer = Literal["changed", "same", "unknown"]
# What stands for a row's reasons: the best that both analyses hold.
Evidence = Literal["tested", "effects", "weights"]
# What one row was told, by rank: each reason with "raises", "lowers" or no direction.
Told = list[tuple[str, str]]

# With fewer, the spread between rows is not known well enough to allow for.
FEWEST_ROWS = 20
# In standard deviations of the output. Less is rounding, as between two builds of one library.
_ROUNDING = 1e-3
# An effect's error is not estimated from runs, so it is as good as normal.
_MANY_RUNS = 1000


@dataclass(frozen=True)
class Pairs:
    """The rows that both analyses hold. Arrays are (pairs,)."""

    old: Ints  # lines of the old row table
    new: Ints
    inputs: Texts  # "same", "changed" or "unknown"
    same_output: Bools  # whether both explain one output: predicted classes may differ
    move: Floats  # of that output, in its standard deviations; infinite for another class

    def __len__(self) -> int:
        return len(self.old)

    @property
    def differ(self) -> Bools:
        """Where the model's answers differ at all."""
        return self.move > _ROUNDING

    def compare_means(
        self, values: list[Floats], among: list[Bools], errors: Sequence[tuple[Any, int]] = ()
    ) -> tuple[Floats, Floats]:
        """Of each side's (rows, figures) values: the means `among` some rows, and their p-values.

        The sampling of rows cancels as far as they are shared. `errors` are further variances.
        """
        shared = among[0][self.old] & among[1][self.new]
        lines: list[Ints] = [self.old[shared], self.new[shared]]
        taken = [own[kept] for own, kept in zip(values, among, strict=True)]
        sizes, means = [len(own) for own in taken], np.array([own.mean(axis=0) for own in taken])
        if min(sizes) < FEWEST_ROWS:
            return means, np.full(means.shape[1], np.nan)
        # About the common mean, as if nothing had changed: a few outliers then prove nothing.
        pooled = np.concatenate(taken)
        pulls = [(own - pooled.mean(axis=0)) / n for own, n in zip(values, sizes, strict=True)]
        variance = ((pulls[0][lines[0]] - pulls[1][lines[1]]) ** 2).sum(axis=0)
        for pull, own, paired, size in zip(pulls, among, lines, sizes, strict=True):
            alone = pull[np.setdiff1d(np.flatnonzero(own), paired)]
            # A small sample may lack the rare values that the other shows.
            variance += np.maximum(
                (alone**2).sum(axis=0), pooled.var(axis=0) * len(alone) / size**2
            )
        noise = Noise.of((variance, sum(sizes) - 2), *errors)
        return means, noise.chance_of(means[1] - means[0])


def same_file(old: Results, new: Results, role: str) -> bool | None:
    """Whether both had one file in this role, or None where either had no file."""
    first, second = (own.provenance.sha256.get(role) for own in (old, new))
    return first == second if first and second else None


def inputs_of(results: Results) -> list[str]:
    """A column that has one value in this data is an input all the same."""
    return [*(feature.name for feature in results.subject.features), *results.subject.constants]


def respelled(own: Results, other: Results) -> Results:
    """Format 1 named inputs as the model stores them, and later formats as the data spells them."""
    if own.subject.kind != "table" or own.provenance.first_format >= other.provenance.first_format:
        return own
    before, after = inputs_of(own), inputs_of(other)
    gone = [name for name in before if name not in after]
    found = {name: find_name(name, gone) for name in after if name not in before}
    names = {gone[at]: name for name, at in found.items() if at is not None}
    features = [
        f.model_copy(update={"name": names.get(f.name, f.name)}) for f in own.subject.features
    ]
    listed = np.array([names.get(name, name) for name in own.weight_table.feature], object)
    return own.model_copy(
        update={
            "subject": own.subject.model_copy(update={"features": features}),
            "weight_table": own.weight_table.model_copy(update={"feature": listed}),
        }
    )


def pair_rows(old: Results, new: Results) -> Pairs:
    """Pair one file's rows by position, and two files' by id or, if the values agree, position."""
    before, after = old.row_table, new.row_table
    is_one_file = same_file(old, new, "data")
    by_id = not is_one_file and _has_ids(old) and _has_ids(new)
    keys = [pd.Index(np.asarray(own.id if by_id else own.row)) for own in (before, after)]
    found = keys[1].get_indexer(keys[0])
    first, second = np.flatnonzero(found >= 0), found[found >= 0]

    inputs = np.full(len(first), "same", object)
    if not is_one_file:
        equal, compared, listed = _count_equal_values(old, new, first, second)
        is_whole = (equal == listed) & _unlisted_are_equal(old, new)
        # A text lists only the words that have a weight, and another model weighs others.
        differs = (equal < compared) & (old.subject.kind == "table")
        inputs = first_true([differs, is_whole], ["changed", "same"], "unknown")
        if not by_id:
            kept = _in_one_order(old, new, first, second, ratio(equal, compared))
            first, second, inputs = first[kept], second[kept], inputs[kept]

    same_output = np.asarray(before.explained[first] == after.explained[second], bool)
    change = np.abs(after.prediction[second] - before.prediction[first])
    spread = np.maximum(before.output_spread[first], after.output_spread[second])
    move = np.where(change == 0, 0, ratio(change, spread, np.inf))
    return Pairs(first, second, inputs, same_output, np.where(same_output, move, np.inf))


def _has_ids(results: Results) -> bool:
    return results.row_table.id is not None and pd.Index(results.row_table.id).is_unique


def _hides_words(results: Results) -> bool:
    return results.settings.text in results.settings.redact


def same_data(old: Results, new: Results, pairs: Pairs) -> Answer:
    """Two files may differ only in their spelling, or in columns that neither model reads."""
    is_one_file = same_file(old, new, "data")
    if is_one_file:
        return "same"
    if old.subject.data_rows != new.subject.data_rows or (pairs.inputs == "changed").any():
        return "changed"
    before, after = (own.profile.inputs if own.profile else {} for own in (old, new))
    if any(own != after.get(name, own) for name, own in before.items()):
        return "changed"
    if set(inputs_of(old)) & set(inputs_of(new)) <= before.keys() & after.keys():
        return "same"
    return "unknown" if is_one_file is None else "changed"


def parts_match(old: Results, new: Results) -> bool:
    """Whether one name means one thing in both. Regions and hidden words are only numbered."""
    return old.subject.kind != "image" and not (_hides_words(old) or _hides_words(new))


def _lines_of(results: Results, rows: Ints) -> Ints:
    return np.searchsorted(results.row_table.row, rows)


def _side_by_side(old: pd.DataFrame, new: pd.DataFrame, first: Ints, second: Ints) -> pd.DataFrame:
    """A line for each `pair` and `feature` that either lists, with `_old` and `_new` columns."""
    old, new = (
        own.assign(pair=pd.Index(lines).get_indexer(pd.Index(own["line"]))).query("pair >= 0")
        for own, lines in ((old, first), (new, second))
    )
    return old.merge(new, how="outer", on=["pair", "feature"], suffixes=("_old", "_new"))


def _count_equal_values(old: Results, new: Results, first: Ints, second: Ints) -> Floats:
    """(3, pairs): the values that are equal, that could be compared, and that either lists."""
    if not parts_match(old, new):
        return np.zeros((3, len(first)))
    before, after = (
        pd.DataFrame({"line": _lines_of(own, t.row), "feature": t.feature, "value": t.value})
        for own, t in ((old, old.weight_table), (new, new.weight_table))
    )
    both = _side_by_side(before, after, first, second)
    values = both[["value_old", "value_new"]]
    if old.subject.kind == "text":
        equal = values.notna().all(axis=1)
        counts: list[Any] = [equal, np.ones(len(both)), np.ones(len(both))]
    else:
        shown = (values.notna() & (values != HIDDEN)).all(axis=1)
        shared = both["feature"].isin(set(inputs_of(old)) & set(inputs_of(new)))
        counts = [shown & (both["value_old"] == both["value_new"]), shown, shared]
    return np.array([np.bincount(both["pair"], own, len(first)) for own in counts])


def _unlisted_are_equal(old: Results, new: Results) -> bool:
    """A row lists every feature that has a part in its output, but never a constant."""
    if not (old.profile and new.profile):
        return False
    constants = {*old.subject.constants, *new.subject.constants}
    shared = constants.intersection(inputs_of(old), inputs_of(new))
    before, after = old.profile.inputs, new.profile.inputs
    return all(name in before and before[name] == after.get(name) for name in shared)


def _in_one_order(old: Results, new: Results, first: Ints, second: Ints, share: Floats) -> Bools:
    """Which positions hold one row in both files, given the `share` of its values that agree."""
    if np.isnan(share).all():
        before, after = old.row_table.prediction[first], new.row_table.prediction[second]
        share, by_chance = 1.0 * (before == after), 1.0 * (before == np.roll(after, 1))
    else:
        equal, compared, _ = _count_equal_values(old, new, first, np.roll(second, 1))
        by_chance = np.nan_to_num(ratio(equal, compared))
    # Nearer to the same row than to its neighbour. If most are not, the rest agree by chance.
    alike = share >= (1 + by_chance.sum() / max(1, len(first))) / 2
    return np.asarray(alike & (2 * alike.sum() > len(alike)))


def best_evidence(old: Results, new: Results) -> Evidence:
    if old.weight_table.effect is None or new.weight_table.effect is None:
        return "weights"
    return "tested" if old.rates.reasoned and new.rates.reasoned else "effects"


@dataclass(frozen=True)
class Account:
    """One analysis's account of its rows, in one shape whatever the evidence."""

    lines: pd.DataFrame  # line (of the row table), feature, effect, error, and rank or NaN
    ranked: Bools  # (rows,): whether the row's reasons were sought
    freedom: int  # of the errors

    @classmethod
    def of(cls, results: Results, evidence: Evidence, most: int) -> "Account":
        """Read an analysis, keeping at most `most` reasons for a row."""
        table, settings, runs = results.weight_table, results.settings, results.settings.runs
        effect, error, freedom = table.effect, table.effect_error, _MANY_RUNS
        if evidence == "weights":
            effect, error, freedom = table.mean, table.std / runs**0.5, max(1, runs - 1)
        columns = {"feature": table.feature, "effect": effect, "error": error}
        lines = pd.DataFrame({"line": _lines_of(results, table.row), **columns}).fillna(0)
        if evidence == "weights":
            # A few runs can agree by luck, and one row's weights are about equally noisy.
            lines["error"] = lines["error"].clip(lines.groupby("line")["error"].transform("median"))

        ranked, reasons = np.ones(len(results.row_table.row), bool), results.reason_table
        if evidence == "tested" and reasons:
            ranked = np.asarray(results.row_table.basis != "untested")
            ranks = {"line": _lines_of(results, reasons.row), "feature": reasons.feature}
            tested = pd.DataFrame(ranks).assign(rank=reasons.rank)
            lines = lines.merge(tested.astype({"feature": lines["feature"].dtype}), how="left")
        else:
            size = lines["effect"].abs()
            largest = size.groupby(lines["line"]).transform("max")
            size = size.where((size >= settings.negligible * largest) & (size > 0))
            lines["rank"] = size.groupby(lines["line"]).rank(method="first", ascending=False)
        return cls(lines.assign(rank=lines["rank"].where(lines["rank"] <= most)), ranked, freedom)

    def reasons_of(self, lines: Ints) -> list[list[tuple[str, float]]]:
        """For each of these rows, its reasons' features and effects, the main one first."""
        found: dict[int, list[tuple[str, float]]] = {line: [] for line in lines.tolist()}
        own = self.lines[self.lines["line"].isin(found) & self.lines["rank"].notna()]
        for line, feature, effect in own.sort_values("rank")[["line", "feature", "effect"]].values:
            found[line].append((feature, effect))
        return list(found.values())


def compare_reasons(old: Account, new: Account, pairs: Pairs, evidence: Evidence) -> Texts:
    """For each pair: "main" or "other" for the reason that changed, "same", or "" if not compared.

    SHAP's sampling can tip a borderline reason either way, and LIME's can swap any two. So a
    reason counts as changed only where its own effect moved too.
    """
    both = _side_by_side(old.lines, new.lines, pairs.old, pairs.new)
    both = both[both["rank_old"].notna() | both["rank_new"].notna()]
    pair = both["pair"].to_numpy()

    def column(name: str) -> Floats:
        return both[[f"{name}_old", f"{name}_new"]].fillna(0).to_numpy(float).T

    effect, error, rank = column("effect"), column("error"), column("rank")
    change, largest = effect[1] - effect[0], np.zeros(len(pairs))
    np.maximum.at(largest, pair, np.abs(effect).max(axis=0))
    noise = Noise.of((error[0] ** 2, old.freedom), (error[1] ** 2, new.freedom))
    is_sure = discovered(noise.chance_of(change))
    if evidence != "weights":
        # No seed moves an output, so such a row needs no further proof that something changed.
        is_sure |= pairs.differ[pair]
    moved = is_sure & (np.abs(change) >= SMALLEST["effect"] * largest[pair])

    def changed(held: Bools) -> Bools:
        before, after = np.sign(effect) * held
        return np.bincount(pair, moved & (before != after), len(pairs)) > 0

    compared = pairs.same_output & old.ranked[pairs.old] & new.ranked[pairs.new]
    kinds = [~compared, changed(rank == 1), changed(rank > 0)]
    return first_true(kinds, ["", "main", "other"], "same")


def served_reasons(results: Results, lines: Ints, most: int, directed: bool) -> list[Told]:
    """For each of these rows, the first `most` reasons that it was served."""
    table = results.served_reason_table
    assert table is not None
    found: dict[int, Told] = {row: [] for row in results.row_table.row[lines].tolist()}
    for at in np.flatnonzero(table.result != "left_out"):
        if (own := found.get(table.row[at])) is not None and len(own) < most:
            own.append((table.reason[at], table.stated[at] if directed else ""))
    return list(found.values())
