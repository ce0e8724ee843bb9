"""A shared document describes nobody but the rows on its cards."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze

import limereport
from limereport.render.view import View
from limereport.results.curves import OTHER_VALUES, publishable
from limereport.results.store import to_json
from limereport.results.summaries import CurvePoint

DAY = pd.Timestamp("1990-01-01")


def people(rng, rows):
    """Everyone's income, rate and birthday are theirs alone. Three people also stand out."""
    frame = pd.DataFrame(
        {
            "income": rng.choice(np.arange(2_000, 9_000) * 10 + 7, rows, replace=False),
            "rate": rng.normal(5, 1, rows).round(6),
            "born": DAY + pd.to_timedelta(rng.choice(9000, rows, replace=False), "D"),
            "gain": 0,
            "home": rng.choice(["rent", "own", "other"], rows).astype(object),
        }
    )
    for step, row in enumerate(rng.choice(np.arange(rows // 2, rows), 3, replace=False)):
        born = pd.Timestamp(f"193{step}-07-23")
        frame.loc[row] = 987_651 + step, -71.23 - step, born, 143_211 + step, f"zq street {step}"
    return frame


def model(x):
    odd = x["home"].astype(str).str.startswith("zq")
    years = (pd.to_datetime(x["born"]) - DAY).dt.days / 3000
    return x["income"] / 3e4 - x["rate"] / 2 + years + x["gain"] / 1e3 + 30 * odd


def shared_text(results):
    """Every shared document's text. The PNG charts are drawn from the same captions as the SVG."""
    view = View(results)
    texts = [view.render(name) for name in ("report.html.j2", "fragment.html.j2")]
    texts.append(view.render("report.html.j2", "print"))
    texts.append(view.render("model_card.md.j2", "text", link=lambda chart: "", level=2))
    unseen = r'(?s)<style.*?</style>| d="[^"]*"|[0-9a-f]{64}'
    return re.sub(unseen, "", " ".join(texts)).replace(",", "").replace("−", "-")


def planted_in(text):
    return re.findall(
        r"zq street \d|\b98765\d\b|-7[123]\.23\b|\b193\d-07-23|(?<![.\d])14321\d\b", text
    )


@pytest.mark.parametrize(("seed", "rows"), [(0, 60), (1, 300), (2, 3000)])
def test_a_training_row_that_was_not_analysed_is_in_no_output(seed, rows):
    train = people(np.random.default_rng(seed), rows)
    results = analyze(
        model, train[: rows // 2], train=train, rows=30, shap_rows=10, together="home"
    )
    assert planted_in(shared_text(results)) == []
    assert planted_in(to_json(results).decode()) == []
    curves = {driver.feature: driver.curve for driver in results.drivers.features}
    assert curves["home"][-1].label == OTHER_VALUES
    assert curves["home"][-1].share == pytest.approx(3 / rows)
    assert not {point.label for point in curves["income"]} & set(map(str, train["income"]))
    for name, read in {"income": float, "rate": float, "born": pd.Timestamp}.items():
        first, *_, last = curves[name]
        assert (first.kind, last.kind) == ("below", "above")
        assert sum(point.share for point in curves[name]) == pytest.approx(1)
        assert (train[name] < read(first.label)).sum() >= max(10, round(first.share * rows))
        assert (train[name] > read(last.label)).sum() >= max(10, round(last.share * rows))


def test_a_group_of_columns_and_its_examples_show_no_training_row():
    train = people(np.random.default_rng(5), 300)
    results = analyze(model, train[:150], train=train, rows=30, together="gain,home,income")
    assert results.reason_groups and any(results.reason_table.example)
    assert planted_in(shared_text(results) + to_json(results).decode()) == []


def test_an_analysed_row_without_a_card_is_in_no_shared_document():
    frame = people(np.random.default_rng(3), 120)
    ordinary = frame[frame["gain"] == 0]
    results = analyze(model, frame, train=ordinary, rows="all", shap_rows="all", picks=1)
    carded = frame.loc[list(View(results).cards)].to_csv()
    assert len(set(planted_in(frame.to_csv())) - set(planted_in(carded))) >= 8
    assert set(planted_in(shared_text(results))) <= set(planted_in(carded))


def test_the_curves_of_earlier_results_are_pooled_when_they_are_rendered(tmp_path, monkeypatch):
    monkeypatch.setattr("limereport.assembly.drivers.publishable", lambda curve, rows: curve)
    train = people(np.random.default_rng(4), 300)
    stored = json.loads(to_json(analyze(model, train[:100], train=train, rows=30, together="home")))
    for driver in stored["drivers"]["features"]:
        for point in driver["curve"]:
            del point["kind"]
    (tmp_path / "results.json").write_text(json.dumps(stored | {"format_version": 2}))
    assert planted_in(json.dumps(stored))
    text = shared_text(limereport.load(tmp_path))
    assert planted_in(text) == [] and "highest at other values" in text


def test_a_tail_keeps_its_effect_and_common_values_are_not_rounded():
    def point(value, rows, mean, kind="raw"):
        figures = {"share": rows / 1000, "mean": mean, "low": mean, "high": mean, "lime": None}
        return CurvePoint(label=str(value), value=value, kind=kind, **figures)

    common = [point(125, 900, 0, "common"), point(137, 96, 1, "common")]
    *kept, tail = publishable([*common, point(140, 3, 4), point(999, 1, 8)], 1000)
    assert kept == common
    assert (tail.kind, tail.label, tail.mean, tail.low, tail.high) == ("above", "137", 5, 4, 8)
