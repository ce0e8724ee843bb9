"""What page one concludes. Its sentences are in templates/words/summary and words/served."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from limereport.common.arrays import Bools
from limereport.render.environment import NEARLY_ALL
from limereport.results.results import Results
from limereport.results.summaries import Finding, Mistake, Rate, Rates
from limereport.results.tables import FALSE_REASONS, QUESTIONS

Answer = Literal["yes", "no", "too_few"]

# From this many rows on, a share near 90% is good to about 6 points, and gets a yes or a no.
_ENOUGH_ROWS = 100
# The findings after which no figure can be taken as it stands, the gravest first.
_OVERRIDING = ("off-manifold", "model-mismatch", "served-mismatch", "other-baseline")
# The cases that come from the figures. Any other withholds them from page one.
_MEASURED = ("yes", "too_few", "sizes_only", "fails", "missing-notice", "inert-reason", *QUESTIONS)


def answer_for(rate: Rate, available: int) -> Answer:
    """Answer one question: "yes" if at least 90% of the rows pass it.

    It is "too_few" if a small sample's interval holds 90%, and at least twice as many rows are
    `available`, so that analysing more would narrow it.
    """
    can_grow = rate.checked < _ENOUGH_ROWS and available >= 2 * rate.checked
    if can_grow and rate.low < NEARLY_ALL < rate.high:
        return "too_few"
    return "yes" if rate.share >= NEARLY_ALL else "no"


@dataclass(frozen=True)
class Count:
    """How many rows had one outcome of an audit, and of how many."""

    outcome: Literal["holds", "false", "incomplete", "undecided", "missing"]
    rows: int
    base: int


class Summary:
    """Page one is about the adverse rows if any were analysed, and else about the random sample."""

    def __init__(self, results: Results) -> None:
        self._results = results
        decision = results.decision
        adverse = decision.sides[0].rates if decision and decision.adverse else None
        self.is_adverse = adverse is not None
        self.rates: Rates = adverse or results.rates
        self.tested = self.rates.quotable.checked
        # The file of templates/words that has the sentences.
        self.topic = "served" if results.served else "summary"

    @cached_property
    def rows(self) -> Bools:
        """Mask of the analysed rows that page one is about.

        An adverse row that was analysed only because it was named does not count.
        """
        table = self._results.row_table
        if not self.is_adverse or table.adverse is None:
            return table.in_sample
        if table.adverse.sum() == self.tested:
            return table.adverse
        return table.adverse & (table.in_sample | ~np.isin(table.row, self._results.settings.row))

    @property
    def available(self) -> int:
        """How many such rows the data has, or the log should have."""
        served, decision = self._results.served, self._results.decision
        if served and not self.is_adverse:
            return served.available_rows
        if served and served.source == "log" and served.notices_due:
            return served.notices_due
        share = decision.sides[0].share.share if decision and self.is_adverse else 1
        return max(self.tested, round(share * self._results.subject.data_rows))

    @property
    def notices(self) -> int:
        """How many rows `notices.csv` has. In a very large table, only the analysed ones."""
        table = self._results.notice_table
        return len(np.unique(table.row)) if table else 0

    @cached_property
    def answers(self) -> dict[str, Answer]:
        """The answer to each of the four questions that could be asked."""
        asked = {question: getattr(self.rates, question) for question in QUESTIONS}
        return {name: answer_for(rate, self.available) for name, rate in asked.items() if rate}

    @property
    def margin(self) -> float:
        """The furthest that a 95% interval of the four questions reaches from its share."""
        rates = [getattr(self.rates, question) for question in self.answers]
        return float(max(max(rate.share - rate.low, rate.high - rate.share) for rate in rates))

    @property
    def worse_elsewhere(self) -> str | None:
        """The first question that gets a yes for the adverse rows, and a no for the others."""
        decision = self._results.decision
        others = decision.sides[1].rates if decision and self.is_adverse else None
        for question, answer in self.answers.items():
            rate = getattr(others, question, None)
            if answer == "yes" and rate and rate.high < NEARLY_ALL:
                return question
        return None

    @cached_property
    def case(self) -> str:
        """Name the headline: a finding's code, the first question that fails, or another state."""
        found = {finding.code for finding in self._results.findings}
        if overriding := [code for code in _OVERRIDING if code in found]:
            return overriding[0]
        return self._of_audit(found) if self._results.served else self._of_lime()

    def _of_lime(self) -> str:
        if not self._results.rates.stable:
            return "no_signal"
        if not self.answers:
            return "not_asked"
        answers = self.answers
        failed = next((question for question in answers if answers[question] == "no"), None)
        earlier = QUESTIONS[: QUESTIONS.index(failed)] if failed else QUESTIONS
        if all(answers.get(question) == "yes" for question in earlier):
            return failed or "yes"
        return {None: "too_few", "right_sizes": "sizes_only"}.get(failed, "fails")

    def _of_audit(self, found: set[str]) -> str:
        if self._results.missing_notice_table:
            return "missing-notice"
        if "upheld" not in self.answers:
            return "undirected"
        if self.answers["upheld"] == "no":
            return "fails"
        return "inert-reason" if "inert-reason" in found else self.answers["upheld"]

    @property
    def is_measured(self) -> bool:
        """Whether the figures can be taken as they stand, so that page one gives them."""
        return self.case in _MEASURED

    @property
    def mistake(self) -> Mistake | None:
        """The commonest mistake, or the commonest false reason if too many rows got one."""
        mistakes = self._results.mistakes
        if self.answers.get("real_reasons") != "yes":
            mistakes = sorted(mistakes, key=lambda mistake: mistake.kind not in FALSE_REASONS)
        return mistakes[0] if mistakes else None

    @cached_property
    def leading_findings(self) -> list[Finding]:
        """The findings that page one spells out: the severe ones, and any that is its answer."""
        findings = self._results.findings
        leading = [f for f in findings if f.severity == "error" or f.code == self.case]
        return sorted(leading, key=lambda finding: finding.code != self.case)

    @property
    def findings_with_steps(self) -> list[Finding]:
        """The leading findings, and any other that must be settled before notices are sent."""
        urgent = [f for f in self.other_findings if f.code == "group-as-reason"]
        return self.leading_findings + (urgent if self.is_measured else [])

    @property
    def severe_findings(self) -> list[Finding]:
        return [finding for finding in self._results.findings if finding.severity == "error"]

    @property
    def other_findings(self) -> list[Finding]:
        return [item for item in self._results.findings if item not in self.leading_findings]

    @cached_property
    def counts(self) -> list[Count]:
        """Count an audit's rows by what they were told. No row is counted twice.

        A log's missing notices are known for every row. So where only a sample was tested, they
        have their own base, and the other counts are of the sampled rows that got a notice.
        """
        table, lines = self._results.row_table, self._results.served_reason_table
        served = self._results.served
        assert served and lines and table.served is not None
        has_false = np.isin(table.row, lines.row[np.isin(lines.result, FALSE_REASONS)])
        outcomes = np.where(
            table.served == "fails", np.where(has_false, "false", "incomplete"), table.served
        )[self.rows]
        due = served.notices_due or self.available
        base = len(outcomes) if len(outcomes) >= due else (outcomes != "missing").sum()
        missing = self._results.missing_notice_table
        counts = [
            Count(outcome, int((outcomes == outcome).sum()), int(base))
            for outcome in ("holds", "false", "incomplete", "undecided")
        ]
        counts.append(Count("missing", len(missing.row) if missing else 0, due))
        may_be_absent = ("undecided",) if self.is_adverse else ("undecided", "missing")
        return [c for c in counts if c.base and (c.rows or c.outcome not in may_be_absent)]
