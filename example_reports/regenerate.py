"""Writes every example, and the README's picture, again:  python example_reports/regenerate.py

It needs the `dev` extra, and pdftoppm for the picture.
"""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import media
import tables
from limereport.cli.main import app
from PIL import Image

import limereport

HERE = Path(__file__).resolve().parent
CUT_OFF, LABELS = 0.25, HERE / "credit/dictionary.csv"
CREDIT = [
    *("--target", "deny", "--id", "application", "--threshold", CUT_OFF, "--adverse", "above"),
    *("--group", "afam", "--group", "single", "--dictionary", LABELS, "--rows", 300),
]
# The examples analyse few rows, and keep only these documents with the files that they link to,
# so that the folder stays under 4 MB.
FEW_ROWS = "--rows", 100
KEPT = {
    "credit": ["report.pdf", "report.html"],
    "diff": ["diff.html"],
    "revalidation": ["diff.html"],
    "model-card": ["model_card*"],
    **{
        name: ["report.html"]
        for name in ("served", "regression", "multiclass", "hiding", "text", "image")
    },
}


def run(*words):
    app([str(word) for word in words], standalone_mode=False)


def report(work, out, name, model, data, *options):
    paths = work / f"{name}-model.joblib", work / f"{name}.csv"
    joblib.dump(model, paths[0])
    data.to_csv(paths[1], index=False)
    run("report", *paths, "--out", work / out, *options)


def credit(work):
    table = tables.mortgages()
    retrained = tables.mortgage_model(table, without=["insurance"])
    report(work, "credit-v2", "mortgages", retrained, table, *CREDIT, "--format", "html")
    model = tables.mortgage_model(table)
    report(work, "credit", "mortgages", model, table, *CREDIT, "--sign-off", "Validator")
    run("diff", work / "credit", work / "credit-v2", "--out", work / "diff")
    run("render", work / "credit", "--format", "md", "--out", work / "model-card")


def served(work):
    table = tables.mortgages()
    model = tables.mortgage_model(table)
    log = work / "sent.csv"
    tables.denial_notices(model, table, LABELS, CUT_OFF).to_csv(log, index=False)
    options = "--explanations", log, "--format", "html"
    report(work, "served", "mortgages", model, table, *CREDIT, *options)


def revalidation(work):
    """The same model and loans, with every interest rate two points higher."""
    model, table, dictionary = tables.loans()
    later = table.assign(interest_rate=(table["interest_rate"] + 2).round(2))
    joblib.dump(model, work / "late-payment.joblib")
    for name, data in {"loans": table, "loans-rates-up": later}.items():
        data.to_csv(work / f"{name}.csv", index=False)
        results = limereport.analyze(
            work / "late-payment.joblib",
            work / f"{name}.csv",
            train=work / "loans.csv",
            dictionary=dictionary,
            quick=True,
            rows=300,
            target="status",
            class_="late",
            id="loan",
            threshold=0.05,
            adverse="above",
        )
        results.write(work / name, format=())
    run("diff", work / "loans", work / "loans-rates-up", "--out", work / "revalidation")


def others(work):
    html = "--format", "html"
    labels = "--target", "Sale_Price", "--dictionary", HERE / "regression/dictionary.csv"
    report(work, "regression", "ames", *tables.houses(), *labels, *html, *FEW_ROWS)
    report(work, "multiclass", "wine", *tables.wines(), "--target", "cultivar", *html, *FEW_ROWS)
    model, patients = tables.hiding_model()
    results = limereport.analyze(model, patients)
    results.write(work / "hiding", format="html", model_name="scaffolded-model")
    options = "--text", "review", "--target", "score", "--class", "great"
    report(work, "text", "reviews", *media.reviews(), *options, *html)
    options = "--image", "file", "--target", "photograph"
    report(work, "image", "crops", *media.crops(work), *options, *html)


def picture(work):
    """The credit example's first three pages, side by side."""
    command = ["pdftoppm", "-png", "-r", "80", "-l", "3", work / "credit/report.pdf", work / "page"]
    subprocess.run(command, check=True)
    pages = [Image.open(path) for path in sorted(work.glob("page-*.png"))]
    (width, height), gap = pages[0].size, 6
    sheet = Image.new("RGB", (len(pages) * (width + gap) + gap, height + 2 * gap), "#d8dce3")
    for position, page in enumerate(pages):
        sheet.paste(page, (gap + position * (width + gap), gap))
    sheet.save(HERE.parent / "docs/report.png", optimize=True)


def keep(work):
    for name, patterns in KEPT.items():
        (HERE / name).mkdir(exist_ok=True)
        for earlier in (HERE / name).iterdir():
            if earlier.name != "dictionary.csv":
                earlier.unlink()
        for pattern in patterns:
            for path in (work / name).glob(pattern):
                shutil.copy(path, HERE / name)
                text = path.read_text("utf-8") if path.suffix == ".html" else ""
                for linked in set(re.findall(r'href="(\w+\.(?:csv|html))', text)):
                    shutil.copy(work / name / linked, HERE / name)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for step in (credit, served, revalidation, others, picture, keep):
            step(Path(folder))
