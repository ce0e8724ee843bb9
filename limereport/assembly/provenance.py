"""What was analysed, and with what."""

import os
import platform
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

from limereport.analysis import Analysis
from limereport.common.sources import Source, identify
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.models.scoring import ESTIMATOR_LIBRARIES
from limereport.models.structure import fitted_parts, library_of, owner_of
from limereport.results.subject import FeatureInfo, Provenance, Subject
from limereport.spaces.rows import fixed_output

_ALWAYS = ("limereport", "lime", "shap", "numpy", "pandas", "scikit-learn", "scipy")
_IF_USED = ("xgboost", "lightgbm", "catboost", "onnxruntime", "torch")


def describe_subject(analysis: Analysis) -> Subject:
    """Describe the model, the data and the output that were analysed."""
    prepared, space = analysis.prepared, analysis.space
    model, fixed = prepared.model, fixed_output(prepared.model, space.settings)
    return Subject(
        model_name=model.source.name,
        model_description=model.description,
        data_name=prepared.data_source.name,
        train_name=prepared.train_source.name if prepared.train_source else None,
        task=model.task,
        scale=model.scale,
        explained=None if fixed is None else model.outputs[fixed],
        data_rows=len(prepared.data),
        train_rows=len(prepared.train),
        features=[FeatureInfo(name=name, kind=kind) for name, kind in space.inputs.items()],
        reference_rows=space.reference_count,
        kernel_width=space.kernel_width,
        kind=space.kind,
        meaning=model.meaning,
        constants=[f.name for f in prepared.features if f.name not in space.inputs],
    )


def sources_of(prepared: Prepared, files: Mapping[str, Any]) -> dict[str, Source]:
    """Identify each input, by its role. A frame is named by its type, and has no hash."""
    sources = {"model": prepared.model.source, "data": prepared.data_source}
    for role, given in files.items():
        if role == "train" and prepared.train_source:
            sources[role] = prepared.train_source
        elif isinstance(given, Source):
            sources[role] = given
        elif isinstance(given, str | os.PathLike):
            sources[role] = identify(Path(given))
        elif given is not None:
            sources[role] = Source(type(given).__name__)
    return sources


def roles_in_memory(given: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the roles that hold frames, models or functions, and not the names of files."""
    return tuple(r for r, item in given.items() if not isinstance(item, str | os.PathLike | None))


def report_date() -> str:
    """Today, or the day that SOURCE_DATE_EPOCH fixes for reproducible output."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        moment = datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise LimeReportError(
            f"SOURCE_DATE_EPOCH is {epoch!r}. Set it to whole seconds since 1970, or unset it."
        ) from None
    return moment.date().isoformat()


def _libraries_of(estimator: object) -> set[str]:
    """Return the packages of a model's parts or, for a function, of what its module holds."""
    parts = [*fitted_parts(owner_of(estimator)), *getattr(estimator, "__globals__", {}).values()]
    modules = [part.__name__ for part in parts if isinstance(part, ModuleType)]
    modules += [kind.__module__ for part in parts for kind in type(part).__mro__]
    modules += ["onnxruntime" for part in parts if library_of(part) == "onnx"]
    return {module.partition(".")[0] for module in modules}


def _is_self_contained(estimator: object) -> bool:
    """Tell whether a model holds no user's class or function, which could load other files."""
    return library_of(estimator) == "onnx" or all(
        type(part).__module__.partition(".")[0] in ESTIMATOR_LIBRARIES
        and getattr(part, "func", None) is None
        for part in fitted_parts(estimator)
    )


def trace(analysis: Analysis, date: str) -> Provenance:
    """Record what is needed to repeat the analysis: the command, the hashes and the versions."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _ALWAYS}
    used = _libraries_of(analysis.prepared.model.estimator)
    versions |= {name: sys.modules[name].__version__ for name in _IF_USED if name in used}
    space = analysis.space
    replica = space.replica_status
    return Provenance(
        date=date,
        command=analysis.command(),
        names={role: source.name for role, source in analysis.sources.items()},
        sha256={role: source.sha256 for role, source in analysis.sources.items() if source.sha256},
        in_memory=list(analysis.in_memory),
        self_contained=_is_self_contained(analysis.prepared.model.estimator),
        versions=versions,
        parity=analysis.parity,
        replica=replica,
    )
