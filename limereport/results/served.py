"""The audit of the explanations that a team really serves. Counts are of the sampled rows."""

from typing import Literal

from limereport.results.record import Record, Safe
from limereport.results.tables import FAULTS

Origin = Literal["log", "function"]
ServedForm = Literal["rules", "contributions", "slopes", "ranks"]


class Citation(Record):
    """What the tests made of one feature or reason code."""

    reason: str
    results: Safe[dict[str, int]]  # rows, by each of `tables.SERVED_RESULTS`

    @property
    def cited(self) -> int:
        """The rows in which it was served, and was large enough to count."""
        return sum(self.results.values()) - self.results["left_out"] - self.results["minor"]

    @property
    def faults(self) -> int:
        return sum(self.results.get(fault, 0) for fault in FAULTS)


class PartialLog(Record):
    """What a log covers that the user called a sample or one period, with --partial-log."""

    rows: Safe[int]
    first_row: Safe[int]  # a position in the data
    last_row: Safe[int]
    uncovered_rows: Safe[int]  # adverse rows that it lacks, which do not count


class Served(Record):
    """What was audited, and how many rows had each result."""

    source: Safe[Origin]
    name: Safe[str]
    form: Safe[ServedForm]
    sized: Safe[bool]  # whether each feature has a weight of its own, as `weights.csv` needs
    runs: Safe[int]  # for each row. The first is tested, and the others measure stability
    available_rows: Safe[int]  # that have an explanation or lack a notice; the sample is of these
    rows: Safe[int]
    undirected_rows: Safe[int]  # whose ranked codes state no direction, as they are not adverse
    rows_with: Safe[dict[str, int]]  # by result: the rows that have such a line, or are "missing"
    citations: list[Citation]  # the most faults first
    example_rows: Safe[list[int]]  # one for each fault, adverse where possible, and one that holds
    notices_due: Safe[int | None] = None  # adverse rows that should have one; needs --adverse
    partial_log: PartialLog | None = None
