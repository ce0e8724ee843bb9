"""A --group column, such as marital status, that would appear on a notice."""

import numpy as np

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import Check, Observation
from limereport.reasons.tables import describe_groups, notices_citing
from limereport.results.summaries import Fact


def _look(analysis: Analysis) -> Observation | None:
    settings, space = analysis.settings, analysis.space
    if not (settings.adverse and settings.group) or analysis.discredited:
        return None
    groups = describe_groups(analysis.finder.baselines.groups, list(space.inputs))
    counted = analysis.headline_rows
    citing = {c: notices_citing(c, analysis.reasons, groups) & counted for c in settings.group}
    facts = [
        Fact(columns=[column], figures={"rows": rows.sum(), "adverse": counted.sum()})
        for column, rows in citing.items()
        if rows.any()
    ]
    rows = np.flatnonzero(np.any(list(citing.values()), axis=0))
    return Observation(facts, [fact.columns[0] for fact in facts], rows)


CHECK = Check("group-as-reason", "warning", _look, needs="table")
