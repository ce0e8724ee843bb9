"""How far apart two estimates can lie by chance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from limereport.arrays import Floats, ratio


@dataclass(frozen=True)
class Noise:
    """The error of a difference, as Student's t."""

    error: Floats
    freedom: Floats

    @classmethod
    def of(cls, *parts: tuple[Any, int]) -> "Noise":
        """Independent (variance, degrees of freedom) parts, joined by Welch and Satterthwaite."""
        total = np.asarray(sum(variance for variance, _ in parts))
        inverse = sum(ratio(variance, total, 0.0) ** 2 / freedom for variance, freedom in parts)
        return cls(np.sqrt(total), ratio(1.0, inverse, 1.0))

    def margin(self, chance: float) -> Floats:
        """What a difference exceeds, either way, with this chance."""
        return np.asarray(-stdtrit(self.freedom, chance / 2) * self.error)

    def chance_of(self, difference: Floats) -> Floats:
        """The two-sided p-value."""
        size = np.where(difference == 0, 0, ratio(np.abs(difference), self.error, np.inf))
        return np.asarray(2 * stdtr(self.freedom, -size))
