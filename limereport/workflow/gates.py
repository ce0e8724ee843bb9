"""Compares stored results with the limits that a team has set."""

from limereport.errors import LimeReportError
from limereport.options.settings import Gates, flag
from limereport.render.text import score
from limereport.results.results import Results
from limereport.results.summaries import Rate, Rates
from limereport.verify.outcome import Outcome

# Full coverage is a sum of shares, and can land just short of 1.
_ROUNDING = 1e-12
_TURN_SHAP_ON = "Run `report` with --shap-rows above 0"


def apply_gates(results: Results, gates: Gates) -> list[Outcome]:
    """Return an outcome for each gate that is set. One that the results cannot answer fails."""
    figures = _figures(results)
    limits = [(name, limit) for name, limit in gates if name != "fail_on" and limit is not None]
    outcomes = [_limit(name, figures[name], limit) for name, limit in limits]
    outcomes += [_finding(results, code) for code in dict.fromkeys(gates.fail_on)]
    for finding in results.findings if outcomes else ():
        if finding.severity == "error" and finding.code not in gates.fail_on:
            harm = "so no explanation can be trusted" if finding.discredits else "as an error"
            text = f"it was raised, {harm}, but no gate asks about it"
            outcomes.append(Outcome(f"fail-on {finding.code}", "skip", text))
    return outcomes


def _figures(results: Results) -> dict[str, float | str]:
    """Return, for each limit, the figure that it applies to, or why there is none."""
    rates, pick, comparison = results.rates, results.pick, results.comparison
    adverse, served = _adverse_rates(results), results.served
    is_one_run = served is not None and served.runs == 1
    return {
        "min_stable": _share(
            rates.stable,
            "one run says nothing of stability" if is_one_run else "the model varies around no row",
        ),
        "min_reliable": _share(
            rates.reliable,
            "the audited explanations lack several runs, a score or a local prediction",
        ),
        "min_with_reasons": _share_with_reasons(results, rates),
        "min_adverse_with_reasons": _share_with_reasons(results, adverse),
        "min_upheld": _share_upheld(results, rates, served.available_rows if served else 0),
        "min_adverse_upheld": _share_upheld(results, adverse, served.notices_due if served else 0),
        "min_coverage": pick.coverage if pick else "these results have no pick",
        "max_disagreement": comparison.disagreement
        if comparison
        else "these results have no SHAP comparison" + f". {_TURN_SHAP_ON}" * (not served),
    }


def _share(rate: Rate | None, why_not: str) -> float | str:
    return rate.share if rate else why_not


def _adverse_rates(results: Results) -> Rates | str:
    decision = results.decision
    if decision is None or decision.adverse is None:
        return "these results have no adverse side. Run `report` with --adverse"
    rates = next((item.rates for item in decision.sides if item.side == decision.adverse), None)
    return rates or "no analysed row is adverse"


def _share_with_reasons(results: Results, rates: Rates | str) -> float | str:
    if isinstance(rates, str):
        return rates
    if results.discredited:
        return "a finding rules out every reason"
    return _share(rates.reasoned, "no reason was tested. Run `report` again")


def _share_upheld(results: Results, rates: Rates | str, rows: int | None) -> float | str:
    """Return the sample's share that holds, or less if more of all these `rows` lack a notice."""
    if results.served and results.served.form == "ranks" and not results.settings.adverse:
        return "ranked reasons state no direction. Run `report` with --adverse"
    if isinstance(rates, str):
        return rates
    if rates.upheld and rows and results.missing_notice_table:
        return min(rates.upheld.share, 1 - len(results.missing_notice_table.row) / rows)
    return _share(rates.upheld, "the reasons were not tested. Run `report` again")


def _limit(name: str, figure: float | str, limit: float) -> Outcome:
    """Compare a figure with its limit. A text in its place says why it was not measured."""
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
    """Pass only if the finding was looked for and not raised."""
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
