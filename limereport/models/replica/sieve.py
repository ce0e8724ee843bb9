"""Sums the leaves of all but very large trees, for a thousand inputs at a time.

An input is one bit in a *line* of words. Each test has a line of the inputs that go right. A split
lies between two of its tree's leaves, and the inputs that end beyond it follow from its test and
from the splits on either side of it, in two operations. Added up with XOR, those lines spell the
number of each input's leaf in Gray's code. So nothing branches, and a leaf is one look-up.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint64

from limereport.arrays import Floats, Ints
from limereport.compiling import compiled, compiled_helper
from limereport.models.replica.layout import Layout

_WORDS = 16  # of a line
_INPUTS = 64 * _WORDS
_GROUP = 8  # trees whose leaves are looked up together, and add to the same scores
# Going down the trees is quicker with more work than this for each, or with more lines than the
# processor's cache holds.
_MOST_OPERATIONS, _MOST_LINES = 1500, 150_000
# A leaf's number, with its tree's place in the group above it, has this many binary digits.
_DIGITS = 16
_MOST_LEAVES = 2**_DIGITS // _GROUP
_EVERY, _NONE, _UNUSED, _FIRST_TEST = range(4)  # lines
# Lines of the inputs that end beyond the split, and beyond the nearest ones above it on each side.
_SPLIT = np.dtype([(name, "u4") for name in ("beyond", "before", "after", "test", "digit")])


@dataclass(frozen=True)
class Sieve:
    """It has the methods of `Descent`. A line is named by the place of its first word."""

    feature: Ints
    first_code: Ints  # (channels,): where each one's codes start in `marked`
    last_code: Ints  # (channels,): a gap's code is lowered to this
    marked: Ints  # (codes, 2): the lines on which an input with that code is marked
    additions: Ints  # (count, 2): each adds a line to another, which completes the tests
    splits: Any  # each before those below it
    first_split: Ints  # (groups + 1,)
    leaves: Floats  # (groups, scores that a tree adds to, trees × numbers of leaves)
    first_score: Ints  # (groups,)
    scores: int
    first_digit: int  # the last lines hold the leaves' numbers, as (digits, trees)
    blank_digits: Ints  # what they hold before any split: each tree's place

    def sums(self, codes: Ints) -> Floats:
        nothing = np.empty((4, len(codes), 0), np.uint32)
        return self._sift(codes, np.ones(len(codes), int), *nothing)

    def walks(self, starts: Ints, ends: Ints, cut: Ints, steps: int) -> Floats:
        """There and back is one round trip, with a stop only after a step that changes a code."""
        first = steps * np.arange(len(cut))[:, None]
        differs, moved = starts != ends, np.zeros((len(cut), steps), np.int32)
        moved.ravel()[(first + cut)[differs]] = 1
        moved = moved.cumsum(axis=1, dtype=np.int32)
        half, since = moved[:, -1:], moved.take(first + cut)
        channels, stops = np.arange(cut.shape[1]), 2 * half[:, 0] + 1
        sums = self._sift(starts, stops, channels, ends, since, since + half * differs)
        moved += (np.cumsum(stops) - stops)[:, None]
        return sums.take(np.stack([moved, moved + (stops // 2)[:, None]], axis=1), axis=0)

    def _sift(self, codes: Ints, counts: Ints, *exceptions: Ints) -> Floats:
        """(inputs, scores). Each case of `codes` stands for `counts` inputs.

        The `exceptions` broadcast to (cases, any number): a channel, the other code that it has,
        and from which of the case's inputs until which.
        """
        shape = len(codes), exceptions[0].shape[-1]
        others = [np.array(np.broadcast_to(own, shape), "u4", order="C") for own in exceptions]
        size = self.first_digit + self.blank_digits.size
        memory = np.empty(size + 8, np.uint64)
        memory = memory[-memory.ctypes.data // 8 % 8 :][:size]  # from the start of a cache line
        digits = memory[self.first_digit :]
        first_input, codes = np.append(0, np.cumsum(counts)), np.ascontiguousarray(codes)
        sums = np.zeros((-(-first_input[-1] // _INPUTS), self.scores, _DIGITS, _INPUTS // _DIGITS))
        _sift(
            (self.first_code, self.last_code, self.marked),
            (codes, first_input, *others),
            (self.additions, self.splits, self.first_split, self.leaves, self.first_score),
            (memory, digits, digits.view(np.uint16), self.blank_digits),
            sums,
        )
        return sums.transpose(0, 3, 2, 1).reshape(-1, self.scores)[: first_input[-1]]


def build_sieve(layout: Layout, levels: Ints) -> Sieve | None:
    """None where the trees are too large. `levels` counts those of each category's channel."""
    trees, depths = len(layout.first_score), layout.splits_by_depth()
    if max(len(layout.nodes) / 2, len(layout.turns) / 20) > _MOST_OPERATIONS * trees:
        return None
    left, splits = layout.nodes["left"].astype(np.intp), np.concatenate(depths)
    sizes = np.concatenate([np.diff(layout.first_threshold) + 2, levels])
    test, marked, additions, lines = _tests(layout, sizes, splits)
    groups = -(-np.bincount(layout.first_score) // _GROUP)
    place, first, count = _number_leaves(layout, depths, groups)
    is_large = len(additions) > _MOST_OPERATIONS * trees or lines > _MOST_LINES
    if is_large or count.max() > _MOST_LEAVES:
        return None

    # The splits of one depth take turns to use a line.
    program = np.zeros(len(left), _SPLIT)
    before, beyond, after = (program[name] for name in ("before", "beyond", "after"))
    before[:], after[:] = _EVERY, _NONE
    for depth, own in enumerate(depths):
        before[left[own]], after[left[own] + 1] = before[own], after[own]
        beyond[own] = after[left[own]] = before[left[own] + 1] = lines + depth
    program, first_digit = program[splits], lines + len(depths)
    # From one leaf to the next, Gray's code changes in the lowest digit of the next one's number.
    following = first[left[splits] + 1]
    digit = np.log2(following & -following).astype(int)
    program["test"], program["digit"] = test, first_digit + digit * _GROUP + place[splits] % _GROUP
    program.view("u4")[:] *= _WORDS
    order = np.lexsort((first[splits], place[splits]))

    digits, ends = int(count.max() - 1).bit_length(), np.flatnonzero(count == 1)
    leaves = np.zeros((groups.sum(), layout.leaves.shape[1], _GROUP, 2**digits))
    group, member = np.divmod(place[ends], _GROUP)
    leaves[group, :, member, first[ends] ^ first[ends] >> 1] = layout.leaves[ends]
    members = np.arange(_GROUP) << digits >> np.arange(_DIGITS)[:, None] & 1
    return Sieve(
        feature=layout.feature,
        first_code=(np.cumsum(sizes) - sizes).astype(np.uint32),
        last_code=(sizes - 1).astype(np.uint32),
        marked=(marked * _WORDS).astype(np.uint32),
        additions=(additions * _WORDS).astype(np.uint32),
        splits=program[order],
        first_split=np.searchsorted(place[splits[order]], _GROUP * np.arange(groups.sum() + 1)),
        leaves=leaves.reshape(*leaves.shape[:2], -1),
        first_score=np.repeat(np.arange(len(groups)), groups),
        scores=layout.scores,
        first_digit=first_digit * _WORDS,
        blank_digits=np.repeat(-members.astype(np.uint64), _WORDS),
    )


def _number_leaves(layout: Layout, depths: list[Ints], groups: Ints) -> tuple[Ints, Ints, Ints]:
    """For each node: its tree's place, the number there of its first leaf, and its leaves' count.

    Each score's trees fill as many whole `groups` as it has.
    """
    left = layout.nodes["left"].astype(np.intp)
    place, first, count = np.zeros_like(left), np.zeros_like(left), np.ones_like(left)
    for score, start in enumerate(np.cumsum(groups) - groups):
        roots = np.flatnonzero(layout.first_score == score)
        place[roots] = start * _GROUP + np.arange(len(roots))
    for own in reversed(depths):
        count[own] = count[left[own]] + count[left[own] + 1]
    for own in depths:
        place[left[own]] = place[left[own] + 1] = place[own]
        first[left[own]], first[left[own] + 1] = first[own], first[own] + count[left[own]]
    return place, first, count


def _tests(layout: Layout, sizes: Ints, splits: Ints) -> tuple[Ints, Ints, Ints, int]:
    """Each split's line, `Sieve.marked`, `Sieve.additions`, and the first line left free."""
    nodes, test = layout.nodes[splits], np.empty(len(splits), int)
    marked, additions, free = [], [], _FIRST_TEST
    for channel, size in enumerate(sizes):
        own = nodes["channel"] == channel
        turns, position = np.unique(nodes["turn"][own].astype(int), return_inverse=True)
        is_number = channel < len(layout.first_threshold) - 1
        marks, sums = (_ladders if is_number else _unions)(layout, turns, size, free)
        marked.append(marks)
        additions.append(sums)
        test[own], free = free + position, free + len(turns) + (0 if is_number else size)
    return test, np.vstack(marked), np.vstack(additions), free


def _ladders(layout: Layout, turns: Ints, codes: int, first_line: int) -> tuple[Ints, Ints]:
    """A number is marked at the highest threshold below it, and passed down from there.

    The tests that send a gap left make one ladder, and those that send it right another.
    """
    last_left, marked, additions = layout.last_going_left(turns), np.empty((codes, 2), int), []
    for side in (0, 1):
        rungs = np.flatnonzero(layout.turns[turns + layout.gap] == side)
        rungs = rungs[np.argsort(last_left[rungs])]
        ladder = np.append(_UNUSED, first_line + rungs)
        marked[:-1, side] = ladder[np.searchsorted(last_left[rungs], np.arange(codes - 1))]
        marked[-1, side] = ladder[-1] if side else _UNUSED
        additions.append(np.column_stack([ladder[1:-1], ladder[2:]])[::-1])
    return marked, np.vstack(additions)


def _unions(layout: Layout, turns: Ints, levels: int, first_line: int) -> tuple[Ints, Ints]:
    """Each level has a line after those of the tests, which add up those on their smaller side."""
    lines = first_line + len(turns) + np.arange(levels)
    goes_right = layout.turns[turns[:, None] + np.arange(levels)] == 1
    is_most = 2 * goes_right.sum(axis=1, keepdims=True) > levels
    test, term = np.nonzero(np.hstack([goes_right ^ is_most, is_most]))
    marked = np.column_stack([lines, np.full(levels, _UNUSED)])
    return marked, np.column_stack([first_line + test, np.append(lines, _EVERY)[term]])


@compiled
def _sift(coding: Any, inputs: Any, model: Any, lines: Any, sums: Any) -> None:
    additions, splits, first_split, leaves, first_score = model
    memory, digits, numbers, blank_digits = lines
    case = 0
    for batch in range(len(sums)):
        for word in range(uint64(len(memory))):
            memory[word] = 0
        for word in range(_WORDS):
            memory[_EVERY * _WORDS + word] = ~uint64(0)
        case = _mark(memory, coding, inputs, batch * _INPUTS, case)
        for at in range(uint64(len(additions))):
            target, term = additions[at, 0], additions[at, 1]
            for word in range(uint64(_WORDS)):
                memory[target + word] ^= memory[term + word]
        for group in range(len(leaves)):
            for word in range(uint64(len(digits))):
                digits[word] = blank_digits[word]
            for at in range(uint64(first_split[group]), uint64(first_split[group + 1])):
                split = splits[at]
                beyond, digit, before, after, test = (
                    split.beyond,
                    split.digit,
                    split.before,
                    split.after,
                    split.test,
                )
                for word in range(uint64(_WORDS)):
                    line = memory[after + word] | memory[before + word] & memory[test + word]
                    memory[beyond + word] = line
                    memory[digit + word] ^= line
            _transpose(digits)
            for score in range(leaves.shape[1]):
                _look_up(leaves[group, score], numbers, sums[batch, first_score[group] + score])


@compiled_helper
def _mark(memory: Any, coding: Any, inputs: Any, start: int, case: int) -> int:
    """Mark the inputs from `start`, which lies in this case or a later one, and return the last."""
    first_code, last_code, marked = coding
    codes, first_input, channel, other, since, until = inputs

    def flip(channel: Any, code: Any, low: int, high: int) -> None:
        at = first_code[channel] + min(code, last_code[channel])
        low, high = max(low, 0), min(high, _INPUTS)
        while low < high:
            word, count = uint64(low >> 6), min(high - low, 64 - (low & 63))
            bits = ~uint64(0) >> uint64(64 - count) << uint64(low & 63)
            memory[marked[at, 0] + word] ^= bits
            memory[marked[at, 1] + word] ^= bits
            low += count

    while case < len(codes) and first_input[case] < start + _INPUTS:
        own, low = uint64(case), first_input[case] - start
        for each in range(uint64(codes.shape[1])):
            flip(each, codes[own, each], low, first_input[case + 1] - start)
        for at in range(uint64(channel.shape[1])):
            each, begin, end = channel[own, at], low + since[own, at], low + until[own, at]
            flip(each, codes[own, each], begin, end)
            flip(each, other[own, at], begin, end)
        case += 1
    return case - 1


@compiled_helper
def _transpose(digits: Any) -> None:
    """Turn the lines of each digit into whole numbers: the nth gets every 16th input's, from n."""
    words, half, lower = uint64(_GROUP * _WORDS), uint64(_DIGITS // 2), uint64(0x00FF00FF00FF00FF)
    while half:
        for digit in range(uint64(_DIGITS)):
            if not digit & half:
                low, high = digits[digit * words :], digits[(digit + half) * words :]
                for word in range(words):
                    swapped = (low[word] >> half ^ high[word]) & lower
                    low[word] ^= swapped << half
                    high[word] ^= swapped
        half >>= uint64(1)
        lower ^= lower << half


@compiled_helper
def _look_up(leaves: Any, numbers: Any, sums: Any) -> None:
    count = uint64(_INPUTS // _DIGITS)
    for lane in range(uint64(_DIGITS)):
        for own in range(count):
            total, first = 0.0, lane * uint64(_GROUP) * count + own
            for tree in range(uint64(_GROUP)):
                total += leaves[numbers[first + tree * count]]
            sums[lane, own] += total
