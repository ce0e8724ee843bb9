"""Puts the results together in full, and then redacts them in one step."""

import numpy as np

from limereport.analysis import Analysis
from limereport.assembly import breakdowns, provenance, tabulate
from limereport.assembly.comparison import summarise_comparison
from limereport.assembly.drivers import rank_drivers
from limereport.assembly.pick import summarise_pick
from limereport.assembly.predictions import prediction_table
from limereport.assembly.profile import profile_data
from limereport.assembly.served import missing_notice_table, served_reason_table, summarise_served
from limereport.checks.pick import choose_shown
from limereport.diagnose.diagnosis import Diagnosed
from limereport.options.settings import Redaction
from limereport.reasons.tables import describe_groups
from limereport.render.findings import with_messages
from limereport.results.pictures import Picture
from limereport.results.redaction import redact
from limereport.results.results import Results
from limereport.results.subject import Label, StoredSettings
from limereport.results.summaries import Finding
from limereport.spaces.predictions import Predictions

# Rows that keep their passage or thumbnails, beside those that the report shows.
_MOST_PICTURES = {"table": 0, "text": 200, "image": 40}


def assemble(
    analysis: Analysis,
    predictions: Predictions | None,
    findings: dict[str, Finding | None],
    diagnosed: Diagnosed,
    labels: list[Label],
    date: str,
) -> Results:
    """Turn an analysis's arrays into the results that are stored, and redact them."""
    space, settings, sampled = analysis.space, analysis.settings, analysis.choice.sampled
    shown = choose_shown(analysis.explainer, analysis.judgement, sampled)
    comparison, decision = summarise_comparison(analysis), breakdowns.by_side(analysis, predictions)
    served = summarise_served(analysis)
    named = [
        *(served.example_rows if served else []),
        *(comparison.worst_rows if comparison else []),
        *(decision.example_rows if decision else []),
    ]
    with_cards = [*shown.rows, *np.searchsorted(space.rows.numbers, named)]
    weights = tabulate.weight_table(analysis, diagnosed)
    results = Results(
        findings=list(filter(None, findings.values())),
        findings_checked=list(findings),
        subject=provenance.describe_subject(analysis),
        settings=StoredSettings(**settings.model_dump(mode="json") | dict(Redaction())),
        provenance=provenance.trace(analysis, date),
        dictionary=labels,
        profile=predictions and profile_data(analysis.prepared, predictions),
        rates=analysis.rates(sampled),
        mistakes=breakdowns.commonest_mistakes(analysis),
        reason_groups=describe_groups(analysis.finder.baselines.groups, list(space.inputs)),
        served=served,
        decision=decision,
        bands=breakdowns.by_band(analysis),
        drivers=rank_drivers(analysis),
        pick=summarise_pick(analysis, shown),
        comparison=comparison,
        diagnosis=diagnosed.causes.summary,
        cohorts=breakdowns.by_cohort(analysis),
        groups=diagnosed.groups.groups,
        group_effects=diagnosed.groups.effects,
        featured_rows=space.rows.numbers[shown.featured].tolist(),
        least_reliable_rows=space.rows.numbers[shown.least_reliable].tolist(),
        pictures=_pictures(analysis, with_cards),
        row_table=tabulate.row_table(analysis, shown.picked, diagnosed),
        weight_table=weights,
        rules=tabulate.rules_in(weights, analysis),
        reason_table=tabulate.reason_table(analysis),
        notice_table=diagnosed.notices,
        served_reason_table=served_reason_table(analysis),
        missing_notice_table=missing_notice_table(analysis),
        group_table=tabulate.group_table(analysis),
        prediction_table=predictions and prediction_table(analysis.prepared, predictions),
    )
    return with_messages(redact(results, settings.redact, settings.redact_values))


def _pictures(analysis: Analysis, with_cards: list[int]) -> dict[int, Picture]:
    """Return the passages or thumbnails, with the tested reasons and LIME's main parts marked."""
    space, judgement, effect = analysis.space, analysis.judgement, analysis.effects.effect
    is_reason, is_main = analysis.is_reason, judgement.stability.main
    rows = {*with_cards, *range(min(len(space.rows), _MOST_PICTURES[space.kind]))}
    return {
        int(space.rows.numbers[row]): picture
        for row in sorted(rows)
        if (picture := space.picture(row, effect[row], is_reason[row], is_main[row]))
    }
