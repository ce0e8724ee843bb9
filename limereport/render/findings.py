"""A finding's message, worded from its facts by its template."""

from collections.abc import Callable
from typing import TypeVar

from limereport.render import text
from limereport.render.environment import render_template
from limereport.results.results import Results
from limereport.results.summaries import Finding

AnyResults = TypeVar("AnyResults", bound=Results)


def message(finding: Finding, results: Results, label: Callable[[str], str] = str) -> str:
    """`label` gives the reader's name for a column."""
    if not finding.facts:
        return finding.message

    def quoted(column: str) -> str:
        return f"“{text.clip(label(column), 40)}”"

    context = {"facts": finding.facts, "results": results, "label": label, "quoted": quoted}
    return text.plain(render_template(f"findings/{finding.code}.html.j2", None, **context))


def with_messages(results: AnyResults) -> AnyResults:
    """To be called after redaction, which may have changed the facts."""
    findings = [f.model_copy(update={"message": message(f, results)}) for f in results.findings]
    return results.model_copy(update={"findings": findings})
