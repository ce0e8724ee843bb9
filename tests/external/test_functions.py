"""A team's own explainer is called as it is, and the manual's recipes work."""

import re
from pathlib import Path

import joblib
import numpy as np
import pytest
from commands.terminal_kit import run_command
from external.served_kit import DATA, EFFECTS, audit, score
from sklearn.ensemble import GradientBoostingClassifier

import limereport
from limereport.errors import LimeReportError

MANUAL = (Path(__file__).parents[2] / "docs/runs-made-elsewhere.md").read_text("utf-8")
LIME, SHAP = re.findall(r"^```python\n(# explain.py\n.*?)^```", MANUAL, re.DOTALL | re.M)
FEW = {"rows": 8, "runs": 3}


def effects(row):
    return EFFECTS.loc[row.index[0]]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = DATA[["debt", "late", "income"]].assign(branch=np.arange(len(DATA)) % 7 / 2)
    model = GradientBoostingClassifier(n_estimators=20, max_depth=1, random_state=0)
    joblib.dump(model.fit(data, score(DATA) > 0), "model.joblib")
    data.to_csv("data.csv", index=False)


def run_recipe(recipe, capsys, *words):
    assert len(recipe.splitlines()) < 15
    Path("explain.py").write_text(recipe)
    files = "model.joblib", "data.csv", "--explanations", "explain.py:explain"
    options = "--rows", 10, "--runs", 3, "--quick", "--format", "html", *words
    code, out, err = run_command(capsys, "report", *files, *options)
    assert code == 0, err
    assert "30 calls of your explainer" in " ".join((out + err).split())
    return limereport.load("limereport-out")


def test_the_manuals_recipe_for_lime(project, capsys):
    results = run_recipe(LIME, capsys)
    served = results.served
    assert (served.source, served.name, served.form) == ("function", "explain.py:explain", "rules")
    assert "untrue" not in set(results.served_reasons["result"])
    assert set(results.served_reasons.query("rank == 1")["result"]) == {"holds"}
    assert results.rates.reliable.checked == results.rates.close.checked == 10
    assert results.weights["std"].max() > 0
    # lime gives a weight to the column that no tree splits on, and lists it.
    assert {own.code: own.features for own in results.findings} == {"inert-reason": ["branch"]}
    other = run_recipe(LIME, capsys, "--class", "False")
    assert other.findings[0].facts[0].kind == "other-class-outputs"


def test_the_manuals_recipe_for_shap(project, capsys):
    results = run_recipe(SHAP, capsys)
    assert (results.served.form, results.findings) == ("contributions", [])
    assert "fails" not in set(results.rows["served"])
    assert set(results.served_reasons.query("rank == 1")["result"]) == {"holds"}
    assert (results.rates.stable.share, results.rates.faithful) == (1, None)


@pytest.mark.parametrize(
    "function",
    [
        lambda row: effects(row).to_dict(),
        lambda row: zip(EFFECTS, effects(row).to_numpy()[:, None], strict=True),
    ],
)
def test_any_pairs_of_feature_and_weight_will_do(function):
    assert audit(function, **FEW).served_reasons.equals(audit(effects, **FEW).served_reasons)


def test_a_list_of_names_is_ranked_and_an_empty_one_is_not_upheld():
    def codes(row):
        return list(effects(row).abs().nlargest(2).index) if row.index[0] % 2 else []

    results = audit(codes, **FEW)
    assert results.served.form == "ranks"
    assert ((results.rows["served"] == "holds") == (results.rows["row"] % 2 == 1)).all()


def test_an_explainer_without_a_seed_is_unstable_and_yet_repeatable():
    calls = []

    def noisy(row):
        calls.append(row.index[0])
        return effects(row) * np.random.choice([-1, 1], 5)  # noqa: NPY002

    results = audit(noisy, **FEW)
    assert calls == results.rows["row"].repeat(3).tolist()
    assert results.rates.stable.passed == 0
    assert results.weights.equals(audit(noisy, **FEW).weights)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda row: row["nothing"], r"failed on row \d+ \(KeyError"),
        (lambda _: None, "returned a NoneType"),
        (lambda row: effects(row).to_numpy(), "returned a ndarray"),
        (lambda _: {"debt": [1, -1]}, "one weight"),
        (lambda _: {"debt": np.nan}, "not finite"),
        (lambda _: [("debt", 1), "late"], "some reasons only"),
        (lambda _: [], "gives no reason"),
    ],
)
def test_a_function_that_gives_no_explanation_gets_one_message(function, message):
    with pytest.raises(LimeReportError, match=message):
        audit(function, **FEW)
