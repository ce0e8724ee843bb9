"""`limereport stability`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limereport.render.text import clip, percent
from limereport.settings import Document, ModelFacts, Reading, Thresholds
from limereport.sources import identify

from . import terminal
from .options import with_options

if TYPE_CHECKING:
    from limereport.external.runs_alone import CheckedRow, CheckedRuns

_SHOWN_ROWS = 10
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
    from limereport.external.runs_alone import check_runs

    checked = check_runs(runs, compare, reading, limits, facts)
    shown, paths = checked.worst_first[:_SHOWN_ROWS], []
    if out is not None:
        from limereport.assembly.provenance import report_date
        from limereport.external.runs_document import write_document

        paths = write_document(checked, shown, limits, identify(runs), report_date(), out, document)
    if as_json:
        terminal.say(json.dumps(checked.model_dump(), indent=2))
    else:
        _show(checked, shown, limits)
        if paths:
            terminal.show_paths(paths)
    if "unstable" in checked.verdicts:
        raise typer.Exit(1)


def _show(checked: "CheckedRuns", shown: "list[CheckedRow]", limits: Thresholds) -> None:
    from limereport.external.runs_alone import words

    for row in shown:
        _show_row(row, limits)
        terminal.say()
    if len(checked.rows) > 1:
        terminal.say(words().say("tally", checked), "bold")
        if checked.opposed:
            terminal.say(words().say("opposed", checked))
    if len(checked.rows) > len(shown):
        terminal.say(words().say("only_the_worst", len(shown)))
    for note in checked.notes:
        terminal.say(note)


def _show_row(row: "CheckedRow", limits: Thresholds) -> None:
    from limereport.external.runs_alone import words
    from limereport.render.environment import terms
    from limereport.results.tables import CHECKS

    from .columns import show_check, show_columns

    terminal.say(words().say("heading", row), "bold")
    terminal.say()
    weights, (amount, shap_amount) = row.weights, row.amounts
    show_columns(
        {
            "Reason": [clip(w.rule, 60) for w in weights],
            ">Weight": [amount.signed(w.mean) for w in weights],
            ">Std": [amount(w.std) for w in weights],
            ">Same sign": [percent(w.sign_consistency) for w in weights],
            f">In top {limits.top_k}": [percent(w.top_k_share) for w in weights],
            "May quote": [terms().STATUS_NAMES[w.status] for w in weights],
            ">SHAP": [shap_amount.signed(w.shap) if w.agreement else "" for w in weights],
            "Signs": [words().AGREEMENT_NAMES.get(w.agreement, "") for w in weights],
        }
    )
    terminal.say()
    for check in CHECKS:
        show_check(check, getattr(row, check), words().say(check, row, limits))
    if notes := list(filter(None, [words().say("opposite_signs", row), *row.notes])):
        terminal.say("\n" + "\n".join(notes))
