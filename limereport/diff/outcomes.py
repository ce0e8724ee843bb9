"""The topic `outcomes`: what really happened, and how well each model predicted it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from limereport.checks.rates import Z_95
from limereport.common.arrays import Bools, Floats
from limereport.diff.matching import FEWEST_ROWS, MatchedTables
from limereport.diff.shifts import (
    LIMITS,
    NotCompared,
    Obstacle,
    Shift,
    Sides,
    Status,
    judge_shifts,
    status_of,
)
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.subject import Subject
from limereport.results.tables import PredictionTable, RowTable

# A model is poor whose AUC is surely under this, which is little better than the 0.5 of guessing,
POOR_AUC = 0.6
# or whose average is surely off by this share of the actual rate, or of a value's spread.
POOR_BIAS = 0.25
# Fifths of the rows are few enough to read, and each holds enough rows to give a rate.
_BANDS = 5


@dataclass(frozen=True)
class Band:
    """The mean output and the mean outcome of a fifth of one side's rows."""

    predicted: float
    actual: float


@dataclass(frozen=True)
class Outcomes:
    """The rows of both analyses whose outcome is known."""

    status: Status
    actual: Shift  # the rate of the explained class, or the mean of a value
    predicted: Shift | None  # the mean output, which the topic `outputs` tests
    bias: Shift | None  # `predicted` less `actual`
    score: Shift | None  # named "auc", or "error" for the mean absolute error
    intervals: list[tuple[float, float]]  # of the old and the new score, at 95%
    faults: list[str]  # of the new model: "bias" and "ranking"
    bands: list[tuple[Band, Band]]  # the lowest outputs first


def actual_outcomes(subject: Subject, table: PredictionTable | RowTable) -> Floats:
    """Return each row's actual value, or 1 if it has the explained class and 0 if not, or NaN."""
    if table.actual is None or subject.meaning == "anomaly_score":
        return np.full(len(table.row), np.nan)
    if subject.task == "regression":
        values = np.where(table.actual == "", "nan", table.actual).astype(float)
        return np.where(np.isfinite(values), values, np.nan)
    explained = table.predicted if subject.explained is None else subject.explained
    return np.where(table.actual == "", np.nan, table.actual == explained).astype(float)


def compare_outcomes(sides: Sides, scored: MatchedTables) -> Outcomes | NotCompared:
    """Compare the actual outcomes, the predictions' distance from them, and the AUC or error."""
    subject, outputs = sides[1].subject, [table.prediction for table in scored.tables]
    if any(table.actual is None for table in scored.tables):
        is_hidden = all(side.settings.target for side in sides)
        return NotCompared(Obstacle("hidden_target" if is_hidden else "no_target"))
    actual = [actual_outcomes(subject, table) for table in scored.tables]
    known = [kept & ~np.isnan(side) for kept, side in zip(scored.sampled, actual, strict=True)]
    if min(kept.sum() for kept in known) < FEWEST_ROWS:
        return NotCompared(Obstacle("few_outcomes"))

    # Each figure is the mean of a value for each row, so one paired test serves them all.
    figures = [_row_figures(subject, *side) for side in zip(actual, outputs, known, strict=True)]
    names = [name for name in figures[0] if name in figures[1]]
    values = [np.column_stack([side[name] for name in names]) for side in figures]
    means, p_values = scored.compare_means(values, known)
    margins = np.array(
        [
            Z_95 * v[kept].std(axis=0) / kept.sum() ** 0.5
            for v, kept in zip(values, known, strict=True)
        ]
    )
    scales = [_scale(subject, side[kept]) for side, kept in zip(actual, known, strict=True)]
    relative = LIMITS["relative"] * np.array([scales[0], means[0, -1]])
    limits = {
        "actual": relative[0],
        "bias": relative[0],
        "error": relative[1],
        "auc": LIMITS["auc"],
    }
    judged = judge_shifts(names, means, p_values, [limits[name] for name in names])
    shifts, margin = dict(zip(names, judged, strict=True)), dict(zip(names, margins.T, strict=True))

    faults, predicted, intervals = [], None, []
    if bias := shifts.get("bias"):
        old, new = shifts["actual"].old + bias.old, shifts["actual"].new + bias.new
        predicted = Shift("predicted", old, new)
        faults += ["bias"] * bool(abs(bias.new) - margin["bias"][1] > POOR_BIAS * scales[1])
    if score := shifts.get("auc") or shifts.get("error"):
        bounds = np.add([score.old, score.new], np.outer([-1, 1], margin[score.name]))
        intervals = list(zip(*bounds.clip(0, 1 if score.name == "auc" else None), strict=True))
        faults += ["ranking"] * bool(score.name == "auc" and intervals[1][1] < POOR_AUC)
    status = status_of(judged)
    status = "poor" if status == "same" and faults else status
    bands = _by_band(actual, outputs, known)
    return Outcomes(status, shifts["actual"], predicted, bias, score, intervals, faults, bands)


def _row_figures(
    subject: Subject, actual: Floats, output: Floats, known: Bools
) -> dict[str, Floats]:
    """Return, for each figure that applies, a value for each row whose mean is that figure."""
    figures = {"actual": actual}
    if subject.scale != "margin":
        figures["bias"] = output - actual
    if subject.task == "regression":
        figures["error"] = np.abs(output - actual)
    elif subject.explained is not None:
        events = actual[known] == 1
        if min(events.sum(), (~events).sum()) >= FEWEST_ROWS_SHOWN:
            figures["auc"] = np.full(len(actual), np.nan)
            figures["auc"][known] = _auc_pseudo_values(events, output[known])
    return figures


def _auc_pseudo_values(events: Bools, output: Floats) -> Floats:
    """Return a value for each row. Their mean is the AUC, and its variance is DeLong's."""
    from sklearn.metrics import roc_auc_score

    auc, ranks = roc_auc_score(events, output), rankdata(output)
    values = np.empty(len(output))
    for members in (events, ~events):
        # The share of the other class that each row's output exceeds.
        exceeded = (ranks[members] - rankdata(output[members])) / (~members).sum()
        ordered_rightly = exceeded if members is events else 1 - exceeded
        values[members] = auc + (ordered_rightly - auc) / members.mean()
    return values


def _scale(subject: Subject, actual: Floats) -> float:
    """Return what a difference is judged against: the rarer outcome's rate, or a value's spread."""
    rate = float(actual.mean())
    return float(actual.std()) if subject.task == "regression" else min(rate, 1 - rate)


def _by_band(
    actual: list[Floats], outputs: list[Floats], known: list[Bools]
) -> list[tuple[Band, Band]]:
    """Cut each side into fifths by its own outputs. Return none if a fifth has too few rows."""
    if min(kept.sum() for kept in known) < _BANDS * FEWEST_ROWS:
        return []
    per_side = []
    for happened, output, kept in zip(actual, outputs, known, strict=True):
        rows = pd.DataFrame({"predicted": output[kept], "actual": happened[kept]})
        # Rows with equal outputs share their outcomes, since the file's order may follow those.
        rows["actual"] = rows.groupby("predicted")["actual"].transform("mean")
        fifths = rows.groupby(pd.qcut(rows["predicted"].rank(method="first"), _BANDS, labels=False))
        per_side.append([Band(*line) for line in fifths.mean().itertuples(index=False)])
    return list(zip(*per_side, strict=True))
