"""Sums an ensemble's leaves in the quickest way that its trees allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.models.replica.blueprint import Channels, Tree
from limereport.models.replica.descent import Descent, variations
from limereport.models.replica.elimination import Elimination, eliminate
from limereport.models.replica.layout import Layout, lay_out


@dataclass(frozen=True)
class TreeSums:
    layout: Layout
    method: Descent | Elimination

    @classmethod
    def of(cls, trees: Sequence[Tree], channels: Channels) -> "TreeSums":
        layout = lay_out(trees, channels)
        return cls(layout, eliminate(layout, channels.levels) or Descent.of(layout))

    def part(self, index: int, count: int) -> "TreeSums":
        whole = self.method if isinstance(self.method, Descent) else Descent.of(self.layout)
        return TreeSums(self.layout, replace(whole, trees=whole.trees[index::count].copy()))

    def codes(self, numbers: Floats, values: Floats) -> Ints:
        return self.layout.codes(numbers, values)

    def sums(self, codes: Ints) -> Floats:
        return self.method.sums(codes)

    def walks(self, starts: Ints, ends: Ints, step: Ints) -> Floats:
        cut = step.take(self.layout.owner, axis=1) + 1
        return self.method.walks(starts, ends, cut, step.shape[1] + 1)

    def changes(self, codes: Ints, points: Ints, feature: Ints) -> Floats:
        first_point = np.searchsorted(feature, np.arange(self.layout.owner.max() + 2))
        return variations(self.layout, codes, points, first_point)
