"""A small version of the experiment in benchmarks/faithfulness.py."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def experiment():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "faithfulness.py"))


def assert_recovered(results, least):
    assert len(results) == 2
    for recall in results.values():
        assert recall["limereport"] > least
        assert recall["limereport"] == pytest.approx(recall["lime"], abs=0.1)
        assert recall["random"] < 0.4


def test_the_words_that_a_model_uses_are_recovered(experiment):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    texts = [
        " ".join([*(f"w{word}" for word in rng.integers(90, size=12)), f"mood{mood}"])
        for mood in 2 * rng.integers(12, size=400) + labels
    ]
    sentences = pd.DataFrame({"text": texts, "label": labels})
    assert_recovered(experiment["on_texts"](sentences, rows=6, samples=400), 0.9)


def test_the_columns_that_a_model_uses_are_recovered(experiment):
    assert_recovered(experiment["on_table"](rows=6, samples=2000), 0.55)
