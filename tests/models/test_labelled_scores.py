"""A model may name the class of each score, in any order."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

REVIEWS = pd.DataFrame({"text": ["good", "a poor meal", "a good meal", "poor"]})


def scores(text):
    liking = 0.8 if "good" in text else 0.1 + len(text) / 100
    return dict(sorted({"NO": 1 - liking, "YES": liking}.items(), key=lambda pair: -pair[1]))


def entries(text):
    return [{"label": label, "score": score} for label, score in scores(text).items()]


def lists(text):
    return {"sequence": text, "labels": [*scores(text)], "scores": [*scores(text).values()]}


def assert_scores(prepared, classes):
    assert (prepared.model.outputs, prepared.model.scale) == (classes, "probability")
    truth = [[scores(text)[label] for label in classes] for text in REVIEWS.text]
    assert_allclose(prepared.outputs_of(np.arange(len(REVIEWS))), truth)


@pytest.mark.parametrize("result", [scores, entries, lists])
def test_each_score_goes_to_its_class(result, read):
    def classify(texts):
        return [result(text) for text in texts]

    assert_scores(read(classify, REVIEWS, text="text"), ("NO", "YES"))
    classify.classes_ = ["YES", "NO"]
    assert_scores(read(classify, REVIEWS, text="text"), ("YES", "NO"))


@pytest.mark.parametrize("top", [0, slice(1)])
@pytest.mark.parametrize("rows", [[0, 1], [0, 2]])
def test_the_top_label_alone_is_refused(top, rows, refusal):
    def classify(texts):
        return [entries(text)[top] for text in texts]

    assert "top_k=None" in refusal(classify, REVIEWS.iloc[rows], text="text")


class TextClassificationPipeline:
    """Behaves as the class of this name in transformers does."""

    __module__ = "transformers.pipelines"
    tokenizer = SimpleNamespace(pad_token="[PAD]")
    model = SimpleNamespace(config=SimpleNamespace(id2label={1: "NO", 0: "YES"}))

    def __call__(self, texts, top_k=1, **_):
        return [entries(text)[:top_k] for text in texts]


def test_a_pipeline_is_asked_for_every_label(read):
    assert_scores(read(TextClassificationPipeline(), REVIEWS, text="text"), ("YES", "NO"))
