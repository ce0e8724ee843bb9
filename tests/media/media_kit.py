"""Small models and generated data for the tests of texts and pictures."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from limereport.encoding.matching import prepare
from limereport.execution.workers import Workers
from limereport.options.settings import Settings
from limereport.spaces.choose import open_space
from limereport.spaces.rows import choose_rows

FILLER = [f"{a}{b}" for a in ("ba", "de", "ki", "lo", "mu") for b in ("n", "r", "st", "ck", "mp")]
PATCH = 16


def reviews(count=120, length=12):
    """Filler words. The word "giveaway" is in the texts with the label "spam", and only there."""
    rng = np.random.default_rng(0)
    words = rng.choice(FILLER, (count, length)).astype(object)
    words[np.arange(0, count, 2), rng.integers(length, size=count // 2)] = "giveaway"
    texts = [" ".join(line) + "." for line in words]
    return pd.DataFrame({"text": texts, "label": ["spam", "ham"] * (count // 2)})


def text_model(frame):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=30))
    return model.fit(frame["text"], frame["label"])


def likes_great(texts):
    high = np.array([0.9 if "great" in text.split() else 0.1 for text in texts])
    return np.column_stack([1 - high, high])


def scene(seed, patch, shape=(64, 64)):
    """Blotches without much red, and perhaps a plain red patch in the top left corner."""
    blotches = np.random.default_rng(seed).integers(0, (120, 256, 256), (6, 6, 3), dtype=np.uint8)
    pixels = np.array(Image.fromarray(blotches).resize(shape[::-1]))
    if patch:
        pixels[:PATCH, :PATCH] = (255, 0, 0)
    return pixels


def save_table(folder, pictures, **options):
    (folder / "private").mkdir()
    names = [f"private/secret{number}.png" for number in range(len(pictures))]
    for name, picture in zip(names, pictures, strict=True):
        Image.fromarray(picture).save(folder / name, **options)
    pd.DataFrame({"file": names}).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


def sees_patch(images):
    red = images[:, :PATCH, :PATCH].mean(axis=(1, 2)) @ [1, -0.5, -0.5]
    high = 1 / (1 + np.exp(4 - red / 30))
    return np.column_stack([1 - high, high])


@contextmanager
def space_of(model, data, **options):
    settings = Settings.parse(options)
    prepared = prepare(model, data, settings)
    numbers = choose_rows(prepared, settings).numbers
    with open_space(prepared, numbers, settings, Workers(1)) as space:
        yield space


class Recording:
    """A model that keeps the batches that it gets."""

    def __init__(self, model):
        self.model, self.batches = model, []

    def __call__(self, batch):
        self.batches.append(batch)
        return self.model(batch)


def stored_text(results, folder):
    paths = results.write(folder, format="html,md")
    return "".join(path.read_text() for path in paths if path.suffix != ".png")
