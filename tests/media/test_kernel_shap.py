"""The SHAP values of words and regions, against their definition and against closed forms."""

from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
from media.media_kit import Recording, space_of

import limereport
from limereport.explain import kernel_shap


def words(count):
    return [f"w{number:03}" for number in range(count)]


def model_of(game, count):
    """A text model whose output is `game` of the (texts, words) that are present."""
    names = words(count)

    def model(texts):
        present = [set(text.split()) for text in texts]
        return game(np.array([[name in text for name in names] for text in present], float))

    return model


def shap_of(game, count, rows=1, **options):
    """Return the (rows, words) values and errors of one text, which each row draws for anew."""
    frame = pd.DataFrame({"text": [" ".join(words(count))] * rows})
    train = pd.DataFrame({"text": ["", frame["text"][0]]})
    results = limereport.analyze(model_of(game, count), frame, text="text", train=train, **options)
    table = results.weights.pivot(index="row", columns="feature", values=["shap", "shap_error"])
    return [
        table[name].reindex(columns=words(count)).fillna(0).to_numpy()
        for name in table.columns.levels[0]
    ]


def by_definition(game, count):
    masks = np.array(list(product([0.0, 1.0], repeat=count)))
    weights = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    values = []
    for word in np.eye(count):
        without = masks[masks @ word == 0]
        values.append(
            weights[without.sum(axis=1).astype(int)] @ (game(without + word) - game(without))
        )
    return np.array(values)


def tangled(kept):
    slopes = np.cos(np.arange(kept.shape[1])) * 2
    return np.tanh(kept @ slopes - 1) + kept[:, :3].prod(axis=1)


# With 20 samples a run, LIME's masks are too few, and pairs of new ones are drawn.
@pytest.mark.parametrize(("count", "samples"), [(2, 1000), (3, 1000), (7, 1000), (4, 20), (5, 20)])
def test_a_short_texts_values_are_exact(count, samples):
    values, error = shap_of(tangled, count, samples=samples, runs=3)
    assert values[0] == pytest.approx(by_definition(tangled, count), abs=1e-6)
    assert error.max() < 1e-6


@pytest.mark.parametrize("samples", [300, 20])
def test_stated_errors_are_the_real_ones(samples):
    truth = by_definition(tangled, 14)
    values, error = shap_of(tangled, 14, rows=30, samples=samples, runs=3)
    assert 0.8 < np.sqrt(np.mean(((values - truth) / error) ** 2)) < 1.2
    assert np.linalg.norm(values.mean(axis=0) - truth) < 0.04 * np.linalg.norm(truth)
    assert values.sum(axis=1) == pytest.approx(truth.sum(), abs=1e-5)


def test_the_words_that_a_model_ignores_get_nothing():
    values, _ = shap_of(lambda kept: kept[:, 0] * kept[:, 1], 80, rows=4)
    assert values[:, :2] == pytest.approx(0.5, abs=0.05)
    assert (values[:, 2:] != 0).mean() < 0.02
    assert values.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_causes_that_stand_in_for_each_other_keep_their_sum():
    values, _ = shap_of(lambda kept: kept[:, :40].max(axis=1) + kept[:, -1], 60, samples=250)
    assert values[0, :40].sum() == pytest.approx(1, abs=0.25)
    assert values[0, -1] == pytest.approx(1, abs=0.1)


def test_a_long_texts_values_cost_no_inputs_beyond_lime_s():
    frame = pd.DataFrame({"text": [" ".join(words(40)), " ".join(words(30))]})
    inputs = []
    for shap_rows in (0, "all"):
        model = Recording(model_of(tangled, 40))
        results = limereport.analyze(model, frame, text="text", samples=200, shap_rows=shap_rows)
        inputs.append(sum(map(len, model.batches)))
    assert inputs[0] == inputs[1]
    assert results.weights["shap"].notna().all()


def test_pairs_of_masks_are_exact_where_words_act_two_at_a_time():
    pairs = np.random.default_rng(0).normal(size=(30, 30))
    model = model_of(lambda kept: np.vecdot(kept @ pairs, kept), 30)
    with space_of(model, pd.DataFrame({"text": [" ".join(words(30)), ""]}), text="text") as space:
        values, _ = kernel_shap.from_new_masks(space, 0)
    assert values == pytest.approx((pairs.sum(axis=0) + pairs.sum(axis=1)) / 2)
