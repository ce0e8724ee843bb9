"""The audit of the explanations that a team really serves. Counts are of the sampled rows."""

from typing import Literal

from pydantic import Field

from limereport.results.record import Record, Safe

Origin = Literal["log", "function"]
ServedForm = Literal["rules", "contributions", "slopes", "ranks"]


class Citation(Record):
    """What the tests made of one feature or reason code. Only format 2 has these."""

    reason: str
    results: Safe[dict[str, int]]  # rows, by each of `tables.SERVED_RESULTS`


class PartialLog(Record):
    """What a log covers that the user called a sample or one period, with --partial-log."""

    rows: Safe[int]
    first_row: Safe[int]  # a position in the data
    last_row: Safe[int]
    uncovered_rows: Safe[int]  # adverse rows that it lacks, which do not count


class Served(Record):
    """What was audited. The results are in `ServedReasonTable` and `RowTable.served`."""

    source: Safe[Origin]
    name: Safe[str]
    form: Safe[ServedForm]
    sized: Safe[bool]  # whether each feature has a weight of its own, as `weights.csv` needs
    runs: Safe[int]  # for each row. The first is tested, and the others measure stability
    available_rows: Safe[int]  # that have an explanation or lack a notice; the sample is of these
    rows: Safe[int]
    example_rows: Safe[list[int]]  # one for each fault, adverse where possible, and one that holds
    notices_due: Safe[int | None] = None  # adverse rows that should have one; needs --adverse
    partial_log: PartialLog | None = None
    # Only format 2 has the rest, which are counts over the tables.
    undirected_rows: Safe[int | None] = None
    rows_with: Safe[dict[str, int]] = Field(default_factory=dict)
    citations: list[Citation] = Field(default_factory=list)
