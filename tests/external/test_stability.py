"""`limereport stability`"""

import json

import numpy as np
import pandas as pd
import pytest
from commands.terminal_kit import run_command
from lime.lime_tabular import LimeTabularExplainer

from limereport.external.printed_rules import match_rule

STEADY = [{"age > 40.00": 0.3 + run / 100, "job=skilled": -0.2} for run in range(4)]
FLIPPING = [{"age > 40.00": 0.3, "job=skilled": 0.2 * (-1) ** run} for run in range(4)]


def runs_table(runs=STEADY, **columns):
    lines = [(run, *pair) for run, weights in enumerate(runs) for pair in weights.items()]
    return pd.DataFrame(lines, columns=["run", "feature", "weight"]).assign(**columns)


@pytest.fixture
def stability(capsys, tmp_path):
    def run(runs, *words, shap=None):
        for name, content in (("runs.csv", runs), ("shap.csv", shap)):
            if content is not None:
                text = content if isinstance(content, str) else content.to_csv(index=False)
                (tmp_path / name).write_text(text, "utf-8")
        compare = [] if shap is None else ["--compare", tmp_path / "shap.csv"]
        return run_command(capsys, "stability", tmp_path / "runs.csv", *compare, *words)

    return run


@pytest.fixture
def checked(stability):
    """The rows of the JSON output."""
    return lambda *words, **shap: json.loads(stability(*words, "--json", **shap).out)["rows"]


def by_rule(row, field):
    return {weight["rule"]: weight[field] for weight in row["weights"]}


@pytest.fixture(scope="module")
def real_runs():
    rng = np.random.default_rng(0)
    train = np.column_stack([rng.normal(size=(300, 2)), rng.integers(2, size=300)])
    explainer = LimeTabularExplainer(
        train,
        mode="regression",
        feature_names=["age", "age of car", "job"],
        categorical_features=[2],
        categorical_names={2: ["none", "skilled"]},
        random_state=0,
    )
    row = np.array([2, -0.3, 1])
    return [explainer.explain_instance(row, lambda x: x @ [1, 3, -2]) for _ in range(4)]


def test_what_stock_lime_prints_is_read_rightly(checked, real_runs):
    table = pd.concat(
        pd.DataFrame(found.as_list(), columns=["feature", "weight"]).assign(
            run=run,
            score=found.score,
            local_pred=str(found.local_pred),
            model_pred=found.predicted_value,
        )
        for run, found in enumerate(real_runs)
    )
    shap = "age,age of car,job\n2,0.9,-1\n"
    (row,) = checked(table, "--output-spread", 3, shap=shap)

    weights = table.groupby("feature")["weight"]
    assert by_rule(row, "mean") == pytest.approx(weights.mean().to_dict())
    assert by_rule(row, "std") == pytest.approx(weights.std().to_dict())
    assert row["fidelity"] == pytest.approx(np.mean([found.score for found in real_runs]))
    gaps = [abs(found.local_pred[0] - found.predicted_value) for found in real_runs]
    assert (row["local_gap"], row["gap_limit"]) == pytest.approx((np.mean(gaps), 1.5))
    agreement = {weight["feature"]: weight["agreement"] for weight in row["weights"]}
    assert agreement == {"age": "agrees", "age of car": "opposite", "job": "agrees"}


def test_limes_negated_copy_of_a_regression_is_caught(stability, real_runs):
    def table(label):
        mapped = [run.domain_mapper.map_exp_ids(run.as_map()[label]) for run in real_runs]
        return runs_table(map(dict, mapped))

    code, _, err = stability(pd.concat([table(0), table(1)]))
    assert (code, "label 0 has every sign reversed" in err) == (2, True)
    shap = "age,age of car,job\n2,-0.9,-1\n"
    assert "Every sign is opposite" in stability(table(0), shap=shap).out
    assert "opposite" not in stability(table(1), shap=shap).out


def test_weights_alone_pass_only_stability(stability):
    code, out, _ = stability(runs_table())
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert code == 0
    assert lines[0] == "Stable only (4 runs)"
    assert "age > 40.00 +0.315 0.013 100% 100% direction" in lines
    assert "Close not checked It needs local_pred and model_pred for every run." in lines
    assert "Faithful not checked It needs a score for every run." in lines


def test_an_unstable_row_exits_1_and_names_the_cause(stability):
    code, out, _ = stability(runs_table(FLIPPING))
    assert code == 1
    assert "The sign changes for “job=skilled”." in " ".join(out.split())
    assert "changes between runs" in out
    assert stability(runs_table(FLIPPING), "--min-sign-consistency", 0.5).code == 0


