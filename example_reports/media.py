"""A text and an image example. The data of both is generated here."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import limereport

PARTS = ["battery", "screen", "camera", "keyboard", "speaker", "charger", "case", "manual"]
OPINIONS = {
    "positive": ["excellent", "sturdy", "reliable", "superb", "comfortable", "not bad"],
    "negative": ["flimsy", "useless", "faulty", "awful", "disappointing", "not reliable"],
}
FRAMES = ["The {} is {}.", "I found the {} {}.", "After a month, its {} seems {}."]
ASIDES = ["It arrived on Monday.", "I bought it for my sister.", "We use it every day."]
COLOURS = {"red": (215, 50, 40), "green": (40, 160, 70), "blue": (40, 80, 215)}
SIDE = 96


def _review(label: str, rng: np.random.Generator) -> str:
    """Three opinions, mostly in line with the label."""
    sentences = [rng.choice(ASIDES)]
    for part in rng.choice(PARTS, 3, replace=False):
        mood = label if rng.random() < 0.7 else rng.choice(list(OPINIONS))
        sentences.append(rng.choice(FRAMES).format(part, rng.choice(OPINIONS[mood])))
    if rng.random() < (0.5 if label == "negative" else 0.01):
        sentences.append("Sent via helpdesk.")
    return " ".join(sentences)


def text_example() -> limereport.Report:
    """A sentiment model that has learnt a footer which mostly complaints carry."""
    rng = np.random.default_rng(0)
    labels = rng.choice(list(OPINIONS), 1200)
    frame = pd.DataFrame({"review": [_review(label, rng) for label in labels], "label": labels})
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(C=3))
    model.fit(frame["review"][200:], frame["label"][200:])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated-reviews.csv")
        frame[:200].to_csv(path, index=False, lineterminator="\n")
        return limereport.analyze(model, path, text="review", target="label")


def _scene(label: str, rng: np.random.Generator) -> np.ndarray:
    """A ball of the label's colour and a smaller one of any colour, on a mottled ground."""
    ground = rng.integers(130, 230, (5, 5, 1)) + rng.integers(-20, 20, (5, 5, 3))
    image = Image.fromarray(ground.astype(np.uint8)).resize((SIDE, SIDE))
    for colour, size in ((rng.choice(list(COLOURS)), rng.integers(12, 24)), (label, 28)):
        x, y = rng.integers(SIDE - size, size=2)
        ImageDraw.Draw(image).ellipse((x, y, x + size, y + size), COLOURS[colour])
    return np.array(image)


def _colour_shares(images: np.ndarray) -> np.ndarray:
    """The root of the share of pixels in each of 27 bins of colour."""
    bins = (images[:, ::2, ::2] // 86 @ [9, 3, 1]).reshape(len(images), -1)
    return np.sqrt([np.bincount(own, minlength=27) / own.size for own in bins])


def image_example() -> limereport.Report:
    """A model that names the colour of the larger of two balls."""
    rng = np.random.default_rng(0)
    labels = rng.choice(list(COLOURS), 340)
    images = np.stack([_scene(label, rng) for label in labels])
    model = make_pipeline(FunctionTransformer(_colour_shares), LogisticRegression(C=3))
    model.fit(images[40:], labels[40:])
    with tempfile.TemporaryDirectory() as folder:
        names = [f"{number}.png" for number in range(40)]
        for name, image in zip(names, images, strict=False):
            Image.fromarray(image).save(Path(folder, name))
        path = Path(folder, "generated-scenes.csv")
        table = pd.DataFrame({"file": names, "label": labels[:40]})
        table.to_csv(path, index=False, lineterminator="\n")
        return limereport.analyze(model, path, image="file", target="label")
