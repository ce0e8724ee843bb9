"""Sums the leaves of trees of any size, by going down them.

Which way an input turns cannot be predicted, and a wrong guess costs the processor more than the
test does. So many inputs go down a tree together, with no branch on a test: each is written to both
sides, and counted only on its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint64

from limereport.arrays import Floats, Ints
from limereport.compiling import compiled, lowest_one
from limereport.models.replica.layout import Layout

# Enough that most nodes get many, and few enough to stay in the processor's cache.
_INPUTS_AT_ONCE, _WALKS_AT_ONCE = 8192, 1024
_CELL = np.dtype([("start", "u4"), ("end", "u4"), ("has_end", "u8")])
_ZERO, _ONE = uint64(0), uint64(1)


@dataclass(frozen=True)
class Descent:
    layout: Layout
    trees: Ints  # those that a walk goes down
    depth: int

    @classmethod
    def of(cls, layout: Layout) -> "Descent":
        return cls(layout, np.arange(len(layout.first_score)), len(layout.splits_by_depth()))

    def sums(self, codes: Ints) -> Floats:
        """(inputs, scores)"""
        sums = np.zeros((len(codes), self.layout.scores))
        for block in _slices(len(codes), _INPUTS_AT_ONCE):
            own = np.ascontiguousarray(codes[block].T)
            inputs = np.empty(2 * own.shape[1], np.uint32)
            pending = np.empty((self.depth + 2, 3), np.uint32)
            _sum_leaves(*self.layout.trees, own, inputs, pending, sums[block])
        return sums

    def walks(self, starts: Ints, ends: Ints, cut: Ints, steps: int) -> Floats:
        """(walks, 2, steps, scores), from start to end and back.

        `cut` is (walks, channels): the first step at which a channel has the other one's code.
        """
        pairs, scores = len(cut), self.layout.scores
        cells = np.empty(cut.shape[::-1], _CELL)
        cells["start"], cells["end"] = starts.T, ends.T
        room = min(pairs, _WALKS_AT_ONCE) * (self.depth + 2)
        pending = np.empty((self.depth + 2, 3), np.uint32)
        work = np.empty(room, np.uint32), np.empty(room, np.uint64), pending
        # There and back is one round trip, taken 64 stops at a time. Each stretch repeats a stop.
        stretches = []
        for first in range(0, 2 * steps - 1, 63):
            trip = first + np.arange(64) - np.arange(steps)[:, None]
            has_end = np.packbits((trip >= 0) & (trip < steps), axis=1, bitorder="little")
            cells["has_end"] = has_end.view("<u8")[cut.T, 0]
            changes = np.zeros((pairs, 65, scores))
            for block in _slices(pairs, _WALKS_AT_ONCE):
                own = np.ascontiguousarray(cells[:, block])
                _sum_walks(*self.layout.trees, self.trees, own, *work, changes[block])
            stretches.append(changes[:, min(first, 1) : min(64, 2 * steps - first)])
        return np.hstack(stretches).cumsum(axis=1).reshape(-1, 2, steps, scores)


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


@compiled
def _sum_leaves(
    nodes: Any,
    turns: Any,
    leaves: Any,
    first_score: Any,
    codes: Any,
    inputs: Any,
    pending: Any,
    sums: Any,
) -> None:
    """Each node splits its range of `inputs` in two, into the other half of that array."""
    count = uint64(len(sums))
    for tree in range(len(first_score)):
        for own in range(count):
            inputs[own] = own
        pending[0, 0], pending[0, 1], pending[0, 2], size = tree, 0, count, 1
        while size:
            size -= 1
            at, low, high = pending[size, 0], uint64(pending[size, 1]), uint64(pending[size, 2])
            left, turn, channel = nodes[at].left, nodes[at].turn, nodes[at].channel
            if left == at:
                for score in range(uint64(leaves.shape[1])):
                    value, target = leaves[at, score], uint64(first_score[tree]) + score
                    for position in range(low, high):
                        sums[inputs[position], target] += value
                continue
            start = low + count if low < count else low - count
            front, back = start, start + high - low
            for position in range(low, high):
                own = inputs[position]
                right = turns[turn + codes[channel, own]]
                inputs[front] = inputs[back - _ONE] = own
                front += _ONE - right
                back -= right
            last = start + high - low
            for child, begin, end in ((left + _ZERO, start, front), (left + _ONE, front, last)):
                if begin < end:
                    pending[size, 0], pending[size, 1], pending[size, 2] = child, begin, end
                    size += 1


@compiled
def _sum_walks(
    nodes: Any,
    turns: Any,
    leaves: Any,
    first_score: Any,
    trees: Any,
    cells: Any,
    walks: Any,
    stops: Any,
    pending: Any,
    changes: Any,
) -> None:
    """Each of a node's `walks` has a bit for each of its `stops` at which the node is reached.

    A channel has the end's code for half of the trip, so a leaf is reached over one arc of it. The
    leaf's value is added to `changes` where that arc begins, and taken away where it ends.
    """
    for tree in trees:
        for own in range(len(changes)):
            walks[own], stops[own] = own, ~_ZERO
        pending[0, 0], pending[0, 1], pending[0, 2], size = tree, 0, len(changes), 1
        while size:
            size -= 1
            at, low, high = pending[size, 0], uint64(pending[size, 1]), uint64(pending[size, 2])
            left, turn, channel = nodes[at].left, nodes[at].turn, nodes[at].channel
            if left == at:
                for score in range(uint64(leaves.shape[1])):
                    value, target = leaves[at, score], uint64(first_score[tree]) + score
                    for position in range(low, high):
                        walk, arc = walks[position], stops[position]
                        edges = (arc ^ arc << _ONE) & ~_ONE
                        changes[walk, 0, target] += value * np.int64(arc & _ONE)
                        changes[walk, lowest_one(edges & arc), target] += value
                        changes[walk, lowest_one(edges & ~arc), target] -= value
                continue
            # A walk may go both ways. Those that go left stay in place, and the others follow.
            staying, following = low, high
            for position in range(low, high):
                walk, arc = walks[position], stops[position]
                cell = cells[channel, walk]
                start, end = turns[turn + cell.start], turns[turn + cell.end]
                go_right = arc & (cell.has_end * end | ~cell.has_end * start)
                walks[staying], stops[staying] = walk, arc ^ go_right
                staying += uint64(arc != go_right)
                walks[following], stops[following] = walk, go_right
                following += uint64(go_right != _ZERO)
            sides = (left + _ZERO, low, staying), (left + _ONE, high, following)
            for child, begin, until in sides:
                if begin < until:
                    pending[size, 0], pending[size, 1], pending[size, 2] = child, begin, until
                    size += 1
