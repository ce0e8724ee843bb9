"""What page one concludes. Its sentences are in templates/words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from limereport.render.environment import MOST, NEARLY_ALL, SOME, Words
from limereport.results.results import Results
from limereport.results.summaries import Band, DecisionSide, Finding, Rate, Rates

Answer = Literal["yes", "mostly", "in_part", "mostly_not", "hardly_ever", "no", "too_few"]
# An interval this wide, with a half inside it, leaves the answer open.
_TOO_WIDE = 0.4


def answer_for(sized: Rate, quotable: Rate) -> Answer:
    """The strongest word that holds at the unfavourable end of the intervals."""
    if sized.low >= MOST:
        return "yes" if sized.low >= NEARLY_ALL else "mostly"
    if quotable.high < SOME:
        return "hardly_ever" if quotable.passed else "no"
    if quotable.high < MOST:
        return "mostly_not"
    is_open = quotable.low < MOST and quotable.high - quotable.low > _TOO_WIDE
    return "too_few" if is_open else "in_part"


@dataclass(frozen=True)
class Summary:
    results: Results
    words: Callable[[str], Words]

    @property
    def topic(self) -> str:
        """The file of templates/words that has its sentences."""
        return "served" if self.results.served else "summary"

    @property
    def has_answers(self) -> bool:
        """Whether there is anything to say of where the explanations fail."""
        results = self.results
        return bool(results.served or results.rates.stable) and not results.discredited

    @cached_property
    def rates(self) -> Rates:
        """Over all rows. Format 1 stored no rate for sizes, so the reliable rows bound it."""
        rates, table = self.results.rates, self.results.weight_table
        if rates.sized or not rates.reliable:
            return rates
        passed, reliable = len(np.unique(table.row[table.status == "size"])), rates.reliable
        low = max(0, reliable.low - (reliable.passed - passed) / reliable.checked)
        sized = Rate(passed=passed, checked=reliable.checked, low=low, high=reliable.high)
        return rates.model_copy(update={"sized": sized})

    @cached_property
    def adverse_side(self) -> DecisionSide | None:
        """Page one leads with it, if the user named it and some analysed row is on it."""
        decision = self.results.decision
        named = decision and decision.adverse and decision.sides[0].rates
        return decision.sides[0] if decision and named else None

    @property
    def leading_rates(self) -> Rates:
        return (self.adverse_side.rates if self.adverse_side else None) or self.rates

    @property
    def answer(self) -> Answer:
        rates = self.leading_rates
        if rates.upheld:
            return answer_for(rates.upheld, rates.upheld)
        return answer_for(rates.sized or rates.quotable, rates.quotable)

    @property
    def commonest_failure(self) -> str | None:
        """The verdict, among the rows that page one leads with."""
        rows = self.results.row_table
        verdicts = rows.verdict[rows.adverse if self.adverse_side else rows.in_sample]
        names, counts = np.unique(verdicts[verdicts != "reliable"].astype(str), return_counts=True)
        return str(names[counts.argmax()]) if len(names) else None

    @cached_property
    def lagging_bands(self) -> list[tuple[Band, str]]:
        """The bands that the overall figure hides, worst first, with the rate that shows it."""
        found = []
        for band in self.results.bands:
            gaps = {
                name: getattr(self.rates, name).share - getattr(band.rates, name).share
                for name in ("quotable", "sized", "reliable", "reasoned")
                if name in band.lagging
            }
            if gaps:
                found.append((max(gaps.values()), band, max(gaps, key=gaps.__getitem__)))
        return [(band, name) for _, band, name in sorted(found, key=lambda own: -own[0])]

    @property
    def severe_findings(self) -> list[Finding]:
        return [own for own in self.results.findings if own.severity == "error"]

    @property
    def is_undermined(self) -> bool:
        """Whether a severe finding doubts the analysis itself. A reason's fault is its answer."""
        return any(own.code.endswith("-mismatch") for own in self.severe_findings)

    @property
    def other_findings(self) -> list[Finding]:
        return [own for own in self.results.findings if own.severity != "error"]

    @property
    def cohort_gap(self) -> Finding | None:
        """Page one spells this finding out, as part of where LIME fails."""
        return next((own for own in self.results.findings if own.code == "cohort-gap"), None)

    @property
    def lagging_side(self) -> DecisionSide | None:
        """The side of the cut-off whose interval for quoting lies wholly below the other's."""
        sides = self.results.decision.sides if self.results.decision else []
        rated = [(own.rates.quotable, own) for own in sides if own.rates]
        best = max((rate.low for rate, _ in rated), default=0)
        return next((own for rate, own in rated if rate.high < best), None)

    @property
    def supported_share(self) -> float:
        """Of the main weights, those that enough samples inform."""
        table = self.results.weight_table
        return float(table.supported[table.main].mean()) if table.main.any() else 1.0

    @property
    def headline(self) -> str:
        return self.words(self.topic).say("headline")

    @property
    def conclusion(self) -> str:
        return self.words(self.topic).say("conclusion")

    @property
    def steps(self) -> list[str]:
        return self.words(self.topic).say_each("steps")
