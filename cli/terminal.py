"""All printing goes through here, so that users' text is never read as markup or controls."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from limereport.render.text import percent, printable

if TYPE_CHECKING:
    from rich.console import Console

    from limereport.results.results import Results


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style)


def labelled(label: str, text: str, style: str = "dim", stderr: bool = False) -> None:
    console(stderr).print(label, style=style, end="")
    console(stderr).print(printable(text))


def complain(kind: str, message: str) -> None:
    labelled(f"{kind}: ", message, "bold red" if kind == "Error" else "yellow", stderr=True)


def show_conclusion(results: "Results") -> None:
    from limereport.render.summary import build_summary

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


def show_paths(paths: Iterable[Path]) -> None:
    say()
    for path in paths:
        labelled("Wrote ", str(path))
