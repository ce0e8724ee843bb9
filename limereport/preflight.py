"""Before the long work: refuse what is too large, and say what was inferred and what to expect."""

from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.explain.explainers import Explainer
from limereport.forecast import duration, forecast
from limereport.render.text import series
from limereport.results.redaction import spellings_in_use
from limereport.settings import Settings
from limereport.spaces.base import Space
from limereport.spaces.rows import RowChoice, fixed_output, rows_with_ids
from limereport.workers import Observer, Workers

# The limit of rows × runs × features, and of runs × samples × features: about 10 GB of memory.
MAX_CELLS = 100_000_000
# With fewer runs than this, a row's other results take most of its memory.
_LEAST_RUNS = 10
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


def used_columns(prepared: Prepared, settings: Settings) -> list[str]:
    """Return the names of the features, and of the id, group and target columns."""
    roles = [settings.id, *settings.group, settings.target]
    return [*(feature.name for feature in prepared.features), *filter(None, roles)]


def resolve_names(prepared: Prepared, settings: Settings) -> Settings:
    """Return the settings with --redact in the data's spelling, and --row-id as positions."""
    features = [feature.name for feature in prepared.features]
    hidden = spellings_in_use(settings.redact, features, used_columns(prepared, settings))
    settings = settings.model_copy(update={"redact": hidden})
    rows = (*settings.row, *rows_with_ids(prepared.ids, settings))
    return settings.model_copy(update={"row": rows, "row_id": ()})


def check_size(prepared: Prepared, rows: int, settings: Settings) -> None:
    """Refuse a number of rows or samples that would not fit in memory."""
    features = len(prepared.features)
    for option, count, runs in (
        ("--rows", rows, max(settings.runs, _LEAST_RUNS)),
        ("--samples", settings.samples, settings.runs),
    ):
        if count > (most := MAX_CELLS // (runs * features)):
            raise LimeReportError(
                f"{option} is {count:,}, above the limit of {most:,} for {features:,} features "
                f"and {settings.runs} runs, which would take too much memory. Lower {option}."
            )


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
