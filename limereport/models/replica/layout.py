"""Lays an ensemble out so that every split is one look-up: `turns[node.turn + code]`.

A number's code counts the thresholds below it, and a category's code is its level.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint64

from limereport.arrays import Floats, Ints
from limereport.compiling import compiled
from limereport.models.replica.blueprint import Channels, Tree, Unsupported

# A node's right child follows its left one. The roots come first, and a leaf leads to itself.
_NODE = np.dtype([("left", "u4"), ("turn", "u4"), ("channel", "u4"), ("test", "u4")])
_MOST_TURNS = 200_000_000


@dataclass(frozen=True)
class Layout:
    nodes: Any
    turns: Any  # 1 where a code goes right
    leaves: Floats  # (nodes, scores that a tree adds to)
    first_score: Ints  # (trees,)
    scores: int
    feature: Ints
    tests: Ints
    first_test: Ints
    thresholds: Floats  # of each number in turn, rising
    first_threshold: Ints  # (numbers + 1,)
    gap: int  # the code of a missing number

    @property
    def trees(self) -> tuple[Any, ...]:
        return self.nodes, self.turns, self.leaves, self.first_score

    def tests_of(self, channel: int) -> Ints:
        return self.tests[self.first_test[channel] : self.first_test[channel + 1]]

    def splits_by_depth(self) -> list[Ints]:
        left = self.nodes["left"].astype(np.intp)
        depths, reached = [], np.arange(len(self.first_score))
        while len(splits := reached[left[reached] != reached]):
            depths.append(splits)
            reached = np.concatenate([left[splits], left[splits] + 1])
        return depths

    def last_going_left(self, turns: Ints) -> Ints:
        """The code that does so, for splits on a number. `lay_out` says how their lines lie."""
        return np.asarray(self.gap // 2 - 1 - turns % self.gap)

    def codes(self, numbers: Floats, values: Floats) -> Ints:
        codes = np.empty((len(numbers), len(self.feature)), np.uint32)
        codes[:, numbers.shape[1] :] = values.take(self.feature[numbers.shape[1] :], axis=1)
        counts = np.zeros(numbers.shape[::-1], np.uint32)
        by_channel = np.ascontiguousarray(numbers.T, np.float64)
        _count_thresholds(self.thresholds, self.first_threshold, self.gap, by_channel, counts)
        codes[:, : len(counts)] = counts.T
        return codes


@compiled
def _count_thresholds(thresholds: Any, first: Any, gap: int, numbers: Any, counts: Any) -> None:
    """Binary searches in step, with no branch to guess, are many times quicker than NumPy's."""
    for channel in range(len(numbers)):
        own, values, below = thresholds[first[channel] :], numbers[channel], counts[channel]
        left = uint64(first[channel + 1] - first[channel])
        while left > uint64(1):
            half = left >> uint64(1)
            for row in range(len(values)):
                below[row] += half * uint64(own[below[row] + half] < values[row])
            left -= half
        for row in range(len(values)):
            is_number = values[row] == values[row]
            below[row] = below[row] + (own[below[row]] < values[row]) if is_number else gap


def lay_out(trees: Sequence[Tree], channels: Channels) -> Layout:
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, column, threshold, missing_goes_right, leaf = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("left", "right", "column", "threshold", "missing_goes_right", "leaf")
    )
    splits = np.flatnonzero(left >= 0)
    nodes = np.zeros(len(left), _NODE)
    nodes["left"][splits] = len(trees) + 2 * np.arange(len(splits))
    nodes["channel"][splits] = channels.of_column[column[splits]]
    ordered = splits[np.argsort(column[splits], kind="stable")]
    bounds = np.searchsorted(column[ordered], np.arange(1, len(channels.of_column)))
    splits_on = np.split(ordered, bounds)

    # Splits on numbers share two lines that step from left to right, and each starts so that the
    # step falls at its threshold. A gap's code reaches beyond, to where the two lines differ.
    ranked = [np.unique(threshold[splits_on[at]], return_inverse=True) for at in channels.numbers]
    span = 1 + max([0, *(len(own) for own, _ in ranked), *map(len, channels.by_level.values())])
    turns = [np.repeat([False, True, False, True, True, True, False, False, False], span)]
    for at, (_, rank) in zip(channels.numbers, ranked, strict=True):
        nodes["turn"][splits_on[at]] = (
            2 * span * missing_goes_right[splits_on[at]] + span - 1 - rank
        )

    left_codes = {
        root + node: codes
        for root, tree in zip(roots.tolist(), trees, strict=True)
        for node, codes in tree.left_codes.items()
    }
    if not {int(column[node]) for node in left_codes} <= channels.by_level.keys():
        raise Unsupported("unknown_option")
    length = len(turns[0])
    for at, values in channels.by_level.items():
        own = splits_on[at]
        if own[0] in left_codes:
            distinct = line = np.arange(len(own))
        else:
            # Splits that divide the levels alike share a line.
            rank = np.searchsorted(np.unique(values), threshold[own], "right")
            _, distinct, line = np.unique(2 * rank + missing_goes_right[own], True, True)
        if length + len(distinct) * len(values) > _MOST_TURNS:
            raise Unsupported("too_large")
        if own[0] in left_codes:
            lines = np.array([(values[:, None] != left_codes[n]).all(axis=1) for n in own.tolist()])
        else:
            lines = values > threshold[own[distinct], None]
        lines = np.where(np.isnan(values), missing_goes_right[own[distinct], None], lines)
        if len(values) == 1:  # a constant goes one way, whatever code it reads
            nodes["turn"][own] = np.where(lines[line, 0], 3 * span, 6 * span)
        else:
            nodes["turn"][own] = length + line * len(values)
            turns.append(lines.ravel())
            length += lines.size

    channel = nodes["channel"][splits].astype(np.int64)
    tests, test = np.unique(channel << 32 | nodes["turn"][splits], return_inverse=True)
    first_test = np.searchsorted(tests >> 32, np.arange(len(channels.feature) + 1))
    nodes["test"][splits] = test - first_test[channel]

    children = np.column_stack([left[splits], right[splits]])
    order = np.concatenate([roots, (children + np.repeat(roots, sizes)[splits, None]).ravel()])
    nodes, leaves = nodes[order], np.flatnonzero(left[order] < 0)
    nodes["left"][leaves] = leaves
    return Layout(
        nodes=nodes,
        turns=np.concatenate(turns).view(np.uint8),
        leaves=leaf[order],
        first_score=np.array([tree.first_score for tree in trees]),
        scores=max(tree.first_score for tree in trees) + leaf.shape[1],
        feature=channels.feature,
        tests=tests & 0xFFFFFFFF,
        first_test=first_test,
        thresholds=np.concatenate([[], *(own for own, _ in ranked)]),
        first_threshold=np.cumsum([0, *(len(own) for own, _ in ranked)]),
        gap=2 * span,
    )
