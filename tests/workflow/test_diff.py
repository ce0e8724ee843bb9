from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from pypdf import PdfReader
from scipy.stats import ttest_ind

from limereport.checks.rates import Noise
from limereport.diff.changes import compare_results
from limereport.diff.view import build_diff_view

WITHOUT_DEBT = ["income", "age", "tenure", "noise"]


@pytest.fixture(scope="module")
def old(analyse):
    return analyse()


def diff(run, old, new, *options):
    old.write("old", format=())
    new.write("new", format=())
    result = run("diff", "old", "new", *options)
    assert result.code == 0
    return result.out


def test_noise_is_welchs():
    a, b = np.array([1.0, 2, 4, 7]), np.array([5.0, 6, 9, 9, 20, 8])
    noise = Noise.of(*((x.var(ddof=1) / len(x), len(x) - 1) for x in (a, b)))
    test = ttest_ind(a, b, equal_var=False)
    assert noise.chance_of(a.mean() - b.mean()) == pytest.approx(test.pvalue)
    assert noise.margin(0.05) == pytest.approx(np.ptp(test.confidence_interval()) / 2)


@pytest.mark.parametrize(
    "options",
    [
        {"rows": "all", "samples": 200, "top": 3},  # noise that all rows share
        {"rows": 25, "samples": 4000},  # mostly the sampling of rows
        {"rows": 3, "discretize": False, "runs": 3},
    ],
)
def test_another_seed_is_no_real_change(analyse, options):
    analyses = [analyse(seed=seed, **options) for seed in range(5)]
    for pair in combinations(analyses, 2):
        changes = compare_results(*pair)
        assert not changes.real
        assert any(shift.change for shift in changes.importance)


def test_the_terminal_says_that_nothing_changed(run, old, analyse):
    assert diff(run, old, analyse(seed=1)).startswith("No real change")
    assert not list(Path().rglob("diff.*"))


def test_a_dropped_feature_is_named_in_every_format(run, old, analyse, fit):
    new = analyse(fit(WITHOUT_DEBT), seed=1)
    texts = [diff(run, old, new, "--out", "d", "--format", "html,pdf,md")]
    texts += [Path("d", name).read_text(encoding="utf-8") for name in ("diff.html", "diff.md")]
    texts.append(PdfReader("d/diff.pdf").pages[0].extract_text())
    for text in texts:
        assert "Importance fell for debt" in " ".join(text.split())
        assert "No longer an input: debt." in text


def test_figures_are_those_of_the_tables(old, analyse, fit):
    new = analyse(fit(WITHOUT_DEBT))
    changes, debt = compare_results(old, new), old.weights.query("feature == 'debt'")
    first = changes.importance[0]
    assert (first.name, first.new) == ("debt", 0)
    assert first.old == pytest.approx(debt["mean_abs"].sum() / 60)
    assert changes.rows.by_feature["debt"] == {
        "dropped": debt["main"].sum(),
        "added": 0,
        "reversed": 0,
    }
    assert changes.rows.decisions == (old.rows["predicted"] != new.rows["predicted"]).sum() > 0
    assert compare_results(new, old).rows.by_feature["debt"]["added"] == debt["main"].sum()


def test_a_reversed_effect_shows_in_the_rows_though_importance_stays(old, analyse, fit):
    model = fit()
    model.coef_[0, 1] *= -1
    changes = compare_results(old, analyse(model))
    assert not changes.changed_features
    assert list(changes.rows.by_feature) == ["debt"]
    assert changes.rows.by_feature["debt"]["reversed"] > 50
    for (row, _), [reason] in changes.rows.examples.items():
        assert reason.old == old.weights.set_index(["row", "feature"])["mean"][row, "debt"]


def test_a_fall_in_a_pass_rate_is_real(analyse, loans):
    data, options = loans.drop(columns="repaid"), {"target": None, "discretize": False}
    linear = analyse(lambda x: np.asarray(x)[:, 0], data, **options)
    wavy = analyse(lambda x: np.sin(9 * np.asarray(x)[:, 0]), data, **options)
    assert "faithful" in [shift.name for shift in compare_results(linear, wavy).changed_rates]


def test_rows_of_two_files_are_paired_only_where_they_are_the_same(analyse, loans):
    data = loans.head(50).assign(name=[f"n{row}" for row in range(50)])

    def common(other, **options):
        changes = compare_results(analyse(data=data, **options), analyse(data=other, **options))
        return changes.rows.common

    assert common(data[::-1]) == 0
    assert common(data[::-1], id="name") == 50
    assert common(data.assign(debt=data["debt"].mask(data.index < 4, 0.5))) == 46


@pytest.mark.parametrize(
    ("options", "reason", "weights_compared"),
    [
        ({"class_": "no"}, "was the probability of “yes”, and is the probability of “no”", False),
        ({"discretize": False}, "--discretize was on, and is off", False),
        ({"min_fidelity": 0.01}, "--min-fidelity was 0.5, and is 0.01", True),
    ],
)
def test_other_settings_are_not_comparable(run, old, analyse, options, reason, weights_compared):
    text = diff(run, old, analyse(**options), "--out", "d", "--format", "html,md")
    assert "not comparable" in text.splitlines()[0] and reason in text
    assert ("income" in text) == weights_compared
    assert "real change" not in text.partition("\n")[2]


def test_a_model_with_no_signal_can_be_compared(analyse, loans):
    data = loans.drop(columns="repaid")
    flat = analyse(
        lambda x: 1.0 * np.isin(np.asarray(x)[:, 0], data["income"][:200]),
        data,
        target=None,
        rows=0,
        row=300,
    )
    assert set(flat.rows["verdict"]) == {"no_signal"}
    assert build_diff_view(compare_results(flat, flat)).headline.startswith("No real change")


def test_names_are_not_markup(run, analyse, loans):
    data = loans.drop(columns="repaid").rename(columns={"income": "<b>a|b"})
    results = analyse(lambda x: np.asarray(x)[:, 0], data, target=None)
    diff(run, results, results, "--out", "d", "--format", "html,md")
    assert "&lt;b&gt;a|b" in Path("d/diff.html").read_text(encoding="utf-8")
    assert r"| &lt;b\>a\|b |" in Path("d/diff.md").read_text(encoding="utf-8")


def test_a_few_different_rows_prove_nothing(run, analyse):
    text = diff(run, analyse(rows=0, row=[1, 2]), analyse(rows=0, row=[3, 4]))
    assert "not comparable" in text.splitlines()[0]
    assert "too few rows" in text and "none in common" in text
