"""Adverse rows that were given no reason: their notice is blank, or the log lacks them."""

import numpy as np

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.results.summaries import Fact


def _look(analysis: Analysis) -> Observation | None:
    """Count over all the rows that the log should cover, whichever of them were analysed."""
    if (audit := analysis.audit) is None or (notices := audit.claims.notices) is None:
        return None
    if not len(notices.missing):
        return NOTHING
    blank = notices.is_blank.sum()
    figures = {"blank": blank, "absent": len(notices.missing) - blank, "due": notices.due}
    return Observation([Fact(figures=figures)], rows=np.flatnonzero(audit.lacks_notice))


CHECK = Check("missing-notice", "error", _look, needs="nothing")
