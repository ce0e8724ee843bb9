"""Page one's answer, in the terminal."""

from limereport.render.text import percent
from limereport.render.view import View
from limereport.results.results import Results

from .terminal import labelled, say


def show_conclusion(results: Results) -> None:
    view = View(results)
    say()
    say(view.summary.headline, "bold")
    rates = {check: getattr(results.rates, check) for check in view.words("summary").CHECKS}
    for check, rate in rates.items() if any(rates.values()) else ():
        share = f"{percent(rate.share):>4} of rows" if rate else "not checked"
        labelled(f"  {check.capitalize():<10}", share)
    if results.pick:
        picks = len(results.pick.rows)
        labelled("  Coverage  ", f"{percent(results.pick.coverage):>4} with {picks} picked")
    if results.comparison:
        labelled("  SHAP      ", f"{percent(results.comparison.share('agrees')):>4} agree")
    digest = view.words("terminal").say_each("digest")
    for position, (label, text) in enumerate(zip(digest[::2], digest[1::2], strict=True)):
        labelled(f"{label} ", text, "yellow" if position < len(results.findings) else "dim")
