"""Holds stored results to the limits that a team has set."""

from limereport.errors import LimeReportError
from limereport.render.text import score
from limereport.results.results import Results
from limereport.results.summaries import Rates
from limereport.settings import Gates, flag
from limereport.verify.outcome import Outcome

# Full coverage is a sum of shares, and can land just short of 1.
_ROUNDING = 1e-12
_TURN_SHAP_ON = "Run `report` with --shap-rows above 0"


def apply_gates(results: Results, gates: Gates) -> list[Outcome]:
    """An outcome for each gate that is set. One that the results cannot answer fails."""
    figures = _figures(results)
    limits = [(name, limit) for name, limit in gates if name != "fail_on" and limit is not None]
    outcomes = [_limit(name, figures[name], limit) for name, limit in limits]
    outcomes += [_finding(results, code) for code in dict.fromkeys(gates.fail_on)]
    for finding in results.findings if outcomes else ():
        if finding.severity == "error" and finding.code not in gates.fail_on:
            harm = "so no weight may be quoted" if finding.discredits else "as an error"
            text = f"it was raised, {harm}, but no gate asks about it"
            outcomes.append(Outcome(f"fail-on {finding.code}", "skip", text))
    return outcomes


def _figures(results: Results) -> dict[str, float | str]:
    """For each limit, the figure that it applies to, or why there is none."""
    rates, pick, comparison = results.rates, results.pick, results.comparison
    return {
        "min_stable": rates.stable.share if rates.stable else "the model varies around no row",
        "min_reliable": rates.reliable.share,
        "min_with_reasons": _share_with_reasons(results, rates),
        "min_adverse_with_reasons": _adverse_share_with_reasons(results),
        "min_coverage": pick.coverage if pick else "these results have no pick",
        "max_disagreement": comparison.disagreement
        if comparison
        else f"these results have no SHAP comparison. {_TURN_SHAP_ON}",
    }


def _share_with_reasons(results: Results, rates: Rates) -> float | str:
    if results.discredited:
        return "a finding rules out every reason"
    if rates.reasoned:
        return rates.reasoned.share
    is_current = results.provenance.first_format == results.format_version
    return f"no reason was tested. {_TURN_SHAP_ON if is_current else 'Run `report` again'}"


def _adverse_share_with_reasons(results: Results) -> float | str:
    decision = results.decision
    if decision is None or decision.adverse is None:
        return "these results have no adverse side. Run `report` with --adverse"
    rates = next((own.rates for own in decision.sides if own.side == decision.adverse), None)
    return _share_with_reasons(results, rates) if rates else "no analysed row is adverse"


def _limit(name: str, figure: float | str, limit: float) -> Outcome:
    label = flag(name).removeprefix("--")
    if isinstance(figure, str):
        return Outcome.of(label, False, f"not measured: {figure}.")
    if name.startswith("min_"):
        edge = limit - _ROUNDING
        passed, words = figure >= edge, ("at least", "below")
    else:
        edge = limit + _ROUNDING
        passed, words = figure <= edge, ("at most", "above")
    return Outcome.of(label, passed, f"{score(figure, edge)} is {words[not passed]} {limit:g}")


def _finding(results: Results, code: str) -> Outcome:
    label = f"fail-on {code}"
    for finding in results.findings:
        if finding.code == code:
            return Outcome.of(label, False, finding.message)
    if code in results.findings_checked:
        return Outcome.of(label, True, "not raised")
    # Only now, since the findings' modules load the libraries of an analysis.
    from limereport.diagnose.findings import CHECKS

    if code not in CHECKS:
        raise LimeReportError(
            f"--fail-on {code!r} is not a finding. Choose from: {', '.join(CHECKS)}."
        )
    remedy = "Remove this gate, or give `report` the input that it needs"
    if results.settings.quick:
        remedy = "Run `report` without --quick, or remove this gate"
    return Outcome.of(label, False, f"not looked for in this analysis. {remedy}.")
