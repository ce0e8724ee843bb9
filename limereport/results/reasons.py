"""The stored tables of tested reasons and of notices, and what redaction leaves of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from limereport.common.arrays import Texts
from limereport.errors import LimeReportError
from limereport.options.settings import Settings
from limereport.results.record import HIDDEN, Record, Safe
from limereport.results.subject import Label, StoredSettings
from limereport.results.tables import Counts, Flags, Numbers, Strings, Table, one_of

GroupCause = Literal["code", "together", "association"]


class ReasonGroup(Record):
    """Columns that are tested together, as one reason."""

    columns: Safe[list[str]]  # the leading one first
    cause: Safe[GroupCause]


class ReasonTable(Table):
    """A line for each row and tested reason, the largest effect first."""

    id: Strings | None = None
    rank: Safe[Counts]
    feature: Strings  # a group's leading column
    value: Strings
    effect: Safe[Numbers]  # a group's whole effect
    # The next three compare the reason with SHAP and LIME, so only a report has them.
    shap: Safe[Numbers | None] = None
    shap_error: Safe[Numbers | None] = None
    lime: Safe[Annotated[Texts, one_of("found", "missed", "opposite")] | None] = None
    prediction: Safe[Numbers]
    otherwise: Safe[Numbers]  # the output less the effect
    code: Strings | None = None
    example: Strings | None = None
    example_output: Safe[Numbers | None] = None
    example_value: Strings | None = None
    unexpected: Safe[Flags | None] = None


class NoticeTable(Table):
    """A line for each adverse row and each of its different codes, in order.

    A row that has no reason has one line, with a blank code.
    """

    id: Strings | None = None
    code: Strings

    def by_row(self, id_name: str | None, reasons: int) -> dict[str, Any]:
        """Return the columns of `notices.csv`, which has a line for each row."""
        rows, first, line = np.unique(self.row, return_index=True, return_inverse=True)
        codes = np.full((len(rows), reasons), "", object)
        codes[line, np.arange(len(line)) - first[line]] = self.code
        columns = {"row": rows} | {f"reason_{at}": cells for at, cells in enumerate(codes.T, 1)}
        if self.id is None or id_name is None:
            return columns
        return {"row": rows, "id" if id_name in columns else id_name: self.id[first]} | columns


def renamed_codes(
    features: Sequence[str], old: Sequence[Label], new: Sequence[Label]
) -> dict[str, str]:
    """Return each stored code's spelling under a new dictionary. Refuse one with other codes.

    A reason with no code of the dictionary's has its column's label as its code.
    """

    def codes(lines: Sequence[Label]) -> dict[object, str]:
        labels = {line.column: line.label for line in lines if line.value is None}
        given = {(line.column, line.value): line.reason for line in lines if line.reason}
        return {key: code for key, code in given.items() if key[0] in features} | {
            name: labels.get(name) or name for name in features
        }

    before, after = codes(old), codes(new)
    pairs = {(before.get(key, ""), after.get(key, "")) for key in before | after}
    is_one_to_one = len(pairs) == len(dict(pairs)) == len({code for _, code in pairs})
    if not is_one_to_one or before.keys() != after.keys():
        raise LimeReportError(
            "This dictionary adds, drops, joins or splits reason codes, which decide how reasons "
            "are tested. Run `report` again with this --dictionary."
        )
    return dict(pairs)


@dataclass(frozen=True)
class ReasonRedaction:
    """Hides the data's values in reasons and notices."""

    settings: Settings | StoredSettings
    groups: Sequence[ReasonGroup]
    dictionary: Sequence[Label]
    rename: Callable[[str], str]  # gives what stands in for a word of a redacted text

    def columns(self, table: ReasonTable | NoticeTable) -> dict[str, Texts | None]:
        """Return what may be shown of each column that can tell a value."""
        settings, codes = self.settings, None if table.code is None else self._codes(table.code)
        shown = {"id": None if settings.hides(settings.id) else table.id, "code": codes}
        if isinstance(table, NoticeTable):
            return shown
        members = {group.columns[0]: group.columns for group in self.groups}

        def hides_value(feature: str) -> bool:
            return settings.hides(settings.text or settings.image or feature)

        def hides_example(feature: str) -> bool:
            """Tell whether any column of the reason is hidden, since the others would betray it."""
            return any(map(hides_value, members.get(feature, [feature])))

        return shown | {
            "feature": self._words(table.feature),
            "value": _hidden_where(hides_value, table.feature, table.value),
            "example": _hidden_where(hides_example, table.feature, table.example),
            "example_value": _hidden_where(hides_example, table.feature, table.example_value),
        }

    def _words(self, names: Texts) -> Texts:
        if self.settings.text not in self.settings.redact:
            return names
        return np.array([name and self.rename(name) for name in names], object)

    def _codes(self, codes: Texts) -> Texts:
        """Replace a code for some of a hidden column's values by that column's label."""
        labels = {line.column: line.label for line in self.dictionary if line.value is None}
        general = {line.reason for line in self.dictionary if line.value is None}
        telling = {
            line.reason: labels.get(line.column) or line.column
            for line in self.dictionary
            if line.reason and line.reason not in general and self.settings.hides(line.column)
        }
        return self._words(np.array([telling.get(code, code) for code in codes], object))


def _hidden_where(
    is_hidden: Callable[[str], bool], features: Texts, cells: Texts | None
) -> Texts | None:
    hidden = [feature for feature in set(features) if is_hidden(feature)]
    if cells is None or not hidden:
        return cells
    return np.where(np.isin(features, hidden) & (cells != ""), HIDDEN, cells)
