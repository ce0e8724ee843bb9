"""Whole reports of a table, a text and an image, against the files beside this one.

After a deliberate change, run `UPDATE_GOLD=1 pytest tests/gold` and read the difference.
"""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from documents.document_kit import Page
from media import media_kit

import limereport

GOLD = Path(__file__).parent
VOLATILE = {
    # Listed only if something in this process has imported them.
    r", (xgboost|lightgbm|catboost|onnxruntime|torch) [\d.]+": "",
    r"\b[0-9a-f]{12,64}\b": "<hash>",
    r"\d{4}-\d\d-\d\d": "<date>",
    r"(?<=[a-z]\s)\d+\.\d+\.\d+(\.\d+)?": "<version>",
    r"\d(\.\d+)?e[-−]\d\d": "<rounding>",
}
BLOCK_END = re.compile(r"(</(?:p|h\d|tr|li|div|figcaption|dd)>)")


def risk(frame):
    margin = 3 * frame["debt"] - frame["income"].fillna(40) / 25 + (frame["region"] == "north")
    high = 1 / (1 + np.exp(-(margin + frame["debt"] * (frame["age"] - 45) / 10)))
    return np.column_stack([1 - high, high])


def table(_folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "income": rng.normal(50, 15, 300).round(1),
            "debt": rng.random(300).round(3),
            "age": rng.integers(20, 70, 300),
            "region": rng.choice(["north", "south", "east"], 300),
        }
    )
    frame.loc[::11, "income"] = np.nan
    frame["bad"] = (rng.random(300) < risk(frame)[:, 1]).astype(int)
    frame["name"] = [f"A{number}" for number in frame.index]
    options = {"target": "bad", "id": "name", "group": "region", "row": 7, "picks": 2}
    options |= {"threshold": 0.7, "adverse": "above"}
    return limereport.analyze(risk, frame, rows=20, runs=4, samples=800, **options)


def text(_folder):
    frame = media_kit.reviews(40, 7)
    model = media_kit.text_model(frame)
    return limereport.analyze(model, frame, text="text", target="label", rows=6, picks=2)


def image(folder):
    path = media_kit.save_table(folder, [media_kit.scene(seed, seed % 2) for seed in range(3)])
    return limereport.analyze(media_kit.sees_patch, path, image="file", samples=200, picks=1)


def scrubbed(text):
    for pattern, stand_in in VOLATILE.items():
        text = re.sub(pattern, stand_in, text)
    return "".join(f"{' '.join(line.split())}\n" for line in text.splitlines() if line.strip())


def words_and_charts(html):
    """A line for each block of text, then the coordinates of each line that a chart draws."""
    page = Page(BLOCK_END.sub(r"\1¶", re.sub(r"(</t[dh]>)", r"\1 ", html)))
    paths = [re.sub(r"\d+\.\d+", lambda n: f"{float(n[0]):.0f}", d) for d in page.values("d")]
    return "\n".join([*page.text.replace("\n", " ").split("¶"), *paths])


@pytest.mark.parametrize("analyse", [table, text, image])
def test_a_report_is_as_recorded(analyse, tmp_path):
    results, folder = analyse(tmp_path), GOLD / analyse.__name__
    results.write(tmp_path / "out", format="html,md")
    read = lambda name: (tmp_path / "out" / name).read_text("utf-8")  # noqa: E731
    texts = {
        "report.txt": scrubbed(words_and_charts(read("report.html"))),
        "model_card.txt": scrubbed(read("model_card.md")),
    }
    tables = {path.name: pd.read_csv(path) for path in (tmp_path / "out").glob("*.csv")}
    if os.environ.get("UPDATE_GOLD"):
        folder.mkdir(exist_ok=True)
        for name, content in texts.items():
            (folder / name).write_text(content, "utf-8")
        for name, frame in tables.items():
            frame.to_csv(folder / name, index=False, float_format="%.5g")

    assert {path.name for path in folder.iterdir()} == {*texts, *tables}
    for name, frame in tables.items():
        recorded = pd.read_csv(folder / name)
        pd.testing.assert_frame_equal(frame, recorded, check_dtype=False, rtol=1e-3, atol=1e-5)
    for name, content in texts.items():
        assert content.splitlines() == (folder / name).read_text("utf-8").splitlines()
