"""Reads a result that names each score's class, as those of transformers and spaCy do."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from limereport.errors import LimeReportError


def score_labels(result: Any) -> list[Any] | None:
    """Return the labels in a model's result, sorted, or None if its scores have no labels."""
    if not (isinstance(result, list) and result and _is_labelled(result[0])):
        return None
    rows = [_scores_by_label(row) for row in result]
    labels = sorted({label for row in rows for label in row})
    is_top_label = len(labels) == 1 and result[0] != rows[0]
    if is_top_label or any(len(row) < len(labels) for row in rows):
        raise LimeReportError(
            "The model returned the scores of its top labels only. Make it return the score of "
            "every label, as a transformers pipeline does with top_k=None."
        )
    return labels


def score_table(score: Callable[[Any], Any], labels: Sequence[Any], inputs: Any) -> pd.DataFrame:
    """Call a model, and put each label's scores in a column, in whatever order they came."""
    rows = map(_scores_by_label, score(inputs))
    return pd.DataFrame([[row[label] for label in labels] for row in rows], columns=list(labels))


def _is_labelled(row: Any) -> bool:
    entry = row[0] if isinstance(row, list) and row else row
    return isinstance(entry, Mapping)


def _scores_by_label(row: Any) -> Mapping[Any, float]:
    """Read {label: score}, {"labels": […], "scores": […]} or [{"label": …, "score": …}, …]."""
    if isinstance(row, Mapping) and "labels" in row:
        return dict(zip(row["labels"], row["scores"], strict=True))
    if isinstance(row, Mapping) and "label" not in row:
        return row
    scores: dict[Any, float] = {}
    for entry in row if isinstance(row, list) else [row]:
        # Two classes may share a name, as ImageNet's "crane" does.
        scores[entry["label"]] = scores.get(entry["label"], 0) + entry["score"]
    return scores
