"""Stores a tree ensemble in flat arrays, so that every split is one look-up in a table.

Each value is first turned into a *code*: a number's code counts the thresholds below it, and a
category's code is its level. An input then goes right where `turns[node.turn + code]` is 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint64

from limereport.common.arrays import Bools, Floats, Ints
from limereport.common.compiling import compiled
from limereport.models.replica.blueprint import Channels, Tree, Unsupported

# The roots come first. A node's right child follows its left one, and a leaf's `left` is itself.
# Splits that share a channel and a `turn` make the same test, and `test` numbers it in its channel.
_NODE = np.dtype([("left", "u4"), ("turn", "u4"), ("channel", "u4"), ("test", "u4")])
# The table of turns has a byte for each, and a model that needs more than 200 MB gets no replica.
_MOST_TURNS = 200_000_000
# The table starts with these blocks, each as long as the most codes that a channel has. A split on
# a number starts in a block of False, so that the change to True falls at its threshold. The code
# of a missing number reaches two blocks further. A split on a constant needs three equal blocks.
_SHARED_BLOCKS = [False, True, False, True, True, True, False, False, False]
_MISSING_GOES_RIGHT, _ALWAYS_RIGHT, _ALWAYS_LEFT = 2, 3, 6  # the blocks in which such splits start


@dataclass(frozen=True)
class Layout:
    """All the trees of an ensemble, in the arrays that the compiled loops read."""

    nodes: Any  # of `_NODE`
    turns: Any  # 1 where a code goes right
    leaves: Floats  # (nodes, scores that a tree adds to)
    first_score: Ints  # (trees,): the first of the scores that each tree adds to
    scores: int
    depth: int  # of the deepest tree
    feature: Ints  # (channels,)
    tests: Ints  # the `turn` of each test, one channel after another
    first_test: Ints  # (channels + 1,): where each channel starts in `tests`
    thresholds: Floats  # in rising order, one numeric channel after another
    first_threshold: Ints  # (numeric channels + 1,): where each starts in `thresholds`
    missing_code: int

    @property
    def trees(self) -> tuple[Any, ...]:
        """The arrays that take an input to its leaves, as one argument for a compiled loop."""
        return self.nodes, self.turns, self.leaves, self.first_score

    def tests_of(self, channel: int) -> Ints:
        """Return where each test on this channel starts in `turns`."""
        return self.tests[self.first_test[channel] : self.first_test[channel + 1]]

    def codes(self, numbers: Floats, values: Floats) -> Ints:
        """Return (inputs, channels) codes, from the numeric columns and from all the features."""
        codes = np.empty((len(numbers), len(self.feature)), np.uint32)
        codes[:, numbers.shape[1] :] = values.take(self.feature[numbers.shape[1] :], axis=1)
        counts = np.zeros(numbers.shape[::-1], np.uint32)
        columns = np.ascontiguousarray(numbers.T, np.float64)
        _count_thresholds(self.thresholds, self.first_threshold, self.missing_code, columns, counts)
        codes[:, : len(counts)] = counts.T
        return codes


@compiled
def _count_thresholds(thresholds: Any, first: Any, missing: int, numbers: Any, counts: Any) -> None:
    """Fill `counts` with the codes of (channels, inputs) numbers.

    All the binary searches advance together and never branch, which is far quicker than NumPy's.
    """
    for channel in range(len(numbers)):
        edges, values, below = thresholds[first[channel] :], numbers[channel], counts[channel]
        remaining = uint64(first[channel + 1] - first[channel])
        while remaining > uint64(1):
            half = remaining >> uint64(1)
            for row in range(len(values)):
                below[row] += half * uint64(edges[below[row] + half] < values[row])
            remaining -= half
        for row in range(len(values)):
            is_number = values[row] == values[row]
            below[row] = below[row] + (edges[below[row]] < values[row]) if is_number else missing


def lay_out(trees: Sequence[Tree], channels: Channels) -> Layout:
    """Return the layout of these trees, or raise `Unsupported`."""
    roots = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])])
    joined = _join(trees, roots)
    splits = np.flatnonzero(joined.left >= 0)
    nodes = np.zeros(len(joined.left), _NODE)
    nodes["channel"][splits] = channels.of_column[joined.column[splits]]
    turns, thresholds = _tabulate_turns(joined, splits, channels, nodes["turn"])

    channel = nodes["channel"][splits].astype(np.int64)
    tests, test = np.unique(channel << 32 | nodes["turn"][splits], return_inverse=True)
    first_test = np.searchsorted(tests >> 32, np.arange(len(channels.feature) + 1))
    nodes["test"][splits] = test - first_test[channel]

    # Put the roots first, and then the two children of each split side by side.
    nodes["left"][splits] = len(trees) + 2 * np.arange(len(splits))
    order = np.append(roots, np.column_stack([joined.left[splits], joined.right[splits]]))
    nodes, leaves = nodes[order], np.flatnonzero(joined.left[order] < 0)
    nodes["left"][leaves] = leaves
    return Layout(
        nodes=nodes,
        turns=np.concatenate(turns).view(np.uint8),
        leaves=joined.leaf[order],
        first_score=np.array([tree.first_score for tree in trees]),
        scores=max(tree.first_score for tree in trees) + joined.leaf.shape[1],
        depth=_depth(joined, roots),
        feature=channels.feature,
        tests=tests & 0xFFFFFFFF,
        first_test=first_test,
        thresholds=np.concatenate([[], *thresholds]),
        first_threshold=np.cumsum([0, *map(len, thresholds)]),
        missing_code=2 * len(turns[0]) // len(_SHARED_BLOCKS),
    )


def _join(trees: Sequence[Tree], roots: Ints) -> Tree:
    """Return the nodes of all the trees in one `Tree`, in which they start at `roots`."""
    left, right, column, threshold, missing_goes_right, leaf = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("left", "right", "column", "threshold", "missing_goes_right", "leaf")
    )
    shift = np.repeat(roots, [len(tree.left) for tree in trees]) * (left >= 0)
    left_codes = {
        root + node: codes
        for root, tree in zip(roots.tolist(), trees, strict=True)
        for node, codes in tree.left_codes.items()
    }
    left, right = left + shift, right + shift
    return Tree(left, right, column, threshold, missing_goes_right, leaf, left_codes=left_codes)


def _depth(joined: Tree, roots: Ints) -> int:
    """Return the most splits between a root and a leaf."""
    depth, reached = 0, roots
    while len(splits := reached[joined.left[reached] >= 0]):
        depth, reached = depth + 1, np.append(joined.left[splits], joined.right[splits])
    return depth


def _tabulate_turns(
    joined: Tree, splits: Ints, channels: Channels, turn: Ints
) -> tuple[list[Bools], list[Floats]]:
    """Fill in each split's `turn`. Return the pieces of the table, and each number's thresholds."""
    if not {int(joined.column[node]) for node in joined.left_codes} <= channels.by_level.keys():
        raise Unsupported("unknown_option")  # The model takes a number for a category.
    ordered = splits[np.argsort(joined.column[splits], kind="stable")]
    bounds = np.searchsorted(joined.column[ordered], np.arange(1, len(channels.of_column)))
    splits_on = np.split(ordered, bounds)

    thresholds = [np.unique(joined.threshold[splits_on[column]]) for column in channels.numbers]
    block = 1 + max(map(len, [*thresholds, *channels.by_level.values()]), default=0)
    for column, distinct in zip(channels.numbers, thresholds, strict=True):
        nodes = splits_on[column]
        first_true = block * (1 + _MISSING_GOES_RIGHT * joined.missing_goes_right[nodes])
        turn[nodes] = first_true - 1 - np.searchsorted(distinct, joined.threshold[nodes])

    pieces = [np.repeat(_SHARED_BLOCKS, block)]
    length = len(pieces[0])
    for column, values in channels.by_level.items():
        nodes = splits_on[column]
        goes_right, test = _turns_by_level(joined, nodes, values, _MOST_TURNS - length)
        if len(values) == 1:
            turn[nodes] = block * np.where(goes_right[test, 0], _ALWAYS_RIGHT, _ALWAYS_LEFT)
        else:
            turn[nodes] = length + test * len(values)
            pieces.append(goes_right.ravel())
            length += goes_right.size
    return pieces, thresholds


def _turns_by_level(joined: Tree, nodes: Ints, values: Floats, room: int) -> tuple[Bools, Ints]:
    """Return a (tests, levels) table of the levels that go right, and the test of each node.

    The nodes all split one column, which has these `values` at the levels of its category.
    """
    on_categories = nodes[0] in joined.left_codes
    if on_categories:
        first = test = np.arange(len(nodes))
    else:
        # Splits that divide the levels alike share a test.
        rank = np.searchsorted(np.unique(values), joined.threshold[nodes], "right")
        division = 2 * rank + joined.missing_goes_right[nodes]
        _, first, test = np.unique(division, return_index=True, return_inverse=True)
    if len(first) * len(values) > room:
        raise Unsupported("too_large")
    if on_categories:
        left_codes = [joined.left_codes[node] for node in nodes.tolist()]
        goes_right = np.array([(values[:, None] != codes).all(axis=1) for codes in left_codes])
    else:
        goes_right = values > joined.threshold[nodes[first], None]
    missing_goes_right = joined.missing_goes_right[nodes[first], None]
    return np.where(np.isnan(values), missing_goes_right, goes_right), test
