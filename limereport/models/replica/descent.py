"""Sums the leaves of a tree ensemble, by taking many inputs down each tree together.

The processor cannot predict which way an input turns, and a wrong guess costs more than the test.
So the loops never branch on a test: each input is written to both sides, and counted on one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import uint64

from limereport.common.arrays import Floats, Ints, slices
from limereport.common.compiling import compiled, lowest_one
from limereport.models.replica.layout import Layout
from limereport.models.replica.replacement import TreeReplacement

# The inputs, and the paths, that go down a tree together: enough that most nodes get many, and few
# enough to stay in the processor's cache.
_INPUTS_AT_ONCE, _PATHS_AT_ONCE = 8192, 1024
# One channel of one path: its two codes, and a bit for each stop at which it has the end's code.
_CELL = np.dtype([("start", "u4"), ("end", "u4"), ("has_end", "u8")])
# A word has a bit for each of 64 stops, and so covers this many steps.
_STRETCH = 63
_ZERO, _ONE = uint64(0), uint64(1)


@dataclass(frozen=True)
class TreeEvaluator:
    """Computes the scores of a tree ensemble: see `Evaluator`."""

    layout: Layout
    path_trees: Ints  # the trees that `paths` goes through

    def part(self, index: int, count: int) -> "TreeEvaluator":
        return replace(self, path_trees=self.path_trees[index::count].copy())

    def codes(self, numbers: Floats, values: Floats) -> Ints:
        return self.layout.codes(numbers, values)

    def replacing(self, channels: Sequence[Ints], points: Sequence[Ints]) -> TreeReplacement:
        return TreeReplacement.of(self.layout, channels, points)

    def sums(self, codes: Ints) -> Floats:
        sums = np.zeros((len(codes), self.layout.scores))
        for block in slices(len(codes), _INPUTS_AT_ONCE):
            by_channel = np.ascontiguousarray(codes[block].T)
            inputs = np.empty(2 * by_channel.shape[1], np.uint32)
            _sum_leaves(self.layout.trees, by_channel, inputs, self._stack(), sums[block])
        return sums

    def paths(self, starts: Ints, ends: Ints, step: Ints) -> Floats:
        after_step = step.take(self.layout.feature, axis=1) + 1
        if 2 * step.shape[1] < _STRETCH:
            return self._round_trips(starts, ends, after_step.T, step.shape[1] + 1)
        # A long path stops only after the steps that change a code, and so takes fewer stretches.
        is_stop = np.zeros((len(step), step.shape[1] + 1), np.int16)
        np.put_along_axis(is_stop, after_step * (starts != ends), 1, axis=1)
        is_stop[:, 0] = 0
        stop = is_stop.cumsum(axis=1, dtype=np.int16)
        changes_at = np.take_along_axis(stop, after_step, axis=1)
        stretches = 2 * stop[:, -1] // _STRETCH
        sums = np.empty((len(step), 2, stop.shape[1], self.layout.scores))
        for count in np.unique(stretches):
            some = np.flatnonzero(stretches == count)
            stops = int(stop[some, -1].max()) + 1
            trips = self._round_trips(starts[some], ends[some], changes_at[some].T, stops)
            sums[some] = np.take_along_axis(trips, stop[some, None, :, None], axis=2)
        return sums

    def _round_trips(self, starts: Ints, ends: Ints, changes_at: Ints, stops: int) -> Floats:
        """(paths, 2, stops, scores): the sums at each stop, on the way there and on the way back.

        `changes_at` is (channels, paths): the first stop at which a channel has the end's code.
        """
        count, scores = len(starts), self.layout.scores
        cells = np.empty(changes_at.shape, _CELL)
        cells["start"], cells["end"] = starts.T, ends.T
        room = min(count, _PATHS_AT_ONCE) * (self.layout.depth + 2)
        work = np.empty(room, np.uint32), np.empty(room, np.uint64), self._stack()
        # There and back is one round trip, taken 64 stops at a time. Each stretch repeats a stop.
        stretches = []
        for first in range(0, 2 * stops - 1, _STRETCH):
            since = first + np.arange(64) - np.arange(stops)[:, None]
            has_end = np.packbits((since >= 0) & (since < stops), axis=1, bitorder="little")
            cells["has_end"] = has_end.view("<u8")[changes_at, 0]
            changes = np.zeros((count, 65, scores))
            for block in slices(count, _PATHS_AT_ONCE):
                some = np.ascontiguousarray(cells[:, block])
                _sum_paths(self.layout.trees, self.path_trees, some, work, changes[block])
            stretches.append(changes[:, min(first, 1) : min(64, 2 * stops - first)])
        return np.hstack(stretches).cumsum(axis=1).reshape(-1, 2, stops, scores)

    def _stack(self) -> Ints:
        """Make room for the nodes that are still to be visited, each with its range of inputs."""
        return np.empty((self.layout.depth + 2, 3), np.uint32)


@compiled
def _sum_leaves(trees: Any, codes: Any, inputs: Any, stack: Any, sums: Any) -> None:
    """Add each input's leaves to its `sums`. `codes` is (channels, inputs).

    As in quicksort, a node partitions its range of `inputs`, into the other half of that array.
    """
    nodes, turns, leaves, first_score = trees
    count = uint64(len(sums))
    for tree in range(len(first_score)):
        for row in range(count):
            inputs[row] = row
        stack[0, 0], stack[0, 1], stack[0, 2], size = tree, 0, count, 1
        while size:
            size -= 1
            at, low, high = stack[size, 0], uint64(stack[size, 1]), uint64(stack[size, 2])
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
                row = inputs[position]
                right = turns[turn + codes[channel, row]]
                inputs[front] = inputs[back - _ONE] = row
                front += _ONE - right
                back -= right
            last = start + high - low
            for child, begin, end in ((left + _ZERO, start, front), (left + _ONE, front, last)):
                if begin < end:
                    stack[size, 0], stack[size, 1], stack[size, 2] = child, begin, end
                    size += 1


@compiled
def _sum_paths(trees: Any, chosen: Any, cells: Any, work: Any, changes: Any) -> None:
    """Add to `changes` how much the `chosen` trees change each path's sums at each stop.

    A node holds some `paths`, each with a bit for those of its `stops` that reach it. A channel
    has the end's code for half of the round trip, so the stops that reach a leaf form one arc. The
    leaf's value is added where that arc begins, and subtracted where it ends.
    """
    nodes, turns, leaves, first_score = trees
    paths, stops, stack = work
    for tree in chosen:
        for index in range(len(changes)):
            paths[index], stops[index] = index, ~_ZERO
        stack[0, 0], stack[0, 1], stack[0, 2], size = tree, 0, len(changes), 1
        while size:
            size -= 1
            at, low, high = stack[size, 0], uint64(stack[size, 1]), uint64(stack[size, 2])
            left, turn, channel = nodes[at].left, nodes[at].turn, nodes[at].channel
            if left == at:
                for score in range(uint64(leaves.shape[1])):
                    value, target = leaves[at, score], uint64(first_score[tree]) + score
                    for position in range(low, high):
                        path, arc = paths[position], stops[position]
                        edges = (arc ^ arc << _ONE) & ~_ONE
                        changes[path, 0, target] += value * np.int64(arc & _ONE)
                        changes[path, lowest_one(edges & arc), target] += value
                        changes[path, lowest_one(edges & ~arc), target] -= value
                continue
            # A path may go both ways. Those that go left stay in place, and the others follow.
            staying, following = low, high
            for position in range(low, high):
                path, arc = paths[position], stops[position]
                cell = cells[channel, path]
                start, end = turns[turn + cell.start], turns[turn + cell.end]
                go_right = arc & (cell.has_end * end | ~cell.has_end * start)
                paths[staying], stops[staying] = path, arc ^ go_right
                staying += uint64(arc != go_right)
                paths[following], stops[following] = path, go_right
                following += uint64(go_right != _ZERO)
            sides = (left + _ZERO, low, staying), (left + _ONE, high, following)
            for child, begin, until in sides:
                if begin < until:
                    stack[size, 0], stack[size, 1], stack[size, 2] = child, begin, until
                    size += 1
