"""Tests served reasons: are they true, do they move the output, and is a larger one missing?"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limereport.arrays import Bools, Floats, Ints, Texts, at_least, first_true, ratio
from limereport.checks.reasons import counted, find_reasons, worth_settling
from limereport.checks.verdicts import NEAR_EFFECT, NEAR_EXPECTED, within
from limereport.explain.claims import Claims
from limereport.explain.effects import Effects
from limereport.explain.moves import INERT, Moves
from limereport.explain.shapley import Shapley
from limereport.results.tables import FAULTS, STANDARD_ERRORS
from limereport.settings import Settings

# A reason's share of the row's largest weight may be this many times its share of the effects.
_OVERSTATED = 10
# A reason that was left out must be larger by this factor, so that a near tie is no fault.
_CLEARLY_LARGER = 1.25
# From this share on, explanations are taken to list one direction on purpose.
_ONE_SIDED = 0.95


@dataclass(frozen=True)
class Audit:
    claims: Claims
    moves: Moves
    result: Texts  # (lines,): one of `results.tables.SERVED_RESULTS`
    upheld: Ints  # (lines,): the position of its status in ("none", "direction", "size")
    left_out: Bools  # (rows, units)
    lacks_notice: Bools  # (rows,): the adverse rows that were given no reason

    def rows_with(self, *results: str) -> Bools:
        found = np.array(self.left_out.any(axis=1) & ("left_out" in results))
        found[self.claims.reasons.row[np.isin(self.result, results)]] = True
        return found

    @cached_property
    def outcome(self) -> Texts:
        """(rows,). A row that was given no reason at all has none that holds."""
        doubtful = self.rows_with("undecided") | ~self.rows_with("holds")
        faults = [self.lacks_notice, self.rows_with(*FAULTS), doubtful]
        return first_true(faults, ["missing", "fails", "undecided"], "holds")

    @property
    def upheld_by_slot(self) -> Ints:
        """(rows, slots): `upheld`, where the runs keep each reason and with its sign there."""
        served, members = self.claims.reasons, self.claims.members
        sign = np.where(served.weight < 0, -1, np.where(np.isnan(served.weight), served.stated, 1))
        most = self.upheld if self.claims.sized else np.minimum(self.upheld, 1)
        upheld = np.zeros((len(self.left_out), _slots(self.claims) + 1), int)
        upheld[served.row, leading_slots(members)[served.unit]] = most * np.where(sign, sign, 1)
        return upheld[:, :-1]

    @property
    def way_by_slot(self) -> Floats:
        """(rows, slots): the way in which each is said to push, alone or under a code, or 0."""
        served, effect, slots = self.claims.reasons, self.moves.effect, _slots(self.claims)
        said, line = np.zeros(effect.shape), (served.row, served.unit)
        way = np.where(served.stated == 0, np.sign(effect[line]), served.stated)
        said[line] = way * (self.result != "minor")
        return np.asarray(np.sign(said[:, :slots] + said[:, slots:-1] @ self.claims.members))


def leading_slots(members: Bools) -> Ints:
    """(units,): each slot itself, each code's first, and -1."""
    return np.array([*range(members.shape[1]), *members.argmax(axis=1), -1])


