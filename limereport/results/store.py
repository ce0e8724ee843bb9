"""Results to and from `results.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from limereport.errors import LimeReportError
from limereport.results.results import FORMAT_VERSION, Results
from limereport.results.tables import Table

FILE_NAME = "results.json"
Stored = TypeVar("Stored", bound=Results)


def to_json(results: Results) -> bytes:
    return b"".join(json_chunks(results))


def json_chunks(results: Results) -> Iterator[bytes]:
    """A column at a time, so that large results are never held as text."""
    tables = {name: value for name, value in results if isinstance(value, Table)}
    yield results.__pydantic_serializer__.to_json(results, exclude=set(tables))[:-1]
    for name, table in tables.items():
        for index, (column, _) in enumerate(table):
            yield b"," if index else f',"{name}":{{'.encode()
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
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise LimeReportError(_why_unreadable(path, error)) from None


def _why_unreadable(path: Path, error: ValidationError) -> str:
    problems = error.errors()
    for problem in problems:
        version = problem["input"]
        if problem["loc"] == ("format_version",) and isinstance(version, int):
            return (
                f"{path} has format version {version}, and this limereport reads version "
                f"{FORMAT_VERSION}. Upgrade limereport to open it."
            )
    where = ".".join(map(str, problems[0]["loc"])) or "the file"
    return (
        f"{path} is damaged, or is not a limereport result ({where}: {problems[0]['msg']}). "
        "Run `limereport report` again."
    )
