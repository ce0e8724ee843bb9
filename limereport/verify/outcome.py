"""What `check` and `verify` print for each thing that they test."""

from dataclasses import dataclass
from typing import Literal

UNRECORDED = "limereport has no record of it, so it may be your own"
CHANGED = "it has been changed since limereport wrote it"


@dataclass(frozen=True)
class Outcome:
    """One line of a check or a verification."""

    name: str
    status: Literal["pass", "FAIL", "skip"]
    text: str

    @classmethod
    def of(cls, name: str, passed: bool, text: str) -> "Outcome":
        return cls(name, "pass" if passed else "FAIL", text)


def but_for_line_ends(differ: bool) -> str:
    """Return the words that qualify a match, if the line ends are all that `differ`."""
    return ", apart from its line ends" if differ else ""
