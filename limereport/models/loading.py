"""Loads the model that a user names."""

import importlib
import importlib.util
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

from limereport.errors import LimeReportError, cause
from limereport.models.onnx_model import OnnxModel
from limereport.names import listed
from limereport.sources import Source, identify, require

_REFERENCE = re.compile(r"(?P<holder>.+\.py|[\w.]+):(?P<name>[\w.]+)")
_WRAP = "write a Python file that loads it, and give FILE.py:NAME"
_NEEDS_CODE = {".pt", ".pth", ".h5", ".keras", ".safetensors", ".pmml", ".rds"}
_PACKAGES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"} | {
    name: name for name in ("catboost", "cloudpickle", "dill", "lightgbm", "torch", "xgboost")
}


@dataclass(frozen=True)
class Loaded:
    estimator: Any
    source: Source


def load_model(given: Any, trust: Sequence[str] = ()) -> Loaded:
    """Load a path, `file.py:name` or `module:name`. Any other object is the model itself."""
    if not isinstance(given, str | PathLike):
        return Loaded(given, Source(getattr(given, "__name__", type(given).__name__)))
    path = Path(given)
    reference = _REFERENCE.fullmatch(str(given))
    if reference and not path.exists():
        return _load_reference(reference["holder"], reference["name"])
    if path.is_dir():
        raise LimeReportError(f"{path} is a folder. Name a model's file, or {_WRAP}.")
    source = identify(path)
    if path.suffix.lower() == ".py":
        raise LimeReportError(f"Name the model or function in {path.name}, as {path.name}:NAME.")
    if path.suffix.lower() in _NEEDS_CODE:
        raise LimeReportError(f"{path.name} cannot be loaded without its code: {_WRAP}.")
    try:
        return Loaded(_load_file(path, trust), source)
    except LimeReportError:
        raise
    except Exception as error:
        raise LimeReportError(
            f"Cannot load {path.name} as a model ({cause(error)}). Give a joblib, pickle, skops, "
            "XGBoost, LightGBM, CatBoost or ONNX file, and use the library versions that saved it."
        ) from error


def _load_file(path: Path, trust: Sequence[str]) -> Any:
    with path.open("rb") as file:
        start = file.read(16)
    if path.suffix.lower() == ".onnx":
        return OnnxModel(path.read_bytes())
    if start.startswith((b"tree\n", b"tree\r")):
        # Read as text, since LightGBM aborts the process on Windows line ends.
        text = path.read_text(encoding="utf-8")
        if "end of trees" not in text:
            raise ValueError("the file is cut short")
        return require("lightgbm", "A LightGBM file").Booster(model_str=text)
    if start.lstrip().startswith(b"{"):
        content = bytearray(path.read_bytes())
        return require("xgboost", "An XGBoost file").Booster(model_file=content)
    if start.startswith(b"CBM1"):
        return require("catboost", "A CatBoost file").CatBoost().load_model(str(path))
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
    """scikit-learn only warns, though a model from another release may predict wrongly."""
    for message in messages:
        saved = getattr(message, "original_sklearn_version", None)
        if saved and saved.split(".")[:2] != message.current_sklearn_version.split(".")[:2]:
            raise LimeReportError(
                f"{name} was saved with scikit-learn {saved}, and may predict wrongly under "
                f"{message.current_sklearn_version}. Run: pip install scikit-learn=={saved}, or "
                "train it again, or export it as ONNX."
            )


def _load_reference(holder: str, name: str) -> Loaded:
    is_file = holder.endswith(".py")
    if is_file:
        identify(Path(holder))
    folder = str(Path(holder).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        module = _run_file(Path(holder)) if is_file else importlib.import_module(holder)
    except (Exception, SystemExit) as error:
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
    return Loaded(estimator, Source(f"{Path(holder).name}:{name}", digest))


def _run_file(path: Path) -> Any:
    module = type(sys)("_limereport_model")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    finally:
        # Unregistered, its functions travel to workers by value and not by name.
        del sys.modules[module.__name__]
    return module
