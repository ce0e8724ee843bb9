"""The tables that grow with the data, stored by column."""

from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import GetPydanticSchema, model_validator
from pydantic_core import core_schema

from limereport.common.arrays import Bools, Floats, Ints, Texts, first_true
from limereport.results.record import Record, Safe

if TYPE_CHECKING:
    import pandas as pd

# Best first.
VERDICTS = (
    *("reliable", "stable_only", "not_checked"),
    *("low_fidelity", "large_gap", "unstable", "no_signal"),
)
STATUSES = ("size", "direction", "none")
AGREEMENTS = ("agrees", "opposite", "lime_only", "shap_only", "undecided")
DISPUTED = ("opposite", "lime_only", "shap_only")
DISAGREEMENT_CAUSES = ("coarse_rule", "interaction", "local_slope", "near_cut")
# What a row's explanation rests on. docs/outputs.md describes each.
BASES = ("tested", "joint", "none", "untested")
CHECKS = ("stable", "close", "faithful")
OUTCOMES = ("passed", "failed", "not_checked")
# The four questions that are asked of a row's list of reasons, each harder than the last.
QUESTIONS = ("main_reason", "real_reasons", "upheld", "right_sizes")
# What the test makes of one reason. docs/method.md describes each.
FALSE_REASONS = ("untrue", "opposite", "inert", "overstated")
FAULTS = (*FALSE_REASONS, "misordered", "left_out")
SERVED_RESULTS = ("holds", *FAULTS, "undecided", "minor")
# What it makes of one of LIME's mean weights. A negligible weight gets "".
WEIGHT_TESTS = ("", "real", "opposite", "inert", "overstated", "unstable", "undecided")
# What its text is: a feature's name, a range of its values, one value, or a reason code.
SERVED_KINDS = ("name", "range", "value", "code")
# From this share of attribution on, an explanation depends on the kernel's width.
KERNEL_CHANGE = 0.2
# A sign is settled when its value lies this many standard errors from zero.
STANDARD_ERRORS = 2


def as_outcomes(passes: Floats) -> Texts:
    """Turn a check's 1, 0 and NaN into the `OUTCOMES` that are stored."""
    return first_true([passes == 1, passes == 0], ["passed", "failed"], "not_checked")


def _column(item: core_schema.CoreSchema, dtype: Any) -> GetPydanticSchema:
    """Declare a column: an array in memory, and a list in JSON, where null stands for NaN."""
    items = core_schema.list_schema(item)
    return GetPydanticSchema(
        lambda _type, _handler: core_schema.json_or_python_schema(
            json_schema=core_schema.no_info_after_validator_function(
                lambda values: np.array(values, dtype), items
            ),
            python_schema=core_schema.no_info_plain_validator_function(
                lambda values: np.asarray(values, dtype)
            ),
            serialization=core_schema.plain_serializer_function_ser_schema(
                np.ndarray.tolist, return_schema=items
            ),
        )
    )


def one_of(*names: str) -> GetPydanticSchema:
    return _column(core_schema.literal_schema(list(names)), object)


Numbers = Annotated[Floats, _column(core_schema.nullable_schema(core_schema.float_schema()), float)]
Counts = Annotated[Ints, _column(core_schema.int_schema(ge=0, lt=2**63), np.int64)]
Flags = Annotated[Bools, _column(core_schema.bool_schema(), bool)]
Strings = Annotated[Texts, _column(core_schema.str_schema(), object)]
Outcomes = Annotated[Texts, one_of(*OUTCOMES)]


class Table(Record):
    """A column that does not apply to an analysis is None, and is left out of its frame."""

    row: Safe[Counts]

    @model_validator(mode="after")
    def _have_one_length(self) -> Self:
        if any(len(column) != len(self.row) for _, column in self if column is not None):
            raise ValueError("its columns differ in length")
        return self

    def frame(self, lines: Bools | slice = slice(None)) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({name: column[lines] for name, column in self if column is not None})


