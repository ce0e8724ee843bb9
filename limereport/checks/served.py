"""Puts served reasons to the four questions, against the baseline that they seem to have."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limereport.checks.evidence import Evidence
from limereport.checks.questions import Answers, Listed, ask_questions
from limereport.common.arrays import Bools, Floats, Ints, Texts, at_least, first_true
from limereport.explain.claims import Claims
from limereport.options.settings import Settings

# From this share on, explanations are taken to list one direction on purpose.
_ONE_SIDED = 0.95
# Another baseline fits a log if this share of the rows then pass a question, and this many more
# than before. A smaller gain could be luck, since several baselines are tried.
_FITS, _CLEAR_GAIN = 0.8, 0.1


@dataclass(frozen=True)
class Audit:
    """The test of served reasons against one baseline."""

    claims: Claims
    evidence: Evidence
    answers: Answers
    lacks_notice: Bools  # (rows,): the adverse rows that were given no reason

    @cached_property
    def outcome(self) -> Texts:
        """(rows,): missing, fails, holds or undecided."""
        answers = self.answers
        fails = (answers.upheld == 0) | (answers.main_reason == 0)
        fails |= answers.rows_with("untrue", "inert")
        conditions = [self.lacks_notice, fails, answers.upheld == 1]
        return first_true(conditions, ["missing", "fails", "holds"], "undecided")

    @property
    def status(self) -> Ints:
        """(lines,): 0 if a reason was not upheld, 1 if its direction was, and 2 if its size too."""
        is_real = np.isin(self.answers.result, ["holds", "misordered"])
        return np.asarray(is_real.astype(np.int8) + (is_real & self.answers.has_right_size))

    @property
    def signed_status(self) -> Ints:
        """(rows, slots): each reason's `status`, with the sign that its weight has in the runs."""
        served = self.claims.reasons
        sign = np.where(served.weight < 0, -1, np.where(np.isnan(served.weight), served.stated, 1))
        status = self.status if self.claims.sized else np.minimum(self.status, 1)
        by_slot = np.zeros((len(self.lacks_notice), len(self.evidence.leader) + 1), int)
        by_slot[served.row, served.slot] = status * np.where(sign, sign, 1)
        return by_slot[:, :-1]

    @property
    def stated_way(self) -> Floats:
        """(rows, slots): 1 or -1, the way in which each slot is said to push, or 0."""
        served, answers = self.claims.reasons, self.answers
        way = np.where(served.stated == 0, np.sign(answers.effect), served.stated)
        by_slot = np.zeros((len(self.lacks_notice), len(self.evidence.leader) + 1))
        by_slot[served.row, served.slot] = way * (answers.result != "minor")
        return by_slot[:, :-1]

    def pass_share(self, question: str) -> float:
        """Return the share of the rows with a reason that pass a question."""
        passes = self.answers.by_question[question][~self.lacks_notice]
        return float((passes == 1).sum() / max(1, (~np.isnan(passes)).sum()))


def audit(
    claims: Claims, evidence: Evidence, adverse: Ints, settings: Settings, discredited: bool = False
) -> Audit:
    """Test each row's served reasons. A missing notice fails every question."""
    served, count = claims.reasons, len(adverse)
    effect = np.append(evidence.effects.effect, np.zeros((count, 1)), axis=1)
    pushed = np.sign(effect[served.row, evidence.leaders_of(served.slot)]).astype(int)
    direction = _listed_direction(served.row, np.where(served.stated, served.stated, pushed), count)
    direction = np.where(adverse == 0, direction, adverse)
    listed = _as_listed(claims, direction, settings)
    answers = ask_questions(listed, evidence, direction, settings, claims.covered)
    has_reason = np.bincount(served.row, minlength=count) > 0
    lacks_notice = (adverse != 0) & ~has_reason
    is_asked = np.where(has_reason | lacks_notice, 1, np.nan)
    changed = {name: answer * is_asked for name, answer in answers.by_question.items()}
    result = answers.result
    # A ranked reason with no --adverse states no direction, so it may be one that helped.
    is_undirected = claims.form == "ranks" and not settings.adverse
    if is_undirected:
        changed |= dict.fromkeys(["real_reasons", "upheld"], np.full(count, np.nan))
    if is_undirected or discredited:
        result = np.where(result == "holds", "undecided", result)
    left_out = answers.left_out & has_reason[:, None]
    answers = replace(answers, result=result, left_out=left_out, **changed)  # type: ignore[arg-type]
    return Audit(claims, evidence, answers.failing(lacks_notice | discredited), lacks_notice)


def best_fitting(given: Audit, others: Mapping[str, Audit]) -> str | None:
    """Return which of the audits against other baselines fits the log clearly better, if any."""

    def gain(name: str) -> float:
        shares = [
            (others[name].pass_share(q), given.pass_share(q)) for q in ("upheld", "right_sizes")
        ]
        fits = any(new >= max(_FITS, old + _CLEAR_GAIN) for new, old in shares)
        return fits * sum(new - old for new, old in shares)

    best = max(others, key=gain, default=None)
    return best if best and gain(best) >= _CLEAR_GAIN else None


def _as_listed(claims: Claims, direction: Ints, settings: Settings) -> Listed:
    """Return the lines to test. Of more than --reasons weights, choose as for our own LIME."""
    served, count = claims.reasons, len(direction)
    row, size = served.row, served.size
    pushes = served.stated * direction[row] >= 0
    largest = np.zeros(count)
    np.maximum.at(largest, row[pushes], np.nan_to_num(size[pushes]))
    is_eligible = pushes & at_least(size, settings.negligible * largest[row])
    earlier: Ints = np.cumsum(is_eligible) - is_eligible
    place: Ints = earlier - earlier[np.searchsorted(row, row)]
    is_short = np.bincount(row, minlength=count)[row] <= settings.reasons
    return Listed(
        row=row,
        slot=served.slot,
        whole_group=served.whole_group,
        untrue=served.untrue,
        size=size,
        contribution=served.contribution,
        stated=served.stated,
        is_reason=np.isnan(size) | is_short | (is_eligible & (place < settings.reasons)),
    )


def _listed_direction(row: Ints, way: Ints, rows: int) -> Ints:
    """(rows,): each row's one direction where the explanations keep to one, and otherwise 0."""
    total, lines = np.bincount(row, way, rows), np.bincount(row, np.abs(way), rows)
    alike = np.abs(total[lines > 1]) == lines[lines > 1]
    in_each_row = alike.sum() >= _ONE_SIDED * max(len(alike), 1)
    in_all_rows = max((way > 0).sum(), (way < 0).sum()) >= _ONE_SIDED * lines.sum()
    return np.asarray(np.sign(total).astype(int) * (in_each_row or in_all_rows))
