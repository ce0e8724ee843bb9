"""The two tables that grow with the data, stored by column."""

from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import GetPydanticSchema, model_validator
from pydantic_core import core_schema

from limereport.arrays import Bools, Floats, Ints, Texts
from limereport.results.subject import Record

if TYPE_CHECKING:
    import pandas as pd

# Best first.
VERDICTS = ("reliable", "stable_only", "low_fidelity", "large_gap", "unstable", "no_signal")
STATUSES = ("size", "direction", "none")
AGREEMENTS = ("agrees", "opposite", "lime_only", "shap_only", "undecided")
DISPUTED = ("opposite", "lime_only", "shap_only")
OUTCOMES = ("passed", "failed", "not_checked")
# From this share of attribution on, an explanation depends on the kernel's width.
KERNEL_CHANGE = 0.2


def _column(item: core_schema.CoreSchema, dtype: Any) -> GetPydanticSchema:
    """An array in memory, and a checked list in JSON, where null stands for NaN."""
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


def _one_of(*names: str) -> GetPydanticSchema:
    return _column(core_schema.literal_schema(list(names)), object)


Numbers = Annotated[Floats, _column(core_schema.nullable_schema(core_schema.float_schema()), float)]
Counts = Annotated[Ints, _column(core_schema.int_schema(ge=0, lt=2**63), np.int64)]
Flags = Annotated[Bools, _column(core_schema.bool_schema(), bool)]
Strings = Annotated[Texts, _column(core_schema.str_schema(), object)]
Outcomes = Annotated[Texts, _one_of(*OUTCOMES)]


class Table(Record):
    """A column that does not apply to an analysis is None, and is left out of its frame."""

    row: Counts

    @model_validator(mode="after")
    def _have_one_length(self) -> Self:
        if any(len(column) != len(self.row) for _, column in self if column is not None):
            raise ValueError("its columns differ in length")
        return self

    def frame(self, lines: Bools | slice = slice(None)) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({name: own[lines] for name, own in self if own is not None})


class RowTable(Table):
    """A line for each analysed row. docs/outputs.md describes the columns."""

    id: Strings | None = None
    prediction: Numbers
    verdict: Annotated[Texts, _one_of(*VERDICTS)]
    jaccard: Numbers
    fidelity: Numbers
    heldout_fidelity: Numbers
    local_gap: Numbers
    pick_rank: Numbers
    stable: Outcomes
    close: Outcomes
    faithful: Outcomes
    local_prediction: Numbers
    gap_limit: Numbers
    reverses_decision: Flags
    effective_samples: Numbers
    explained: Strings
    predicted: Strings | None = None
    actual: Strings | None = None
    group: Strings | None = None

    shap_sampled: Flags | None = None
    shap_baseline: Numbers | None = None
    shap_difference: Numbers | None = None
    feature_agreement: Numbers | None = None
    rank_agreement: Numbers | None = None
    sign_agreement: Numbers | None = None
    signed_rank_agreement: Numbers | None = None
    rank_correlation: Numbers | None = None
    feature_agreement_between_runs: Numbers | None = None
    rank_agreement_between_runs: Numbers | None = None
    sign_agreement_between_runs: Numbers | None = None
    signed_rank_agreement_between_runs: Numbers | None = None
    rank_correlation_between_runs: Numbers | None = None

    instability_cause: Annotated[Texts, _one_of("", "sampling_noise", "selection_cut")] | None = (
        None
    )
    samples_needed: Numbers | None = None
    bin_edge_feature: Strings | None = None
    kernel_change: Numbers | None = None
    unexplained_dropped: Numbers | None = None
    unexplained_shape: Numbers | None = None
    unexplained_interactions: Numbers | None = None
    similar_row: Numbers | None = None
    lipschitz: Numbers | None = None
    lipschitz_noise: Numbers | None = None
    segmentation_change: Numbers | None = None
    segmentation_noise: Numbers | None = None


class WeightTable(Table):
    """A line for each row and feature with a weight or a SHAP value, the largest weight first."""

    feature: Strings
    rule: Strings
    mean: Numbers
    std: Numbers
    cv: Numbers
    sign_consistency: Numbers
    top_k_share: Numbers
    status: Annotated[Texts, _one_of(*STATUSES)]
    contribution: Numbers
    shap: Numbers
    shap_error: Numbers
    agreement: Annotated[Texts, _one_of("", *AGREEMENTS)]
    value: Strings
    mean_abs: Numbers
    low: Numbers
    high: Numbers
    selected_share: Numbers
    main: Flags
    borderline: Flags
    negligible: Flags
    supported: Flags
    slope: Flags

    direct_effect: Numbers | None = None
    direct_error: Numbers | None = None
    direct_test: Annotated[Texts, _one_of("", "agrees", "opposite", "undecided")] | None = None
    confirmed: Flags | None = None
    disagreement_cause: (
        Annotated[Texts, _one_of("", "coarse_rule", "interaction", "local_slope", "near_cut")]
        | None
    ) = None
    direct_supports: Annotated[Texts, _one_of("", "lime", "shap", "neither")] | None = None
