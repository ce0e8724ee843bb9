"""Finds the method that gives a model's scores, and what they mean."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError
from limereport.models.boosters import library_of
from limereport.models.inspection import members, steps_of
from limereport.models.onnx_model import OnnxModel
from limereport.names import listed

_METHODS = ("predict_proba", "decision_function", "predict")
_THREAD_SAFE = {"sklearn", "xgboost", "lightgbm"}
_KNOWN_LIBRARIES = {*_THREAD_SAFE, "catboost"}
_BOOSTERS = {"xgboost": "XGBoost booster", "lightgbm": "LightGBM booster"}


@dataclass(frozen=True)
class Scorer:
    """A model's scoring function. Where `scale` is None, only its outputs can tell."""

    score: Callable[[Any], Any]
    scale: Literal["probability", "margin", "value"] | None
    classes: list[Any] = field(default_factory=list)  # a list for each output, where several
    notes: tuple[str, ...] = ()


def owner_of(model: Any) -> Any:
    """The object that knows the columns and classes, where the model is one of its methods."""
    is_scoring = inspect.ismethod(model) and model.__name__ in _METHODS
    return model.__self__ if is_scoring else model


def final_step(model: Any) -> Any:
    """The estimator at the end of any pipelines and searches."""
    steps = steps_of(model)
    inner = steps or (members(model) if hasattr(model, "best_estimator_") else [])
    return final_step(inner[-1]) if inner else model


def describe(model: Any) -> str:
    if isinstance(model, OnnxModel):
        return "ONNX model"
    if inspect.isroutine(model) or isinstance(model, partial):
        return f"Function {getattr(model, '__name__', '')}".strip()
    kind, last = type(model).__name__, final_step(model)
    if kind == "Booster":
        return _BOOSTERS.get(library_of(model), kind)
    return kind if last is model else f"{kind} ending in {type(last).__name__}"


def is_thread_safe(model: Any) -> bool:
    """Whether every part of the model comes from a library that is known to be so."""
    if isinstance(model, OnnxModel | str) or model is None:
        return True
    if library_of(model) not in _THREAD_SAFE or getattr(model, "func", None) is not None:
        return False
    parts = steps_of(model) + members(model)
    parts += [branch[1] for branch in getattr(model, "transformers_", ())]
    parts += [branch[1] for branch in getattr(model, "transformer_list", ())]
    parts += [vars(model).get(name) for name in ("estimator", "final_estimator_")]
    return all(map(is_thread_safe, parts))


def check_usable(model: Any, name: str) -> None:
    """Refuse what is not a fitted model."""
    if isinstance(model, type):
        raise LimeReportError(f"{name} is a class. Give a fitted instance of it.")
    runnable = any(hasattr(model, method) for method in _METHODS) or callable(model)
    last = final_step(model)
    if library_of(last) in _KNOWN_LIBRARIES and not _is_fitted(last):
        raise LimeReportError(f"{name} has not been fitted. Call fit, then save the model.")
    if not (runnable or isinstance(model, OnnxModel)):
        keys = f" with the keys {listed(model)}" if isinstance(model, dict) else ""
        raise LimeReportError(
            f"{name} is a {type(model).__name__}{keys}, which cannot predict. Give the fitted "
            "model itself, or a function that calls it."
        )


def _is_fitted(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if library_of(model) == "catboost":
        return bool(model.is_fitted())
    try:
        if hasattr(model, "fit"):
            check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def find_scorer(model: Any, name: str, output: str | None) -> Scorer:
    if isinstance(model, OnnxModel):
        return _onnx(model, output)
    library, kind = library_of(model), type(model).__name__
    if (library, kind) == ("xgboost", "Booster"):
        return _xgboost(model)
    if (library, kind) == ("lightgbm", "Booster"):
        return _lightgbm(model)
    owner = owner_of(model)
    known = getattr(owner, "classes_", None)
    classes = [] if known is None else list(known)
    if (library, kind) == ("catboost", "CatBoost") and classes:
        return Scorer(partial(model.predict, prediction_type="Probability"), "probability", classes)

    offered = [method for method in _METHODS if hasattr(model, method)]
    method = model.__name__ if owner is not model else next(iter(offered), None)
    score = getattr(owner, method) if method else model
    if method == "predict_proba":
        return Scorer(score, "probability", classes)
    if method == "decision_function":
        if len(classes) > 2 and getattr(final_step(owner), "decision_function_shape", "") == "ovo":
            raise LimeReportError(
                f"{name} scores pairs of classes. Set its decision_function_shape to 'ovr'."
            )
        return Scorer(score, "margin", classes)
    if method and (classes or _is_clusterer(owner)):
        raise LimeReportError(
            f"{name} gives only labels, and LIME needs probabilities or scores. Give a model with "
            "predict_proba or decision_function, or a function that returns scores."
        )
    is_regressor = library_of(final_step(owner)) in _KNOWN_LIBRARIES
    return Scorer(score, "value" if is_regressor else None, classes)


def _is_clusterer(model: Any) -> bool:
    return any(kind.__name__ == "ClusterMixin" for kind in type(final_step(model)).__mro__)


def _onnx(model: OnnxModel, output: str | None) -> Scorer:
    outputs = model.score_outputs()
    if not outputs:
        raise LimeReportError("The ONNX model gives only labels. Export it with its probabilities.")
    if len(outputs) > 1 and output not in outputs:
        raise LimeReportError(f"The model has several outputs. Give --output: {listed(outputs)}.")
    chosen = output if output in outputs else outputs[0]
    return Scorer(partial(model.run, str(chosen)), None, model.classes())


def _xgboost(booster: Any) -> Scorer:
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    best, rounds = booster.attr("best_iteration"), booster.num_boosted_rounds()
    notes: tuple[str, ...] = ()
    if best is not None and int(best) + 1 < rounds:
        # XGBoost's scikit-learn classes stop at the best round, and its Booster does not.
        used = int(best) + 1 if booster.attr("scikit_learn") else rounds
        notes = (f"Used {used} of the booster's {rounds} rounds. Its best was {int(best) + 1}.",)
        rounds = used
    scale: Any = "probability" if objective.startswith(("binary:", "multi:")) else "value"
    if objective in ("binary:logitraw", "binary:hinge"):
        return Scorer(partial(_run_xgboost, booster, rounds, objective), "margin", [0, 1], notes)
    return Scorer(partial(_run_xgboost, booster, rounds, objective), scale, [], notes)


def _run_xgboost(booster: Any, rounds: int, objective: str, inputs: Any) -> Any:
    import xgboost
    from scipy.special import softmax

    types = None if isinstance(inputs, pd.DataFrame) else booster.feature_types
    matrix = xgboost.DMatrix(inputs, feature_types=types, enable_categorical=True)
    gives_labels = objective in ("multi:softmax", "binary:hinge")
    scores = booster.predict(matrix, output_margin=gives_labels, iteration_range=(0, rounds))
    return softmax(np.asarray(scores), axis=1) if objective == "multi:softmax" else scores


def _lightgbm(booster: Any) -> Scorer:
    objective = booster.dump_model(num_iteration=1).get("objective", "")
    if objective.startswith("multiclass"):
        return Scorer(
            booster.predict, "probability", list(range(booster.num_model_per_iteration()))
        )
    return Scorer(booster.predict, "probability" if objective.startswith("binary") else "value")
