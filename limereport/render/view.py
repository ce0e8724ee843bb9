"""What the templates see. Each part is worked out once, and only if a section asks for it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from limereport.arrays import known_median
from limereport.render import breakdowns, charts
from limereport.render.cards import Card, Values, build_card, row_record
from limereport.render.charts import Chart
from limereport.render.environment import Templates, Words
from limereport.render.logo import read_logo
from limereport.render.summary import Summary
from limereport.render.text import Amounts
from limereport.results.results import Results
from limereport.results.tables import VERDICTS
from limereport.settings import Document

_GRID_LINES = 15
# From this share on, the rule alone gives a weight, and the row hardly matters.
_DATASET_WIDE = 0.95


class View:
    grid_columns = 8

    def __init__(self, results: Results, document: Document | None = None) -> None:
        self.results = results
        self.document = document or Document()
        self.kind = results.subject.kind
        self.amount = Amounts(
            float(np.median(results.row_table.gap_limit)) / results.settings.max_gap
        )
        self.row_count = len(results.row_table.row)

    def render(self, template: str, medium: str = "screen", **context: Any) -> str:
        return self._templates(medium=medium, **context).render(template)

    def words(self, topic: str) -> Words:
        """The macros of templates/words/TOPIC.html.j2, for the terminal and the charts."""
        return self._unlinked.words(topic)

    @cached_property
    def _unlinked(self) -> Templates:
        return self._templates(medium="text")

    def _templates(self, **context: Any) -> Templates:
        """With the names that every template of the report may use."""
        results, document = self.results, self.document
        terms = Templates(document.templates).words("terms")
        return Templates(
            document.templates,
            view=self,
            results=results,
            document=document,
            settings=results.settings,
            subject=results.subject,
            terms=terms,
            noun=terms.PARTS[self.kind],
            logo=read_logo(document.logo) if document.logo else None,
            **context,
        )

    @property
    def model_name(self) -> str:
        return self.document.model_name or self.results.subject.model_name

    @cached_property
    def sections(self) -> list[str]:
        """Those chosen, less those with nothing to show."""
        results = self.results
        content = {
            "pick": results.featured_rows,
            "shap": results.comparison,
            "diagnosis": results.diagnosis or results.findings,
        }
        return [name for name in dict.fromkeys(self.document.sections) if content.get(name, True)]

    @cached_property
    def summary(self) -> Summary:
        return Summary(self.results, self.words)

    def card(self, row: int) -> Card:
        return build_card(self.results, row, self.words("card"))

    def row(self, row: int) -> Values:
        return row_record(self.results, row)

    def width_of(self, numbers: Iterable[str]) -> float:
        """In em, of a table's column with its padding and a short heading."""
        return 1 + 0.62 * max(6, *map(len, numbers))

    @cached_property
    def row_width(self) -> float:
        return 0.66 * max(4, len(str(self.results.row_table.row.max())))

    @cached_property
    def amount_width(self) -> float:
        """Of a column of values in the output's units."""
        rows, weights = self.results.row_table, self.results.weight_table
        columns = [rows.prediction, rows.local_prediction, rows.local_gap]
        columns += [weights.mean_abs, weights.contribution, weights.shap]
        largest = max(np.nanmax(np.abs(column), initial=0) for column in columns)
        # A small value is the longer one where it has an exponent.
        return self.width_of(self.amount.signed(largest * part) for part in (1, 1e-5 / 3))

    def median(self, column: str) -> float | None:
        return known_median(getattr(self.results.row_table, column))

    @cached_property
    def verdict_counts(self) -> dict[str, int]:
        counts = {name: int((self.results.row_table.verdict == name).sum()) for name in VERDICTS}
        always = ("reliable", "low_fidelity", "large_gap", "unstable")
        return {name: rows for name, rows in counts.items() if rows or name in always}

    @property
    def weights_are_dataset_wide(self) -> bool:
        return (self.results.rule_share or 0) > _DATASET_WIDE

    @cached_property
    def weights_are_restated(self) -> bool:
        """A word's or region's weight is on SHAP's scale as it is."""
        weights = self.results.weight_table
        return bool((weights.contribution != weights.mean).any())

    @cached_property
    def inflated_rows(self) -> int:
        """Rows that pass on lime's own score and fail on fresh samples."""
        rows, limit = self.results.row_table, self.results.settings.min_fidelity
        return int(((rows.fidelity >= limit) & (rows.heldout_fidelity < limit)).sum())

    @cached_property
    def grid_lines(self) -> list[int]:
        """Of the pick's components: each pick's most important additions, taken in turns."""
        picks = self.results.pick.rows[: self.grid_columns] if self.results.pick else []
        turns = sorted((turn, new) for pick in picks for turn, new in enumerate(pick.adds))
        shown = {new for _, new in turns[:_GRID_LINES]}
        return [new for pick in picks for new in pick.adds if new in shown]

    @cached_property
    def features_by_stability(self) -> breakdowns.Listing:
        return breakdowns.features_by_stability(self.results)

    @cached_property
    def features_by_agreement(self) -> breakdowns.Listing:
        return breakdowns.features_by_agreement(self.results)

    @cached_property
    def worst_disagreements(self) -> list[Values]:
        return breakdowns.worst_disagreements(self.results)

    @cached_property
    def causes(self) -> breakdowns.Causes:
        return breakdowns.count_causes(self.results)

    @cached_property
    def check_charts(self) -> list[Chart]:
        return charts.check_histograms(self.results, self.words("charts"))

    @cached_property
    def coverage_chart(self) -> Chart | None:
        return (
            charts.coverage_curve(self.results.pick, self.words("charts"))
            if self.results.pick
            else None
        )

    @cached_property
    def difference_chart(self) -> Chart:
        return charts.difference_histogram(self.results, self.words("charts"))

    @cached_property
    def kernel_chart(self) -> Chart | None:
        return (
            charts.kernel_trade_off(self.results.diagnosis, self.words("charts"))
            if self.results.diagnosis
            else None
        )
