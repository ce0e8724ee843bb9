"""Runs the diagnoses that suit the kind of data."""

from dataclasses import dataclass

import numpy as np

from limereport.analysis import Analysis
from limereport.common.arrays import Floats
from limereport.diagnose import remedies
from limereport.diagnose.causes import RowCauses, find_causes
from limereport.diagnose.disagreement_causes import DisagreementCauses, explain_disagreements
from limereport.diagnose.groups import GroupComparison, compare_groups
from limereport.diagnose.lime_call import lime_call
from limereport.diagnose.notices import write_notices
from limereport.diagnose.segmentation import Recut, try_other_regions
from limereport.diagnose.similar_rows import Neighbours, compare_similar_rows
from limereport.execution.workers import Workers
from limereport.explain.explainers import Explainer
from limereport.explain.shapley import joint_effects
from limereport.results.reasons import NoticeTable
from limereport.results.remedies import Diagnosis
from limereport.spaces.image import ImageSpace
from limereport.spaces.predictions import Predictions
from limereport.spaces.tabular import TabularSpace


@dataclass(frozen=True)
class Causes:
    """Why LIME fails. The fields of each part are further columns of the stored tables."""

    of_rows: tuple[RowCauses | Neighbours | Recut, ...] = ()
    of_weights: tuple[DisagreementCauses, ...] = ()
    summary: Diagnosis | None = None


@dataclass(frozen=True)
class Diagnosed:
    """All that still needs the model once the rows are judged."""

    causes: Causes
    groups: GroupComparison
    notices: NoticeTable | None
    joint_effect: Floats  # (rows,): of replacing all that acts together; NaN where nothing does


def diagnose(analysis: Analysis, predictions: Predictions | None, workers: Workers) -> Diagnosed:
    """Find causes and remedies, compare groups, and write the notices."""
    rows = np.flatnonzero(analysis.joint.any(axis=1))
    together = joint_effects(analysis.space, rows, analysis.joint[rows])
    return Diagnosed(
        causes=_find_causes(analysis, workers),
        groups=compare_groups(analysis, predictions),
        notices=write_notices(analysis, predictions, workers),
        joint_effect=analysis.over_all_rows(together, np.nan, rows),
    )


def _find_causes(analysis: Analysis, workers: Workers) -> Causes:
    """Find why rows failed and what would help. For pictures, only other regions are tried."""
    space = analysis.space
    if not _applies(analysis.explainer) or set(analysis.judgement.verdict) == {"no_signal"}:
        return Causes()
    if isinstance(space, ImageSpace):
        return Causes((try_other_regions(space, analysis.runs, workers),))
    causes, unselected = find_causes(analysis, workers)
    disagreements = explain_disagreements(analysis, unselected)
    if not analysis.settings.rows:
        # Rates over a few rows that were chosen by hand cannot carry a recommendation.
        return Causes((causes,), (disagreements,))
    neighbours = compare_similar_rows(analysis, workers)
    search = remedies.seek_remedies(analysis, causes, workers)
    best, retried = search.recommended, search.retried
    summary = Diagnosis(
        remedies=[trial.as_remedy() for trial in search.screened],
        baseline=search.baseline.as_remedy(),
        recommended=best and best.as_remedy(),
        unconfirmed=retried.as_remedy() if retried and not best else None,
        recommended_command=best and analysis.command(**best.changes),
        recommended_call=best and lime_call(analysis, best.changes),
    )
    return Causes((causes, neighbours), (disagreements,), summary)


def model_calls(explainer: Explainer) -> int:
    """Return about how many inputs the diagnoses score."""
    space = explainer.space
    if not _applies(explainer):
        return 0
    if isinstance(space, TabularSpace):
        return remedies.model_calls(space.settings) if space.settings.rows else 0
    return len(space.rows) * space.settings.samples


def _applies(explainer: Explainer) -> bool:
    return (
        explainer.tunable and not explainer.space.settings.quick and explainer.space.kind != "text"
    )
