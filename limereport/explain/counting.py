"""Computes the weighted moments of rules by counting bits, which is quicker than multiplying.

A rule is 1 where a sample is in the row's bin, and a sample's weight depends only on how many
rules it breaks. So once the samples are sorted by that number, 64 of one weight fit in a word, and
the product of two rules is the count of the ones that their words share.
"""

from typing import Any

import numpy as np
from numba import uint8, uint64

from limereport.common.arrays import Floats, Ints
from limereport.common.compiling import compiled, compiled_helper, count_ones
from limereport.explain.scatter import MANY_SLOTS

# Weights are whole numbers up to this, so that their sums are exact in any order.
_HEAVIEST = 2**32 - 1
_EVERY_BYTE, _THREE = uint64(0x0101010101010101), uint64(3)


def count_moments(
    codes: Ints, row_codes: Ints, targets: Floats, target_of_row: Ints, width: float
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return five arrays over the rows, in which the heaviest sample weighs 1.

    They are the sum of the weights, the mean and the scatter of [rules..., target], the sum of the
    squared weights, and the fewest rules that any sample breaks. `codes` is the (slots, samples)
    bins of the samples, and `row_codes` the (rows, slots) bins of the rows.
    """
    rows, slots = row_codes.shape
    decay = np.exp(np.arange(slots + 1) / (-2 * width**2))
    weights = np.rint(decay * _HEAVIEST).astype(np.uint32)
    totals, squares, closest = np.empty((3, rows))
    means = np.empty((rows, slots + 1))
    scatters = np.empty((rows, slots + 1, slots + 1), "f4" if slots >= MANY_SLOTS else "f8")
    results = totals, means, scatters, squares, closest
    codes, row_codes = np.ascontiguousarray(codes), np.ascontiguousarray(row_codes, codes.dtype)
    _count_rows(codes, row_codes, targets, target_of_row, weights, results)
    return results


@compiled
def _count_rows(
    codes: Any, row_codes: Any, targets: Any, target_of_row: Any, weights: Any, results: Any
) -> None:
    """Fill in the `results` of `count_moments`. `weights` is by the number of broken rules."""
    totals, means, scatters, squares, closest = results
    slots, samples = codes.shape
    planes, most_words = (slots + 7) // 8, samples // 64 + slots + 1
    kept, broken = np.empty((planes, samples), np.uint8), np.empty(samples, np.uint16)
    place, weighted = np.empty(samples, np.uint32), np.empty(samples)
    lanes = np.empty((8, most_words), np.uint64)
    bits = np.empty((8 * planes, most_words), np.uint64)
    word_weight = np.empty(most_words, np.uint32)
    for row in range(len(row_codes)):
        mean, scatter, target = means[row], scatters[row], targets[target_of_row[row]]
        _compare_bins(codes, row_codes[row], kept, broken)
        least, words, total, square = _sort_samples(broken, weights, place, word_weight)
        totals[row], squares[row], closest[row] = total, square, least

        first, second = 0.0, 0.0
        for sample in range(uint64(samples)):
            weighted[sample] = weights[broken[sample] - least] * (1 / _HEAVIEST) * target[sample]
            first += weighted[sample]
            second += weighted[sample] * target[sample]
        mean[slots], scatter[slots, slots] = first / total, second - first**2 / total

        for plane in range(planes):
            with_target = _gather_bits(
                kept[plane], place, weighted, words, lanes, bits[8 * plane :]
            )
            for slot in range(uint64(8 * plane), uint64(min(8 * plane + 8, slots))):
                of_four = _shared(bits, slot, slot & ~_THREE, word_weight, words)
                mean[slot] = of_four[slot & _THREE] * (1 / _HEAVIEST) / total
                centred = with_target[slot & uint64(7)] - total * mean[slot] * mean[slots]
                scatter[slot, slots] = scatter[slots, slot] = centred

        for slot in range(uint64(slots)):
            for start in range(slot & ~_THREE, uint64(slots), uint64(4)):
                other = start
                for together in _shared(bits, slot, start, word_weight, words):
                    if other < uint64(slots):
                        centred = together * (1 / _HEAVIEST) - total * (mean[slot] * mean[other])
                        scatter[slot, other] = scatter[other, slot] = centred
                    other += uint64(1)


@compiled_helper
def _compare_bins(codes: Any, row_codes: Any, kept: Any, broken: Any) -> None:
    """Set a bit in `kept` for each rule that a sample keeps, and count its `broken` ones."""
    slots, samples = uint64(codes.shape[0]), uint64(codes.shape[1])
    for sample in range(samples):
        broken[sample] = slots
    for plane in range(uint64(len(kept))):
        for sample in range(samples):
            kept[plane, sample] = 0
        for slot in range(uint64(8) * plane, min(uint64(8) * plane + uint64(8), slots)):
            code, bit = row_codes[slot], uint8(1 << (slot & 7))
            for sample in range(samples):
                kept[plane, sample] |= bit if codes[slot, sample] == code else uint8(0)
        for sample in range(samples):
            broken[sample] -= count_ones(uint64(kept[plane, sample]))


@compiled_helper
def _sort_samples(broken: Any, weights: Any, place: Any, word_weight: Any) -> Any:
    """Give each sample a `place`, so that those of one weight are together from a word's start.

    Return the fewest broken rules, the words used, and the sums of the weights and their squares.
    """
    next_place = np.zeros(len(weights), np.uint32)
    for sample in range(uint64(len(broken))):
        place[sample] = next_place[broken[sample]]
        next_place[broken[sample]] += 1
    least, words, total, square = uint64(0), uint64(0), 0.0, 0.0
    while next_place[least] == 0:
        least += uint64(1)
    for distance in range(least, uint64(len(weights))):
        count, weight = next_place[distance], weights[distance - least]
        next_place[distance] = uint64(64) * words
        for _ in range((count + 63) // 64):
            word_weight[words] = weight
            words += uint64(1)
        total += count * (weight / _HEAVIEST)
        square += count * (weight / _HEAVIEST) ** 2
    # A place is stored as a byte's position in the eight lanes of `_gather_bits`.
    lane_length = uint64(8 * len(word_weight))
    for sample in range(uint64(len(broken))):
        at = place[sample] + next_place[broken[sample]]
        place[sample] = (at & uint64(7)) * lane_length + (at >> uint64(3))
    return least, words, total, square


@compiled_helper
def _gather_bits(kept: Any, place: Any, weighted: Any, words: int, lanes: Any, bits: Any) -> Any:
    """Turn a byte of eight rules for each sample into a line of `bits` for each rule.

    Return, for each of the eight, the sum of `weighted` over the samples that keep it.
    """
    for lane in range(8):
        for word in range(words):
            lanes[lane, word] = 0
    lane_bytes, by_byte, sums = lanes.view(np.uint8).ravel(), np.zeros(256), np.zeros(8)
    for sample in range(uint64(len(kept))):
        eight = kept[sample]
        lane_bytes[place[sample]] = eight
        by_byte[eight] += weighted[sample]
    for rule in range(7, -1, -1):
        # The upper half of the bytes have this rule's bit, and are then folded onto the lower.
        half, total = 1 << rule, 0.0
        for byte in range(half):
            total += by_byte[uint64(half + byte)]
            by_byte[byte] += by_byte[uint64(half + byte)]
        sums[rule] = total
        for word in range(words):
            gathered = uint64(0)
            for lane in range(8):
                gathered |= (lanes[lane, word] >> uint64(rule) & _EVERY_BYTE) << uint64(lane)
            bits[uint64(rule), word] = gathered
    return sums


@compiled_helper
def _shared(bits: Any, slot: int, start: int, word_weight: Any, words: int) -> Any:
    """Sum the weights of the samples that keep both `slot` and each of four rules from `start`."""
    a = b = c = d = uint64(0)
    for word in range(words):
        rule, weight = bits[slot, word], word_weight[word]
        a += count_ones(rule & bits[start, word]) * weight
        b += count_ones(rule & bits[start + uint64(1), word]) * weight
        c += count_ones(rule & bits[start + uint64(2), word]) * weight
        d += count_ones(rule & bits[start + _THREE, word]) * weight
    return a, b, c, d
