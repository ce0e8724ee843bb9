"""A finding's message, worded from its facts by its template in templates/findings."""

from pathlib import Path
from typing import NamedTuple

from limereport.render.environment import render_template
from limereport.render.labels import Labels
from limereport.render.text import clip, plain
from limereport.results.results import AnyResults, Results
from limereport.results.summaries import Finding


class Wording(NamedTuple):
    """What was found, and what to do about it. A template puts `<hr>` between the two."""

    found: str
    step: str

    @property
    def message(self) -> str:
        return f"{self.found} {self.step}".strip()


def word_finding(finding: Finding, results: Results, overrides: Path | None = None) -> Wording:
    """Word a finding with the dictionary's labels. Results of format 1 hold only a message."""
    if not finding.facts:
        return Wording(finding.message, "")
    labels = Labels(results)
    html = render_template(
        f"findings/{finding.code}.html.j2",
        overrides,
        facts=finding.facts,
        results=results,
        labels=labels,
        label=labels.column,
        level=labels.value,
        quoted=lambda column: f"“{clip(labels.column(column), 40)}”",
    )
    found, _, step = html.partition("<hr>")
    return Wording(plain(found), plain(step))


def with_messages(results: AnyResults) -> AnyResults:
    """Store each finding's message. Call it after redaction, which may have changed the facts."""
    findings = [
        finding.model_copy(update={"message": word_finding(finding, results).message})
        for finding in results.findings
    ]
    return results.model_copy(update={"findings": findings})
