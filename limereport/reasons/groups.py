"""Finds the columns that make one reason, and the real rows that replace them together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Floats, Ints, evenly
from limereport.common.names import find_name
from limereport.encoding.positions import no_such_column
from limereport.results.reasons import GroupCause
from limereport.results.subject import Label
from limereport.spaces.association import associations
from limereport.spaces.base import Grid
from limereport.spaces.tabular import TabularSpace

# Columns are grouped where every pair of them is associated this strongly. Changing one such
# column alone mostly makes a row that could not exist.
STRONG_ASSOCIATION = 0.8
# An association is measured on this many training rows, which gives it to about 0.01.
_MEASURED_ROWS = 5000
# A group is replaced by this many real rows, which put 95% of effects within 20% of the truth.
_GROUP_POINTS = 48


@dataclass(frozen=True)
class Group:
    """Columns that are tested together as one reason."""

    slots: Ints  # the leading column first, once `led_by` has ordered them
    cause: GroupCause

    def led_by(self, importance: Floats) -> "Group":
        """Put the columns in the order of their importance."""
        # In single precision, so that rounding noise does not choose between equal columns.
        order = np.argsort(-importance[self.slots].astype(np.float32), kind="stable")
        return Group(self.slots[order], self.cause)


def find_groups(space: TabularSpace, labels: Sequence[Label], constants: list[str]) -> list[Group]:
    """Group the columns that --together names or that share a code, then the associated rest."""
    names = [feature.name for feature in space.population.features]
    stated = [_named_slots(text, names, constants) for text in space.settings.together]
    alone = {slot for slots, count in stated if count == 1 for slot in slots}
    by_code = defaultdict(set)
    for line in labels:
        if line.reason and line.value is None and line.column in names:
            by_code[line.reason].add(names.index(line.column))

    causes: list[tuple[set[int], GroupCause]] = [(slots, "code") for slots in by_code.values()]
    causes += [(slots, "together") for slots, _ in stated]
    groups: list[Group] = []
    for slots, cause in causes:
        if len(members := slots - alone) > 1:
            joined = [group for group in groups if members.intersection(group.slots.tolist())]
            members.update(*(group.slots.tolist() for group in joined))
            groups = [group for group in groups if group.slots[0] not in members]
            groups.append(Group(np.array(sorted(members)), cause))
    taken = alone.union(*(group.slots.tolist() for group in groups))
    free = np.array([slot for slot in range(len(names)) if slot not in taken], int)
    return groups + [Group(free[members], "association") for members in _associated(space, free)]


def _named_slots(text: str, names: list[str], constants: list[str]) -> tuple[set[int], int]:
    """Return the slots that one --together names, and how many columns it names."""
    known = [*names, *constants]
    # A column's own name may hold a comma.
    typed = [text] if find_name(text, known) is not None else text.split(",")
    found = set()
    for name in typed:
        if (position := find_name(name.strip(), known)) is None:
            raise no_such_column("--together", name.strip(), known, "the model")
        found.add(position)
    return {position for position in found if position < len(names)}, len(found)


def _associated(space: TabularSpace, slots: Ints) -> list[Ints]:
    """Cluster these slots by complete linkage, and return the clusters of several."""
    order, features = space.reference.canonical_order, space.population.features
    values = space.population.train[np.ix_(order[evenly(len(order), _MEASURED_ROWS)], slots)]
    is_category = np.array([features[slot].kind == "category" for slot in slots], bool)
    strength = associations(values, is_category)[np.triu_indices(len(slots), 1)]
    if not (strength >= STRONG_ASSOCIATION).any():
        return []
    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage(1 - strength.round(9), "complete")
    cluster = fcluster(tree, 1 - STRONG_ASSOCIATION + 1e-9, "distance")
    clusters = (np.flatnonzero(cluster == number) for number in dict.fromkeys(cluster))
    return [members for members in clusters if len(members) > 1]


@dataclass(frozen=True)
class GroupGrid:
    """The real rows that stand for all the training rows' values of one group."""

    grid: Grid  # its `value` is not used
    points: Floats  # (points, columns)
    rows: Ints  # (points,): the training row that each point is
    point_of_row: Ints  # (training rows,)
    extremes: Floats  # (2, columns): the rows with the lowest and the highest usual effect


def group_grid(space: TabularSpace, group: Group, trend: Floats) -> GroupGrid:
    """Choose rows at even steps along the sum of the columns' usual effects.

    `trend` holds the usual effect at each point of the features' grid.
    """
    values = space.population.train[:, group.slots]
    usual = trend[space.reference.training_points[:, group.slots]].sum(axis=1)
    usual = np.round(usual / (np.abs(usual).max() or 1), 4)
    # Levels are told apart by their place, and NaN equals itself, once values are ranks.
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in values.T])
    _, first, combination = np.unique(ranks, axis=0, return_index=True, return_inverse=True)
    order = np.lexsort((combination, usual))
    if is_exact := len(first) <= _GROUP_POINTS:
        chosen, point_of_row = first, combination
    else:
        chosen, point_of_row = order[evenly(len(order), _GROUP_POINTS)], np.empty(len(order), int)
        point_of_row[order] = np.arange(len(order)) * _GROUP_POINTS // len(order)
    count = len(chosen)
    grid = Grid(
        slot=np.zeros(count, int),
        value=np.zeros(count),
        share=np.bincount(point_of_row) / len(values),
        exact=np.full(count, is_exact),
        ordered=np.zeros(count, bool),
    )
    return GroupGrid(grid, values[chosen], chosen, point_of_row, values[order[[0, -1]]])
