"""Puts any loaded model behind one calling convention, and checks that it can be explained."""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from limereport.common.arrays import Floats
from limereport.common.names import are_positions, find_name, listed, show_levels
from limereport.errors import LimeReportError
from limereport.models.calling import Caller, ModelFailure, as_matrix, in_unit_range
from limereport.models.deciding import find_decision
from limereport.models.labelled import score_labels, score_table
from limereport.models.loading import LoadedModel
from limereport.models.model import Model, Scale
from limereport.models.scoring import Scoring
from limereport.models.structure import describe, is_thread_safe, owner_of

# How far probabilities may be from adding up to 1. It allows for half precision's rounding.
_SUM_TOLERANCE = 1e-3
# The rows in the first and in the largest call that looks for two different outputs. The first
# nearly always finds them. Later calls grow, up to a size that fits in memory.
_FIRST_BATCH, _LARGEST_BATCH = 64, 50_000


@dataclass(frozen=True)
class _ChosenOutput:
    """Holds the part of a model's result that is explained, with its values on the sample."""

    caller: Caller
    outputs: Floats
    classes: list[Any]
    name: str | None = None  # where it was chosen among several


def adapt(
    loaded: LoadedModel,
    sample: Any,
    *,
    takes_arrays: bool = False,
    two_labels: bool | None = None,
    unread: Sequence[Hashable] = (),
    redacted: Collection[Hashable] = (),
) -> tuple[Model, list[str]]:
    """Learn a model's task from a sample of inputs, and return it with notes on what was inferred.

    The sample is a frame, an array or a list. `two_labels` says whether --target takes two values,
    and is None without it. The `unread` columns hold filler. No message shows those, or the values
    of the `redacted` ones. ModelFailure is raised where the model does not accept the sample.
    """
    scoring, name = loaded.scoring, loaded.source.name
    scale = scoring.scale
    if scoring.if_two_labels and two_labels is not None:
        scale = scoring.if_two_labels if two_labels else "value"
    caller = Caller(name, scoring.score, takes_arrays, unread, redacted)
    explained = _choose_output(caller, replace(scoring, scale=scale), sample, loaded.output)
    outputs, classes = explained.outputs, explained.classes
    width = outputs.shape[1]
    scale = scale or _infer_scale(outputs, classes, bool(two_labels))

    is_value = width == 1 and (scale == "value" or (scale == "margin" and not classes))
    # The first class is derived from the second even where the model gives both, so that all
    # saved forms of a model round alike.
    is_mirrored = not is_value and (width == 1 or (width == 2 and _sum_to_one(outputs)))
    caller = replace(
        explained.caller,
        width=width,
        are_probabilities=scale == "probability",
        mirror=scale if is_mirrored and scale != "value" else None,
    )
    if is_value:
        plain = "score" if scale == "margin" else "prediction"
        labels: tuple[str, ...] = (explained.name or plain,)
    else:
        classes = classes or [0, 1]
        labels = _class_labels(classes, max(width, 2))
    model = Model(
        source=loaded.source,
        description=describe(loaded.estimator),
        task="regression" if is_value else "multiclass" if width > 2 else "binary",
        scale=scale,
        outputs=labels,
        call=caller,
        estimator=loaded.estimator,
        thread_safe=is_thread_safe(owner_of(loaded.estimator)),
        meaning="label" if explained.name and not is_value else scoring.meaning,
        doubts=scoring.doubts,
    )
    _check_repeatable(model, sample)
    if not is_value:
        threshold, decide = find_decision(caller, scoring, scale, classes, sample)
        model = replace(model, threshold=threshold, decide=decide)
    return model, [*scoring.notes, *_notes_on_output(model, scoring, two_labels)]


def _notes_on_output(model: Model, scoring: Scoring, two_labels: bool | None) -> list[str]:
    """Return a note for the terminal, where the meaning of the output was inferred or unusual."""
    if model.meaning == "anomaly_score":
        return ["The model's anomaly score is explained. It is below 0 for a row that it flags."]
    if model.scale == "margin":
        return ["The model gives no probabilities, so its margin is explained."]
    meaning = "a value" if model.scale == "value" else "class probabilities"
    taken = f"Took the output of {model.source.name} as {meaning}."
    if scoring.if_two_labels and two_labels is None:
        return [f"{taken} It does not say whether it was fitted to classes; --target settles that."]
    return [taken] if scoring.scale is None or scoring.if_two_labels else []


def _choose_output(
    caller: Caller, scoring: Scoring, sample: Any, output: str | None
) -> _ChosenOutput:
    """Call the model for the first time. Of several outputs, take the one that --output names."""
    result = caller.guarded(caller.result, sample)
    classes, name = scoring.classes, None
    if labels := caller.guarded(lambda _: score_labels(result), sample):
        caller = replace(caller, score=partial(score_table, caller.score, classes or labels))
        result = caller.guarded(caller.result, sample)
    if isinstance(result, list | tuple) and _is_list_of_outputs(result, len(sample)):
        part = _find_output(output, range(len(result)))
        caller, result, name = replace(caller, part=part), result[part], f"output {part}"
        classes = list(classes[part]) if classes else []
    outputs = caller.guarded(lambda _: as_matrix(result, len(sample)), sample)
    width = outputs.shape[1]
    columns = list(getattr(result, "columns", range(width)))
    if width > 1 and scoring.scale != "value" and not np.isfinite(outputs).all():
        caller(sample)  # Raise now, or a NaN would pass for outputs that do not add up to 1.

    if width > 1 and not _are_classes(caller, scoring, classes, sample, outputs):
        column = _find_output(output, columns)
        caller = replace(caller, column=column)
        name = f"output {column}" if are_positions(columns) else str(columns[column])
        if classes and np.ndim(classes[column % len(classes)]):
            classes = list(classes[column])
        elif classes or scoring.scale in ("probability", "margin"):
            classes = [0, 1]
    elif width > 1:
        classes = classes or columns
    if output not in (None, scoring.output_name) and name is None:
        raise LimeReportError(
            f"--output got {output!r}, but the model has one output. Leave it out, or choose a "
            "class with --class."
        )
    if name or not np.isfinite(outputs).all():
        outputs = caller(sample)
    return _ChosenOutput(caller, outputs, classes, name)


