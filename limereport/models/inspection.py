"""Follows a model's columns through its steps, to learn what it expects of each."""

from dataclasses import replace
from typing import Any

import pandas as pd

from limereport.models.libraries import library_schema
from limereport.models.libraries.encoders import named_expectations, records_schema
from limereport.models.schema import Expectation, Schema
from limereport.models.structure import (
    branch_inputs,
    first_step,
    input_names,
    is_a,
    library_of,
    members,
    steps_of,
)

# What flows into a step: each column's position among the model's inputs, or None once it has
# been transformed. The whole is None behind a step whose outputs are unknown.
Flow = list[int | None] | None

# Steps with these words in their names do not need their columns to be numbers.
_TAKE_ANYTHING = ("FunctionTransformer", "Vectorizer", "Hasher", "Dummy", "MissingIndicator")


def read_schema(model: Any) -> Schema:
    """Read the names of a model's columns, and what any of its steps knows about each."""
    if library_of(model) in ("onnx", "statsmodels"):
        return library_schema(model) or Schema()
    first = first_step(model)
    if is_a(first, "DictVectorizer"):
        return records_schema(first)
    outline = library_schema(first)
    if outline is None:
        names = input_names(model) or input_names(first)
        count = len(names) if names else getattr(first, "n_features_in_", None)
        names = None if _are_default_names(first, names) else names
        outline = Schema(names, count, takes_arrays=bool(count) and not names)
    schema = Schema(outline.names, outline.count, takes_arrays=outline.takes_arrays)
    reader = _SchemaReader(schema)
    reader.visit(model, list(range(schema.count)) if schema.count else None)
    schema.unused = set(range(schema.count or 0)) - reader.read
    if any(expected.native for expected in schema.by_position.values()):
        schema.takes_arrays = False
    return schema


def _are_default_names(step: Any, names: list[str] | None) -> bool:
    """Tell whether the names are only the numbers that two libraries give an array's columns."""
    prefix = {"category_encoders": "", "feature_engine": "x"}.get(library_of(step))
    return prefix is not None and names == [f"{prefix}{i}" for i in range(len(names or ()))]


class _SchemaReader:
    """Visits each step once, and adds what it finds to the schema."""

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
            return self._visit_branches(step, flow)
        branches = (
            [b for _, b in step.transformer_list] if kind == "FeatureUnion" else members(step)
        )
        if branches:
            for branch in branches:
                self._mark_read(self.visit(branch, flow))
            if getattr(step, "passthrough", False):  # a stack's last model sees the input too
                self._mark_read(flow)
            return None
        self._mark_read(flow)
        return self._visit_single(step, kind, flow)

    def _mark_read(self, flow: Flow) -> None:
        self.read.update(position for position in flow or () if position is not None)

    def _expectations(self, step: Any, flow: Flow) -> dict[int, Expectation]:
        """Return what is expected of each input of a step that is still a column of the model."""
        if flow is not None:
            return {i: self.schema.at(at) for i, at in enumerate(flow) if at is not None}
        return {
            i: self.schema.by_name.setdefault(name, Expectation(tentative=True))
            for i, name in enumerate(input_names(step) or ())
        }

    def _visit_single(self, step: Any, kind: str, flow: Flow) -> Flow:
        """Visit a step that holds no others."""
        expectations = self._expectations(step, flow)
        if (booster := library_schema(step)) is not None:
            self._adopt_booster(booster, expectations, flow)
        elif (changed := named_expectations(step)) is not None:
            return self._visit_by_name(step, changed, expectations, flow)
        elif library_of(step) != "sklearn":
            return None
        elif kind == "DictVectorizer":  # behind a step of the user's, which makes the records
            records = records_schema(step)
            for position, name in enumerate(records.names or ()):
                if levels := records.at(position).levels:
                    self.schema.by_name[name] = Expectation(tentative=True)
                    self.schema.by_name[name].add_levels(levels)
        elif isinstance(getattr(step, "categories_", None), list):
            for i, expected in expectations.items():
                known = step.categories_[i]
                expected.add_levels(pd.Series(known, dtype=known.dtype).tolist())
                expected.as_objects |= known.dtype == object
        elif hasattr(getattr(step, "_preprocessor", None), "transformers_"):
            # Histogram boosting keeps the levels of its native categories nowhere else.
            self._visit_branches(step._preprocessor, flow)
        elif kind == "SimpleImputer":
            return self._visit_imputer(step, expectations, flow)
        elif flow is not None:
            for expected in expectations.values():
                expected.numeric |= not any(word in kind for word in _TAKE_ANYTHING)
        return None

    def _adopt_booster(
        self, booster: Schema, expectations: dict[int, Expectation], flow: Flow
    ) -> None:
        """Copy what a booster states of its inputs to the model's columns that flow into them."""
        if flow is not None and booster.unplaced_levels:
            self.schema.unplaced_levels = booster.unplaced_levels
            self.schema.coded_columns = [
                replace(column, position=flow[column.position or 0])
                for column in booster.coded_columns
            ]
        for i, expected in expectations.items():
            stated = booster.at(i)
            expected.numeric |= stated.numeric and flow is not None
            expected.categorical |= stated.categorical
            expected.prefers_category |= stated.prefers_category and flow is not None
            expected.influential |= stated.influential and flow is not None
            if stated.native and flow is not None:
                expected.native, expected.levels, expected.confirms = (
                    True,
                    stated.levels,
                    stated.confirms,
                )
            elif stated.levels:
                expected.add_levels(stated.levels)

    def _visit_by_name(
        self,
        step: Any,
        changed: dict[str, Expectation],
        expectations: dict[int, Expectation],
        flow: Flow,
    ) -> Flow:
        """Visit a step that changes some columns, and passes the others on under their names."""
        names = input_names(step) or []
        for i, expected in expectations.items():
            stated = changed.get(names[i], Expectation())
            if flow is None and expected.levels is not None:
                continue  # an earlier step has seen the column before it was changed
            expected.categorical |= stated.categorical
            expected.open_ended |= stated.open_ended
            expected.as_objects |= stated.as_objects
            if stated.levels is not None:
                expected.add_levels(stated.levels)
        if flow is None or not hasattr(step, "get_feature_names_out"):
            return None
        kept = {name: at for name, at in zip(names, flow, strict=True) if name not in changed}
        return [kept.get(str(name)) for name in step.get_feature_names_out()]

    def _visit_imputer(self, step: Any, expectations: dict[int, Expectation], flow: Flow) -> Flow:
        for expected in expectations.values():
            expected.numeric |= step.strategy in ("mean", "median") and flow is not None
            if step.missing_values is None or isinstance(step.missing_values, str):
                expected.missing_words.append(step.missing_values)
        if flow is None:
            return None
        # Columns that were empty in training are dropped, and indicators are added at the end.
        kept = [at for at, fill in zip(flow, step.statistics_, strict=True) if not pd.isna(fill)]
        return kept + [None] * (len(step.get_feature_names_out()) - len(kept))

    def _visit_branches(self, step: Any, flow: Flow) -> Flow:
        """Visit each branch of a ColumnTransformer, with the columns that it takes."""
        outputs: list[int | None] = []
        for name, branch, columns in step.transformers_:
            chosen = branch_inputs(step, columns)
            if branch == "drop" or not chosen:
                continue
            result = self.visit(branch, None if flow is None else [flow[i] for i in chosen])
            span = step.output_indices_[name]
            outputs += result or [None] * (span.stop - span.start)
        return None if flow is None else outputs
