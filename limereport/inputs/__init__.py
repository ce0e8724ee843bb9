"""Files and objects in, a coded table and a predict function out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from limereport.inputs.lines import row_lines
from limereport.inputs.names import find_name
from limereport.inputs.prepared import Feature, Model, Prepared, Source

if TYPE_CHECKING:
    from limereport.inputs.plain import read_table
    from limereport.inputs.preparation import prepare

__all__ = [
    "Feature",
    "Model",
    "Prepared",
    "Source",
    "find_name",
    "prepare",
    "read_table",
    "row_lines",
]

# Imported on first use, so that `limereport check --data` does not wait for pandas.
_MODULES = {"prepare": "preparation", "read_table": "plain"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
