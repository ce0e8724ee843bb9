"""A long column as a few compressed strings, which give back exactly what its JSON list would.

docs/workflow.md describes both forms for readers in other languages.
"""

import zlib
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from limereport.arrays import Floats

Column = NDArray[Any]
# Reads a JSON list as the column's type, and so checks its items.
ListReader = Callable[[bytes], Column]
_Count = Annotated[int, msgspec.Meta(ge=1)]

_POWERS = np.array([float(f"1e{power}") for power in range(253)] + [1.0] * 3)
_ZERO, _NOT_KNOWN, _OTHER = 253, 254, 255
_MOST_DIGITS = 9
_SAMPLE, _FEW_LEVELS = 5000, 256


class Indexed(msgspec.Struct, tag_field="packed", tag="indexed", forbid_unknown_fields=True):
    """The distinct values, and for each line the position of its value among them."""

    lines: _Count
    levels: bytes
    positions: bytes


class Decimals(msgspec.Struct, tag_field="packed", tag="decimals", forbid_unknown_fields=True):
    """Rounded numbers, as whole numbers and the places by which to shift them."""

    places: bytes
    digits: bytes
    others: bytes


def pack(column: Column) -> bytes:
    """The column as a JSON object."""
    digits = _digits_in_use(column) if column.dtype.kind == "f" else None
    return msgspec.json.encode(_as_decimals(column, digits) if digits else _as_indexed(column))


def unpack(text: bytes | msgspec.Raw, read_list: ListReader) -> Column:
    """Raises ValueError if the text is no packed column."""
    packed = msgspec.json.decode(text, type=Indexed | Decimals)
    try:
        if isinstance(packed, Indexed):
            levels = read_list(zlib.decompress(packed.levels))
            return levels.take(_read_planes(packed.positions, packed.lines))
        return _from_decimals(packed, read_list)
    except (zlib.error, IndexError, AttributeError) as error:
        raise ValueError(f"a packed column cannot be read: {error}") from None


def allow_packed_columns(schema: dict[str, Any], tables: list[str]) -> None:
    """Widen a JSON Schema, so that each column of these definitions may be packed."""
    (packed,), forms = msgspec.json.schema_components([Indexed | Decimals])
    schema["$defs"] |= forms | {"PackedColumn": {"anyOf": packed["anyOf"]}}
    for table in tables:
        columns = schema["$defs"][table]["properties"]
        for name, plain in columns.items():
            columns[name] = {"anyOf": [plain, {"$ref": "#/$defs/PackedColumn"}]}


def _as_indexed(column: Column) -> Indexed:
    if column.dtype.kind == "O":
        numbers: dict[str, int] = {}
        places = [numbers.setdefault(text, len(numbers)) for text in column.tolist()]
        levels, positions = list(numbers), np.array(places)
    else:
        # By their bits, since 0.0 and -0.0 are equal and are printed differently.
        distinct, positions = np.unique(column.view(f"u{column.itemsize}"), return_inverse=True)
        levels = distinct.view(column.dtype).tolist()
    return Indexed(len(column), _compressed_list(levels), _planes(positions))


def _digits_in_use(column: Floats) -> int | None:
    """The significant digits to which nearly all values are rounded, if they are many."""
    sample = column[np.isfinite(column) & (column != 0)]
    sample = sample[:: max(1, len(sample) // _SAMPLE)]
    if len(np.unique(sample)) <= _FEW_LEVELS:
        return None
    tried = range(1, _MOST_DIGITS + 1)
    return next((n for n in tried if (_split(sample, n)[0] == _OTHER).mean() < 0.01), None)


def _split(values: Floats, digits: int) -> tuple[Column, Column]:
    """The places and the whole numbers. A value that they would not give back is `_OTHER`."""
    is_usual = (np.abs(values) > 1e-240) & (np.abs(values) < 1e15)
    usual = np.where(is_usual, values, 1)
    places = np.maximum(digits - 1 - np.floor(np.log10(np.abs(usual))), 0).astype(np.uint8)
    whole = np.round(usual * _POWERS[places])
    places[~is_usual | (whole / _POWERS[places] != values)] = _OTHER
    places[(values == 0) & ~np.signbit(values)] = _ZERO
    places[~np.isfinite(values)] = _NOT_KNOWN
    return places, whole[places < _ZERO].astype(np.int64)


def _as_decimals(column: Floats, digits: int) -> Decimals:
    places, whole = _split(column, digits)
    others = _compressed_list(column[places == _OTHER].tolist())
    return Decimals(_planes(places), _planes(2 * np.abs(whole) + (whole < 0)), others)


def _from_decimals(packed: Decimals, read_list: ListReader) -> Floats:
    others = read_list(zlib.decompress(packed.others))
    if others.dtype.kind != "f":
        raise ValueError("only numbers can be packed as decimals")
    places = np.frombuffer(zlib.decompress(packed.places), np.uint8)
    has_digits = places < _ZERO
    doubled = _read_planes(packed.digits, int(np.count_nonzero(has_digits)))
    values = np.zeros(len(places))
    values[has_digits] = (doubled >> 1) * (1 - 2 * (doubled & 1).astype(np.int8))
    values /= _POWERS.take(places)
    values[places == _NOT_KNOWN] = np.nan
    values[places == _OTHER] = others
    return values


def _compressed_list(values: list[Any]) -> bytes:
    return zlib.compress(msgspec.json.encode(values))


def _planes(numbers: Column) -> bytes:
    """Every number's lowest byte, then every number's next. Like bytes compress best together."""
    width = max(1, (int(numbers.max(initial=0)).bit_length() + 7) // 8)
    planes = numbers.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width].T
    # Looking for repeats beyond runs is slow, and finds next to none.
    squeezer = zlib.compressobj(strategy=zlib.Z_RLE)
    return squeezer.compress(planes.tobytes()) + squeezer.flush()


def _read_planes(content: bytes, count: int) -> Column:
    planes = np.frombuffer(zlib.decompress(content), np.uint8).reshape(-1, count)
    numbers = np.zeros((count, 4 if len(planes) <= 4 else 8), np.uint8)
    for byte, plane in enumerate(planes):
        numbers[:, byte] = plane
    return numbers.view(f"<u{numbers.shape[1]}")[:, 0]
