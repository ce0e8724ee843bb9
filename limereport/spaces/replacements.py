"""Sets of a table's features, each with the real values that are put in its place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from limereport.common.arrays import Floats, Ints, blocks
from limereport.encoding.prepared import CELLS_PER_CALL
from limereport.spaces.population import differs


@dataclass(frozen=True)
class Replacements:
    """Point i puts `value[i]` in the slots `slot[i]`. A narrower set repeats its slots."""

    slot: Ints  # (points, slots of the widest set)
    value: Floats

    @classmethod
    def of(cls, columns: Sequence[Ints], points: Sequence[Floats]) -> Self:
        """Join sets, where `points[i]` has a line of values for the slots `columns[i]`."""
        width = max(map(len, columns), default=1)
        slots: list[Ints] = [np.empty((0, width), int)]
        values: list[Floats] = [np.empty((0, width))]
        for replaced, lines in zip(columns, points, strict=True):
            padded = np.arange(width) % len(replaced)
            slots.append(np.tile(replaced[padded], (len(lines), 1)))
            values.append(lines[:, padded])
        return cls(np.vstack(slots), np.vstack(values))

    def applied(self, rows: Floats, points: Ints) -> Floats:
        """Return a copy of each row with its point's values in place."""
        altered = rows.copy()
        altered[np.arange(len(rows))[:, None], self.slot[points]] = self.value[points]
        return altered

    def changes(
        self, predict: Callable[[Floats], Floats], rows: Floats, output: Ints, before: Floats
    ) -> Floats:
        """(rows, points): how far each point moves each row's `output` from its value `before`."""
        changes = np.zeros((len(rows), len(self.slot)))
        row, point = np.nonzero(differs(rows[:, self.slot], self.value).any(axis=2))
        for call in blocks(np.arange(len(row)), CELLS_PER_CALL // rows.shape[1]):
            altered = row[call]
            after = predict(self.applied(rows[altered], point[call]))
            changes[altered, point[call]] = after[np.arange(len(call)), output[altered]]
            changes[altered, point[call]] -= before[altered]
        return changes
