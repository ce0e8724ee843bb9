"""Page one's answer, in the terminal."""

from limereport.render.text import percent
from limereport.render.view import View
from limereport.results.results import Results

from .terminal import labelled, say


def show_conclusion(results: Results) -> None:
    words = View(results).words("summary")
    say()
    say(words.say("headline"), "bold")
    for check in words.CHECKS:
        rate = getattr(results.rates, check)
        share = f"{percent(rate.share):>4} of rows" if rate else "not checked"
        labelled(f"  {check.capitalize():<10}", share)
    if results.pick:
        picks = len(results.pick.rows)
        labelled("  Coverage  ", f"{percent(results.pick.coverage):>4} with {picks} picked")
    if results.comparison:
        labelled("  SHAP      ", f"{percent(results.comparison.share('agrees')):>4} agree")
    digest = words.say_each("digest")
    for position, (label, text) in enumerate(zip(digest[::2], digest[1::2], strict=True)):
        labelled(f"{label} ", text, "yellow" if position < len(results.findings) else "dim")