class RowTable(Table):
    """A line for each analysed row. docs/outputs.md describes the columns."""

    id: Strings | None = None
    prediction: Safe[Numbers]
    verdict: Safe[Annotated[Texts, one_of(*VERDICTS)]]
    jaccard: Safe[Numbers]
    fidelity: Safe[Numbers]
    heldout_fidelity: Safe[Numbers]
    local_gap: Safe[Numbers]
    pick_rank: Safe[Numbers]
    stable: Safe[Outcomes]
    close: Safe[Outcomes]
    faithful: Safe[Outcomes]
    local_prediction: Safe[Numbers]
    gap_limit: Safe[Numbers]
    reverses_decision: Safe[Flags]
    effective_samples: Safe[Numbers]
    explained: Safe[Strings]
    predicted: Safe[Strings | None] = None
    actual: Strings | None = None
    group: Strings | None = None  # of the first --group column

    output_spread: Safe[Numbers]
    sampled: Safe[Flags | None] = None
    side: Safe[Annotated[Texts, one_of("above", "below")] | None] = None
    adverse: Safe[Flags | None] = None
    basis: Safe[Annotated[Texts, one_of(*BASES)] | None] = None
    reasons: Safe[Counts | None] = None
    joint_effect: Safe[Numbers | None] = None
    served: Safe[Annotated[Texts, one_of("holds", "undecided", "fails", "missing")] | None] = None

    # The answers to `QUESTIONS`, for one run.
    main_reason: Safe[Outcomes | None] = None
    real_reasons: Safe[Outcomes | None] = None
    upheld: Safe[Outcomes | None] = None
    right_sizes: Safe[Outcomes | None] = None

    shap_sampled: Safe[Flags | None] = None
    shap_baseline: Safe[Numbers | None] = None
    shap_difference: Safe[Numbers | None] = None
    feature_agreement: Safe[Numbers | None] = None
    rank_agreement: Safe[Numbers | None] = None
    sign_agreement: Safe[Numbers | None] = None
    signed_rank_agreement: Safe[Numbers | None] = None
    rank_correlation: Safe[Numbers | None] = None
    feature_agreement_between_runs: Safe[Numbers | None] = None
    rank_agreement_between_runs: Safe[Numbers | None] = None
    sign_agreement_between_runs: Safe[Numbers | None] = None
    signed_rank_agreement_between_runs: Safe[Numbers | None] = None
    rank_correlation_between_runs: Safe[Numbers | None] = None

    instability_cause: Safe[
        Annotated[Texts, one_of("", "sampling_noise", "selection_cut")] | None
    ] = None
    samples_needed: Safe[Numbers | None] = None
    bin_edge_feature: Safe[Strings | None] = None
    kernel_change: Safe[Numbers | None] = None
    unexplained_dropped: Safe[Numbers | None] = None
    unexplained_shape: Safe[Numbers | None] = None
    unexplained_interactions: Safe[Numbers | None] = None
    similar_row: Safe[Numbers | None] = None
    lipschitz: Safe[Numbers | None] = None
    lipschitz_noise: Safe[Numbers | None] = None
    segmentation_change: Safe[Numbers | None] = None
    segmentation_noise: Safe[Numbers | None] = None

    @property
    def in_sample(self) -> Bools:
        """The rows that stand for the data. Format 1 does not mark them, so there all do."""
        return np.ones(len(self.row), bool) if self.sampled is None else self.sampled


class PredictionTable(Table):
    """A line for every row of a table, analysed or not, in the data's order."""

    id: Strings | None = None
    prediction: Safe[Numbers]
    side: Safe[Annotated[Texts, one_of("above", "below")] | None] = None
    predicted: Safe[Strings | None] = None  # the model's choice, where it has over two classes
    actual: Strings | None = None


class WeightTable(Table):
    """A line for each row and feature with a weight, an effect or a SHAP value, by weight."""

    feature: Strings
    rule: Strings
    mean: Safe[Numbers]
    std: Safe[Numbers]
    cv: Safe[Numbers]
    sign_consistency: Safe[Numbers]
    top_k_share: Safe[Numbers]
    status: Safe[Annotated[Texts, one_of(*STATUSES)]]
    contribution: Safe[Numbers]
    shap: Safe[Numbers]
    shap_error: Safe[Numbers]
    agreement: Safe[Annotated[Texts, one_of("", *AGREEMENTS)]]
    value: Strings
    mean_abs: Safe[Numbers]
    low: Safe[Numbers]
    high: Safe[Numbers]
    selected_share: Safe[Numbers]
    main: Safe[Flags]
    borderline: Safe[Flags]
    negligible: Safe[Flags]
    supported: Safe[Flags]
    slope: Safe[Flags]

    effect: Safe[Numbers | None] = None
    effect_error: Safe[Numbers | None] = None
    direct_effect: Safe[Numbers | None] = None
    direct_error: Safe[Numbers | None] = None
    direct_test: Safe[Annotated[Texts, one_of("", "agrees", "opposite", "undecided")] | None] = None
    test: Safe[Annotated[Texts, one_of(*WEIGHT_TESTS)] | None] = None
    confirmed: Safe[Flags | None] = None
    joint: Safe[Flags | None] = None
    disagreement_cause: Safe[Annotated[Texts, one_of("", *DISAGREEMENT_CAUSES)] | None] = None
    direct_supports: Safe[Annotated[Texts, one_of("", "lime", "shap", "neither")] | None] = None


class ServedReasonTable(Table):
    """A line for each row and served reason, by rank, and for each larger one that was left out."""

    id: Strings | None = None
    rank: Safe[Numbers]
    reason: Strings  # a feature, or a reason code
    served: Strings
    result: Safe[Annotated[Texts, one_of(*SERVED_RESULTS)]]
    status: Safe[Annotated[Texts, one_of(*STATUSES)]]
    weight: Safe[Numbers]
    stated: Safe[Annotated[Texts, one_of("raises", "lowers", "")]]
    effect: Safe[Numbers]
    effect_error: Safe[Numbers]
    feature: Strings  # that it was tested as; a group's leading column
    value: Strings
    kind: Safe[Annotated[Texts, one_of(*SERVED_KINDS)]]


class MissingNoticeTable(Table):
    """A line for each adverse row that was served no reason, whether or not it was analysed."""

    id: Strings | None = None
    notice: Safe[Annotated[Texts, one_of("blank", "absent")]]


class GroupTable(Table):
    """A line for each row and --group column, with the name of its cohort."""

    column: Safe[Strings]
    cohort: Strings
