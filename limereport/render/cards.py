"""One row's card: its checks, its weights, and a sentence that may be quoted."""

from dataclasses import dataclass

import numpy as np

from limereport.render import terms
from limereport.render.card_words import card_notes, card_sentence, is_opposed
from limereport.render.records import Values, row_record, weight_records
from limereport.render.text import (
    Amounts,
    clip,
    clip_rule,
    is_known,
    score,
)
from limereport.results.pictures import Picture
from limereport.results.results import Results

_USUAL_LINES, _MOST_LINES = 6, 20


@dataclass(frozen=True)
class Check:
    name: str
    outcome: str  # passed, failed or not_checked
    detail: str


@dataclass(frozen=True)
class Line:
    """A feature on a card. The bar's ends are shares of its width, with zero at 0.5."""

    rule: str
    value: str
    weight: str
    status: str
    borderline: bool
    may_quote: str
    confirmed: bool
    contribution: str
    shap: str
    agreement: str
    bar: float
    low: float
    high: float


@dataclass(frozen=True)
class Card:
    row: int
    name: str
    verdict: str
    prediction: str
    checks: list[Check]
    lines: list[Line]
    has_shap: bool
    sentence: str
    notes: list[str]
    picture: Picture | None


def amounts_for(results: Results) -> Amounts:
    return Amounts(float(np.median(results.row_table.gap_limit)) / results.settings.max_gap)


def row_name(row: Values) -> str:
    return f"Row {row['row']}" + (f" ({clip(row['id'], 40)})" if row["id"] else "")


def build_card(results: Results, number: int) -> Card:
    row, weights = row_record(results, number), weight_records(results, number)
    amount = amounts_for(results)
    for weight in weights:
        # A rule such as "job = skilled" gives the value already.
        weight["stated"] = weight["rule"].endswith((f"= {weight['value']}", " is missing"))
        weight["rule"] = clip_rule(weight["rule"], weight["feature"])
    # A pick is credited with all the weights that a surrogate keeps, so its card shows them.
    room = min(results.settings.top, _MOST_LINES) if is_known(row["pick_rank"]) else _USUAL_LINES
    listed = [
        w
        for rank, w in enumerate(weights)
        if w["main"] or w["agreement"] or (rank < room and not w["negligible"])
    ]
    listed.sort(key=lambda weight: (not weight["confirmed"], -weight["mean_abs"]))
    reach = 2 * max((max(-w["low"], w["high"]) for w in listed), default=0) or 1
    output = results.subject.phrase_for(clip(row["explained"]))
    return Card(
        row=number,
        name=row_name(row),
        verdict=row["verdict"],
        prediction=_prediction(row, output, amount),
        checks=_checks(results, row, amount),
        lines=[_line(weight, reach, amount) for weight in listed],
        has_shap=any(is_known(weight["shap"]) for weight in listed),
        sentence=card_sentence(results, row, listed, output, amount),
        notes=card_notes(results, row, listed),
        picture=results.pictures.get(number),
    )


def _line(weight: Values, reach: float, amount: Amounts) -> Line:
    selected = weight["mean_abs"] > 0
    disputed = weight["status"] != "none" and is_opposed(weight)
    return Line(
        rule=weight["rule"] + (" (slope)" if weight["slope"] else ""),
        value="" if weight["stated"] else clip(weight["value"], 24),
        weight=amount.signed(weight["mean"] if selected else None),
        status=weight["status"],
        may_quote="disputed" if disputed else terms.STATUS_NAMES[weight["status"]],
        borderline=bool(weight["borderline"]),
        confirmed=bool(weight["confirmed"]),
        contribution=amount.signed(weight["contribution"] if selected else None),
        shap=amount.signed(weight["shap"]),
        agreement=weight["agreement"],
        bar=0.5 + weight["mean"] / reach,
        low=0.5 + weight["low"] / reach,
        high=0.5 + weight["high"] / reach,
    )


def _prediction(row: Values, output: str, amount: Amounts) -> str:
    text = f"{output.removeprefix('the ').removeprefix('model’s ')} {amount(row['prediction'])}"
    if not row["actual"]:
        return text
    if row["predicted"] is None:
        return f"{text}; actual {amount(float(row['actual']))}"
    wrong = "" if row["actual"] == row["predicted"] else ", so the model is wrong here"
    return f"{text}; actual “{clip(row['actual'])}”{wrong}"


def _checks(results: Results, row: Values, amount: Amounts) -> list[Check]:
    limits = results.settings
    overlap = f"overlap {score(row['jaccard'], limits.min_jaccard)}"
    if row["stable"] == "failed" and row["jaccard"] >= limits.min_jaccard:
        overlap += ", but a sign changes"
    gap = f"gap {amount(row['local_gap'])}, limit {amount(row['gap_limit'])}"
    if row["reverses_decision"]:
        gap = f"gap {amount(row['local_gap'])}, and a run reverses the decision"
    fidelity = f"R² {score(row['fidelity'], limits.min_fidelity)}"
    if is_known(row["heldout_fidelity"]):
        fidelity += f", held out {score(row['heldout_fidelity'], limits.min_fidelity)}"
    details = {"stable": overlap, "close": gap, "faithful": fidelity}
    return [
        Check(name, row[name], "not checked" if row[name] == "not_checked" else detail)
        for name, detail in details.items()
    ]
