"""Gives each reason an example: real values, and the output that the model returns with them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Bools, Floats, Ints
from limereport.common.names import as_text
from limereport.encoding.decoder import Decoder
from limereport.encoding.new_rows import columns_of
from limereport.encoding.prepared import Feature
from limereport.reasons.groups import Group, GroupGrid
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.spaces.replacements import Replacements
from limereport.spaces.tabular import TabularSpace

# An example should show at least this share of the effect, or it would undersell its reason.
_SHARE_OF_EFFECT = 0.5
# A value may move the output less than the grid point beside it did. Then the next is tried.
_MOST_TRIES = 4
# Where this many rows have values that few others share, the column is a continuous measure. A
# value from its middle then tells nothing about any one person.
_MANY_RARE_ROWS = 5 * FEWEST_ROWS_SHOWN
# In standard deviations of the output. A replica that is further off has misread the model.
_REPLICA_TOLERANCE = 1e-3


class ReplicaMismatchError(Exception):
    """The model's own output for a row or an example is not what its replica said."""


@dataclass(frozen=True)
class _Column:
    """What the training rows say of one feature's values."""

    feature: Feature
    distinct: Floats
    counts: Ints

    def strangeness(self, values: Floats) -> Floats:
        """Return 0 for the most ordinary value, up to 1, and infinity for a rare one."""
        at, finite = np.searchsorted(self.distinct, values), np.isfinite(self.distinct)
        is_common = self.counts[at] >= FEWEST_ROWS_SHOWN
        if self.feature.kind == "category":
            return np.where(is_common, (1 - self.counts[at] / self.counts.max()) / 2, np.inf)
        counts = self.counts * finite
        total, up_to = counts.sum(), np.cumsum(counts)[at]
        below = up_to - counts[at]
        rare_rows = counts[counts < FEWEST_ROWS_SHOWN].sum()
        is_continuous = rare_rows >= min(_MANY_RARE_ROWS, total / 2)
        is_inside = finite[at] & (np.minimum(up_to, total - below) >= FEWEST_ROWS_SHOWN)
        from_median = np.maximum(np.maximum(below - total / 2, total / 2 - up_to), 0)
        strangeness = np.where(finite[at], from_median / max(total, 1), 1)
        return np.where(is_common | (is_inside & is_continuous), strangeness, np.inf)

    def examples(self, column: Floats, point_of_row: Ints, points: Floats) -> Floats:
        """Return a value for each grid point: the median in its cell, else a common value."""
        if self.feature.kind == "category":
            return points
        cell = np.empty(len(self.distinct), int)
        cell[np.searchsorted(self.distinct, column)] = point_of_row
        order = np.lexsort((-self.counts, cell))
        commonest = order[np.searchsorted(cell[order], np.arange(len(points)))]
        is_common = self.counts[commonest] >= FEWEST_ROWS_SHOWN
        examples = np.where(is_common, self.distinct[commonest], points)
        typical = self.strangeness(self.distinct).argmin()
        examples[cell[typical]] = self.distinct[typical]
        return examples


