"""Page one's answer, in the terminal."""

from limereport.render.summary import build_summary
from limereport.render.text import percent
from limereport.results.results import Results

from .terminal import labelled, say


def show_conclusion(results: Results) -> None:
    summary = build_summary(results)
    say()
    say(summary.headline, "bold")
    for check in summary.checks:
        share = f"{percent(check.rate.share):>4} of rows" if check.rate else "not checked"
        labelled(f"  {check.name:<10}", share)
    if results.pick:
        picks = len(results.pick.rows)
        labelled("  Coverage  ", f"{percent(results.pick.coverage):>4} with {picks} picked")
    if results.comparison:
        labelled("  SHAP      ", f"{percent(results.comparison.share('agrees')):>4} agree")
    for finding in results.findings:
        labelled(f"{finding.severity} [{finding.code}] ", finding.message, "yellow")
    for step in summary.steps[:1]:
        labelled("Next: ", step.text)
