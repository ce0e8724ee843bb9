"""`limereport explain`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

import limereport
from limereport.errors import LimeReportError
from limereport.render.text import is_known
from limereport.settings import Execution, Files, Settings

from . import terminal
from .options import Data, Model, Without, with_options

if TYPE_CHECKING:
    from limereport.render.cards import Card, Values
    from limereport.render.view import View
    from limereport.results.results import Results
    from limereport.results.tables import Table


@with_options
def explain(
    model: Model,
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON a row.")] = False,
    *,
    files: Files,
    settings: Annotated[Settings, Without("rows", "picks", "group")],
    execution: Execution,
) -> None:
    """Print the card of the row given with --row or --row-id."""
    from limereport.render.view import View

    from .progress import watching

    if not (settings.row or settings.row_id):
        raise LimeReportError(
            "Name the row to explain with --row N, counted from 0, or with --id and --row-id."
        )
    options: dict[str, Any] = dict(files) | dict(settings) | dict(execution) | {"rows": 0}
    with watching() as observer:
        results = limereport.analyze(model, data, observer=observer, **options)
    view = View(results)
    for finding in results.findings:
        terminal.complain(f"{finding.severity} [{finding.code}]", finding.message)
    for row in dict.fromkeys(results.settings.row):
        card = view.card(row)
        if as_json:
            terminal.say(json.dumps(_as_data(results, card), allow_nan=False))
        else:
            _show(view, card)


def _as_data(results: "Results", card: "Card") -> dict[str, Any]:
    """The row's lines of the CSV files, and the card's words."""
    from limereport.render.cards import records

    def lines(table: "Table | None") -> list["Values"]:
        found = records(table, table.row == card.row) if table else []
        return [
            {k: None if isinstance(v, float) and not is_known(v) else v for k, v in line.items()}
            for line in found
        ]

    (row,) = lines(results.row_table)
    # These place a row among the others of a report.
    del row["pick_rank"], row["shap_sampled"], row["sampled"]
    return row | {
        "sentence": card.sentence,
        "notes": card.notes,
        "reasons": lines(results.reason_table),
        "served_reasons": lines(results.served_reason_table),
        "weights": lines(results.weight_table),
    }


def _show(view: "View", card: "Card") -> None:
    from limereport.results.tables import CHECKS

    from .columns import show_check, show_columns

    terms, words = view.words("terms"), card.words
    terminal.say(f"\n{card.name}", "bold")
    terminal.say(card.prediction)
    terminal.say(f"\n{card.sentence}\n")
    if card.grade != "missing":
        show_columns(_served_columns(card) if card.served else _weight_columns(view, card))
    grade = (terms.VERDICT_NAMES | terms.SERVED_OUTCOMES)[card.grade]
    terminal.say(f"\n{words.JUDGED}: {grade}", "bold")
    for check in CHECKS:
        outcome = card.facts[check]
        show_check(check, outcome, words.say("check", card, check) * (outcome != "not_checked"))
    terminal.say()
    for note in card.notes:
        terminal.say(note)
    if card.lines:
        terminal.say(words.say("key", False), "dim")


def _served_columns(card: "Card") -> dict[str, list[str]]:
    words, lines = card.words, card.served
    headings = words.HEADINGS
    return {
        headings["served"]: [words.say("served", line) for line in lines],
        f">{headings['stated']}": [words.say("stated", card, line) for line in lines],
        f">{headings['effect']}": [card.amount.signed(line["effect"]) for line in lines],
        headings["result"]: [words.say("result", line) for line in lines],
    }


def _weight_columns(view: "View", card: "Card") -> dict[str, list[str]]:
    terms, words, signed = view.words("terms"), card.words, card.amount.signed
    headings, lines = words.HEADINGS, card.lines
    rules = [
        words.RULES["slope"] if line.slope else line.condition or words.RULES["stated"]
        for line in lines
        if view.results.subject.kind == "table"
    ]
    tested = card.facts["basis"] == "tested"
    return {
        "": [str(line.rank or "") for line in lines],
        headings["feature"]: [f"{line.label}  {line.value}".rstrip() for line in lines],
        f">{headings['effect']}": [signed(line.effect) for line in lines if card.has_effects],
        f">{headings['shap']}": [signed(line.shap) for line in lines if card.has_shap],
        headings["lime"]: [words.FOUND[line.lime] for line in lines],
        headings["rule" if tested else "lone_rule"]: rules,
        f">{headings['weight']}": [signed(line.weight) for line in lines],
        headings["status"]: [
            terms.STATUS_NAMES[own.status] + "*" * own.borderline for own in lines
        ],
    }
