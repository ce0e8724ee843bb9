"""Results to and from `results.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Raw
from pydantic import TypeAdapter, ValidationError

from limereport.errors import LimeReportError
from limereport.results.migrations import migrate
from limereport.results.packing import pack, unpack
from limereport.results.results import FORMAT_VERSION, TABLES, Results

FILE_NAME = "results.json"
# Beyond this many lines of weights, nobody reads the text, and the columns are packed.
MOST_PLAIN_LINES = 250_000
Stored = TypeVar("Stored", bound=Results)


def to_json(results: Results) -> bytes:
    return b"".join(json_chunks(results))


def json_chunks(results: Results) -> Iterator[bytes]:
    """A column at a time, so that large results are never held as text."""
    tables = {name: table for name in TABLES if (table := getattr(results, name))}
    yield results.__pydantic_serializer__.to_json(results, exclude=set(tables))[:-1]
    is_large = len(results.weight_table.row) > MOST_PLAIN_LINES
    for name, table in tables.items():
        for index, (column, values) in enumerate(table):
            yield b"," if index else f',"{name}":{{'.encode()
            if is_large and values is not None and len(values):
                yield f'"{column}":'.encode() + pack(values)
            else:
                yield table.__pydantic_serializer__.to_json(table, include={column})[1:-1]
        yield b"}"
    yield b"}\n"


def read_results(location: Path, kind: type[Stored]) -> Stored:
    """From an output folder, or from the file itself."""
    path = location / FILE_NAME if location.is_dir() else location
    try:
        content = path.read_bytes()
    except OSError as error:
        raise LimeReportError(
            f"Cannot read {path}: {error.strerror}. Give a folder that `limereport report` wrote."
        ) from None
    try:
        results = _validate(_decode(path, content), kind)
        for contradiction in results.contradictions():
            raise ValueError(contradiction)
    except (ValueError, RecursionError) as error:
        raise LimeReportError(
            f"{path} is damaged, or is not a limereport result ({_problem(error)}). "
            "Run `limereport report` again."
        ) from None
    return results


def _decode(path: Path, content: bytes) -> dict[str, Any]:
    """In the present format, with the tables' columns left as text."""
    fields = msgspec.json.decode(content, type=dict[str, Raw])
    version = msgspec.json.decode(fields.get("format_version", b"0"), type=int)
    if version > FORMAT_VERSION:
        raise LimeReportError(
            f"{path} has format version {version}, and this limereport reads versions up to "
            f"{FORMAT_VERSION}. Upgrade limereport to open it."
        )
    if version < 1:
        raise ValueError("it has no format_version")
    stored = {
        name: msgspec.json.decode(text, type=dict[str, Raw] | None if name in TABLES else Any)
        for name, text in fields.items()
    }
    try:
        migrate(stored)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"it is not laid out as format {version} is: {error}") from None
    return stored


def _validate(fields: dict[str, Any], kind: type[Stored]) -> Stored:
    """A column at a time. Parsed at once, the tables would take six times the file's size."""
    stored = {name: fields[name] for name in TABLES if fields.get(name) is not None}
    empty = {name: dict.fromkeys(columns, ()) for name, columns in stored.items()}
    results = kind.model_validate_json(msgspec.json.encode(fields | empty))
    tables = {}
    for name, columns in stored.items():
        table, arrays = TABLES[name], {}
        for column, text in columns.items():
            adapter = TypeAdapter[Any](table.model_fields[column].rebuild_annotation())
            read_list = adapter.validate_json
            is_packed = memoryview(text)[0] == ord("{")
            try:
                arrays[column] = unpack(text, read_list) if is_packed else read_list(bytes(text))
            except ValueError as error:
                raise ValueError(_problem(error, name, column)) from None
        tables[name] = table(**arrays)
    return results.model_copy(update=tables)


def _problem(error: Exception, *within: str) -> str:
    if not isinstance(error, ValidationError):
        return f"{'.'.join(within)}: {error}" if within else str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, (*within, *first['loc']))) or error.title}: {first['msg']}"
