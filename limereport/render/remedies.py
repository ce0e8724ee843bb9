"""What the documents say of the remedies. Their sentences are in words/remedies.html.j2."""

from dataclasses import dataclass

from limereport.results.remedies import CLEAR_GAIN, Remedy
from limereport.results.results import Results

# A pass rate that falls by less than this may well have fallen by luck, and is not mentioned.
_CLEAR_LOSS = 0.05


@dataclass(frozen=True)
class Shift:
    """One question's pass rate under the user's settings, and under the recommended ones."""

    question: str
    before: float
    after: float


@dataclass(frozen=True)
class Advice:
    """The recommended settings. Results of formats 1 and 2 have no gain or loss."""

    remedy: Remedy
    gain: Shift | None  # in the first question that gains clearly, which is the most basic
    loss: Shift | None  # likewise


def advice_of(results: Results) -> Advice | None:
    """Return the recommendation, if there is one."""
    diagnosis = results.diagnosis
    if not (diagnosis and diagnosis.recommended) or results.discredited:
        return None
    remedy, before = diagnosis.recommended, diagnosis.baseline.answers if diagnosis.baseline else {}
    shifts = [Shift(name, rate.share, remedy.answers[name].share) for name, rate in before.items()]
    gains = (shift for shift in shifts if shift.after - shift.before >= CLEAR_GAIN)
    losses = (shift for shift in shifts if shift.before - shift.after >= _CLEAR_LOSS)
    return Advice(remedy, next(gains, None), next(losses, None))
