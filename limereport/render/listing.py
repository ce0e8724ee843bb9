"""The rows that rows.html lists, the cards that it holds, and their compression."""

import base64
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from limereport.common.arrays import Ints, Texts
from limereport.render.cards import Card, decision_direction
from limereport.render.text import Amounts, printable
from limereport.results.results import Results
from limereport.results.tables import VERDICTS, PredictionTable, RowTable

# Up to this size every row of the data is listed. That takes about 5 MB, so it can still be mailed.
MOST_LISTED = 200_000
# This many rows have a card, since each takes about a millisecond to write. Pictures are large.
MOST_CARDS = {"table": 2000, "text": 2000, "image": 60}
# The best first, of LIME's verdicts and of the outcomes of an audit.
_GRADES = (*VERDICTS, "holds", "undecided", "fails", "missing")
_PREFIX = "deflate;base64,"
_COMPRESSED = re.compile(rf"(?<=>){_PREFIX}([A-Za-z0-9+/=]+)(?=<)".encode())


class Listing:
    """What rows.html shows. Where not all rows fit, `_by_priority` says which stay."""

    def __init__(
        self, results: Results, named: list[int], build: Callable[[list[int]], dict[int, Card]]
    ) -> None:
        self._results, self._named, self._build = results, named, build
        rows, scored = results.row_table, results.prediction_table
        self._grade = rows.verdict if rows.served is None else rows.served
        self._table: PredictionTable | RowTable = rows
        self._lines: Ints = np.sort(self._by_priority[:MOST_LISTED])
        if scored and len(scored.row) <= MOST_LISTED:
            self._table, self._lines = scored, scored.row

    def __len__(self) -> int:
        return len(self._lines)

    @cached_property
    def _by_priority(self) -> Ints:
        """Positions in `row_table`: the named rows, then the adverse, then the least reliable."""
        rows = self._results.row_table
        adverse = np.zeros(len(rows.row)) if rows.adverse is None else rows.adverse
        badness = np.array(list(map(_GRADES.index, self._grade)))
        return np.lexsort((badness, adverse, np.isin(rows.row, self._named)))[::-1]

    @cached_property
    def cards(self) -> list[Card]:
        """The cards that fit, in the order of the data."""
        room = max(MOST_CARDS[self._results.subject.kind], len(set(self._named)))
        kept = self._results.row_table.row[self._by_priority[:room]]
        return list(self._build(kept.tolist()).values())

    @property
    def grades(self) -> list[str]:
        """The verdicts that occur, the best first."""
        return sorted(set(self._grade), key=_GRADES.index)

    @property
    def _decision(self) -> Texts | None:
        """Each row's side of the cut-off or, without a cut-off, its predicted class."""
        return self._table.predicted if self._table.side is None else self._table.side

    @property
    def decisions(self) -> list[str]:
        """The decisions that can be chosen: the adverse side first, or the classes by name."""
        if decision := self._results.decision:
            return [side.side for side in decision.sides]
        return [] if self._decision is None else sorted(set(self._decision))

    @cached_property
    def _main_reason(self) -> dict[int, str]:
        """The feature of the first reason on each tested row's card, or "" if it has none."""
        rows, table = self._results.row_table, self._results.reason_table
        if table is None or self._results.discredited:
            return {}
        facts = (rows.side, rows.predicted, rows.explained)
        columns = [[None] * len(rows.row) if column is None else column for column in facts]
        direction = np.array(list(map(decision_direction, *columns)))
        is_for = table.effect * direction[rows.row.searchsorted(table.row)] >= 0
        # Backwards, so that each row's first reason is the one that stays.
        first = zip(table.row[is_for][::-1].tolist(), table.feature[is_for][::-1], strict=True)
        return dict.fromkeys(rows.row[rows.basis != "untested"].tolist(), "") | dict(first)

    @property
    def main_reasons(self) -> list[str]:
        """The features that are some row's main reason, the commonest first."""
        counts = Counter(filter(None, self._main_reason.values()))
        return [feature for feature, _ in counts.most_common()]

    @cached_property
    def groups(self) -> dict[int, list[str]]:
        """Each analysed row's groups, as `column=name`."""
        results, found = self._results, defaultdict(list)
        if table := results.group_table:
            lines = zip(table.row.tolist(), table.column, table.cohort, strict=True)
        elif (names := results.row_table.group) is not None:
            columns = results.settings.group[:1] * len(names)
            lines = zip(results.row_table.row.tolist(), columns, names, strict=True)
        else:
            return {}
        for row, column, name in lines:
            found[row].append(f"{column}={name}")
        return dict(found)

    @property
    def _notices(self) -> dict[int, list[str]]:
        """The reason codes of each listed adverse row, which need not have been analysed."""
        table, codes = self._results.notice_table, defaultdict(list)
        if table is None:
            return {}
        is_listed = np.isin(table.row, self._table.row[self._lines]) & (table.code != "")
        for row, code in zip(table.row[is_listed].tolist(), table.code[is_listed], strict=True):
            codes[row].append(code)
        return codes

    def columns(self, amount: Amounts) -> dict[str, object]:
        """Return what the page's script needs: a list for each column, and each row's analysis."""
        table, decision = self._table, self._results.decision
        threshold = decision.threshold if decision else None
        stored = {
            "row": table.row,
            "id": table.id,
            "prediction": table.prediction,
            "decision": self._decision,
        }
        lists: dict[str, list[Any]] = {
            name: [] if column is None else column[self._lines].tolist()
            for name, column in stored.items()
        }
        analysed = zip(self._results.row_table.row.tolist(), self._grade, strict=True)
        return lists | {
            "output": [amount(prediction, threshold) for prediction in lists["prediction"]],
            "notices": self._notices,
            "withCards": [card.row for card in self.cards],
            "analysed": {
                row: {
                    "verdict": grade,
                    "reason": self._main_reason.get(row),
                    "groups": self.groups.get(row, []),
                }
                for row, grade in analysed
            },
        }

    @staticmethod
    def compress(content: str) -> str:
        """Return an element's content in the form that rows.js expands."""
        return _PREFIX + base64.b64encode(zlib.compress(printable(content).encode())).decode()


def decompress(page: bytes) -> bytes:
    """Return a document with its compressed parts spelt out. A damaged part stays as it is."""

    def expand(match: re.Match[bytes]) -> bytes:
        try:
            return zlib.decompress(base64.b64decode(match[1]))
        except (zlib.error, ValueError):
            return match[0]

    return _COMPRESSED.sub(expand, page)
