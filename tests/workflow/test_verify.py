import json
import shutil
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from external import served_kit
from PIL import Image

import limereport
from limereport import pipeline
from limereport.explain.explainers import ENGINES
from limereport.output.folder import write_files
from limereport.output.manifest import MANIFEST
from limereport.spaces.replica import Replica
from limereport.verify import verification
from limereport.verify.mismatches import check_csv, mismatches

VERIFY = ("verify", "out", "model.joblib", "loans.csv")


def failures(result):
    assert result.code == 1
    return "\n".join(line for line in result.out.splitlines() if line.startswith("FAIL"))


def edit(change, path=Path("out/results.json")):
    stored = json.loads(path.read_bytes())
    change(stored)
    path.write_text(json.dumps(stored))


def test_true_results_pass_whatever_the_config_the_date_and_the_line_ends(project, run):
    Path("limereport.toml").write_text('seed = 5\ntrain = "other.csv"\nnonsense = 1')
    edit(lambda stored: stored["provenance"].update(date="2020-01-01", versions={"numpy": "1"}))
    rows = Path("out/rows.csv")
    rows.write_bytes(rows.read_bytes().replace(b"\n", b"\r\n"))
    result = run(*VERIFY)
    assert result.code == 0
    assert {line.partition(":")[0] for line in result.out.splitlines()} >= {
        *(f"pass  {name}" for name in ("model", "data", "rows.csv", "weights.csv", "results.json")),
        *("pass  effects", "pass  stock lime", "pass  shap package"),
    }
    assert "rows.csv: every cell is as in results.json, apart from its line ends" in result.out
    assert "weights.csv: every cell is as in results.json\n" in result.out
    assert "skip  results.json: it has been changed since" in result.out
    assert "cannot vouch for the date, the file names" in result.out


def test_other_line_ends_in_an_input_are_told_from_other_changes(project, run):
    def convert(name):
        Path(name).write_bytes(Path(name).read_bytes().replace(b"\n", b"\r\n"))

    convert("loans.csv")
    result = run(*VERIFY)
    assert result.code == 0 and "SHA-256, apart from its line ends" in result.out
    assert run("check", "out", "--data", "loans.csv").code == 0
    Path("loans.csv").write_bytes(Path("loans.csv").read_bytes().replace(b"yes", b"y\res", 1))
    convert("model.joblib")
    model, data = failures(run(*VERIFY)).splitlines()
    assert "loans.csv has changed" in data and model.startswith("FAIL  model")


def test_every_file_that_the_manifest_lists_must_be_there_unchanged(project, run):
    limereport.load("out").write("out", format="html,md", sections="drivers")
    write_files(Path("out"), {"diff.md": b"Nothing changed", "diff.html": b"Nothing changed"})
    gone = ["diff.html", "model_card.effect_1.png", "report.html", "rows.csv"]
    for name in gone:
        Path("out", name).rename(f"out/final {name}")
    Path("out/diff.md").write_text("All is well")
    failed = [line.split()[1].rstrip(":") for line in failures(run(*VERIFY)).splitlines()]
    assert sorted(failed) == sorted([*gone, "diff.md"])
    Path("out", MANIFEST).unlink()
    assert f"skip  {MANIFEST}" in run(*VERIFY).out


def test_a_full_analysis_passes_with_its_training_data_renamed(project, run, analyse, loans):
    loans.tail(300).to_csv("train.csv", index=False)
    options = {"train": "train.csv", "quick": False, "rows": 8, "runs": 3, "samples": 200}
    analyse("model.joblib", "loans.csv", **options).write("out", format=())
    assert "made with --train" in run(*VERIFY).err
    assert "train: loans.csv has changed" in failures(run(*VERIFY, "--train", "loans.csv"))
    shutil.move("train.csv", "renamed.csv")
    assert run(*VERIFY, "--train", "renamed.csv").code == 0


def test_a_changed_model_is_named_and_never_loaded(project, run, fit, monkeypatch):
    joblib.dump(fit(["income"]), "model.joblib")
    monkeypatch.setattr(joblib, "load", lambda *_: pytest.fail("loaded"))
    assert failures(run(*VERIFY)).startswith("FAIL  model: model.joblib has changed")


@pytest.mark.parametrize("reference", ["scoring/rule.py:score", "scoring.rule:score"])
def test_changed_code_is_never_imported(project, run, reference):
    Path("scoring").mkdir()
    for name in ("__init__.py", "rule.py"):
        Path("scoring", name).write_text("open('ran', 'w').close()")
    assert "rule.py has changed" in failures(run("verify", "out", reference, "loans.csv"))
    assert not Path("ran").exists()


