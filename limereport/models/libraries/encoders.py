"""Reads the encoders that work by a column's name.

They are DictVectorizer, and those of category_encoders and feature-engine.
"""

from typing import Any

import pandas as pd

from limereport.models.schema import Expectation, Schema
from limereport.models.structure import is_a, library_of

# feature-engine's steps of these kinds change no value of a column but the missing ones.
_KEEP_VALUES = ("feature_engine.imputation", "feature_engine.selection")


def named_expectations(step: Any) -> dict[str, Expectation] | None:
    """Say what a step expects of each column that it changes, or return None for other steps."""
    if library_of(step) == "category_encoders":
        known = _category_encoders_levels(step)
        return {str(name): _categories(known.get(name)) for name in step.cols}
    if library_of(step) != "feature_engine":
        return None
    module, columns = type(step).__module__, getattr(step, "variables_", ())
    if module.startswith(_KEEP_VALUES):
        return {}
    if not module.startswith("feature_engine.encoding"):
        return {str(name): Expectation() for name in columns}
    # A tree encoder holds an encoder and its trees, where the others hold their levels.
    known = getattr(step, "encoder_dict_", None) or step.encoder_[0].encoder_dict_
    keeps_some = is_a(step, "RareLabelEncoder") or is_a(step, "StringSimilarityEncoder")
    keeps_some |= any(
        getattr(step, option, None)
        for option in ("top_categories", "drop_last", "drop_last_binary")
    )
    return {str(name): _categories(list(known[name]), keeps_some) for name in columns}


def _category_encoders_levels(step: Any) -> dict[Any, list[Any]]:
    """Return each column's levels. The encoders that hash or split words keep none."""
    if is_a(step, "SummaryEncoder"):
        step = step.encoder_list[0]
    step = getattr(step, "ordinal_encoder", None) or step
    mapping = getattr(step, "mapping", None) or {}
    if isinstance(mapping, list):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping if "mapping" in entry}
    return {name: list(getattr(known, "index", known)) for name, known in mapping.items()}


def _categories(levels: list[Any] | None, open_ended: bool = False) -> Expectation:
    return Expectation(
        categorical=True, levels=levels, open_ended=open_ended, as_objects=levels is not None
    )


def records_schema(vectorizer: Any) -> Schema:
    """Read a DictVectorizer, which names a number's output `name` and a word's `name=word`."""
    levels: dict[str, list[str]] = {}
    for feature in vectorizer.feature_names_:
        name, separator, level = str(feature).partition(vectorizer.separator)
        levels.setdefault(name, []).extend([level] if separator else [])
    schema = Schema(list(levels), len(levels))
    for position, known in enumerate(levels.values()):
        schema.by_position[position] = _categories(known) if known else Expectation(numeric=True)
    return schema


def as_records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return frame.to_dict("records")
