"""The scatter of a surrogate's samples, and the ridge regressions on it."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Floats, Ints, blocks, ratio, take

# From this many slots, iterating is quicker than solving, and the time goes to moving the products
# about. They are then kept in single precision.
MANY_SLOTS = 64
_MOST_ITERATIONS, _TOLERANCE = 25, 1e-7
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
        return self.scale[:, None] * np.diagonal(self.products, axis1=1, axis2=2) + self.shift**2

    def column(self, slot: Ints) -> Floats:
        """(rows, slots + 1), of one slot for each row."""
        row = np.arange(len(slot))
        own = self.scale[:, None] * self.products[row, slot]
        return np.asarray(own + self.shift * self.shift[row, slot, None])

    def among(self, slots: Ints) -> "Scatter":
        """The scatter of (rows, some) slots and the output."""
        row = np.arange(len(slots))[:, None]
        kept = np.pad(slots, ((0, 0), (0, 1)), constant_values=self.slots)
        products = self.products[row[:, :, None], kept[:, :, None], kept[:, None, :]]
        return Scatter(products, self.scale, self.shift[row, kept])

    def whole(self) -> Floats:
        whole = self.scale[:, None, None] * self.products
        whole += self.shift[:, :, None] * self.shift[:, None, :]
        return whole

    def times(self, vector: Floats) -> Floats:
        column = vector[:, :, None].astype(self.products.dtype, copy=False)
        own = self.scale[:, None] * (self.products @ column)[:, :, 0]
        return np.asarray(own + self.shift * np.vecdot(self.shift, vector)[:, None])

    def residual(self, weights: Floats) -> Floats:
        """What these (rows, slots) weights leave of the output's scatter."""
        vector = np.column_stack([weights, np.full(len(weights), -1.0)])
        return np.asarray(np.maximum(np.vecdot(vector, self.times(vector)), 0))

    def ridge_weights(self, ridge: float) -> Floats:
        if self.slots < MANY_SLOTS:
            return solve_ridge(self.whole(), ridge)
        parts = blocks(np.arange(len(self.scale)), _CELLS_IN_CACHE // self.slots**2)
        return np.vstack([take(self, slice(p[0], p[-1] + 1))._iterate(ridge) for p in parts])

    def _iterate(self, ridge: float) -> Floats:
        """Conjugate gradients. LIME draws its features independently, so they settle quickly."""
        inverse = 1 / (self.diagonal() + ridge)
        inverse[:, -1] = 0  # The output is not among the unknowns.
        left = self.column(np.full(len(inverse), self.slots))
        weights, direction = np.zeros_like(left), inverse * left
        size = np.vecdot(left, direction)
        enough = _TOLERANCE**2 * size
        for _ in range(_MOST_ITERATIONS):
            if not (unsettled := size > enough).any():
                break
            pushed = self.times(direction) + ridge * direction
            # A settled row stays as it is, so that no row's weights depend on its neighbours.
            length = ratio(size * unsettled, np.vecdot(direction, pushed), 0.0)[:, None]
            weights += length * direction
            left -= length * pushed
            size, before = np.vecdot(left, inverse * left), size
            direction = inverse * left + ratio(size, before, 0.0)[:, None] * direction
        if (unsettled := size > enough).any():
            weights[unsettled, :-1] = solve_ridge(take(self, unsettled).whole(), ridge)
        return weights[:, :-1]


def solve_ridge(whole: Floats, ridge: float) -> Floats:
    gram = whole[:, :-1, :-1] + ridge * np.eye(whole.shape[1] - 1)
    return np.linalg.solve(gram, whole[:, :-1, -1:])[:, :, 0]
