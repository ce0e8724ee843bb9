"""Spares a pipeline's encoders from matching the same few strings millions of times.

Encoding is over half the cost of a typical pipeline. Here each encoder is asked once for each
level, and a copy of the pipeline looks the answers up. It is used only if its outputs are the same.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limereport.arrays import Floats
from limereport.inputs.calling import Caller, ModelFailure
from limereport.inputs.coders import Decoder, LevelCoder, NumberCoder, Slot
from limereport.inputs.inspection import branch_inputs
from limereport.inputs.prepared import Prepared

# These treat each column on its own.
_BY_COLUMN = {"OneHotEncoder", "OrdinalEncoder", "SimpleImputer", "TargetEncoder"}
_MOST_LEVELS, _WIDEST_DENSE, _TRIAL_ROWS = 2000, 200, 500


@dataclass(frozen=True)
class _Lookup:
    tables: Sequence[Any]  # for each column, (levels, its outputs): dense or sparse

    def __call__(self, codes: Any) -> Any:
        from scipy import sparse

        pairs = zip(self.tables, np.asarray(codes).T, strict=True)
        if sparse.issparse(self.tables[0]):
            return sparse.hstack([table[own] for table, own in pairs], "csr")
        return np.vstack([table.T.take(own, axis=1) for table, own in pairs]).T


@dataclass(frozen=True)
class _Shortcut:
    prepared: Prepared
    decode: Decoder
    call: Caller

    def __call__(self, values: Floats) -> Floats:
        try:
            return self.call(self.decode(values))
        except ModelFailure:
            # The model itself fails with a message that shows the user's values, and not codes.
            return self.prepared.predict(values)


def with_lookups(prepared: Prepared) -> Prepared:
    """`prepared` itself, unless its model is a pipeline whose encoders can be looked up."""
    rng = np.random.default_rng(0)
    trial = np.column_stack([rng.choice(column, _TRIAL_ROWS) for column in prepared.train.T])
    for dense in (True, False):
        # An encoder may refuse a level that the data has, and then fails as it would have anyway.
        with (
            suppress(ValueError, TypeError, ModelFailure),
            warnings.catch_warnings(action="ignore"),
        ):
            quick = _build(prepared, dense)
            if quick and _same(quick.call(quick.decode(trial)), prepared.predict(trial)):
                return replace(prepared, shortcut=quick)
    return prepared


def _same(first: Floats, second: Floats) -> bool:
    """But for the last bits, since an array's layout decides the order of a linear model's sums."""
    return bool(np.abs(first - second).max() <= 1e-14 * np.abs(second).max())


def _build(prepared: Prepared, dense: bool) -> _Shortcut | None:
    """`dense` hands on arrays for sparse matrices, which is quicker while they are narrow."""
    pipeline: Any = prepared.model.estimator
    call, decoder = prepared.model.call, prepared.decode
    if not (isinstance(call, Caller) and isinstance(decoder, Decoder)) or call.takes_arrays:
        return None
    if _kind(pipeline) != "Pipeline" or _kind(pipeline.steps[0][1]) != "ColumnTransformer":
        return None
    from sklearn.preprocessing import FunctionTransformer

    columns, slots = copy(pipeline.steps[0][1]), list(decoder.slots)
    if dense:
        width = max(own.stop for own in columns.output_indices_.values())
        # To XGBoost, what a sparse matrix leaves out is missing, and not zero.
        if width > _WIDEST_DENSE or not all(_kind(step) for _, step in pipeline.steps):
            return None
        columns.sparse_output_ = False
    chosen = [branch_inputs(columns, selection) for _, _, selection in columns.transformers_]
    uses = np.bincount([position for own in chosen for position in own], minlength=len(slots))
    columns.transformers_ = list(columns.transformers_)
    for index, own in enumerate(chosen):
        name, encoder, selection = columns.transformers_[index]
        is_alone = own and (uses[own] == 1).all()
        if is_alone and (tables := _tables(encoder, [slots[position] for position in own])):
            if dense:
                tables = [t.toarray() if hasattr(t, "toarray") else t for t in tables]
            columns.transformers_[index] = name, FunctionTransformer(_Lookup(tables)), selection
            for position in own:
                slots[position] = replace(slots[position], coder=NumberCoder(np.dtype(np.intp)))
    if all(new is old for new, old in zip(slots, decoder.slots, strict=True)):
        return None
    quick = copy(pipeline)
    quick.steps = [(pipeline.steps[0][0], columns), *pipeline.steps[1:]]
    return _Shortcut(
        prepared, Decoder(slots), replace(call, score=getattr(quick, call.score.__name__))
    )


def _kind(step: Any) -> str:
    """A subclass may do anything, so only scikit-learn's own classes count."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def _tables(encoder: Any, slots: list[Slot]) -> list[Any] | None:
    """Each column's share of the encoder's output, for each of its levels."""
    from scipy import sparse

    steps = [step for _, step in encoder.steps] if _kind(encoder) == "Pipeline" else [encoder]
    coders = [slot.coder for slot in slots if isinstance(slot.coder, LevelCoder)]
    sizes = [len(coder.levels) for coder in coders]
    by_column = all(_kind(step) in _BY_COLUMN for step in steps)
    if not by_column or len(coders) < len(slots) or sum(sizes) > _MOST_LEVELS:
        return None

    # One column at a time runs through its levels, which shows the outputs that are its own.
    varied = np.repeat(np.arange(len(slots)), sizes)
    codes = np.zeros((len(varied), len(slots)))
    codes[np.arange(len(varied)), varied] = np.concatenate([np.arange(size) for size in sizes])
    inputs = Decoder([replace(slot, feature=index) for index, slot in enumerate(slots)])(codes)
    encoded = encoder.transform(inputs)
    if not (isinstance(encoded, np.ndarray) or sparse.issparse(encoded)):
        return None
    dense = np.nan_to_num(encoded.toarray() if sparse.issparse(encoded) else encoded, nan=np.inf)
    changed = dense != dense[0]
    last = np.where(changed, varied[:, None], 0).max(axis=0)
    owner = np.maximum.accumulate(last)
    if (changed & (varied[:, None] != owner)).any():
        return None
    return [encoded[varied == index][:, owner == index] for index in range(len(slots))]
