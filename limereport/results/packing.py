"""Long columns as compressed bytes, which give back exactly what their JSON lists would.

The bytes go in one file, and `results.json` says where each column's parts lie in it.
docs/outputs.md describes both forms for readers in other languages.
"""

import zlib
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from limereport.common.arrays import Floats

Column = NDArray[Any]
# Reads a JSON list as the column's type, and so checks its items.
ListReader = Callable[[bytes], Column]
_Count = Annotated[int, msgspec.Meta(ge=0)]

# By places. Dividing by the last three gives zero, NaN and a value that is then replaced.
_POWERS = np.array([float(f"1e{power}") for power in range(253)] + [1, np.nan, 1])
_ZERO, _NOT_KNOWN, _OTHER = 253, 254, 255
_MOST_DIGITS = 9  # so that a whole number and its sign fit four bytes
_SAMPLE = 5000  # values that are enough to choose a column's form
_FEW_LEVELS = 256  # with no more distinct values, a position takes one byte


class Part(msgspec.Struct, forbid_unknown_fields=True):
    """A zlib stream in the file of packed columns."""

    start: _Count
    size: _Count
    crc32: _Count

    def read(self, content: bytes) -> bytes:
        stream = memoryview(content)[self.start : self.start + self.size]
        if zlib.crc32(stream) != self.crc32:
            raise ValueError("its packed bytes are not those that were written with it")
        return zlib.decompress(stream)


class Indexed(msgspec.Struct, tag_field="packed", tag="indexed", forbid_unknown_fields=True):
    """The distinct values, and for each line the position of its value among them."""

    lines: _Count
    levels: Part
    positions: Part


class Decimals(msgspec.Struct, tag_field="packed", tag="decimals", forbid_unknown_fields=True):
    """Rounded numbers, as whole numbers and the places by which to shift them."""

    places: Part
    digits: Part
    others: Part


class Packer:
    """Collects the bytes of the columns that it packs."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def pack(self, column: Column) -> bytes:
        """Keep the column's bytes, and return the JSON object that stands for it."""
        digits = _digits_in_use(column) if column.dtype.kind == "f" else None
        packed = self._decimals(column, digits) if digits else self._indexed(column)
        return msgspec.json.encode(packed)

    def _indexed(self, column: Column) -> Indexed:
        if column.dtype.kind == "O":
            numbers: dict[str, int] = {}
            found = [numbers.setdefault(text, len(numbers)) for text in column.tolist()]
            levels, positions = list(numbers), np.array(found)
        else:
            # By their bits, since 0.0 and -0.0 are equal and are printed differently.
            distinct, positions = np.unique(column.view(f"u{column.itemsize}"), return_inverse=True)
            levels = distinct.view(column.dtype).tolist()
        return Indexed(len(column), self._list(levels), self._planes(positions))

    def _decimals(self, column: Floats, digits: int) -> Decimals:
        places, whole = _split(column, digits)
        return Decimals(
            self._planes(places),
            self._planes(2 * np.abs(whole) + (whole < 0)),
            self._list(column[places == _OTHER].tolist()),
        )

    def _list(self, values: list[Any]) -> Part:
        return self._add(zlib.compress(msgspec.json.encode(values)))

    def _planes(self, numbers: Column) -> Part:
        """Store every number's lowest byte, then every number's next, which compresses better."""
        width = max(1, (int(numbers.max(initial=0)).bit_length() + 7) // 8)
        planes = numbers.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width].T
        # Looking for repeats beyond runs is slow, and finds next to none.
        squeezer = zlib.compressobj(strategy=zlib.Z_RLE)
        return self._add(squeezer.compress(planes.tobytes()) + squeezer.flush())

    def _add(self, stream: bytes) -> Part:
        start = sum(map(len, self.chunks))
        self.chunks.append(stream)
        return Part(start, len(stream), zlib.crc32(stream))


def unpack(text: bytes | msgspec.Raw, content: bytes, read_list: ListReader) -> Column:
    """Return the column that `text` stands for in `content`. Raise ValueError on damage."""
    packed = msgspec.json.decode(text, type=Indexed | Decimals)
    try:
        if isinstance(packed, Decimals):
            return _from_decimals(packed, content, read_list)
        levels = read_list(packed.levels.read(content))
        return levels.take(_from_planes(packed.positions.read(content), packed.lines))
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


def _digits_in_use(column: Floats) -> int | None:
    """Return the digits to which nearly all values are rounded, or None if few are distinct."""
    sample = column[np.isfinite(column) & (column != 0)]
    sample = sample[:: max(1, len(sample) // _SAMPLE)]
    if len(np.unique(sample)) <= _FEW_LEVELS:
        return None
    tried = range(1, _MOST_DIGITS + 1)
    return next((n for n in tried if (_split(sample, n)[0] == _OTHER).mean() < 0.01), None)


def _split(values: Floats, digits: int) -> tuple[Column, Column]:
    """Return the places and the whole numbers. A value that they would change is `_OTHER`."""
    is_usual = (np.abs(values) > 1e-240) & (np.abs(values) < 1e15)
    usual = np.where(is_usual, values, 1)
    places = np.maximum(digits - 1 - np.floor(np.log10(np.abs(usual))), 0).astype(np.uint8)
    whole = np.round(usual * _POWERS[places])
    places[~is_usual | (whole / _POWERS[places] != values)] = _OTHER
    places[(values == 0) & ~np.signbit(values)] = _ZERO
    places[~np.isfinite(values)] = _NOT_KNOWN
    return places, whole[places < _ZERO].astype(np.int64)


def _from_decimals(packed: Decimals, content: bytes, read_list: ListReader) -> Floats:
    others = read_list(packed.others.read(content))
    if others.dtype.kind != "f":
        raise ValueError("only numbers can be packed as decimals")
    places = np.frombuffer(packed.places.read(content), np.uint8)
    has_digits = places < _ZERO
    doubled = _from_planes(packed.digits.read(content), int(np.count_nonzero(has_digits)))
    whole = (doubled >> 1).view(doubled.dtype.str.replace("u", "i"))
    whole *= 1 - 2 * (doubled & 1).astype(np.int8)
    shifted = np.zeros(len(places), whole.dtype)
    shifted[has_digits] = whole
    values = _POWERS[places]
    np.divide(shifted, values, out=values)
    values[places == _OTHER] = others
    return values


def _from_planes(content: bytes, count: int) -> Column:
    planes = np.frombuffer(content, np.uint8).reshape(-1, count)
    if len(planes) == 1:
        return planes.ravel()
    numbers = np.zeros((count, 4 if len(planes) <= 4 else 8), np.uint8)
    for byte, plane in enumerate(planes):
        numbers[:, byte] = plane
    return numbers.view(f"<u{numbers.shape[1]}")[:, 0]
