from html import unescape

import numpy as np
import pandas as pd
import pytest
from diagnose.planted import analyse, codes, linear, normal_table
from scipy.special import expit
from scipy.stats import binomtest, spearmanr
from sklearn.linear_model import LinearRegression, LogisticRegression

import limereport
from limereport.checks.cohorts import output_strata, stratified_difference
from limereport.render.listing import decompress
from limereport.render.text import percent

QUICK = {"rows": 300, "runs": 3, "samples": 200, "shap_rows": "all", "quick": True, "jobs": 1}
FEATURES = ["x0", "x1", "x2"]
MODEL = LogisticRegression().fit(normal_table(3, rows=2), [0, 1])
MODEL.coef_, MODEL.intercept_ = np.array([[1.5, 1, 2]]), np.array([-1.0])


def risk(table):
    return MODEL.predict_proba(table[FEATURES])


@pytest.fixture(scope="module")
def people():
    """The model never sees "sex". Its strongest input is x2, but x1 is the proxy."""
    table = normal_table(3, rows=3000)
    is_woman = np.arange(len(table)) % 3 == 0
    table["x1"] += 2.5 * is_woman
    table["x0"] += 0.5 * is_woman
    town = np.where(np.arange(len(table)) % 2, "Leeds", "York")
    town[:9] = "Tiny"
    return table.assign(sex=np.where(is_woman, "woman", "man"), town=town)


@pytest.fixture(scope="module")
def results(people):
    return analyse(MODEL, people, group=["sex", "town"], threshold=0.5, adverse="above", **QUICK)


def group_of(results, name):
    return next(group for group in results.groups if group.name == name)


def words_of(results, folder):
    results.write(folder, format="html")
    return " ".join((folder / "report.html").read_text().split())


def test_a_groups_decisions_count_every_row(people, results):
    output, is_woman = risk(people)[:, 1], people["sex"] == "woman"
    women, adverse = group_of(results, "woman"), output >= 0.5
    assert (women.rate.passed, women.rate.checked) == (adverse[is_woman].sum(), 1000)
    assert women.others_rate.share == pytest.approx(adverse[~is_woman].mean())
    assert women.mean == pytest.approx(output[is_woman].mean())
    interval = binomtest(women.rate.passed, 1000).proportion_ci(method="wilson")
    assert (women.rate.low, women.rate.high) == pytest.approx(tuple(interval), abs=1e-4)


def test_a_planted_proxy_is_named_first(people, results, tmp_path):
    women = group_of(results, "woman")
    proxy = women.drivers[0]
    assert proxy.feature == "x1" and "x2" not in [driver.feature for driver in women.drivers]
    truth = spearmanr(people["x1"], people["sex"] == "woman").statistic
    assert proxy.association == pytest.approx(truth, abs=1e-6)
    text = words_of(results, tmp_path)
    assert (
        f"In the group “woman”, {percent(women.rate.share)} of decisions are adverse, against "
        f"{percent(women.others_rate.share)} for all other rows."
    ) in text
    assert (
        f"is higher. “x1” accounts for about {proxy.share:.0%} of that gap, and its association "
        f"with the group is {truth:.2f}."
    ) in text
    assert "These figures give no verdict on fairness or on the law." in text


def test_no_feature_is_blamed_where_the_groups_do_not_differ(results):
    assert group_of(results, "York").gaps and group_of(results, "York").drivers == []


def test_the_gaps_add_up_to_the_difference_between_the_groups(people, results, tmp_path):
    results.write(tmp_path, format=())
    gaps = pd.read_csv(tmp_path / "group_gaps.csv")
    assert list(gaps) == ["column", "group", "feature", "gap"]
    output = risk(people)[:, 1]
    in_sample = people.index.isin(results.row_table.row[results.row_table.in_sample])
    for (column, name), lines in gaps.groupby(["column", "group"]):
        members, total = people[column] == name, lines["gap"].sum()
        sampled = output[members & in_sample].mean() - output[~members & in_sample].mean()
        assert total == pytest.approx(sampled, abs=1e-5)
        whole = output[members].mean() - output[~members].mean()
        assert abs(total - whole) < 3 * group_of(results, name).gap_error < 0.2
    assert set(gaps["group"]) == {"man", "woman", "Leeds", "York"}


def test_a_linear_models_gaps_are_its_coefficients_times_the_differences(people):
    model = LinearRegression().fit(people[FEATURES], linear(1, -2, 3)(people))
    results = analyse(model, people[:300], group="sex", **QUICK | {"rows": "all"})
    means = people[:300].groupby("sex")[FEATURES].mean()
    women = group_of(results, "woman")
    expected = (means.loc["woman"] - means.loc["man"]) * [1, -2, 3]
    assert women.gaps == pytest.approx(dict(expected), abs=0.02)
    assert women.rate is None


