"""Each module here knows where one library keeps its columns, and what its outputs mean."""

from typing import Any

from limereport.models.libraries import catboost, lightgbm, onnx, statsmodels, transformers, xgboost
from limereport.models.schema import Schema
from limereport.models.scoring import Scoring
from limereport.models.structure import library_of
from limereport.options.settings import Settings

# Each has a `read_schema` and a `read_scoring`, and is named as `library_of` names its library.
_MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (catboost, lightgbm, onnx, statsmodels, transformers, xgboost)
}


def library_schema(model: Any) -> Schema | None:
    """Read a model's columns, or return None if it follows scikit-learn's conventions."""
    module = _MODULES.get(library_of(model))
    return module.read_schema(model) if module else None


def library_scoring(model: Any, settings: Settings) -> Scoring | None:
    """Read a model's outputs, or return None if it follows scikit-learn's conventions."""
    module = _MODULES.get(library_of(model))
    return module.read_scoring(model, settings) if module else None
