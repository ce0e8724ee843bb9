"""Loads the model that a user names, and refuses what is not a fitted model."""

import importlib
import importlib.util
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from limereport.common.names import listed
from limereport.common.sources import Source, identify, require
from limereport.errors import LimeReportError, cause
from limereport.models.calling import MODEL_ERRORS, Quiet
from limereport.models.inspection import read_schema
from limereport.models.libraries import library_scoring
from limereport.models.libraries.encoders import as_records
from limereport.models.libraries.onnx import OnnxModel, external_files
from limereport.models.libraries.xgboost import with_missing
from limereport.models.schema import Schema
from limereport.models.scoring import ESTIMATOR_LIBRARIES, Scoring, scoring_by_methods
from limereport.models.structure import (
    SCORING_METHODS,
    final_step,
    first_step,
    is_a,
    library_of,
    owner_of,
    stages,
)
from limereport.options.settings import Settings

REFERENCE = re.compile(r"(?P<holder>.+\.py|[\w.]+):(?P<name>[\w.]+)")
_WRAP = "write a Python file that loads it, and give FILE.py:NAME"
# Files with these endings hold no model that can be called without the user's code.
_NEEDS_CODE = {".pt", ".pth", ".h5", ".keras", ".safetensors", ".pmml", ".rds"}
# What to install for each module that a pickle may need.
_PACKAGES = {
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
    "category_encoders": "category-encoders",
    "feature_engine": "feature-engine",
} | {
    name: name
    for name in ("catboost", "cloudpickle", "dill", "lightgbm", "statsmodels", "torch", "xgboost")
}


@dataclass(frozen=True)
class LoadedModel:
    """Holds a model that has been loaded and read, but not yet called."""

    estimator: Any
    source: Source
    scoring: Scoring
    output: str | None  # which of several to explain

    @cached_property
    def schema(self) -> Schema:
        return read_schema(owner_of(self.estimator))

    @property
    def classes(self) -> list[Any]:
        """The classes that the model states. With several outputs, there are none."""
        return [label for label in self.scoring.classes if np.ndim(label) == 0]

    @property
    def needs_labels(self) -> bool:
        """Tell whether only --target can show that the model's output is a class's score."""
        return self.scoring.scale is None or self.scoring.if_two_labels is not None


def load_model(given: Any, settings: Settings) -> LoadedModel:
    """Load a path, `file.py:name` or `module:name`. Any other object is the model itself."""
    estimator, source = _open(given, settings.trust)
    _check_usable(estimator, source.name)
    if settings.missing is not None:
        estimator = with_missing(estimator, source.name, settings.missing)

    *before, last = stages(owner_of(estimator))
    scoring = library_scoring(last, settings)
    if scoring is None:
        scoring, before = scoring_by_methods(estimator, source.name), []
    for step in reversed(before):
        scoring = scoring.after(step.transform)
    if is_a(first_step(owner_of(estimator)), "DictVectorizer"):
        scoring = scoring.after(as_records)
    return LoadedModel(estimator, source, scoring, settings.output)


def identify_model_file(path: Path) -> Source:
    """Return the name and hash of a model's file. The hash covers an ONNX file's external data."""
    source = identify(path)
    if path.suffix.lower() != ".onnx":
        return source
    try:
        parts = external_files(path)
    except require("google.protobuf.message", "An ONNX file").DecodeError:
        return source  # A damaged file names no others.
    return source.covering(parts) if parts else source


def _check_usable(model: Any, name: str) -> None:
    """Refuse a class, a model that is not fitted, and an object that cannot predict."""
    if isinstance(model, type):
        raise LimeReportError(f"{name} is a class. Give a fitted instance of it.")
    runnable = any(hasattr(model, method) for method in SCORING_METHODS) or callable(model)
    last = final_step(owner_of(model))
    if library_of(last) in ESTIMATOR_LIBRARIES and not _is_fitted(last):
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


def _open(given: Any, trust: Sequence[str]) -> tuple[Any, Source]:
    """Return the model that an object, a path or a reference stands for, and its source."""
    if not isinstance(given, str | PathLike):
        return given, Source(getattr(given, "__name__", type(given).__name__))
    path = Path(given)
    reference = REFERENCE.fullmatch(str(given))
    if reference and not path.exists():
        return load_reference(reference["holder"], reference["name"])
    if path.is_dir():
        raise LimeReportError(f"{path} is a folder. Name a model's file, or {_WRAP}.")
    source = identify_model_file(path)
    if path.suffix.lower() == ".py":
        raise LimeReportError(f"Name the model or function in {path.name}, as {path.name}:NAME.")
    if path.suffix.lower() in _NEEDS_CODE:
        raise LimeReportError(f"{path.name} cannot be loaded without its code: {_WRAP}.")
    try:
        with Quiet.held():
            return _load_file(path, trust), source
    except LimeReportError:
        raise
    except MODEL_ERRORS as error:
        raise LimeReportError(
            f"Cannot load {path.name} as a model ({cause(error)}). Give a joblib, pickle, skops, "
            "XGBoost, LightGBM, CatBoost or ONNX file, and use the library versions that saved it."
        ) from error


