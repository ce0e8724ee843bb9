"""Sums the leaves of small trees without going down them, which is several times quicker.

A tree's leaves are the bits of a word, from left to right. A split that sends an input right rules
out the leaves on its left, and the input ends in the first leaf that is left (QuickScorer:
Lucchese et al., 2015). So a code has a word for each tree, and an input's words are combined by
AND, for many trees in one instruction. Along a walk, the steps before and after are shared.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint64

from limereport.arrays import Floats, Ints
from limereport.compiling import compiled, lowest_one
from limereport.models.replica.layout import Layout

_GROUP = 128  # trees that are evaluated together, and add to the same score
_MOST_LEAVES = 64
_MOST_BYTES = 100_000_000


@dataclass(frozen=True)
class Elimination:
    """It has the methods of `Descent`."""

    words: Any  # (groups, lines, trees): each channel has a line for each of its codes
    leaves: Floats  # (groups, trees × bits)
    score: Ints  # (groups,)
    first_line: Ints  # (channels,)
    last_code: Ints  # (channels,): a gap's code is lowered to this

    def sums(self, codes: Ints) -> Floats:
        sums = np.zeros((len(codes), self.score[-1] + 1))
        left = np.empty(_GROUP, self.words.dtype)
        _sum_leaves(self.words, self.leaves, self.score, self._lines(codes), left, sums)
        return sums

    def walks(self, starts: Ints, ends: Ints, cut: Ints, steps: int) -> Floats:
        lines = self._lines(np.stack([starts, ends], axis=1))
        cut = np.where(lines[:, 0] == lines[:, 1], 0, cut).astype(np.uint16)
        order = cut.argsort(axis=1, kind="stable")
        cut = np.pad(np.take_along_axis(cut, order, 1), ((0, 0), (0, 1)), constant_values=steps)
        lines = np.take_along_axis(lines, order[:, None], 2)
        sums = np.zeros((len(cut), 2, steps, self.score[-1] + 1))
        work = np.empty((lines.shape[2] + 3, _GROUP), self.words.dtype)
        _sum_walks(self.words, self.leaves, self.score, lines, cut, *work[:2], work[2:], sums)
        return sums

    def _lines(self, codes: Ints) -> Ints:
        return np.asarray(np.minimum(codes, self.last_code) + self.first_line)


def eliminate(layout: Layout, levels: Ints) -> Elimination | None:
    """None where the trees are too large. `levels` counts those of each category's channel."""
    nodes, trees = layout.nodes, len(layout.first_score)
    if layout.leaves.shape[1] > 1 or len(nodes) > 2 * _MOST_LEAVES * trees:
        return None
    is_leaf = nodes["left"] == np.arange(len(nodes))
    tree, first, count = _number_leaves(layout)
    if count.max() > _MOST_LEAVES:
        return None
    word = np.uint32 if count.max() <= 32 else np.uint64

    # Each score's trees fill whole groups.
    groups = -(-np.bincount(layout.first_score) // _GROUP)
    place = np.empty(trees, np.intp)
    for score, start in enumerate(np.cumsum(groups) - groups):
        own = layout.first_score == score
        place[own] = start * _GROUP + np.arange(own.sum())
    sizes = np.concatenate([np.diff(layout.first_threshold) + 2, levels])
    if sizes.sum() * groups.sum() * _GROUP * word().nbytes > _MOST_BYTES:
        return None

    leaves = np.zeros((groups.sum() * _GROUP, _MOST_LEAVES))
    leaves[place[tree[is_leaf]], first[is_leaf]] = layout.leaves[is_leaf, 0]
    words = np.full((sizes.sum(), len(leaves)), ~word(0))
    first_line = np.cumsum(sizes) - sizes
    for channel, size in enumerate(sizes):
        splits = np.flatnonzero(~is_leaf & (nodes["channel"] == channel))
        splits = splits[np.argsort(tree[splits])]
        codes = np.arange(size)
        if channel < len(sizes) - len(levels):
            codes[-1] = layout.gap
        on_left = (word(1) << count[nodes["left"][splits]].astype(word)) - word(1)
        on_left <<= first[splits].astype(word)
        kept = ~(layout.turns[nodes["turn"][splits] + codes[:, None]] * on_left)
        owners, starts = np.unique(tree[splits], return_index=True)
        lines = words[first_line[channel] :][:size]
        lines[:, place[owners]] = np.bitwise_and.reduceat(kept, starts, axis=1)
    return Elimination(
        words=np.ascontiguousarray(words.reshape(len(words), -1, _GROUP).swapaxes(0, 1)),
        leaves=leaves.reshape(groups.sum(), -1),
        score=np.repeat(np.arange(len(groups)), groups),
        first_line=first_line.astype(np.uint32),
        last_code=(sizes - 1).astype(np.uint32),
    )


def _number_leaves(layout: Layout) -> tuple[Ints, Ints, Ints]:
    """For each node: its tree, the number there of its first leaf, and its count of leaves."""
    left, depths = layout.nodes["left"].astype(np.intp), layout.splits_by_depth()
    tree, first, count = np.arange(len(left)), np.zeros_like(left), np.ones_like(left)
    for splits in reversed(depths):
        count[splits] = count[left[splits]] + count[left[splits] + 1]
    for splits in depths:
        tree[left[splits]] = tree[left[splits] + 1] = tree[splits]
        first[left[splits]] = first[splits]
        first[left[splits] + 1] = first[splits] + count[left[splits]]
    return tree, first, count


@compiled
def _total(leaves: Any, group: int, left: Any) -> Any:
    """Four sums, so that no addition waits for the one before."""
    bits = uint64(_MOST_LEAVES)
    a = b = c = d = 0.0
    for tree in range(uint64(0), uint64(_GROUP), uint64(4)):
        second, third, fourth = tree + uint64(1), tree + uint64(2), tree + uint64(3)
        a += leaves[group, tree * bits + lowest_one(left[tree])]
        b += leaves[group, second * bits + lowest_one(left[second])]
        c += leaves[group, third * bits + lowest_one(left[third])]
        d += leaves[group, fourth * bits + lowest_one(left[fourth])]
    return (a + b) + (c + d)


@compiled
def _sum_leaves(words: Any, leaves: Any, score: Any, lines: Any, left: Any, sums: Any) -> None:
    for group in range(len(words)):
        for own in range(len(lines)):
            for tree in range(_GROUP):
                left[tree] = -1
            for channel in range(lines.shape[1]):
                line = lines[own, channel]
                for tree in range(_GROUP):
                    left[tree] &= words[group, line, tree]
            sums[own, score[group]] += _total(leaves, group, left)


@compiled
def _sum_walks(
    words: Any,
    leaves: Any,
    score: Any,
    lines: Any,
    cut: Any,
    taken: Any,
    left: Any,
    to_come: Any,
    sums: Any,
) -> None:
    """A pair's channels are in the order of their cuts, and those that never change have 0."""
    channels = lines.shape[2]
    for group in range(len(words)):
        for pair in range(len(lines)):
            for tree in range(_GROUP):
                to_come[channels, tree] = -1
            fixed = 0
            while cut[pair, fixed] == 0:
                line = lines[pair, 0, fixed]
                for tree in range(_GROUP):
                    to_come[channels, tree] &= words[group, line, tree]
                fixed += 1
            for side in range(2):
                for channel in range(channels - 1, fixed - 1, -1):
                    line, at = lines[pair, side, channel], uint64(channel)
                    for tree in range(_GROUP):
                        to_come[at, tree] = to_come[at + uint64(1), tree] & words[group, line, tree]
                for tree in range(_GROUP):
                    taken[tree], left[tree] = -1, to_come[uint64(fixed), tree]
                step = 0
                for channel in range(fixed, channels + 1):
                    total = _total(leaves, group, left)
                    while step < cut[pair, channel]:
                        sums[pair, side, step, score[group]] += total
                        step += 1
                    if channel < channels:
                        line, at = lines[pair, 1 - side, channel], uint64(channel + 1)
                        for tree in range(_GROUP):
                            taken[tree] &= words[group, line, tree]
                        for tree in range(_GROUP):
                            left[tree] = taken[tree] & to_come[at, tree]
