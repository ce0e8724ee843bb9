"""Writes the sample of the current format. Once a format is released, its sample never changes."""

from pathlib import Path

from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import limereport
from limereport.results.results import FORMAT_VERSION
from limereport.results.store import FILE_NAME, to_json

iris = load_iris(as_frame=True)
frame = iris.data.assign(species=iris.target_names[iris.target])
model = LogisticRegression(max_iter=500).fit(iris.data, frame["species"])
results = limereport.analyze(model, frame, target="species", rows=12, samples=500, picks=2)
folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
folder.mkdir(exist_ok=True)
(folder / FILE_NAME).write_bytes(to_json(results))