@pytest.mark.parametrize("roles", [["model"], ["data"], ["model", "data"]])
def test_results_whose_hashes_were_removed_fail(project, run, roles, monkeypatch):
    edit(lambda stored: [stored["provenance"]["sha256"].pop(role) for role in roles])
    monkeypatch.setattr(joblib, "load", lambda *_: pytest.fail("loaded"))
    assert failures(run(*VERIFY)).count("its hash has been removed") == len(roles)


def test_results_of_the_first_format_are_left_to_their_own_version(project, run):
    shutil.copy(Path(__file__).parents[1] / "samples/format-1/results.json", "old.json")
    limereport.load("old.json").write("saved again", format=())
    for location in ("old.json", "saved again"):
        result = run("verify", location, "model.joblib", "loans.csv")
        assert (result.code, result.out) == (2, "")
        assert "Verify it with limereport 0.1.0" in result.err


@pytest.mark.parametrize("flags", ["--redact income --redact repaid", "--redact-values"])
def test_results_that_render_redacted_still_verify(project, run, flags):
    assert run("render", "out", "--format", "md", "--sections", "summary", *flags.split()).code == 0
    assert run(*VERIFY).out.endswith("Verified.\n")


def test_a_changed_cell_is_named(project, run):
    Path("loans.csv").write_text(Path("loans.csv").read_text().replace("yes", "no", 1))
    assert failures(run(*VERIFY)).startswith("FAIL  data: loans.csv has changed")


def test_a_changed_figure_is_named_even_if_the_csv_agrees(project, run):
    results = limereport.load("out")
    results.weight_table.mean[7] += 1e-4
    results.write("out", format=())
    row, feature = results.weights.loc[7, ["row", "feature"]]
    [line] = failures(run(*VERIFY)).splitlines()
    assert f"weight_table.mean of row {row}, {feature}, is" in line


def test_a_changed_csv_is_named(project, run):
    lines = Path("out/rows.csv").read_text().splitlines()
    cells = lines[3].split(",")
    lines[3] = ",".join([*cells[:2], "stable_only", *cells[3:]])
    Path("out/rows.csv").write_text("\n".join(lines))
    Path("out/weights.csv").write_text(Path("out/weights.csv").read_text() + "1,debt\n")
    first, second = failures(run(*VERIFY)).splitlines()
    assert "rows.csv: line 4, verdict, is 'stable_only'" in first and "weights.csv" in second


def test_a_number_may_be_spelled_otherwise_but_not_changed(project):
    table, path = limereport.load("out").weight_table, Path("out/weights.csv")
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    cells["mean"] = [f"{float(cell):.8e}" for cell in cells["mean"]]
    cells.to_csv(path, index=False)
    assert check_csv(path, table).text.endswith("saved again")
    cells.loc[2, "mean"] = "1" + cells.loc[2, "mean"].lstrip("-")
    cells.to_csv(path, index=False)
    assert "line 4, mean" in check_csv(path, table).text


def test_every_stored_value_is_compared(project):
    true = limereport.load("out")
    document = json.loads(Path("out/results.json").read_bytes())

    def places(node):
        keys = node if isinstance(node, dict) else range(len(node))[:1]
        for key in keys:
            yield from places(node[key]) if isinstance(node[key], dict | list) else [(node, key)]

    tried = 0
    for node, key in places(document):
        was = node[key]
        if isinstance(was, bool | str):
            node[key] = not was if isinstance(was, bool) else was + "x"
        else:
            node[key] = (was or 0) * 1.02 + 0.001 if not isinstance(was, int) else was + 1
        try:
            changed = type(true).model_validate_json(json.dumps(document))
        except ValueError:
            continue
        finally:
            node[key] = was
        assert mismatches(changed, true, ()), key
        tried += 1
    assert tried > 100


def test_rounding_is_allowed_for_in_the_outputs_own_units(analyse, loans):
    data, options = loans.drop(columns="repaid"), {"target": None, "rows": 5, "runs": 3}
    for unit in (1e-9, 1e9):
        stored, fresh = (
            analyse(lambda x, unit=unit: unit * np.asarray(x)[:, 0], data, **options) for _ in "ab"
        )
        stored.weight_table.mean[:] += 1e-6 * unit
        assert not mismatches(stored, fresh, ())
        stored.weight_table.mean[0] += 1e-3 * unit
        assert mismatches(stored, fresh, ())


def test_only_the_verifiers_own_trust_counts(project, run, analyse, fit):
    skops = pytest.importorskip("skops.io")
    model = fit()
    model.helper = shutil.which
    skops.dump(model, "model.skops")
    analyse("model.skops", "loans.csv", rows=2, trust="shutil.which").write("out", format=())
    refused = run("verify", "out", "model.skops", "loans.csv")
    assert refused.code == 2 and "--trust shutil.which" in refused.err
    assert run("verify", "out", "model.skops", "loans.csv", "--trust", "shutil.which").code == 0


