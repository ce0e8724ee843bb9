"""What `check` and `verify` print for each thing that they test."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Outcome:
    """One line of a check or a verification."""

    name: str
    status: Literal["pass", "FAIL", "skip"]
    text: str

    @classmethod
    def of(cls, name: str, passed: bool, text: str) -> "Outcome":
        return cls(name, "pass" if passed else "FAIL", text)
