"""Page one's answer, in the terminal."""

from limereport.render.text import percent
from limereport.render.view import View
from limereport.results.results import Results

from .terminal import labelled, say


def show_conclusion(results: Results) -> None:
    summary = View(results).summary
    say()
    say(summary.headline, "bold")
    for check in ("stable", "close", "faithful"):
        rate = getattr(results.rates, check)
        share = f"{percent(rate.share):>4} of rows" if rate else "not checked"
        labelled(f"  {check.capitalize():<10}", share)
    if results.pick:
        picks = len(results.pick.rows)
        labelled("  Coverage  ", f"{percent(results.pick.coverage):>4} with {picks} picked")
    if results.comparison:
        labelled("  SHAP      ", f"{percent(results.comparison.share('agrees')):>4} agree")
    for finding in results.findings:
        labelled(f"{finding.severity} [{finding.code}] ", finding.message, "yellow")
    for step in summary.steps[:1]:
        labelled("Next: ", step)
