"""What the reader should know beside the verdicts. Each finding is a module with a `CHECK`."""

from collections.abc import Iterable
from itertools import islice

from limereport.analysis import Analysis, Measurements
from limereport.diagnose.findings import (
    cohort_gap,
    correlated_features,
    data_shift,
    group_as_reason,
    inert_reason,
    input_doubt,
    missing_notice,
    model_mismatch,
    narrow_kernel,
    off_manifold,
    omitted_reason,
    other_baseline,
    possible_leak,
    served_mismatch,
    unexpected_reason,
)
from limereport.diagnose.findings.check import Check, Known
from limereport.results.summaries import Finding

# One of these voids every row's result, so they are looked for before the rows are judged.
DISCREDITING: tuple[Check[Measurements], ...] = (off_manifold.CHECK,)
# The gravest first.
OTHERS: tuple[Check[Analysis], ...] = (
    model_mismatch.CHECK,
    served_mismatch.CHECK,
    missing_notice.CHECK,
    inert_reason.CHECK,
    other_baseline.CHECK,
    omitted_reason.CHECK,
    group_as_reason.CHECK,
    input_doubt.CHECK,
    possible_leak.CHECK,
    data_shift.CHECK,
    unexpected_reason.CHECK,
    narrow_kernel.CHECK,
    cohort_gap.CHECK,
    correlated_features.CHECK,
)
_ALL: tuple[Check[Analysis], ...] = (*DISCREDITING, *OTHERS)
CHECKS = {check.code: check for check in _ALL}

# The rows that a finding points to: enough to check it, and few enough for one line.
_NAMED_ROWS = 5


def look_for(checks: Iterable[Check[Known]], known: Known) -> dict[str, Finding | None]:
    """Run the checks that apply, and return their findings by code, as yet without messages."""
    varies = known.runs.signal is None or known.runs.signal.any()
    is_table = known.space.has_columns
    has = {
        "nothing": True,
        "table": is_table,
        "perturbations": is_table and not known.settings.quick and varies,
    }
    found: dict[str, Finding | None] = {}
    for check in checks:
        if has[check.needs] and (seen := check.look(known)):
            finding = Finding(
                code=check.code,
                severity=check.severity,
                message="",
                features=list(seen.features),
                rows=[known.space.rows.numbers[row] for row in islice(seen.rows, _NAMED_ROWS)],
                facts=list(seen.facts),
                discredits=check in DISCREDITING,
            )
            found[check.code] = finding if seen.facts else None
    return found
