"""What a surrogate fails to explain, split into dropped features, coarse shape and interactions."""

from dataclasses import replace
from typing import Any

import numpy as np

from limereport.arrays import Floats, ratio
from limereport.diagnose.additive import AdditiveModel
from limereport.diagnose.bench import refit
from limereport.diagnose.vicinity import Vicinity
from limereport.explain.batched import fit_runs
from limereport.explain.runs import Runs
from limereport.spaces.perturbations import TabularNeighbourhood

_PARTS = ("unexplained_dropped", "unexplained_shape", "unexplained_interactions")


def split_unexplained(
    vicinity: Vicinity, additive: AdditiveModel, interactions: TabularNeighbourhood
) -> dict[str, Any]:
    """`interactions` is the first run, with the additive model taken out of its outputs."""
    shares = np.full((len(_PARTS), len(vicinity.everyone)), np.nan)
    rows = np.flatnonzero((vicinity.judgement.faithful == 0) & vicinity.judgement.informed)
    if len(rows):
        run = replace(vicinity.measured, moments=vicinity.measured.moments[:1])
        full = vicinity.with_all_features(rows)
        as_it_is = _unexplained(fit_runs(run, vicinity.space.settings))[rows]
        with_all_features = np.minimum(_unexplained(fit_runs(run, full.settings))[rows], as_it_is)

        main_effects = additive.predict(full.values)
        at_rows = main_effects[np.arange(len(rows)), additive.position(full.rows.explained)]
        full.rows = replace(full.rows, prediction=full.rows.prediction - at_rows)
        with_any_shape = np.minimum(_unexplained(refit(full, [interactions])), with_all_features)

        parts = [as_it_is - with_all_features, with_all_features - with_any_shape, with_any_shape]
        shares[:, rows] = ratio(np.array(parts), as_it_is)
    return dict(zip(_PARTS, shares, strict=True))


def _unexplained(one_run: Runs) -> Floats:
    """Of the variance. With one run, the held-out score is on its own samples less the row."""
    assert one_run.variance is not None and one_run.heldout_score is not None
    return np.nan_to_num(one_run.variance * (1 - one_run.heldout_score[:, 0]))