def _load_file(path: Path, trust: Sequence[str]) -> Any:
    """Load a model's file, whose format is recognised by its first bytes."""
    with path.open("rb") as file:
        start = file.read(256)
    if path.suffix.lower() == ".onnx":
        return OnnxModel(path)
    if start.startswith((b"tree\n", b"tree\r")):
        # It is read as text, since LightGBM aborts the process on Windows line ends.
        text = path.read_text(encoding="utf-8")
        if "end of trees" not in text:
            raise ValueError("the file is cut short")
        return require("lightgbm", "A LightGBM file").Booster(model_str=text)
    is_catboost_json = re.match(rb'\s*{\s*"(ctr_data|features_info|model_info)"', start)
    if is_catboost_json or start.startswith(b"CBM1"):
        model = require("catboost", "A CatBoost file").CatBoost()
        return model.load_model(str(path), "json" if is_catboost_json else "cbm")
    if re.match(rb'\s*{\s*"name"\s*:\s*"tree"', start):
        raise LimeReportError(
            f"{path.name} is from LightGBM's dump_model, which LightGBM cannot load. "
            "Save the model with save_model."
        )
    if start.lstrip().startswith(b"{"):
        content = bytearray(path.read_bytes())
        return require("xgboost", "An XGBoost file").Booster(model_file=content)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            # By content as well as name, so that no skops file reaches pickle or the reverse.
            is_skops = start.startswith(b"PK") or path.suffix.lower() == ".skops"
            return _load_skops(path, trust) if is_skops else _load_pickle(path)
        finally:
            _refuse_other_version(path.name, [warning.message for warning in caught])


def _load_skops(path: Path, trust: Sequence[str]) -> Any:
    skops = require("skops.io", "A skops file")
    unknown = [name for name in skops.get_untrusted_types(file=path) if name not in trust]
    if unknown:
        raise LimeReportError(
            f"{path.name} holds types that could run code. If you trust them, add: "
            + " ".join(f"--trust {name}" for name in unknown)
        )
    return skops.load(path, trusted=list(trust))


def _load_pickle(path: Path) -> Any:
    import joblib

    try:
        return joblib.load(path)
    except (ImportError, AttributeError) as error:
        module = re.search(r"(?:module(?: named)?|from) '(\w+)", str(error))
        library = module[1] if module else ""
        if library in _PACKAGES and importlib.util.find_spec(library) is None:
            remedy = f"Install it with: pip install {_PACKAGES[library]}"
        elif library in (*_PACKAGES, "numpy", "pandas", "scipy"):
            remedy = f"It comes from another version of {library}: install the one that saved it."
        else:
            remedy = f"Install that code or put its folder on PYTHONPATH, or {_WRAP}."
        raise LimeReportError(
            f"{path.name} needs code that cannot be imported ({cause(error)}). {remedy}"
        ) from error


def _refuse_other_version(name: str, messages: Sequence[Any]) -> None:
    """Refuse a model of another scikit-learn release, which only warns but may predict wrongly."""
    for message in messages:
        saved = getattr(message, "original_sklearn_version", None)
        if saved and saved.split(".")[:2] != message.current_sklearn_version.split(".")[:2]:
            raise LimeReportError(
                f"{name} was saved with scikit-learn {saved}, and may predict wrongly under "
                f"{message.current_sklearn_version}. Run: pip install scikit-learn=={saved}, or "
                "train it again, or export it as ONNX."
            )


def load_reference(holder: str, name: str) -> tuple[Any, Source]:
    """Import a Python file or a module, and return what it defines under this name."""
    is_file = holder.endswith(".py")
    if is_file:
        identify(Path(holder))
    folder = str(Path(holder).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        with Quiet.held():
            module = _run_file(Path(holder)) if is_file else importlib.import_module(holder)
    except MODEL_ERRORS as error:
        raise LimeReportError(
            f"Importing {holder} failed ({cause(error)}). Mend it so that Python can import it."
        ) from error
    try:
        estimator = reduce(getattr, name.split("."), module)
    except AttributeError:
        defined = [other for other in vars(module) if not other.startswith("_")]
        raise LimeReportError(
            f"{holder} defines no {name!r}. Choose from {listed(defined, 12)}."
        ) from None
    file = getattr(module, "__file__", None)
    digest = identify(Path(file)).sha256 if file else None
    return estimator, Source(f"{Path(holder).name}:{name}", digest)


def _run_file(path: Path) -> Any:
    """Run a Python file, and return it as a module."""
    module = type(sys)("_limereport_model")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    finally:
        # Unregistered, its functions travel to workers by value and not by name.
        del sys.modules[module.__name__]
    return module
