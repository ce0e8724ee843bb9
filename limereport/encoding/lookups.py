"""Speeds up a pipeline by replacing its category encoders with lookup tables.

Encoding can be half the cost of a typical pipeline. Here each encoder is asked once for each
level, and the answers are looked up. That is used only if it gives what the pipeline gives.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limereport.common.arrays import Floats
from limereport.encoding.decoder import Decoder, LevelCoder, ModelColumn
from limereport.encoding.prepared import Prepared
from limereport.models.calling import Caller, ModelFailure
from limereport.models.replica.known import ENCODERS, has_known_options, sklearn_class
from limereport.models.structure import branch_inputs, fitted_parts

# The most levels of an encoder that is looked up. Its table grows with their square, to 32 MB.
_MOST_LEVELS = 2000
# Up to about so many columns, an array is quicker than a sparse matrix.
_WIDEST_DENSE = 200
# The tables hold every level, so these rows need only show that the parts are joined rightly.
_TRIAL_ROWS = 500


@dataclass(frozen=True)
class _Lookup:
    """Holds one column's share of an encoder's output."""

    feature: int
    table: Any  # (levels, outputs): dense or sparse

    def __call__(self, values: Floats) -> Any:
        codes = values[:, self.feature].astype(np.intp)
        if isinstance(self.table, np.ndarray):
            return self.table.T.take(codes, axis=1).T
        return self.table[codes]


@dataclass(frozen=True)
class _Branch:
    """Runs a branch that cannot be looked up."""

    decode: Decoder
    transformer: Any
    takes_series: bool

    def __call__(self, values: Floats) -> Any:
        frame = self.decode(values)
        inputs = frame.iloc[:, 0] if self.takes_series else frame
        return _numeric(self.transformer.transform(inputs))


@dataclass(frozen=True)
class _Pipeline:
    """Runs a pipeline on coded values, with `parts` in place of its ColumnTransformer."""

    parts: Sequence[Callable[[Floats], Any]]
    is_sparse: bool
    rest: Callable[[Any], Any]

    def encode(self, values: Floats) -> Any:
        from scipy import sparse

        values = np.asfortranarray(values)
        parts = [part(values) for part in self.parts]
        if self.is_sparse:
            return sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr")
        return np.vstack([_dense(part).T for part in parts]).T

    def __call__(self, values: Floats) -> Any:
        return self.rest(self.encode(values))


@dataclass(frozen=True)
class _Shortcut:
    """Scores through the lookups, and leaves a failure to the model itself."""

    prepared: Prepared
    call: Caller

    def __call__(self, values: Floats) -> Floats:
        try:
            return self.call(values)
        except ModelFailure:
            # The model itself fails with a message that shows the user's values, and not codes.
            return self.prepared.predict(values)


def with_lookups(prepared: Prepared) -> Prepared:
    """Add a shortcut, if the model is a pipeline whose encoders can be looked up."""
    pipeline: Any = prepared.model.estimator
    call, decoder = prepared.model.call, prepared.decode
    if not (isinstance(call, Caller) and isinstance(decoder, Decoder)) or call.takes_arrays:
        return prepared
    if (
        sklearn_class(pipeline) != "Pipeline"
        or sklearn_class(pipeline.steps[0][1]) != "ColumnTransformer"
    ):
        return prepared
    rng = np.random.default_rng(0)
    trial = np.column_stack([rng.choice(column, _TRIAL_ROWS) for column in prepared.train.T])
    # A step may raise anything. The pipeline itself is then used, and its failure reported.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        encoded, outputs = pipeline[0].transform(decoder(trial)), prepared.predict(trial)
        for quick in _candidates(pipeline, decoder, call.score.__name__, encoded):
            shortcut = replace(call, score=quick)
            if _same_cells(quick.encode(trial), _numeric(encoded)) and _equal_within_rounding(
                shortcut(trial), outputs
            ):
                return replace(prepared, shortcut=_Shortcut(prepared, shortcut))
    return prepared


def _same_cells(first: Any, second: Any) -> bool:
    """Tell whether two matrices store the same values in the same cells."""
    from scipy import sparse

    a, b = (sparse.csr_matrix(matrix).sorted_indices() for matrix in (first, second))
    fields = (a.shape, b.shape), (a.indptr, b.indptr), (a.indices, b.indices), (a.data, b.data)
    return all(np.array_equal(*pair, equal_nan=True) for pair in fields)


def _equal_within_rounding(first: Floats, second: Floats) -> bool:
    """Compare all but the last bits, since an array's layout decides the order of sums."""
    return bool(np.abs(first - second).max() <= 1e-14 * np.abs(second).max())


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def _numeric(matrix: Any) -> Any:
    """Convert to floats an array of objects, which booleans beside numbers make."""
    if hasattr(matrix, "toarray"):
        return matrix
    array = np.asarray(matrix)
    return array.astype(float) if array.dtype == object else array


