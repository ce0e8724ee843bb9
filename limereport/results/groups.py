"""How the model treats the groups of each --group column."""

from typing import Self

from pydantic import Field

from limereport.results.record import Record, Safe
from limereport.results.summaries import Rate
from limereport.results.tables import Numbers, Strings


class GapDriver(Record):
    """A feature that accounts for part of the gap between a group and the other rows."""

    feature: Safe[str]
    share: Safe[float]  # of the whole gap; over 1 where other features work the other way
    association: Safe[float]  # of the feature with being in the group, from 0 to 1


class Group(Record):
    """The rows of the whole data that share a value of a --group column."""

    column: Safe[str]
    name: str
    rows: Safe[int]
    mean: Safe[float]  # of the output
    # The share of the group, and of the other rows, on the first of `Decision.sides`.
    rate: Rate | None
    others_rate: Rate | None
    # By feature: the group's mean SHAP value less that of the other rows, in the SHAP sample.
    gaps: Safe[dict[str, float]] = Field(default_factory=dict)
    gap_error: Safe[float | None] = None  # the standard error of their sum
    drivers: list[GapDriver] = Field(default_factory=list)  # none unless that sum is clear


class GroupGapTable(Record):
    """The lines of `group_gaps.csv`: one for each group and feature, the largest gap first."""

    column: Strings
    group: Strings
    feature: Strings
    gap: Numbers

    @classmethod
    def of(cls, groups: list[Group]) -> Self | None:
        """Return None if no group has gaps."""
        lines = [(group.column, group.name, *gap) for group in groups for gap in group.gaps.items()]
        columns = zip(*lines, strict=True)
        return cls(**dict(zip(cls.model_fields, columns, strict=True))) if lines else None
