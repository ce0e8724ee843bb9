"""The compiled loops. Importing this module imports numba.

An input is a *value* and a *level* for each channel. A number has its value and level 0. A gap or
a category has a value of NaN and a level. So one test serves every split: go right if the value is
above the threshold, or if the node's line of `turns` says so for the level.

Which way an input turns cannot be predicted, and a wrong guess costs the processor more than the
test does. So `sum_leaves` and `sum_walks` take many inputs down a tree together, one depth at a
time, and never branch on a test: they write each possible entry of the next queue, and count only
those that are real. Indices are unsigned, which spares numba's check for negative ones.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba import uint64

# A queue's entry holds, from its lowest bits: a range of steps, an input and a node.
_BITS = 12
_FIELD = uint64(2**_BITS - 1)
_HIGH, _INPUT, _NODE = uint64(_BITS), uint64(2 * _BITS), uint64(3 * _BITS)
_ZERO, _ONE = uint64(0), uint64(1)


def _compiled(function: Callable[..., None]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # numba found no folder that it may write to
        return numba.njit(function, nogil=True)


@_compiled
def sum_leaves(
    nodes: Any,
    turns: Any,
    leaves: Any,
    first_score: Any,
    value: Any,
    level: Any,
    queue: Any,
    sums: Any,
) -> None:
    """Add each input's leaves to `sums`, which is (inputs, scores)."""
    inputs, channels = uint64(len(sums)), uint64(len(value) // len(sums))
    for tree in range(len(first_score)):
        for each in range(inputs):
            queue[each] = uint64(tree) << _NODE | uint64(each)
        waiting, done = inputs, inputs
        while waiting:
            count, waiting = waiting, _ZERO
            for position in range(count):
                entry = queue[position]
                node, own = nodes[entry >> _NODE], entry & _FIELD
                at = own * channels + node.channel
                right = uint64(value[at] > node.threshold) | turns[node.turn + level[at]]
                is_leaf = uint64(node.left == 0)
                queue[done] = entry
                done += is_leaf
                queue[waiting] = (node.left + right) << _NODE | own
                waiting += _ONE - is_leaf
        for score in range(leaves.shape[1]):
            target = uint64(first_score[tree] + score)
            for position in range(inputs, done):
                entry = queue[position]
                sums[entry & _FIELD, target] += leaves[entry >> _NODE, score]


@_compiled
def sum_walks(
    nodes: Any,
    turns: Any,
    leaves: Any,
    first_score: Any,
    value: Any,
    level: Any,
    cut: Any,
    queue: Any,
    changes: Any,
) -> None:
    """Add to `changes`, which is (inputs, steps + 1, scores), how each step changes the sums.

    Inputs come in pairs, and each walks to its partner: from step `cut` on, a channel has the
    partner's value. An entry carries the range of steps at which its node is reached. Where the
    two part, the range is cut in two, and each leaf adds its value over its range.
    """
    inputs, channels = uint64(len(changes)), uint64(len(value) // len(changes))
    steps, room = uint64(changes.shape[1] - 1), uint64(len(queue) // 3)
    for tree in range(len(first_score)):
        for each in range(inputs):
            queue[each] = uint64(tree) << _NODE | uint64(each) << _INPUT | steps << _HIGH
        begin, end, done = _ZERO, inputs, room + room
        while begin < end:
            free = room - begin
            for position in range(begin, end):
                entry = queue[position]
                node, own = nodes[entry >> _NODE], entry >> _INPUT & _FIELD
                low, high = entry & _FIELD, entry >> _HIGH & _FIELD
                at, other = own * channels + node.channel, (own ^ _ONE) * channels + node.channel
                before = uint64(value[at] > node.threshold) | turns[node.turn + level[at]]
                after = uint64(value[other] > node.threshold) | turns[node.turn + level[other]]
                middle = min(max(uint64(cut[at]), low), high)
                middle = max(middle, high * (_ONE ^ before ^ after))
                is_split = uint64(node.left != 0)
                queue[done] = entry
                done += _ONE - is_split
                own <<= _INPUT
                queue[free] = (node.left + before) << _NODE | own | middle << _HIGH | low
                free += is_split & uint64(low < middle)
                queue[free] = (node.left + after) << _NODE | own | high << _HIGH | middle
                free += is_split & uint64(middle < high)
            begin, end = room - begin, free
        for score in range(leaves.shape[1]):
            target = uint64(first_score[tree] + score)
            for position in range(room + room, done):
                entry = queue[position]
                own, leaf = entry >> _INPUT & _FIELD, leaves[entry >> _NODE, score]
                changes[own, entry & _FIELD, target] += leaf
                changes[own, entry >> _HIGH & _FIELD, target] -= leaf


@_compiled
def sum_variations(
    nodes: Any,
    turns: Any,
    leaves: Any,
    first_score: Any,
    value: Any,
    level: Any,
    point_value: Any,
    point_level: Any,
    owner: Any,
    first_point: Any,
    stack: Any,
    changes: Any,
) -> None:
    """Add to `changes`, which is (inputs, points, scores), what each point alone changes.

    A point is another value for one feature, which is the `owner` of some channels. Only a feature
    on an input's own path can change its leaf. Its points go down the tree as one range, which is
    cut wherever they part.
    """
    seen, path = stack[0], stack[1]
    pending, lows, highs = stack[2], stack[3], stack[4]
    visit = 0
    for tree in range(len(first_score)):
        for own in range(len(value)):
            visit += 1
            reached, depth = tree, 0
            while nodes[reached].left:
                node = nodes[reached]
                if seen[owner[node.channel]] != visit:
                    seen[owner[node.channel]] = visit
                    path[depth] = reached
                    depth += 1
                turn = turns[node.turn + level[own, node.channel]]
                reached = node.left + ((value[own, node.channel] > node.threshold) | turn != 0)
            for first_use in range(depth):
                feature = owner[nodes[path[first_use]].channel]
                pending[0] = path[first_use]
                lows[0], highs[0] = first_point[feature], first_point[feature + 1]
                size = 1 if lows[0] < highs[0] else 0
                while size:
                    size -= 1
                    at, low, high = pending[size], lows[size], highs[size]
                    while nodes[at].left:
                        node = nodes[at]
                        channel = node.channel
                        if owner[channel] != feature:
                            turn = turns[node.turn + level[own, channel]]
                            at = node.left + ((value[own, channel] > node.threshold) | turn != 0)
                            continue
                        for point in range(low, high):
                            turn = turns[node.turn + point_level[point, channel]]
                            above = point_value[point, channel] > node.threshold
                            child = node.left + (above | turn != 0)
                            if point > low and child != at:
                                pending[size], lows[size], highs[size] = at, low, point
                                size += 1
                                low = point
                            at = child
                    if at != reached:
                        for score in range(leaves.shape[1]):
                            change = leaves[at, score] - leaves[reached, score]
                            for point in range(low, high):
                                changes[own, point, first_score[tree] + score] += change
