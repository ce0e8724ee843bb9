"""The audit of served reasons, as it is stored."""

import numpy as np
import pandas as pd

from limereport.analysis import Analysis
from limereport.checks.served import Audit
from limereport.common.arrays import Ints, as_texts, first_true, rounded
from limereport.results.served import Served
from limereport.results.tables import FAULTS, STATUSES, MissingNoticeTable, ServedReasonTable


def served_reason_table(analysis: Analysis) -> ServedReasonTable | None:
    """List each row's served reasons by rank, and then the reasons that were left out."""
    if (audit := analysis.audit) is None:
        return None
    served, rows, ids = audit.claims.reasons, analysis.space.rows, analysis.prepared.ids
    lines = pd.DataFrame(vars(served)).assign(
        result=audit.answers.result,
        stated=first_true([served.stated > 0, served.stated < 0], ["raises", "lowers"], ""),
        status=np.array(STATUSES[::-1], object)[audit.status],
        effect=audit.answers.effect,
        error=audit.answers.error,
    )
    lines = pd.concat([lines, _left_out(analysis, audit)]).sort_values("row", kind="stable")
    row, slot = lines["row"].to_numpy(), lines["slot"].to_numpy()
    return ServedReasonTable(
        row=rows.numbers[row],
        id=None if ids is None else as_texts(ids[rows.numbers])[row],
        served=lines["text"],
        value=np.where(slot >= 0, analysis.space.components.value[row, slot], ""),
        effect=rounded(lines["effect"].to_numpy()),
        effect_error=rounded(lines["error"].to_numpy()),
        **lines[["rank", "reason", "feature", "kind", "weight", "stated", "result", "status"]],
    )


def missing_notice_table(analysis: Analysis) -> MissingNoticeTable | None:
    """List the adverse rows that got no reason, whether or not they were analysed."""
    notices, ids = analysis.audit and analysis.audit.claims.notices, analysis.prepared.ids
    if not (notices and len(notices.missing)):
        return None
    return MissingNoticeTable(
        row=notices.missing,
        id=None if ids is None else as_texts(ids[notices.missing]),
        notice=first_true([notices.is_blank], ["blank"], "absent"),
    )


def _left_out(analysis: Analysis, audit: Audit) -> pd.DataFrame:
    """Return the lines of the reasons that should have been served, the largest first."""
    effects, components = audit.evidence.effects, analysis.space.components
    row, slot = np.nonzero(audit.answers.left_out)
    order = np.lexsort((-np.abs(effects.effect[row, slot]), row))
    row, slot = row[order], slot[order]
    reason = analysis.cited_name(row, slot)
    feature = np.array(components.feature_names, object)[components.feature[row, slot]]
    return pd.DataFrame({"row": row, "slot": slot, "reason": reason}).assign(
        feature=feature,
        effect=effects.effect[row, slot],
        error=effects.error[row, slot],
        kind=np.where(reason == feature, "name", "code"),
        text="",
        stated="",
        result="left_out",
        status="none",
    )


def summarise_served(analysis: Analysis) -> Served | None:
    """Describe what was audited, and choose the rows that the report shows as examples."""
    if (audit := analysis.audit) is None:
        return None
    claims, rows, sampled = audit.claims, analysis.space.rows, analysis.choice.sampled
    return Served(
        source=claims.origin,
        name=claims.name,
        form=claims.form,
        sized=claims.sized,
        runs=analysis.runs.weights.shape[1],
        available_rows=analysis.choice.available,
        rows=sampled.sum(),
        example_rows=rows.numbers[_examples(audit, rows.adverse)].tolist(),
        notices_due=claims.notices and claims.notices.due,
        partial_log=claims.notices and claims.notices.partial,
    )


def _examples(audit: Audit, adverse: Ints) -> list[int]:
    """Return a row for each outcome, the commonest fault first.

    Adverse rows are preferred, and then those with large effects.
    """
    order = np.lexsort((-np.abs(audit.evidence.effects.effect).max(axis=1), adverse == 0))
    faults = [*map(audit.answers.rows_with, FAULTS), audit.lacks_notice]
    kinds = sorted(faults, key=np.sum, reverse=True)
    chosen: list[int] = []
    for among in (*kinds, audit.outcome == "undecided", audit.outcome == "holds"):
        chosen += [int(row) for row in order[among[order]] if row not in chosen][:1]
    return chosen
