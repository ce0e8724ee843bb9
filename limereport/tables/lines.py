"""Cuts a text file into records, and knows the line on which each starts.

`limereport check` points at those lines and must start quickly, so pandas is not imported here.
"""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from limereport.common.sources import EXCEL, JSON_LINES, TYPED_FORMATS
from limereport.errors import LimeReportError, cause
from limereport.options.settings import DETECT, Reading
from limereport.tables.margins import HEAD_ROWS, count_footnotes, find_named_header, is_blank

# The only encodings that are detected. A table has too few words to tell more of them apart.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"  # stands in for the separator of a file with one column
# The bytes at a file's top that show its dialect, and at its end its footnotes. They hold about 100
# typical rows, and detecting the dialect takes longer with each.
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


def read_utf8(path: Path, reading: Reading) -> tuple[bytes, bool]:
    """Return a file's text as UTF-8, and whether it was guessed to be in Windows-1252."""
    from chardet import detect

    try:
        content = UNPACKERS.get(path.suffix.lower(), bytes)(path.read_bytes())
    except Exception as error:
        raise LimeReportError(f"Cannot unpack {path.name} ({cause(error)}). Unpack it.") from error
    # chardet names none if there are many control characters, unless accents show it to be UTF-8.
    encoding = (
        reading.encoding
        or detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
        or "cp1252"
    )
    try:
        if reading.encoding or encoding != "ascii":  # ASCII is UTF-8 already, and copying is slow
            content = content.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        raise LimeReportError(
            f"Cannot read {path.name} as {encoding} ({cause(error)}). Give its --encoding, or save "
            "it as UTF-8 CSV, Parquet or Excel."
        ) from None
    is_guess = (
        not reading.encoding and codecs.lookup(encoding).name == "cp1252" and not content.isascii()
    )
    # Fixed-width exports pad with NUL, at which pandas would cut a cell.
    return content.replace(b"\0", b""), is_guess


def json_lines(path: Path, reading: Reading) -> dict[int, bytes]:
    """Return the lines that are not blank, by their number from 1."""
    lines = read_utf8(path, reading)[0].splitlines()
    return {number: line for number, line in enumerate(lines, 1) if line.strip()}


class TextRecord(NamedTuple):
    """One row of a text file."""

    line: int  # where it starts, counted from 1
    cells: list[str]


@dataclass(frozen=True)
class DelimitedText:
    """Holds a file's text as UTF-8, without any footnotes, and knows how it is cut into cells."""

    name: str
    content: bytes
    dialect: dict[str, Any]
    guessed_encoding: bool
    notes: list[str]
    first_line: int = 1

    def from_line(self, line: int) -> Self:
        """Return the text without the lines above this one."""
        start = sum(len(text.encode()) for text in islice(self._lines(), line - self.first_line))
        return replace(self, content=self.content[start:], first_line=line)

    def _lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline="")

    def records(self) -> Iterator[TextRecord]:
        """Yield the rows that are not blank."""
        csv.field_size_limit(max(csv.field_size_limit(), 2**27))
        reader, line = csv.reader(self._lines(), **self.dialect), self.first_line
        for cells in reader:
            if not is_blank(cells):
                yield TextRecord(line, cells)
            line = self.first_line + reader.line_num


def open_text(path: Path, reading: Reading) -> DelimitedText:
    """Read a text file, and note what was inferred about it."""
    content, guessed = read_utf8(path, reading)
    dialect, notes = _detect_dialect(_sample(content), reading, path.name), list[str]()
    starts, last_rows = _last_rows(content, dialect)
    if footnotes := count_footnotes(last_rows, path.name, notes):
        content = content[: starts[-footnotes]]
    if guessed:
        notes.append(f"Read {path.name} as Windows-1252. If it is not, give --encoding.")
    if dialect["delimiter"] not in (",", _NO_SEPARATOR):
        notes.append(f"The cells of {path.name} are separated by {dialect['delimiter']!r}.")
    return DelimitedText(path.name, content, dialect, guessed, notes)


