"""What rows.html lists, filters by, and knows of the rows that it does not hold."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property

import numpy as np

from limereport.render.cards import Card
from limereport.results.results import Results
from limereport.results.tables import VERDICTS

# The file keeps this many rows. Pictures are far larger.
MOST_ROWS = {"table": 2000, "text": 2000, "image": 60}
# The best first, of LIME's verdicts and of the outcomes of an audit.
_GRADES = (*VERDICTS, "holds", "undecided", "fails", "missing")


def id_digest(text: str) -> int:
    return zlib.crc32(text.strip().lower().encode(errors="replace"))


class Listing:
    def __init__(
        self, results: Results, named: list[int], build: Callable[[list[int]], dict[int, Card]]
    ) -> None:
        """Past its size it keeps the `named` rows, then the adverse, then the least reliable."""
        self._results, rows = results, results.row_table
        is_named = np.isin(rows.row, named)
        adverse = np.zeros(len(rows.row)) if rows.adverse is None else rows.adverse
        badness = np.array(
            list(map(_GRADES.index, rows.verdict if rows.served is None else rows.served))
        )
        room = max(MOST_ROWS[results.subject.kind], is_named.sum())
        order = np.lexsort((badness, adverse, is_named))[::-1]
        self.cards = list(build(rows.row[order[:room]].tolist()).values())
        self._left_out = np.sort(order[room:])

    @property
    def left_out(self) -> int:
        return len(self._left_out)

    @cached_property
    def grades(self) -> list[str]:
        present = {card.grade for card in self.cards}
        return [grade for grade in _GRADES if grade in present]

    @cached_property
    def reasons(self) -> dict[str, int]:
        """A number for each feature that is a tested reason, the commonest first."""
        counts = Counter(line.feature for card in self.cards for line in card.lines if line.lime)
        return {feature: place for place, (feature, _) in enumerate(counts.most_common())}

    def reasons_of(self, card: Card) -> str:
        places = [str(self.reasons[line.feature]) for line in card.lines if line.lime]
        return " ".join(places) or "none"

    @cached_property
    def cohorts(self) -> dict[int, str]:
        """For each row, the positions of its cohorts in `results.cohorts`."""
        results, found = self._results, defaultdict(list)
        places = {(own.column, own.name): place for place, own in enumerate(results.cohorts)}
        if table := results.group_table:
            lines = zip(table.row.tolist(), table.column, table.cohort, strict=True)
        elif (names := results.row_table.group) is not None:
            columns = results.settings.group[:1] * len(names)
            lines = zip(results.row_table.row.tolist(), columns, names, strict=True)
        else:
            return {}
        for row, column, name in lines:
            if (column, name) in places:
                found[row].append(str(places[column, name]))
        return {row: " ".join(own) for row, own in found.items()}

    @property
    def absent(self) -> dict[str, object]:
        """What lets the script tell a row that was not analysed from one that does not exist."""
        results, rows = self._results, self._results.row_table
        ids = np.array([], object) if rows.id is None else rows.id
        left_out = ids[self._left_out] if len(ids) else ids
        scored = results.prediction_table
        every_id = None if scored is None else scored.id
        return {
            "dataRows": results.subject.data_rows,
            "hasIds": rows.id is not None,
            "idsAreNumbers": any(own.strip().isdecimal() for own in ids),
            "leftOutRows": rows.row[self._left_out].tolist(),
            "leftOutIds": sorted(map(id_digest, left_out)),
            "otherIds": None if every_id is None else sorted(map(id_digest, every_id[:50_000])),
            "digestRange": 2**32,
        }
