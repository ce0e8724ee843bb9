"""A card's sentence and notes. They come from the numbers, and never claim more."""

from limereport.render import terms
from limereport.render.records import Values
from limereport.render.text import Amounts, clip, is_known, percent, series
from limereport.results.results import Results
from limereport.results.tables import KERNEL_CHANGE

_QUOTED_REASONS = 3


def is_opposed(weight: Values) -> bool:
    return "opposite" in (weight["agreement"], weight["direct_test"])


def card_sentence(
    results: Results, row: Values, weights: list[Values], output: str, amount: Amounts
) -> str:
    if row["verdict"] == "no_signal":
        return "The model’s output does not vary around this row, so there is nothing to explain."
    if results.discredited:
        return "No weight may be quoted: the model treats LIME’s altered rows unlike real ones."
    quotable = [w for w in weights if w["status"] != "none"]
    confirmed = [w for w in quotable if w["confirmed"]]
    unopposed = [w for w in quotable if not is_opposed(w)]
    if reasons := (confirmed or unopposed)[:_QUOTED_REASONS]:
        lead = "Direction confirmed:" if confirmed else "According to LIME,"
        sized = any(weight["status"] == "size" for weight in reasons)
        caution = "" if sized else " The size may not be quoted."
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
        why = "No LIME weight may be quoted: each is too uncertain, or is contradicted."
    return why + _shap_instead(row, weights, amount)


def _effects(reasons: list[Values], output: str, amount: Amounts) -> str:
    names: dict[bool, list[str]] = {}
    for weight in reasons:
        name, effect, unit = f"“{weight['rule']}”", weight["mean"], ""
        if weight["slope"] and weight["confirmed"]:
            # What was confirmed is the effect of this row's value, and not the slope at the row.
            name, effect, unit = (
                f"this row’s {name}",
                weight["contribution"],
                " against the average",
            )
        elif weight["slope"]:
            name, unit = f"a higher {name}", " per standard deviation"
        size = f" ({amount.signed(effect)}{unit})" if weight["status"] == "size" else ""
        names.setdefault(effect > 0, []).append(name + size)
    return "; ".join(
        f"{series(own)} {'raise' if up else 'lower'}{'s' * (len(own) == 1)} "
        f"{'it' if index else output}"
        for index, (up, own) in enumerate(names.items())
    )


def _shap_instead(row: Values, weights: list[Values], amount: Amounts) -> str:
    settled = [w for w in weights if w["agreement"] in ("agrees", "opposite", "shap_only")]
    settled.sort(key=lambda weight: -abs(weight["shap"]))
    if not settled:
        return ""
    parts = [f"{amount.signed(w['shap'])} to “{clip(w['feature'], 36)}”" for w in settled]
    known = is_known(row["shap_baseline"])
    baseline = f"Against a baseline of {amount(row['shap_baseline'])}, " if known else ""
    return f" {baseline}SHAP attributes {series(parts[:_QUOTED_REASONS])}."


def card_notes(results: Results, row: Values, weights: list[Values]) -> list[str]:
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
