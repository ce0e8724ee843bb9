"""What was analysed, with what, and the command that does it again."""

import os
import platform
import shlex
import sys
from datetime import UTC, datetime
from importlib.metadata import version

from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.results.subject import FeatureInfo, Parity, Provenance, Subject
from limereport.settings import Settings
from limereport.sources import Source
from limereport.spaces.base import Space
from limereport.spaces.rows import fixed_output

_ALWAYS = ("limereport", "lime", "shap", "numpy", "pandas", "scikit-learn", "scipy")
_IF_LOADED = ("xgboost", "lightgbm", "catboost", "onnxruntime", "torch")


def describe_subject(prepared: Prepared, space: Space) -> Subject:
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
        kernel_width=space.kernel_width,
        wording=space.wording,
    )


def sources_of(prepared: Prepared, compare: Source | None) -> dict[str, Source]:
    sources = {
        "model": prepared.model.source,
        "data": prepared.data_source,
        "train": prepared.train_source,
        "compare": compare,
    }
    return {role: source for role, source in sources.items() if source}


def command_for(sources: dict[str, Source], settings: Settings) -> str:
    words = ["limereport", "report"]
    for role, source in sources.items():
        words += [source.name] if role in ("model", "data") else [f"--{role}", source.name]
    return shlex.join(words + settings.as_flags())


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


def describe_provenance(
    sources: dict[str, Source], settings: Settings, date: str, parity: Parity | None
) -> Provenance:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _ALWAYS}
    versions |= {name: sys.modules[name].__version__ for name in _IF_LOADED if name in sys.modules}
    return Provenance(
        date=date,
        command=command_for(sources, settings),
        sha256={role: source.sha256 for role, source in sources.items() if source.sha256},
        versions=versions,
        parity=parity,
    )
