"""Sums an ensemble's leaves in the quickest way that its trees allow."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.models.trees.descent import Descent, variations
from limereport.models.trees.elimination import Elimination, eliminate
from limereport.models.trees.ensemble import Channels, Ensemble
from limereport.models.trees.layout import Layout, lay_out


@dataclass(frozen=True)
class Summer:
    """Takes inputs as `Layout.codes` gives them. Its results have the scores on the last axis."""

    layout: Layout
    method: Descent | Elimination

    @classmethod
    def of(cls, ensemble: Ensemble, channels: Channels) -> "Summer":
        layout = lay_out(ensemble, channels)
        return cls(layout, eliminate(layout, channels.levels) or Descent(layout))

    def sums(self, codes: Ints) -> Floats:
        return self.method.sums(codes)

    def walks(self, pairs: Ints, step: Ints) -> Floats:
        """(walks, 2, features + 1, scores), from each input of a pair to the other in one order."""
        walks, features = step.shape
        sums = self.method.walks(pairs, step.take(self.layout.owner, axis=1) + 1, features + 1)
        return sums.reshape(walks, 2, features + 1, -1)

    def variations(self, codes: Ints, points: Ints, feature: Ints) -> Floats:
        """(inputs, points, scores), with a point's codes for its feature alone."""
        first_point = np.searchsorted(feature, np.arange(self.layout.owner.max() + 2))
        return self.sums(codes)[:, None] + variations(self.layout, codes, points, first_point)
