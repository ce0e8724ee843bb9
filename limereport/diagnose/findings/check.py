"""Defines a check for one finding, and what it returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from limereport.analysis import Measurements
from limereport.results.summaries import Fact, Severity

Known = TypeVar("Known", bound=Measurements, contravariant=True)


@dataclass(frozen=True)
class Observation:
    """What a check saw. With no facts, it looked and found nothing."""

    facts: Sequence[Fact] = ()
    features: Iterable[str] = ()
    rows: Iterable[int] = ()  # among those analysed, the clearest case first


NOTHING = Observation()


@dataclass(frozen=True)
class Check(Generic[Known]):
    """Looks for one finding, which `templates/findings/<code>.html.j2` words."""

    code: str
    severity: Severity
    look: Callable[[Known], Observation | None]  # None where it cannot be looked for
    # Most need our own perturbations of a table, which --quick leaves out.
    needs: Literal["perturbations", "table", "nothing"] = "perturbations"
