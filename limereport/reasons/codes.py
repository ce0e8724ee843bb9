"""Chooses each reason's code, so that its wording fits the row's value.

A column's code has a direction, such as "Income too low". It is given only on the side that the
model generally treats as adverse. A level, `high`, `low` or `missing` may have a code of its own.
Any other reason gets its column's label.
"""

from collections.abc import Sequence

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, Texts, ratio
from limereport.common.names import fold
from limereport.encoding.prepared import Feature
from limereport.results.subject import Label
from limereport.spaces.population import differs
from limereport.spaces.tabular import TabularSpace
from limereport.tables.literals import to_number
from limereport.tables.values import UNKNOWN, LevelIndex

# The states of a number. A category's states are its levels.
LOW, HIGH, MISSING = range(3)
_STATES = {"low": LOW, "high": HIGH, "missing": MISSING}
# A value in the lowest or highest tenth of the training rows is low or high whatever its example.
_EXTREME = 0.1


class Codes:
    """Holds, for each state of each feature, its own code and its usual harm."""

    def __init__(self, space: TabularSpace, labels: Sequence[Label], harm: Floats | None) -> None:
        """`harm` is each grid point's usual push towards the adverse side, if there is one."""
        features, grid = space.population.features, space.grid
        names = {feature.name: slot for slot, feature in enumerate(features)}
        self._features = features
        self._is_category = np.array([feature.kind == "category" for feature in features])
        sizes = [len(feature.levels) or len(_STATES) for feature in features]
        self._start = np.cumsum([0, *sizes[:-1]])
        self._bounds = np.array([_bounds(column) for column in space.population.train.T])
        self._has_direction, self._is_best = harm is not None, space.settings.reference == "best"

        self.label = np.array(list(names), object)
        self._of_column = np.full(len(features), "", object)
        self._of_state = np.full(sum(sizes), "", object)
        self._of_number: list[tuple[int, float, str]] = []
        for line in labels:
            if (slot := names.get(line.column)) is None:
                continue
            if line.value is None:
                self.label[slot], self._of_column[slot] = line.label or line.column, line.reason
            elif (state := _state_named(features[slot], line.value)) is not None:
                self._of_state[self._start[slot] + state] = line.reason
            elif line.reason and (number := to_number(line.value, ".")) is not None:
                self._of_number.append((slot, number, line.reason))

        # A level that the training rows lack is taken to be adverse, since it is a reason.
        self._harm = np.full(sum(sizes), np.inf)
        if harm is not None:
            state = self._start[grid.slot] + self._state(grid.slot, grid.value, np.nan * grid.value)
            total, share = (
                np.bincount(state, part, sum(sizes)) for part in (harm * grid.share, grid.share)
            )
            self._harm = np.where(share > 0, ratio(total, share), np.inf)

    def fitting(
        self, slots: Ints, values: Floats, examples: Floats, is_against: Bools
    ) -> tuple[Texts, Bools]:
        """Return each reason's code, and whether a usually favourable value counts against it.

        The first three arrays are (reasons, columns), with a group's leading column first. NaN in
        `examples` stands for none. `is_against` says which reasons push towards the adverse side.
        """
        start, is_category = self._start[slots], self._is_category[slots]
        by_example = self._state(slots, values, examples)
        state = self._at_extremes(slots, values, by_example)
        code = self._of_state[start + state]
        for slot, number, reason in self._of_number:
            code[(slots == slot) & (values == number)] = reason
        is_changed = differs(values, examples) | np.isnan(examples).all(axis=1, keepdims=True)

        def is_usual(state: Ints) -> Bools:
            """Tell where the model generally treats this state as worse than the example's."""
            other = np.where(is_category, np.nan_to_num(examples), state == LOW).astype(int)
            instead = np.where(is_category & np.isnan(examples), 0, self._harm[start + other])
            is_known = is_category | (state != MISSING)
            return np.asarray(is_changed & is_known & (self._harm[start + state] > instead))

        usual = is_usual(state) & self._has_direction
        # A group's code must not contradict its leading column, where that is among the best.
        usual &= (usual | ~self._is_extreme(slots, values))[:, :1]
        is_foreseen = usual | (is_changed & (code != "")) | (~is_category & (state == MISSING))
        if self._is_best:
            is_foreseen |= is_usual(by_example)  # Even a good value is below the maximum.
        code = np.where((code == "") & usual, self._of_column[slots], code)
        fits = (code != "") & is_changed & (is_against | (not self._has_direction))[:, None]
        first = code[np.arange(len(code)), fits.argmax(axis=1)]
        unexpected = is_against & ~is_foreseen.any(axis=1)
        return np.where(fits.any(axis=1), first, self.label[slots[:, 0]]), unexpected

    def could_have(self, slot: int, values: Floats, named: str) -> Bools:
        """Tell which values a dictionary's `value` fits. Only the opposite extreme is not `low`."""
        if (state := _state_named(self._features[slot], named)) is None:
            return np.asarray(values == to_number(named, "."))
        if self._is_category[slot]:
            return np.asarray(values == state)
        assumed = np.where(np.isnan(values), MISSING, LOW if state == MISSING else state)
        return np.asarray(self._at_extremes(np.array(slot), values, assumed) == state)

    def _state(self, slots: Ints, values: Floats, examples: Floats) -> Ints:
        """Call a number high if it is above its example or, where it has none, the median."""
        middle = np.where(np.isnan(examples), self._bounds[slots, 1], examples)
        of_numbers = np.where(np.isnan(values), MISSING, values > middle)
        return np.where(self._is_category[slots], values, of_numbers).astype(int)

    def _is_extreme(self, slots: Ints, values: Floats) -> Bools:
        bounds = self._bounds[slots]
        is_outside = (values < bounds[..., 0]) | (values > bounds[..., 2])
        return np.asarray(is_outside & ~self._is_category[slots])

    def _at_extremes(self, slots: Ints, values: Floats, state: Ints) -> Ints:
        return np.where(self._is_extreme(slots, values), values > self._bounds[slots, 1], state)


def _bounds(column: Floats) -> Floats:
    """Return the edge of the lowest tenth, the median, and the edge of the highest tenth."""
    finite = column[np.isfinite(column)]
    shares = [_EXTREME, 0.5, 1 - _EXTREME]
    return np.quantile(finite, shares, method="lower") if len(finite) else np.zeros(3)


def _state_named(feature: Feature, value: str) -> int | None:
    """Return the state that a dictionary's `value` names, if it names one."""
    if feature.kind != "category":
        return _STATES.get(fold(value))
    if (level := LevelIndex(feature.levels).find(value)) is not UNKNOWN:
        return feature.levels.index(level)
    flag = {"low": "0", "high": "1"}.get(fold(value))
    if flag and (level := LevelIndex(feature.levels).find(flag)) is not UNKNOWN:
        return feature.levels.index(level)
    return feature.missing_level if fold(value) == "missing" else None
