from itertools import combinations
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from external.served_kit import EFFECTS, audit, log_of
from PIL import Image
from pypdf import PdfReader
from scipy.stats import ttest_ind

import limereport
from limereport.checks.rates import Noise
from limereport.diff.changes import Changes

FEATURES = ["income", "debt", "age", "tenure", "noise"]
WITHOUT_DEBT = [name for name in FEATURES if name != "debt"]
SMALL = {"samples": 200, "runs": 3, "shap_rows": "all"}
FORMAT_1 = Path(__file__).parents[1] / "samples/format-1/results.json"


@pytest.fixture(scope="module")
def book(loans):
    return loans.head(120).assign(name=[f"n{row}" for row in range(120)])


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
    return result.out + result.err


def changed(figures):
    return [own.name for own in figures if own.reading == "changed"]


def everything_written():
    return "".join(path.read_text("utf-8") for path in Path("d").iterdir())


def test_noise_is_welchs():
    a, b = np.array([1.0, 2, 4, 7]), np.array([5.0, 6, 9, 9, 20, 8])
    noise = Noise.of(*((x.var(ddof=1) / len(x), len(x) - 1) for x in (a, b)))
    test = ttest_ind(a, b, equal_var=False)
    assert noise.chance_of(a.mean() - b.mean()) == pytest.approx(test.pvalue)
    assert noise.margin(0.05) == pytest.approx(np.ptp(test.confidence_interval()) / 2)


@pytest.mark.parametrize("options", [{}, {"rows": 25}, {"rows": 40, "shap_rows": 0, "top": 3}])
def test_another_seed_is_no_change(review, options):
    for pair in combinations([review(seed=seed, **options) for seed in range(3)], 2):
        changes = Changes(*pair)
        assert set(changes.answers.values()) == {"same"} and not changes.changed_rows
        assert any(own.old != own.new for own in changes.rates)


def test_a_shift_in_the_data_is_laid_to_the_data(run, review, book, indebted, fit):
    model = fit()
    joblib.dump(model, "model.joblib")
    sides = [review("model.joblib", data, rows=30) for data in (book, indebted)]
    text = diff(run, *sides)
    assert "The model is the same and the data is different, so the change comes from" in text
    assert "1 of 5 inputs shifted. The median of “debt” went from" in text
    assert "LIME" not in text and "seed" not in text and not list(Path().rglob("diff.*"))
    # Over the whole data, and not the 30 rows that were sampled.
    outputs = [model.predict_proba(data[FEATURES])[:, 1] for data in (book, indebted)]
    changes = Changes(*sides)
    mean, [adverse] = changes.outputs[0], changes.decisions
    assert [mean.old, mean.new] == pytest.approx([own.mean() for own in outputs])
    assert [adverse.old, adverse.new] == pytest.approx([(own < 0.3).mean() for own in outputs])


def test_a_removed_input_is_named_in_every_format(run, old, retrained):
    texts = [diff(run, old, retrained, "--out", "d", "--format", "html,pdf,md")]
    texts += [Path("d", name).read_text(encoding="utf-8") for name in ("diff.html", "diff.md")]
    texts.append(PdfReader("d/diff.pdf").pages[0].extract_text())
    for text in (" ".join(text.split()) for text in texts):
        assert "The outputs, the decisions and the reasons changed." in text
        assert "the change comes from the model. The input “debt” was removed." in text
    assert "The input “debt” was added." in diff(run, retrained, old)


def test_importance_is_the_reports(old, retrained):
    importance = Changes(old, retrained).importance
    for side, results in (("old", old), ("new", retrained)):
        found = {own.name: getattr(own, side) for own in importance if getattr(own, side)}
        assert found == pytest.approx({d.feature: d.importance for d in results.drivers.features})


def test_the_changed_rows_are_those_that_the_model_decides_otherwise(
    run, old, review, book, indebted, fit
):
    diff(run, old, review(data=indebted[::-1]), "--out", "d", "--format", "html")
    rows = pd.read_csv("d/changed_rows.csv")
    before, after = (fit().predict_proba(own[FEATURES])[:, 1] for own in (book, indebted))
    flipped = rows[rows["old_decision"] != rows["new_decision"]]
    assert set(flipped["id"]) == set(book["name"][(before < 0.3) != (after < 0.3)]) != set()
    assert (rows["row"] == 119 - rows["old_row"]).all() and set(rows["inputs"]) == {"changed"}
    assert rows["new_prediction"].to_numpy() == pytest.approx(after[rows["old_row"]])
    page = Path("d/diff.html").read_text("utf-8")
    assert all(f">{name}<" in page for name in flipped["id"])


