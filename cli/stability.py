"""`limereport stability`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limereport.common.sources import identify
from limereport.options.settings import Document, ModelFacts, Reading, Thresholds

from . import terminal
from .options import with_options

if TYPE_CHECKING:
    from limereport.external.runs_alone import CheckedRuns

_DOCUMENT_OPTIONS = (
    *("format", "model_name", "owner", "confidentiality"),
    *("paper", "pdf_standard", "templates"),
)


@with_options
def stability(
    runs: Annotated[
        Path, typer.Argument(metavar="RUNS", help="A table of run, feature and weight.")
    ],
    compare: Annotated[
        Path | None, typer.Option(metavar="FILE", help="SHAP values, to compare the signs with.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every row, as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write a short document to this folder.")
    ] = None,
    *,
    facts: ModelFacts,
    limits: Thresholds,
    reading: Reading,
    document: Annotated[Document, _DOCUMENT_OPTIONS],
) -> None:
    """Check LIME runs made elsewhere. Exits 1 when a row is unstable."""
    from limereport.assembly.provenance import report_date
    from limereport.external.runs_alone import check_runs
    from limereport.external.runs_document import write_document

    checked = check_runs(runs, compare, reading, limits, facts)
    paths = []
    if out is not None:
        paths = write_document(checked, limits, identify(runs), report_date(), out, document)
    if as_json:
        terminal.say(json.dumps(checked.model_dump(), indent=2))
    else:
        _show(checked, limits)
        if paths:
            terminal.show_paths(paths)
    if "unstable" in checked.verdicts:
        raise typer.Exit(1)


def _show(checked: "CheckedRuns", limits: Thresholds) -> None:
    """Print the weights and the checks of the rows that are shown in full."""
    from limereport.external.runs_alone import words
    from limereport.external.runs_document import weight_columns
    from limereport.results.tables import CHECKS

    from .columns import show_check, show_columns

    for row in checked.shown:
        terminal.say(words().say("heading", row) + "\n", "bold")
        show_columns(weight_columns(row, limits))
        terminal.say()
        for check in CHECKS:
            show_check(check, getattr(row, check), words().say(check, row, limits))
        if notes := list(filter(None, [words().say("opposite_signs", row), *row.notes])):
            terminal.say("\n" + "\n".join(notes))
        terminal.say()
    if len(checked.rows) > 1:
        terminal.say(words().say("tally", checked), "bold")
    for line in [*words().say_each("closing_lines", checked), *checked.notes]:
        terminal.say(line)
