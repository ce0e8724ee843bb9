"""`limereport explain`: a row's card in the terminal, or as JSON."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

import limereport
from limereport.errors import LimeReportError
from limereport.options.settings import Execution, Files, Settings
from limereport.render.text import is_known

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
    """Return the row's lines of the CSV files, and the card's words."""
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
        "notes": card.words.say_each("notes", card),
        "reasons": lines(results.reason_table),
        "served_reasons": lines(results.served_reason_table),
        "weights": lines(results.weight_table),
    }


def _show(view: "View", card: "Card") -> None:
    """Print the card's two parts."""
    from .columns import show_columns

    words = card.words
    terminal.say(f"\n{card.name}", "bold")
    terminal.say(f"{card.prediction} {words.say('caveat', card)}".rstrip() + "\n")
    show_columns(_reason_columns(card, view.results.subject.kind == "table"))
    if key := words.say("reasons_key", card):
        terminal.say(key)
    terminal.labelled(f"\n{words.SECOND_PART} ", words.say("checks", card) + "\n", "bold")
    show_columns(_served_columns(card) if card.served else _weight_columns(card))
    terminal.say()
    for note in words.say_each("notes", card):
        terminal.say(note)
    if card.weights:
        terminal.say(words.say("method"), "dim")


def _reason_columns(card: "Card", has_values: bool) -> dict[str, list[str]]:
    """Return a line for each column of each reason, under a line for its code if it has one."""
    words, lines = card.words, []
    for number, reason in enumerate(card.reasons, 1):
        cells = [[c.label, c.value, words.say("instead", c) * has_values] for c in reason.changes]
        if len(reason.columns) > len(cells):
            cells.append([words.say("more_columns", reason), "", ""])
        outputs = [words.say("would_be", card, reason), *[""] * (len(cells) - 1)]
        block = [["", *line, output] for line, output in zip(cells, outputs, strict=True)]
        if reason.code:
            block.insert(0, ["", f"{reason.code}:", "", "", ""])
        block[0][0] = words.AGAINST if reason.is_against else str(number)
        lines += block
    names = [words.HEADINGS[name] for name in ("reason", "value", "example")]
    headings = ["", *names, words.say("output_heading", card)]
    columns = {heading: [line[at] for line in lines] for at, heading in enumerate(headings)}
    return columns if has_values else columns | {words.HEADINGS["value"]: []}


def _served_columns(card: "Card") -> dict[str, list[str]]:
    words, lines, signed = card.words, card.served, card.effect_amount.signed
    headings, has_weights = words.HEADINGS, any(is_known(line["weight"]) for line in lines)
    return {
        headings["served"]: [words.say("served", line) for line in lines],
        f">{headings['weight']}": [signed(line["weight"]) for line in lines if has_weights],
        f">{headings['effect']}": [signed(line["effect"]) for line in lines],
        headings["test"]: [words.say("served_test", card, line) for line in lines],
    }


def _weight_columns(card: "Card") -> dict[str, list[str]]:
    words, weights, headings = card.words, card.weights, card.words.HEADINGS
    return {
        headings["rule"]: [words.say("rule", weight) for weight in weights],
        f">{headings['weight']}": [card.effect_amount.signed(weight.mean) for weight in weights],
        f">{headings['range']}": [words.say("range", card, weight) for weight in weights],
        headings["test"]: [words.TESTS[weight.test] for weight in weights],
    }
