"""Sums an ensemble's leaves in the quickest way that its trees allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from limereport.arrays import Floats, Ints
from limereport.models.replica.blueprint import Channels, Tree
from limereport.models.replica.descent import Descent
from limereport.models.replica.layout import Layout, lay_out
from limereport.models.replica.replacement import TreeReplacement
from limereport.models.replica.sieve import Sieve, build_sieve


@dataclass(frozen=True)
class TreeSums:
    layout: Layout
    descent: Descent
    method: Descent | Sieve

    @classmethod
    def of(cls, trees: Sequence[Tree], channels: Channels) -> "TreeSums":
        layout = lay_out(trees, channels)
        descent = Descent.of(layout)
        return cls(layout, descent, build_sieve(layout, channels.levels) or descent)

    def part(self, index: int, count: int) -> "TreeSums":
        """A walk meets few of a deep tree's splits, so a sieve would be no quicker."""
        trees = self.descent.trees[index::count].copy()
        return replace(self, method=replace(self.descent, trees=trees))

    def codes(self, numbers: Floats, values: Floats) -> Ints:
        return self.layout.codes(numbers, values)

    def sums(self, codes: Ints) -> Floats:
        return self.method.sums(codes)

    def walks(self, starts: Ints, ends: Ints, step: Ints) -> Floats:
        cut = step.take(self.layout.feature, axis=1) + 1
        return self.method.walks(starts, ends, cut, step.shape[1] + 1)

    def replacing(self, channels: Sequence[Ints], points: Sequence[Ints]) -> TreeReplacement:
        return TreeReplacement.of(self.layout, channels, points)
