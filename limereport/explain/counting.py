"""The weighted moments of rules, by counting bits. It is several times quicker than multiplying.

A rule is 1 where a sample is in the row's bin, and a sample's weight depends only on how many
rules it breaks. So once the samples are sorted by that number, 64 of one weight fit in a word, and
the product of two rules is the count of the ones that their words share.
"""

from typing import Any

import numpy as np
from numba import uint8, uint64

from limereport.arrays import Floats, Ints
from limereport.compiling import compiled, compiled_helper, count_ones
from limereport.explain.scatter import MANY_SLOTS

# Weights are whole numbers up to this, so that their sums are exact in any order.
_HEAVIEST = 2**32 - 1
_EVERY_BYTE, _THREE = uint64(0x0101010101010101), uint64(3)


def count_moments(
    codes: Ints, own: Ints, targets: Floats, target_of_row: Ints, width: float
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """For each row: Σ weight, mean and scatter of [rules..., target], Σ weight², least distance².

    `codes` is (slots, samples) and `own` is (rows, slots). The heaviest sample weighs 1.
    """
    (slots, samples), rows = codes.shape, len(own)
    planes, most_words = -(-slots // 8), samples // 64 + slots + 1
    kept, broken = np.empty((planes, samples), np.uint8), np.empty(samples, np.uint16)
    place, weighted = np.empty(samples, np.uint32), np.empty(samples)
    shuffled = np.empty((8, most_words), np.uint64)
    bits, word_weight = np.empty((8 * planes, most_words), np.uint64), np.empty(most_words, "u4")
    decay = np.exp(np.arange(slots + 1) / (-2 * width**2))

    totals, squares, least = np.empty((3, rows))
    means = np.empty((rows, slots + 1))
    scatters = np.empty((rows, slots + 1, slots + 1), "f4" if slots >= MANY_SLOTS else "f8")
    _count_rows(
        *(np.ascontiguousarray(codes), np.ascontiguousarray(own, codes.dtype)),
        *(targets, target_of_row, np.rint(decay * _HEAVIEST).astype(np.uint32)),
        *(kept, broken, place, weighted, np.empty(slots + 1, np.uint32), np.empty(256)),
        *(shuffled, shuffled.view(np.uint8).ravel(), bits, word_weight),
        *(totals, means, scatters, squares, least),
    )
    return totals, means, scatters, squares, least


@compiled
def _count_rows(
    codes: Any,
    own: Any,
    targets: Any,
    target_of_row: Any,
    weights: Any,
    kept: Any,
    broken: Any,
    place: Any,
    weighted: Any,
    next_place: Any,
    by_byte: Any,
    shuffled: Any,
    shuffled_bytes: Any,
    bits: Any,
    word_weight: Any,
    totals: Any,
    means: Any,
    scatters: Any,
    squares: Any,
    least: Any,
) -> None:
    slots, samples = uint64(codes.shape[0]), uint64(codes.shape[1])
    line = uint64(8 * shuffled.shape[1])
    for row in range(len(own)):
        mean, scatter, target = means[row], scatters[row], targets[target_of_row[row]]

        # A byte holds eight of a sample's rules.
        for sample in range(samples):
            broken[sample] = slots
        for plane in range(uint64(len(kept))):
            for sample in range(samples):
                kept[plane, sample] = 0
            for slot in range(uint64(8) * plane, min(uint64(8) * plane + uint64(8), slots)):
                code, bit = own[row, slot], uint8(1 << (slot & 7))
                for sample in range(samples):
                    kept[plane, sample] |= bit if codes[slot, sample] == code else uint8(0)
            for sample in range(samples):
                broken[sample] -= count_ones(uint64(kept[plane, sample]))

        # Samples at the same distance get places side by side, from the start of a word.
        for distance in range(len(next_place)):
            next_place[distance] = 0
        for sample in range(samples):
            place[sample] = next_place[broken[sample]]
            next_place[broken[sample]] += 1
        closest, words, total, square = uint64(0), uint64(0), 0.0, 0.0
        while next_place[closest] == 0:
            closest += uint64(1)
        for distance in range(closest, slots + uint64(1)):
            count, weight = next_place[distance], weights[distance - closest]
            next_place[distance] = uint64(64) * words
            for _ in range((count + 63) // 64):
                word_weight[words] = weight
                words += uint64(1)
            total += count * (weight / _HEAVIEST)
            square += count * (weight / _HEAVIEST) ** 2
        first, second = 0.0, 0.0
        for sample in range(samples):
            at = place[sample] + next_place[broken[sample]]
            place[sample] = (at & uint64(7)) * line + (at >> uint64(3))
            weighted[sample] = weights[broken[sample] - closest] * (1 / _HEAVIEST) * target[sample]
            first += weighted[sample]
            second += weighted[sample] * target[sample]
        mean[slots], scatter[slots, slots] = first / total, second - first**2 / total
        totals[row], squares[row], least[row] = total, square, closest

        for plane in range(uint64(len(kept))):
            for lane in range(8):
                for word in range(words):
                    shuffled[lane, word] = 0
            for byte in range(256):
                by_byte[byte] = 0
            for sample in range(samples):
                eight = kept[plane, sample]
                shuffled_bytes[place[sample]] = eight
                by_byte[eight] += weighted[sample]
            for shift in range(7, -1, -1):
                slot, half, with_target = uint64(8) * plane + uint64(shift), 1 << shift, 0.0
                for byte in range(half):
                    with_target += by_byte[uint64(half + byte)]
                    by_byte[byte] += by_byte[uint64(half + byte)]
                for word in range(words):
                    gathered = uint64(0)
                    for lane in range(8):
                        ones = shuffled[lane, word] >> uint64(shift) & _EVERY_BYTE
                        gathered |= ones << uint64(lane)
                    bits[slot, word] = gathered
                if slot < slots:
                    own_four = _shared(bits, slot, slot & ~_THREE, word_weight, words)
                    mean[slot] = own_four[slot & _THREE] * (1 / _HEAVIEST) / total
                    centred = with_target - total * mean[slot] * mean[slots]
                    scatter[slot, slots] = scatter[slots, slot] = centred

        for slot in range(slots):
            for start in range(slot & ~_THREE, slots, uint64(4)):
                other = start
                for together in _shared(bits, slot, start, word_weight, words):
                    if other < slots:
                        centred = together * (1 / _HEAVIEST) - total * (mean[slot] * mean[other])
                        scatter[slot, other] = scatter[other, slot] = centred
                    other += uint64(1)


@compiled_helper
def _shared(bits: Any, slot: int, start: int, word_weight: Any, words: int) -> Any:
    """The weight of the samples that keep a rule and another, for four others from `start`."""
    a = b = c = d = uint64(0)
    for word in range(words):
        own, weight = bits[slot, word], word_weight[word]
        a += count_ones(own & bits[start, word]) * weight
        b += count_ones(own & bits[start + uint64(1), word]) * weight
        c += count_ones(own & bits[start + uint64(2), word]) * weight
        d += count_ones(own & bits[start + _THREE, word]) * weight
    return a, b, c, d
