"""The one test of an explanation, for a run of our own LIME and for served reasons alike.

It asks four questions of the reasons that an explanation lists for a row:

1. Do they include the main reason? A column counts for its group.
2. Are they all real? None is untrue, opposite, inert or overstated.
3. Are they also complete and in order?
4. Are their sizes right too?
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from limereport.checks.evidence import INERT, Evidence
from limereport.checks.stability import Stability
from limereport.checks.verdicts import NEAR_EFFECT, NEAR_EXPECTED, within
from limereport.common.arrays import (
    Bools,
    Floats,
    Ints,
    Texts,
    at_least,
    first_true,
    not_negligible,
    ranks,
    ratio,
)
from limereport.options.settings import Settings
from limereport.reasons.finder import marked, rank_reasons, sizes_towards
from limereport.results.tables import FALSE_REASONS, QUESTIONS, STANDARD_ERRORS
from limereport.spaces.base import Space

# A reason is overstated if its share of the row's largest weight is this many times its share of
# the largest effect. A first reason then has a negligible effect.
_OVERSTATED = 10
# A reason that was left out or listed late must be larger by this factor, in both its effect and
# its SHAP value, so that a near tie is no fault.
_CLEARLY_LARGER = 1.25


@dataclass(frozen=True)
class Listed:
    """What explanations list: a line for each row and reason, by row and then by rank."""

    row: Ints
    slot: Ints  # -1 for something that the model does not read
    whole_group: Bools  # whether it cites the slot's group, as a reason code does
    untrue: Bools  # whether it states a value that its row does not have
    size: Floats  # that it is ranked by: its weight or, among slopes, its contribution; or NaN
    contribution: Floats  # on the scale of an effect
    stated: Ints  # 1 or -1, the way in which it is said to push the output, or 0 if none is
    is_reason: Bools  # False for the minor lines of an explanation that lists many features

    @classmethod
    def from_weights(
        cls,
        weights: Floats,
        contribution_per_weight: Floats,
        is_slope: Bools,
        adverse: Ints,
        settings: Settings,
    ) -> Self:
        """List the reasons that a team would take from one run's (rows, slots) weights.

        They are the largest that are not negligible, and on an adverse row only those that push
        that way. Slopes cannot be ranked as they are, so all the weights of a row that has any are
        first turned into contributions.
        """
        contribution = weights * contribution_per_weight
        signed = np.where(is_slope.any(axis=1, keepdims=True), contribution, weights)
        sizes = sizes_towards(signed, adverse)
        sizes *= not_negligible(sizes, settings.negligible)
        rank = ranks(sizes)
        row, slot = np.nonzero((rank < settings.reasons) & (sizes > 0))
        order = np.lexsort((rank[row, slot], row))
        line, no = (row[order], slot[order]), np.zeros(len(row), bool)
        stated = np.sign(signed[line]).astype(int)
        return cls(*line, no, no, sizes[line], contribution[line], stated, ~no)


@dataclass(frozen=True)
class Answers:
    """What the test found. An answer is 1 for yes, 0 for no, and NaN where it cannot be told."""

    listed: Listed
    result: Texts  # (lines,): one of `results.tables.SERVED_RESULTS`
    effect: Floats  # (lines,): that the line was held to
    error: Floats
    has_right_size: Bools  # (lines,)
    left_out: Bools  # (rows, slots): the tested reasons that should have been listed
    main_reason: Floats  # (rows,)
    real_reasons: Floats
    upheld: Floats
    right_sizes: Floats

    @property
    def by_question(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in QUESTIONS}

    def failing(self, rows: Bools) -> Self:
        """Return these answers, with no to every question that was asked of these rows."""
        changed: dict[str, Any] = {
            name: np.where(rows, answer * 0, answer) for name, answer in self.by_question.items()
        }
        return replace(self, left_out=self.left_out & ~rows[:, None], **changed)

    def rows_with(self, *results: str) -> Bools:
        """(rows,): where some line has one of these results."""
        found = np.array(self.left_out.any(axis=1) & ("left_out" in results))
        found[self.listed.row[np.isin(self.result, results)]] = True
        return found


@dataclass(frozen=True)
class _Reading:
    """The evidence on each line, for its column alone or for its whole group."""

    effect: Floats
    error: Floats
    shap: Floats
    settled_shap: Floats
    inert: Bools

    @classmethod
    def of(cls, evidence: Evidence, effect: Floats, error: Floats, row: Ints, slot: Ints) -> Self:
        settled = evidence.settled_shap
        # Two redundant causes do nothing alone, but SHAP sees that they are not idle.
        is_idle = np.abs(settled) <= INERT * np.abs(settled).max(axis=1, keepdims=True)
        effect, error, shap, settled = (
            part[row, slot] * (slot >= 0) for part in (effect, error, evidence.shap, settled)
        )
        return cls(effect, error, shap, settled, (evidence.inert & is_idle)[row, slot] | (slot < 0))

    def where(self, condition: Bools, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(np.where(condition, *pair) for pair in pairs))


def ask_questions(
    listed: Listed,
    evidence: Evidence,
    direction: Ints,
    settings: Settings,
    covered: Bools | None = None,
) -> Answers:
    """Test each row's list. `direction` is the way in which its reasons should push, or 0.

    `covered` marks the (rows, slots) that a listed reason code stands for, beside its own slot.
    """
    effects, grouped, count = evidence.effects, evidence.by_group, len(direction)
    row, leader = listed.row, evidence.leaders_of(listed.slot)
    tested = rank_reasons(effects, direction, settings)
    is_tested = marked(tested, len(evidence.leader))

    column = _Reading.of(evidence, effects.column_effect, effects.column_error, row, listed.slot)
    group = _Reading.of(grouped, effects.effect, effects.error, row, leader)
    way = np.where(listed.stated == 0, np.sign(group.effect), listed.stated)
    # A column is real if it pushes as was said, alone or with its group. It cannot borrow its
    # group's effect if the model ignores it.
    is_ignored = column.inert & (leader != listed.slot)
    is_alone = ~listed.whole_group & ((way * column.effect > way * group.effect) | is_ignored)
    found = column.where(is_alone, group)
    is_a_reason = is_tested[row, leader] & (leader >= 0) & ~(is_alone & is_ignored)
    result = _line_results(listed, found, way, is_a_reason, evidence, settings)

    is_sound = listed.is_reason & ~np.isin(result, FALSE_REASONS)
    smaller = column.where(~listed.whole_group & (abs(column.effect) < abs(group.effect)), group)
    result[_is_late(listed, found, smaller, leader) & (result == "holds")] = "misordered"

    cited, named = np.zeros((2, count, len(evidence.leader) + 1), bool)
    cited[row[listed.is_reason], leader[listed.is_reason]] = True
    if covered is not None:
        cited[:, :-1] |= evidence.summed(covered * 1.0) > 0
    right_way = is_sound & (way * group.effect >= 0)
    named[row[right_way], leader[right_way]] = True
    main = _main_reasons(grouped, tested, direction)
    has_main: Bools = ((main & named[:, :-1]).sum(axis=1) > 0) | (main.sum(axis=1) == 0)

    left_out = is_tested & ~cited[:, :-1]
    rivals = listed.is_reason & (way * direction[row] >= 0)
    for listed_values, values in ((found.effect, effects.effect), (found.shap, grouped.shap)):
        bar = _weakest(np.abs(listed_values), row, rivals & is_sound, rivals, count)
        left_out &= sizes_towards(values, direction) >= _CLEARLY_LARGER * bar[:, None]
    left_out |= main & marked(tested[:, :1], main.shape[1]) & ~cited[:, :-1] & ~has_main[:, None]

    def in_no_line(lines: Bools) -> Bools:
        return np.asarray(np.bincount(row[lines], minlength=count) == 0)

    real = in_no_line(np.isin(result, FALSE_REASONS))
    upheld = has_main & real & in_no_line(result == "misordered") & ~left_out.any(axis=1)
    has_right_size = _has_right_size(listed, column, group, leader, len(evidence.leader))
    sized = upheld & in_no_line(listed.is_reason & ~has_right_size)
    has_sizes = not len(row) or not np.isnan(listed.size).all()
    # A weight is shown beside the effect that it seems to mean: its column's, or its group's.
    errors = [np.abs(listed.contribution - reading.effect) for reading in (column, found)]
    means_column = ~listed.whole_group & (errors[0] < errors[1]) & (way * column.effect > 0)
    found = column.where(means_column, found)
    return Answers(
        listed=listed,
        result=result,
        effect=found.effect,
        error=found.error,
        has_right_size=has_right_size,
        left_out=left_out,
        main_reason=has_main * 1.0,
        real_reasons=real * 1.0,
        upheld=upheld * 1.0,
        right_sizes=sized * (1.0 if has_sizes else np.nan),
    )


def ask_of_lime(
    weights: Floats, space: Space, evidence: Evidence, discredited: bool = False
) -> Answers:
    """Test one run for each row of a space, given all its (rows, runs, slots) weights."""
    run = run_of_rows(space.rows.numbers, weights.shape[1])
    single, adverse = weights[np.arange(len(run)), run], space.rows.adverse
    listed = Listed.from_weights(
        single, space.contribution_per_weight, space.is_slope, adverse, space.settings
    )
    answers = ask_questions(listed, evidence, adverse, space.settings)
    return answers.failing(np.full(len(run), discredited))


def judge_each_weight(stability: Stability, space: Space, evidence: Evidence) -> Texts:
    """(rows, slots): one of `results.tables.WEIGHT_TESTS` for each mean weight, either way."""
    settings = space.settings.model_copy(update={"reasons": space.slots, "negligible": 0})
    weights, either_way = stability.mean * stability.matters, space.rows.adverse * 0
    listed = Listed.from_weights(
        weights, space.contribution_per_weight, space.is_slope, either_way, settings
    )
    result = ask_questions(listed, evidence, either_way, space.settings).result
    renamed = {"holds": "real", "misordered": "real", "minor": "undecided"}
    tests = first_true([stability.matters], ["undecided"], "")
    tests[listed.row, listed.slot] = [renamed.get(name, name) for name in result]
    tests[stability.matters & ~stability.settled] = "unstable"
    return tests


def run_of_rows(numbers: Ints, runs: int) -> Ints:
    """Return the run that is tested for each row. Rows take turns, so that every run counts."""
    return numbers % runs


def _line_results(
    listed: Listed,
    found: _Reading,
    way: Floats,
    is_tested: Bools,
    evidence: Evidence,
    settings: Settings,
) -> Texts:
    """Judge each line by itself. SHAP may excuse a line, but is never enough to uphold one."""
    row, effect = listed.row, evidence.effects.effect
    # The row's largest effect, in whichever directions its reasons are listed.
    top = np.zeros(len(row))
    for side in (1, -1):
        is_listed = np.isin(row, row[listed.is_reason & (way == side)]) | (way == side)
        top = np.maximum(top, is_listed * np.maximum(side * effect, 0).max(axis=1)[row])
    is_decided = np.abs(found.effect) > np.maximum(STANDARD_ERRORS * found.error, INERT * top)
    is_decided &= found.effect * found.settled_shap >= 0
    agrees = (is_decided | is_tested) & (way * found.effect > 0)

    at_most = np.maximum(np.abs(found.effect) + STANDARD_ERRORS * found.error, np.abs(found.shap))
    is_inert = found.inert & ~is_tested
    largest = np.zeros(len(effect))
    np.maximum.at(largest, row[listed.is_reason], np.nan_to_num(listed.size[listed.is_reason]))
    share = ratio(listed.size, largest[row], 1.0)
    # A weight that is said to be negligible claims next to nothing, unless it cites a feature that
    # the model never uses.
    counts = listed.is_reason & (np.isnan(share) | at_least(share, settings.negligible))
    # A ranked reason claims no size, but it does claim to have some effect.
    claimed = np.where(np.isnan(listed.size), INERT, share / _OVERSTATED) * top
    never_used = np.append(evidence.inert.all(axis=0), True)[listed.slot]
    return first_true(
        [
            listed.untrue,
            is_inert & (counts | (listed.is_reason & never_used)),
            counts & is_decided & ~agrees,
            counts & (claimed > at_most) & ~is_tested,
            agrees & ~is_inert,
            ~counts,
        ],
        ["untrue", "inert", "opposite", "overstated", "holds", "minor"],
        "undecided",
    )


def _is_late(listed: Listed, found: _Reading, smaller: _Reading, leader: Ints) -> Bools:
    """Tell which reasons are clearly larger than the one that their row lists first."""
    reasons = np.flatnonzero(listed.is_reason)
    first = np.arange(len(listed.row))
    first[reasons] = reasons[np.searchsorted(listed.row[reasons], listed.row[reasons])]
    is_larger = np.abs(smaller.effect) > _CLEARLY_LARGER * np.abs(found.effect[first])
    is_larger &= np.abs(smaller.shap) >= _CLEARLY_LARGER * np.abs(found.shap[first])
    return np.asarray(is_larger & (leader != leader[first]))


def _main_reasons(grouped: Evidence, tested: Ints, direction: Ints) -> Bools:
    """(rows, slots): each row's first reason, and any that its error cannot tell from it.

    Where no single reason moves the output, SHAP's largest value stands in.
    """
    effects, first = grouped.effects, tested[:, :1]
    sizes, slots = sizes_towards(effects.effect, direction), len(grouped.leader)
    top, top_error = (np.take_along_axis(part, first, axis=1) for part in (sizes, effects.error))
    margin = np.hypot(effects.error, top_error) + 1e-5 * top
    shap = sizes_towards(grouped.settled_shap, direction)
    by_shap = (shap > 0) & (shap >= shap.max(axis=1, keepdims=True) / _CLEARLY_LARGER)
    is_tied = marked(tested, slots) & (sizes >= top - margin)
    return np.asarray(np.where(first < 0, by_shap, is_tied))


def _weakest(sizes: Floats, row: Ints, sound: Bools, listed: Bools, rows: int) -> Floats:
    """(rows,): the smallest of the sound reasons or, if none is, the largest one listed."""
    smallest, largest = np.full(rows, np.inf), np.zeros(rows)
    np.minimum.at(smallest, row[sound], sizes[sound])
    np.maximum.at(largest, row[listed], sizes[listed])
    return np.asarray(np.minimum(smallest, largest))


def _has_right_size(
    listed: Listed, column: _Reading, group: _Reading, leader: Ints, slots: int
) -> Bools:
    """Compare each contribution with its column, and those of a group's lines with the group."""
    _, same_group = np.unique(listed.row * (slots + 1) + leader, return_inverse=True)
    together = np.bincount(same_group, listed.contribution).astype(float)[same_group]

    def is_near(said: Floats, found: _Reading) -> Bools:
        near = within(NEAR_EXPECTED, said, found.effect) | within(NEAR_EXPECTED, said, found.shap)
        return near & within(NEAR_EFFECT, said, found.effect) & (said * found.effect > 0)

    return (is_near(listed.contribution, column) & ~listed.whole_group) | is_near(together, group)