def test_a_flag_for_the_document_is_named_as_idle_without_one(stability):
    assert "--owner does nothing without --out" in stability(runs_table(), "--owner", "A").err


def test_a_feature_that_a_run_left_out_counts_as_zero(checked):
    (row,) = checked(runs_table([{"a > 1": 1, "b > 1": 0.6}, {"a > 1": 1, "c > 1": 0.4}]))
    assert by_rule(row, "mean") == {"a > 1": 1, "b > 1": 0.3, "c > 1": 0.2}
    assert (row["jaccard"], row["verdict"]) == (pytest.approx(1 / 3), "unstable")


CLOSE = {"score": 0.8, "local_pred": 0.46, "model_pred": 0.52}


@pytest.mark.parametrize(
    ("columns", "words", "expected"),
    [
        (CLOSE, ["--output-spread", 0.2], "reliable passed passed"),
        (CLOSE, ["--output-spread", 0.1], "large_gap failed passed"),
        (CLOSE, ["--binary"], "large_gap failed passed"),
        (CLOSE, [], "stable_only not_checked passed"),
        (CLOSE | {"local_pred": 0.9}, [], "large_gap failed passed"),
        (CLOSE | {"model_pred": 52}, [], "stable_only not_checked passed"),
        ({"local_pred": 0.5}, ["--output-spread", 1], "stable_only not_checked not_checked"),
        ({"score": 0.3}, [], "low_fidelity not_checked failed"),
        ({"score": [0.9, None] * 4}, [], "stable_only not_checked passed"),
        ({"score": [0.9] * 6 + [None] * 2}, [], "stable_only not_checked not_checked"),
    ],
)
def test_each_check_is_made_only_where_the_file_supports_it(checked, columns, words, expected):
    (row,) = checked(runs_table(**columns), *words)
    assert f"{row['verdict']} {row['close']} {row['faithful']}" == expected


def test_many_rows_give_the_spread_and_the_worst_come_first(stability, checked):
    table = pd.concat(
        runs_table(
            FLIPPING[:3] if row == 33 else STEADY,
            row=f"id{row}",
            score=0.9,
            model_pred=100 + 20 * (row % 2),
            local_pred=100 + 20 * (row % 2) + (6 if row == 20 else 4),
        )
        for row in range(40)
    )
    assert {row["gap_limit"] for row in checked(table)} == {5}
    code, out, _ = stability(table)
    headings = [line for line in out.splitlines() if line.startswith("Row ")]
    assert (code, len(headings)) == (1, 10)
    assert headings[:2] == [
        "Row id33: Unstable (3 runs)",
        "Row id20: Misses the prediction (4 runs)",
    ]
    assert "40 rows were checked. Unstable: 1. Misses the prediction: 1. Reliable: 38." in out


def test_runs_that_share_a_seed_or_not_their_bins_are_pointed_out(stability):
    assert "Vary random_state" in stability(runs_table([STEADY[0]] * 3)).out
    shifting = runs_table([{"age > 40.00": 1}, {"age > 41.00": 1}])
    assert "The rule for “age” differs between runs" in stability(shifting).out


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ("0.00 < age <= 5.00", "age"),
        ("-1.50 < age of car <= -0.20", "age of car"),
        ("12 < age ≤ 1.5e+04", "age"),
        ("AGE > 3.00", "age"),
        ("age is missing", "age"),
        ("job=skilled", "job"),
        ("job=100<=X<500", "job"),
        ("job=cook=1", "job=cook"),
        ("x<y > 0.50", "x<y"),
        ("1 < age <= 2", "age"),
        ("1 <= 0.50", "1"),
        ("wage > 3.00", None),
        ("age_group=old", None),
        ("car age <= 3.00", None),
    ],
)
def test_a_rule_matches_its_longest_whole_name(rule, name):
    names = ["1", "age", "age of car", "job", "job=cook", "skilled", "x", "x<y"]
    match = match_rule(rule, names)
    assert (match and match.name) == name


@pytest.mark.parametrize(
    "shap",
    [
        "feature,value\nage,0.2\njob,0.1\n",
        "feature,value,shap\nage,-55,0.2\njob,skilled,0.1\n",
        "name,phi\nage,0.2\njob,0.1\n",
        "age,0.2\njob,0.1\n",
        ",0\nage,0.2\njob,0.1\n",
        "job,age\n0.1,0.2\n",
        ",age,job\n17,0.2,0.1\n",
        "row;age;job\n17;0,2;0,1\n",
    ],
)
def test_every_layout_of_shap_values_gives_the_same_answer(checked, shap):
    (row,) = checked(runs_table(), shap=shap)
    assert by_rule(row, "shap") == {"age > 40.00": 0.2, "job=skilled": 0.1}
    assert by_rule(row, "agreement") == {"age > 40.00": "agrees", "job=skilled": "opposite"}