def test_results_made_in_memory_say_what_was_not_checked(project, run, analyse):
    analyse(rows=2).write("out", format=())
    result = run(*VERIFY)
    assert result.code == 0
    assert "skip  model" in result.out and "skip  data" in result.out
    assert "but for the checks skipped" in result.out


@pytest.mark.parametrize(
    ("owner", "stage", "field", "witness"),
    [
        (ENGINES["batched"], "explain", "weights", "stock lime"),
        (pipeline, "shapley_values", "values", "shap package"),
        (pipeline, "measure_effects", "effect", "effects"),
    ],
)
def test_a_fault_that_recomputes_the_same_is_caught_by_a_second_opinion(
    project, run, analyse, monkeypatch, owner, stage, field, witness
):
    true = getattr(owner, stage)

    def faulty(*arguments, **keywords):
        result = true(*arguments, **keywords)
        return replace(result, **{field: getattr(result, field) / 2})

    monkeypatch.setattr(owner, stage, faulty)
    analyse("model.joblib", "loans.csv", rows=10, shap_rows="all").write("out", format=())
    lines = failures(run(*VERIFY))
    assert f"FAIL  {witness}: row " in lines and "results.json" not in lines


def test_second_opinions_never_ask_the_replica(project, run, monkeypatch):
    honest, replicas = verification.second_opinions, []

    def without_replica(results, space):
        replicas.append(space.background.replica)
        for method in ("_codes", "_outputs"):
            monkeypatch.delattr(Replica, method)
        return honest(results, space)

    monkeypatch.setattr(verification, "second_opinions", without_replica)
    assert run(*VERIFY).code == 0
    assert replicas[0] is not None


def test_a_decisions_results_pass_with_their_labels_and_not_with_others(project, run, loans):
    loans.assign(name=[f"A{row}" for row in loans.index]).to_csv("loans.csv", index=False)
    for name, label in (("labels.csv", "Income"), ("later.csv", "Yearly income")):
        Path(name).write_text(f"column,label\nincome,{label}\n")
    Path("limereport.toml").write_text('format = "html"\nsections = "summary"\nredact = "name"')
    flags = "--target repaid --id name --row-id A7 --group repaid --threshold 0.2 --adverse below"
    flags += " --reference near-threshold --rows 8 --runs 3 --samples 200 --dictionary labels.csv"
    assert run("report", *VERIFY[2:], "--out", "out", "--quick", *flags.split()).code == 0
    assert run(*VERIFY, "--dictionary", "labels.csv").out.endswith("Verified.\n")

    assert run("render", "out", "--dictionary", "later.csv").code == 0
    assert "made with --dictionary" in run(*VERIFY).err
    assert "labels.csv has changed" in failures(run(*VERIFY, "--dictionary", "labels.csv"))
    assert run(*VERIFY, "--dictionary", "later.csv").code == 0
    assert ",Yearly income" in Path("out/notices.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("codes", "is_refused"), [("ZY ", False), ("AA ", True), ("ABC", True), ("A  ", True)]
)
def test_another_dictionary_may_reword_codes_but_not_regroup_them(analyse, codes, is_refused):
    def dictionary(codes):
        columns = ["income", "debt", "age"]
        return pd.DataFrame({"column": columns, "label": columns, "reason": list(codes)})

    options = {"rows": 20, "runs": 3, "samples": 200, "adverse": "below"}
    results = analyse(dictionary=dictionary("AB "), **options)
    if is_refused:
        with pytest.raises(limereport.LimeReportError, match="Run `report` again"):
            results.relabelled(dictionary(codes))
    else:
        later, fresh = (
            results.relabelled(dictionary(codes)),
            analyse(dictionary=dictionary(codes), **options),
        )
        assert {"Z", "Y"} <= set(later.notice_table.code)
        assert list(later.notice_table.code) == list(fresh.notice_table.code)
        assert list(later.reason_table.code) == list(fresh.reason_table.code)


_SERVING = """
import numpy as np
from external.served_kit import score

def seeded(row):
    return [("debt", 2 * row["debt"].item() + np.random.normal(0, 0.1))]

def unseeded(row):
    return [("debt", 2 * row["debt"].item() + np.random.default_rng().normal(0, 0.1))]
"""


