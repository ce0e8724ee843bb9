"""Reports each guess about the model or the data that could change a prediction."""

import numpy as np

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import Check, Observation
from limereport.encoding.prepared import Doubt, Prepared
from limereport.encoding.probing import spread_rows
from limereport.models.objectives import predicted_quantity
from limereport.models.structure import is_a, library_of
from limereport.results.summaries import Fact

# The numbers that are commonly written in place of a missing value.
_SENTINELS = (-99, -999, -9999, -99999, -999999)
# A count model's mean output may differ from the target's by this factor, as a boosted one's does
# through shrinkage alone. The difference must also exceed this many standard errors: more than
# the usual two, because counts and claims are skewed.
_COUNT_RATIO, _STANDARD_ERRORS = 1.25, 4
# Enough rows to measure the mean of an event that one row in twenty has to within 2%.
_COMPARED_ROWS = 50_000


def _look(analysis: Analysis) -> Observation:
    """List the doubts about how the data and the model were read, the most widespread first."""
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
    if ratio := _unexplained_count_ratio(prepared):
        facts.insert(0, Fact(kind="exposure", figures={"ratio": ratio}))
    return Observation(facts, dict.fromkeys(name for doubt in doubts for name in doubt.columns))


def _sentinels(analysis: Analysis) -> list[Doubt]:
    """Return a doubt for each code such as −999, which an XGBoost file may take for missing."""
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


def _unexplained_count_ratio(prepared: Prepared) -> float | None:
    """Return a count model's mean output over the target's mean, if the two are far apart.

    Such a model matches the mean of its training target, unless each row had an exposure. No
    booster's file says whether it had.
    """
    model = prepared.model
    if prepared.target is None or model.task != "regression":
        return None
    if predicted_quantity(model.estimator) != "count":
        return None
    rows = np.flatnonzero(np.isfinite(prepared.target))
    rows = rows[spread_rows(len(rows), _COMPARED_ROWS)]
    if len(rows) < 2 or (target := prepared.target[rows]).mean() <= 0:
        return None
    outputs = prepared.outputs_of(rows)[:, 0]
    ratio, errors = outputs.mean() / target.mean(), outputs - target
    is_significant = abs(errors.mean()) > _STANDARD_ERRORS * errors.std() / np.sqrt(len(rows))
    return float(ratio) if is_significant and not 1 / _COUNT_RATIO < ratio < _COUNT_RATIO else None


CHECK = Check("input-doubt", "warning", _look, needs="nothing")
