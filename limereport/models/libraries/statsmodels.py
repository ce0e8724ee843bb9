"""Reads the fitted results of statsmodels, with or without a formula."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError
from limereport.models.model import Scale
from limereport.models.schema import Schema
from limereport.models.scoring import Scoring
from limereport.models.structure import is_a
from limereport.options.settings import Settings

_CONSTANTS = ("const", "constant", "intercept")
# A formula's column is quoted as Q("a b") or `a b`, or is a name that is no function or keyword.
_COLUMN = re.compile(
    r"""(?P<categorical>\bC\(\s*)?
    (?:Q\(\s*(?P<mark>["'])(?P<quoted>.*?)(?P=mark)\s*\) | `(?P<ticked>[^`]*)`
    | (?<![\w.])(?P<bare>[^\W\d]\w*)\b(?!\s*(?:\(|=[^=])))
    | "[^"]*" | '[^']*'""",
    re.VERBOSE,
)


def read_schema(results: Any) -> Schema:
    """Read the columns of the formula, or those of the design without its constant."""
    model = results.model
    if getattr(model, "formula", None) is not None:
        return _formula_schema(model)
    names = _design_columns(results)
    if (constant := _constant(results)) is not None:
        del names[constant[0]]
    was_array = isinstance(model.data.orig_exog, np.ndarray) or not is_a(model.data, "PandasData")
    return Schema.of_numbers(None if was_array or not any(names) else names, len(names))


def _design_columns(results: Any) -> list[str]:
    """List the names of the design's columns. They are empty where `remove_data` lost them."""
    model = results.model
    if isinstance(model.data.orig_exog, pd.DataFrame):
        return [str(name) for name in model.data.orig_exog.columns]
    # The coefficients are followed by any further parameters, such as a dispersion.
    names = model.exog_names or [""] * len(getattr(results, "_results", results).params)
    return [str(name) for name in names[: len(names) - getattr(model, "k_extra", 0)]]


def _constant(results: Any) -> tuple[int, float] | None:
    """Find the place and value of the column that `add_constant` adds."""
    model = results.model
    for position, name in enumerate(_design_columns(results)):
        if name.casefold() in (*_CONSTANTS, "") and position == model.data.const_idx:
            return position, 1.0 if model.exog is None else float(model.exog[0, position])
    return None


def _formula_schema(model: Any) -> Schema:
    """Read the columns that a formula names, or return an empty schema if that is unclear."""
    training, terms = model.data.frame, str(model.formula).partition("~")[2]
    if not isinstance(training, pd.DataFrame):
        return Schema()
    named = [
        (match["quoted"] or match["ticked"] or match["bare"], bool(match["categorical"]))
        for match in _COLUMN.finditer(terms)
    ]
    used = {name for name, _ in named}
    names = [name for name in training.columns if name in used]
    if not names or re.search(r"(^|[\s+(])\.($|[\s+)-])", terms):  # a dot stands for all columns
        return Schema()
    schema = Schema(names, len(names))
    for position, name in enumerate(names):
        column, expected = training[name], schema.at(position)
        if column.dtype.kind in "OU" or (name, True) in named:
            expected.add_levels(column.dropna().unique().tolist())
        else:
            expected.numeric = column.dtype.kind in "iuf"
    return schema


def read_scoring(results: Any, settings: Settings) -> Scoring:
    """Read fitted results, and refuse a time-series model."""
    model = getattr(results, "model", None)
    if not hasattr(results, "params") or model is None:
        raise LimeReportError(
            "The statsmodels model has not been fitted. Save the results that its fit returns."
        )
    if is_a(model, "TimeSeriesModel"):
        raise LimeReportError(
            f"A statsmodels {type(model).__name__} does not predict each row from its own columns, "
            "so LIME cannot explain it."
        )
    has_formula = getattr(model, "formula", None) is not None
    score = results.predict if has_formula else partial(_predict, results, _constant(results))
    classes = _classes(model)
    scale: Scale = "probability" if classes else "value"
    has_offset = any(np.any(getattr(model, name, None)) for name in ("offset", "exposure"))
    return Scoring(
        score, scale, classes, is_multilabel=False, doubts=("offset",) if has_offset else ()
    )


def _classes(model: Any) -> list[Any]:
    """Return the classes in the order of the model's scores, or [] for a regression."""
    if is_a(model, "MultinomialModel"):
        return [_level(name) for _, name in sorted(model._ynames_map.items())]
    if is_a(model, "OrderedModel"):
        return list(model.labels)
    if not (is_a(model, "BinaryModel") or is_a(getattr(model, "family", None), "Binomial")):
        return []
    names = model.endog_names if getattr(model, "formula", None) else None
    if isinstance(names, list) and all(name.endswith("]") for name in names):
        # A formula makes a column of each label, and the first is the one that is predicted.
        return [_level(name) for name in names[::-1]]
    is_share = model.endog is not None and not np.isin(model.endog, (0, 1)).all()
    return [] if is_share else [0, 1]


def _level(name: Any) -> Any:
    """Return the label in a formula's name for its column, as `bad` in `outcome[bad]`."""
    match = re.fullmatch(r".+?\[(.*)\]", name) if isinstance(name, str) else None
    return match[1] if match else name


def _predict(results: Any, constant: tuple[int, float] | None, inputs: Any) -> Any:
    design = np.asarray(inputs, float)
    return results.predict(design if constant is None else np.insert(design, *constant, axis=1))
