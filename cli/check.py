"""`limereport check`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import limereport
from limereport.errors import LimeReportError
from limereport.options.config import DEFAULT_OUT
from limereport.options.settings import Gates, Redaction

from . import terminal
from .options import Folder, with_options

if TYPE_CHECKING:
    from limereport.verify.outcome import Outcome

_STYLES = {"pass": "green", "FAIL": "bold red", "skip": "yellow"}


@with_options
def check(
    folder: Folder = DEFAULT_OUT,
    data: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The data that was analysed: list its problems by line."),
    ] = None,
    *,
    gates: Gates,
    redaction: Redaction,
) -> None:
    """Hold stored results to your limits, and exit 1 if one fails."""
    if data is None and gates == Gates():
        raise LimeReportError(
            "There is nothing to check. Set a gate such as --min-stable 0.9, as a flag or in "
            "limereport.toml, or give --data FILE."
        )
    from limereport.workflow.gates import apply_gates

    results = limereport.load(folder).redacted(**dict(redaction))
    if data is not None:
        from limereport.workflow.problems import problem_lines

        terminal.say("\n".join(problem_lines(results, data)) or f"No problems in {data}.")
    show_outcomes(apply_gates(results, gates))


def show_outcomes(outcomes: list["Outcome"]) -> None:
    """Print a line for each outcome, and exit with code 1 if any failed."""
    for outcome in outcomes:
        text = f"{outcome.name}: {outcome.text}"
        terminal.labelled(f"{outcome.status}  ", text, _STYLES[outcome.status])
    if any(outcome.status == "FAIL" for outcome in outcomes):
        raise typer.Exit(1)