def _candidates(pipeline: Any, decoder: Decoder, method: str, encoded: Any) -> list[_Pipeline]:
    """List the ways to run a pipeline with lookups, the quickest first."""
    columns, rest = pipeline[0], getattr(pipeline[1:], method)
    # The parts give no names, by which a later step may choose columns.
    if hasattr(encoded, "columns") or not has_known_options(columns):
        return []
    parts = _parts(columns, decoder)
    if not any(isinstance(part, _Lookup) for part in parts):
        return []
    candidates = [_Pipeline(parts, True, rest)] if columns.sparse_output_ else []
    # To XGBoost, what a sparse matrix leaves out is missing, and not zero.
    only_sklearn = all(map(sklearn_class, fitted_parts(pipeline)))
    if not candidates or (only_sklearn and encoded.shape[1] <= _WIDEST_DENSE):
        arrays = [replace(p, table=_dense(p.table)) if isinstance(p, _Lookup) else p for p in parts]
        candidates.insert(0, _Pipeline(arrays, False, rest))
    return candidates


def _parts(splitter: Any, decoder: Decoder) -> list[Callable[[Floats], Any]]:
    """Return the lookups and the branches whose outputs make up a ColumnTransformer's."""
    parts: list[Callable[[Floats], Any]] = []
    for _, transformer, selection in splitter.transformers_:
        columns = [decoder.columns[position] for position in branch_inputs(splitter, selection)]
        if columns and transformer != "drop":
            branch = _Branch(Decoder(columns), transformer, np.isscalar(selection))
            parts += _lookups(transformer, columns) or [branch]
    return parts


def _lookups(encoder: Any, columns: list[ModelColumn]) -> list[_Lookup] | None:
    """Make a lookup for each column, if the encoder treats each alone."""
    from scipy import sparse

    steps = (
        [step for _, step in encoder.steps] if sklearn_class(encoder) == "Pipeline" else [encoder]
    )
    coders = [column.coder for column in columns if isinstance(column.coder, LevelCoder)]
    features = [column.feature for column in columns if column.feature is not None]
    sizes = [len(coder.levels) for coder in coders]
    by_column = all(sklearn_class(step) in ENCODERS and has_known_options(step) for step in steps)
    if not by_column or len(coders) < len(columns) or sum(sizes) > _MOST_LEVELS:
        return None

    # One column at a time runs through its levels, which shows the outputs that depend on it.
    varied = np.repeat(np.arange(len(columns)), sizes)
    codes = np.zeros((len(varied), len(columns)))
    codes[np.arange(len(varied)), varied] = np.concatenate([np.arange(size) for size in sizes])
    inputs = Decoder([replace(column, feature=index) for index, column in enumerate(columns)])(
        codes
    )
    encoded = encoder.transform(inputs)
    if not (isinstance(encoded, np.ndarray) or sparse.issparse(encoded)):
        return None
    dense = np.nan_to_num(_dense(encoded), nan=np.inf)
    changed = dense != dense[0]
    last = np.where(changed, varied[:, None], 0).max(axis=0)
    owner = np.maximum.accumulate(last)
    if (changed & (varied[:, None] != owner)).any():
        return None
    return [
        _Lookup(feature, encoded[varied == index][:, owner == index])
        for index, feature in enumerate(features)
    ]
