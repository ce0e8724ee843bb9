"""`limereport explain`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

import limereport
from limereport.errors import LimeReportError
from limereport.render.text import capital, is_known
from limereport.settings import Execution, Files, Settings

from . import terminal
from .options import Data, Model, with_options

if TYPE_CHECKING:
    from limereport.render.cards import Card
    from limereport.render.view import View
    from limereport.results.results import Results


@with_options
def explain(
    model: Model,
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON a row.")] = False,
    *,
    files: Files,
    settings: Settings,
    execution: Execution,
) -> None:
    """Print the card of the row given with --row."""
    from limereport.render.view import View

    from .progress import watching

    if not settings.row:
        raise LimeReportError("Name the row to explain with --row N, counted from 0.")
    options: dict[str, Any] = dict(files) | dict(settings) | dict(execution) | {"rows": 0}
    with watching() as observer:
        results = limereport.analyze(model, data, observer=observer, **options)
    view = View(results)
    for row in dict.fromkeys(settings.row):
        card = view.card(row)
        if as_json:
            terminal.say(json.dumps(_as_data(results, card), allow_nan=False))
        else:
            _show(view, card)


def _as_data(results: "Results", card: "Card") -> dict[str, Any]:
    """The row's lines of `rows.csv` and `weights.csv`, and the card's words."""
    from limereport.render.cards import row_record, weight_records

    def plain(record: dict[str, Any]) -> dict[str, Any]:
        cells = {k: v.item() if hasattr(v, "item") else v for k, v in record.items()}
        return {
            k: None if isinstance(v, float) and not is_known(v) else v for k, v in cells.items()
        }

    row = plain(row_record(results, card.row))
    # These place a row among the others of a report.
    del row["pick_rank"], row["shap_sampled"]
    weights = [plain(weight) for weight in weight_records(results, card.row)]
    return row | {"sentence": card.sentence, "notes": card.notes, "weights": weights}


def _show(view: "View", card: "Card") -> None:
    from .columns import show_check, show_columns

    lines, signed, terms = card.lines, view.amount.signed, view.words("terms")
    columns = {
        "Reason": [line["rule"] + " (slope)" * bool(line["slope"]) for line in lines],
        ">Value": [line["value"] for line in lines],
        ">Weight": [signed(line["mean"] if line["mean_abs"] else None) for line in lines],
        "May quote": [card.words.say("may_quote", line) for line in lines],
    }
    if card.has_shap:
        columns |= {
            ">LIME": [signed(line["contribution"]) for line in lines],
            ">SHAP": [signed(line["shap"]) for line in lines],
            "Compared": [terms.AGREEMENT_NAMES.get(line["agreement"], "") for line in lines],
        }

    terminal.say()
    terminal.say(f"{card.name}: {terms.VERDICT_NAMES[card.verdict]}", "bold")
    terminal.say(capital(card.prediction))
    terminal.say(f"\n{card.sentence}\n")
    show_columns(columns)
    terminal.say()
    for check in ("stable", "close", "faithful"):
        show_check(check, card.facts[check], card.words.say("check", card, check))
    terminal.say()
    for note in card.notes:
        terminal.say(note)
    terminal.say(view.words("data").say("weight"), "dim")
