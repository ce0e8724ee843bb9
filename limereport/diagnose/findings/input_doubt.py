"""Reports each guess about the model or the data that could change a prediction."""

import numpy as np

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import Check, Observation
from limereport.encoding.prepared import Doubt
from limereport.models.structure import is_a, library_of
from limereport.results.summaries import Fact

_SENTINELS = (-99, -999, -9999, -99999, -999999)


def _look(analysis: Analysis) -> Observation:
    prepared = analysis.prepared
    doubts = [*prepared.doubts, *_sentinels(analysis), *map(Doubt, prepared.model.doubts)]
    # A doubt without a count touches every row.
    doubts.sort(key=lambda doubt: -(doubt.rows or len(prepared.data)))
    facts = [
        Fact(
            kind=doubt.kind,
            columns=list(doubt.columns),
            values=list(doubt.values),
            figures={"rows": doubt.rows} if doubt.rows else {},
        )
        for doubt in doubts
    ]
    facts = [fact.model_copy(update={"values": fact.common_values}) for fact in facts]
    return Observation(facts, dict.fromkeys(name for doubt in doubts for name in doubt.columns))


def _sentinels(analysis: Analysis) -> list[Doubt]:
    """XGBoost's files do not say whether a number such as −999 stood for a gap in training."""
    prepared, model = analysis.prepared, analysis.prepared.model.estimator
    is_booster = library_of(model) == "xgboost" and is_a(model, "Booster")
    if not is_booster or analysis.settings.missing is not None:
        return []
    doubts = []
    for feature, column in zip(prepared.features, prepared.data.T, strict=True):
        lowest = np.fmin.reduce(column)
        if lowest in _SENTINELS and (rows := int(np.sum(column == lowest))) > 1:
            doubts.append(Doubt("sentinel", (feature.name,), rows, (feature.show(lowest),)))
    return doubts


CHECK = Check("input-doubt", "warning", _look, always=True)
