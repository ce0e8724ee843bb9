"""Takes a model apart into its steps and its last estimator, if all of them can be replicated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from limereport.models.replica.blueprint import Blueprint, Link, Unsupported
from limereport.models.replica.known import has_known_options, is_by_column, sklearn_class
from limereport.models.replica.linear import is_linear, read_linear
from limereport.models.replica.trees import find_tree_reader
from limereport.models.structure import members, steps_of

# The names of the wrappers that give the scores of the model inside them contain these words.
_SAME_OUTPUTS = ("Search", "Frozen", "Threshold")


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
    transformers = [transformer for step in steps for transformer in _transformers_in(step)]
    return Recognised(steps, transformers, read(last), inverses)


def _unwrap(model: Any) -> tuple[list[Any], Any, list[Link]]:
    """Return the steps in front of the last estimator, that estimator, and what follows it."""
    steps: list[Any] = []
    inverses: list[Link] = []
    while inner := steps_of(model) or members(model):
        kind = type(model).__name__
        if kind == "TransformedTargetRegressor":
            inverses.insert(0, model.transformer_.inverse_transform)
        elif not (_is_pipeline(model) or any(word in kind for word in _SAME_OUTPUTS)):
            raise Unsupported("unknown_model")
        *earlier, model = inner
        steps += earlier
    return steps, model, inverses


def _is_pipeline(model: Any) -> bool:
    return type(model).__module__ in ("sklearn.pipeline", "imblearn.pipeline") and bool(
        steps_of(model)
    )


def _transformers_in(step: Any) -> Iterator[Any]:
    """Yield the single transformers that make up a step, and refuse any that is not known."""
    inner = None
    if _is_pipeline(step):
        inner = steps_of(step)
    elif sklearn_class(step) == "ColumnTransformer":
        inner = [branch[1] for branch in step.transformers_]
    elif sklearn_class(step) == "FeatureUnion":
        inner = [branch[1] for branch in step.transformer_list]
    elif not is_by_column(step):
        raise Unsupported("unknown_step")
    if not has_known_options(step):
        raise Unsupported("unknown_option")
    if inner is None:
        yield step
    for part in inner or ():
        if not isinstance(part, str):  # "drop" or "passthrough"
            yield from _transformers_in(part)
