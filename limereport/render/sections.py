"""What the report's sections show, worked out from the results. Their words are in templates."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limereport.common.arrays import Bools, known_median
from limereport.render.cards import Values, records
from limereport.render.environment import FEWEST_FOR_PERCENT, NEARLY_ALL
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.results import Results
from limereport.results.summaries import Band, Component, Rates
from limereport.results.tables import CHECKS, DISPUTED, FAULTS, QUESTIONS

# A table names this many rows or rules as examples. The CSV files have them all.
_EXAMPLES = 3
# An audit lists this many of the reasons that are at fault, which fills a quarter of a page.
_MOST_FAULTY_REASONS = 10
# A cause is named when it accounts for more than this share of what LIME's formula misses.
_MAIN_CAUSE = 0.5


class Breakdown:
    """The four questions, by side of the cut-off, band of the output and --group."""

    def __init__(self, results: Results) -> None:
        self._results = results
        sides = results.decision.sides if results.decision else []
        # Page one is about the adverse side, so that has its line however few rows are on it.
        fewest = 1 if results.settings.adverse else FEWEST_ROWS_SHOWN
        is_shown = all(side.rates and side.rates.quotable.checked >= fewest for side in sides)
        self.sides = sides if is_shown else []
        # Bands of a handful of rows would differ from each other mostly by luck.
        sizes = [band.rates.quotable.checked for band in results.bands]
        self.bands = results.bands if sizes[1:] and min(sizes) >= FEWEST_FOR_PERCENT else []
        self.cohorts = results.cohorts

    @cached_property
    def questions(self) -> list[str]:
        """The table's columns: the questions that some row fails. With none, it is left out."""
        lines = [line.rates for part in (self.sides, self.bands, self.cohorts) for line in part]
        return [name for name in QUESTIONS if any(_some_fail(rates, name) for rates in lines)]

    @property
    def worst_band(self) -> tuple[Band, str] | None:
        """The band that is furthest below the other rows, and the question on which it is."""
        overall = self._results.rates
        gaps = [
            (getattr(overall, name).share - getattr(band.rates, name).share, band, name)
            for band in self.bands
            for name in self.questions
            if name in band.lagging
        ]
        return max(gaps, key=lambda gap: gap[0])[1:] if gaps else None


def _some_fail(rates: Rates | None, name: str) -> bool:
    rate = getattr(rates, name, None)
    return bool(rate and rate.passed < rate.checked)


@dataclass(frozen=True)
class Stability:
    """The three checks of each row, with the causes of failure that are worth acting on."""

    results: Results
    rates: Rates  # of the rows that page one is about

    @property
    def checks(self) -> list[str]:
        """The checks that could be made."""
        return [check for check in CHECKS if getattr(self.rates, check)]

    @property
    def worst_rows(self) -> list[Values]:
        """The lines of `rows.csv` of the least reliable rows."""
        table, worst = self.results.row_table, self.results.least_reliable_rows[:_EXAMPLES]
        return [records(table, table.row == row)[0] for row in worst]

    @property
    def samples_needed(self) -> float | None:
        """The median number of samples that would settle an unstable row, if too many are so."""
        return self._median("samples_needed") if self._often_fails("stable") else None

    @property
    def misfit_cause(self) -> str | None:
        """What mainly keeps LIME's formula from fitting, if it fits too seldom."""
        causes = ("interactions", "shape", "dropped") if self._often_fails("faithful") else ()
        shares = {cause: self._median(f"unexplained_{cause}") or 0 for cause in causes}
        return next((cause for cause, share in shares.items() if share > _MAIN_CAUSE), None)

    @property
    def segmentation_change(self) -> float | None:
        """The share of a median picture's weight that moves when it is cut into other regions."""
        return self._median("segmentation_change")

    def _often_fails(self, check: str) -> bool:
        rate = getattr(self.rates, check)
        return bool(rate and rate.share < NEARLY_ALL)

    def _median(self, column: str) -> float | None:
        values = getattr(self.results.row_table, column)
        return None if values is None else known_median(values)


@dataclass(frozen=True)
class Faults:
    """An audit's faults, by the reason concerned."""

    kinds: list[str]  # those of `FAULTS` that the lines have
    lines: list[tuple[str, int, Counter[str]]]  # a reason, how often it was given, and its results


def count_faults(results: Results, rows: Bools) -> Faults:
    """Count the faults in some of the analysed rows. The reason with the most comes first."""
    table = results.served_reason_table
    assert table is not None
    counted = np.isin(table.row, results.row_table.row[rows])
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for reason, result in zip(table.reason[counted], table.result[counted], strict=True):
        tallies[reason][result] += 1
    faults = Counter({name: sum(tally[kind] for kind in FAULTS) for name, tally in tallies.items()})
    lines = [
        (name, tallies[name].total() - tallies[name]["left_out"], tallies[name])
        for name, count in faults.most_common(_MOST_FAULTY_REASONS)
        if count
    ]
    return Faults([kind for kind in FAULTS if any(line[2][kind] for line in lines)], lines)


def uncovered_rules(results: Results) -> list[Component]:
    """Return the main rules that no pick covers, less those so rare that they describe a person."""
    rules, uncovered = results.weight_table.rule, results.pick.uncovered if results.pick else []
    common = [item for item in uncovered if (rules == item.label).sum() >= FEWEST_ROWS_SHOWN]
    return common[:_EXAMPLES]


def worst_disagreements(results: Results) -> list[Values]:
    """Return the weights on which LIME and SHAP are furthest apart: one for a row or a feature."""
    table = results.weight_table
    is_disputed = np.isin(table.agreement, DISPUTED)
    worst: dict[str, Values] = {}
    for row in results.comparison.worst_rows if results.comparison else []:
        weight = max(
            records(table, is_disputed & (table.row == row)),
            key=lambda w: (w["agreement"] == "opposite", abs(w["contribution"] - w["shap"])),
        )
        worst.setdefault(weight["feature"], weight)
    return list(worst.values())[:_EXAMPLES]
