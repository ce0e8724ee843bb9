"""What differs between two analyses."""

from dataclasses import dataclass

from limereport.results.results import Results


@dataclass(frozen=True)
class Shift:
    """One figure, before and after."""

    name: str
    old: float | None
    new: float | None
    margin: float | None = None  # what noise alone may move it by; None where it is not tested

    @property
    def change(self) -> float | None:
        return None if self.old is None or self.new is None else self.new - self.old

    @property
    def real(self) -> bool:
        return (
            self.change is not None and self.margin is not None and abs(self.change) > self.margin
        )


@dataclass(frozen=True)
class Reason:
    """A feature that left a row's main reasons, joined them or changed its sign."""

    feature: str
    kind: str  # "dropped", "added" or "reversed"
    old: float
    new: float


@dataclass(frozen=True)
class RowChanges:
    common: int  # rows that both analysed
    decisions: int | None  # of those, with another predicted class; None for a regression
    compared: int  # of those, explaining the same output
    changed: int  # of those, with another reason
    by_feature: dict[str, dict[str, int]]  # rows by feature and kind, the most affected first
    examples: dict[tuple[int, int], list[Reason]]  # by old and new row, the largest change first


@dataclass(frozen=True)
class Changes:
    old: Results
    new: Results
    obstacles: list[str]  # why some or all of the two cannot be compared
    cautions: list[str]
    rates: list[Shift]
    importance: list[Shift] | None  # real changes first; None where weights are not comparable
    rows: RowChanges | None

    @property
    def changed_rates(self) -> list[Shift]:
        return [shift for shift in self.rates if shift.real]

    @property
    def changed_features(self) -> list[Shift]:
        return [shift for shift in self.importance or [] if shift.real]

    @property
    def real(self) -> bool:
        """Whether the explanations changed by more than noise."""
        return bool(
            self.changed_rates or self.changed_features or (self.rows and self.rows.changed)
        )
