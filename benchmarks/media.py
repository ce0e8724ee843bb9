"""Times texts and pictures beside stock lime, for the same explanations, on one thread.

The targets are 5 times lime's speed on short texts, and twice on long texts and on pictures.
Ours is the whole of `analyze` without SHAP. lime runs at its defaults, but is spared segmenting
a picture again for each run.

Usage: python benchmarks/media.py
"""

import contextlib
import io
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lime.lime_image import LimeImageExplainer
from lime.lime_text import LimeTextExplainer
from PIL import Image
from skimage import data
from skimage.segmentation import quickshift
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import limereport

RUNS = 5
analyze = partial(limereport.analyze, runs=RUNS, shap_rows=0, quick=True, jobs=1)

Pair = tuple[Callable[[], Any], Callable[[], Any]]  # ours, lime's


def count_ones(batch: list[str]) -> Any:
    """A model that costs next to nothing, to show what is left beside it."""
    high = np.array([text.count("1") / (len(text) + 1) for text in batch])
    return np.column_stack([1 - high, high])


def texts(length: int, rows: int, predict: Any = None) -> Pair:
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(10, 3010)
    words = rng.choice(3000, (400, length), p=frequency / frequency.sum())
    corpus = [" ".join(f"w{word}" for word in line) for line in words]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model.fit(corpus, (words % 2).mean(axis=1) > 0.5)
    predict = predict or model.predict_proba

    def stock() -> None:
        explainer = LimeTextExplainer(random_state=0)
        for text in corpus[:rows] * RUNS:
            explainer.explain_instance(text, predict, num_samples=1000)

    frame = pd.DataFrame({"text": corpus[:rows]})
    return partial(analyze, predict, frame, text="text", samples=1000), stock


def pictures(folder: Path) -> Pair:
    photos = [Image.fromarray(photo()).resize((224, 224)) for photo in (data.chelsea, data.coffee)]
    paths = [folder / f"{number}.png" for number in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        photo.save(path)
    weights = np.random.default_rng(0).normal(size=28 * 28 * 3) / 5000

    def model(images: Any) -> Any:
        high = 1 / (1 + np.exp(images[:, ::8, ::8].reshape(len(images), -1) @ weights))
        return np.column_stack([1 - high, high])

    def stock() -> None:
        explainer = LimeImageExplainer(random_state=0)
        for pixels in map(np.array, photos):
            segments = quickshift(pixels, kernel_size=4, max_dist=200, ratio=0.2)
            for _ in range(RUNS):
                with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
                    explainer.explain_instance(
                        pixels,
                        model,
                        hide_color=128,
                        top_labels=None,
                        num_features=10,
                        num_samples=500,
                        segmentation_fn=lambda _, own=segments: own,
                    )

    frame = pd.DataFrame({"file": map(str, paths)})
    return partial(analyze, model, frame, image="file", samples=500), stock


def seconds(task: Callable[[], Any]) -> float:
    started = time.process_time()
    task()
    return time.process_time() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        cases = {
            "20 texts of 10 words, TF-IDF": texts(10, 20),
            "8 texts of 150 words, TF-IDF": texts(150, 8),
            "8 texts of 150 words, a count": texts(150, 8, count_ones),
            "2 pictures of 224 × 224, linear": pictures(Path(folder)),
        }
        for name, (ours, stock) in cases.items():
            tracemalloc.start()
            ours()  # also pays for the imports
            peak = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            own, theirs = seconds(ours), seconds(stock)
            print(
                f"{name}: {own:.2f} s of CPU against lime's {theirs:.2f} s, "
                f"{theirs / own:.1f} times as fast; {peak:.0f} MB allocated at the peak"
            )


if __name__ == "__main__":
    main()
