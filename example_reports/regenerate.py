"""Writes every example again:  python example_reports/regenerate.py"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import tables
from limereport.cli.main import app
from media import image_example, text_example

import limereport

HERE = Path(__file__).parent


def run(*words):
    app([str(word) for word in words], standalone_mode=False)


def report(work, name, model, data, *options):
    paths = work / f"{name}.joblib", work / f"{data.attrs['name']}.csv"
    joblib.dump(model, paths[0])
    data.to_csv(paths[1], index=False)
    run("report", *paths, "--out", work / name, *options)


def main(work):
    run("demo", "--out", work / "demo")
    loans = tables.generated_loans()
    options = (
        "--target",
        "outcome",
        "--class",
        "default",
        "--id",
        "application",
        "--group",
        "housing",
    )
    branding = "--confidentiality", "Generated data", "--sign-off", "Validator"
    report(work, "credit", tables.credit_model(loans), loans, *options, *branding)
    retrained = tables.credit_model(loans, without="months")
    report(work, "credit-v2", retrained, loans, *options, "--format", "html")
    run("diff", work / "credit", work / "credit-v2", "--out", work / "diff")
    run("render", work / "credit", "--format", "md", "--out", work / "model-card")

    report(work, "regression", *tables.regression(), "--target", "progression", "--no-discretize")
    report(work, "multiclass", *tables.multiclass(), "--target", "cultivar")
    model, patients = tables.hiding_model()
    limereport.analyze(model, patients).write(work / "hiding", model_name="scaffolded-model")
    text_example().write(work / "text", model_name="review-model", confidentiality="Generated data")
    image_example().write(
        work / "image", model_name="scene-model", confidentiality="Generated data"
    )

    # Only two PDFs are kept, so that the folder stays small.
    kept = ["demo/report.pdf", "credit/report.pdf", "*/report.html", "diff/diff.html"]
    for pattern in [*kept, "model-card/model_card*"]:
        for path in work.glob(pattern):
            if path.parent.name != "credit-v2":
                (HERE / path.parent.name).mkdir(exist_ok=True)
                shutil.copy(path, HERE / path.parent.name)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