def _is_list_of_outputs(result: Sequence[Any], rows: int) -> bool:
    """Tell whether a list holds a result for each output, and not a row for each input."""
    shapes = [tuple(getattr(part, "shape", ())) for part in result]
    if isinstance(result, list) and len(result) == rows and all(len(s) < 2 for s in shapes):
        return False
    return bool(shapes) and all(shape[:1] == (rows,) for shape in shapes)


def _find_output(output: str | None, names: Sequence[Any]) -> int:
    """Return the position of the output that --output names, or refuse with the choices."""
    spelled = [str(name) for name in names]
    position = None if output is None else find_name(output, spelled)
    if position is None:
        start = "The model has" if output is None else f"--output got {output!r}, but the model has"
        raise LimeReportError(
            f"{start} {len(names)} outputs: {listed(spelled, 12)}. Choose one with --output."
        )
    return position


def _sum_to_one(outputs: Floats) -> bool:
    return in_unit_range(outputs) and bool(np.allclose(outputs.sum(axis=1), 1, atol=_SUM_TOLERANCE))


def _are_classes(
    caller: Caller, scoring: Scoring, classes: Sequence[Any], sample: Any, outputs: Floats
) -> bool:
    """Tell whether several columns are the classes of one output, and not several outputs."""
    if scoring.scale == "value" or scoring.is_multilabel:
        return False
    if scoring.is_multilabel is False or _sum_to_one(outputs) or caller.part is not None:
        return scoring.scale is not None or bool(classes) or _sum_to_one(outputs)
    # The scores of one class against the rest need not add up, but such a model picks one class.
    if scoring.choose and classes:
        chooser = replace(caller, score=scoring.choose)
        with suppress(ModelFailure):
            return np.shape(chooser.guarded(chooser.result, sample))[1:] in ((), (1,))
    if scoring.scale == "probability":
        return not are_positions(classes)
    return bool(classes) or scoring.scale == "margin"


def _infer_scale(outputs: Floats, classes: Sequence[Any], two_labels: bool) -> Scale:
    """Tell the scale of a model that does not state it, from its outputs on the sample."""
    if outputs.shape[1] > 1:
        return "probability" if _sum_to_one(outputs) else "margin"
    if classes:
        return "probability" if in_unit_range(outputs) else "margin"
    graded = in_unit_range(outputs) and np.any(outputs % 1 != 0)
    return "probability" if two_labels and graded else "value"


def _class_labels(classes: Sequence[Any], width: int) -> tuple[str, ...]:
    """Spell the classes, and refuse a model that lacks a score for each."""
    if len(classes) < 2:
        raise LimeReportError(
            f"The model knows only the class {listed(classes)}. Train it on two or more."
        )
    if len(classes) != width:
        raise LimeReportError(
            f"The model has the {len(classes)} classes {listed(classes)}, but its scores are for "
            f"{width}. It should return a score for each class."
        )
    return show_levels([c.item() if isinstance(c, np.generic) else c for c in classes])


def _check_repeatable(model: Model, sample: Any) -> None:
    """Refuse a model whose output for an input depends on anything but that input."""
    half = len(sample) // 2
    first = model.call(sample)
    # Single precision rounds differently in batches of different sizes, by far less than this.
    tolerance = 1e-4 * np.ptp(first) + 1e-6 * np.abs(first).max()
    for start, fault in ((0, "between calls"), (half, "with the other rows in the batch")):
        change = np.abs(model.call(getattr(sample, "iloc", sample)[start:]) - first[start:]).max()
        if change > tolerance:
            raise LimeReportError(
                f"The output of {model.source.name} for the same input changes {fault}, by up to "
                f"{change:.3g}. Fix its seed, put it in evaluation mode, and score each row alone."
            )


def check_varies(model: Model, predict: Callable[[Floats], Floats], values: Floats) -> None:
    """Refuse a model that gives every row the same output."""
    reference, start, size = None, 0, _FIRST_BATCH
    while start < len(values):
        outputs = predict(values[start : start + size])
        reference = outputs[0] if reference is None else reference
        if np.any(outputs != reference):
            return
        start, size = start + size, min(size * 8, _LARGEST_BATCH)
    if np.array_equal(values, np.broadcast_to(values[0], values.shape), equal_nan=True):
        raise LimeReportError(
            "The data has only one distinct row, so nothing can be varied. Give --train."
        )
    shown = ", ".join(f"{value:.6g}" for value in outputs[0])
    raise LimeReportError(
        f"{model.source.name} gives the same output ({shown}) for every row, so there is nothing "
        "to explain. Check that it was trained, on columns like these, and that no scaler was "
        "left out of it."
    )
