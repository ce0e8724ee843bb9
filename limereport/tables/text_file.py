"""Turns a possibly compressed file into UTF-8, and finds its CSV dialect."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from limereport.errors import LimeReportError, cause
from limereport.settings import Reading
from limereport.tables.header import is_blank

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"
_SAMPLE_BYTES = 12_000


def _unzip(packed: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(packed))
    members = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
    if len(members) != 1:
        raise ValueError(f"it holds {len(members)} files, and should hold one")
    return archive.read(members[0])


UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
}


def read_utf8(path: Path, reading: Reading) -> tuple[bytes, list[str]]:
    """The file's text, and a note where its encoding was a choice."""
    try:
        content = UNPACKERS.get(path.suffix.lower(), bytes)(path.read_bytes())
    except Exception as error:
        raise LimeReportError(f"Cannot unpack {path.name} ({cause(error)}). Unpack it.") from error
    notes = []
    if reading.encoding or not content.isascii():
        encoding = reading.encoding or _detect_encoding(content, path.name)
        try:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise LimeReportError(
                f"Cannot read {path.name} as {encoding} ({cause(error)}). Correct --encoding."
            ) from None
        if encoding == "cp1252" and not reading.encoding:
            notes.append(f"Read {path.name} as Windows-1252. If it is not, give --encoding.")
    # Fixed-width exports pad with NUL, at which pandas would cut a cell.
    return content.replace(b"\0", b""), notes


def json_lines(path: Path, reading: Reading) -> dict[int, bytes]:
    """The lines that are not blank, by their number from 1."""
    lines = read_utf8(path, reading)[0].splitlines()
    return {number: line for number, line in enumerate(lines, 1) if line.strip()}


def _detect_encoding(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose, so no share of odd characters rules an encoding out.
    matches = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    if not matches:
        raise LimeReportError(
            f"{name} is not text in Unicode or Windows-1252. Give its --encoding, or save it as "
            "UTF-8 CSV, Parquet or Excel."
        )
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


class Record(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]


@dataclass(frozen=True)
class DelimitedText:
    name: str
    content: bytes
    dialect: dict[str, Any]  # in the words that `csv` and pandas share

    def lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline="")

    def records(self) -> Iterator[Record]:
        """The rows that are not blank."""
        csv.field_size_limit(max(csv.field_size_limit(), 2**27))
        reader = csv.reader(self.lines(), **self.dialect)
        line = 1
        for cells in reader:
            if not is_blank(cells):
                yield Record(line, cells)
            line = reader.line_num + 1


def open_text(path: Path, reading: Reading) -> tuple[DelimitedText, list[str]]:
    content, notes = read_utf8(path, reading)
    dialect = _detect_dialect(_sample(content), reading, path.name)
    if dialect["delimiter"] not in (",", _NO_SEPARATOR):
        notes.append(f"The cells of {path.name} are separated by {dialect['delimiter']!r}.")
    return DelimitedText(path.name, content, dialect), notes


def _sample(content: bytes) -> str:
    """Whole lines from the top: a few, however long they are."""
    lines = content[: 100 * _SAMPLE_BYTES].splitlines()
    count = max(5, len(content[:_SAMPLE_BYTES].splitlines()) - 1)
    kept = lines if len(content) <= _SAMPLE_BYTES else lines[:count]
    return b"\n".join(line for line in kept if line.strip()).decode(errors="ignore") + "\n"


def _detect_dialect(sample: str, reading: Reading, name: str) -> dict[str, Any]:
    from clevercsv import Detector

    given = "\t" if reading.separator in ("tab", r"\t") else reading.separator
    if given and len(given.encode()) != 1:
        raise LimeReportError(f"--separator got {given!r}, but should be one character or 'tab'.")
    found = Detector().detect(sample, delimiters=[given] if given else _SEPARATORS)
    if found is None and not given:
        raise LimeReportError(f"Cannot tell what separates the cells of {name}. Give --separator.")
    separator = given or (found and found.delimiter) or _NO_SEPARATOR
    quote = "'" if found and found.quotechar == "'" else '"'
    # Sentences may open with a quote in a file that does not quote its cells.
    opened = re.findall(
        f'(?m)(?:^|{re.escape(separator)})(".*?)(?={re.escape(separator)}|$)', sample
    )
    unclosed = sum(not cell.endswith('"') for cell in opened)
    stray = found and not found.quotechar and 2 * unclosed > len(opened)
    if stray and separator in sample:
        # In a single column of sentences, every separator lies within quotes.
        stray = any(len(row) > 1 for row in csv.reader(sample.splitlines(), delimiter=separator))
    return {
        "delimiter": separator,
        "quotechar": quote,
        "quoting": csv.QUOTE_NONE if stray else csv.QUOTE_MINIMAL,
        "skipinitialspace": separator == " " or f"{separator} {quote}" in sample,
    }
