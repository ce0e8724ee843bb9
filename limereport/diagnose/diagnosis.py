"""Runs the diagnoses that suit the kind of data."""

from dataclasses import dataclass

from limereport.analysis import Analysis
from limereport.diagnose import remedies
from limereport.diagnose.causes import RowCauses, find_causes
from limereport.diagnose.disagreement_causes import DisagreementCauses, explain_disagreements
from limereport.diagnose.methods import compare_methods
from limereport.diagnose.segmentation import Recut, try_other_regions
from limereport.diagnose.similar_rows import Neighbours, compare_similar_rows
from limereport.explain.explainers import Explainer
from limereport.results.summaries import Diagnosis, MethodComparison
from limereport.spaces.image import ImageSpace
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers


@dataclass(frozen=True)
class Diagnosed:
    """The fields of each part are further columns of the stored tables."""

    of_rows: tuple[RowCauses | Neighbours | Recut, ...] = ()
    of_weights: tuple[DisagreementCauses, ...] = ()
    summary: Diagnosis | None = None
    methods: MethodComparison | None = None


def diagnose(analysis: Analysis, workers: Workers) -> Diagnosed:
    """A table's diagnoses redraw features from training data. Other data has none to draw from."""
    space = analysis.space
    methods = None if analysis.settings.quick else compare_methods(analysis, workers)
    if not _applies(analysis.explainer) or set(analysis.judgement.verdict) == {"no_signal"}:
        return Diagnosed(methods=methods)
    if isinstance(space, ImageSpace):
        return Diagnosed((try_other_regions(space, analysis.runs, workers),), methods=methods)
    causes, unselected = find_causes(analysis, workers)
    disagreements = explain_disagreements(analysis, unselected)
    if not analysis.settings.rows:
        # Rates over a few rows that were chosen by hand cannot carry a recommendation.
        return Diagnosed((causes,), (disagreements,), methods=methods)
    neighbours, pairs = compare_similar_rows(analysis, workers)
    tried, best, held = remedies.try_remedies(analysis, workers)
    summary = Diagnosis(
        remedies=tried,
        recommended=best if held else None,
        recommended_command=analysis.command(**best.changes) if best and held else None,
        similar_pairs=pairs,
        unconfirmed=None if held else best,
    )
    return Diagnosed((causes, neighbours), (disagreements,), summary, methods)


def model_calls(explainer: Explainer) -> int:
    """About how many inputs the diagnoses score."""
    space = explainer.space
    if not _applies(explainer):
        return 0
    if isinstance(space, TabularSpace):
        return remedies.model_calls(space) if space.settings.rows else 0
    return len(space.rows) * space.settings.samples


def _applies(explainer: Explainer) -> bool:
    return (
        explainer.tunable and not explainer.space.settings.quick and explainer.space.kind != "text"
    )