def audit(
    claims: Claims,
    moves: Moves,
    shapley: Shapley | None,
    adverse: Ints,
    settings: Settings,
    discredited: bool = False,
) -> Audit:
    """SHAP may contradict a reason, and is never enough to uphold one."""
    served, count = claims.reasons, len(adverse)
    row, line = served.row, (served.row, served.unit)
    by_unit = _by_unit(shapley, claims.members)
    shap = np.zeros(moves.effect.shape)
    if by_unit:
        shap[by_unit.rows] = by_unit.values * by_unit.settled

    def largest(values: Floats) -> Floats:
        """(lines,): of the row's lines."""
        most = np.zeros(count)
        np.maximum.at(most, row, values)
        return most[row]

    # Two redundant causes do nothing alone, and SHAP sees that they are not idle.
    idle = moves.inert & (np.abs(shap) <= INERT * np.abs(shap).max(axis=1, keepdims=True))
    effect, attributed = moves.effect[line], shap[line]
    way = np.where(served.stated == 0, np.sign(effect), served.stated)
    upwards, downwards = (np.maximum(side * moves.effect, 0).max(axis=1)[row] for side in (1, -1))
    top = np.where(effect > 0, upwards, downwards)
    decided = np.abs(effect) > np.maximum(STANDARD_ERRORS * moves.error[line], INERT * top)
    decided &= effect * attributed >= 0
    tested = _tested(
        moves, by_unit, adverse, np.arange(moves.effect.shape[1]) < _slots(claims), settings
    )
    inert = idle[line] & ~tested[line]
    agrees = (decided | tested[line]) & ~inert & (way * effect > 0)

    size = np.nan_to_num(np.abs(served.contribution))
    share = ratio(size, largest(size), 1.0)
    counts = at_least(share, settings.negligible)
    chosen = counts | ~served.in_tail
    never_moves = idle.all(axis=0)[served.unit]
    credited = np.maximum(np.abs(effect), np.abs(attributed))
    overstated = (size > 0) & (share * largest(np.abs(effect)) > _OVERSTATED * credited)
    result = first_true(
        [
            served.untrue,
            inert & (counts | (chosen & never_moves)),
            agrees & counts & overstated,
            agrees & (not discredited),
            ~counts,
            decided & ~agrees,
            served.in_tail,
        ],
        ["untrue", "inert", "overstated", "holds", "minor", "opposite", "minor"],
        "undecided",
    )

    holds = result == "holds"
    near = within(NEAR_EXPECTED, served.contribution, effect)
    near |= within(NEAR_EXPECTED, served.contribution, attributed)
    near &= within(NEAR_EFFECT, served.contribution, effect)

    direction = np.where(adverse == 0, _listed_direction(row[counts], way[counts], count), adverse)
    missing = _tested(moves, by_unit, direction, _units_in_use(claims), settings)
    missing &= ~_cited(claims, chosen, count)
    rivals = counts & (way * direction[row] >= 0)
    for values in (moves.effect, shap):
        bar = _weakest(np.abs(values[line]), row, rivals & holds, rivals, count)
        missing &= counted(values, direction) >= _CLEARLY_LARGER * bar[:, None]
    if claims.form == "ranks" and not settings.adverse:
        # A ranked reason states no direction, so it may be one that helped the person.
        result[holds], holds = "undecided", np.zeros_like(holds)
    upheld = holds.astype(np.int8) + (holds & near)
    lacks_notice = (adverse != 0) & ~np.isin(np.arange(count), row)
    missing &= ~lacks_notice[:, None] & (not discredited)
    return Audit(claims, moves, result, upheld, missing, lacks_notice)


def _slots(claims: Claims) -> int:
    return int(claims.members.shape[1])


def _by_unit(shapley: Shapley | None, members: Bools) -> Shapley | None:
    """A code is credited with the sum of its slots' values."""
    if shapley is None:
        return None

    def with_codes(values: Floats) -> Floats:
        return np.hstack([values, values @ members.T, np.zeros((len(values), 1))])

    error = np.sqrt(with_codes(shapley.error**2))
    return replace(shapley, values=with_codes(shapley.values), error=error)


def _tested(
    moves: Moves, shapley: Shapley | None, direction: Ints, among: Bools, settings: Settings
) -> Bools:
    """(rows, units): the tested reasons `among` some units. Without SHAP, the largest effects."""
    effects = Effects(np.empty(0), moves.effect * among, moves.error)
    found = worth_settling(effects, direction, settings)
    if shapley:
        own = replace(shapley, values=shapley.values * among)
        found[own.rows] = find_reasons(effects, own, direction, settings).tested[own.rows]
    return found


def _units_in_use(claims: Claims) -> Bools:
    """(units,): what could have been served. A slot that has a code is served by that code."""
    return np.hstack([~claims.members.any(axis=0), np.ones(len(claims.codes), bool), False])


def _cited(claims: Claims, lines: Bools, rows: int) -> Bools:
    """(rows, units). Naming one of a code's slots names the code."""
    slots = _slots(claims)
    cited = np.zeros((rows, slots + len(claims.codes) + 1), bool)
    cited[claims.reasons.row[lines], claims.reasons.unit[lines]] = True
    cited[:, slots:-1] |= cited[:, :slots] @ claims.members.T
    return cited


def _listed_direction(row: Ints, way: Floats, rows: int) -> Ints:
    """(rows,): each row's one direction where the explanations keep to one, and otherwise 0."""
    total, lines = np.bincount(row, way, rows), np.bincount(row, np.abs(way), rows)
    alike = np.abs(total[lines > 1]) == lines[lines > 1]
    in_each_row = alike.sum() >= _ONE_SIDED * max(len(alike), 1)
    in_all_rows = max((way > 0).sum(), (way < 0).sum()) >= _ONE_SIDED * lines.sum()
    return np.asarray(np.sign(total).astype(int) * (in_each_row or in_all_rows))


def _weakest(sizes: Floats, row: Ints, holding: Bools, served: Bools, rows: int) -> Floats:
    """(rows,): the smallest of the reasons that hold or, if none does, the largest one served."""
    smallest, largest = np.full(rows, np.inf), np.zeros(rows)
    np.minimum.at(smallest, row[holding], sizes[holding])
    np.maximum.at(largest, row[served], sizes[served])
    return np.asarray(np.minimum(smallest, largest))
