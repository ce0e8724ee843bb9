"""One row's card: its checks, its weights, and a sentence that may be quoted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from limereport.render import terms
from limereport.render.text import (
    Amounts,
    clip,
    clip_rule,
    is_known,
    percent,
    score,
    series,
)
from limereport.results.pictures import Picture
from limereport.results.results import Results
from limereport.results.tables import KERNEL_CHANGE, Table

_USUAL_LINES, _QUOTED_REASONS = 7, 3

Values = dict[str, Any]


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


def record(table: Table, position: int) -> Values:
    """One line of a table. A column that does not apply is None."""
    return {name: None if column is None else column[position] for name, column in table}


def row_record(results: Results, row: int) -> Values:
    return record(results.row_table, int(np.searchsorted(results.row_table.row, row)))


def weight_records(results: Results, row: int) -> list[Values]:
    table = results.weight_table
    return [record(table, int(position)) for position in np.flatnonzero(table.row == row)]


def amounts_for(results: Results) -> Amounts:
    return Amounts(float(np.median(results.row_table.gap_limit)) / results.settings.max_gap)


def row_name(row: Values) -> str:
    return f"Row {row['row']}" + (f" ({clip(row['id'], 30)})" if row["id"] else "")


def build_card(results: Results, number: int) -> Card:
    row, weights = row_record(results, number), weight_records(results, number)
    amount = amounts_for(results)
    for weight in weights:
        # A rule such as "job = skilled" gives the value already.
        weight["stated"] = weight["rule"].endswith((f"= {weight['value']}", " is missing"))
        weight["rule"] = clip_rule(weight["rule"], weight["feature"])
    # Confirmed reasons lead. Whatever either method ranks highly is always listed.
    listed = [w for w in weights if w["main"] or w["agreement"]]
    others = [w for w in weights if not (w["main"] or w["agreement"] or w["negligible"])]
    listed += others[: max(0, _USUAL_LINES - len(listed))]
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
        sentence=_sentence(results, row, listed, output, amount),
        notes=_notes(results, row, listed),
        picture=results.pictures.get(number),
    )


def _line(weight: Values, reach: float, amount: Amounts) -> Line:
    selected = weight["mean_abs"] > 0
    return Line(
        rule=weight["rule"] + (" (slope)" if weight["slope"] else ""),
        value="" if weight["stated"] else clip(weight["value"], 24),
        weight=amount.signed(weight["mean"] if selected else None),
        status=weight["status"],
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
    return f"{text}; actual “{clip(row['actual'], 24)}”{wrong}"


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


def _sentence(
    results: Results, row: Values, weights: list[Values], output: str, amount: Amounts
) -> str:
    if row["verdict"] == "no_signal":
        return "The model’s output does not vary around this row, so there is nothing to explain."
    if results.discredited:
        return "No weight may be quoted: the model treats LIME’s altered rows unlike real ones."
    quotable = [w for w in weights if w["status"] != "none"]
    confirmed = [w for w in quotable if w["confirmed"]]
    unopposed = [w for w in quotable if "opposite" not in (w["agreement"], w["direct_test"])]
    if reasons := (confirmed or unopposed)[:_QUOTED_REASONS]:
        lead = "Confirmed:" if confirmed else "According to LIME,"
        sized = any(weight["status"] == "size" for weight in reasons)
        caution = "" if sized else " Quote the direction only, not the size."
        return f"{lead} {_effects(reasons, output, amount)}.{caution}"

    if row["verdict"] == "unstable":
        why = "No LIME weight may be quoted: the explanation changes from run to run."
    elif row["verdict"] == "large_gap":
        why = (
            f"No LIME weight may be quoted: LIME puts this row at "
            f"{amount(row['local_prediction'])}, and the model at {amount(row['prediction'])}."
        )
    elif quotable:
        why = "LIME’s directions are repeatable, but a second method contradicts them."
    else:
        why = "No LIME weight may be quoted: none is measured well enough."
    return why + _shap_instead(row, weights, amount)


def _effects(reasons: list[Values], output: str, amount: Amounts) -> str:
    clauses: list[str] = []
    for up in (reasons[0]["mean"] > 0, reasons[0]["mean"] < 0):
        names = [
            (f"a higher “{w['rule']}”" if w["slope"] else f"“{w['rule']}”")
            + (
                f" ({amount.signed(w['mean'])}{' per standard deviation' if w['slope'] else ''})"
                if w["status"] == "size"
                else ""
            )
            for w in reasons
            if (w["mean"] > 0) == up
        ]
        if names:
            verb = ("raise" if up else "lower") + ("s" if len(names) == 1 else "")
            clauses.append(f"{series(names)} {verb} {'it' if clauses else output}")
    return "; ".join(clauses)


def _shap_instead(row: Values, weights: list[Values], amount: Amounts) -> str:
    settled = [w for w in weights if w["agreement"] in ("agrees", "opposite", "shap_only")]
    settled.sort(key=lambda weight: -abs(weight["shap"]))
    if not settled:
        return ""
    parts = [f"{amount.signed(w['shap'])} to “{clip(w['feature'], 36)}”" for w in settled]
    known = is_known(row["shap_baseline"])
    baseline = f"Against a baseline of {amount(row['shap_baseline'])}, " if known else ""
    return f" {baseline}SHAP attributes {series(parts[:_QUOTED_REASONS])}."


def _notes(results: Results, row: Values, weights: list[Values]) -> list[str]:
    """The causes that were measured for this row, where there is something to say."""
    notes = []
    if row["instability_cause"]:
        cause = {
            "sampling_noise": f"Sampling noise ({row['effective_samples']:,.0f} effective samples)",
            "selection_cut": "Features of like weight swap places at the cut",
        }[row["instability_cause"]]
        needed = row["samples_needed"]
        cure = f"about {needed:,.0f} samples should settle it" if is_known(needed) else None
        notes.append(f"{cause}; {cure or 'more samples may not settle it'}.")
    if row["faithful"] == "failed" and is_known(row["unexplained_dropped"]):
        shape = "straight slopes" if results.settings.slopes else "coarse rules"
        notes.append(
            f"Of what LIME misses, {percent(row['unexplained_interactions'])} is interactions, "
            f"{percent(row['unexplained_shape'])} {shape} and "
            f"{percent(row['unexplained_dropped'])} dropped features."
        )
    if row["bin_edge_feature"]:
        name = clip(row["bin_edge_feature"], 36)
        notes.append(f"“{name}” is near a bin edge, and its effect reverses or vanishes across it.")
    if (row["kernel_change"] or 0) >= KERNEL_CHANGE:
        notes.append("The explanation changes with the kernel’s width.")
    if is_known(row["segmentation_change"]):
        notes.append(
            f"Cut into other regions, {percent(row['segmentation_change'])} of the weight moves "
            f"to other pixels; between two runs on these, {percent(row['segmentation_noise'])}."
        )
    return notes + _feature_notes(weights)


def _feature_notes(weights: list[Values]) -> list[str]:
    """One sentence for all the features of which the same is true."""
    names: dict[str, list[str]] = {}
    for weight in weights:
        if weight["main"] and not weight["supported"]:
            note = "Too few perturbations inform the weight of {}."
        elif weight["agreement"] == "opposite" and weight["disagreement_cause"]:
            cause = terms.DISAGREEMENT_CAUSES[weight["disagreement_cause"]]
            side = terms.SIDES[weight["direct_supports"]]
            note = f"The methods conflict on {{}} ({cause}), and the direct test supports {side}."
        elif weight["direct_test"] == "opposite":
            note = "The direct test contradicts LIME on {}."
        else:
            continue
        names.setdefault(note, []).append(f"“{clip(weight['feature'], 36)}”")
    return [note.format(series(own)) for note, own in names.items()]
