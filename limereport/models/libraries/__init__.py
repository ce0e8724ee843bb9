"""Each module here knows where one library keeps its columns, and what its outputs mean."""

from collections.abc import Callable
from typing import Any

from limereport.models.libraries import catboost, lightgbm, onnx, statsmodels, transformers, xgboost
from limereport.models.schema import Schema
from limereport.models.scoring import Scoring
from limereport.models.structure import library_of
from limereport.settings import Settings

_ReadSchema = Callable[[Any], Schema]
_ReadScoring = Callable[[Any, Settings], Scoring | None]

_READERS: dict[str, tuple[_ReadSchema, _ReadScoring]] = {
    "catboost": (catboost.read_schema, catboost.read_scoring),
    "lightgbm": (lightgbm.read_schema, lightgbm.read_scoring),
    "onnx": (onnx.read_schema, onnx.read_scoring),
    "statsmodels": (statsmodels.read_schema, statsmodels.read_scoring),
    "transformers": (transformers.read_schema, transformers.read_scoring),
    "xgboost": (xgboost.read_schema, xgboost.read_scoring),
}


def library_schema(model: Any) -> Schema | None:
    """Read a model's columns, or return None if it follows scikit-learn's conventions."""
    readers = _READERS.get(library_of(model))
    return readers[0](model) if readers else None


def library_scoring(model: Any, settings: Settings) -> Scoring | None:
    """Read a model's outputs, or return None if it follows scikit-learn's conventions."""
    readers = _READERS.get(library_of(model))
    return readers[1](model, settings) if readers else None
