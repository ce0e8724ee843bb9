"""Can this model's LIME explanations be trusted?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from limereport.errors import LimeReportError, LimeReportWarning

if TYPE_CHECKING:
    from limereport.api import Report, analyze, load

__all__ = ["LimeReportError", "LimeReportWarning", "Report", "analyze", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `limereport --help` does not wait for NumPy.
    if name in __all__:
        return getattr(import_module("limereport.api"), name)
    raise AttributeError(f"module 'limereport' has no attribute {name!r}")
