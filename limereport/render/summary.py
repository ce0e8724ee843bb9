"""Page one: the conclusion, what may be quoted, and what to do next."""

from dataclasses import dataclass

import numpy as np

from limereport.render.text import count, percent, series
from limereport.results.results import Results
from limereport.results.summaries import Rate

# Where the words "yes", "most" and "hardly" begin.
_NEARLY_ALL, _MOST, _FEW = 0.9, 0.5, 0.1
DATASET_WIDE = 0.95
_MOST_STEPS = 3
_ROOM_FOR_FINDINGS = 340  # characters


@dataclass(frozen=True)
class Tier:
    """The rows of which the same may be quoted."""

    status: str
    name: str
    rows: int
    share: float
    advice: str


@dataclass(frozen=True)
class CheckLine:
    name: str
    question: str
    criterion: str
    rate: Rate | None


@dataclass(frozen=True)
class Step:
    text: str
    command: str = ""


@dataclass(frozen=True)
class Summary:
    headline: str
    conclusion: str
    tiers: list[Tier]
    checks: list[CheckLine]
    steps: list[Step]
    spelled_out: int  # how many of the findings page one has room for


def build_summary(results: Results) -> Summary:
    tiers = _tiers(results)
    lengths = np.array([len(finding.message) for finding in results.findings])
    return Summary(
        headline=_headline(results, tiers[0].share, results.rates.quotable.share),
        conclusion=_conclusion(results),
        tiers=tiers,
        checks=_checks(results),
        steps=_steps(results)[:_MOST_STEPS],
        spelled_out=max(1, int((lengths.cumsum() <= _ROOM_FOR_FINDINGS).sum())),
    )


def _tiers(results: Results) -> list[Tier]:
    table, total = results.weight_table, len(results.row_table.row)
    sized = len(np.unique(table.row[table.status == "size"]))
    quotable = results.rates.quotable.passed
    noun = results.subject.wording.component
    tiers = [
        (
            "size",
            "Direction and size",
            sized,
            f"Say which way a {noun} moves the output, and how far.",
        ),
        (
            "direction",
            "Direction only",
            quotable - sized,
            "Say which way. Do not quote the numbers.",
        ),
        ("none", "Nothing", total - quotable, "Do not use LIME to explain these rows."),
    ]
    return [Tier(status, name, rows, rows / total, advice) for status, name, rows, advice in tiers]


def _headline(results: Results, sized: float, quotable: float) -> str:
    if results.rates.stable is None:
        return "There is nothing to explain: the model does not vary around these rows."
    if results.discredited:
        return "No. LIME is not seeing the model that real rows meet."

    def rows(share: float) -> str:
        return "every row" if share == 1 else f"{percent(share)} of rows"

    if sized >= _MOST:
        lead = "Yes" if sized >= _NEARLY_ALL else "Mostly"
        return f"{lead}. Directions and sizes may be quoted for {rows(sized)}."
    if not quotable:
        return "No. With these settings, no LIME weight may be quoted."
    lead = "In part" if quotable >= _MOST else "Mostly not" if quotable >= _FEW else "Hardly ever"
    sizes = percent(sized) if sized else "none"
    return f"{lead}. Directions may be quoted for {rows(quotable)}, and sizes for {sizes}."


def _conclusion(results: Results) -> str:
    rates = results.rates
    if rates.stable is None:
        return "Check that the data holds the inputs that the model uses."
    claims = {
        "repeat from run to run": rates.stable,
        "match the model at the row": rates.close,
        "describe the model around it": rates.faithful,
    }
    known = [(claim, rate.passed / rates.stable.checked) for claim, rate in claims.items() if rate]
    parts = [
        f"{claim} for {percent(share) if share else 'none'}{'' if index else ' of the rows'}"
        for index, (claim, share) in enumerate(known)
    ]
    sentences = [f"The explanations {series(parts)}."]
    if results.discredited:
        sentences.append("But they describe the model on altered copies only: see the findings.")
    elif rates.faithful and rates.faithful.share < _MOST:
        sentences.append("That judges the explanations, not the model.")
    if results.rule_share is not None and results.rule_share > DATASET_WIDE:
        sentences.append("The weights are dataset-wide averages, not particular to a row.")
    if (pick := results.pick) and not results.discredited:
        rows = count(len(pick.rows), "picked row")
        sentences.append(f"Reading {rows} shows {percent(pick.coverage)} of what LIME finds.")
    if (comparison := results.comparison) and not results.discredited:
        share, noun = percent(comparison.share("agrees")), results.subject.wording.component
        idle = comparison.share("undecided")
        rest = f"; for {percent(idle)}, neither finds an effect" if idle >= _FEW else ""
        sentences.append(f"SHAP, a second method, agrees on {share} of the top {noun}s{rest}.")
    return " ".join(sentences)


