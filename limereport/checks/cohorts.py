"""Do some groups of rows get worse explanations than the others?"""

import numpy as np

from limereport.arrays import Ints
from limereport.checks.case import Case, Evidence
from limereport.checks.rates import pass_rates
from limereport.render.text import clip, percent
from limereport.results.summaries import Cohort, Rate
from limereport.spaces.base import Space

CODE = "cohort-gap"
_MOST_COHORTS, _NAMED_COHORTS = 12, 3
_CLEAR_GAP = 0.10
_FALSE_ALARMS = 0.01
_CHECKS = ("stable", "close", "faithful")


def check_cohorts(case: Case[Space]) -> tuple[list[Cohort], Evidence]:
    if not case.prepared.groups:
        return [], Evidence()
    names, cohort_of_row = _cohorts(case)
    members = [np.flatnonzero(cohort_of_row == index) for index in range(len(names))]
    cohorts = [
        Cohort(name=name, rates=pass_rates(case.runs, case.judgement, case.settings, rows))
        for name, rows in zip(names, members, strict=True)
    ]
    gaps = []
    for cohort, rows in zip(cohorts, members, strict=True) if len(cohorts) > 1 else []:
        others = np.setdiff1d(np.arange(len(cohort_of_row)), rows)
        rest = pass_rates(case.runs, case.judgement, case.settings, others)
        for check in _CHECKS:
            own, theirs = getattr(cohort.rates, check), getattr(rest, check)
            if own and theirs and _clearly_lower(own, theirs, len(cohorts) * len(_CHECKS)):
                gaps.append((theirs.share - own.share, check, cohort.name))
    if not gaps:
        return cohorts, Evidence.of_finding(CODE)
    _, worst, _ = max(gaps)
    lower = [name for _, check, name in sorted(gaps, reverse=True) if check == worst]
    is_lower = np.isin(cohort_of_row, [names.index(name) for name in lower])
    passes = case.judgement.outcomes[worst]
    shares = [percent(float(np.nanmean(passes[rows]))) for rows in (is_lower, ~is_lower)]
    named = " or ".join(f"“{clip(name, 40)}”" for name in lower[:_NAMED_COHORTS])
    more = ", among others," if lower[_NAMED_COHORTS:] else ""
    message = (
        f"Rows where {case.settings.group} is {named}{more} get worse explanations: "
        f"{shares[0]} are {worst}, against {shares[1]} of the rest."
    )
    return cohorts, Evidence.of_finding(CODE, message)


def _clearly_lower(own: Rate, rest: Rate, comparisons: int) -> bool:
    """By a margin that matters, beyond the runs' noise, and allowing for the number of looks."""
    from scipy.stats import fisher_exact

    counts = [[rate.passed, rate.checked - rate.passed] for rate in (own, rest)]
    return bool(
        rest.share - own.share >= _CLEAR_GAP
        and own.high < rest.low
        and fisher_exact(counts, alternative="less").pvalue < _FALSE_ALARMS / comparisons
    )


def _cohorts(case: Case[Space]) -> tuple[list[str], Ints]:
    """The largest first. The smallest are merged where there are too many to read."""
    values = case.prepared.groups[case.settings.groups[0]][case.space.rows.numbers].astype(str)
    distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    names: list[str] = distinct[order].tolist()
    if case.settings.group in case.settings.redact or case.settings.redact_values:
        names = [f"cohort {number}" for number in range(1, len(names) + 1)]
    if len(names) > _MOST_COHORTS:
        names[_MOST_COHORTS - 1 :] = [f"{len(names) - _MOST_COHORTS + 1} smaller groups"]
    return names, np.minimum(np.argsort(order)[position], _MOST_COHORTS - 1)
