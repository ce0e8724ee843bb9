"""`limereport demo`"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from limereport.settings import Document

from . import terminal
from .options import with_options
from .report import Out, analyse_and_write


@with_options
def demo(out: Out = Path("limereport-demo"), *, document: Document) -> None:
    """Train a model on data that scikit-learn ships, and write its report."""
    import joblib

    terminal.say("Training on the Wisconsin breast cancer data (Wolberg, Street and Mangasarian).")
    model, features, diagnosis = train_demo_model()
    with TemporaryDirectory() as folder:
        paths = Path(folder, "tumour-model.joblib"), Path(folder, "breast-cancer.csv")
        joblib.dump(model, paths[0])
        features.assign(diagnosis=diagnosis).to_csv(paths[1], index=False)
        analyse_and_write(*paths, out, document, target="diagnosis")


def train_demo_model() -> tuple[Any, Any, Any]:
    """The model, its features and its labels."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import GradientBoostingClassifier

    dataset = load_breast_cancer(as_frame=True)
    diagnosis = dataset.target_names[dataset.target]
    model = GradientBoostingClassifier(n_estimators=50, max_features="sqrt", random_state=0)
    return model.fit(dataset.data, diagnosis), dataset.data, diagnosis
