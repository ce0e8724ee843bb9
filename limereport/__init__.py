"""Can this model's LIME explanations be trusted?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from limereport.errors import LimeReportError, LimeReportWarning

if TYPE_CHECKING:
    from limereport.api import Report, analyze, load
    from limereport.reasoner import Reasoner

__all__ = ["LimeReportError", "LimeReportWarning", "Reasoner", "Report", "analyze", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `limereport --help` does not wait for NumPy.
    if name in __all__:
        module = "reasoner" if name == "Reasoner" else "api"
        return getattr(import_module(f"limereport.{module}"), name)
    raise AttributeError(f"module 'limereport' has no attribute {name!r}")
