"""Files and objects in, a coded table and a predict function out."""

from limereport.inputs.preparation import prepare
from limereport.inputs.prepared import Feature, Model, Prepared, Source

__all__ = ["Feature", "Model", "Prepared", "Source", "prepare"]
