"""What the templates see. Each part is worked out once, and only if a section asks for it."""

import shlex
from functools import cached_property
from pathlib import Path
from typing import Any

from limereport.options.settings import Document, Settings
from limereport.render import charts
from limereport.render.cards import Card, Values, build_cards
from limereport.render.drivers import MOST_CHARTED, RankedFeature, ranked_features
from limereport.render.environment import Templates, Words
from limereport.render.findings import Wording, word_finding
from limereport.render.groups import GroupColumn, group_columns
from limereport.render.labels import Labels
from limereport.render.listing import Listing
from limereport.render.logo import read_logo
from limereport.render.plot import Plot
from limereport.render.remedies import advice_of
from limereport.render.sections import (
    Breakdown,
    Faults,
    Stability,
    count_faults,
    uncovered_rules,
    worst_disagreements,
)
from limereport.render.summary import Summary
from limereport.render.text import Amounts
from limereport.results.results import Results
from limereport.results.summaries import Component, Finding

# A card takes a third of a page, so a section shows this many as examples. rows.html has the rest.
_MOST_EXAMPLES = 3


class View:
    """One set of results as a document: its sections, its cards, and what each section shows."""

    def __init__(self, results: Results, document: Document | None = None) -> None:
        self.results = results
        self.document = document or Document()
        self.labels = Labels(results)
        self.amount, self.effect_amount = self.labels.amount, self.labels.effect_amount
        self.row_count = len(results.row_table.row)
        self.drawn_count = int(results.row_table.in_sample.sum())
        self.summary = Summary(results)
        self.breakdown = Breakdown(results)
        self.stability = Stability(results, self.summary.rates)
        self.advice = advice_of(results)
        self._environments: dict[str, Templates] = {}

    def render(self, template: str, medium: str = "screen", **context: Any) -> str:
        """Render a template for a `medium`: screen, print, fragment, rows or text (no links)."""
        return self._templates(medium).render(template, **context)

    def words(self, topic: str) -> Words:
        """Return the macros of templates/words/TOPIC.html.j2, for the terminal and the charts."""
        return self._templates("text").words(topic)

    def _templates(self, medium: str) -> Templates:
        """Return the templates for a medium, with the names that all of them may use."""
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
        """The title that was given or, by default, the question that page one answers."""
        served, title = self.results.served, self.document.title
        is_default = title == Document.model_fields["title"].default
        return self.words("terms").SERVED_TITLES[served.source] if served and is_default else title

    @property
    def headline(self) -> str:
        """Page one's answer, as plain text."""
        return self.words(self.summary.topic).say("headline")

    @cached_property
    def sections(self) -> list[str]:
        """The sections that were chosen, less those with nothing to show."""
        results = self.results
        # Of a model that hides from LIME, most sections would show only the decoy.
        is_credible = not results.discredited
        is_our_lime = is_credible and not results.served
        has_audit = self.summary.is_measured or results.settings.row
        has_content = {
            "drivers": is_credible and (self.ranking or self.group_columns),
            "reasons": is_credible and (has_audit if results.served else results.rates.reasoned),
            "stability": is_credible and (results.rates.stable or self.stability.checks),
            "pick": is_our_lime and results.featured_rows,
            "shap": is_our_lime and results.comparison,
            "diagnosis": self.diagnoses_lime or self.listed_findings,
            "evidence": is_credible,
        }
        chosen = list(dict.fromkeys(self.document.sections))
        if results.served and tuple(chosen) == Document.model_fields["sections"].default:
            chosen.sort(key=lambda name: name not in ("summary", "reasons"))
        return [name for name in chosen if has_content.get(name, True)]

    @property
    def diagnoses_lime(self) -> bool:
        """Whether there is something to say of where our own LIME fails, or of other settings."""
        results = self.results
        has_content = self.breakdown.questions or results.diagnosis
        return bool(has_content) and self.summary.is_measured and not results.served

    @property
    def listed_findings(self) -> list[Finding]:
        """The findings that page one does not spell out."""
        has_page_one = "summary" in self.document.sections
        return self.summary.other_findings if has_page_one else self.results.findings

    @cached_property
    def card_rows(self) -> dict[str, list[int]]:
        """The rows whose cards each section holds. No row has two."""
        picks = self.results.featured_rows if "pick" in self.sections else []
        picks = picks[:_MOST_EXAMPLES] if "rows" in self.document.format else picks
        named = list(self.results.settings.row)
        section = "reasons" if "reasons" in self.sections else "stability"
        rows = named + self._example_rows() if section == "reasons" else named
        held = {section: [row for row in dict.fromkeys(rows) if row not in picks], "pick": picks}
        return {name: held[name] for name in self.sections if held.get(name)}

    def _example_rows(self) -> list[int]:
        """Return an audit's rows with the commonest faults, or else one typical adverse row."""
        results = self.results
        if results.served:
            return results.served.example_rows[:_MOST_EXAMPLES] if self.summary.is_measured else []
        rows = results.decision.example_rows if results.decision else []
        return [rows[len(rows) // 2]] if rows and not results.settings.row else []

    @cached_property
    def cards(self) -> dict[int, Card]:
        """The cards that the report shows, by row."""
        return self._build_cards([row for rows in self.card_rows.values() for row in rows])

    def card(self, row: int) -> Card:
        return self.cards.get(row) or self._build_cards([row])[row]

    def _build_cards(self, rows: list[int]) -> dict[int, Card]:
        return build_cards(self.results, rows, self.labels, self.words("card"))

    @cached_property
    def listing(self) -> Listing:
        """What rows.html lists. The named rows and the picks are sure to have cards there."""
        results = self.results
        named = [*results.settings.row, *self.cards, *results.featured_rows]
        return Listing(results, named, self._build_cards)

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

    def wording(self, finding: Finding) -> Wording:
        return word_finding(finding, self.results, self.document.templates)

    @cached_property
    def faults(self) -> Faults:
        return count_faults(self.results, self.summary.rows)

    @property
    def uncovered_rules(self) -> list[Component]:
        return uncovered_rules(self.results)

    @cached_property
    def worst_disagreements(self) -> list[Values]:
        return worst_disagreements(self.results)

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
    def effect_charts(self) -> list[Plot]:
        curved = [feature for feature in self.ranking if feature.shape][:MOST_CHARTED]
        words = self.words("charts")
        return [charts.effect_curve(feature, self.effect_amount, words) for feature in curved]
