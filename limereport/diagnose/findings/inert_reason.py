"""Served reasons that do not move the output."""

import numpy as np
import pandas as pd

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

# A tree may pass over any feature now and then. From this share of its citations, it is a habit.
_SHARE_OF_CITATIONS, _FEWEST_ROWS = 0.5, 3


def _look(analysis: Analysis) -> Observation | None:
    """Find the served reasons that have no effect for most of the rows that cite them."""
    if (audit := analysis.fairest_audit) is None:
        return None
    served, result, evidence = audit.claims.reasons, audit.answers.result, audit.evidence
    lines = pd.DataFrame({"reason": served.reason, "row": served.row, "slot": served.slot})
    lines = lines.assign(inert=result == "inert")[result != "minor"]
    # The slot -1 stands for what the model does not read.
    always_inert, unused = (
        np.append(a.all(axis=0), True) for a in (evidence.inert, evidence.unused)
    )
    facts, rows = [], set[int]()
    for reason, cited in lines.groupby("reason"):
        is_often = cited["inert"].sum() >= _FEWEST_ROWS or always_inert[cited["slot"]].all()
        if is_often and cited["inert"].mean() >= _SHARE_OF_CITATIONS:
            kind = "unused" if unused[cited["slot"]].all() else ""
            figures = {"rows": cited["inert"].sum(), "cited": len(cited)}
            facts.append(Fact(kind=kind, columns=[reason], figures=figures))
            rows.update(cited["row"][cited["inert"]])
    facts.sort(key=lambda fact: -fact.figures["rows"])
    adverse_first = sorted(rows, key=lambda row: (-np.abs(analysis.space.rows.adverse[row]), row))
    return Observation(facts, [fact.columns[0] for fact in facts], adverse_first)


CHECK = Check("inert-reason", "error", _look, needs="table")
