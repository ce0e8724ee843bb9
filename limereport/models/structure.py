"""Looks inside pipelines and wrappers, without importing the libraries that they come from."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

SCORING_METHODS = ("predict_proba", "decision_function", "predict")

_BOOSTERS = {"xgboost": "XGBoost", "lightgbm": "LightGBM", "catboost": "CatBoost"}
# The libraries whose models may be called from several threads at once.
_THREAD_SAFE = {"sklearn", "xgboost", "lightgbm", "onnx"}
_KNOWN_LIBRARIES = _THREAD_SAFE | {"catboost", "statsmodels", "category_encoders", "feature_engine"}
# scikit-learn's wrappers are recognised by an attribute, the start of a name, or a part of it.
_WRAPPERS = ("best_estimator_", "regressor_", "calibrated_classifiers_")
_ENSEMBLES = ("Stacking", "Voting", "MultiOutput", "OneVs", "OutputCode")
_DELEGATES = ("FrozenEstimator", "_CalibratedClassifier", "ThresholdClassifier")


def library_of(model: Any) -> str:
    """Name the package that a model's class comes from, or the booster that it extends."""
    if type(model).__module__ == "limereport.models.libraries.onnx":
        return "onnx"
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    return next((name for name in packages if name in _BOOSTERS), packages[0])


def is_a(model: Any, class_name: str) -> bool:
    """Tell whether a model's class, or one that it extends, has this name."""
    return any(kind.__name__ == class_name for kind in type(model).__mro__)


def owner_of(model: Any) -> Any:
    """Return the object that knows the columns and classes, where the model is a method of it."""
    is_scoring = inspect.ismethod(model) and model.__name__ in SCORING_METHODS
    return model.__self__ if is_scoring else model


def booster_of(model: Any) -> Any:
    """Return the Booster inside an estimator of XGBoost or LightGBM, or a Booster itself."""
    return (
        model.get_booster() if hasattr(model, "get_booster") else getattr(model, "booster_", model)
    )


def members(model: Any) -> list[Any]:
    """List the fitted models to which a wrapper hands its input unchanged."""
    kind = type(model).__name__
    # A user's wrapper may change the input first, whatever its attributes are called.
    if library_of(model) != "sklearn" and not kind.endswith("SearchCV"):
        return []
    for attribute in _WRAPPERS:
        inner = getattr(model, "__dict__", {}).get(attribute)
        if inner is not None:
            return inner if isinstance(inner, list) else [inner]
    if any(word in kind for word in _DELEGATES):
        return [vars(model).get("estimator_", model.estimator)]
    if kind.startswith(_ENSEMBLES):
        return list(getattr(model, "estimators_", ()))
    return []


def steps_of(model: Any) -> list[Any]:
    """List the steps of a pipeline that act when it predicts."""
    if not (hasattr(model, "named_steps") and hasattr(model, "steps")):
        return []
    steps = [step for _, step in model.steps if step is not None and not isinstance(step, str)]
    return [step for step in steps if not hasattr(step, "fit_resample")]


def stages(model: Any) -> list[Any]:
    """Flatten pipelines, searches and frozen models into the steps that an input passes through."""
    if is_a(model, "FrozenEstimator"):
        inner = members(model)
    else:
        inner = steps_of(model) or (members(model) if hasattr(model, "best_estimator_") else [])
    return [stage for step in inner for stage in stages(step)] or [model]


def final_step(model: Any) -> Any:
    """Return the estimator at the end of any pipelines and searches."""
    return stages(model)[-1]


def first_step(model: Any) -> Any:
    """Return the first estimator that sees the model's input."""
    while inner := steps_of(model) or members(model):
        model = inner[0]
    return model


def fitted_parts(model: Any) -> Iterator[Any]:
    """Yield a model and, as far as its library is known, everything that it holds."""
    if model is None or isinstance(model, str):
        return
    yield model
    parts = steps_of(model) + members(model)
    if library_of(model) == "sklearn":
        held = vars(model)
        parts += held.get("estimators_", []) if is_a(model, "_BaseChain") else []
        # Where the members are not known, their template shows what they are.
        parts = parts or [held.get("estimator")]
        branches = [*held.get("transformers_", ()), *held.get("transformer_list", ())]
        parts += [branch[1] for branch in branches] + [held.get("final_estimator_")]
    for part in parts:
        yield from fitted_parts(part)


def is_thread_safe(model: Any) -> bool:
    """Tell whether every part of the model comes from a library that is known to be so."""
    return _comes_only_from(_THREAD_SAFE, model)


def has_custom_code(model: Any) -> bool:
    """Tell whether any part of the model is a function, or comes from an unknown library."""
    return not _comes_only_from(_KNOWN_LIBRARIES, model)


def _comes_only_from(libraries: set[str], model: Any) -> bool:
    return all(
        library_of(part) in libraries and getattr(part, "func", None) is None
        for part in fitted_parts(model)
    )


def describe(model: Any) -> str:
    """Say in a few words what kind of model this is."""
    if inspect.isroutine(model) or isinstance(model, partial):
        return f"Function {getattr(model, '__name__', '')}".strip()
    kind, library, last = type(model).__name__, library_of(model), final_step(model)
    if library == "onnx":
        return "ONNX model"
    if library == "statsmodels":
        return f"statsmodels {type(getattr(model, 'model', model)).__name__}"
    if kind == "Booster" and library in _BOOSTERS:
        return f"{_BOOSTERS[library]} booster"
    return kind if last is model else f"{kind} ending in {type(last).__name__}"


def input_names(step: Any) -> list[str] | None:
    """Return the names of the columns on which a step was fitted, if it kept them."""
    names = getattr(step, "feature_names_in_", None)
    return None if names is None else [str(name) for name in names]


def branch_inputs(step: Any, columns: Any) -> list[int]:
    """List the inputs that a branch of a ColumnTransformer takes."""
    positions = pd.Series(range(step.n_features_in_), input_names(step))
    if isinstance(columns, slice):
        named = isinstance(columns.start, str) or isinstance(columns.stop, str)
    else:
        columns = np.atleast_1d(columns).tolist()
        named = any(isinstance(column, str) for column in columns)
    return list(positions.loc[columns] if named else positions.iloc[columns])