def _checks(results: Results) -> list[CheckLine]:
    limits, rates = results.settings, results.rates
    reversal = ", no decision reversed" if results.subject.task == "binary" else ""
    return [
        CheckLine(
            "Stable",
            "Do repeated runs give the same explanation?",
            f"top-{limits.top_k} overlap ≥ {limits.min_jaccard:g}, signs agree in "
            f"{limits.min_sign_consistency:.0%} of runs",
            rates.stable,
        ),
        CheckLine(
            "Close",
            "Does it match the model’s output for the row?",
            f"gap ≤ {limits.max_gap:g} standard deviations{reversal}",
            rates.close,
        ),
        CheckLine(
            "Faithful",
            "Does it describe the model around the row?",
            f"R² ≥ {limits.min_fidelity:g}"
            + (", on fresh samples too" if limits.engine == "batched" else ""),
            rates.faithful,
        ),
    ]


def _steps(results: Results) -> list[Step]:
    if results.discredited:
        return [
            Step("Quote no LIME or SHAP explanation of this model: both rest on altered rows."),
            Step("Ask the model’s authors why it treats altered rows differently."),
        ]
    steps = []
    if results.rates.stable and results.rates.reliable.share < _NEARLY_ALL:
        steps += _tested_step(results) if results.diagnosis else _untested_steps(results)
    if results.rates.quotable.passed:
        steps.append(
            Step(
                "Before quoting a weight, look up its status in weights.csv, and leave it out if "
                "another column says “opposite”. Verdicts are in rows.csv."
            )
        )
    if results.featured_rows and len(results.findings) < 2:
        rows = f"row{'s' * (len(results.featured_rows) > 1)} {series(results.featured_rows, 6)}"
        steps.append(Step(f"To get to know the model, read the cards: {rows}."))
    return steps


def _tested_step(results: Results) -> list[Step]:
    diagnosis = results.diagnosis
    assert diagnosis is not None
    best, tried = diagnosis.recommended, len(diagnosis.remedies) - 1
    if best is None:
        has_all = results.comparison and results.comparison.rows == len(results.row_table.row)
        shap = "" if has_all else " (--shap-rows all gives it for every row)"
        return [
            Step(
                f"None of the {tried} other settings tried held up as clearly better. Where "
                f"LIME may not be quoted, quote SHAP against its baseline instead{shap}."
            )
        ]
    return [Step(rerun_advice(results), diagnosis.recommended_command or "")]


def rerun_advice(results: Results) -> str:
    """What the recommended settings gave in their trial, beside this report's own figures."""
    best = results.diagnosis.recommended if results.diagnosis else None
    if best is None:
        return ""
    changes = [
        f"{percent(after.share)} {what} (now {percent(before.share)})"
        for what, before, after in (
            ("were reliable", results.rates.reliable, best.rates.reliable),
            ("had a direction to quote", results.rates.quotable, best.rates.quotable),
        )
        if before.passed or after.passed
    ]
    rows = count(best.rates.reliable.checked, "row")
    cost = ", which calls the model afresh for every row" if best.changes.get("around_row") else ""
    return f"Rerun with {best.name}{cost}. In a trial on {rows}, {series(changes)}."


def _untested_steps(results: Results) -> list[Step]:
    rates, settings = results.rates, results.settings
    table = results.weight_table
    if table.main.any() and table.supported[table.main].mean() < _MOST:
        return [Step("The kernel leaves the altered rows little weight. Raise --kernel-width.")]
    steps = []
    if rates.stable and rates.stable.share < _NEARLY_ALL:
        steps.append(Step(f"For the unstable rows, try --samples {4 * settings.samples}."))
    if any(rate and rate.share < _NEARLY_ALL for rate in (rates.close, rates.faithful)):
        change = results.subject.wording.closer_fit
        steps.append(Step(f"For a closer fit, try {change}. Failing that, quote SHAP."))
    return steps
