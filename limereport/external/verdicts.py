"""The checks of LIME runs that were made elsewhere. None stands for "not known"."""

from limereport.results.record import Record


class OutsideWeight(Record):
    """Named as in `weights.csv`."""

    rule: str
    mean: float
    std: float
    cv: float | None
    sign_consistency: float | None
    top_k_share: float
    selected_share: float
    main: bool
    negligible: bool
    status: str
    feature: str | None = None  # the SHAP file's name that the rule matches
    shap: float | None = None
    agreement: str | None = None  # agrees, opposite, undecided or not_checked


class OutsideRow(Record):
    """Named as in `rows.csv`."""

    row: str | None
    runs: int
    verdict: str
    stable: str
    close: str
    faithful: str
    jaccard: float | None
    fidelity: float | None
    local_gap: float | None
    gap_limit: float | None
    reverses_decision: bool
    weights: list[OutsideWeight]  # the largest first
    notes: list[str]


class OutsideResults(Record):
    rows: list[OutsideRow]
    notes: list[str]
