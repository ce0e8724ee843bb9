"""What page one says. Its sentences are in templates/words/summary.html.j2."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limereport.render.environment import NEARLY_ALL, Words
from limereport.results.results import Results

_ROOM_FOR_FINDINGS = 340  # characters


@dataclass(frozen=True)
class Tier:
    """The rows of which the same may be quoted."""

    status: str
    rows: int
    share: float


@dataclass(frozen=True)
class Summary:
    results: Results
    words: Callable[[str], Words]

    @cached_property
    def tiers(self) -> list[Tier]:
        table, total = self.results.weight_table, len(self.results.row_table.row)
        sized = len(np.unique(table.row[table.status == "size"]))
        quotable = self.results.rates.quotable.passed
        counts = {"size": sized, "direction": quotable - sized, "none": total - quotable}
        return [Tier(status, rows, rows / total) for status, rows in counts.items()]

    @property
    def spelled_out(self) -> int:
        """How many of the findings page one has room for."""
        lengths = np.array([len(finding.message) for finding in self.results.findings])
        return max(1, int((lengths.cumsum() <= _ROOM_FOR_FINDINGS).sum()))

    @property
    def supported_share(self) -> float:
        """Of the main weights, those that enough samples inform."""
        table = self.results.weight_table
        return float(table.supported[table.main].mean()) if table.main.any() else 1.0

    @property
    def command(self) -> str | None:
        """Of the recommended rerun, where page one advises it."""
        results = self.results
        advised = not results.discredited and results.rates.reliable.share < NEARLY_ALL
        return results.diagnosis.recommended_command if results.diagnosis and advised else None

    @property
    def headline(self) -> str:
        return self.words("summary").say("headline")

    @property
    def conclusion(self) -> str:
        return self.words("summary").say("conclusion")

    @property
    def steps(self) -> list[str]:
        return self.words("summary").say_each("steps")
