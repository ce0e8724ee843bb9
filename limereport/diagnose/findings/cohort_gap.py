"""Groups of rows that get worse explanations than other rows with like outputs."""

from limereport.analysis import Analysis
from limereport.checks.cohorts import output_strata, stratified_difference
from limereport.checks.rates import clearly_lower
from limereport.common.arrays import Floats
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

# The probability of a false alarm in one report, which is shared among its comparisons.
_FALSE_ALARMS = 0.05
# At like outputs, a smaller gap in a pass rate is not worth a warning however many rows show it.
_SMALLEST_GAP = 0.05


def _compared_rates(analysis: Analysis) -> dict[str, Floats]:
    """Return the rates that are tested, each as 1, 0 or NaN for every analysed row.

    Each is a field of `Rates` and a column of the report's table by group, so that the finding's
    figures can be read there. The finding's template has words for each.
    """
    answers = analysis.answers.by_question
    return {name: answers[name] for name in ("main_reason", "real_reasons", "upheld")}


def _look(analysis: Analysis) -> Observation | None:
    if not analysis.cohorts:
        return None
    outcomes = _compared_rates(analysis)
    comparisons = len(outcomes) * sum(len(set(names)) for names in analysis.cohorts.values())
    facts = (_worst_gap(analysis, column, outcomes, comparisons) for column in analysis.cohorts)
    return Observation(list(filter(None, facts)))


def _worst_gap(
    analysis: Analysis, column: str, outcomes: dict[str, Floats], comparisons: int
) -> Fact | None:
    """Find the group that lags most, both in the table and at like outputs."""
    cohort, sampled, rows = analysis.cohorts[column], analysis.choice.sampled, analysis.space.rows
    strata = output_strata(rows.prediction[sampled], rows.explained[sampled])
    rates = {name: analysis.rates(sampled & (cohort == name)) for name in set(cohort[sampled])}
    gaps = []
    for name in rates:
        members, others = cohort[sampled] == name, analysis.rates(sampled & (cohort != name))
        for outcome, passed in outcomes.items() if others else ():
            gap, p_value = stratified_difference(passed[sampled], members, strata)
            is_clear = gap <= -_SMALLEST_GAP and p_value < _FALSE_ALARMS / comparisons
            lower, higher = getattr(rates[name], outcome), getattr(others, outcome)
            if is_clear and clearly_lower(lower, higher, comparisons):
                gaps.append((gap, outcome, name))
    if not gaps:
        return None
    _, outcome, name = min(gaps)
    # The table has no line for "the other rows", so the largest group that does better is named.
    lines = {other: rate for other in sorted(rates) if (rate := getattr(rates[other], outcome))}
    compared = max(
        (other for other in lines if other != name),
        key=lambda other: (lines[other].share > lines[name].high, lines[other].checked),
    )
    figures = {"lower": lines[name].share, "higher": lines[compared].share}
    return Fact(kind=outcome, columns=[column], values=[name, compared], figures=figures)


CHECK = Check("cohort-gap", "warning", _look, needs="nothing")
