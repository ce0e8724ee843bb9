"""Weighted sums of products for many rows, which is where LIME's time goes."""

import numpy as np

from limereport.arrays import Floats, Ints

# Operands of this size stay in the processor's cache.
_CELLS_PER_PRODUCT = 500_000
# Measured costs, where a pair of series in the shared product costs each row 1: that of forming a
# pair, which the rows share, and that of a series in a row's own product.
_FORMING_A_PAIR, _OWN_SERIES = 25, 42


def weighted_products(series: Floats, choice: Ints, weight: Floats, root_weight: Floats) -> Floats:
    """For each row, the sum over samples of weight × a × b, for all a and b that it chooses.

    `series` is (series, samples), `choice` is (rows, chosen) and `weight` is (rows, samples). Its
    root is given too, since one way of summing needs it and the caller has it already.
    """
    rows, chosen = choice.shape
    pairs = len(series) * (len(series) + 1) // 2
    if pairs * (rows + _FORMING_A_PAIR) < rows * chosen * _OWN_SERIES:
        return _for_all_rows_at_once(series, choice, weight)
    return _row_by_row(series, choice, root_weight)


def _for_all_rows_at_once(series: Floats, choice: Ints, weight: Floats) -> Floats:
    """Every pair of series, whether a row chose it or not, in one wide product."""
    first, second = np.triu_indices(len(series))
    step = max(1, _CELLS_PER_PRODUCT // len(first))
    sums = np.zeros((len(weight), len(first)))
    for start in range(0, series.shape[1], step):
        part = series[:, start : start + step]
        pairs = part[first]
        pairs *= part[second]
        sums += weight[:, start : start + step] @ pairs.T
    position = np.empty((len(series), len(series)), np.intp)
    position[first, second] = position[second, first] = np.arange(len(first))
    row = np.arange(len(choice))[:, None, None]
    return sums[row, position[choice[:, :, None], choice[:, None, :]]]


def _row_by_row(series: Floats, choice: Ints, root_weight: Floats) -> Floats:
    rows, chosen = choice.shape
    # BLAS is a third faster when the side of the product is a multiple of 8.
    choice = np.pad(choice, ((0, 0), (0, -chosen % 8)), "edge")
    side, samples = choice.shape[1], series.shape[1]
    step = min(rows, max(1, _CELLS_PER_PRODUCT // (side * samples)))
    buffer = np.empty((step, side, samples), series.dtype)
    products = np.empty((rows, side, side), series.dtype)
    for start in range(0, rows, step):
        block = slice(start, start + step)
        scaled = series.take(choice[block], axis=0, out=buffer[: rows - start], mode="clip")
        scaled[:, :chosen] *= root_weight[block, None]
        np.matmul(scaled, scaled.transpose(0, 2, 1), out=products[block])
    return products[:, :chosen, :chosen].astype(np.float64)
