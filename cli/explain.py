"""`limereport explain`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

import limereport
from limereport.errors import LimeReportError
from limereport.render import terms
from limereport.render.text import capital, is_known, percent
from limereport.settings import Execution, Files, Settings

from . import terminal
from .options import Data, Model, with_options

if TYPE_CHECKING:
    from limereport.render.cards import Card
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
    from limereport.render.cards import build_card

    from .progress import watching

    if not settings.row:
        raise LimeReportError("Name the row to explain with --row N, counted from 0.")
    options = dict(files) | dict(settings) | dict(execution) | {"rows": 0}
    with watching() as observer:
        results = limereport.analyze(model, data, observer=observer, **options)
    for row in dict.fromkeys(settings.row):
        card = build_card(results, row)
        if as_json:
            terminal.say(json.dumps(_as_data(results, card), allow_nan=False))
        else:
            _show(results, card)


def _as_data(results: "Results", card: "Card") -> dict[str, Any]:
    """The row's lines of `rows.csv` and `weights.csv`, and the card's words."""
    from limereport.render.records import row_record, weight_records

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


def _show(results: "Results", card: "Card") -> None:
    from .columns import show_check, show_columns

    lines = card.lines
    borderline = [line.borderline and line.status != "none" for line in lines]
    columns = {
        "Reason": [line.rule for line in lines],
        ">Value": [line.value for line in lines],
        ">Weight": [line.weight for line in lines],
        "May quote": [
            line.may_quote + "*" * marked + " ✓" * line.confirmed
            for line, marked in zip(lines, borderline, strict=True)
        ],
    }
    if card.has_shap:
        columns |= {
            ">LIME": [line.contribution for line in lines],
            ">SHAP": [line.shap for line in lines],
            "Compared": [terms.AGREEMENT_NAMES.get(line.agreement, "") for line in lines],
        }

    terminal.say()
    terminal.say(f"{card.name}: {terms.VERDICT_NAMES[card.verdict]}", "bold")
    terminal.say(capital(card.prediction))
    terminal.say(f"\n{card.sentence}\n")
    show_columns(columns)
    terminal.say()
    for check in card.checks:
        detail = "" if check.outcome == "not_checked" else check.detail
        show_check(check.name, check.outcome, detail)
    terminal.say()
    for note in card.notes:
        terminal.say(note)

    top_k, share = results.settings.top_k, percent(results.settings.min_top_k_share)
    key = {
        results.subject.wording.weight: bool(lines),
        "The LIME column is the weight restated on SHAP’s scale.": card.has_shap,
        "✓ Confirmed by SHAP and by a direct test.": any(line.confirmed for line in lines),
        f"* Borderline: in the top {top_k} in under {share} of runs.": any(borderline),
    }
    for text in filter(key.get, key):
        terminal.say(text, "dim")
