"""Values that the model usually treats as favourable, and that count against an adverse row."""

from collections import Counter

import numpy as np

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact


def _look(analysis: Analysis) -> Observation | None:
    if not analysis.settings.adverse or analysis.discredited:
        return None
    reasons, counted = analysis.reasons, analysis.headline_rows
    unexpected = reasons.unexpected & counted[:, None]
    rows = np.flatnonzero(unexpected.any(axis=1))
    totals = {"affected": len(rows), "adverse": counted.sum()}
    facts = [
        Fact(columns=[feature], figures={"rows": count} | totals)
        for feature, count in Counter(reasons.feature[unexpected]).most_common()
    ]
    by_rank = rows[np.argsort(unexpected[rows].argmax(axis=1), kind="stable")]
    return Observation(facts, [fact.columns[0] for fact in facts], by_rank)


CHECK = Check("unexpected-reason", "warning", _look, needs="table")
