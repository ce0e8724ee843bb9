"""Puts any loaded model behind one calling convention, and checks that it can be explained."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.encoding.coding import show_levels
from limereport.errors import LimeReportError
from limereport.models.boosters import library_of
from limereport.models.calling import Caller, as_matrix, in_unit_range
from limereport.models.loading import Loaded
from limereport.models.model import Model
from limereport.models.onnx_model import OnnxModel
from limereport.models.scoring import Scorer, describe, final_step, is_thread_safe, owner_of
from limereport.names import are_positions, find_name, listed


def adapt(
    loaded: Loaded,
    scorer: Scorer,
    sample: Any,
    *,
    output: str | None = None,
    takes_arrays: bool = False,
    two_labels: bool = False,
    unread: Sequence[Hashable] = (),
) -> tuple[Model, list[str]]:
    """Learn a model's task from a sample of inputs: a frame, an array or a list.

    `two_labels` says that the data's labels take two values, so that a function's single output
    between 0 and 1 is a probability. The `unread` columns hold filler, which no message shows.
    """
    caller = Caller(loaded.source.name, scorer.score, takes_arrays, unread)
    result = caller.guarded(caller.result, sample)
    classes, scale, chosen = scorer.classes, scorer.scale, None
    if isinstance(result, list | tuple) and _are_parts(result, len(sample)):
        part = _choose(output, range(len(result)))
        caller, result, chosen = replace(caller, part=part), result[part], f"output {part}"
        classes = list(classes[part]) if classes else []
    outputs = caller.guarded(lambda _: as_matrix(result, len(sample)), sample)
    width = outputs.shape[1]
    names = list(result.columns) if isinstance(result, pd.DataFrame) else list(range(width))

    if width > 1 and scale != "value" and not np.isfinite(outputs).all():
        caller(sample)  # reports the input, where a gap would pass for a sum other than 1
    if width > 1 and not _are_classes(loaded.estimator, outputs, scale, classes):
        column = _choose(output, names)
        caller, classes, width = replace(caller, column=column), [], 1
        chosen = f"output {column}" if are_positions(names) else str(names[column])
    if output is not None and chosen is None and not _names_output(loaded.estimator, output):
        raise LimeReportError(
            f"--output got {output!r}, but the model has one output. Leave it out, or choose a "
            "class with --class."
        )

    if chosen or not np.isfinite(outputs).all():
        outputs = caller(sample)
    scale = scale or _infer_scale(outputs, classes, two_labels)
    notes = list(scorer.notes)
    labels: tuple[str, ...]
    task: Any = "multiclass" if width > 2 else "binary"
    if width == 1 and (scale == "value" or (scale == "margin" and not classes and not chosen)):
        task, labels = "regression", (chosen or ("score" if scale == "margin" else "prediction"),)
    else:
        # Also for two columns, so that all saved forms of a model round alike.
        mirrored = width == 1 or (width == 2 and _sum_to_one(outputs))
        caller = replace(caller, mirror=scale if mirrored and scale != "value" else None)
        labels = _class_labels(classes or (names if width > 1 else [0, 1]), max(width, 2))
    if scale == "margin":
        notes.append("The model gives no probabilities, so its margin is explained.")
    elif scorer.scale is None:
        meaning = "a value" if scale == "value" else "class probabilities"
        notes.append(f"Took the output of {caller.name} as {meaning}.")
    caller = replace(caller, width=width, are_probabilities=scale == "probability")
    estimator = loaded.estimator
    safe = is_thread_safe(owner_of(estimator))
    return Model(
        loaded.source, describe(estimator), task, scale, labels, caller, estimator, safe
    ), notes


def _are_parts(result: Sequence[Any], rows: int) -> bool:
    """Whether a list holds a result for each output, and not a row for each input."""
    shapes = [tuple(getattr(part, "shape", ())) for part in result]
    if isinstance(result, list) and len(result) == rows and all(len(s) < 2 for s in shapes):
        return False
    return bool(shapes) and all(shape[:1] == (rows,) for shape in shapes)


def _choose(output: str | None, names: Sequence[Any]) -> int:
    spelled = [str(name) for name in names]
    position = None if output is None else find_name(output, spelled)
    if position is None:
        start = "The model has" if output is None else f"--output got {output!r}, but the model has"
        raise LimeReportError(
            f"{start} {len(names)} outputs: {listed(spelled, 12)}. Choose one with --output."
        )
    return position


def _names_output(model: Any, output: str) -> bool:
    return isinstance(model, OnnxModel) and output in model.score_outputs()


def _sum_to_one(outputs: Floats) -> bool:
    return in_unit_range(outputs) and bool(np.allclose(outputs.sum(axis=1), 1, atol=1e-3))


def _are_classes(model: Any, outputs: Floats, scale: str | None, classes: Sequence[Any]) -> bool:
    """Whether several columns are the classes of one output, and not several outputs."""
    last = final_step(owner_of(model))
    if scale == "value" or getattr(last, "multilabel_", False):
        return False
    if scale != "probability":
        return bool(classes) or scale == "margin" or _sum_to_one(outputs)
    # The probabilities of one-against-all boosters need not add up.
    exempt = library_of(last) == "lightgbm" or not are_positions(classes)
    return exempt or _sum_to_one(outputs)


def _infer_scale(outputs: Floats, classes: Sequence[Any], two_labels: bool) -> Any:
    if outputs.shape[1] > 1:
        return "probability" if _sum_to_one(outputs) else "margin"
    if classes:
        return "probability" if in_unit_range(outputs) else "margin"
    graded = in_unit_range(outputs) and np.any(outputs % 1 != 0)
    return "probability" if two_labels and graded else "value"


def _class_labels(classes: Sequence[Any], width: int) -> tuple[str, ...]:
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


def check_repeatable(model: Model, sample: Any) -> None:
    """Refuse a model whose output for an input depends on anything but that input."""
    half = len(sample) // 2
    first = model.call(sample)
    # Single precision rounds differently in batches of different sizes.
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
    reference, start, size = None, 0, 64
    while start < len(values):
        outputs = predict(values[start : start + size])
        reference = outputs[0] if reference is None else reference
        if np.any(outputs != reference):
            return
        start, size = start + size, min(size * 8, 50_000)
    if np.array_equal(values, np.broadcast_to(values[0], values.shape), equal_nan=True):
        raise LimeReportError(
            "The data has only one distinct row, so nothing can be varied. Give --train."
        )
    shown = ", ".join(f"{value:.6g}" for value in outputs[0])
    raise LimeReportError(
        f"{model.source.name} gives the same output ({shown}) for every row, so there is nothing "
        "to explain. Check that it was trained, and on columns like these."
    )
