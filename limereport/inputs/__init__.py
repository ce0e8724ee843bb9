"""Files and objects in, a coded table and a predict function out."""

from limereport.inputs.delimited import row_lines
from limereport.inputs.names import find_name
from limereport.inputs.plain import read_table
from limereport.inputs.preparation import prepare
from limereport.inputs.prepared import Feature, Model, Prepared, Source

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
