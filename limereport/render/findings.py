"""A finding's message, worded from its facts by its template in templates/findings."""

from pathlib import Path
from typing import TypeVar

from limereport.render.environment import render_template
from limereport.render.labels import Labels
from limereport.render.text import clip, plain
from limereport.results.results import Results
from limereport.results.summaries import Finding

AnyResults = TypeVar("AnyResults", bound=Results)


def message(finding: Finding, results: Results, overrides: Path | None = None) -> str:
    """With the labels of the results' dictionary. Results of format 1 hold only the message."""
    if not finding.facts:
        return finding.message
    labels = Labels(results)
    html = render_template(
        f"findings/{finding.code}.html.j2",
        overrides,
        facts=finding.facts,
        results=results,
        label=labels.column,
        level=labels.value,
        quoted=lambda column: f"“{clip(labels.column(column), 40)}”",
    )
    return plain(html)


def with_messages(results: AnyResults) -> AnyResults:
    """To be called after redaction, which may have changed the facts."""
    findings = [f.model_copy(update={"message": message(f, results)}) for f in results.findings]
    return results.model_copy(update={"findings": findings})
