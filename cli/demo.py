"""`limereport demo`"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from limereport.options.settings import Document

from . import terminal
from .options import with_options
from .report import Out, analyse_and_write


@with_options
def demo(out: Out = Path("limereport-demo"), *, document: Document) -> None:
    """Train a model on data that scikit-learn ships, and write its report."""
    terminal.say("Training on the Wisconsin breast cancer data (Wolberg, Street and Mangasarian).")
    with TemporaryDirectory() as name:
        import joblib

        model, train, held_out = train_demo_model()
        folder = Path(name)
        paths = folder / "tumour-model.joblib", folder / "held-out.csv", folder / "training.csv"
        joblib.dump(model, paths[0])
        held_out.to_csv(paths[1], index=False)
        train.to_csv(paths[2], index=False)
        analyse_and_write(*paths[:2], out, document, train=paths[2], target="diagnosis")
        _leave_inputs(paths, out)


def _leave_inputs(paths: Sequence[Path], out: Path) -> None:
    """Copy the inputs beside the report, so that its commands can be tried. Replace no file."""
    copies = {out / path.name: path.read_bytes() for path in paths}
    if all(not path.exists() or path.read_bytes() == copy for path, copy in copies.items()):
        from limereport.output.staging import apply_changes

        apply_changes(copies)
        terminal.say(f"The model and its data are in {out} too. Run further commands there.")


def train_demo_model() -> tuple[Any, Any, Any]:
    """Return the model, its training rows and the rows held out."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.model_selection import train_test_split

    dataset = load_breast_cancer(as_frame=True)
    table = dataset.data.assign(diagnosis=dataset.target_names[dataset.target])
    train, held_out = train_test_split(table, random_state=0)
    model = GradientBoostingClassifier(n_estimators=50, max_features="sqrt", random_state=0)
    return model.fit(train[dataset.feature_names], train["diagnosis"]), train, held_out
