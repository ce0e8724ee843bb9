"""Says how many inputs the model will score, how long that will take, and how to cut it."""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Floats, seeded
from limereport.diagnose import diagnosis
from limereport.explain import kernel_shap, shapley
from limereport.explain.explainers import Explainer
from limereport.spaces.base import Space
from limereport.spaces.masked import MaskedSpace
from limereport.spaces.tabular import TabularSpace

# A shorter wait for a table needs no warning.
_SLOW_SECONDS = 30
# About as long as someone will wait at a terminal.
_TEN_MINUTES = 600
# The timed batch is a fifth of a run within these limits: near the size of a real call, so that
# a call's overhead counts as it will, and yet a short wait with a slow model.
_FEWEST_TIMED, _MOST_TIMED = 10, 1000


@dataclass(frozen=True)
class _Inputs:
    """About how many inputs the model will score."""

    shared: int  # however few rows are analysed
    by_row: Floats


def forecast(explainer: Explainer) -> str | None:
    """Return what to expect of the model, unless it is a table's and will be quick."""
    space = explainer.space
    inputs = _count_inputs(explainer)
    scored, seconds = _time_batch(space, inputs.by_row)
    total = inputs.shared + inputs.by_row.sum()
    total_seconds = total * seconds / scored
    if space.shared and total_seconds <= _SLOW_SECONDS:
        return None
    rounded = int(float(f"{total:.2g}"))
    text = f"about {rounded:,} model inputs, and {duration(total_seconds)} of the model’s time."
    if total_seconds <= _TEN_MINUTES:
        return text
    spare = _TEN_MINUTES * scored / seconds - inputs.shared
    # --threshold adds up to as many rows again, from the rarer side of the cut-off.
    per_row = inputs.by_row.mean() * (1 if space.settings.threshold is None else 2)
    if (rows := int(spare / per_row)) >= 1:
        return f"{text} With --rows {rows}, it would take ten minutes."
    quick = ", or add --quick" if diagnosis.model_calls(explainer) else ""
    return f"{text} A lower --rows cannot cut that to ten minutes: lower --samples too{quick}."


def duration(seconds: float) -> str:
    """Spell a time roughly, in seconds, minutes or hours."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def _count_inputs(explainer: Explainer) -> _Inputs:
    """Add up the inputs of LIME, the effects, SHAP and the diagnoses."""
    space = explainer.space
    settings, rows = space.settings, range(len(space.rows))
    shap_share = 1 if settings.shap_rows == "all" else min(1, settings.shap_rows / len(rows))
    lime, diagnoses = np.array([*map(explainer.inputs_of, rows)]), diagnosis.model_calls(explainer)
    if isinstance(space, TabularSpace):
        others = len(space.grid.slot) + shap_share * shapley.inputs_per_row(space)
        return _Inputs(explainer.shared_inputs + diagnoses, lime + others)
    assert isinstance(space, MaskedSpace)
    samples = settings.runs * settings.samples * explainer.tunable
    parts = np.array([*map(space.slots_of, rows)])
    shap = np.array([kernel_shap.further_inputs(space, row, samples) for row in rows])
    # Our own stages score a mask once, and a short text has few. The lime package scores repeats.
    most = np.maximum(lime, [float(2 ** min(count, 60) - 1) for count in parts])
    return _Inputs(0, np.minimum(lime + parts + shap_share * shap, most) + diagnoses / len(rows))


def _time_batch(space: Space, inputs_by_row: Floats) -> tuple[int, float]:
    """Return the inputs of one batch of perturbations, and the seconds that the model took.

    A model takes longer over a longer text, so the batch is of the row whose length is nearest to
    that of the average input.
    """
    slots = np.array([*map(space.slots_of, range(len(space.rows)))])
    if not slots.any():
        return 1, 0.0
    distance = np.abs(slots - np.average(slots, weights=inputs_by_row))
    row = int(np.where(slots > 0, distance, np.inf).argmin())
    scorer = space.scorer.value
    inputs, seconds = scorer.inputs, scorer.seconds
    samples = int(np.clip(space.settings.samples // 5, _FEWEST_TIMED, _MOST_TIMED))
    space.neighbourhood(seeded(0, "timing"), samples, None if space.shared else row)
    return max(1, scorer.inputs - inputs), scorer.seconds - seconds
