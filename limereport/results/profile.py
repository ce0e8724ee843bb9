"""The whole data in brief, so that two analyses can be compared beyond the rows they sampled."""

from pydantic import Field

from limereport.results.record import Record, Safe

# A level with a smaller share of the rows is not listed.
RAREST_LEVEL = 0.01


class Distribution(Record):
    """One input's values, or the model's outputs. Redaction drops a hidden input's whole record."""

    typical: Safe[str]  # the median or the commonest level, as `weights.csv` prints a value
    # The middle of each hundredth of the finite numbers. A date counts in seconds.
    percentiles: Safe[list[float]] = Field(default_factory=list)
    missing: Safe[float] = 0.0  # the share of rows that have no finite number
    levels: Safe[dict[str, float]] = Field(default_factory=dict)  # with their shares of the rows


class Profile(Record):
    """A table's inputs over all its rows, and what the model says of them."""

    inputs: dict[str, Distribution]
    scored: Safe[int]  # the rows behind the fields below: all, or a sample in format 2
    output: Distribution
    mean: Safe[float]  # of the output
    spread: Safe[float]  # its standard deviation
    above: Safe[float | None]  # the share of rows above the cut-off
    classes: Safe[dict[str, float]]  # the share of rows by predicted class
