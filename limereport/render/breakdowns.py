"""The report's tables by feature and by cause, cut to a length that does not grow with the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import known_median
from limereport.render.cards import Values, row_record, weight_records
from limereport.results.results import Results
from limereport.results.tables import AGREEMENTS, DISPUTED, KERNEL_CHANGE

MOST_FEATURES = 14


@dataclass(frozen=True)
class Listing:
    lines: list[dict[Any, Any]]
    left_out: int


def _listing(table: pd.DataFrame, by: str) -> Listing:
    ordered = table.sort_values(by, ascending=False, kind="stable").reset_index()
    return Listing(ordered[:MOST_FEATURES].to_dict("records"), max(0, len(table) - MOST_FEATURES))


def features_by_stability(results: Results) -> Listing:
    weights, rows = results.weight_table, len(results.rows)
    main = weights.frame(weights.main).assign(quotable=lambda own: own["status"] != "none")
    table = main.groupby("feature").agg(
        rows=("row", "size"),
        sign_consistency=("sign_consistency", "mean"),
        cv=("cv", "median"),
        borderline=("borderline", "mean"),
        quotable=("quotable", "mean"),
    )
    importance = pd.Series(weights.mean_abs).groupby(weights.feature).sum() / rows
    return _listing(table.assign(importance=importance, main=table["rows"] / rows), "importance")


def _compared(results: Results) -> pd.DataFrame:
    rows = results.row_table
    sampled = rows.row[:0] if rows.shap_sampled is None else rows.row[rows.shap_sampled]
    return results.weight_table.frame(np.isin(results.weight_table.row, sampled))


def features_by_agreement(results: Results) -> Listing:
    assert results.comparison is not None
    weights = _compared(results)
    listed = weights[weights["agreement"] != ""]
    shares = pd.crosstab(listed["feature"], listed["agreement"], normalize="index")
    sizes = weights[["contribution", "shap"]].abs().groupby(weights["feature"]).sum()
    table = shares.reindex(columns=list(AGREEMENTS), fill_value=0.0).join(
        sizes / results.comparison.rows
    )
    return _listing(table.assign(rows=listed.groupby("feature").size()), "shap")


def worst_disagreements(results: Results) -> list[Values]:
    """For each of the worst rows, the feature on which the two methods are furthest apart."""
    assert results.comparison is not None
    lines = []
    for row in results.comparison.worst_rows:
        disputed = [w for w in weight_records(results, row) if w["agreement"] in DISPUTED]
        worst = max(
            disputed,
            key=lambda w: (w["agreement"] == "opposite", abs(w["contribution"] - w["shap"])),
        )
        lines.append(row_record(results, row) | worst)
    return lines


@dataclass(frozen=True)
class Causes:
    """The per-row diagnoses, counted."""

    instability: dict[str, int]
    samples_needed: float | None  # median, over the unstable rows that more samples would settle
    settled_rows: int
    effective_samples: float | None  # median
    bin_edge_rows: int
    kernel_rows: int
    unexplained: dict[str, float]  # mean shares, over rows that are not faithful
    unfaithful_rows: int
    direct_test: dict[str, int]
    confirmed_rows: int  # of those compared with SHAP
    disagreements: list[dict[str, Any]]
    lipschitz: float | None  # medians
    lipschitz_noise: float | None


def count_causes(results: Results) -> Causes:
    rows, weights, compared = results.rows, results.weight_table, _compared(results)
    assert weights.direct_test is not None
    unfaithful = rows[rows["unexplained_shape"].notna()]
    unexplained = unfaithful.filter(like="unexplained_").mean().dropna()
    disputed = compared[compared["disagreement_cause"] != ""]
    sides = pd.crosstab(disputed["disagreement_cause"], disputed["direct_supports"])
    sides = sides.reindex(columns=["lime", "shap", "neither"], fill_value=0)

    def tally(column: "pd.Series[str]") -> dict[str, int]:
        return {str(name): int(n) for name, n in column[column != ""].value_counts().items()}

    def median(name: str) -> float | None:
        return known_median(rows[name].to_numpy())

    return Causes(
        instability=tally(rows["instability_cause"]),
        samples_needed=median("samples_needed"),
        settled_rows=int(rows["samples_needed"].count()),
        effective_samples=median("effective_samples"),
        bin_edge_rows=int((rows["bin_edge_feature"] != "").sum()),
        kernel_rows=int((rows["kernel_change"] >= KERNEL_CHANGE).sum()),
        unexplained={str(k).removeprefix("unexplained_"): v for k, v in unexplained.items()},
        unfaithful_rows=len(unfaithful),
        direct_test=tally(pd.Series(weights.direct_test[weights.main])),
        confirmed_rows=compared.loc[compared["confirmed"], "row"].nunique(),
        disagreements=_listing(sides.assign(total=sides.sum(axis=1)), "total").lines,
        lipschitz=median("lipschitz"),
        lipschitz_noise=median("lipschitz_noise"),
    )
