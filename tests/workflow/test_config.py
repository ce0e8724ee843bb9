import json
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import limereport
from limereport.cli import demo, report
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.options.config import read_config


@pytest.fixture
def received(monkeypatch):
    """What `report` or `demo` would have analysed with."""
    seen = {}

    def record(model, data, out, document, **options):
        seen.update(options, out=out, **dict(document))

    monkeypatch.setattr(report, "analyse_and_write", record)
    monkeypatch.setattr(demo, "analyse_and_write", record)
    return seen


def configure(text, path="limereport.toml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def test_a_config_reaches_the_results(project, run):
    configure('target = "repaid"\nclass = "no"\nrows = 3\nsamples = 50\nshap_rows = 0\n')
    configure(Path("limereport.toml").read_text() + 'quick = true\nformat = []\nout = "mine"')
    assert run("report", "model.joblib", "loans.csv").code == 0
    results = limereport.load("mine")
    assert (len(results.rows), results.subject.explained) == (3, "no")
    assert "--samples 50" in results.provenance.command


def test_flags_override_the_config(run, received):
    configure('runs = 4\nseed = 7\nquick = true\ndiscretize = false\nredact = ["a"]\nout = "x"')
    flags = "--runs 6 --no-quick --discretize --redact b --out limereport-out"
    assert run("report", "m", "d", *flags.split()).code == 0
    wanted = {"runs": 6, "seed": 7, "quick": False, "discretize": True, "redact": ("a", "b")}
    assert {name: received[name] for name in wanted} == wanted
    assert received["out"] == Path("limereport-out")


def test_a_flag_can_complete_a_combination(run, received):
    configure("top_k = 12")
    assert run("report", "m", "d").code == 2
    assert run("report", "m", "d", "--top", "15").code == 0


def test_a_named_config_replaces_the_default_and_anchors_its_paths(run, received):
    configure("seed = 3")
    configure('train = "t.csv"\nout = "o"\nlogo = "l.png"', "conf/other.toml")
    run("report", "m", "d", "--config", "conf/other.toml", "--logo", "here.png")
    assert (received["train"], received["out"]) == (Path("conf/t.csv"), Path("conf/o"))
    assert (received["logo"], received["seed"]) == (Path("here.png"), 0)


@pytest.mark.parametrize(
    ("written", "read"),
    [("log.csv", "conf/log.csv"), ("own.py:f", "conf/own.py:f"), ("own.lime:f", "own.lime:f")],
)
def test_a_file_is_relative_to_the_config_and_a_module_is_not(written, read):
    configure(f'explanations = "{written}"', "conf/other.toml")
    assert read_config(Path("conf/other.toml")) == {"explanations": Path(read)}


def test_explain_takes_the_flags_of_report_and_names_the_idle_ones(project, run):
    flags = "--target repaid --row 1 --rows 50 --runs 3 --samples 100 --quick --json"
    result = run("explain", "model.joblib", "loans.csv", *flags.split())
    assert json.loads(result.out)["row"] == 1
    assert "--rows does nothing in `explain`" in result.err
    assert "--rows " not in run("explain", "--help").out.replace("--shap-rows", "")


def test_a_diff_that_writes_nothing_names_the_idle_flags(project, run):
    assert "--owner does nothing without --out" in run("diff", "out", "out", "--owner", "A").err


def test_a_version_keeps_its_digits():
    configure("\ufeffmodel_version = 1.10\nkernel_width = 1.10")
    assert read_config() == {"model_version": "1.10", "kernel_width": 1.1}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sampels = 100", "line 3: There is no setting 'sampels'. Did you mean 'samples'?"),
        ('"top-k" = 3', "line 3: There is no setting 'top-k'. Did you mean 'top_k'?"),
        ("runs = 2", "line 3: runs got 2, but should be greater than or equal to 3."),
        ('bins = "tertile"', "line 3: bins got 'tertile', but should be 'quartile'"),
        ("seed = true", "line 3: seed got true"),
        ('target = ["a"]', "line 3: target got a list"),
        ("[report]\nruns = 4", "line 3: 'report' is a table"),
        ("runs = ", "line 3"),
    ],
)
def test_a_mistake_gets_its_line(run, line, message):
    configure(f"# runs = 5\ntop = 5\n{line}\n")
    result = run("report", "m", "d")
    assert result.code == 2
    assert "limereport.toml" in result.err and message in result.err


def test_a_missing_config_is_refused(run):
    result = run("report", "m", "d", "--config", "none.toml")
    assert result.code == 2 and "Cannot read none.toml" in result.err


def test_the_demo_never_touches_the_users_folder_or_card(run, received):
    configure('seed = 9\ntarget = "y"\nout = "real"\ncard = "README.md"')
    with threadpool_limits(1):  # boosting crawls when its threads share a busy machine
        assert run("demo").code == 0
    assert (received["out"], received["card"]) == (Path("limereport-demo"), None)
    assert received["target"] == "diagnosis" and "seed" not in received


def test_render_takes_the_documents_settings_but_not_the_folder(project, run):
    configure(
        'out = "real"\nformat = ["html"]\nsections = ["summary"]\nowner = "Risk team"\nseed = 4'
    )
    assert run("render", "out").code == 0
    assert "Risk team" in Path("out/report.html").read_text(encoding="utf-8")
    assert json.loads(Path("out/results.json").read_bytes())["settings"]["seed"] == 0
    assert not Path("real").exists()


def test_no_config_leaves_out_even_a_broken_file(run, received):
    configure("seed = 3\nnonsense")
    assert run("report", "m", "d", "--no-config").code == 0
    assert received["seed"] == 0
    assert "cannot be combined" in run("report", "m", "d", "--no-config", "--config", "x").err


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("--rows 5 --rows=6", "--rows was given 2 times"),
        ("--out a --out b", "--out was given 2 times"),
        ("--quick --no-quick", "--quick or --no-quick was given 2 times"),
        ("--paper letter", "--paper does nothing without pdf"),
        ("--attach-results", "--attach-results does nothing without pdf"),
        ("--sign-off Validator", "--sign-off does nothing in Markdown"),
        ("--redact a --redact b --group a --group b --title=--out --out a", ""),
    ],
)
def test_a_flag_that_is_overruled_or_idle_gets_a_warning(run, received, words, warning):
    configure('format = "md"\npdf_standard = "pdf/ua-1"')
    result = run("report", "m", "d", *words.split())
    assert result.code == 0
    assert warning in result.err and result.err.count("Warning") == bool(warning)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"bins": "decile", "discretize": False}, "--bins does nothing"),
        ({"samples": 99, "explanations": "log.csv"}, "--samples does nothing"),
        ({"categorical": "a", "text": "b"}, "--categorical does nothing"),
    ],
)
def test_an_idle_keyword_gets_a_warning_before_the_work(options, warning):
    with pytest.warns(LimeReportWarning, match=warning), pytest.raises(LimeReportError):
        limereport.analyze("no model", "no data", **options)


@pytest.mark.filterwarnings("error")
def test_a_default_that_another_option_lowers_is_not_called_idle():
    with pytest.raises(LimeReportError):
        limereport.analyze("no model", "no data", text="review", explanations="log.csv")
