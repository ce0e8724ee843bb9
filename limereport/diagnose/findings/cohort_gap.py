"""Groups of rows that get worse explanations than the others."""

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.rates import clearly_lower
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact
from limereport.results.tables import CHECKS


def _look(analysis: Analysis) -> Observation | None:
    if not analysis.cohorts:
        return None
    looks = len(CHECKS) * sum(len(set(names)) for names in analysis.cohorts.values())
    facts = (_worst_gap(analysis, column, looks) for column in analysis.cohorts)
    return Observation(list(filter(None, facts)))


def _worst_gap(analysis: Analysis, column: str, looks: int) -> Fact | None:
    cohort_of_row, sampled, gaps = analysis.cohorts[column], analysis.choice.sampled, []
    for name in set(cohort_of_row):
        among = cohort_of_row == name
        own, rest = analysis.rates(among & sampled), analysis.rates(~among & sampled)
        for check in CHECKS if own and rest else ():
            lower, higher = getattr(own, check), getattr(rest, check)
            if clearly_lower(lower, higher, looks):
                gaps.append((higher.share - lower.share, check, name))
    if not gaps:
        return None
    _, worst, _ = max(gaps)
    names = [name for _, check, name in sorted(gaps, reverse=True) if check == worst]
    among, passes = np.isin(cohort_of_row, names), analysis.judgement.outcomes[worst]
    figures = {
        "own": np.nanmean(passes[among & sampled]),
        "rest": np.nanmean(passes[~among & sampled]),
    }
    return Fact(kind=worst, columns=[column], values=names, figures=figures)


CHECK = Check("cohort-gap", "warning", _look, always=True)