def test_nearly_every_row_with_another_main_reason_is_listed(old, retrained):
    mains = [r.reasons.query("rank == 1").set_index("row") for r in (old, retrained)]
    both = mains[0].join(mains[1].add_suffix("_new"), how="outer")
    other = (both["feature"] != both["feature_new"]) | (both["effect"] * both["effect_new"] < 0)
    rows = Changes(old, retrained).changed_rows
    listed = {own.row[0] for own in rows if own.reason_change == "main"}
    assert listed <= set(both.index[other]) and len(listed) >= 0.9 * other.sum() > 20


def test_a_reversed_effect_shows_in_the_rows_though_importance_stays(analyse, book):
    data, options = book[FEATURES], SMALL | {"target": None, "rows": 40}
    first = analyse(lambda x: x["income"] + x["debt"], data, **options)
    changes = Changes(first, analyse(lambda x: x["income"] - x["debt"], data, **options))
    assert not changed(changes.importance) and changes.answers["reasons"] == "changed"
    assert "decisions" not in changes.answers and changes.model == "changed"
    with_debt = first.reasons.query("feature == 'debt'")["row"]
    assert {own.row[0] for own in changes.changed_rows} == set(with_debt)


def test_a_small_feature_that_falls_idle_is_named_from_other_rows(analyse, loans):
    data, options = loans[FEATURES], SMALL | {"target": None}
    first = analyse(lambda x: x["income"] + 0.05 * x["age"], data, **options)
    second = analyse(lambda x: x["income"], data, seed=1, **options)
    assert changed(Changes(first, second).importance) == ["age"]


def test_a_constant_column_is_still_an_input(run, old, review, book):
    constant = review(data=book.assign(debt=0.5))
    text = diff(run, old, constant)
    assert "“debt” now has one value in every row." in text
    other = review(data=book.assign(debt=2))
    for sides in ((old, constant), (constant, old), (constant, other)):
        text = diff(run, *sides)
        assert "removed" not in text and "added" not in text and "model changed" not in text


def test_a_model_file_that_answers_differently_is_not_called_the_same(old, later):
    hashes = {"model": "0" * 64, "data": "1" * 64}
    sides = [
        own.model_copy(update={"provenance": own.provenance.model_copy(update={"sha256": hashes})})
        for own in (old, later)
    ]
    assert Changes(*sides).model == "erratic"


def test_the_psi_is_that_of_the_whole_columns(analyse):
    rng = np.random.default_rng(0)

    def quarter(shift):
        region = rng.choice(["north", "south"], 4000, p=[0.5 + shift / 2, 0.5 - shift / 2])
        gains = rng.exponential(size=4000) * (rng.random(4000) < 0.005 + shift / 100)
        gaps = np.where(rng.random(4000) < shift / 2, np.nan, rng.normal(size=4000))
        columns = {"rate": rng.normal(shift, size=4000), "steady": rng.normal(size=4000)}
        return pd.DataFrame(columns | {"region": region, "gains": gains, "gaps": gaps})

    frames, options = [quarter(0), quarter(0.5)], SMALL | {"target": None, "rows": 3}
    changes = Changes(*(analyse(lambda x: x["rate"], own, **options) for own in frames))
    drifts = {own.name: own for own in changes.drifts}
    assert set(changed(changes.drifts)) == {"rate", "region", "gaps"}
    edges = frames[0]["rate"].quantile(np.arange(1, 10) / 10)
    for name, binned in {"rate": edges.searchsorted, "region": np.asarray}.items():
        old, new = (pd.Series(binned(own[name])).value_counts(normalize=True) for own in frames)
        assert drifts[name].psi == pytest.approx(((new - old) * np.log(new / old)).sum(), rel=0.1)
    assert (drifts["region"].level.name, drifts["gaps"].level.name) == ("north", "missing")


def test_a_fall_in_a_pass_rate_is_a_change(analyse, loans):
    data, options = loans[FEATURES], {"target": None, "discretize": False}
    linear = analyse(lambda x: x["income"], data, **options)
    wavy = analyse(lambda x: np.sin(9 * x["income"]), data, **options)
    assert "faithful" in changed(Changes(linear, wavy).rates)


def test_rows_without_ids_are_paired_only_where_they_are_the_same(review, book, indebted):
    options = {"id": None, "shap_rows": 0}
    first = review(**options)

    def inputs(data):
        return Changes(first, review(data=data, **options)).pairs.inputs.tolist()

    assert inputs(book[::-1]) == []
    assert inputs(indebted) == ["changed"] * 120
    assert inputs(book.drop(index=100)) == ["same"] * 100


