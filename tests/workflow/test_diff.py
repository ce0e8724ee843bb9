from itertools import combinations, permutations
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from external.served_kit import EFFECTS, audit, log_of
from PIL import Image
from pypdf import PdfReader
from scipy.stats import ttest_ind
from sklearn.metrics import mean_absolute_error, roc_auc_score

import limereport
from limereport.checks.rates import Noise
from limereport.diff.changed_rows import list_changed_rows
from limereport.diff.changes import compare

FEATURES = ["income", "debt", "age", "tenure", "noise"]
WITHOUT_DEBT = [name for name in FEATURES if name != "debt"]
SMALL = {"samples": 200, "runs": 3, "shap_rows": "all"}
SAMPLES = Path(__file__).parents[1] / "samples"
GATE = "--fail-on-change"


@pytest.fixture(scope="module")
def book(loans):
    return loans.head(120).assign(name=[f"n{row}" for row in range(120)])


@pytest.fixture(scope="module")
def portfolio():
    """Far more rows than any test analyses."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(6000, 5)).round(3), columns=FEATURES)
    margin = frame @ [2.0, -1.5, 0.8, 0.4, 0] + rng.logistic(size=len(frame))
    names = [f"n{row}" for row in frame.index]
    return frame.assign(repaid=np.where(margin > 0, "yes", "no"), name=names)


@pytest.fixture(scope="module")
def champion(review, portfolio):
    return review(data=portfolio, rows=25)


@pytest.fixture(scope="module")
def review(analyse, book):
    def call(model=None, data=book, **options):
        decision = {"id": "name", "threshold": 0.3, "adverse": "below", "rows": "all"}
        return analyse(model, data, **SMALL | decision | options)

    return call


@pytest.fixture(scope="module")
def old(review):
    return review()


@pytest.fixture(scope="module")
def indebted(book):
    return book.assign(debt=book["debt"] + 1)


@pytest.fixture(scope="module")
def later(review, indebted):
    return review(data=indebted)


@pytest.fixture(scope="module")
def retrained(review, fit):
    return review(fit(WITHOUT_DEBT), seed=1)


def diff(run, old, new, *options, code=0):
    old.write("old", format=())
    new.write("new", format=())
    result = run("diff", "old", "new", *options)
    assert result.code == code, result.err
    return " ".join((result.out + result.err).split())


def to_review(figures):
    return [figure.name for figure in figures if figure.reading == "review"]


def output_of(model, data):
    return pd.Series(model.predict_proba(data[model.feature_names_in_])[:, 1], data["name"])


def altered(results, part, **fields):
    return results.model_copy(update={part: getattr(results, part).model_copy(update=fields)})


def everything_written():
    return "".join(path.read_text("utf-8") for path in Path("d").iterdir())


def test_noise_is_welchs():
    a, b = np.array([1.0, 2, 4, 7]), np.array([5.0, 6, 9, 9, 20, 8])
    noise = Noise.of(*((x.var(ddof=1) / len(x), len(x) - 1) for x in (a, b)))
    test = ttest_ind(a, b, equal_var=False)
    assert noise.p_value(a.mean() - b.mean()) == pytest.approx(test.pvalue)
    assert noise.margin(0.05) == pytest.approx(np.ptp(test.confidence_interval()) / 2)


@pytest.mark.parametrize("options", [{}, {"rows": 25}, {"rows": 40, "shap_rows": 0, "top": 3}])
def test_another_seed_is_no_change(review, options):
    for pair in combinations([review(seed=seed, **options) for seed in range(3)], 2):
        changes = compare(*pair)
        assert all(map(changes.passes, changes.topics)) and list_changed_rows(changes).empty
        assert any(rate.old != rate.new for rate in changes.topics["checks"].rates)


@pytest.mark.parametrize("case", ["challenger", "new quarter"])
def test_every_changed_decision_is_counted_and_listed(run, review, champion, portfolio, fit, case):
    model, data = fit(WITHOUT_DEBT), portfolio
    if case == "new quarter":
        # Some customers left, others came, and the file has another order.
        model, data = fit(), portfolio.assign(debt=portfolio["debt"] + 0.4)
        data.loc[:499, "name"] += " new"
        data = data.sample(frac=0.9, random_state=0, ignore_index=True)
    text = diff(run, champion, review(model, data, rows=25), "--out", "d", "--format", "md")

    outputs = {"old": output_of(fit(), portfolio), "new": output_of(model, data)}
    both = pd.concat(outputs, axis=1, join="inner")
    was, now = both["old"] < 0.3, both["new"] < 0.3
    assert f"decision changed for {(was != now).sum():,} of the {len(both):,} rows" in text
    joined = f"{(now & ~was).sum():,}" if (was & ~now).any() else "all"
    assert f"Of those, {joined} are now adverse." in text
    shares = [f"{(side < 0.3).mean():.1%}" for side in outputs.values()]
    assert f"from {shares[0]} to {shares[1]}" in text

    rows = pd.read_csv("d/changed_rows.csv").query("old_decision != new_decision")
    assert sorted(rows["id"]) == sorted(both.index[was != now]) and len(rows) > 300
    assert list(rows["new_decision"] == "adverse") == list(now[rows["id"]])
    assert list(data["name"][rows["row"]]) == list(portfolio["name"][rows["old_row"]])
    for side in outputs:
        assert list(rows[f"{side}_prediction"]) == pytest.approx(list(both[side][rows["id"]]))

    repaid = data.set_index("name")["repaid"][both.index] == "yes"
    for name, before in (("Adverse", was), ("Favourable", ~was)):
        cells = [repaid[before & after] for after in (now, ~now)]
        shown = [
            f"{len(cell):,} (actual: {cell.mean():.1%})" if len(cell) else "0" for cell in cells
        ]
        assert f"| {name} | {shown[0]} | {shown[1]} |" in Path("d/diff.md").read_text("utf-8")


def test_a_changed_row_names_the_input_that_changed(run, old, review, indebted):
    diff(run, old, review(data=indebted[::-1]), "--out", "d", "--format", "html")
    rows = pd.read_csv("d/changed_rows.csv").query("old_decision != new_decision")
    assert set(rows["changed_inputs"]) == {"debt"} and (rows["row"] == 119 - rows["old_row"]).all()


def test_the_effect_that_moved_most_is_that_of_the_input_that_rose(run, analyse, book, indebted):
    options = SMALL | {"target": None, "id": "name", "rows": "all", "train": book[FEATURES]}
    options |= {"threshold": 0, "adverse": "below"}
    sides = [
        analyse(lambda x: 2 * x["income"] - 0.5 * x["debt"], data.drop(columns="repaid"), **options)
        for data in (book, indebted)
    ]
    diff(run, *sides, "--out", "d", "--format", "md")
    rows = pd.read_csv("d/changed_rows.csv").query("old_decision != new_decision")
    assert set(rows["moved_most"]) == {"debt"}
    assert list(rows["effect_change"]) == pytest.approx([-0.5] * len(rows))
    said = "“debt” changed. The effect of “debt” moved most, by −0.50"
    assert said in Path("d/diff.md").read_text("utf-8")


def test_a_row_that_one_side_explained_has_that_sides_reasons(review, champion, portfolio, fit):
    new = review(fit(WITHOUT_DEBT), portfolio, rows=25, seed=1)
    rows = list_changed_rows(compare(champion, new))
    only_new = rows[rows["row"].isin(new.reasons["row"]) & ~rows["row"].isin(champion.rows["row"])]
    mains = new.reasons.query("rank == 1").set_index("row")["feature"]
    assert [reasons[0][0] for reasons in only_new["new_reasons"]] == list(mains[only_new["row"]])
    assert len(only_new) and not any(only_new["old_reasons"])


def test_a_rise_in_defaults_fails_and_two_halves_do_not(run, review, portfolio, fit):
    first, second = portfolio[:3000], portfolio[3000:]
    worse = second.assign(repaid=second["repaid"].mask(second.index % 4 == 0, "no"))
    old, same, new = (review(data=data, rows=25) for data in (first, second, worse))
    text = diff(run, old, same, GATE, "outcomes", GATE, "any")
    assert text.startswith("No notable change was found.")

    text = diff(run, old, new, GATE, "outcomes", "--out", "d", "--format", "md", code=1)
    assert text.startswith("Review is needed for the actual outcomes.")
    events = [data["repaid"] == "yes" for data in (first, worse)]
    assert f"repaid = “yes” fell from {events[0].mean():.1%} to {events[1].mean():.1%}." in text
    assert "The predictions are much too high." in text

    outcomes, output = compare(old, new).topics["outcomes"], output_of(fit(), worse).to_numpy()
    assert outcomes.score.new == pytest.approx(roc_auc_score(events[1], output))
    highest = output >= np.quantile(output, 0.8)
    band = outcomes.bands[-1][1]
    assert band.predicted == pytest.approx(output[highest].mean())
    assert band.actual == pytest.approx(events[1][highest].mean())
    draws = np.random.default_rng(0).integers(3000, size=(300, 3000))
    resampled = [roc_auc_score(events[1].to_numpy()[draw], output[draw]) for draw in draws]
    assert outcomes.intervals[1] == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.004)


def test_a_rise_that_the_model_foresaw_is_not_laid_to_its_predictions(run, review, portfolio, fit):
    parts = portfolio[:3000], portfolio[3000:].query("income < 0")
    text = diff(run, *(review(data=data, rows=5) for data in parts))
    before, after = (output_of(fit(), data).mean() for data in parts)
    assert f"The predicted rate fell from {before:.1%} to {after:.1%}. The AUC" in text


def test_a_values_error_is_compared(run, analyse, portfolio):
    data = portfolio[FEATURES].assign(spent=3 * portfolio["income"] + portfolio["noise"])
    models = [lambda x: 3 * x["income"], lambda x: 2 * x["income"]]
    sides = [analyse(model, data, target="spent", rows=5, **SMALL) for model in models]
    assert "size of the model’s errors rose" in diff(run, *sides, GATE, "outcomes", code=1)
    score = compare(*sides).topics["outcomes"].score
    errors = [mean_absolute_error(data["spent"], model(data)) for model in models]
    assert [score.old, score.new] == pytest.approx(errors)


def test_without_a_target_the_headline_says_that_outcomes_were_not_compared(run, review, book):
    blind = review(data=book.drop(columns="repaid"), target=None)
    text = diff(run, blind, blind, GATE, "outcomes", code=1)
    assert "The actual outcomes could not be compared." in text.partition("Decisions:")[0]
    assert "To compare outcomes, give both analyses --target." in text


def test_no_change_does_not_reassure_where_both_are_bad(run, review, portfolio):
    unrelated = portfolio.assign(repaid=portfolio["repaid"].to_numpy()[::-1])
    guessing = review(data=unrelated, rows=5)
    text = diff(run, guessing, guessing, GATE, "outcomes")
    assert text.startswith("No notable change was found. The model predicts the outcomes poorly.")
    assert "little better than guessing" in text and "Nothing that was compared" not in text


def test_a_few_changed_decisions_are_a_small_change(run, review, champion, portfolio):
    nudged = review(data=portfolio.assign(debt=portfolio["debt"] + 0.005), rows=25)
    text = diff(run, champion, nudged, GATE, "decisions", code=1)
    assert text.startswith("Only small changes were found") and "Decisions: Small change." in text


def test_a_flipped_adverse_side_changes_every_decision(run, old, review):
    text = diff(run, old, review(adverse="above"), GATE, "decisions", code=1)
    assert "The adverse side was below the cut-off, and is now above it." in text
    assert "The decision changed for all of the 120 rows" in text and "come from" not in text


def test_a_shift_in_the_data_is_laid_to_the_data(run, review, book, indebted, fit):
    joblib.dump(fit(), "model.joblib")
    sides = [review("model.joblib", data, rows=30) for data in (book, indebted)]
    text = diff(run, *sides)
    assert "The model is the same. The data is different. So the changes come from the data" in text
    assert "1 of 5 inputs shifted enough to matter. The median of “debt” went from" in text
    assert not list(Path().rglob("diff.*"))
    mean = compare(*sides).topics["outputs"].mean
    expected = [output_of(fit(), data).mean() for data in (book, indebted)]
    assert [mean.old, mean.new] == pytest.approx(expected)


def test_an_unchanged_wrapper_does_not_show_that_the_model_is(run, review, book, fit):
    Path("wrap.py").write_text("import joblib\npredict = joblib.load('model.joblib')\n")

    def quarter(model, data):
        joblib.dump(model, "model.joblib")
        return review("wrap.py:predict", data, rows=20)

    first, retrained = quarter(fit(), book[:60]), fit()
    text = diff(run, first, quarter(fit(), book[:60]))
    assert "The model seems the same: rows with the same inputs get the same outputs." in text
    retrained.coef_ = -retrained.coef_
    text = diff(run, first, quarter(retrained, book[60:]))
    assert "do not show whether the model is the same. Its file is unchanged, but may" in text
    assert "come from" not in text
    assert "The model is different." in diff(run, first, quarter(retrained, book[:60]))


def test_a_removed_input_is_named_in_every_format(run, old, retrained):
    texts = [diff(run, old, retrained, "--out", "d", "--format", "html,pdf,md")]
    texts += [Path("d", name).read_text(encoding="utf-8") for name in ("diff.html", "diff.md")]
    texts.append(PdfReader("d/diff.pdf").pages[0].extract_text())
    for text in (" ".join(text.split()) for text in texts):
        assert "Review is needed" in text and "It no longer uses “debt”." in text
        assert "So the changes come from the model." in text
    assert "It now uses “debt”." in diff(run, retrained, old)


def test_importance_is_the_reports(old, retrained):
    importance = compare(old, retrained).topics["reasons"].importance
    for side, results in (("old", old), ("new", retrained)):
        found = {item.name: getattr(item, side) for item in importance if getattr(item, side)}
        assert found == pytest.approx({d.feature: d.importance for d in results.drivers.features})


def test_nearly_every_row_with_another_main_reason_is_listed(old, retrained):
    mains = [r.reasons.query("rank == 1").set_index("row") for r in (old, retrained)]
    both = mains[0].join(mains[1].add_suffix("_new"), how="outer")
    other = (both["feature"] != both["feature_new"]) | (both["effect"] * both["effect_new"] < 0)
    rows = list_changed_rows(compare(old, retrained))
    listed = set(rows.query("reason_change == 'main'")["row"])
    assert listed <= set(both.index[other]) and len(listed) >= 0.9 * other.sum() > 20


def test_a_reversed_effect_shows_in_the_rows_though_importance_stays(analyse, book):
    data, options = book[FEATURES], SMALL | {"target": None, "rows": 40}
    first = analyse(lambda x: x["income"] + x["debt"], data, **options)
    changes = compare(first, analyse(lambda x: x["income"] - x["debt"], data, **options))
    reasons = changes.topics["reasons"]
    assert not to_review(reasons.importance) and reasons.status == "review"
    assert "decisions" not in changes.topics and changes.cause.model == "changed"
    with_debt = first.reasons.query("feature == 'debt'")["row"]
    assert set(list_changed_rows(changes)["row"]) == set(with_debt)


def test_a_small_feature_that_falls_idle_is_named_from_other_rows(analyse, loans):
    data, options = loans[FEATURES], SMALL | {"target": None}
    first = analyse(lambda x: x["income"] + 0.05 * x["age"], data, **options)
    second = analyse(lambda x: x["income"], data, seed=1, **options)
    assert to_review(compare(first, second).topics["reasons"].importance) == ["age"]


def test_a_constant_column_is_still_an_input(run, old, review, book):
    constant = review(data=book.assign(debt=0.5))
    text = diff(run, old, constant)
    assert "“debt” now has one value in every row." in text
    other = review(data=book.assign(debt=2))
    for sides in ((old, constant), (constant, old), (constant, other)):
        text = diff(run, *sides)
        assert " uses " not in text and "The model is different" not in text


def test_a_model_file_that_answers_differently_is_not_called_the_same(old, later):
    hashes = {"model": "0" * 64, "data": "1" * 64}
    sides = [altered(side, "provenance", sha256=hashes) for side in (old, later)]
    assert compare(*sides).cause.model == "changed"


def test_the_psi_is_that_of_the_whole_columns(analyse):
    rng = np.random.default_rng(0)

    def quarter(shift):
        region = rng.choice(["north", "south"], 4000, p=[0.5 + shift / 2, 0.5 - shift / 2])
        gains = rng.exponential(size=4000) * (rng.random(4000) < 0.005 + shift / 100)
        gaps = np.where(rng.random(4000) < shift / 2, np.nan, rng.normal(size=4000))
        columns = {"rate": rng.normal(shift, size=4000), "steady": rng.normal(size=4000)}
        return pd.DataFrame(columns | {"region": region, "gains": gains, "gaps": gaps})

    frames, options = [quarter(0), quarter(0.5)], SMALL | {"target": None, "rows": 3}
    changes = compare(*(analyse(lambda x: x["rate"], item, **options) for item in frames))
    drifts = {drift.name: drift for drift in changes.topics["population"].drifts}
    assert set(to_review(drifts.values())) == {"rate", "region", "gaps"}
    edges = frames[0]["rate"].quantile(np.arange(1, 10) / 10)
    for name, binned in {"rate": edges.searchsorted, "region": np.asarray}.items():
        old, new = (pd.Series(binned(item[name])).value_counts(normalize=True) for item in frames)
        assert drifts[name].psi == pytest.approx(((new - old) * np.log(new / old)).sum(), rel=0.1)
    assert (drifts["region"].level.name, drifts["gaps"].level.name) == ("north", "missing")


def test_a_fall_in_a_pass_rate_is_a_change(analyse, loans):
    data, options = loans[FEATURES], {"target": None, "discretize": False}
    linear = analyse(lambda x: x["income"], data, **options)
    wavy = analyse(lambda x: np.sin(9 * x["income"]), data, **options)
    assert "faithful" in to_review(compare(linear, wavy).topics["checks"].rates)


def test_rows_without_ids_are_paired_only_where_they_are_in_one_order(review, book, indebted):
    first = review(id=None, shap_rows=0)
    others = book[::-1], indebted, book.drop(index=100)
    paired = [len(compare(first, review(data=data, id=None, shap_rows=0)).pairs) for data in others]
    assert paired == [0, 120, 0]


def test_a_repeated_id_is_matched_to_nobody(old, review, book):
    repeated = book.assign(name=book["name"].replace("n1", "n0"))
    assert list(compare(old, review(data=repeated, rows=5)).pairs.old) == list(range(2, 120))


@pytest.mark.parametrize(
    ("options", "said", "unknown"),
    [
        ({"class_": "no"}, "The two analyses explain different outputs", 4),
        ({"discretize": False}, "--discretize was on, and is off", 1),
        ({"reference": "near-threshold"}, "--reference was all, and is near-threshold", 2),
        ({"threshold": 0.6}, "The cut-off moved from 30% to 60%", 0),
    ],
)
def test_other_settings_are_named(run, old, review, options, said, unknown):
    new = review(**options)
    assert said in diff(run, old, new, "--out", "d", "--format", "html,md")
    changes = compare(old, new)
    assert len(changes.with_status("unknown")) == unknown and changes.cause.model != "changed"


def test_a_gate_fails_on_a_change_and_on_what_was_not_compared(run, old, retrained, review):
    assert "pass population" in diff(run, old, retrained, GATE, "population")
    assert "FAIL reasons" in diff(
        run, old, retrained, GATE, "reasons", "--out", "d", "--format", "md", code=1
    )
    assert Path("d/diff.md").exists()
    diff(run, old, retrained, GATE, "any", code=1)
    diff(run, old, old, GATE, "any")
    assert "Not compared" in diff(run, old, review(samples=100), GATE, "checks", code=1)
    diff(run, old, review(class_="no"), GATE, "any", code=1)
    assert "population" in diff(run, old, old, GATE, "people", code=2)


@pytest.mark.parametrize("hidden_by", ["old", "new", "config"])
def test_what_is_hidden_anywhere_is_hidden_in_both(run, old, later, hidden_by):
    sides, options = {"old": old, "new": later}, ["--out", "d", "--format", "html,md"]
    medians = [side.profile.inputs["debt"].typical.replace("-", "−") for side in sides.values()]
    secrets = [f"from {medians[0]}", f"to {medians[1]}", *(f">{median}<" for median in medians)]
    secrets.append(f",{list_changed_rows(compare(old, later))['id'].iloc[0]},")
    shown = diff(run, old, later, *options) + everything_written()
    assert all(secret in shown for secret in secrets)
    if hidden_by == "config":
        Path("limereport.toml").write_text('redact = ["debt", "name"]')
    else:
        sides[hidden_by] = sides[hidden_by].redacted(redact=["debt", "name"])
    shown = diff(run, *sides.values(), *options) + everything_written()
    assert [secret for secret in secrets if secret in shown] == []
    assert "Hidden, and so not compared: “debt”" in shown and len(pd.read_csv("d/changed_rows.csv"))


def test_a_hidden_column_need_be_known_to_only_one_side(run, old, retrained):
    diff(run, old, retrained, "--redact", "debt")
    assert "nothing would be hidden" in diff(run, old, retrained, "--redact", "wages", code=2)


def test_labels_come_from_either_dictionary_and_are_not_markup(run, review, retrained):
    labelled = review(dictionary=pd.DataFrame({"column": ["debt"], "label": ["<b>a|b"]}))
    assert "no longer uses “<b>a|b”" in diff(
        run, labelled, retrained, "--out", "d", "--format", "html,md"
    )
    assert "<b>a" not in everything_written() and "debt (" in everything_written()
    assert ">&lt;b&gt;a|b<" in Path("d/diff.html").read_text(encoding="utf-8")
    assert r"| &lt;b\>a\|b |" in Path("d/diff.md").read_text(encoding="utf-8")


def as_format_2(results):
    """Without what that format lacks."""
    older = altered(results, "provenance", first_format=2, self_contained=False)
    return older.model_copy(update={"prediction_table": None})


@pytest.mark.parametrize(("first", "second"), [(1, 1), (1, 2), (2, 1), (2, 2)])
def test_earlier_formats_say_what_was_not_compared(run, first, second):
    paths = [SAMPLES / f"format-{number}/results.json" for number in (first, second)]
    result = run("diff", *paths, "--out", "d", "--format", "html,md", GATE, "any")
    text = " ".join(result.out.split())
    assert result.code == 0 and text.startswith("No notable change was found.")
    assert "The results do not hold every row’s output." in text
    assert ("Reasons: Not compared. Results from an earlier" in text) == (1 in (first, second))
    assert ("whose checks were different" in text) == (first != second)


def test_format_2_gives_the_whole_datas_shares_and_its_analysed_rows(
    run, champion, review, portfolio, fit
):
    data = portfolio.assign(debt=portfolio["debt"] + 0.3)
    new = review(data=data, rows=25)
    text = diff(run, as_format_2(champion), new, GATE, "decisions", code=1)
    before, after = (output_of(fit(), side) for side in (portfolio, data))
    assert f"rose from {(before < 0.3).mean():.1%} to {(after < 0.3).mean():.1%}. That is" in text
    assert f"fell from {before.mean():.1%} to {after.mean():.1%}." in text
    flipped = ((before < 0.3) != (after < 0.3)).iloc[champion.rows["row"]]
    assert f"changed for {flipped.sum() or 'none'} of the {len(flipped)} rows that" in text
    assert "Reasons: Not compared. One analysis is from an earlier limereport" in text


def test_format_2_still_shows_a_large_change_in_the_effects(run, old, retrained):
    text = diff(run, as_format_2(old), retrained)
    assert "Reasons: Needs review. The average effect of “debt” fell" in text
    assert "The rows’ lists of reasons were not compared" in text


def test_an_input_that_is_only_spelt_otherwise_is_not_removed(analyse, book):
    def under(name):
        data = book[FEATURES].rename(columns={"debt": name})
        return analyse(lambda x: x[name] - x["income"], data, target=None, **SMALL)

    for sides in permutations([under("debt__k_"), under("debt (k)")]):
        cause = compare(*sides).cause
        assert not (cause.removed or cause.added) and cause.model == "alike"


def test_several_classes_are_compared_by_the_class_that_is_predicted(run, analyse, book):
    def model(bonus):
        def predict(x):
            odds = np.exp(x[["income", "debt", "age"]].to_numpy() + np.array([0, 0, bonus]))
            return odds / odds.sum(axis=1, keepdims=True)

        predict.classes_ = ["a", "b", "c"]
        return predict

    data = book[FEATURES]
    sides = [analyse(model(bonus), data, target=None, **SMALL) for bonus in (0, 2)]
    assert "rows that are predicted “c” rose" in diff(run, *sides, "--out", "d", "--format", "html")
    rows = pd.read_csv("d/changed_rows.csv").query("old_decision != new_decision")
    before, after = (model(bonus)(data).argmax(axis=1) for bonus in (0, 2))
    assert sorted(rows["row"]) == list(np.flatnonzero(before != after))
    assert rows["reason_change"].isna().all()


def test_audits_of_served_reasons_are_compared(run):
    true = audit(log_of())
    text = diff(run, true, audit(log_of(skip=1)), "--out", "d", "--format", "html,md")
    assert text.startswith("Review is needed for the reasons and the explanation checks.")
    assert "The reasons that people were given changed for all of the 120 rows" in text
    first, names = pd.read_csv("d/changed_rows.csv").iloc[0], log_of().groupby("row")["feature"]
    assert first["old_served"].startswith(names.first()[first["row"]] + " (")
    assert first["new_served"].startswith(first["old_served"].split("; ")[1])
    reversed_once = log_of().assign(weight=lambda log: log["weight"] * np.sign(log["row"] - 0.5))
    changes = compare(true, audit(reversed_once, seed=1))
    assert list(list_changed_rows(changes)["id"]) == ["A000"]
    ranks = audit(log_of().drop(columns="weight"))
    assert "different explainers" in diff(run, true, ranks, "--out", "d", "--format", "html,md")
    # A log of only some rows is no sample of the data.
    assert compare(true, audit(log_of(EFFECTS[EFFECTS["debt"].abs() > 2]))).passes("reasons")


def test_texts_are_compared_by_their_words(run):
    words = np.random.default_rng(0).choice(["paid", "the", "loan", "bank", "was"], (30, 4))
    data = pd.DataFrame(
        {"note": [" ".join(item) + " late" * (at > 0) for at, item in enumerate(words)]}
    )

    def analysis(word):
        def model(texts):
            return np.array([1.0 * (word in text) for text in texts])

        return limereport.analyze(model, data, text="note", samples=50, runs=3, quick=True, jobs=1)

    old, new = analysis("late"), analysis("bank")
    assert "The average effect of “late” fell" in diff(
        run, old, new, "--out", "d", "--format", "html,md"
    )
    text = diff(run, old, new, "--redact", "note", "--out", "d", "--format", "md,html")
    assert "The words are hidden" in text and "“late”" not in text + everything_written()


def test_pictures_are_compared_by_their_outputs(run):
    tiles = np.random.default_rng(0).integers(0, 255, (2, 3, 3, 3), np.uint8)
    for name, item in zip("ab", tiles, strict=True):
        Image.fromarray(item.repeat(8, axis=0).repeat(8, axis=1)).save(f"{name}.png")
    Path("data.csv").write_text("file\na.png\nb.png\n")

    def analysis(channel):
        def model(pictures):
            return np.asarray(pictures)[:, :8, :8, channel].mean(axis=(1, 2))

        return limereport.analyze(model, "data.csv", image="file", samples=30, runs=3, quick=True)

    text = diff(run, analysis(0), analysis(1), "--out", "d", "--format", "html,md")
    assert "Review is needed for the model outputs." in text and "regions cannot be matched" in text


def test_a_few_different_rows_prove_nothing_of_the_reasons(run, review):
    text = diff(run, review(rows=0, row=[1, 2]), review(rows=0, row=[3, 4]))
    assert "The reasons and the explanation checks could not be compared." in text
    assert "Reasons: Not compared. Too few rows were analysed." in text


def test_a_model_with_no_signal_can_be_compared(run, analyse, loans):
    data = loans[FEATURES]
    flat = analyse(
        lambda x: 1.0 * x["income"].isin(data["income"][:200]), data, target=None, rows=0, row=300
    )
    assert set(flat.rows["verdict"]) == {"no_signal"}
    assert diff(run, flat, flat, "--out", "d", "--format", "html").startswith("No notable change")
