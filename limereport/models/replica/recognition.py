"""Takes a model apart into its steps and its last estimator, if all of them can be replicated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from limereport.models.replica.blueprint import Blueprint, Link, Unsupported
from limereport.models.replica.known import (
    has_known_options,
    hides_values,
    is_by_column,
    matches_values,
    sklearn_class,
)
from limereport.models.replica.linear import is_linear, read_linear
from limereport.models.replica.trees import find_tree_reader
from limereport.models.structure import library_of, members, steps_of

# The names of the wrappers that give the scores of the model inside them contain these words.
_SAME_OUTPUTS = ("Search", "Frozen", "Threshold")
_PIPELINE_MODULES = ("sklearn.pipeline", "imblearn.pipeline")
_WRAPPER_LIBRARIES = ("sklearn", "skopt", "optuna", "optuna_integration")


@dataclass(frozen=True)
class Recognised:
    """The parts of a model that can be replicated."""

    steps: Sequence[Any]  # in front of the last estimator, in order
    transformers: Sequence[Any]  # the same, with every pipeline and set of branches opened
    blueprint: Blueprint
    inverses: Sequence[Link]  # of what was done to the target


def recognise(model: Any, missing: float | None) -> Recognised:
    """Raise `Unsupported` unless every part is known. `missing` is the value of --missing."""
    steps, last, inverses = _unwrap(model)
    read = read_linear if is_linear(last) else find_tree_reader(last, missing)
    if read is None:
        raise Unsupported("unknown_model")
    return Recognised(steps, _transformers_in_turn(steps, []), read(last), inverses)


def _unwrap(model: Any) -> tuple[list[Any], Any, list[Link]]:
    """Return the steps in front of the last estimator, that estimator, and what follows it."""
    steps: list[Any] = []
    inverses: list[Link] = []
    while inner := steps_of(model) or members(model):
        if sklearn_class(model) == "TransformedTargetRegressor":
            inverses.insert(0, model.transformer_.inverse_transform)
        elif not (_is_pipeline(model) or _passes_outputs_on(model)):
            raise Unsupported("unknown_model")
        *earlier, model = inner
        steps += earlier
    return steps, model, inverses


def _passes_outputs_on(wrapper: Any) -> bool:
    name = type(wrapper).__name__
    return library_of(wrapper) in _WRAPPER_LIBRARIES and any(word in name for word in _SAME_OUTPUTS)


def _is_pipeline(model: Any) -> bool:
    return type(model).__module__ in _PIPELINE_MODULES and bool(steps_of(model))


def _transformers_in_turn(steps: Sequence[Any], earlier: list[Any]) -> list[Any]:
    """List the single transformers of consecutive steps, which follow the `earlier` ones."""
    found: list[Any] = []
    for step in steps:
        found += _transformers_in(step, earlier + found)
    return found


def _transformers_in(step: Any, earlier: list[Any]) -> list[Any]:
    """List the single transformers that make up a step, and refuse any that is not known."""
    if isinstance(step, str):  # "drop" or "passthrough"
        return []
    has_branches = sklearn_class(step) in ("ColumnTransformer", "FeatureUnion")
    if not (has_branches or _is_pipeline(step) or is_by_column(step)):
        raise Unsupported("unknown_step")
    if not has_known_options(step):
        raise Unsupported("unknown_option")
    if _is_pipeline(step):
        return _transformers_in_turn(steps_of(step), earlier)
    if has_branches:
        branches = getattr(step, "transformers_", None) or step.transformer_list
        return [found for branch in branches for found in _transformers_in(branch[1], earlier)]
    # The values that it singles out could not be traced back to a feature, and so not be tried.
    if matches_values(step) and any(map(hides_values, earlier)):
        raise Unsupported("unknown_step")
    return [step]
