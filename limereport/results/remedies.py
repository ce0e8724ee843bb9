"""Other settings for LIME, and how they fared."""

from typing import Literal

from pydantic import Field

from limereport.options.settings import Settings
from limereport.results.record import Record, Safe
from limereport.results.summaries import Rate, Rates, SimilarPair

# A pass rate must rise by this much to be worth a team's change to its code.
CLEAR_GAIN = 0.1

ExplainerArgument = Literal[
    "mode", "discretize_continuous", "discretizer", "feature_selection", "kernel_width"
]


class Remedy(Record):
    """Some settings, and the share of some rows that pass each question under them."""

    changes: Safe[dict[str, bool | int | float | str]]  # to the user's settings
    answers: Safe[dict[str, Rate]] = Field(default_factory=dict)  # by `tables.QUESTIONS`
    is_exact: Safe[bool] = False  # whether LIME's surrogate then equals the model

    # Formats 1 and 2 have these in place of `answers`. No document shows them.
    rates: Rates | None = None
    jaccard: Safe[float | None] = None
    fidelity: Safe[float | None] = None
    heldout_fidelity: Safe[float | None] = None
    kernel_width: Safe[float | None] = None
    directions_upheld: Safe[float | None] = None
    sizes_upheld: Safe[float | None] = None
    refuted: Safe[float | None] = None

    @property
    def name(self) -> str:
        """The changes as flags. The user's own settings have none."""
        return " ".join(w for item in self.changes.items() for w in Settings.words_for(*item))


class LimeCall(Record):
    """How to run the lime package. Arguments that are at their defaults are left out."""

    explainer: Safe[dict[ExplainerArgument, bool | float | str]]  # of `LimeTabularExplainer`
    explanation: Safe[dict[Literal["num_features", "num_samples"], int]]  # of `explain_instance`
    label: Safe[int | None]  # the position of the class; None for each row's likeliest
    # Where log-odds are explained: how near to 0 or 1 a probability is taken to be at most.
    log_odds_floor: Safe[float | None]


class Diagnosis(Record):
    """The remedies that were tried on the rows that page one is about."""

    remedies: list[Remedy]  # the user's own settings and then the others, on a sample of them
    baseline: Remedy | None = None  # the user's own, on all of them; None in formats 1 and 2
    recommended: Remedy | None  # the best of the others, run again on all of them
    unconfirmed: Remedy | None = None  # the same, where it then gained too little
    recommended_command: str | None
    recommended_call: LimeCall | None = None
    similar_pairs: list[SimilarPair] = Field(default_factory=list)  # only in formats 1 and 2
