"""Lays an ensemble out for the compiled loops, and runs them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.models.trees.ensemble import Ensemble, Unsupported

# A node's right child follows its left one. The roots come first, so a `left` of 0 marks a leaf.
_NODE = np.dtype(
    [("threshold", "f8"), ("left", "u4"), ("turn", "u4"), ("channel", "u4")], align=True
)
# Enough to keep the processor busy at every depth, and few enough to stay in its cache.
_INPUTS_AT_ONCE = 256
_MOST_NODES, _MOST_STEPS = 2**28, 2**12 - 1  # what the fields of a queue's entry can hold


@dataclass(frozen=True)
class Channels:
    """What the loops read in place of the model's columns.

    A column that holds a number has a channel to itself. All the columns made from one category
    share a channel, which holds the level.
    """

    owner: Ints  # (channels,): the feature that each depends on
    of_column: Ints  # (columns,)
    by_level: Mapping[int, Floats]  # for a column made from a category, its value at each level


@dataclass(frozen=True)
class Readings:
    """Inputs as the loops take them. Both arrays are (inputs, channels)."""

    value: Floats  # NaN for a gap or a category
    level: Ints  # of a category; for a number, 1 where it is a gap


@dataclass(frozen=True)
class Layout:
    """Each method gives sums of leaves, with the scores on the last axis."""

    trees: tuple[Any, ...]  # the first arguments of every loop
    owner: Ints
    features: int
    scores: int

    def sums(self, inputs: Readings) -> Floats:
        sums = np.zeros((len(inputs.value), self.scores))
        queue = np.empty(2 * _INPUTS_AT_ONCE + 1, np.uint64)
        for block in _slices(len(sums)):
            value, level = inputs.value[block].ravel(), inputs.level[block].ravel()
            _kernels().sum_leaves(*self.trees, value, level, queue, sums[block])
        return sums

    def walks(self, pairs: Readings, step: Ints) -> Floats:
        """(walks, 2, features + 1, scores), from each input of a pair to the other in one order."""
        cut = np.repeat(step[:, self.owner] + 1, 2, axis=0).astype(np.uint16)
        changes = np.zeros((len(cut), self.features + 2, self.scores))
        queue = np.empty(3 * (_INPUTS_AT_ONCE * (self.features + 1) + 1), np.uint64)
        for block in _slices(len(cut)):
            arrays = (array[block].ravel() for array in (pairs.value, pairs.level, cut))
            _kernels().sum_walks(*self.trees, *arrays, queue, changes[block])
        return changes[:, :-1].cumsum(axis=1).reshape(len(step), 2, -1, self.scores)

    def changes(self, inputs: Readings, points: Readings, feature: Ints) -> Floats:
        """(inputs, points, scores): what each point adds to an input's sums."""
        first_point = np.searchsorted(feature, np.arange(self.features + 1))
        changes = np.zeros((len(inputs.value), len(feature), self.scores))
        for block in _slices(len(changes)):
            stack = np.zeros((5, max(self.features, len(feature))), np.intp)
            readings = inputs.value[block], inputs.level[block], points.value, points.level
            _kernels().sum_variations(
                *self.trees, *readings, self.owner, first_point, stack, changes[block]
            )
        return changes


def _kernels() -> Any:
    """Imported on first use, so that other models never load numba."""
    from limereport.models.trees import kernels

    return kernels


def _slices(count: int) -> list[slice]:
    return [slice(start, start + _INPUTS_AT_ONCE) for start in range(0, count, _INPUTS_AT_ONCE)]


def lay_out(ensemble: Ensemble, channels: Channels, features: int) -> Layout:
    trees = ensemble.trees
    sizes = [len(tree.left) for tree in trees]
    if sum(sizes) > _MOST_NODES or features >= _MOST_STEPS:
        raise Unsupported
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, column, threshold, gap_goes_right, leaf = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("left", "right", "column", "threshold", "gap_goes_right", "leaf")
    )
    splits = np.flatnonzero(left >= 0)
    nodes = np.zeros(len(left), _NODE)
    nodes["left"][splits] = len(trees) + 2 * np.arange(len(splits))
    nodes["channel"][splits] = channels.of_column[column[splits]]
    nodes["threshold"] = threshold

    # A leaf reads the first line with any level, and the next two lines are for numbers.
    longest = max([2, *map(len, channels.by_level.values())])
    turns = [np.zeros(longest, bool), np.array([False, True])]
    nodes["turn"][splits] = longest * gap_goes_right[splits]
    length = longest + 2
    ordered = splits[np.argsort(column[splits].astype(np.int32), kind="stable")]
    bounds = np.searchsorted(column[ordered], np.arange(len(channels.of_column) + 1))
    listed = {
        root + node: codes
        for root, tree in zip(roots.tolist(), trees, strict=True)
        for node, codes in tree.left_codes.items()
    }
    if not {int(column[node]) for node in listed} <= channels.by_level.keys():
        raise Unsupported
    for index, values in channels.by_level.items():
        own = ordered[bounds[index] : bounds[index + 1]]
        if own[0] in listed:
            line = np.arange(len(own))
            lines = np.array(
                [(values[:, None] != listed[node]).all(axis=1) for node in own.tolist()]
            )
            gaps = gap_goes_right[own]
        else:
            # Splits that divide the levels alike share a line.
            rank = np.searchsorted(np.unique(values), threshold[own], "right")
            _, first, line = np.unique(2 * rank + gap_goes_right[own], True, True)
            lines, gaps = values > threshold[own[first], None], gap_goes_right[own[first]]
        turns.append(np.where(np.isnan(values), gaps[:, None], lines).ravel())
        nodes["threshold"][own] = np.inf
        nodes["turn"][own] = length + line * len(values)
        length += lines.size

    children = (
        np.column_stack([left[splits], right[splits]]) + np.repeat(roots, sizes)[splits, None]
    )
    order = np.concatenate([roots, children.ravel()])
    first_score = np.array([tree.first_score for tree in trees])
    arrays = nodes[order], np.concatenate(turns).view(np.uint8), leaf[order], first_score
    return Layout(arrays, channels.owner, features, ensemble.scores)
