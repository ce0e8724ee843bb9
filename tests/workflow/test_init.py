import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

import limereport
from limereport.options.config import FIELDS, read_config

TASKS = Path(".vscode/tasks.json")
OURS = ["limereport: report", "limereport: check"]


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def existing_tasks(text):
    TASKS.parent.mkdir()
    TASKS.write_bytes(text.encode())


def test_the_config_lists_every_setting_with_its_true_default(run):
    assert run("init").code == 0
    config = Path("limereport.toml")
    text = config.read_text(encoding="utf-8")
    assert read_config() == {}
    assert len(re.findall(r"(?m)^# \w+ =", text)) == len(FIELDS)

    config.write_text(re.sub(r"(?m)^# (?=\w+ = )", "", text), encoding="utf-8")
    assert read_config() == {n: f.default for n, f in FIELDS.items() if f.default is not None}

    schema = json.loads(Path(re.match(r"#:schema (.+)", text)[1]).read_text())
    jsonschema.validate(tomllib.loads(config.read_text(encoding="utf-8")) | {"class": "a"}, schema)
    for wrong in ({"runs": 2}, {"rnus": 5}, {"min_stable": 2}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)


def test_a_second_init_changes_nothing_and_keeps_the_users_edits(run):
    run("init")
    Path("limereport.toml").write_text("not even = = toml")
    TASKS.write_text(TASKS.read_text().replace('"command": "limereport"', '"command": "mine"'))
    before = files()
    result = run("init")
    assert result.code == 0 and "Wrote" not in result.out
    assert files() == before


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("{}", []),
        ('{"tasks": [/*c*/]}', []),
        ('{"version": "2.0.0", //c\n}\n', []),
        ('{"tasks": [{"label": "a"} //c ]\n]} //c }', ["a"]),
        ('\ufeff{\r\n "tasks": [\r\n  {"label": "a",},\r\n ],\r\n "inputs": [],\r\n}', ["a"]),
        (
            '//c "tasks": [\n{"linux": {"tasks": []}, "tasks": [{"label": "h://a/*,]\\"é"}]}',
            ['h://a/*,]"é'],
        ),
    ],
)
def test_tasks_are_added_by_insertion_alone(run, text, labels):
    existing_tasks(text)
    assert run("init").code == 0
    merged = TASKS.read_bytes().decode()
    remaining = iter(merged)
    assert all(character in remaining for character in text)
    assert re.findall(r"//c.*", merged) == re.findall(r"//c.*", text)
    assert ("\r" in text) == ("\n" not in merged.replace("\r\n", ""))

    document = json.loads(
        re.sub(r",(?=\s*[]}](?!\\))", "", re.sub(r"//c.*|/\*c\*/|\ufeff", "", merged))
    )
    assert [task["label"] for task in document["tasks"]] == labels + OURS
    assert {own["id"] for own in document["inputs"]} == set(re.findall(r"{input:(\w+)}", merged))
    assert "Wrote" not in run("init").out


@pytest.mark.parametrize("text", ['{"tasks": [', "[]", '{"tasks": {}}'])
def test_a_broken_tasks_file_stops_everything(run, text):
    existing_tasks(text)
    result = run("init")
    assert result.code == 2 and "tasks.json" in result.err
    assert files() == {TASKS: text.encode()}


def test_a_dictionary_is_written_once_and_can_be_filled_in(project, run):
    assert run("init", "--data", "loans.csv").code == 0
    labels = Path("dictionary.csv")
    labels.write_bytes(labels.read_bytes().replace(b"\nincome,,", b"\nincome,,Yearly pay"))
    assert "Wrote" not in run("init", "--data", "loans.csv").out
    [label] = limereport.load("out").relabelled(labels).dictionary
    assert (label.column, label.label) == ("income", "Yearly pay")
