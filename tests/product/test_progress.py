"""What an analysis says of its cost before it starts, and shows while it runs."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from media.media_kit import reviews, save_table, scene, sees_patch, text_model

import limereport
from limereport.execution.workers import Observer

UNITS = {"s": 1, "min": 60, "hours": 3600}


class Slow(Observer):
    """A model that moves a clock on for each input, and hears the forecast."""

    def __init__(self, monkeypatch, predict, seconds_of):
        self.model, self.seconds_of = predict, seconds_of
        self.inputs = self.now = self.started = 0
        clock = SimpleNamespace(perf_counter=lambda: self.now)
        monkeypatch.setattr("limereport.spaces.scorer.time", clock)

    def inform(self, topic, text):
        if topic == "Expect":
            self.said, self.inputs, self.started = text, 0, self.now

    def run(self, data, **options):
        """Return the seconds that the model took after the forecast."""

        def predict(batch):
            self.inputs += len(batch)
            self.now += self.seconds_of(batch)
            return self.model(batch)

        limereport.analyze(predict, data, observer=self, jobs=1, **options)
        return self.now - self.started

    def assert_foretold(self, seconds):
        inputs, time, unit = re.match(r"about ([\d,]+) .* and ([\d.]+) (\w+)", self.said).groups()
        assert int(inputs.replace(",", "")) == pytest.approx(self.inputs, rel=0.3)
        assert 1 / 1.5 < float(time) * UNITS[unit] / seconds < 1.5


def by_words(texts):
    return 0.01 * sum(len(text.split()) + 2 for text in texts)


@pytest.mark.parametrize("lengths", [[3], [8], [13], [60], [4, 4, 4, 4, 12, 60]])
def test_the_forecast_holds_for_texts_of_any_length(monkeypatch, lengths):
    frame = pd.concat([reviews(6 // len(lengths) * 2, length) for length in lengths])
    slow = Slow(monkeypatch, text_model(frame).predict_proba, by_words)
    slow.assert_foretold(slow.run(frame, text="text", target="label", samples=400))


def test_the_forecast_holds_for_pictures(monkeypatch, tmp_path):
    table = save_table(tmp_path, [scene(0, True), scene(1, False)])
    slow = Slow(monkeypatch, sees_patch, len)
    slow.assert_foretold(slow.run(table, image="file", samples=100))


@pytest.mark.parametrize("kind", ["text", "table"])
def test_the_rows_that_it_names_take_ten_minutes(monkeypatch, kind):
    if kind == "text":
        frame, options = reviews(20, 20), {"text": "text", "target": "label"}
        slow = Slow(monkeypatch, text_model(frame).predict_proba, lambda batch: len(batch) / 5)
    else:
        frame, options = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 10))), {}
        slow = Slow(monkeypatch, lambda x: np.tanh(x.sum(axis=1)), lambda batch: len(batch) / 20)
    options |= {"samples": 150, "quick": True}
    slow.assert_foretold(slow.run(frame, **options))
    rows = re.search(r"With --rows (\d+), it would take ten minutes\.$", slow.said)[1]
    assert 400 < slow.run(frame, rows=rows, **options) < 700


def test_where_no_rows_would_do_it_names_other_options(monkeypatch):
    slow = Slow(monkeypatch, lambda x: x.sum(axis=1), len)
    slow.run(pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3))), samples=200, rows=5)
    assert slow.said.endswith(
        "A lower --rows cannot cut that to ten minutes: lower --samples too, or add --quick."
    )


def test_progress_is_shown_in_a_notebook_alone(monkeypatch, capsys):
    frame = reviews(4)

    def printed(**options):
        limereport.analyze(text_model(frame), frame, text="text", samples=50, **options)
        return "".join(capsys.readouterr())

    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert printed() == ""
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    assert re.search(r"Expect about [\d,]+ model inputs.*Repeating LIME .* 0%", printed(), re.S)
    assert printed(observer=Observer()) == ""
