import json
from pathlib import Path

import jsonschema
import pytest

from limereport.results.results import FORMAT_VERSION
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
    assert "12 of the 150 rows" in Path("out/report.html").read_text(encoding="utf-8")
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
