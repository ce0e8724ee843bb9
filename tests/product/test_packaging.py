import ast
import os
import shutil
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import pypdf
import pytest

ROOT = Path(__file__).parents[2]
# A layer imports only from the lines above it.
LAYERS = [
    "errors",
    "common",
    "options",
    "execution results",
    "models render",
    "tables output",
    "encoding",
    "spaces",
    "explain",
    "reasons",
    "checks",
    "analysis",
    "external",
    "diagnose",
    "assembly preflight",
    "pipeline",
    "api",
    "diff verify reasoner",
    "workflow __init__",
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("limereport."))


def test_imports_run_one_way():
    height = {name: line for line, names in enumerate(LAYERS) for name in names.split()}
    upward = [
        f"{path.relative_to(ROOT)} imports {other}"
        for path in (ROOT / "limereport").rglob("*.py")
        for layer in [path.relative_to(ROOT).parts[1].removesuffix(".py")]
        for other in imported_layers(path)
        if other != layer and height[other] >= height[layer]
    ]
    assert upward == []


def test_the_benchmarks_import_only_what_exists():
    imports = [
        (node.module, alias.name)
        for path in (ROOT / "benchmarks").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("limereport")
        for alias in node.names
    ]
    assert imports
    assert [pair for pair in imports if not hasattr(import_module(pair[0]), pair[1])] == []


def test_the_wheel_holds_every_file_and_its_demo_runs(tmp_path):
    pytest.importorskip("build")
    source, site = tmp_path / "source", tmp_path / "site"
    expected = set()
    for name in ("limereport", "cli", "templates"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
        inside = "" if name == "limereport" else "limereport/"
        files = (path for path in (source / name).rglob("*") if path.is_file())
        expected |= {inside + path.relative_to(source).as_posix() for path in files}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert expected - {"limereport/cli.pyi"} <= set(wheel.namelist())
        wheel.extractall(site)

    script = (
        "from limereport.cli import main; import limereport.templates as templates; "
        f"assert all(m.__file__.startswith({str(site)!r}) for m in (main, templates)); main.main()"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run(
        [sys.executable, "-c", script, "demo"], cwd=tmp_path, env=environment, check=True
    )
    demo = tmp_path / "limereport-demo"
    assert (demo / "report.html").stat().st_size < 1_000_000
    if (demo / "report.pdf").exists() or os.environ.get("CI"):
        pages = pypdf.PdfReader(demo / "report.pdf").pages
        assert len(pages) <= 15
        first, second = (" ".join(page.extract_text().split()) for page in pages[:2])
        assert "What to do" in first
        assert second.startswith("1 What drives the model")
