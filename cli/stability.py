"""`limereport stability`"""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limereport.render.environment import terms
from limereport.render.text import Amounts, clip, count, percent, score, series
from limereport.settings import Outside, Reading, Thresholds

from . import terminal
from .options import with_options

if TYPE_CHECKING:
    from limereport.external.verdicts import OutsideResults, OutsideRow

_SHOWN_ROWS = 10


@with_options
def stability(
    runs: Annotated[
        Path, typer.Argument(metavar="RUNS", help="A table of run, feature and weight.")
    ],
    compare: Annotated[
        Path | None, typer.Option(metavar="FILE", help="SHAP values, to compare the signs with.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every row, as JSON.")] = False,
    *,
    facts: Outside,
    limits: Thresholds,
    reading: Reading,
) -> None:
    """Check LIME runs made elsewhere. Exits 1 when a row is unstable."""
    from limereport.external.checking import check_outside_runs
    from limereport.external.runs_file import read_runs
    from limereport.external.shap_table import read_shap_table

    rows = read_runs(runs, reading)
    shap = read_shap_table(compare, reading=reading) if compare else None
    results = check_outside_runs(rows, shap, limits, facts)
    if as_json:
        terminal.say(json.dumps(results.model_dump(), indent=2))
    else:
        _show(results, limits)
    if any(row.verdict == "unstable" for row in results.rows):
        raise typer.Exit(1)


def _show(results: "OutsideResults", limits: Thresholds) -> None:
    from limereport.results.tables import VERDICTS

    rows = results.rows
    worst_first = sorted(
        rows, key=lambda row: (row.verdict != "unstable", -VERDICTS.index(row.verdict))
    )
    for row in worst_first[:_SHOWN_ROWS]:
        _show_row(row, limits)
        terminal.say()
    if len(rows) > 1:
        verdicts = Counter(terms().VERDICT_NAMES[row.verdict].lower() for row in worst_first)
        tally = series(f"{number:,} {verdict}" for verdict, number in verdicts.items())
        terminal.say(f"{count(len(rows), 'row')}: {tally}.", "bold")
        opposed = Counter(w.feature for r in rows for w in r.weights if w.agreement == "opposite")
        if opposed:
            tally = series(
                f"“{clip(str(f))}” ({count(n, 'row')})" for f, n in opposed.most_common()
            )
            terminal.say(f"SHAP has the opposite sign for {tally}.")
    if len(rows) > _SHOWN_ROWS:
        terminal.say(f"The worst {_SHOWN_ROWS} are shown. --json gives them all.")
    for note in results.notes:
        terminal.say(note)


def _show_row(row: "OutsideRow", limits: Thresholds) -> None:
    from .columns import show_check, show_columns

    name = "" if row.row is None else f"Row {clip(row.row, 30)}: "
    terminal.say(f"{name}{terms().VERDICT_NAMES[row.verdict]} ({row.runs} runs)", "bold")
    terminal.say()
    weights = row.weights
    amount = Amounts(max(abs(weight.mean) + weight.std for weight in weights))
    shap_amount = Amounts(max(abs(weight.shap or 0) for weight in weights))
    agreement_names = terms().AGREEMENT_NAMES | {"not_checked": "not checked"}
    show_columns(
        {
            "Reason": [clip(w.rule, 60) for w in weights],
            ">Weight": [amount.signed(w.mean) for w in weights],
            ">Std": [amount(w.std) for w in weights],
            ">Same sign": [percent(w.sign_consistency) for w in weights],
            f">In top {limits.top_k}": [percent(w.top_k_share) for w in weights],
            "May quote": [terms().STATUS_NAMES[w.status] for w in weights],
            ">SHAP": [shap_amount.signed(w.shap) if w.agreement else "" for w in weights],
            "Signs": [agreement_names.get(w.agreement or "", "") for w in weights],
        }
    )
    terminal.say()
    show_check("stable", row.stable, _overlap(row, limits))
    show_check("close", row.close, _gap(row))
    show_check("faithful", row.faithful, _fidelity(row, limits))
    opposite = [f"“{clip(w.rule, 60)}”" for w in weights if w.agreement == "opposite"]
    notes = [f"SHAP has the opposite sign for {series(opposite)}."] if opposite else []
    if notes := notes + row.notes:
        terminal.say("\n" + "\n".join(notes))


def _overlap(row: "OutsideRow", limits: Thresholds) -> str:
    if row.jaccard is None:
        return "every weight is zero"
    text = f"overlap {score(row.jaccard, limits.min_jaccard)}, limit {limits.min_jaccard:g}"
    least = limits.min_sign_consistency
    flips = [w.rule for w in row.weights if w.main and (w.sign_consistency or 0) < least]
    return (
        f"{text}; the sign changes for {series(f'“{clip(f)}”' for f in flips)}" if flips else text
    )


def _gap(row: "OutsideRow") -> str:
    if row.local_gap is None:
        return "needs local_pred and model_pred for every run"
    amount = Amounts(row.gap_limit or row.local_gap)
    text = f"gap {amount(row.local_gap)}"
    if row.reverses_decision:
        return f"{text}, and a run reverses the decision"
    if row.gap_limit is None:
        return f"{text}; needs --output-spread for a limit"
    return f"{text}, limit {amount(row.gap_limit)}"


def _fidelity(row: "OutsideRow", limits: Thresholds) -> str:
    if row.fidelity is None:
        return "needs a score for every run"
    value = score(row.fidelity, limits.min_fidelity)
    return f"R² {value}, limit {limits.min_fidelity:g}; lime’s own score, not held out"
