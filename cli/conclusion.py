"""Page one, in the terminal."""

from limereport.render.environment import Words
from limereport.render.view import View
from limereport.results.results import Results

from .terminal import labelled, say


def show_conclusion(results: Results) -> None:
    """Print the answer, its figures, the findings and what to do."""
    view = View(results)
    page_one, common = view.words(view.summary.topic), view.words("summary")
    say()
    say(view.headline, "bold")
    say(page_one.say("lead"))
    figures = _labelled_lines(view.words("terminal"), "figures")
    width = max((len(figure) for figure, _ in figures), default=0)
    for figure, meaning in figures:
        labelled(f"  {figure:>{width}}  ", meaning, "bold")
    if view.summary.is_measured and view.summary.mistake:
        say(common.say("mistake"))
    if view.summary.is_measured and view.summary.worse_elsewhere and not results.served:
        say(common.say("elsewhere"))
    for title, sentence in _labelled_lines(common, "subjects"):
        labelled(f"{title}: ", sentence)
    for code, message in _labelled_lines(view.words("terminal"), "warnings"):
        labelled(f"{code} ", message, "yellow")
    say()
    say("What to do", "bold")
    for number, step in enumerate(page_one.say_each("steps"), 1):
        labelled(f"  {number}. ", step)
    if view.rerun_command:
        labelled("To try those settings: ", view.rerun_command)


def _labelled_lines(words: Words, macro: str) -> list[tuple[str, str]]:
    """Pair the items of a list in which each label is followed by its text."""
    items = words.say_each(macro)
    return list(zip(items[::2], items[1::2], strict=True))