def test_disagreements_and_unmatched_rules_are_named(stability):
    code, out, _ = stability(runs_table(), shap="age,income\n-0.2,0.1\n")
    assert code == 0
    assert "SHAP has the opposite sign for “age > 40.00”." in out
    assert "No SHAP value matches “job=skilled”." in out


def test_a_negligible_or_unsettled_sign_decides_nothing(checked):
    (row,) = checked(runs_table(FLIPPING), shap="age,job,income\n-0.05,0.5,1\n")
    assert set(by_rule(row, "agreement").values()) == {"undecided"}


def test_a_slopes_sign_is_not_compared_but_a_words_is(checked):
    table, shap = runs_table([{"good": 1, "bad": -1}] * 2), "good,bad\n1,1\n"
    (slopes,) = checked(table, shap=shap)
    assert set(by_rule(slopes, "agreement").values()) == {"not_checked"}
    assert "The signs differ for “bad”" in slopes["notes"][-1]
    (words,) = checked(table, "--words", shap=shap)
    assert by_rule(words, "agreement") == {"good": "agrees", "bad": "opposite"}


def test_shap_values_are_matched_by_row(checked):
    table = pd.concat(runs_table(row=row) for row in (5, 6, 7))
    rows = checked(table, shap="row,age,job\n7,1,-1\n5,-1,-1\n")
    assert [row["weights"][0]["agreement"] for row in rows] == ["opposite", None, "agrees"]


def test_users_text_stays_text(stability):
    table = runs_table([{"[red]a\x1b[2J > 1": 1}] * 2, row="[/]")
    out = stability(table, "--encoding", "utf-8").out
    assert "Row [/]" in out
    assert "[red]a\ufffd[2J > 1" in out


@pytest.mark.parametrize(
    ("runs", "shap", "message"),
    [
        (None, None, "There is no file"),
        ("run,name,weight\n0,a,1\n", None, "no column 'feature'"),
        ("run,feature,weight\n0,a,1\n0,b,2\n", None, "has one run"),
        ("run,feature,weight\n0,a,1\n1,a,\n", None, "'weight' is empty on data line 2"),
        ("run,feature,weight\n0,a,1\n1,a,2\n2,a,high\n", None, "'weight' is 'high' on data line 3"),
        ("run,feature,weight\n0,a,1\n1,a,inf\n", None, "finite number"),
        ("run,feature,weight\n0,a,1\n,a,2\n", None, "'run' is empty"),
        ("run,feature,weight\n0,a,1\n0,a,2\n", None, "That run has it already"),
        (runs_table(score=80), None, "at most 1"),
        (runs_table(score=[0.1, 0.2] * 4), None, "several values of 'score' for one run"),
        (runs_table(model_pred=[0.1] * 4 + [0.2] * 4), None, "'model_pred' for one row"),
        (runs_table(), "age,job\n1,2\n3,4\n", "Give both files a 'row' column"),
        (runs_table(row=1), "row,age,job\n2,1,1\n", "Name the rows alike"),
        (runs_table(), "feature,a,b\nage,1,2\n", "Name the one that holds"),
        (runs_table(), "feature,value\nage,1\nage,-1\n", "Keep one class"),
    ],
)
def test_bad_files_get_one_message(stability, runs, shap, message):
    code, out, err = stability(runs, shap=shap)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_out_writes_a_short_document(stability, tmp_path):
    hostile = [{"<b>x</b> > 1": 1.0, "job=skilled": (-1) ** run} for run in range(4)]
    table = pd.concat([runs_table(row="a", score=0.9), runs_table(hostile, row="b", score=0.2)])
    code, out, _ = stability(table, "--out", tmp_path / "out", "--format", "html")
    page = " ".join((tmp_path / "out/stability.html").read_text("utf-8").split())
    assert (code, "stability.html" in out) == (1, True)
    assert "The runs agree for 1 of 2 rows." in page
    assert "Do not rely on one run’s list of features where the runs disagree." in page
    assert page.index("Row b: Unstable") < page.index("Row a: Stable only")
    assert "&lt;b&gt;x&lt;/b&gt; &gt; 1" in page
    assert str(tmp_path) not in page


def test_a_probabilitys_gap_is_held_to_the_row_with_binary(checked):
    table = runs_table(local_pred=-0.02, model_pred=0.01)
    assert checked(table, "--output-spread", 0.3)[0]["close"] == "passed"
    assert checked(table, "--output-spread", 0.3, "--binary")[0]["close"] == "failed"
