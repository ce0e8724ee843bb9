"""`limereport demo`"""

from pathlib import Path
from tempfile import TemporaryDirectory

from limereport.settings import Document

from . import terminal
from .options import with_options
from .report import Out, analyse_and_write


@with_options
def demo(out: Out = Path("limereport-demo"), *, document: Document) -> None:
    """Train a model on data that scikit-learn ships, and write its report."""
    import joblib
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import HistGradientBoostingClassifier

    terminal.say("Training on the Wisconsin breast cancer data (Wolberg, Street and Mangasarian).")
    dataset = load_breast_cancer(as_frame=True)
    features = dataset.data.filter(like="mean ")
    diagnosis = dataset.target_names[dataset.target]
    model = HistGradientBoostingClassifier(max_depth=3, max_iter=60, random_state=0)
    model.fit(features, diagnosis)
    with TemporaryDirectory() as folder:
        paths = Path(folder, "tumour-model.joblib"), Path(folder, "breast-cancer.csv")
        joblib.dump(model, paths[0])
        features.assign(diagnosis=diagnosis).to_csv(paths[1], index=False)
        analyse_and_write(*paths, out, document, target="diagnosis")
