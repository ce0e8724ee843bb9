"""The ranking of features, against models whose drivers are planted."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import limereport
from limereport.render.view import View

QUICK = {"runs": 3, "samples": 200, "quick": True, "shap_rows": 0, "jobs": 1}


def directions(results):
    view = View(results)
    return {line.label: view.words("drivers").say("direction", line) for line in view.ranking}


def test_each_direction_names_its_class_and_holds_for_that_class():
    def grade(table):
        return softmax(table[["a", "b", "c"]].to_numpy() * [2, -2, 2], axis=1)

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=[*"abc"])
    results = limereport.analyze(grade, table, rows=150, **QUICK)
    assert directions(results) == {
        "a": "▲ “0” rises with it",
        "b": "▼ “1” falls as it rises",
        "c": "▲ “2” rises with it",
    }
    assert "b, for “1”" in [chart.title for chart in View(results).effect_charts]


def test_a_strong_word_outranks_a_common_one_and_a_word_of_one_text_is_left_out():
    points = {"and": 1.0, "superb": 3.0, "awful": -2.0, "sublime": 9.0}

    def stars(texts):
        return np.array([sum(points.get(word, 0) for word in text.split()) for text in texts])

    texts = ["this and that"] * 22 + ["superb and new"] * 4 + ["awful food"] * 3 + ["sublime"]
    results = limereport.analyze(stars, pd.DataFrame({"review": texts}), text="review", **QUICK)
    assert list(directions(results).items()) == [
        ("superb", "▲ rises with it"),
        ("awful", "▼ falls with it"),
        ("and", "▲ rises with it"),
    ]
    leaders = results.drivers.features[:3]
    assert [word.importance for word in leaders] == pytest.approx([3, 2, 1])
    assert [word.texts for word in leaders] == [4, 3, 26]


def test_a_group_is_listed_once_with_its_other_columns(loans):
    view = View(loans[0])
    names = [view.words("drivers").say("name", line) for line in view.ranking]
    assert names == ["Debt ratio with Yearly income", "Region </script>"]
