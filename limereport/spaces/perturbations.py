"""One run's perturbations of a table, and what they look like from each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.spaces.base import Design

if TYPE_CHECKING:
    from limereport.spaces.tabular import TabularSpace

# In standard deviations. No perturbation has weight from here, and squares do not yet overflow.
_FARTHEST = 1e12


@dataclass(frozen=True)
class TabularNeighbourhood:
    space: "TabularSpace"
    values: Floats  # (samples, features)
    outputs: Floats
    codes: Ints  # (features, samples): the bins
    centre: Floats  # (features,): what slopes were drawn about, in standard deviations
    offsets: Floats  # (features, samples): from the centre, NaN for a gap; no lines with rules

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return replace(
            parts[0],
            values=np.concatenate([part.values for part in parts]),
            outputs=np.concatenate([part.outputs for part in parts]),
            codes=np.hstack([part.codes for part in parts]),
            offsets=np.hstack([part.offsets for part in parts]),
        )

    def split(self, runs: int, samples: int) -> list[Self]:
        """Separate runs, from the start of one large draw."""
        return [
            replace(
                self,
                values=self.values[cut],
                outputs=self.outputs[cut],
                codes=self.codes[:, cut],
                offsets=self.offsets[:, cut],
            )
            for cut in (slice(run * samples, (run + 1) * samples) for run in range(runs))
        ]

    def design(self, rows: Ints) -> Design:
        is_slope = self.space.is_slope[rows]
        if not is_slope.any():
            return self._rules(rows)
        if is_slope.all():
            return self._slopes(rows)
        rules, slopes = self._rules(rows), self._slopes(rows)
        return Design(
            np.concatenate([rules.series, slopes.series]),
            np.where(is_slope, len(rules.series) + slopes.choice, rules.choice),
            np.where(is_slope, slopes.origin, rules.origin),
            rules.squared_distance + slopes.squared_distance,
        )

    def _rules(self, rows: Ints) -> Design:
        """Of the slots that are rules: a series for each bin that one of the rows is in."""
        space, codes = self.space, self.space.codes[rows]
        row, slot = np.nonzero(~space.is_slope[rows])
        bins = slot + space.slots * codes[row, slot].astype(np.intp)
        _, first, position = np.unique(bins, return_index=True, return_inverse=True)
        choice = np.zeros(codes.shape, np.intp)
        choice[row, slot] = position
        inside = self.codes[slot[first]] == codes[row[first], slot[first], None]
        series = inside.astype(np.float32)

        holds = np.zeros((len(rows), len(series)), np.float32)
        holds[row, position] = 1
        distance = holds @ series
        np.subtract(holds.sum(axis=1, keepdims=True), distance, out=distance)

        common = space.share[rows] > 0.5
        series[common[row[first], slot[first]]] -= 1
        return Design(series, choice, np.where(common, 0.0, 1.0), distance)

    def _slopes(self, rows: Ints) -> Design:
        """Of the slots that are slopes: a series for each, or with gaps one for each row."""
        space, origin = self.space, self.space.origin[rows] - self.centre
        slots = np.flatnonzero(space.is_slope[rows].any(axis=0))
        used = space.is_slope[rows][:, slots]
        place = np.clip(origin[:, slots], -_FARTHEST, _FARTHEST) * used
        series = self.offsets[slots]
        missing = np.isnan(series)
        series[missing] = 0
        gapped = np.flatnonzero(missing.any(axis=1))
        # A gap has no place on a slope. At the kernel's mean it does not tilt the line.
        stand_in = place[:, gapped] / (1 + space.kernel_width**2)

        # (x − place)², multiplied out so that one product serves all rows.
        terms = np.vstack([series, series, missing[gapped], np.ones(series.shape[1])])
        terms[: len(slots)] **= 2
        at_gap = stand_in * (stand_in - 2 * place[:, gapped])
        factors = np.column_stack([used, -2 * place, at_gap, np.vecdot(place, place)])
        distance = np.maximum(factors @ terms, 0, dtype=np.float32)

        choice = np.zeros(origin.shape, np.intp)
        choice[:, slots] = np.arange(len(slots))
        if len(gapped):
            own = series[gapped] + stand_in[:, :, None].astype(np.float32) * missing[gapped]
            choice[:, slots[gapped]] = len(series) + np.arange(stand_in.size).reshape(len(rows), -1)
            series = np.concatenate([series, *own])
        return Design(series, choice, origin, distance)
