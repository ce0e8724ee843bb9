import json
from pathlib import Path

import jsonschema
import pytest

import limereport
from limereport.results.results import FORMAT_VERSION
from limereport.results.rules import Rule
from limereport.results.schema import results_schema
from limereport.results.store import to_json

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/results.schema.json").read_bytes())


def sample(version):
    return ROOT / f"tests/samples/format-{version}/results.json"


def test_the_published_schema_is_current():
    remedy = "Run: python -m limereport.results.schema > docs/results.schema.json"
    assert json.loads(results_schema()) == SCHEMA, remedy


@pytest.mark.parametrize("options", [{}, {"quick": False, "shap_rows": 3, "group": "repaid"}])
def test_real_results_follow_the_schema(analyse, options):
    results = json.loads(to_json(analyse(rows=8, runs=3, samples=200, **options)))
    validator = jsonschema.Draft202012Validator(SCHEMA)
    validator.validate(results)
    results["row_table"]["verdict"][0] = "fine"
    assert not validator.is_valid(results)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_sample_of_every_format_opens_and_renders(run, version):
    assert run("render", sample(version), "--out", "out", "--format", "html").code == 0
    assert "12 of the 150 rows" in " ".join(Path("out/report.html").read_text("utf-8").split())
    stored = json.loads(sample(version).read_bytes())["row_table"]
    first = Path("out/rows.csv").read_text().splitlines()[1]
    assert first.startswith(f"{stored['row'][0]},{stored['prediction'][0]},{stored['verdict'][0]},")


@pytest.mark.parametrize(
    "command", ["render .", "check . --min-stable 0", "diff . .", "verify . m d"]
)
def test_a_newer_format_is_refused(run, command):
    newer = {"novel": 1, "format_version": FORMAT_VERSION + 1, "rates": "changed"}
    Path("results.json").write_text(json.dumps(newer))
    result = run(*command.split())
    assert result.code == 2
    assert f"format version {FORMAT_VERSION + 1}" in result.err and "Upgrade" in result.err


def test_results_open_however_their_json_is_laid_out():
    stored = json.loads(sample(FORMAT_VERSION).read_bytes())
    Path("results.json").write_text(json.dumps(stored, indent=2, sort_keys=True))
    assert not lost(stored, json.loads(to_json(limereport.load("."))))


def lost(before, after, path=""):
    """The places of `before` whose values `after` does not have."""
    if isinstance(before, dict) and isinstance(after, dict):
        return {p for k, v in before.items() for p in lost(v, after.get(k, ...), f"{path}.{k}")}
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return {p for pair in zip(before, after, strict=True) for p in lost(*pair, path)}
    return set() if before == after else {path}


def test_format_1_opens_whole_but_for_the_sentences_that_templates_now_make():
    stored = json.loads(sample(1).read_bytes())
    results = limereport.load(sample(1))
    reworded = {".subject.wording", ".diagnosis.remedies.name", ".diagnosis.recommended.name"}
    changed = lost(stored, json.loads(to_json(results))) - reworded
    assert changed == {".format_version", ".settings.group"}
    names = [remedy["name"] for remedy in stored["diagnosis"]["remedies"]]
    assert [remedy.name for remedy in results.diagnosis.remedies][1:] == names[1:]
    assert results.settings.group == () and results.reasons.empty


@pytest.mark.parametrize("version", [1, 2])
def test_the_printed_rules_of_earlier_formats_become_data(version):
    results = limereport.load(sample(version))
    assert {rule.text for rule in results.rules} == set(results.weight_table.rule)
    assert all(Rule.where(rule.feature, *rule.conditions) == rule for rule in results.rules)


def test_a_setting_that_this_version_lacks_is_kept():
    stored = json.loads(sample(FORMAT_VERSION).read_bytes())
    stored["settings"]["novel"] = 3
    Path("results.json").write_text(json.dumps(stored))
    assert limereport.load(".").settings.novel == 3


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda stored: stored["row_table"]["verdict"].insert(3, "fine"), "row_table.verdict.3"),
        (lambda stored: stored["weight_table"]["mean"].pop(), "differ in length"),
        (lambda stored: stored["weight_table"].pop("mean"), "weight_table.mean"),
        (lambda stored: stored["weight_table"].update(novel=[]), "weight_table.novel"),
        (lambda stored: stored["row_table"].update(jaccard=None), "row_table.jaccard"),
        (lambda stored: stored.update(row_table=[]), "Expected `object"),
        (lambda stored: stored.pop("row_table"), "row_table"),
        (lambda stored: stored["rates"]["stable"].update(passed=700), "700 rows passed of 12"),
        (lambda stored: stored["rates"]["quotable"].update(checked=0), "passed of 0"),
        (lambda stored: stored["row_table"].update(stable=["failed"] * 12), "has 0 of 12"),
        (lambda stored: stored["row_table"]["row"].reverse(), "in order"),
        (lambda stored: stored["featured_rows"].append(149), "does not list"),
        (
            lambda stored: [column.clear() for column in stored["row_table"].values() if column],
            "at least one row",
        ),
    ],
)
def test_damaged_results_are_refused_with_the_place(run, damage, told):
    stored = json.loads(sample(1).read_bytes())
    damage(stored)
    Path("results.json").write_text(json.dumps(stored))
    result = run("check", ".", "--min-stable", 0)
    assert result.code == 2
    assert "damaged" in result.err and told in result.err


@pytest.mark.parametrize("content", [b"", b"[]", b'{"\xff": 1}', b'{"a":' + b"[" * 100_000])
def test_other_files_are_refused(run, content):
    Path("results.json").write_bytes(content)
    result = run("check", ".", "--min-stable", 0)
    assert result.code == 2 and "not a limereport result" in result.err
