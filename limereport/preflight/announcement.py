"""Tells the user what was inferred about the model and the data, and what to expect."""

from limereport.encoding.prepared import Prepared
from limereport.execution.workers import Observer, Workers
from limereport.explain.explainers import Explainer
from limereport.preflight.forecast import duration, forecast
from limereport.render.text import series
from limereport.spaces.base import Space
from limereport.spaces.rows import RowChoice, fixed_output

_LISTED_NAMES = 12  # about two lines of the terminal
_TASKS = {
    "binary": "binary classifier",
    "multiclass": "multi-class classifier",
    "regression": "regression",
}
_OUTPUTS = {
    "probability": "the probability of {}",
    "margin": "the margin for {}",
    "value": "the model’s prediction",
    "anomaly_score": "the model’s anomaly score",
    "label": "the score of {}, for one label of several",
}
_KINDS = {"number": "continuous", "whole": "whole-number", "category": "categorical"}


def announce_inputs(prepared: Prepared, space: Space, observer: Observer) -> None:
    """Say what was inferred about the model and the data."""
    inform, model = observer.inform, prepared.model
    inform("Model", f"{model.description}, {_TASKS[model.task]}")
    output = fixed_output(model, space.settings)
    name = "each row’s predicted class" if output is None else f"“{model.outputs[output]}”"
    inform("Explains", _OUTPUTS[model.meaning or model.scale].format(name))
    if (boundary := space.rows.boundary) is not None:
        adverse = f"; {space.settings.adverse} it is adverse" if space.settings.adverse else ""
        inform("Cut-off", f"{boundary:g}{adverse}")
    for kind in dict.fromkeys(space.inputs.values()):
        names = [name for name, of_kind in space.inputs.items() if of_kind == kind]
        inform("Features", f"{len(names)} {_KINDS.get(kind, kind)}: {_some(names)}")
    if fixed := [f.name for f in prepared.features if f.name not in space.inputs]:
        inform("Held fixed", _some(fixed))
    if prepared.ignored:
        inform("Ignored", _some(list(prepared.ignored)))
    for note in prepared.notes:
        inform("Inferred", note)


def announce(prepared: Prepared, choice: RowChoice, explainer: Explainer, workers: Workers) -> None:
    """Say what was inferred, which rows are analysed, and how long a slow analysis may take."""
    inform, space = workers.observer.inform, explainer.space
    announce_inputs(prepared, space, workers.observer)
    logged = " that have or need an explanation" * (choice.available < len(prepared.data))
    added = (choice.drawn & ~choice.sampled).sum()
    rarer = f", {added:,} of them added from the cut-off's rarer side" if added else ""
    inform("Rows", f"{len(space.rows):,} of {choice.available:,}{logged}{rarer}")
    if timed := explainer.time_calls():
        inform(
            "Expect",
            f"{timed[0]:,} calls of your explainer, and about {duration(timed[1])} of its time. "
            "To cut it, lower --rows and --runs.",
        )
    if expected := forecast(explainer):
        inform("Expect", expected)


def _some(names: list[str]) -> str:
    return series(names, _LISTED_NAMES)