@pytest.mark.parametrize(
    ("options", "said", "unknown"),
    [
        ({"class_": "no"}, "the probability of “yes”, then the probability of “no”", 5),
        ({"discretize": False}, "--discretize was on, and is off", 1),
        ({"reference": "near-threshold"}, "--reference was all, and is near-threshold", 2),
        ({"threshold": 0.6}, "The cut-off moved from 30% to 60%", 0),
    ],
)
def test_other_settings_are_named(run, old, review, options, said, unknown):
    new = review(**options)
    assert said in diff(run, old, new, "--out", "d", "--format", "html,md")
    changes = Changes(old, new)
    assert list(changes.answers.values()).count("unknown") == unknown
    assert changes.model != "changed" or changes.obstacle


def test_a_gate_fails_on_a_change_and_on_what_was_not_compared(run, old, retrained, review):
    gate = "--fail-on-change"
    assert "pass  population" in diff(run, old, retrained, gate, "population")
    assert "FAIL  reasons" in diff(
        run, old, retrained, gate, "reasons", "--out", "d", "--format", "md", code=1
    )
    assert Path("d/diff.md").exists()
    diff(run, old, retrained, gate, "any", code=1)
    diff(run, old, old, gate, "any")
    assert "Not compared" in diff(run, old, review(samples=100), gate, "checks", code=1)
    diff(run, old, review(class_="no"), gate, "any", code=1)
    assert "population" in diff(run, old, old, gate, "people", code=2)


@pytest.mark.parametrize("hidden_by", ["old", "new", "config"])
def test_what_is_hidden_anywhere_is_hidden_in_both(run, old, later, hidden_by):
    sides, options = {"old": old, "new": later}, ["--out", "d", "--format", "html,md"]
    secrets = [own.profile.inputs["debt"].typical.lstrip("-") for own in sides.values()]
    secrets.append(f",{Changes(old, later).changed_rows[0].id},")
    shown = diff(run, old, later, *options) + everything_written()
    assert all(secret in shown for secret in secrets)
    if hidden_by == "config":
        Path("limereport.toml").write_text('redact = ["debt", "name"]')
    else:
        sides[hidden_by] = sides[hidden_by].redacted(redact=["debt", "name"])
    shown = diff(run, *sides.values(), *options) + everything_written()
    assert not any(secret in shown for secret in secrets)
    assert "Hidden, and so not compared: “debt”" in shown and len(pd.read_csv("d/changed_rows.csv"))


def test_a_hidden_column_need_be_known_to_only_one_side(run, old, retrained):
    diff(run, old, retrained, "--redact", "debt")
    assert "nothing would be hidden" in diff(run, old, retrained, "--redact", "wages", code=2)


def test_labels_come_from_either_dictionary_and_are_not_markup(run, review, retrained):
    labelled = review(dictionary=pd.DataFrame({"column": ["debt"], "label": ["<b>a|b"]}))
    assert "“<b>a|b” was removed" in diff(
        run, labelled, retrained, "--out", "d", "--format", "html,md"
    )
    assert "<b>a" not in everything_written() and "debt (" in everything_written()
    assert ">&lt;b&gt;a|b<" in Path("d/diff.html").read_text(encoding="utf-8")
    assert r"| &lt;b\>a\|b |" in Path("d/diff.md").read_text(encoding="utf-8")


def as_format_1(results):
    """Without what that format lacks."""
    rows = dict.fromkeys(["sampled", "side", "adverse", "basis", "reasons"])
    lacking = {
        "row_table": results.row_table.model_copy(update=rows),
        "weight_table": results.weight_table.model_copy(update={"effect": None}),
        "provenance": results.provenance.model_copy(update={"first_format": 1}),
    }
    return results.model_copy(
        update=lacking | dict.fromkeys(["profile", "decision", "reason_table"])
    )


def test_format_1_is_compared_by_what_it_holds(run, old, retrained, review):
    result = run("diff", FORMAT_1, FORMAT_1, "--out", "d", "--format", "html,md")
    assert result.out.startswith("No change was found") and "LIME’s weights stand in" in result.out
    assert "changed" not in Changes(as_format_1(old), review(seed=2)).answers.values()
    changes = Changes(as_format_1(old), retrained)
    assert changes.evidence == "weights" and changes.answers["checks"] == "unknown"
    assert changed(changes.importance)[0] == "debt"
    assert changes.flipped.tolist() == Changes(old, retrained).flipped.tolist()
    text = diff(run, as_format_1(old), retrained, "--out", "d", "--format", "html,md")
    assert "Only one analysis has a cut-off" in text


def test_no_side_is_called_adverse_where_the_analyses_disagree_on_it(run, old, review):
    text = " ".join(diff(run, old, review(adverse="above")).split())
    assert "share of rows at or above 30% stayed at" in text and "adverse decisions" not in text


