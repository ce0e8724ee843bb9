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

# Enough to keep the processor busy at every depth, and few enough to stay in its cache.
_INPUTS_AT_ONCE, _INPUTS_SPLIT_AT_ONCE = 256, 8192
_ENTRY = np.dtype([("node", "u4"), ("first_cell", "u4"), ("stops", "u8")])
_CELL = np.dtype([("start", "u4"), ("end", "u4"), ("has_end", "u8")])
_ZERO, _ONE = uint64(0), uint64(1)


@dataclass(frozen=True)
class Descent:
    layout: Layout
    trees: Ints  # those that a walk goes down

    def sums(self, codes: Ints) -> Floats:
        """(inputs, scores)"""
        sums = np.zeros((len(codes), self.layout.scores))
        for block in _slices(len(codes), _INPUTS_SPLIT_AT_ONCE):
            own = np.ascontiguousarray(codes[block].T)
            inputs, pending = np.empty(2 * own.shape[1], np.uint32), np.empty((own.shape[1], 3), np.uint32)
            _sum_leaves(*self.layout.trees, own, inputs, pending, sums[block])
        return sums

    def walks(self, codes: Ints, cut: Ints, steps: int) -> Floats:
        """(inputs, steps, scores). Inputs come in pairs, and each walks to its partner.

        `cut` is (pairs, channels): the first step at which a channel has the partner's code.
        """
        pairs, scores = len(cut), self.layout.scores
        cells = np.empty(cut.shape, _CELL)
        cells["start"], cells["end"] = codes[::2], codes[1::2]
        queues = np.empty((3, 64 * _INPUTS_AT_ONCE + 1), _ENTRY)
        # There and back is one round trip, taken 64 stops at a time. Each stretch repeats a stop.
        stretches = []
        for first in range(0, 2 * steps - 1, 63):
            trip = first + np.arange(64) - np.arange(steps)[:, None]
            has_end = np.packbits((trip >= 0) & (trip < steps), axis=1, bitorder="little")
            cells["has_end"] = has_end.view("<u8")[cut, 0]
            changes = np.zeros((pairs, 65, scores))
            for block in _slices(pairs):
                own = cells[block].ravel()
                _sum_walks(*self.layout.trees, self.trees, own, *queues, changes[block])
            stretches.append(changes[:, min(first, 1) : 64])
        return np.hstack(stretches)[:, : 2 * steps].cumsum(axis=1).reshape(-1, steps, scores)


def variations(layout: Layout, codes: Ints, points: Ints, first_point: Ints) -> Floats:
    """(inputs, points, scores): what each point alone adds to an input's sums.

    A point holds other codes for one feature, and a feature's points start at `first_point`.
    """
    changes = np.zeros((len(codes), len(points), layout.scores))
    grid = [np.array(own, np.uint32, order="C") for own in (layout.owner, points.T, first_point)]
    for block in _slices(len(codes)):
        work = np.zeros((5, max(len(first_point), len(points))), np.uint32)
        _sum_variations(*layout.trees, codes[block], *grid, *work, changes[block])
    return changes


def _slices(count: int, size: int = _INPUTS_AT_ONCE) -> list[slice]:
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
            for child, begin, end in ((left + _ZERO, start, front), (left + _ONE, front, start + high - low)):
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
    queue: Any,
    following: Any,
    reached: Any,
    changes: Any,
) -> None:
    """An entry has a bit for each stop of a round trip at which its node is reached.

    A channel has the end's code for half of the trip, so a leaf is reached over one arc of it. The
    leaf's value is added to `changes` where that arc begins, and taken away where it ends.
    """
    channels = np.uint32(len(cells) // len(changes))
    for tree in trees:
        for each in range(len(changes)):
            entry = queue[each]
            entry.node, entry.first_cell, entry.stops = tree, each * channels, ~_ZERO
        waiting, done = uint64(len(changes)), _ZERO
        while waiting:
            count, waiting = waiting, _ZERO
            for position in range(count):
                entry = queue[position]
                at, first_cell, stops = entry.node, entry.first_cell, entry.stops
                node = nodes[at]
                left, cell = node.left, cells[first_cell + node.channel]
                start, end = turns[node.turn + cell.start], turns[node.turn + cell.end]
                go_right = stops & (cell.has_end * end | ~cell.has_end * start)
                is_split = uint64(left != at)
                leaf = reached[done]
                leaf.node, leaf.first_cell, leaf.stops = at, first_cell, stops
                done += _ONE - is_split
                child = following[waiting]
                child.node, child.first_cell, child.stops = left, first_cell, stops ^ go_right
                waiting += is_split & uint64(stops != go_right)
                child = following[waiting]
                child.node, child.first_cell, child.stops = left + _ONE, first_cell, go_right
                waiting += uint64(go_right != _ZERO)
            queue, following = following, queue
        for score in range(uint64(leaves.shape[1])):
            target = uint64(first_score[tree]) + score
            for position in range(done):
                entry = reached[position]
                own, value = entry.first_cell // channels, leaves[entry.node, score]
                stops = entry.stops
                edges = (stops ^ stops << _ONE) & ~_ONE
                changes[own, 0, target] += value * (stops & _ONE)
                changes[own, lowest_one(edges & stops), target] += value
                changes[own, lowest_one(edges & ~stops), target] -= value


@compiled
def _sum_variations(
    nodes: Any,
    turns: Any,
    leaves: Any,
    first_score: Any,
    codes: Any,
    owner: Any,
    points: Any,
    first_point: Any,
    seen: Any,
    first_uses: Any,
    pending: Any,
    lows: Any,
    highs: Any,
    changes: Any,
) -> None:
    """Only a feature on an input's own path can change its leaf.

    That feature's points go down the tree as one range, which is cut wherever they part.
    """
    visit = 0
    for tree in range(uint64(len(first_score))):
        for own in range(uint64(len(codes))):
            visit += 1
            reached, used = uint64(tree), _ZERO
            while nodes[reached].left != reached:
                node = nodes[reached]
                first_uses[used] = reached
                used += uint64(seen[owner[node.channel]] != visit)
                seen[owner[node.channel]] = visit
                reached = node.left + turns[node.turn + codes[own, node.channel]]
            for use in range(used):
                feature = owner[nodes[first_uses[use]].channel]
                pending[0] = first_uses[use]
                lows[0], highs[0] = first_point[feature], first_point[feature + _ONE]
                size = uint64(lows[0] < highs[0])
                while size:
                    size -= _ONE
                    at, low, high = uint64(pending[size]), uint64(lows[size]), uint64(highs[size])
                    while nodes[at].left != at:
                        node = nodes[at]
                        if owner[node.channel] != feature:
                            at = node.left + turns[node.turn + codes[own, node.channel]]
                            continue
                        for point in range(low, high):
                            child = node.left + turns[node.turn + points[node.channel, point]]
                            if point > low and child != at:
                                pending[size], lows[size], highs[size] = at, low, point
                                size += _ONE
                                low = point
                            at = child
                    if at != reached:
                        for score in range(uint64(leaves.shape[1])):
                            change = leaves[at, score] - leaves[reached, score]
                            for point in range(low, high):
                                changes[own, point, uint64(first_score[tree]) + score] += change