class Examples:
    """The values that an example may have: one choice for each point of every grid.

    A last choice, at position -1, stands for no example.
    """

    def __init__(
        self,
        space: TabularSpace,
        decoder: Decoder,
        groups: Sequence[Group],
        grids: Sequence[GroupGrid],
    ) -> None:
        population, grid = space.population, space.grid
        columns, sets, values = [], list(np.arange(space.slots)[:, None]), []
        for slot, feature in enumerate(population.features):
            train = np.ascontiguousarray(population.train[:, slot])
            columns.append(_Column(feature, *np.unique(train, return_counts=True)))
            point_of_row = space.reference.training_points[:, slot] - grid.starts[slot]
            points = grid.value[grid.slot == slot]
            values.append(columns[slot].examples(train, point_of_row, points)[:, None])
        sets += [group.slots for group in groups]
        values += [part.points for part in grids]

        # By unit, the choices that may be shown, the most ordinary first.
        self._ranked = np.full((len(sets), max(map(len, values))), -1)
        texts: list[str] = []
        shown: list[str] = []
        for unit, (slots, lines) in enumerate(zip(sets, values, strict=True)):
            each = [columns[slot].strangeness(lines[:, at]) for at, slot in enumerate(slots)]
            strangeness = np.mean(each, axis=0)
            order = np.argsort(strangeness, kind="stable")[: np.isfinite(strangeness).sum()]
            self._ranked[unit, : len(order)] = len(texts) + order
            texts += _as_json(space, decoder, slots, lines)
            shown += [columns[slots[0]].feature.show(value) for value in lines[:, 0]]
        self.replacements = Replacements.of(sets, values)
        self.json = np.array([*texts, ""], object)
        self.leading_value = np.array([*shown, ""], object)

    def choose(
        self, space: TabularSpace, row: Ints, unit: Ints, effect: Floats, curves: Floats
    ) -> tuple[Ints, Floats]:
        """Return each reason's choice of values, and the model's own output with them.

        The reasons are given by their `row`, `unit` and `effect`. `curves` holds, for every row of
        the space, the change in its output at each point of the features' and the groups' grids.
        """
        choices, each = self._ranked[unit], np.arange(len(row))
        towards = -np.sign(effect)
        moves = np.where(choices < 0, -np.inf, curves[row[:, None], choices] * towards[:, None])
        outputs, enough = np.full(moves.shape, np.nan), _SHARE_OF_EFFECT * np.abs(effect)[:, None]

        def first_that_is_enough(moves: Floats) -> Ints:
            return np.asarray(np.minimum(moves, enough).argmax(axis=1))

        for _ in range(_MOST_TRIES):
            place = first_that_is_enough(moves)
            untried: Bools = np.isnan(outputs[each, place]) & (moves[each, place] > 0)
            if not untried.any():
                break
            tried = each[untried], place[untried]
            outputs[tried] = self._ask_model(space, row[untried], choices[tried])
            change = space.rows.scale.apply(outputs[tried]) - space.rows.scaled[row[untried]]
            moves[tried] = change * towards[untried]
        place = first_that_is_enough(np.where(np.isnan(outputs), -np.inf, moves))
        found = ~np.isnan(outputs[each, place]) & (moves[each, place] > 0)
        return np.where(found, choices[each, place], -1), np.where(
            found, outputs[each, place], np.nan
        )

    def _ask_model(self, space: TabularSpace, row: Ints, choice: Ints) -> Floats:
        """Score examples with the model itself, and hold any replica to its answers."""
        rows, values = space.rows, space.values[row]
        inputs = self.replacements.applied(values, choice)
        explained = np.arange(len(row)), rows.explained[row]
        outputs: Floats = space.population.predict(inputs)[explained]
        if space.background.replica:
            firsts = np.unique(row)
            copied = space.predict(np.vstack([inputs, space.values[firsts]]))
            asked = np.append(row, firsts)
            copied = rows.scale.invert(copied[np.arange(len(asked)), rows.explained[asked]])
            true = rows.scale.invert(rows.scale.apply(np.append(outputs, rows.prediction[firsts])))
            limit = _REPLICA_TOLERANCE * rows.spread[asked] + 1e-5 * np.abs(true)
            if (np.abs(copied - true) > limit).any():
                raise ReplicaMismatchError
        return outputs


def _as_json(space: TabularSpace, decoder: Decoder, slots: Ints, lines: Floats) -> list[str]:
    """Spell each line of values as a JSON object, with the cells that the model is given."""
    cells: dict[str, list[Any]] = {}
    for slot, values in zip(slots, lines.T, strict=True):
        columns = columns_of(decoder, space.population.columns[slot])
        for column in columns:
            # One-hot columns keep their own names, and any other has the data's name for it.
            name = space.population.features[slot].name if len(columns) == 1 else str(column.label)
            assert column.coder is not None
            cells[name] = [_json_value(cell) for cell in pd.Series(column.coder(values)).array]
    return [
        json.dumps(dict(zip(cells, line, strict=True)), ensure_ascii=False)
        for line in zip(*cells.values(), strict=True)
    ]


def _json_value(cell: Any) -> Any:
    if pd.isna(cell):
        return None
    if isinstance(cell, np.float32):
        return float(str(cell))  # the shortest digits that give the same single-precision number
    value = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    is_plain = isinstance(value, str) or (isinstance(value, int | float) and np.isfinite(value))
    return value if is_plain else as_text(value)
