"""Finds how a tree ensemble's scores change when a few of a row's features are replaced.

A *point* is one replacement for a set of features. Up to 64 points of one set make a *bundle*,
and go down a tree together as the bits of a mask. They can leave the row's path only at a
split on one of their features, so most bundles cost nothing in most trees.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint64

from limereport.common.arrays import Floats, Ints
from limereport.common.compiling import compiled, lowest_one
from limereport.models.replica.layout import Layout

_BUNDLE_SIZE = 64  # the bits of a mask
# The branches of so many trees are followed in turn, which lets the processor overlap them.
_TREES_AT_ONCE = 16
# The points in `mask` have left the row's path, and reached `node`.
_BRANCH = np.dtype([("mask", "u8"), ("node", "u4"), ("bundle", "u4"), ("tree", "u8")])
_ZERO, _ONE = uint64(0), uint64(1)


@dataclass(frozen=True)
class TreeReplacement:
    """The points of some sets, with the way that each goes at every test on its features."""

    layout: Layout
    first_point: Ints  # (bundles + 1,): where each bundle starts among the points
    bundles: Ints  # those that replace each channel, one channel after another
    first_bundle: Ints  # (channels + 1,): where each channel's bundles start in `bundles`
    going_right: Ints  # masks: one for each test of each channel that each bundle replaces
    first_mask: Ints  # (bundles, channels): where those masks start, or 0 if there are none

    @classmethod
    def of(
        cls, layout: Layout, channels: Sequence[Ints], points: Sequence[Ints]
    ) -> "TreeReplacement":
        """Prepare the sets. `points[i]` holds codes, as (points, len(channels[i]))."""
        bundles = [
            (replaced, codes[start : start + _BUNDLE_SIZE])
            for replaced, codes in zip(channels, points, strict=True)
            for start in range(0, len(codes), _BUNDLE_SIZE)
        ]
        first_mask = np.zeros((len(bundles), len(layout.feature)), np.uint32)
        # Position 0 holds no real mask, and so can stand for a channel that is not replaced.
        masks = [np.zeros(np.diff(layout.first_test).max(initial=1), np.uint64)]
        length = len(masks[0])
        for bundle, (replaced, codes) in enumerate(bundles):
            bits = _ONE << np.arange(len(codes), dtype=np.uint64)
            for channel, column in zip(replaced, codes.T, strict=True):
                masks.append(layout.turns[layout.tests_of(channel)[:, None] + column] @ bits)
                first_mask[bundle, channel] = length
                length += len(masks[-1])
        channel_of, bundle_of = np.nonzero(first_mask.T)
        first_bundle = np.searchsorted(channel_of, np.arange(len(layout.feature) + 1))
        return cls(
            layout=layout,
            first_point=np.cumsum([0, *(len(codes) for _, codes in bundles)], dtype=np.uint32),
            bundles=bundle_of.astype(np.uint32),
            first_bundle=first_bundle.astype(np.uint32),
            going_right=np.concatenate(masks),
            first_mask=first_mask,
        )

    def __call__(self, codes: Ints) -> tuple[Floats, Floats]:
        """Return the rows' (rows, scores) sums, and the (rows, points, scores) changes in them."""
        points = int(self.first_point[-1])
        sums = np.zeros((len(codes), self.layout.scores))
        changes = np.zeros((len(codes), self.layout.scores, points))
        # No two branches of a tree share a point, which bounds their number.
        branches = np.empty((3, _TREES_AT_ONCE * points + 2), _BRANCH)
        sets = self.first_point, self.bundles, self.first_bundle, self.going_right, self.first_mask
        _sum_changes(self.layout.trees, sets, codes, branches, sums, changes)
        return sums, changes.transpose(0, 2, 1)


@compiled
def _sum_changes(trees: Any, sets: Any, codes: Any, branches: Any, sums: Any, changes: Any) -> None:
    """Add each tree's leaf to a row's `sums`, and what each point alters to its `changes`."""
    nodes, turns, leaves, first_score = trees
    first_point, bundles, first_bundle, going_right, first_mask = sets
    current, following, ended = branches[0], branches[1], branches[2]
    every_point = ~_ZERO >> (_BUNDLE_SIZE - np.diff(first_point)).astype(np.uint64)
    on_path, last_visit = every_point.copy(), np.zeros(len(every_point), np.int64)
    row_leaf = np.empty(len(first_score), np.uint32)
    visit = 0
    for first_tree in range(0, len(first_score), _TREES_AT_ONCE):
        for row in range(uint64(len(codes))):
            # Follow the row's paths, and start a branch wherever points leave one.
            count = _ZERO
            for tree in range(first_tree, min(first_tree + _TREES_AT_ONCE, len(first_score))):
                at, visit = uint64(tree), visit + 1
                while nodes[at].left != at:
                    node = nodes[at]
                    turn = uint64(turns[node.turn + codes[row, node.channel]])
                    for use in range(first_bundle[node.channel], first_bundle[node.channel + _ONE]):
                        bundle = bundles[uint64(use)]
                        mask = (
                            on_path[bundle] if last_visit[bundle] == visit else every_point[bundle]
                        )
                        right = going_right[first_mask[bundle, node.channel] + node.test]
                        leaving = mask & (right ^ (_ZERO - turn))
                        on_path[bundle], last_visit[bundle] = mask ^ leaving, visit
                        branch = current[count]
                        branch.mask, branch.bundle, branch.tree = leaving, bundle, tree
                        branch.node = node.left + _ONE - turn
                        count += uint64(leaving != _ZERO)
                    at = node.left + turn
                row_leaf[tree] = at
                for score in range(uint64(leaves.shape[1])):
                    sums[row, uint64(first_score[tree]) + score] += leaves[at, score]

            # Take all branches down one level at a time. Each is written to every list that it
            # could join, and counted only in the right ones, which leaves nothing to mispredict.
            finished = _ZERO
            while count:
                kept = _ZERO
                for position in range(count):
                    branch = current[position]
                    mask, bundle, root = branch.mask, branch.bundle, branch.tree
                    node = nodes[branch.node]
                    is_split = node.left != branch.node
                    ended[finished] = branch
                    finished += uint64(not is_split)
                    start = first_mask[bundle, node.channel]
                    of_row = _ZERO - uint64(turns[node.turn + codes[row, node.channel]])
                    right = mask & (going_right[start + node.test] | of_row * uint64(start == 0))
                    for child, part in (
                        (node.left + _ZERO, mask ^ right),
                        (node.left + _ONE, right),
                    ):
                        added = following[kept]
                        added.mask, added.node, added.bundle, added.tree = part, child, bundle, root
                        kept += uint64(is_split & (part != _ZERO))
                current, following, count = following, current, kept

            for position in range(finished):
                branch = ended[position]
                for score in range(uint64(leaves.shape[1])):
                    change = leaves[branch.node, score] - leaves[row_leaf[branch.tree], score]
                    mask, first = branch.mask, first_point[branch.bundle]
                    target = uint64(first_score[branch.tree]) + score
                    while mask:
                        changes[row, target, first + lowest_one(mask)] += change
                        mask &= mask - _ONE
