"""Served reasons that do not move the output."""

import numpy as np
import pandas as pd

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

# A tree may pass over any feature now and then. From this share of its citations, it is a habit.
_SHARE_OF_CITATIONS, _FEWEST_ROWS = 0.5, 3


def _look(analysis: Analysis) -> Observation | None:
    if (audit := analysis.audit) is None or analysis.space.kind != "table":
        return None
    served = audit.claims.reasons
    lines = pd.DataFrame({"reason": served.reason, "row": served.row, "unit": served.unit})
    lines = lines.assign(inert=audit.result == "inert")[audit.result != "minor"]
    facts, rows = [], set[int]()
    for reason, cited in lines.groupby("reason"):
        unit = cited["unit"].iloc[0]
        is_often = cited["inert"].sum() >= _FEWEST_ROWS or audit.moves.inert[:, unit].all()
        if is_often and cited["inert"].mean() >= _SHARE_OF_CITATIONS:
            is_unused = not audit.moves.reach[:, unit].any()
            figures = {"rows": cited["inert"].sum(), "cited": len(cited)}
            facts.append(Fact(kind="unused" * is_unused, columns=[reason], figures=figures))
            rows.update(cited["row"][cited["inert"]])
    facts.sort(key=lambda fact: -fact.figures["rows"])
    adverse_first = sorted(rows, key=lambda row: (-np.abs(analysis.space.rows.adverse[row]), row))
    return Observation(facts, [fact.columns[0] for fact in facts], adverse_first)


CHECK = Check("inert-reason", "error", _look, always=True)
