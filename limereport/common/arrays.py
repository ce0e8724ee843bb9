"""Array types, random draws, and the few array operations that several layers share."""

import random
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Texts = NDArray[np.object_]

Arrays = TypeVar("Arrays")

# Up to this many edges, comparing with each is faster than a binary search.
_FEW_EDGES = 16
# A relative difference this small is rounding error in double precision.
_ROUNDING = 1e-12
# LIME's sums are in single precision, so further digits would be noise.
_STORED_DIGITS = 7
# Longer arrays are rounded in blocks, so that the temporary arrays stay small.
_ROUNDED_AT_ONCE = 50_000


def seeded(seed: int, purpose: str, *keys: int) -> np.random.Generator:
    """Return a generator that depends on these arguments alone, never on the order of the work."""
    key = (zlib.crc32(purpose.encode()), *map(int, keys))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@contextmanager
def global_seed(seed: int, *keys: int) -> Iterator[None]:
    """Seed the global generators for a while, so that code with no seed of its own repeats."""
    number = int(seeded(seed, "explainer", *keys).integers(2**32))
    states = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(number)  # noqa: NPY002
    random.seed(number)
    try:
        yield
    finally:
        np.random.set_state(states[0])  # noqa: NPY002
        random.setstate(states[1])


def sample_positions(count: int, size: int, rng: np.random.Generator) -> Ints:
    """Draw up to `size` of range(count), sorted. A larger sample holds the smaller one."""
    return np.sort(rng.permutation(count)[:size])


def evenly(count: int, most: int) -> Ints:
    """Return at most `most` of range(count), at even steps."""
    size = min(count, most)
    return np.asarray((2 * np.arange(size) + 1) * count // (2 * max(size, 1)))


def blocks(positions: Ints, size: int) -> list[Ints]:
    size = max(1, size)
    return [positions[start : start + size] for start in range(0, len(positions), size)]


def slices(count: int, size: int) -> list[slice]:
    """Cut range(count) into consecutive slices of this size, and of at least one."""
    size = max(1, size)
    return [slice(start, start + size) for start in range(0, count, size)]


def ratio(top: Any, bottom: Any, otherwise: float = np.nan) -> Floats:
    """top / bottom, and `otherwise` where bottom is 0."""
    top, bottom = np.broadcast_arrays(top, bottom)
    out = np.full(top.shape, otherwise)
    np.divide(top, bottom, out=out, where=bottom != 0)
    return out


def ranks(magnitudes: Floats) -> Ints:
    """0 for the largest along the last axis. Ties go to the earlier position."""
    order = np.argsort(-magnitudes, axis=-1, kind="stable")
    rank = np.empty_like(order)
    np.put_along_axis(rank, order, np.arange(order.shape[-1]), axis=-1)
    return rank


def top_set(magnitudes: Floats, size: int) -> Bools:
    """Mark the `size` largest nonzero values along the last axis. Ties go as in `ranks`."""
    positive = magnitudes > 0
    if not 0 < size < magnitudes.shape[-1]:
        return positive & (size > 0)
    # Sorting the values is several times quicker than ranking them.
    least = np.sort(np.where(positive, magnitudes, 0))[..., -size, None]
    top = positive & (magnitudes >= least)
    tied = top.sum(axis=-1) > size
    top[tied] = ranks(magnitudes[tied]) < size
    return top


def at_least(value: Floats | float, threshold: Floats | float) -> Bools:
    """Test `value >= threshold`, allowing for the rounding error of a mean or a product."""
    return np.asarray(value >= threshold - _ROUNDING * np.abs(threshold))


def not_negligible(magnitude: Floats, share: float) -> Bools:
    """Mark the values that are at least this share of the largest along the last axis."""
    largest = magnitude.max(axis=-1, keepdims=True)
    matters: Bools = at_least(magnitude, share * largest) & (magnitude > 0)
    return matters


def first_true(conditions: Sequence[Bools], names: Sequence[str], otherwise: str) -> Texts:
    """Name the first condition that holds in each cell. Cells share strings, to save memory."""
    index = np.select(conditions, range(len(names)), len(names))
    return np.array([*names, otherwise], object).take(index)


def known_median(values: Floats) -> float | None:
    """Return the median of the values that are not NaN, or None if all are."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else None


def take(record: Arrays, positions: Any) -> Arrays:
    """Select rows from every array of a dataclass, and of the dataclasses inside it."""
    arrays = {k: v[positions] for k, v in vars(record).items() if isinstance(v, np.ndarray)}
    inner = {k: take(v, positions) for k, v in vars(record).items() if is_dataclass(v)}
    return type(record)(**vars(record) | arrays | inner)


def concatenate(records: Sequence[Arrays]) -> Arrays:
    """Joins the arrays of dataclasses that describe consecutive blocks of rows."""
    first = vars(records[0])
    names = [name for name, value in first.items() if isinstance(value, np.ndarray)]
    arrays = {name: np.concatenate([vars(r)[name] for r in records]) for name in names}
    return type(records[0])(**first | arrays)


def fill(records: Iterable[Arrays], lengths: Sequence[int]) -> Arrays:
    """Concatenate dataclasses of known lengths, freeing each one once it is copied."""
    arrays: dict[str, NDArray[Any]] = {}
    ends = np.cumsum(lengths)
    for record, length, end in zip(records, lengths, ends, strict=True):
        for name, part in vars(record).items():
            if isinstance(part, np.ndarray):
                if end == length:
                    arrays[name] = np.empty((ends[-1], *part.shape[1:]), part.dtype)
                arrays[name] = arrays[name].astype(np.result_type(arrays[name], part), copy=False)
                arrays[name][end - length : end] = part
    return type(record)(**vars(record) | arrays)


def count_below(edges: Floats, values: Floats, inclusive: bool = False) -> Ints:
    """Count the edges below each value, as `searchsorted` does, but faster for a few edges."""
    if len(edges) > _FEW_EDGES:
        return np.searchsorted(edges, values, "right" if inclusive else "left")
    passed = np.greater_equal if inclusive else np.greater
    below = passed(np.ascontiguousarray(values), edges[:, None])
    return np.asarray(below.sum(axis=0, dtype=np.uint8), np.intp)


def rounded(values: Any) -> Any:
    """Round floats to the digits that are stored. Any other column is left as it is."""
    if values is None or values.dtype.kind != "f":
        return values
    if len(values) > _ROUNDED_AT_ONCE:
        return np.concatenate([rounded(part) for part in blocks(values, _ROUNDED_AT_ONCE)])
    size = np.where(np.isfinite(values) & (np.abs(values) > 1e-290), np.abs(values), 1)
    scale = 10.0 ** np.maximum(_STORED_DIGITS - 1 - np.floor(np.log10(size)), 0)
    return np.round(values * scale) / scale + 0.0


def as_texts(cells: Any) -> Texts:
    """Spell ids or outcomes as they are stored, less the digits that arithmetic has left."""

    def spell(value: Any) -> str:
        if isinstance(value, float):
            return "" if value != value else f"{value:.15g}"
        return "" if value is None else str(value)

    return np.array([spell(cell) for cell in cells], object)


def attribution_moved(first: Floats, second: Floats) -> Floats:
    """0 for attributions in the same proportions, 1 for those with nothing in common."""
    a, b = (
        ratio(values, np.abs(values).sum(axis=-1, keepdims=True), 0.0) for values in (first, second)
    )
    return np.asarray(np.abs(a - b).sum(axis=-1) / 2)
