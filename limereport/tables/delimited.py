"""Reads CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError, cause
from limereport.names import as_text
from limereport.settings import Reading
from limereport.sources import identify
from limereport.tables.cells import (
    Cells,
    OpenedTable,
    check_size,
    header_labels,
    may_be_rounded,
    no_rows,
)
from limereport.tables.lines import DelimitedText, TextRecord, open_text
from limereport.tables.literals import (
    MARKS,
    MISSING_WORDS,
    TRUTH_WORDS,
    is_missing,
    is_number,
    proven_marks,
)
from limereport.tables.margins import HEAD_ROWS, find_top

# With this as its decimal mark, pandas leaves every fraction as text.
_NO_MARK = "\x1e"


def open_delimited(path: Path, names: Sequence[str], reading: Reading) -> OpenedTable:
    source = identify(path)
    text = open_text(path, reading)
    records = list(islice(text.records(), HEAD_ROWS))
    if not records:
        raise no_rows(path.name)
    top = find_top([record.cells for record in records], names)
    records = records[top.first_row :]
    if not records:
        raise no_rows(path.name)

    width = len(top.header or records[0].cells)
    if all(len(cells) == width + 1 and not cells[-1].strip() for _, cells in records):
        width += 1
    header = top.header and top.header + ("",) * (width - len(top.header))
    head = pd.DataFrame(_of_width(records, width, path.name), dtype=object)
    start = sum(len(line.encode()) for line in islice(text.lines(), records[0].line - 1))
    body = _Body(text, records[0].line, start, head, MARKS.get(reading.decimal or ""))
    check_size(path.name, body.count("\n"), width)
    return OpenedTable(
        source,
        header_labels(header, width),
        headed=bool(header),
        typed=False,
        head=head,
        read=body.read,
        notes=text.notes + top.notes(path.name),
        guessed_encoding=text.guessed_encoding,
    )


def _of_width(records: Iterable[TextRecord], width: int, name: str) -> Iterator[list[str]]:
    for line, cells in records:
        if len(cells) < width or "".join(cells[width:]).strip():
            raise LimeReportError(
                f"Line {line:,} of {name} has {len(cells)} cell(s) where the table has {width}. "
                "Mend or remove that line, or give --separator."
            )
        yield cells[:width]


@dataclass(frozen=True)
class _Body:
    """Parses the rows of data in a text."""

    text: DelimitedText
    first_line: int
    start: int  # in bytes
    head: pd.DataFrame
    given_decimal: str | None

    def count(self, character: str) -> int:
        content = np.frombuffer(self.text.content, np.uint8)
        step = 1 << 18  # stays in the cache, and is several times quicker than bytes.count
        blocks = (content[at : at + step] for at in range(self.start, len(content), step))
        return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)

    def read(self, used: Collection[int], verbatim: Collection[int]) -> Cells:
        decimal = self._decimal([i for i in used if i not in verbatim])
        candidates = set(range(self.head.shape[1])).difference(verbatim)
        frame = self._parse({i for i in candidates if self._is_plain(i, decimal)}, decimal)
        # A gap makes pandas read integers as floats, which round the long ones.
        rounded = [i for i in used if may_be_rounded(frame[i])]
        if rounded:
            frame[rounded] = self.read(rounded, {*verbatim, *rounded}).frame[rounded]
        return Cells(frame, decimal, self._single_quoted())

    def _single_quoted(self) -> frozenset[str]:
        if self.text.dialect["quotechar"] != "'":
            return frozenset()
        return frozenset(word.decode() for word in set(re.findall(b"'(.*?)'", self.text.content)))

    def _decimal(self, columns: Sequence[int]) -> str | None:
        if self.given_decimal:
            return self.given_decimal
        cells = set(chain.from_iterable(self.head[i] for i in columns))
        marks = proven_marks(cells)
        if len(marks) == 1:
            return next(iter(marks))
        commas_are_free = self.text.dialect["delimiter"] in ";\t| "
        return None if commas_are_free or any("," in cell for cell in cells) else "."

    def _is_plain(self, column: int, decimal: str | None) -> bool:
        """Tell whether the first rows hold only numbers that pandas reads rightly."""
        fraction = rf"([{decimal}]\d*)?([eE][+-]?\d+)?" if decimal else ""
        plain = re.compile(rf" *[+-]?\d+{fraction} *")
        cells = {cell for cell in self.head[column] if not is_missing(cell)}
        return bool(cells) and all(map(plain.fullmatch, cells))

    def _text_dtype(self, column: int) -> str:
        """Choose `category`, which is much quicker, unless pandas would convert its values."""
        cells = {cell.strip() for cell in self.head[column]}
        others = {cell for cell in cells if not (is_missing(cell) or is_number(cell))}
        has_word = any(cell.casefold() not in TRUTH_WORDS for cell in others)
        return "category" if has_word and 2 * len(cells) < len(self.head) else "object"

    def _parse(self, numeric: set[int], decimal: str | None) -> pd.DataFrame:
        """Parse the text once, and a tidied copy only if some rows are blank or ragged."""
        width = self.head.shape[1]
        gaps = [padding + word for word in MISSING_WORDS for padding in ("", " ")]
        options: dict[str, Any] = {
            "header": None,
            "dtype": {i: self._text_dtype(i) for i in range(width) if i not in numeric},
            "keep_default_na": False,
            "na_values": dict.fromkeys(numeric, gaps),
            "decimal": decimal or _NO_MARK,
            # A word far down then leaves its whole column as written, and not only its own chunk.
            "low_memory": False,
        }
        stream = io.BytesIO(self.text.content)
        stream.seek(self.start)
        try:
            frame: pd.DataFrame = pd.read_csv(stream, **options, **self.text.dialect)
            if self._is_regular(frame, decimal):
                return frame
        except pd.errors.ParserError as error:
            if "EOF inside string" in str(error):
                raise LimeReportError(
                    f"A quote in {self.text.name} is never closed ({cause(error)}). "
                    "Close or remove it."
                ) from None
        return pd.DataFrame(pd.read_csv(self._tidied(), **options))

    def _is_regular(self, frame: pd.DataFrame, decimal: str | None) -> bool:
        """Tell whether no row was blank or short. pandas pads those without a word."""
        width = self.head.shape[1]
        if frame.shape[1] != width:
            return False
        suspects = frame[_is_empty(frame[width - 1])]
        if suspects.empty:
            return True
        if np.all([_is_empty(suspects[i]) for i in suspects], axis=0).any():
            return False
        separator = self.text.dialect["delimiter"]
        if self.count(separator) != len(frame) * (width - 1):
            return False
        # One within a cell would make up for one that a short row lacks.
        words = (column.unique() for _, column in frame.items() if column.dtype.kind == "O")
        return separator != decimal and not any(separator in "".join(map(str, w)) for w in words)

    def _tidied(self) -> io.StringIO:
        """Write the rows that are not blank as standard CSV, checking the length of each."""
        records = (record for record in self.text.records() if record.line >= self.first_line)
        stream = io.StringIO(newline="")
        csv.writer(stream).writerows(_of_width(records, self.head.shape[1], self.text.name))
        stream.seek(0)
        return stream


def _is_empty(column: "pd.Series[Any]") -> "pd.Series[bool]":
    if column.dtype.kind != "O":
        return column.isna()
    return column.isin([cell for cell in column.unique() if not as_text(cell).strip()])