def _sample(content: bytes) -> str:
    """Take whole lines from the top: at least a few, however long they are."""
    lines = content[: 100 * _SAMPLE_BYTES].splitlines()
    count = max(5, len(content[:_SAMPLE_BYTES].splitlines()) - 1)
    kept = lines if len(content) <= _SAMPLE_BYTES else lines[:count]
    return b"\n".join(line for line in kept if line.strip()).decode(errors="ignore") + "\n"


def _detect_dialect(sample: str, reading: Reading, name: str) -> dict[str, Any]:
    """Return the separator and the quoting, as keywords that `csv` and pandas both take."""
    from clevercsv import Detector

    given = "\t" if reading.separator in ("tab", r"\t") else reading.separator
    if given and len(given.encode()) != 1:
        raise LimeReportError(f"--separator got {given!r}, but should be one character or 'tab'.")
    found = Detector().detect(sample, delimiters=[given] if given else _SEPARATORS)
    if found is None and not given:
        raise LimeReportError(f"Cannot tell what separates the cells of {name}. Give --separator.")
    separator = given or (found and found.delimiter) or _NO_SEPARATOR
    quote = "'" if found and found.quotechar == "'" else '"'
    dialect: dict[str, Any] = {
        "delimiter": separator,
        "quotechar": quote,
        "skipinitialspace": separator == " " or f"{separator} {quote}" in sample,
    }
    # Quoted cells may start below the sample. So quotes are plain characters only where most lines
    # that open one are not valid CSV, as in a file of sentences.
    opened = [line for line in sample.splitlines() if f'{separator}"' in separator + line]
    stray = [line for line in opened if not _is_well_quoted(line, dialect)]
    quoted = (found and found.quotechar) or 2 * len(stray) <= len(opened)
    return dialect | {"quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE}


def _is_well_quoted(line: str, dialect: dict[str, Any]) -> bool:
    try:
        list(csv.reader([line], strict=True, **dialect))
    except csv.Error:
        return False
    return True


def _last_rows(content: bytes, dialect: dict[str, Any]) -> tuple[list[int], list[list[str]]]:
    """Return the offsets and the cells of the last lines that are surely whole rows."""
    starts: list[int] = []
    rows: list[list[str]] = []
    for line in re.compile(rb"[^\r\n]+").finditer(content, max(0, len(content) - _SAMPLE_BYTES)):
        text = line[0].decode(errors="ignore")
        if dialect["quoting"] != csv.QUOTE_NONE and text.count('"') % 2:
            starts, rows = [], []  # this line, and those above it, may lie within a cell
        elif not is_blank(cells := next(csv.reader([text], **dialect))):
            starts.append(line.start())
            rows.append(cells)
    return starts, rows


def row_lines(
    path: Path, header: Sequence[str], n_rows: int, reading: Reading = DETECT
) -> list[int]:
    """Return the line, counted from 1, on which each of a file's rows of data starts."""
    suffix = path.suffix.lower()
    if suffix in (*TYPED_FORMATS, *EXCEL, *UNPACKERS):
        raise LimeReportError(
            f"{path.name} has no lines to point at. Leave out --data and read rows.csv, or "
            "analyse a plain CSV file."
        )
    if suffix in JSON_LINES:
        return list(json_lines(path, reading))
    text = open_text(path, reading)
    lines = [record.line for record in text.records()]
    # Footnotes have been cut, so the rows of data are the last ones.
    first_row = len(lines) - n_rows
    top = [record.cells for record in islice(text.records(), HEAD_ROWS)]
    named = find_named_header(top, header)
    if first_row < 0 or named not in (None, first_row - 1):
        raise LimeReportError(
            f"{text.name} does not have the {n_rows:,} rows that were analysed. "
            "Name the file that the report was made from."
        )
    return lines[first_row:]
