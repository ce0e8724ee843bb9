"""What the templates see. Each part is worked out once, and only if a section asks for it."""

import shlex
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from limereport.render import breakdowns, charts, findings
from limereport.render.cards import Card, Values, build_cards, records
from limereport.render.drivers import MOST_CHARTED, RankedFeature, ranked_features
from limereport.render.environment import Templates, Words
from limereport.render.groups import GroupColumn, group_columns
from limereport.render.labels import Labels
from limereport.render.listing import Listing
from limereport.render.logo import read_logo
from limereport.render.plot import Plot
from limereport.render.summary import Summary
from limereport.render.text import Amounts, shares
from limereport.results.results import Results
from limereport.results.summaries import Band, Component, Finding, Remedy
from limereport.results.tables import AGREEMENTS, VERDICTS
from limereport.settings import Document, Settings

_GRID_LINES, _MOST_REMEDIES = 10, 6
_FEWEST_FOR_BANDS = 50
# From this share on, the rule alone gives a weight, and the row hardly matters.
_DATASET_WIDE = 0.95


class View:
    grid_columns = 8

    def __init__(self, results: Results, document: Document | None = None) -> None:
        self.results = results
        self.document = document or Document()
        self.labels = Labels(results)
        self.amount, self.effect_amount = self.labels.amount, self.labels.effect_amount
        self.row_count = len(results.row_table.row)
        self.drawn = results.row_table.in_sample
        self.drawn_count = int(self.drawn.sum())
        self._environments: dict[str, Templates] = {}

    def render(self, template: str, medium: str = "screen", **context: Any) -> str:
        """`medium` is screen, print, fragment, rows (for rows.html) or text (with no links)."""
        return self._templates(medium).render(template, **context)

    def words(self, topic: str) -> Words:
        """The macros of templates/words/TOPIC.html.j2, for the terminal and the charts."""
        return self._templates("text").words(topic)

    def _templates(self, medium: str) -> Templates:
        """With the names that every template of the report may use."""
        if medium not in self._environments:
            results, document = self.results, self.document
            terms = Templates(document.templates).words("terms")
            self._environments[medium] = Templates(
                document.templates,
                view=self,
                results=results,
                document=document,
                settings=results.settings,
                subject=results.subject,
                labels=self.labels,
                terms=terms,
                noun=terms.PARTS[results.subject.kind],
                logo=read_logo(document.logo) if document.logo else None,
                medium=medium,
                option_words=Settings.words_for,
            )
        return self._environments[medium]

    @property
    def model_name(self) -> str:
        return self.document.model_name or self.results.subject.model_name

    @property
    def title(self) -> str:
        served, title = self.results.served, self.document.title
        is_default = title == Document.model_fields["title"].default
        return self.words("terms").SERVED_TITLES[served.source] if served and is_default else title

    @cached_property
    def sections(self) -> list[str]:
        """The sections that were chosen, less those with nothing to show."""
        results = self.results
        # Of a model that hides from LIME, these sections would show only the decoy.
        credible = not results.discredited
        content = {
            "drivers": credible and (self.ranking or self.group_columns),
            "reasons": credible and (results.served or results.rates.reasoned),
            "stability": not results.served or results.rates.stable,
            "pick": credible and not results.served and results.featured_rows,
            "shap": credible and not results.served and results.comparison,
            "diagnosis": results.diagnosis or results.findings,
        }
        chosen = list(dict.fromkeys(self.document.sections))
        if results.served and tuple(chosen) == Document.model_fields["sections"].default:
            chosen.sort(key=lambda name: name not in ("summary", "reasons"))
        return [name for name in chosen if content.get(name, True)]

    @cached_property
    def summary(self) -> Summary:
        return Summary(self.results, self.words)

    @cached_property
    def card_rows(self) -> dict[str, list[int]]:
        """The rows whose cards each section holds. No row has two."""
        results = self.results
        picks = results.featured_rows if "pick" in self.sections else []
        named = [row for row in dict.fromkeys(results.settings.row) if row not in picks]
        if "reasons" not in self.sections:
            own = {"stability": named, "pick": picks}
        else:
            examples = source.example_rows if (source := results.served or results.decision) else []
            leading = [row for row in dict.fromkeys([*named, *examples]) if row not in picks]
            own = {"reasons": leading, "pick": picks}
        return {section: own[section] for section in self.sections if own.get(section)}

    @cached_property
    def cards(self) -> dict[int, Card]:
        """The cards that the report shows, by row."""
        return self._build_cards([row for rows in self.card_rows.values() for row in rows])

    def card(self, row: int) -> Card:
        return self.cards.get(row) or self._build_cards([row])[row]

    def _build_cards(self, rows: list[int]) -> dict[int, Card]:
        return build_cards(self.results, rows, self.labels, self.amount, self.words("card"))

    @cached_property
    def example_card(self) -> Card | None:
        """A card with a tested reason for page one to quote, of an adverse row if there is one."""
        cards = [card for card in self.cards.values() if card.facts["basis"] == "tested"]
        cards = [card for card in cards if not card.joint]
        cards = [card for card in cards if card.facts["adverse"]] or cards
        # The middle one is likelier to be typical than one with an extreme output.
        cards.sort(key=lambda card: card.facts["prediction"])
        return cards[len(cards) // 2] if cards else None

    @cached_property
    def listing(self) -> Listing:
        return Listing(self.results, [*self.results.settings.row, *self.cards], self._build_cards)

    @property
    def command(self) -> str | None:
        """The command that repeats the analysis. There is none unless every input was a file."""
        subject, provenance = self.results.subject, self.results.provenance
        inputs = {"model", "data", *(["train"] if subject.train_name else [])}
        are_files = inputs <= provenance.sha256.keys() and not provenance.in_memory
        return provenance.command if are_files else None

    @property
    def rerun_command(self) -> str | None:
        """The command with the recommended settings, and the options that these documents have."""
        diagnosis, words = self.results.diagnosis, []
        if not (diagnosis and diagnosis.recommended_command and self.command):
            return None
        for name, value in self.document:
            if value != Document.model_fields[name].default:
                joined = ",".join(value) if name in ("format", "sections") else value
                words += Settings.words_for(name, value.name if isinstance(value, Path) else joined)
        command = f"{diagnosis.recommended_command} {shlex.join(words)}".rstrip()
        return None if self.results.discredited else command

    def message(self, finding: Finding) -> str:
        return findings.message(finding, self.results, self.document.templates)

    def row(self, row: int) -> Values:
        return records(self.results.row_table, self.results.row_table.row == row)[0]

    @cached_property
    def amount_width(self) -> float:
        """The width, in em, of a table's column of values in the output's units."""
        rows, weights = self.results.row_table, self.results.weight_table
        columns = [rows.prediction, rows.local_prediction, weights.contribution, weights.shap]
        largest = max(np.nanmax(np.abs(column), initial=0) for column in columns)
        # A small value is the longer one where it has an exponent.
        lengths = [len(self.amount(-largest * part)) for part in (1, 1e-3 / 3)]
        return 1 + 0.62 * max(6, *lengths)

    @property
    def bands(self) -> list[Band]:
        """There are none for a few rows, where they would show only chance."""
        bands = self.results.bands
        return bands if len(bands) > 1 and self.drawn_count >= _FEWEST_FOR_BANDS else []

    def median(self, column: str) -> float | None:
        return breakdowns.median_of(self.results, column)

    @cached_property
    def verdict_counts(self) -> dict[str, int]:
        counts = Counter(self.results.row_table.verdict[self.drawn])
        always = ("reliable", "low_fidelity", "large_gap", "unstable")
        return {name: counts[name] for name in VERDICTS if counts[name] or name in always}

    @cached_property
    def basis_counts(self) -> Counter[str]:
        basis = self.results.row_table.basis
        return Counter([] if basis is None else basis[self.drawn])

    @cached_property
    def reasons_by_lime(self) -> Counter[str]:
        """How many tested reasons LIME found, missed and reversed."""
        table, drawn = self.results.reason_table, self.results.row_table.row[self.drawn]
        return Counter(
            [] if not table or table.lime is None else table.lime[np.isin(table.row, drawn)]
        )

    @property
    def weights_are_dataset_wide(self) -> bool:
        return (self.results.rule_share or 0) > _DATASET_WIDE

    @cached_property
    def inflated_rows(self) -> int:
        """Rows that pass on lime's own score and fail on fresh samples."""
        rows, limit = self.results.row_table, self.results.settings.min_fidelity
        return int(((rows.fidelity >= limit) & (rows.heldout_fidelity < limit) & self.drawn).sum())

    @cached_property
    def grid_lines(self) -> list[int]:
        """Of the pick's components: each pick's most important additions, taken in turns."""
        picks = self.results.pick.rows[: self.grid_columns] if self.results.pick else []
        turns = sorted((turn, new) for pick in picks for turn, new in enumerate(pick.adds))
        shown = {new for _, new in turns[:_GRID_LINES]}
        return [new for pick in picks for new in pick.adds if new in shown]

    @property
    def uncovered(self) -> list[Component]:
        return breakdowns.common_uncovered(self.results)

    @cached_property
    def group_columns(self) -> list[GroupColumn]:
        return group_columns(self.results)

    @cached_property
    def ranking(self) -> list[RankedFeature]:
        return ranked_features(self.results, self.labels)

    @property
    def ranking_amount(self) -> Amounts:
        middle = self.ranking[len(self.ranking) // 2]
        return self.effect_amount.resolving(middle.driver.importance)

    @cached_property
    def agreement_shares(self) -> dict[str, str]:
        counts = self.results.comparison.counts if self.results.comparison else {}
        return dict(
            zip(AGREEMENTS, shares([counts.get(kind, 0) for kind in AGREEMENTS], 1), strict=True)
        )

    @cached_property
    def worst_disagreements(self) -> list[Values]:
        return breakdowns.worst_disagreements(self.results)

    @cached_property
    def remedies(self) -> list[Remedy]:
        """The user's own settings, then those tried again, then the others that uphold most."""
        diagnosis = self.results.diagnosis
        assert diagnosis is not None
        own, *others = diagnosis.remedies
        chosen = diagnosis.tried_again.changes if diagnosis.tried_again else None
        others.sort(
            key=lambda r: (r.changes != chosen, -(r.directions_upheld or 0) - (r.sizes_upheld or 0))
        )
        return [own, *others[:_MOST_REMEDIES]]

    @cached_property
    def causes(self) -> breakdowns.Causes:
        return breakdowns.count_causes(self.results)

    @cached_property
    def effect_charts(self) -> list[Plot]:
        curved = [feature for feature in self.ranking if feature.shape][:MOST_CHARTED]
        words = self.words("charts")
        return [charts.effect_curve(feature, self.effect_amount, words) for feature in curved]

    @cached_property
    def check_charts(self) -> list[Plot]:
        return charts.check_histograms(self.results, self.words("charts"))

    @cached_property
    def coverage_chart(self) -> Plot | None:
        pick = self.results.pick
        return charts.coverage_curve(pick, self.words("charts")) if pick else None

    @cached_property
    def difference_chart(self) -> Plot:
        return charts.difference_histogram(self.results, self.words("charts"))

    @cached_property
    def kernel_chart(self) -> Plot | None:
        diagnosis = self.results.diagnosis
        return charts.kernel_trade_off(diagnosis, self.words("charts")) if diagnosis else None
