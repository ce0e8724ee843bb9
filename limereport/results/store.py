"""Writes and reads `results.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw
from pydantic import TypeAdapter, ValidationError

from limereport.errors import LimeReportError
from limereport.results.migrations import migrate, with_rules
from limereport.results.packing import Packer, unpack
from limereport.results.results import FORMAT_VERSION, TABLES, AnyResults, Results

FILE_NAME, COLUMNS_FILE_NAME = "results.json", "results.columns"
# Beyond this many lines in a table, nobody reads the text, and the columns are packed.
MOST_PLAIN_LINES = 250_000


def to_json(results: Results) -> bytes:
    """Return the results as one plain file, whatever their size."""
    return b"".join(_json_chunks(results, None))


def stored_files(results: Results) -> dict[str, list[bytes]]:
    """Return the chunks of `results.json` and, for large results, of the file of their columns."""
    longest = max(len(table.row) for name in TABLES if (table := getattr(results, name)))
    packer = Packer() if longest > MOST_PLAIN_LINES else None
    text = list(_json_chunks(results, packer))
    return ({COLUMNS_FILE_NAME: packer.chunks} if packer else {}) | {FILE_NAME: text}


def _json_chunks(results: Results, packer: Packer | None) -> Iterator[bytes]:
    """Yield a column at a time: a whole table as Python's numbers is far larger than its text."""
    tables = {name: table for name in TABLES if (table := getattr(results, name))}
    yield results.__pydantic_serializer__.to_json(results, exclude=set(tables))[:-1]
    for name, table in tables.items():
        for index, (column, values) in enumerate(table):
            yield b"," if index else f',"{name}":{{'.encode()
            if packer and values is not None and len(values):
                yield f'"{column}":'.encode() + packer.pack(values)
            else:
                yield table.__pydantic_serializer__.to_json(table, include={column})[1:-1]
        yield b"}"
    yield b"}\n"


def read_results(location: Path, kind: type[AnyResults]) -> AnyResults:
    """Read and check the results in an output folder, or in the file itself."""
    path = location / FILE_NAME if location.is_dir() else location
    try:
        content = path.read_bytes()
    except OSError as error:
        raise LimeReportError(
            f"Cannot read {path}: {error.strerror}. Give a folder that `limereport report` wrote."
        ) from None
    try:
        results = _validate(_decode(path, content), kind, path)
        for contradiction in results.contradictions():
            raise ValueError(contradiction)
    except (ValueError, RecursionError) as error:
        raise LimeReportError(
            f"{path} is damaged, or is not a limereport result ({_problem(error)}). "
            "Run `limereport report` again."
        ) from None
    return with_rules(results) if results.provenance.first_format < FORMAT_VERSION else results


def _decode(path: Path, content: bytes) -> dict[str, Any]:
    """Return the fields in the present format, with the tables' columns left as text."""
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


def _validate(fields: dict[str, Any], kind: type[AnyResults], path: Path) -> AnyResults:
    """Check a column at a time. Parsed at once, tables would take six times the file's size."""
    stored = {name: fields[name] for name in TABLES if fields.get(name) is not None}
    empty = {name: dict.fromkeys(columns, ()) for name, columns in stored.items()}
    results = kind.model_validate_json(msgspec.json.encode(fields | empty))
    texts = [text for columns in stored.values() for text in columns.values()]
    packed = _read_packed_columns(path) if any(map(_is_packed, texts)) else b""

    def read(name: str, column: str) -> Any:
        text, field = stored[name][column], TABLES[name].model_fields[column]
        read_list = TypeAdapter[Any](field.rebuild_annotation()).validate_json
        try:
            return unpack(text, packed, read_list) if _is_packed(text) else read_list(bytes(text))
        except ValueError as error:
            raise ValueError(_problem(error, name, column)) from None

    tables = {
        name: TABLES[name](**{column: read(name, column) for column in columns})
        for name, columns in stored.items()
    }
    return results.model_copy(update=tables)


def _is_packed(text: Raw) -> bool:
    return memoryview(text)[0] == ord("{")


def _read_packed_columns(path: Path) -> bytes:
    try:
        return path.with_name(COLUMNS_FILE_NAME).read_bytes()
    except OSError as error:
        raise LimeReportError(
            f"{path} keeps its large tables in {COLUMNS_FILE_NAME}, which cannot be read: "
            f"{error.strerror}. Put that file beside it."
        ) from None


def _problem(error: Exception, *within: str) -> str:
    """Describe an error, after the path of the field that has it."""
    if not isinstance(error, ValidationError):
        return f"{'.'.join(within)}: {error}" if within else str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, (*within, *first['loc']))) or error.title}: {first['msg']}"
