"""What changed between two analyses, told apart from what another seed would change."""

import numpy as np
import pandas as pd

from limereport.arrays import Bools, Floats, first_true
from limereport.checks.rates import Z_95, Noise, rate
from limereport.diff import comparability
from limereport.diff.pairing import Pairing, pair_up
from limereport.diff.shifts import Changes, Reason, RowChanges, Shift
from limereport.results.results import Results
from limereport.results.summaries import Rates

# The chance of a false alarm in each of the three comparisons: rates, importance and rows.
FALSE_ALARM = 0.01
# Of the largest importance. An exact fit has no noise, and would show every rounding error.
SMALLEST_CHANGE = 0.02
# With fewer, the spread between rows is not known well enough to allow for.
FEWEST_UNPAIRED_ROWS = 20
_EXAMPLES = 6
_ZERO_IF_ABSENT = ("mean", "std", "top_k_share")
_KINDS = ("dropped", "added", "reversed")


def compare_results(old: Results, new: Results) -> Changes:
    if obstacles := comparability.against_all(old, new):
        return Changes(old, new, obstacles, [], [], None, None)
    against_rates = comparability.against_rates(old, new)
    against_weights = comparability.against_weights(old, new)
    pairing = pair_up(old, new)
    importance = rows = None
    if not against_weights:
        importance, rows = _importance(old, new, pairing), _rows(old, new, pairing)
    return Changes(
        old=old,
        new=new,
        obstacles=list(dict.fromkeys(against_rates + against_weights)),
        cautions=comparability.cautions(old, new),
        rates=_rates(old, new, pairing, tested=not against_rates),
        importance=importance,
        rows=rows,
    )


def _rates(old: Results, new: Results, pairing: Pairing, tested: bool) -> list[Shift]:
    shifts = []
    for (name, first), (_, second) in zip(old.rates, new.rates, strict=True):
        margin = None
        if tested and first and second:
            noise = _noise_of_rate(name, old, new, pairing, rises=second.share > first.share)
            margin = float(noise.margin(FALSE_ALARM / len(Rates.model_fields)))
        shifts.append(Shift(name, first and first.share, second and second.share, margin))
    # The stored results do not say how far these two move with the seed.
    coverage = (r.pick.coverage if r.pick else None for r in (old, new))
    agreement = (r.comparison.share("agrees") if r.comparison else None for r in (old, new))
    return [*shifts, Shift("coverage", *coverage), Shift("shap", *agreement)]


def _noise_of_rate(name: str, old: Results, new: Results, pairing: Pairing, rises: bool) -> Noise:
    parts, pulls = [], []
    for results, upward in ((old, rises), (new, not rises)):
        outcomes = _outcomes(results, name)
        stored = getattr(results.rates, name)
        rows_alone = rate(outcomes) or stored
        # The runs' part is what widened the stored interval, on the side that faces the other.
        wide, narrow = ((r.high if upward else r.low) - r.share for r in (stored, rows_alone))
        # It came from a jackknife over at most ten groups of runs.
        parts.append((max(0, wide**2 - narrow**2) / Z_95**2, min(results.settings.runs, 10) - 1))
        pulls.append(np.nan_to_num(outcomes - stored.share) / stored.checked)
    # The rows' part cancels where a row is in both and has one outcome. It is never under a row.
    first, second = pulls
    variance = first @ first + second @ second + len(first) ** -2 + len(second) ** -2
    variance -= 2 * first[pairing.old_lines] @ second[pairing.new_lines]
    return Noise.of(*parts, (variance, len(first) + len(second) - 1))


def _outcomes(results: Results, name: str) -> Floats:
    """For each row, 1 if it passed, 0 if it failed and NaN if it was not checked."""
    rows, weights = results.row_table, results.weight_table
    if name == "reliable":
        return np.asarray(rows.verdict == "reliable", float)
    if name == "quotable":
        return np.isin(rows.row, weights.row[weights.status != "none"]).astype(float)
    column = getattr(rows, name)
    return np.where(column == "not_checked", np.nan, column == "passed")


