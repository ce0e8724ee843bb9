"""Served reasons that were measured against another usual baseline, or on another scale."""

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.results.summaries import Fact


def _look(analysis: Analysis) -> Observation | None:
    if analysis.audit is None:
        return None
    if analysis.fitting_baseline is None:
        return NOTHING
    options, fitting = analysis.fitting_baseline
    figures = {name: fitting.pass_share(name) for name in ("upheld", "right_sizes")}
    return Observation([Fact(kind=options, figures=figures)])


CHECK = Check("other-baseline", "warning", _look, needs="nothing")
