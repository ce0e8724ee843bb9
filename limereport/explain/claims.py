"""What served explanations say, in terms that can be put to the model."""

from dataclasses import dataclass

from limereport.common.arrays import Bools, Floats, Ints, Texts
from limereport.results.served import Origin, PartialLog, ServedForm


@dataclass(frozen=True)
class ServedReasons:
    """A line for each row and reason, by row and then by rank. Arrays are (lines,)."""

    row: Ints  # among those analysed
    slot: Ints  # -1 for something that the model does not read
    whole_group: Bools  # whether it cites the slot's group, as a code of several columns does
    rank: Ints  # from 1
    reason: Texts  # a feature's name, or a reason code
    feature: Texts
    text: Texts  # as it was served
    kind: Texts  # one of `results.tables.SERVED_KINDS`
    untrue: Bools  # whether it states something that is not so in its row
    weight: Floats  # NaN for a ranked code
    size: Floats  # as a reader takes it: that of a rule's weight, or of a slope's contribution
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
    covered: Bools  # (rows, slots): all that a row's reason codes stand for
    code_of: dict[str, str]  # each feature's reason code; none unless some code was served
    logged_output: Floats  # (rows,): the model's, as the explanations record it, or NaN
    notices: Notices | None  # None without --adverse

    @property
    def sized(self) -> bool:
        """Whether each slot has a weight of its own. If not, the runs only keep an order."""
        return self.form != "ranks" and not self.reasons.whole_group.any()
