"""What the report shows of each --group column."""

from dataclasses import dataclass

from limereport.results.groups import Group
from limereport.results.results import Results
from limereport.results.summaries import GroupEffect


@dataclass(frozen=True)
class GroupColumn:
    """One column's table, the group that its sentences describe, and its effect as a feature."""

    column: str
    groups: list[Group]
    focus: Group | None
    effect: GroupEffect | None


def group_columns(results: Results) -> list[GroupColumn]:
    """Return the columns of which there is something to say."""
    effects, parts = {effect.column: effect for effect in results.group_effects}, []
    for column in results.settings.group:
        groups = [group for group in results.groups if group.column == column]
        focus = max(groups, key=lambda group: _prominence(results, group), default=None)
        if groups or column in effects:
            parts.append(GroupColumn(column, groups, focus, effects.get(column)))
    return parts


def _prominence(results: Results, group: Group) -> float:
    """Rank first the group that is surest to fare worst or, with no adverse side, to differ."""
    if group.rate and results.decision and results.decision.adverse:
        return group.rate.low
    assert results.profile is not None
    # Of two groups, this is larger for the smaller one.
    return float(abs(group.mean - results.profile.mean) * group.rows**0.5)
