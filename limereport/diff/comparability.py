"""What two analyses must share for a difference between them to be the models' doing."""

from collections.abc import Iterable

from limereport.diff.pairing import same_file
from limereport.results.results import Results
from limereport.settings import Thresholds, flag

_DECIDE_WEIGHTS = (
    *("samples", "top", "top_k", "negligible", "kernel_width"),
    *("discretize", "around_row", "bins", "selection"),
)
_DECIDE_RATES = (*_DECIDE_WEIGHTS, "runs", "engine", *Thresholds.model_fields)


def against_all(old: Results, new: Results) -> list[str]:
    before, after = old.subject, new.subject
    if before.kind != after.kind:
        return [f"The data differs in kind: {before.kind}, then {after.kind}."]
    if (before.scale, before.explained) != (after.scale, after.explained):
        return [f"The output explained was {before.explained!r}, and is {after.explained!r}."]
    if not {f.name for f in before.features} & {f.name for f in after.features}:
        return ["The models share no input."]
    targets = old.settings.target, new.settings.target
    if before.task == "regression" and None not in targets and targets[0] != targets[1]:
        return [f"The models predict different columns: “{targets[0]}”, then “{targets[1]}”."]
    return []


def against_rates(old: Results, new: Results) -> list[str]:
    return _differing(old, new, _DECIDE_RATES)


def against_weights(old: Results, new: Results) -> list[str]:
    subject = old.subject
    reasons = _differing(old, new, _DECIDE_WEIGHTS)
    if subject.kind == "image":
        reasons.append("A region is not the same from one row to another.")
    elif any(own.settings.text in own.settings.redact for own in (old, new)):
        reasons.append("The words are redacted, so they cannot be matched.")
    return reasons


def cautions(old: Results, new: Results) -> list[str]:
    notes = [
        f"The {name} differs, so a change may come from it and not from the model."
        for role, name in (("data", "data"), ("train", "training data"))
        if not same_file(old, new, role)
    ]
    if "model" in old.provenance.sha256 and same_file(old, new, "model"):
        notes.append("Both analyses are of the same model file.")
    for side, results in (("old", old), ("new", new)):
        if results.discredited:
            notes.append(f"A finding rules out quoting any weight of the {side} analysis.")
    versions = [results.provenance.versions.get("limereport") for results in (old, new)]
    if versions[0] != versions[1]:
        notes.append(f"limereport changed from version {versions[0]} to {versions[1]}.")
    return notes


def _differing(old: Results, new: Results, names: Iterable[str]) -> list[str]:
    def shown(value: object) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return "the default" if value is None else str(value)

    before, after = dict(old.settings), dict(new.settings)
    return [
        f"{flag(name)} was {shown(before[name])}, and is {shown(after[name])}."
        for name in dict.fromkeys(names)
        if before[name] != after[name]
    ]
