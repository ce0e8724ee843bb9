"""Gives a notice to each adverse row of a report's data, whether or not it was analysed."""

import warnings

import numpy as np

from limereport.analysis import Analysis
from limereport.errors import LimeReportWarning
from limereport.execution.workers import Workers
from limereport.reasons.finder import TableReasonFinder
from limereport.reasons.tables import notice_table
from limereport.results.reasons import NoticeTable
from limereport.spaces.predictions import Predictions

# `report` finds reasons for this many further rows at most, which takes a few seconds. The first
# limit is for a model that has a replica, and the second for one that must be called.
_MOST_FURTHER_ROWS, _MOST_FURTHER_CALLED_ROWS = 25_000, 2_500


def write_notices(
    analysis: Analysis, predictions: Predictions | None, workers: Workers
) -> NoticeTable | None:
    """Return None without --adverse, or where a finding rules out every reason."""
    settings, finder, numbers = analysis.settings, analysis.finder, analysis.space.rows.numbers
    if not settings.adverse or analysis.discredited:
        return None
    prepared, parts = analysis.prepared, [(numbers, analysis.reasons)]
    if settings.rows and isinstance(finder, TableReasonFinder):
        assert predictions is not None and predictions.above is not None
        adverse = np.flatnonzero(predictions.above == (settings.adverse == "above"))
        further = np.setdiff1d(adverse, numbers, assume_unique=True)
        is_quick = analysis.table.background.why_no_replica in (None, "few_inputs")
        if len(further) > (_MOST_FURTHER_ROWS if is_quick else _MOST_FURTHER_CALLED_ROWS):
            warnings.warn(
                f"notices.csv has only the {len(adverse) - len(further):,} analysed rows of the "
                f"{len(adverse):,} adverse ones. `limereport reasons` writes a notice for all.",
                LimeReportWarning,
                stacklevel=2,
            )
        elif len(further):
            rows = analysis.table.background.describer.describe_data(prepared, further)
            found = finder.find_for(rows, prepared.data[further], workers, "Writing notices")
            parts.append((further, found))
    return notice_table(parts, prepared.ids)
