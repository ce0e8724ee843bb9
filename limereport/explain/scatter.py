"""Fits ridge regressions from a scatter matrix: the weighted sums of centred products."""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Floats, Ints, ratio, slices, take

# From this many slots, iterating is quicker than solving, and the time goes to moving the products
# about. They are then kept in single precision.
MANY_SLOTS = 64
# Iteration stops at about single precision. A row that needs more steps is solved directly.
_MOST_ITERATIONS, _TOLERANCE = 25, 1e-7
# Rows iterate in blocks whose matrices stay in the processor's cache.
_CELLS_IN_CACHE = 500_000


@dataclass(frozen=True)
class Scatter:
    """For each row, the weighted sums of centred products of [slots..., output].

    It is `scale × products + shift × shiftᵀ`. With many slots, writing that out takes longer than
    all that is done with it.
    """

    products: Floats  # (rows, slots + 1, slots + 1)
    scale: Floats  # (rows,)
    shift: Floats  # (rows, slots + 1)

    @property
    def slots(self) -> int:
        return int(self.shift.shape[1]) - 1

    def diagonal(self) -> Floats:
        """Return the (rows, slots + 1) sums of squares."""
        return self.scale[:, None] * np.diagonal(self.products, axis1=1, axis2=2) + self.shift**2

    def column(self, slot: Ints) -> Floats:
        """Return (rows, slots + 1): for each row, the matrix's column for its `slot`."""
        row = np.arange(len(slot))
        scaled = self.scale[:, None] * self.products[row, slot]
        return np.asarray(scaled + self.shift * self.shift[row, slot, None])

    def among(self, slots: Ints) -> "Scatter":
        """Return the scatter of the output and of some (rows, kept) slots."""
        row = np.arange(len(slots))[:, None]
        kept = np.pad(slots, ((0, 0), (0, 1)), constant_values=self.slots)
        products = self.products[row[:, :, None], kept[:, :, None], kept[:, None, :]]
        return Scatter(products, self.scale, self.shift[row, kept])

    def matrix(self) -> Floats:
        """Return the (rows, slots + 1, slots + 1) matrices, written out."""
        matrix = self.scale[:, None, None] * self.products
        matrix += self.shift[:, :, None] * self.shift[:, None, :]
        return matrix

    def times(self, vector: Floats) -> Floats:
        """Multiply each row's matrix by its (slots + 1,) vector."""
        column = vector[:, :, None].astype(self.products.dtype, copy=False)
        scaled = self.scale[:, None] * (self.products @ column)[:, :, 0]
        return np.asarray(scaled + self.shift * np.vecdot(self.shift, vector)[:, None])

    def residual(self, weights: Floats) -> Floats:
        """Return the weighted sum of squared errors that these (rows, slots) weights leave."""
        vector = np.column_stack([weights, np.full(len(weights), -1.0)])
        return np.asarray(np.maximum(np.vecdot(vector, self.times(vector)), 0))

    def ridge_weights(self, ridge: float) -> Floats:
        """Return the (rows, slots) weights of a ridge regression on all the slots."""
        if self.slots < MANY_SLOTS:
            return solve_ridge(self.matrix(), ridge)
        parts = slices(len(self.scale), _CELLS_IN_CACHE // self.slots**2)
        return np.vstack([take(self, part)._iterate(ridge) for part in parts])

    def _iterate(self, ridge: float) -> Floats:
        """Use conjugate gradients, which converge quickly as LIME draws features independently."""
        inverse = 1 / (self.diagonal() + ridge)
        inverse[:, -1] = 0  # The output is not among the unknowns.
        residual = self.column(np.full(len(inverse), self.slots))
        weights, direction = np.zeros_like(residual), inverse * residual
        size = np.vecdot(residual, direction)
        enough = _TOLERANCE**2 * size
        for _ in range(_MOST_ITERATIONS):
            if not (unsettled := size > enough).any():
                break
            pushed = self.times(direction) + ridge * direction
            # A settled row stays as it is, so that no row's weights depend on its neighbours.
            length = ratio(size * unsettled, np.vecdot(direction, pushed), 0.0)[:, None]
            weights += length * direction
            residual -= length * pushed
            size, before = np.vecdot(residual, inverse * residual), size
            direction = inverse * residual + ratio(size, before, 0.0)[:, None] * direction
        if (unsettled := size > enough).any():
            weights[unsettled, :-1] = solve_ridge(take(self, unsettled).matrix(), ridge)
        return weights[:, :-1]


def solve_ridge(matrix: Floats, ridge: float) -> Floats:
    """Return the (rows, slots) ridge weights for `Scatter.matrix`, by a direct solve."""
    gram = matrix[:, :-1, :-1] + ridge * np.eye(matrix.shape[1] - 1)
    return np.linalg.solve(gram, matrix[:, :-1, -1:])[:, :, 0]
