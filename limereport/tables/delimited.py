"""Reads CSV and its relatives with pandas, and refuses a row with too few or too many cells."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from limereport.common.names import as_text
from limereport.common.sources import identify
from limereport.errors import LimeReportError, cause
from limereport.options.settings import Reading
from limereport.tables.cells import (
    Cells,
    OpenedTable,
    check_size,
    header_labels,
    may_be_rounded,
    no_rows,
)
from limereport.tables.lines import DelimitedText, open_text
from limereport.tables.literals import MARKS, MISSING_WORDS, is_missing, is_word, proven_marks
from limereport.tables.margins import HEAD_ROWS, find_header, is_blank

# With this as its decimal mark, pandas leaves every fraction as text.
_NO_MARK = "\x1e"


def open_delimited(path: Path, names: Sequence[str], reading: Reading) -> OpenedTable:
    """Open a text file, whose header is found by any of `names`."""
    source, text = identify(path), open_text(path, reading)
    records = list(islice(text.records(), HEAD_ROWS))
    header, first_row = find_header([cells for _, cells in records], names, path.name, text.notes)
    if not (records := records[first_row:]):
        raise no_rows(path.name)
    width = len(header or records[0].cells)
    # The rows may end in a separator that the header lacks.
    width += all(len(cells) == width + 1 and not cells[-1].strip() for _, cells in records)
    body = text.from_line(records[0].line)
    head = pd.DataFrame(islice(_rows(body, width), len(records)), dtype=object)
    check_size(path.name, body.content.count(b"\n"), width)
    return OpenedTable(
        source,
        header_labels(header, width),
        has_header=bool(header),
        typed=False,
        head=head,
        read=_Parser(body, head, MARKS.get(reading.decimal or "")).read,
        notes=text.notes,
        guessed_encoding=text.guessed_encoding,
    )


def _rows(text: DelimitedText, width: int) -> Iterator[list[str]]:
    """Yield the rows that are not blank, and refuse one with another number of cells."""
    for line, cells in text.records():
        if len(cells) < width or not is_blank(cells[width:]):
            raise LimeReportError(
                f"Line {line:,} of {text.name} has {len(cells)} cell(s) where the table has "
                f"{width}. Mend or remove that line, or give --separator."
            )
        yield cells[:width]


@dataclass(frozen=True)
class _Parser:
    """Lets pandas convert the columns of plain numbers, and keeps all others as text."""

    text: DelimitedText  # the rows of data alone
    head: pd.DataFrame
    given_decimal: str | None

    def read(self, used: Collection[int], verbatim: Collection[int]) -> Cells:
        """Serve as `OpenedTable.read`."""
        decimal = self.given_decimal or self._decimal([i for i in used if i not in verbatim])
        candidates = set(range(self.head.shape[1])).difference(verbatim)
        frame = self._parse(
            {i for i in candidates if self._holds_plain_numbers(i, decimal)}, decimal
        )
        if rounded := [i for i in used if may_be_rounded(frame[i])]:
            frame[rounded] = self.read(rounded, {*verbatim, *rounded}).frame[rounded]
        quoted = self.text.dialect["quotechar"] == "'" and re.findall(b"'(.*?)'", self.text.content)
        return Cells(frame, decimal, frozenset(map(bytes.decode, quoted or ())))

    def _decimal(self, columns: Sequence[int]) -> str | None:
        """Return the decimal mark of these columns, or None if the first rows leave it open."""
        cells = set(chain.from_iterable(self.head[i] for i in columns))
        if len(marks := proven_marks(cells)) == 1:
            return next(iter(marks))
        comma_may_be_decimal = self.text.dialect["delimiter"] in ";\t| "
        return None if comma_may_be_decimal or any("," in cell for cell in cells) else "."

    def _holds_plain_numbers(self, column: int, decimal: str | None) -> bool:
        """Tell whether the first rows hold only numbers that pandas reads rightly."""
        fraction = rf"([{decimal}]\d*)?([eE][+-]?\d+)?" if decimal else ""
        plain = re.compile(rf" *[+-]?\d+{fraction} *")
        cells = {cell for cell in self.head[column] if not is_missing(cell)}
        return bool(cells) and all(map(plain.fullmatch, cells))

    def _text_dtype(self, column: int) -> str:
        """Choose `category`, which is much quicker, unless pandas would convert its values."""
        cells = {cell.strip() for cell in self.head[column]}
        repeats = 2 * len(cells) < len(self.head)
        return "category" if repeats and any(map(is_word, cells)) else "object"

    def _parse(self, numeric: set[int], decimal: str | None) -> pd.DataFrame:
        """Parse the text, or a copy without its blank rows if it has any."""
        width = self.head.shape[1]
        missing = [padding + word for word in MISSING_WORDS for padding in ("", " ")]
        options: dict[str, Any] = {
            "header": None,
            "dtype": {i: self._text_dtype(i) for i in range(width) if i not in numeric},
            "keep_default_na": False,
            "na_values": dict.fromkeys(numeric, missing),
            "decimal": decimal or _NO_MARK,
            # A word far down then leaves its whole column as written, and not only its own chunk.
            "low_memory": False,
        }
        try:
            frame = pd.read_csv(io.BytesIO(self.text.content), **options, **self.text.dialect)
            if frame.shape[1] == width and self._has_only_full_rows(frame):
                return pd.DataFrame(frame)
        except pd.errors.ParserError as error:
            if "EOF inside string" in str(error):
                raise LimeReportError(
                    f"A quote in {self.text.name} is never closed ({cause(error)}). "
                    "Close or remove it."
                ) from None
        copy = io.StringIO(newline="")
        csv.writer(copy).writerows(_rows(self.text, width))
        copy.seek(0)
        return pd.DataFrame(pd.read_csv(copy, **options))

    def _has_only_full_rows(self, frame: pd.DataFrame) -> bool:
        """Tell whether no row was blank or short. pandas pads those with empty cells."""
        last, width = frame.iloc[:, -1], frame.shape[1]
        texts = last.unique() if last.dtype.kind == "O" else ()
        if not last.hasnans and all(as_text(text).strip() for text in texts):
            return True
        lengths = [len(cells) for _, cells in self.text.records()]
        return len(lengths) == len(frame) and set(lengths) == {width}