def test_gaps_in_log_odds_are_a_logistic_models_coefficients_times_the_differences(people):
    options = QUICK | {"rows": "all", "scale": "log-odds"}
    women = group_of(analyse(MODEL, people[:300], group="sex", **options), "woman")
    means = people[:300].groupby("sex")[FEATURES].mean()
    expected = (means.loc["woman"] - means.loc["man"]) * MODEL.coef_[0]
    assert women.gaps == pytest.approx(dict(expected), abs=0.02)
    assert women.drivers[0].feature == "x1"


def test_no_file_names_a_small_group_or_the_values_of_a_redacted_column(results, tmp_path):
    results.write(tmp_path, format=["html", "md", "rows"], redact="sex")
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        content = decompress(path.read_bytes())
        assert b"Tiny" not in content and b"woman" not in content, path.name
    gaps = pd.read_csv(tmp_path / "group_gaps.csv")
    assert set(gaps["group"]) == {"cohort 1", "cohort 2", "Leeds", "York"}
    assert min(group.rows for group in results.groups) >= 10


def test_a_changed_decision_is_said_to_count_any_other_value(people, tmp_path):
    table = people[:100].assign(x2=np.arange(100) % 3 - 1.0)
    options = QUICK | {"rows": "all", "shap_rows": 0}
    results = analyse(MODEL, table, group="x2", threshold=0.5, **options)
    decisions = [risk(table.assign(x2=value))[:, 1] >= 0.5 for value in (-1, 0, 1)]
    changed = (np.any(decisions, axis=0) & ~np.all(decisions, axis=0)).sum()
    assert (
        f"For {changed} of 100 sampled rows, at least one other value of “x2” would change the "
        "decision on its own."
    ) in words_of(results, tmp_path)


def audit(table, sites, is_wrong):
    """Audit a log of each row's exact contributions, without the largest where `is_wrong`."""
    exact = table - table.mean()
    log = exact.mask((exact.abs().rank(axis=1) == 3) & is_wrong[:, None])
    model = LinearRegression().fit(table, table.sum(axis=1))
    options = {"rows": "all", "group": "site", "quick": True}
    return limereport.analyze(model, table.assign(site=sites), explanations=log, **options)


def test_a_group_with_worse_explanations_is_found_with_the_figures_of_its_table(tmp_path):
    table, sites = normal_table(3), np.where(np.arange(600) % 4, "near", "far")
    # Two rows that pass make no group to compare with.
    sites[[1, 2]] = "few"
    results = audit(table, sites, (np.arange(600) % 8 == 0) | (np.arange(600) % 50 == 49))
    (finding,) = (finding for finding in results.findings if finding.code == "cohort-gap")
    (fact,) = finding.facts
    shares = {line.name: percent(getattr(line.rates, fact.kind).share) for line in results.cohorts}
    assert finding.message.startswith(
        "Rows where “site” is “far” get worse explanations than other rows with similar outputs."
    )
    assert finding.message.endswith(
        f"for {shares['far']} of them, against {shares['near']} for “near”."
    )
    page = unescape(words_of(results, tmp_path))
    for name in ("far", "near"):
        assert shares[name] in page.partition(f"site: {name}")[2].partition("</tr>")[0]


def test_a_group_that_differs_only_in_its_outputs_is_not_found():
    table, noise = normal_table(3), np.random.default_rng(1).normal(size=(2, 600))
    is_high, is_wrong = table.sum(axis=1).to_numpy() + noise > 1
    results = audit(table, np.where(is_high, "high", "low"), is_wrong)
    rates = {line.name: line.rates.upheld for line in results.cohorts}
    assert rates["high"].high < rates["low"].low - 0.1
    assert "cohort-gap" not in codes(results)


@pytest.mark.parametrize(
    ("steepness", "planted", "least", "most"),
    [(0, 0, 0, 0.05), (2, 0, 0, 0.05), (8, 0, 0, 0.05), (2, 0.4, 0.9, 1)],
)
def test_the_stratified_test_keeps_its_level_and_finds_a_gap(steepness, planted, least, most):
    """Riskier rows pass less often, and are likelier to be in the group."""
    rng, alarms = np.random.default_rng(0), []
    for _ in range(1000):
        output = rng.normal(size=1000)
        in_group = rng.random(1000) < expit(steepness * (output - 0.5))
        passed = rng.random(1000) < expit(1 - 2 * output) * (1 - planted * in_group)
        strata = output_strata(output, np.zeros(1000, int))
        alarms.append(stratified_difference(1.0 * passed, in_group, strata)[1] < 0.05)
    assert least <= np.mean(alarms) <= most
