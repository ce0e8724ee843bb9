"""A finding's message, worded from its facts by its template in templates/findings."""

from pathlib import Path

from limereport.render.environment import render_template
from limereport.render.labels import Labels
from limereport.render.text import clip, plain
from limereport.results.results import AnyResults, Results
from limereport.results.summaries import Finding


def message(finding: Finding, results: Results, overrides: Path | None = None) -> str:
    """Word it with the dictionary's labels. Results of format 1 hold only the message."""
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
    """Call it after redaction, which may have changed the facts."""
    findings = [f.model_copy(update={"message": message(f, results)}) for f in results.findings]
    return results.model_copy(update={"findings": findings})
