"""A row's tested reasons: its largest effects, where SHAP's value is settled with the same sign."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Bools, Floats, Ints, Texts, first_true, not_negligible, top_set
from limereport.explain.effects import Effects
from limereport.explain.shapley import Shapley
from limereport.settings import Settings

_EFFECT_ERRORS = 3
# An effect under this share of the row's largest SHAP value has no part in the outcome.
_SMALLEST_BESIDE_SHAP = 0.01


@dataclass(frozen=True)
class Reasons:
    tested: Bools  # (rows, slots)
    basis: Texts  # (rows,): one of `results.tables.BASES`
    # (rows, slots): SHAP's largest values, on rows where no single slot moves the output as far.
    joint: Bools


def counted(values: Floats, direction: Ints) -> Floats:
    """Sizes, of the values that push a row in its `direction` or, where that is 0, either way."""
    pushed = values * direction[:, None]
    return np.where(direction[:, None] == 0, np.abs(values), np.maximum(pushed, 0))


def candidates(effects: Effects, direction: Ints, settings: Settings) -> Floats:
    """(rows, slots): the size of each effect that SHAP could make a reason, and 0 for the rest."""
    sizes = counted(effects.effect, direction)
    return sizes * (
        not_negligible(sizes, settings.negligible) & (sizes > _EFFECT_ERRORS * effects.error)
    )


def worth_settling(effects: Effects, direction: Ints, settings: Settings) -> Bools:
    return top_set(candidates(effects, direction, settings), settings.reasons)


def find_reasons(
    effects: Effects, shapley: Shapley | None, direction: Ints, settings: Settings
) -> Reasons:
    """Rows without SHAP values are untested."""
    count = len(effects.effect)
    has_shap, settled = np.zeros(count, bool), np.zeros(effects.effect.shape)
    if shapley:
        has_shap[shapley.rows] = True
        settled[shapley.rows] = shapley.values * shapley.settled
    attributed = counted(settled, direction)
    largest = attributed.max(axis=1, keepdims=True)

    sizes = candidates(effects, direction, settings)
    upheld = (settled * effects.effect > 0) & (sizes >= _SMALLEST_BESIDE_SHAP * largest)
    tested = top_set(sizes * upheld, settings.reasons)

    moves = counted(effects.effect, direction) >= settings.negligible * largest
    joint = top_set(attributed, settings.reasons) & not_negligible(attributed, settings.negligible)
    joint &= ~moves.any(axis=1, keepdims=True)
    basis = first_true(
        [~has_shap, tested.sum(axis=1) > 0, joint.sum(axis=1) > 0],
        ["untested", "tested", "joint"],
        "none",
    )
    return Reasons(tested, basis, joint)
