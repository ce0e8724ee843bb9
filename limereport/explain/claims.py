"""What served explanations say, in terms that can be put to the model.

A *unit* is what one reason cites: a slot, or after the slots one of the reason codes that cover
several. The last unit, -1, stands for whatever the model does not read.
"""

from dataclasses import dataclass

from limereport.arrays import Bools, Floats, Ints, Texts
from limereport.results.served import Origin, PartialLog, ServedForm


@dataclass(frozen=True)
class ServedReasons:
    """A line for each row and reason, by row and then by rank. Arrays are (lines,)."""

    row: Ints  # among those analysed
    unit: Ints
    rank: Ints  # from 1
    in_tail: Bools  # whether it is only there because all features are listed
    reason: Texts  # a feature's name, or a reason code
    feature: Texts  # "" for a code of several
    text: Texts  # as it was served
    kind: Texts  # one of `results.tables.SERVED_KINDS`
    untrue: Bools  # whether it states something that is not so in its row
    weight: Floats  # NaN for a ranked code
    contribution: Floats  # the weight on the scale of an effect
    stated: Ints  # 1 or -1, the way in which it is said to push the output, or 0 if none is


@dataclass(frozen=True)
class Notices:
    """The adverse rows that got no reason: of all that a log should cover, or of those analysed."""

    due: int  # how many adverse rows should have a notice
    missing: Ints  # the positions in the data of those that have none
    is_blank: Bools  # for each of those, whether it has a blank line, and is not absent
    partial: PartialLog | None = None


@dataclass(frozen=True)
class Claims:
    """The first run of each row, which is what one customer would have been told."""

    origin: Origin
    name: str
    form: ServedForm
    reasons: ServedReasons
    codes: tuple[str, ...]  # that cover several slots; none unless some code was served
    members: Bools  # (codes, slots)
    code_of: dict[str, str]  # by feature, the code that covers it alone; none, likewise
    logged_output: Floats  # (rows,): the model's, as the explanations record it, or NaN
    notices: Notices | None  # None without --adverse

    @property
    def sized(self) -> bool:
        """Whether each slot has a weight of its own. If not, the runs only keep an order."""
        return self.form != "ranks" and not (self.reasons.feature == "").any()
