"""Counts over the rows and weights, for tables whose length does not grow with the data."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from limereport.arrays import known_median
from limereport.render.cards import Values, records
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.results import Results
from limereport.results.summaries import Component
from limereport.results.tables import DISPUTED, KERNEL_CHANGE


def median_of(results: Results, column: str) -> float | None:
    values = getattr(results.row_table, column)
    return None if values is None else known_median(values[results.row_table.in_sample])


def common_uncovered(results: Results) -> list[Component]:
    """Return the rules that no pick covers, less those so rare that they describe a few people."""
    rules, uncovered = results.weight_table.rule, results.pick.uncovered if results.pick else []
    return [item for item in uncovered if (rules == item.label).sum() >= FEWEST_ROWS_SHOWN]


def worst_disagreements(results: Results) -> list[Values]:
    """For each of the worst rows, the weight on which LIME and SHAP are furthest apart.

    A rule is listed once, with its worst row.
    """
    assert results.comparison is not None
    table = results.weight_table
    worst: dict[str, Values] = {}
    for row in results.comparison.worst_rows:
        weight = max(
            (own for own in records(table, table.row == row) if own["agreement"] in DISPUTED),
            key=lambda own: (
                own["agreement"] == "opposite",
                abs(own["contribution"] - own["shap"]),
            ),
        )
        worst.setdefault(weight["rule"], weight)
    return list(worst.values())


@dataclass(frozen=True)
class Causes:
    """The per-row diagnoses, counted."""

    changes: dict[str, int]  # the rows whose explanation changes for each cause
    settled_rows: int  # of the unstable ones, those that more samples would settle
    unexplained: dict[str, float]  # mean shares, over the rows that are not faithful
    unfaithful_rows: int
    direct_test: Counter[str]  # of the main weights, by its outcome
    disagreements: dict[str, Counter[str]]  # by cause, then by the method that the test supports


def count_causes(results: Results) -> Causes:
    drawn, weights = results.row_table.in_sample, results.weight_table
    counted = np.isin(weights.row, results.row_table.row[drawn])

    def column(name: str, empty: object = np.nan) -> np.ndarray:
        values = getattr(results.row_table, name)
        return np.full(drawn.sum(), empty) if values is None else np.asarray(values[drawn])

    changes = Counter(column("instability_cause", "").tolist())
    changes["bin_edge"] = int((column("bin_edge_feature", "") != "").sum())
    changes["kernel"] = int((column("kernel_change") >= KERNEL_CHANGE).sum())
    unfaithful = ~np.isnan(column("unexplained_shape"))
    parts = ("interactions", "shape", "dropped") if unfaithful.any() else ()

    disagreements: dict[str, Counter[str]] = {}
    if weights.disagreement_cause is not None and weights.direct_supports is not None:
        own = counted & (weights.disagreement_cause != "")
        for cause, _ in Counter(weights.disagreement_cause[own]).most_common():
            sides = weights.direct_supports[own & (weights.disagreement_cause == cause)]
            disagreements[cause] = Counter(sides)
    tests = Counter[str]()
    if weights.direct_test is not None:
        tests.update(filter(None, weights.direct_test[counted & weights.main]))
    return Causes(
        changes={cause: rows for cause, rows in changes.items() if cause and rows},
        settled_rows=int((~np.isnan(column("samples_needed"))).sum()),
        unexplained={part: column(f"unexplained_{part}")[unfaithful].mean() for part in parts},
        unfaithful_rows=int(unfaithful.sum()),
        direct_test=tests,
        disagreements=disagreements,
    )
