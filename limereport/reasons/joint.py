"""Names what acts together in a row whose output no single reason moves far.

An output near 0 or 1, or one with two sufficient causes, changes only when several features do.
SHAP values see that, and effects do not.
"""

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, not_negligible, top_set
from limereport.options.settings import Settings
from limereport.reasons.finder import sizes_towards


def joint_causes(
    effect: Floats, settled_shap: Floats, direction: Ints, settings: Settings
) -> Bools:
    """(rows, slots): SHAP's largest values, where every effect is negligible beside them."""
    attributed = sizes_towards(settled_shap, direction)
    largest = attributed.max(axis=1, keepdims=True)
    moves = sizes_towards(effect, direction) >= settings.negligible * largest
    joint = top_set(attributed, settings.reasons) & not_negligible(attributed, settings.negligible)
    return np.asarray(joint & ~moves.any(axis=1, keepdims=True))
