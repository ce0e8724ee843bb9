"""Follows a model's columns through its steps, to learn what it expects of each."""

from typing import Any

import numpy as np
import pandas as pd

from limereport.models.boosters import booster_schema, library_of
from limereport.models.onnx_model import OnnxModel
from limereport.models.schema import Expectation, Schema

# What flows into a step: each column's position among the model's inputs, or None once it has
# been transformed. The whole is None behind a step whose outputs are unknown.
Flow = list[int | None] | None

_WRAPPERS = ("best_estimator_", "regressor_", "calibrated_classifiers_")
_ENSEMBLES = ("Stacking", "Voting", "MultiOutput", "OneVs", "OutputCode")
_DELEGATES = ("FrozenEstimator", "_CalibratedClassifier", "ThresholdClassifier")
_TAKE_ANYTHING = ("FunctionTransformer", "Vectorizer", "Hasher", "Dummy", "MissingIndicator")


def members(model: Any) -> list[Any]:
    """The fitted models to which a wrapper hands its own input."""
    kind = type(model).__name__
    # A user's own wrapper may change the input first, whatever its attributes are called.
    if library_of(model) != "sklearn" and not kind.endswith("SearchCV"):
        return []
    for attribute in _WRAPPERS:
        inner = getattr(model, "__dict__", {}).get(attribute)
        if inner is not None:
            return inner if isinstance(inner, list) else [inner]
    if any(word in kind for word in _DELEGATES):
        return [vars(model).get("estimator_", model.estimator)]
    if kind.startswith(_ENSEMBLES):
        return list(getattr(model, "estimators_", ()))
    return []


def steps_of(model: Any) -> list[Any]:
    """The steps of a pipeline that act when it predicts."""
    if not (hasattr(model, "named_steps") and hasattr(model, "steps")):
        return []
    steps = [step for _, step in model.steps if step is not None and not isinstance(step, str)]
    return [step for step in steps if not hasattr(step, "fit_resample")]


def read_schema(model: Any) -> Schema:
    if isinstance(model, OnnxModel):
        return model.schema()
    first = model
    while inner := steps_of(first) or members(first):
        first = inner[0]
    schema = booster_schema(first)
    if schema is None:
        names = next((n for m in (model, first) if (n := _names_of(m))), None)
        count = len(names) if names else getattr(first, "n_features_in_", None)
        schema = Schema(names, count, takes_arrays=bool(count) and not names)
    schema.by_position = {}
    walk = _Walk(schema)
    walk.visit(model, list(range(schema.count)) if schema.count else None)
    schema.unused = set(range(schema.count or 0)) - walk.read
    if any(expected.native for expected in schema.by_position.values()):
        schema.takes_arrays = False
    return schema


def _names_of(step: Any) -> list[str] | None:
    names = getattr(step, "feature_names_in_", None)
    return None if names is None else [str(name) for name in names]


class _Walk:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.read: set[int] = set()

    def visit(self, step: Any, flow: Flow) -> Flow:
        """Record what a step expects, and return what flows out of it."""
        kind = type(step).__name__
        if step == "passthrough" or (kind == "FunctionTransformer" and step.func is None):
            return flow
        if steps := steps_of(step):
            for inner in steps:
                flow = self.visit(inner, flow)
            return flow
        if kind == "ColumnTransformer":
            return self._split(step, flow)
        branches = (
            [b for _, b in step.transformer_list] if kind == "FeatureUnion" else members(step)
        )
        if branches:
            for branch in branches:
                self._mark(self.visit(branch, flow))
            if getattr(step, "passthrough", False):  # a stack's last model sees the input too
                self._mark(flow)
            return None
        self._mark(flow)
        return self._leaf(step, kind, flow)

    def _mark(self, flow: Flow) -> None:
        self.read.update(position for position in flow or () if position is not None)

    def _expectations(self, step: Any, flow: Flow) -> dict[int, Expectation]:
        """What is expected of each input of a step that is still one of the model's columns."""
        if flow is not None:
            return {i: self.schema.at(at) for i, at in enumerate(flow) if at is not None}
        return {
            i: self.schema.by_name.setdefault(name, Expectation(tentative=True))
            for i, name in enumerate(_names_of(step) or ())
        }

    def _leaf(self, step: Any, kind: str, flow: Flow) -> Flow:
        expectations = self._expectations(step, flow)
        if (booster := booster_schema(step)) is not None:
            self._adopt(booster, expectations, flow)
        elif library_of(step) != "sklearn":
            return None
        elif isinstance(getattr(step, "categories_", None), list):
            for i, expected in expectations.items():
                levels = step.categories_[i]
                expected.add_levels(pd.Series(levels, dtype=levels.dtype).tolist())
                expected.as_objects |= levels.dtype == object
        elif hasattr(getattr(step, "_preprocessor", None), "transformers_"):
            # Histogram boosting keeps the levels of its native categories nowhere else.
            self._split(step._preprocessor, flow)
        elif kind == "SimpleImputer":
            return self._impute(step, expectations, flow)
        elif flow is not None:
            for expected in expectations.values():
                expected.numeric |= not any(word in kind for word in _TAKE_ANYTHING)
        return None

    def _adopt(self, booster: Schema, expectations: dict[int, Expectation], flow: Flow) -> None:
        if flow is not None and None not in flow:
            self.schema.unplaced_levels = booster.unplaced_levels
        for i, expected in expectations.items():
            own = booster.at(i)
            expected.numeric |= own.numeric and flow is not None and not booster.unplaced_levels
            expected.categorical |= own.categorical
            expected.prefers_category |= own.prefers_category and flow is not None
            expected.influential |= own.influential and flow is not None
            if own.native and flow is not None:
                expected.native, expected.levels, expected.confirms = True, own.levels, own.confirms
            elif own.levels:
                expected.add_levels(own.levels)

    def _impute(self, step: Any, expectations: dict[int, Expectation], flow: Flow) -> Flow:
        for expected in expectations.values():
            expected.numeric |= step.strategy in ("mean", "median") and flow is not None
            if step.missing_values is None or isinstance(step.missing_values, str):
                expected.gap_words.append(step.missing_values)
        if flow is None:
            return None
        # Columns that were empty in training are dropped, and indicators are added at the end.
        kept = [at for at, fill in zip(flow, step.statistics_, strict=True) if not pd.isna(fill)]
        return kept + [None] * (len(step.get_feature_names_out()) - len(kept))

    def _split(self, step: Any, flow: Flow) -> Flow:
        outputs: list[int | None] = []
        for name, branch, columns in step.transformers_:
            chosen = branch_inputs(step, columns)
            if branch == "drop" or not chosen:
                continue
            result = self.visit(branch, None if flow is None else [flow[i] for i in chosen])
            span = step.output_indices_[name]
            outputs += result or [None] * (span.stop - span.start)
        return None if flow is None else outputs


def branch_inputs(step: Any, columns: Any) -> list[int]:
    """The inputs that a branch of a ColumnTransformer takes."""
    positions = pd.Series(range(step.n_features_in_), _names_of(step))
    if isinstance(columns, slice):
        named = isinstance(columns.start, str) or isinstance(columns.stop, str)
    else:
        columns = np.atleast_1d(columns).tolist()
        named = any(isinstance(column, str) for column in columns)
    return list(positions.loc[columns] if named else positions.iloc[columns])
