"""A team's own explainer is called as it is, and the manual's recipes work."""

import re
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from commands.terminal_kit import run_command
from external.served_kit import DATA, EFFECTS, audit, risk, score
from lime.lime_tabular import LimeTabularExplainer
from lime.lime_text import LimeTextExplainer
from scipy.special import logit, softmax
from sklearn.ensemble import GradientBoostingClassifier

import limereport
from limereport.errors import LimeReportError

MANUAL = (Path(__file__).parents[2] / "docs/auditing-notices.md").read_text("utf-8")
LIME, SHAP = re.findall(r"^```python\n(# explain.py\n.*?)^```", MANUAL, re.DOTALL | re.M)
FEW = {"rows": 8, "runs": 3}
NUMBERS = DATA[["debt", "late", "income"]]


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
    assert [finding.code for finding in other.findings] == ["inert-reason"]
    assert other.weights["mean"].to_numpy() == pytest.approx(-results.weights["mean"])
    assert other.rows["local_gap"].to_numpy() == pytest.approx(results.rows["local_gap"], abs=1e-5)


def test_the_manuals_recipe_for_shap(project, capsys):
    results = run_recipe(SHAP, capsys, "--scale", "log-odds")
    assert results.rates.right_sizes.share > 0.9
    assert (results.served.form, results.findings) == ("contributions", [])
    assert "fails" not in set(results.rows["served"])
    assert set(results.served_reasons.query("rank == 1")["result"]) == {"holds"}
    assert (results.rates.stable.share, results.rates.faithful) == (1, None)
    other = run_recipe(SHAP, capsys, "--class", "False", "--no-discretize")
    assert other.served.form == "contributions"
    assert [finding.facts[0].kind for finding in other.findings] == ["--scale log-odds"]
    assert other.served_reasons["weight"].tolist() == (-results.served_reasons["weight"]).tolist()


@pytest.mark.parametrize("explained", [0, 1])
def test_shap_values_of_one_class_are_known_by_their_sum(explained):
    def explain(row):
        values = effects(row).to_numpy()[None] / 2 * (1 if explained else -1)
        base = logit(risk(row)[:, explained]) - values.sum()
        return SimpleNamespace(values=values, base_values=base, feature_names=list(EFFECTS))

    served = audit(explain, risk, **FEW).served_reasons.query("rank == 1")
    assert set(served["result"]) == {"holds"}


def stock_lime(model, mode="classification", **options):
    explainer = LimeTabularExplainer(
        NUMBERS.to_numpy(), mode, feature_names=list(NUMBERS), random_state=0, **options
    )

    def predict(values):
        return np.asarray(model(pd.DataFrame(values, columns=NUMBERS.columns)))

    return lambda row: explainer.explain_instance(row.to_numpy()[0], predict, num_samples=200)


def test_limes_slopes_need_no_option():
    def model(frame):
        return 2 * frame["debt"] - frame["income"]

    lime = stock_lime(model, "regression", discretize_continuous=False)
    results = audit(lime, model, NUMBERS, id=None, **FEW)
    assert results.served.form == "slopes"
    assert set(results.served_reasons.query("reason != 'late'")["result"]) == {"holds"}
    assert set(results.served_reasons.query("effect.abs() > 0.5")["status"]) == {"size"}


def test_lime_for_another_of_three_classes_is_refused():
    def model(frame):
        return softmax(frame.to_numpy(), axis=1)

    with pytest.raises(LimeReportError, match=r"explains the class '1' .* audit is of '2'"):
        audit(stock_lime(model), model, NUMBERS, id=None, class_=2, **FEW)


def test_a_piece_that_two_words_hold_goes_with_its_other_piece():
    def model(frame):
        return 1.0 * frame["text"].str.count("didn't")

    data = pd.DataFrame({"text": ["I can't and didn't", "fine"]})
    log = pd.DataFrame({"row": 0, "feature": ["t", "didn"], "weight": 0.5})
    served = limereport.analyze(model, data, text="text", explanations=log).served_reasons
    assert served[["reason", "weight", "result"]].to_numpy().tolist() == [["didn't", 1, "holds"]]


def test_stock_lime_explains_a_text_by_the_pieces_of_its_words():
    def model(texts):
        good = pd.Series(list(texts)).map(lambda text: 0.8 - 0.6 * ("didn't" in text))
        return np.column_stack([1 - good, good])

    def explain(row):
        lime = LimeTextExplainer(random_state=0)
        return lime.explain_instance(row["text"].iloc[0], model, num_features=2, num_samples=100)

    data = pd.DataFrame({"text": ["I didn't like it", "we didn't stay", "a fine day"]})
    results = limereport.analyze(model, data, text="text", explanations=explain, runs=3)
    served = results.served_reasons.query("row < 2")
    assert served[["reason", "result"]].to_numpy().tolist() == [["didn't", "holds"]] * 2


@pytest.mark.parametrize(
    "function",
    [
        lambda row: effects(row).to_dict(),
        lambda row: zip(EFFECTS, effects(row).to_numpy()[:, None], strict=True),
    ],
)
def test_any_pairs_of_feature_and_weight_will_do(function):
    assert audit(function, **FEW).served_reasons.equals(audit(effects, **FEW).served_reasons)


def test_a_list_of_names_is_ranked_and_an_empty_one_is_a_missing_notice():
    def codes(row):
        return list(effects(row).abs().nlargest(2).index) if row.index[0] % 2 else []

    results = audit(codes, threshold=-99, adverse="above", **FEW)
    assert results.served.form == "ranks"
    assert ((results.rows["served"] == "missing") == (results.rows["row"] % 2 == 0)).all()
    assert set(results.missing_notice_table.row) == set(results.rows.query("row % 2 == 0")["row"])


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