@pytest.mark.parametrize(
    "source", ["log.csv", "codes.csv", "serving.py:seeded", "serving.py:unseeded"]
)
def test_an_audit_is_verified_against_what_was_served(run, source):
    Path("serving.py").write_text(_SERVING)
    served_kit.DATA.to_csv("data.csv", index=False)
    served_kit.log_of().to_csv("log.csv", index=False)
    served_kit.log_of().drop(columns="weight").to_csv("codes.csv", index=False)
    options = {"rows": 10, "runs": 3, "threshold": 0, "adverse": "above"}
    audit = served_kit.audit(source, "serving.py:score", "data.csv", **options)
    audit.write("out", format="html", sections="summary")
    words = ["verify", "out", "serving.py:score", "data.csv"]
    assert "made with --explanations" in run(*words).err
    result = run(*words, "--explanations", source)
    if "unseeded" in source:
        assert failures(result) and "until it has a seed" in result.out
    else:
        assert result.out.endswith("Verified.\n") and "pass  served_reasons.csv" in result.out
        assert "pass  effects" in result.out and "pass  shap package" in result.out
    served_kit.log_of(skip=1).to_csv("other.csv", index=False)
    assert "other.csv has changed" in failures(run(*words, "--explanations", "other.csv"))


_MEDIA_MODELS = """
import numpy as np

def text(texts):
    return np.array([("good" in t) - 0.5 * ("late" in t) * ("paid" in t) for t in texts])

def image(pictures):
    return np.array([np.asarray(p, float)[:12, :12].mean() / 255 for p in pictures])
"""


@pytest.mark.parametrize("kind", ["text", "image"])
def test_texts_and_pictures_are_verified_and_compared(run, kind):
    Path("models.py").write_text(_MEDIA_MODELS)
    cells = ["good client who paid late once or twice", "paid late and then paid late again"]
    if kind == "image":
        cells, rng = ["a.png", "b.png"], np.random.default_rng(0)
        for name in cells:
            tiles = rng.integers(0, 255, (3, 3, 3), np.uint8)
            Image.fromarray(tiles.repeat(8, axis=0).repeat(8, axis=1)).save(name)
    Path("data.csv").write_text("\n".join(["item", *cells]))
    for seed, folder in enumerate(["out", "other"]):
        options = {kind: "item", "samples": 100, "quick": True, "seed": seed}
        limereport.analyze(f"models.py:{kind}", "data.csv", **options).write(folder, format=())
    result = run("verify", "out", f"models.py:{kind}", "data.csv")
    assert result.code == 0 and "pass  stock lime" in result.out and "pass  shap" in result.out
    headline = run("diff", "out", "other").out.splitlines()[0]
    assert headline.startswith("No notable change was found")
    if kind == "image":
        shutil.copy("a.png", "b.png")
        assert "or a picture" in failures(run("verify", "out", "models.py:image", "data.csv"))


def test_the_users_own_shap_values_are_needed_and_hashed(project, run, analyse):
    values = analyse(rows=5, shap_rows=5).weights.pivot(
        index="row", columns="feature", values="shap"
    )
    values.to_csv("shap.csv")
    analyse("model.joblib", "loans.csv", rows=5, compare="shap.csv").write("out", format=())
    assert "made with --compare" in run(*VERIFY).err
    assert "compare: loans.csv has changed" in failures(run(*VERIFY, "--compare", "loans.csv"))
    result = run(*VERIFY, "--compare", "shap.csv")
    assert result.code == 0 and "skip  shap package" in result.out


def test_predictions_and_groups_are_held_to_the_model(project, run, analyse, loans):
    options = {"group": "repaid", "threshold": 0.5, "shap_rows": "all", "runs": 3, "samples": 100}
    results = analyse("model.joblib", "loans.csv", **options)
    results.write("out", format=())
    passed = run(*VERIFY).out
    assert "pass  predictions.csv" in passed and "pass  group_gaps.csv" in passed

    for name, column in (("predictions.csv", "prediction"), ("group_gaps.csv", "gap")):
        lines = pd.read_csv(f"out/{name}", dtype=str)
        lines.loc[0, column] = "0.123"
        lines.to_csv(f"out/{name}", index=False)
    row = min(set(loans.index) - set(results.rows["row"]) - {0})

    def falsify(stored):
        stored["prediction_table"]["prediction"][row] = 0.5
        stored["groups"][1]["mean"] += 0.01
        stored["groups"][1]["rate"]["passed"] += 1
        stored["groups"][1]["gaps"]["debt"] += 0.01

    edit(falsify)
    failed = failures(run(*VERIFY))
    for text in (
        "predictions.csv: line 2, prediction, is '0.123'",
        "group_gaps.csv: line 2, gap, is '0.123'",
        f"prediction_table.prediction of row {row} is 0.5, but",
        *(f"groups[1].{field} is" for field in ("mean", "rate.passed", "gaps.debt")),
    ):
        assert text in failed