def _importance(old: Results, new: Results, pairing: Pairing) -> list[Shift]:
    """Each feature's mean |weight| over the rows, as in the report."""
    counts = len(old.row_table.row), len(new.row_table.row)

    def total(frame: pd.DataFrame, values: "pd.Series[float]") -> Floats:
        return np.bincount(frame["code"], values.fillna(0), len(pairing.features)).astype(float)

    sides = list(zip((pairing.old, pairing.new), counts, strict=True))
    before, after = means = [total(frame, frame["mean_abs"]) / count for frame, count in sides]
    # Rows share their perturbations, so their errors are added and not averaged away.
    parts = [
        ((total(frame, frame["std"]) / count) ** 2 / r.settings.runs, r.settings.runs - 1)
        for (frame, count), r in zip(sides, (old, new), strict=True)
    ]
    common = len(pairing.old_lines)
    same_rows = common == max(counts)
    if not same_rows:
        # The error of two samples of rows, less what cancels because they overlap.
        both = pairing.side_by_side()
        x, y = both["mean_abs_old"], both["mean_abs_new"]
        shared = total(both, x * y) - after * total(both, x) - before * total(both, y)
        variance = -2 * (shared + common * before * after) / (counts[0] * counts[1])
        for (frame, count), mean in zip(sides, means, strict=True):
            variance += (total(frame, frame["mean_abs"] ** 2) / count - mean**2) / count
        freedom = max(1, min(counts) - 1)
        parts.append((np.maximum(variance, 0) * (1 + 1 / freedom), freedom))

    larger = np.maximum(before, after)
    margin = Noise.of(*parts).margin(FALSE_ALARM / max(1, len(larger)))
    margin = np.maximum(margin, SMALLEST_CHANGE * larger.max(initial=0))
    tested = same_rows or min(counts) >= FEWEST_UNPAIRED_ROWS
    shifts = [
        Shift(pairing.features[at], before[at], after[at], margin[at] if tested else None)
        for at in np.argsort(-larger, kind="stable")
        if larger[at]
    ]
    return sorted(shifts, key=lambda shift: -abs(shift.change or 0) if shift.real else 0)


def _rows(old: Results, new: Results, pairing: Pairing) -> RowChanges:
    before, after = old.row_table, new.row_table
    first, second = pairing.old_lines, pairing.new_lines
    decisions = None
    if before.predicted is not None and after.predicted is not None:
        decisions = int((before.predicted[first] != after.predicted[second]).sum())
    pairing = pairing.keeping(np.flatnonzero(before.explained[first] == after.explained[second]))

    reasons = _changed_reasons(old, new, pairing)
    by_feature = reasons.groupby(["feature", "kind"]).size().unstack(fill_value=0)
    by_feature = by_feature.reindex(columns=_KINDS, fill_value=0)
    by_feature = by_feature.iloc[np.argsort(-by_feature.sum(axis=1).to_numpy(), kind="stable")]
    sizes = reasons.groupby("pair")["size"].sum().sort_values(ascending=False, kind="stable")
    examples = {}
    for pair in sizes.index[:_EXAMPLES]:
        own = reasons.loc[reasons["pair"] == pair, ["feature", "kind", "mean_old", "mean_new"]]
        rows = int(before.row[pairing.old_lines[pair]]), int(after.row[pairing.new_lines[pair]])
        examples[rows] = [Reason(*line) for line in own.itertuples(index=False)]
    return RowChanges(
        common=len(first),
        decisions=decisions,
        compared=len(pairing.old_lines),
        changed=len(sizes),
        by_feature={
            name: dict(zip(_KINDS, rows, strict=True)) for name, *rows in by_feature.itertuples()
        },
        examples=examples,
    )


def _changed_reasons(old: Results, new: Results, pairing: Pairing) -> pd.DataFrame:
    """A line for each row and feature, the largest change first.

    A feature must be firmly among the main ones on one side, and firmly out of them or of the
    other sign on the other side. Its weight must also move by more than noise.
    """
    both = pairing.side_by_side()
    both = both[both["main_old"].eq(True) | both["main_new"].eq(True)]
    both = both.fillna({f"{name}_{side}": 0 for name in _ZERO_IF_ABSENT for side in ("old", "new")})
    firm = old.settings.min_top_k_share

    def standing(side: str) -> tuple[Bools, Bools]:
        share = both[f"top_k_share_{side}"]
        inside = both[f"main_{side}"].eq(True) & (share >= firm)
        outside = both[f"negligible_{side}"].eq(True) | (1 - share >= firm)
        return inside.to_numpy(), (outside & ~both[f"main_{side}"].eq(True)).to_numpy()

    (was_in, was_out), (is_in, is_out) = standing("old"), standing("new")
    before, after = both["mean_old"].to_numpy(float), both["mean_new"].to_numpy(float)
    turns = was_in & is_in & (np.sign(before) != np.sign(after))
    kind = first_true([was_in & is_out, was_out & is_in, turns], _KINDS, "")
    noise = Noise.of(
        *(
            (both[f"std_{side}"].to_numpy(float) ** 2 / r.settings.runs, r.settings.runs - 1)
            for side, r in (("old", old), ("new", new))
        )
    )
    both = both.assign(kind=kind, size=np.abs(after - before))
    largest = (
        both[["mean_old", "mean_new"]].abs().max(axis=1).groupby(both["pair"]).transform("max")
    )
    real = _discoveries(noise.chance_of(after - before)) & (kind != "")
    found: pd.DataFrame = both[real & (both["size"] >= old.settings.negligible * largest)]
    found = found.assign(feature=pairing.features[found["code"].to_numpy()])
    return found.sort_values("size", ascending=False, kind="stable")


def _discoveries(chances: Floats) -> Bools:
    """Benjamini and Hochberg's rule. With no real change it finds any at the FALSE_ALARM rate."""
    ordered = np.sort(chances)
    small = ordered[ordered * len(ordered) <= FALSE_ALARM * np.arange(1, len(ordered) + 1)]
    return np.asarray(chances <= small.max(initial=-1))
