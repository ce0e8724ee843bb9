"""Main reasons that the served explanations keep leaving out."""

from collections import Counter

import numpy as np

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

# A reason that is left out for this share of the rows is a habit, and not a near tie.
_SHARE_OF_ROWS = 0.1


def _look(analysis: Analysis) -> Observation | None:
    if (audit := analysis.fairest_audit) is None:
        return None
    row, slot = np.nonzero(audit.answers.left_out)
    names = analysis.cited_name(row, slot)
    facts = [
        Fact(columns=[name], figures={"rows": rows})
        for name, rows in Counter(names).most_common()
        if rows >= _SHARE_OF_ROWS * (~audit.lacks_notice).sum()
    ]
    named = [fact.columns[0] for fact in facts]
    sizes = np.abs(audit.evidence.effects.effect[row, slot])
    order = [line for line in np.argsort(-sizes, kind="stable") if names[line] in named]
    return Observation(facts, named, dict.fromkeys(row[order]))


CHECK = Check("omitted-reason", "warning", _look, needs="table")
