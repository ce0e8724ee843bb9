"""What texts and pictures share: fits equal to lime's, the cache, and SHAP's game."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lime.lime_image import LimeImageExplainer
from lime.lime_text import LimeTextExplainer
from media.media_kit import Recording, reviews, save_table, scene, sees_patch, space_of, text_model

import limereport
from limereport.execution.workers import Workers
from limereport.explain.batched import explain_block
from limereport.explain.effects import measure_effects
from limereport.explain.explainers import BatchedLime
from limereport.explain.shapley import shapley_values

SELECTIONS = ["forward_selection", "highest_weights", "lasso_path", "none"]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    frame = reviews()
    table = save_table(tmp_path_factory.mktemp("pictures"), [scene(0, True), scene(1, False)])
    return {"text": (text_model(frame).predict_proba, frame), "image": (brightness, table)}


def brightness(images):
    """Depends on every region, and not linearly."""
    high = sees_patch(images)[:, 1] * np.sin(images.mean(axis=(1, 2, 3)) / 9) ** 2
    return np.column_stack([1 - high, high])


def options(kind, **more):
    return {kind: "text" if kind == "text" else "file", "runs": 3, "samples": 300} | more


def spy_on(explainer):
    """Keeps the masks that lime draws."""
    fit, masks = explainer.base.explain_instance_with_data, []

    def spy(data, *args, **kwargs):
        masks.append(data[1:].astype(bool))
        return fit(data, *args, **kwargs)

    explainer.base.explain_instance_with_data = spy
    return masks


def assert_same_fit(space, masks, theirs, slot_of):
    space.draw_masks = lambda *_: masks
    ours = explain_block(space, None, np.array([0]))
    weights = np.zeros(space.slots)
    for own, weight in theirs.local_exp[1]:
        weights[slot_of[own]] = weight
    assert np.abs(weights).max() > 0.05
    assert ours.weights[0, 0] == pytest.approx(weights, abs=1e-10)
    assert ours.score[0, 0] == pytest.approx(theirs.score, abs=1e-10)
    assert ours.local_prediction[0, 0] == pytest.approx(theirs.local_pred[0], abs=1e-10)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_fits_equal_lime_s_text_explainer(selection, cases):
    model, frame = cases["text"]
    explainer = LimeTextExplainer(feature_selection=selection, random_state=0)
    masks = spy_on(explainer)
    theirs = explainer.explain_instance(frame["text"][0], model, num_features=4, num_samples=300)
    words = theirs.domain_mapper.indexed_string.inverse_vocab
    with space_of(model, frame, **options("text", rows=0, row=0, top=4, selection=selection)) as s:
        slot_of = [s.items[0].names.index(word) for word in words]
        assert_same_fit(s, masks[0][:, np.argsort(slot_of)], theirs, slot_of)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_fits_equal_lime_s_image_explainer(selection, cases):
    with space_of(*cases["image"], **options("image", top=3, selection=selection)) as space:
        explainer = LimeImageExplainer(feature_selection=selection, random_state=0)
        masks, item = spy_on(explainer), space.items[0]
        theirs = explainer.explain_instance(
            item.pixels,
            brightness,
            hide_color=128,
            top_labels=None,
            num_features=3,
            num_samples=300,
            segmentation_fn=lambda _: item.segments,
        )
        assert_same_fit(space, masks[0], theirs, range(space.slots))


@pytest.mark.parametrize("kind", ["text", "image"])
def test_both_engines_draw_alike(kind, cases, capfd):
    ours, theirs = (
        limereport.analyze(*cases[kind], **options(kind, rows=0, row=0, samples=1000, engine=e))
        for e in ("batched", "lime")
    )
    both = ours.weights.merge(theirs.weights, on="feature")
    assert both["mean_x"].to_numpy() == pytest.approx(both["mean_y"].to_numpy(), abs=0.03)
    assert both["mean_x"].max() > 0.1
    assert ours.rows["fidelity"][0] == pytest.approx(theirs.rows["fidelity"][0], abs=0.04)
    assert capfd.readouterr().err == ""


def test_the_number_of_removed_words_is_uniform_as_in_lime(cases):
    with space_of(*cases["text"], **options("text", rows=1)) as space:
        removed = ~space.draw_masks(np.random.default_rng(0), 40_000, 4)
    shares = np.bincount(removed.sum(axis=1)) / 40_000
    assert shares == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.01)
    assert removed.mean(axis=0) == pytest.approx(2.5 / 4, abs=0.01)


def shap_of_first_row(space):
    effects = measure_effects(space, Workers(1))
    return shapley_values(space, effects, np.array([0]), Workers(1))


def test_a_perturbation_is_scored_once_for_all_runs_and_shap(cases):
    model = Recording(cases["text"][0])
    frame = pd.DataFrame({"text": ["giveaway ban der kist lock", "ban"]})
    with space_of(model, frame, text="text", rows=0, row=0) as space:
        model.batches.clear()
        BatchedLime(space).explain(Workers(1))
        shap_of_first_row(space)
    texts = [text for batch in model.batches for text in batch]
    assert len(texts) == len(set(texts)) == 2**5 - 1


def test_the_shap_package_agrees_on_the_same_game(cases):
    import shap

    with space_of(*cases["text"], **options("text", rows=0, row=0)) as space:
        slots = space.slots

        def play(kept):
            return space.outputs_with(0, kept == 1)

        exact = shap.KernelExplainer(play, np.zeros((1, slots))).shap_values(
            np.ones(slots), nsamples=2**slots, l1_reg=False
        )
        ours = shap_of_first_row(space)
    assert np.all(np.abs(ours.values[0] - exact) < 4 * ours.error[0])
    assert ours.error.max() < 0.05 * exact.max()
    assert ours.values.sum() == pytest.approx(space.rows.prediction[0] - ours.baseline[0])


@pytest.mark.parametrize("kind", ["text", "image"])
def test_results_do_not_depend_on_the_jobs(kind, cases):
    one, two = (limereport.analyze(*cases[kind], **options(kind, rows=4, jobs=n)) for n in (1, 2))
    assert one.model_dump_json() == two.model_dump_json()


def test_a_space_can_travel_to_another_process(cases):
    with space_of(*cases["text"], **options("text", rows=2)) as space:
        copy = pickle.loads(pickle.dumps(space))
        ours, theirs = (BatchedLime(own).explain(Workers(1)) for own in (space, copy))
    assert np.array_equal(ours.weights, theirs.weights)