def test_format_1_names_an_input_as_its_model_stores_it(analyse, book):
    def under(name):
        data = book[FEATURES].rename(columns={"debt": name})
        return analyse(lambda x: x[name] - x["income"], data, target=None, **SMALL)

    old, new = as_format_1(under("debt__k_")), under("debt (k)")
    for changes in (Changes(old, new), Changes(new, old)):
        assert not (changes.removed or changes.added or changed(changes.importance))
    assert Changes(under("debt__k_"), new).removed == ["debt__k_"]


def test_several_classes_are_compared_by_the_class_that_is_predicted(run, analyse, book):
    def model(bonus):
        def predict(x):
            odds = np.exp(x[["income", "debt", "age"]].to_numpy() + np.array([0, 0, bonus]))
            return odds / odds.sum(axis=1, keepdims=True)

        predict.classes_ = ["a", "b", "c"]
        return predict

    data = book[FEATURES]
    sides = [analyse(model(bonus), data, target=None, **SMALL) for bonus in (0, 2)]
    assert "rows predicted “c” rose" in diff(run, *sides, "--out", "d", "--format", "html")
    rows = pd.read_csv("d/changed_rows.csv").query("old_decision != new_decision")
    assert len(rows) == (sides[0].rows["predicted"] != sides[1].rows["predicted"]).sum()
    assert rows["reason_change"].isna().all()


def test_audits_of_served_reasons_are_compared(run):
    true = audit(log_of())
    text = diff(run, true, audit(log_of(skip=1)), "--out", "d", "--format", "html,md")
    assert text.startswith("The reasons and the checks changed.") and "all hold fell" in text
    assert "served differ for 120 of the 120 rows" in " ".join(text.split())
    first, names = pd.read_csv("d/changed_rows.csv").iloc[0], log_of().groupby("row")["feature"]
    assert first["old_served"].startswith(names.first()[first["row"]] + " (")
    assert first["new_served"].startswith(first["old_served"].split("; ")[1])
    reversed_once = log_of().assign(weight=lambda log: log["weight"] * np.sign(log["row"] - 0.5))
    changes = Changes(true, audit(reversed_once, seed=1))
    assert [own.id for own in changes.changed_rows] == ["A000"]
    ranks = audit(log_of().drop(columns="weight"))
    assert "different explainers" in diff(run, true, ranks, "--out", "d", "--format", "html,md")
    # A log of only some rows is no sample of the data.
    assert Changes(true, audit(log_of(EFFECTS[EFFECTS["debt"].abs() > 2]))).passes("reasons")


def test_texts_are_compared_by_their_words(run):
    words = np.random.default_rng(0).choice(["paid", "the", "loan", "bank", "was"], (30, 4))
    data = pd.DataFrame(
        {"note": [" ".join(own) + " late" * (at > 0) for at, own in enumerate(words)]}
    )

    def analysis(word):
        def model(texts):
            return np.array([1.0 * (word in text) for text in texts])

        return limereport.analyze(model, data, text="note", samples=50, runs=3, quick=True, jobs=1)

    old, new = analysis("late"), analysis("bank")
    assert "“late” now counts for less" in diff(run, old, new, "--out", "d", "--format", "html,md")
    text = diff(run, old, new, "--redact", "note", "--out", "d", "--format", "md,html")
    assert "The words are hidden" in text and "“late”" not in text + everything_written()


def test_pictures_are_compared_by_their_outputs(run):
    tiles = np.random.default_rng(0).integers(0, 255, (2, 3, 3, 3), np.uint8)
    for name, own in zip("ab", tiles, strict=True):
        Image.fromarray(own.repeat(8, axis=0).repeat(8, axis=1)).save(f"{name}.png")
    Path("data.csv").write_text("file\na.png\nb.png\n")

    def analysis(channel):
        def model(pictures):
            return np.asarray(pictures)[:, :8, :8, channel].mean(axis=(1, 2))

        return limereport.analyze(model, "data.csv", image="file", samples=30, runs=3, quick=True)

    text = diff(run, analysis(0), analysis(1), "--out", "d", "--format", "html,md")
    assert "The outputs changed." in text and "regions cannot be matched" in text


def test_a_few_different_rows_prove_nothing_of_the_reasons(run, review):
    text = diff(run, review(rows=0, row=[1, 2]), review(rows=0, row=[3, 4]))
    assert "the reasons and the checks could not be compared" in text.splitlines()[0]
    assert "too few rows" in text and "No analysed row could be found in both" in text


def test_a_model_with_no_signal_can_be_compared(run, analyse, loans):
    data = loans[FEATURES]
    flat = analyse(
        lambda x: 1.0 * x["income"].isin(data["income"][:200]), data, target=None, rows=0, row=300
    )
    assert set(flat.rows["verdict"]) == {"no_signal"}
    assert diff(run, flat, flat, "--out", "d", "--format", "html").startswith("No change was found")
