"""Holds repeated runs of LIME, whether they were made here or elsewhere."""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Bools, Floats


@dataclass(frozen=True)
class Runs:
    """A field that is None was not measured, and the checks that need it are not made."""

    weights: Floats  # (rows, runs, slots), 0 where a run did not select the slot
    score: Floats | None = None  # (rows, runs): weighted R² on the run's perturbations
    heldout_score: Floats | None = None  # (rows, runs): on the next run's
    local_prediction: Floats | None = None  # (rows, runs): the surrogate at the row
    prediction: Floats | None = None  # (rows,): the model at the row
    output_spread: Floats | None = None  # (rows,): the yardstick of the surrogate's error there
    boundary: float | None = None  # where the decision turns
    bounds: tuple[float, float] = (-np.inf, np.inf)  # that no output passes
    signal: Bools | None = None  # (rows,): whether the model varies around the row
    supported: Bools | None = None  # (rows, slots): whether perturbations decide the weight
    effective_samples: Floats | None = None  # (rows,)
    variance: Floats | None = None  # (rows,): of the outputs, under the row's kernel
    # (rows, 2, slots): the mean and the deviation over runs of the weights, with none left out,
    # in a unit that differs from row to row
    unselected: Floats | None = None
    # (rows, 2, slots): the SHAP values and standard errors that a text's perturbations also give,
    # or NaN where they are too few
    shapley: Floats | None = None
