"""Our fits against lime's own, on the perturbations that the model was seen to receive."""

from dataclasses import replace

import numpy as np
import pytest
from engine.engine_kit import analyze, analyze_and_record, grid, lime_kernel, normal_table
from lime.discretize import DecileDiscretizer, EntropyDiscretizer, QuartileDiscretizer
from lime.lime_base import LimeBase
from scipy.special import expit, softmax
from sklearn.metrics import r2_score

from limereport.explain.explainers import BatchedLime

FRAME = normal_table(columns=8) * [1, 10, 0.1, 1, 1, 3, 1, 1] + [0, 50, 0, -2, 0, 0, 7, 0]
SELECTIONS = ["auto", "forward_selection", "highest_weights", "lasso_path", "none"]


def curved(frame):
    z = ((frame - FRAME.mean()) / FRAME.std()).to_numpy()
    return z @ [1, -0.8, 0.6, 0.4, -0.3, 0.2, 0.1, 0] + 0.5 * z[:, 0] * z[:, 1] + np.sin(z[:, 2])


def binary(frame):
    return np.column_stack([expit(-curved(frame)), expit(curved(frame))])


def three_classes(frame):
    return softmax(np.column_stack([curved(frame), frame["d"] + 2, frame["e"]]), axis=1)


def as_rules(discretizer=QuartileDiscretizer, labels=None):
    bins = discretizer(FRAME.to_numpy(), [], list(FRAME), labels=labels, random_state=0)
    return lambda inputs: (bins.discretize(inputs) == bins.discretize(inputs[0])).astype(float)


def as_slopes(inputs):
    # With the row at all ones, lime's ranking by weight × value is a ranking by weight.
    return (inputs - inputs[0]) / FRAME.std(ddof=0).to_numpy() + 1


def compare_with_lime(model, represent, frame=FRAME, **options):
    """The largest deviation in each quantity."""
    results, perturbations = analyze_and_record(model, frame, **options)
    settings = results.settings
    kernel = lime_kernel(options.get("kernel_width", 0.75 * 8**0.5))
    expected = {name: [] for name in ("weights", "score", "local", "heldout", "gap")}
    for row in results.rows["row"]:
        runs = []
        for drawn in perturbations:
            inputs = np.vstack([FRAME.loc[row], drawn])
            outputs = np.reshape(model(type(FRAME)(inputs, columns=list(FRAME))), (len(inputs), -1))
            label = outputs[0].argmax() if outputs.shape[1] > 2 else -1
            data = represent(inputs)
            runs.append((data, outputs[:, label], np.linalg.norm(data - data[0], axis=1)))
        for own in expected.values():
            own.append([])
        for (data, y, distance), other in zip(runs, runs[1:] + runs[:1], strict=True):
            intercept, pairs, score, local = LimeBase(kernel).explain_instance_with_data(
                data, y[:, None], distance, 0, settings.top, settings.selection
            )
            weights = np.array([dict(pairs).get(slot, 0) for slot in range(8)])
            data, other_y, distance = (part[1:] for part in other)
            heldout = r2_score(other_y, intercept + data @ weights, sample_weight=kernel(distance))
            found = weights, score, local[0], heldout, abs(local[0] - y[0])
            for own, value in zip(expected.values(), found, strict=True):
                own[-1].append(value)

    weights, rows = np.array(expected["weights"]), results.rows
    pairs = {
        "mean": (grid(results, "mean", list(FRAME)), weights.mean(axis=1)),
        "low": (grid(results, "low", list(FRAME)), weights.min(axis=1)),
        "high": (grid(results, "high", list(FRAME)), weights.max(axis=1)),
        "score": (rows["fidelity"], np.mean(expected["score"], axis=1)),
        "heldout": (rows["heldout_fidelity"], np.mean(expected["heldout"], axis=1)),
        "local": (rows["local_prediction"], np.mean(expected["local"], axis=1)),
        "gap": (rows["local_gap"], np.mean(expected["gap"], axis=1)),
    }
    return {name: np.abs(ours - theirs).max() for name, (ours, theirs) in pairs.items()}


def assert_parity(deviations):
    assert {name: size for name, size in deviations.items() if not size < 1e-5} == {}


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("model", [curved, binary])
@pytest.mark.parametrize("discretize", [True, False])
def test_each_selection_equals_lime(selection, model, discretize):
    represent = as_rules() if discretize else as_slopes
    assert_parity(
        compare_with_lime(
            model, represent, selection=selection, discretize=discretize, top=3, rows=2
        )
    )


@pytest.mark.parametrize("top", [6, 7, 10])
def test_auto_changes_method_where_lime_does(top):
    assert_parity(compare_with_lime(binary, as_rules(), top=top, rows=1, samples=60))


def test_each_row_explains_its_predicted_class():
    assert len(set(analyze(three_classes, FRAME, rows=8).rows["explained"])) > 1
    assert_parity(compare_with_lime(three_classes, as_rules(), rows=8))


def test_default_sample_size_keeps_the_precision():
    assert_parity(compare_with_lime(curved, as_rules(), samples=5000))
    assert_parity(compare_with_lime(curved, as_slopes, samples=5000, discretize=False))


@pytest.mark.parametrize("width", [0.5, 1.0, 25.0])
@pytest.mark.parametrize("discretize", [True, False])
def test_other_kernel_widths_equal_lime(width, discretize):
    represent = as_rules() if discretize else as_slopes
    deviations = compare_with_lime(binary, represent, kernel_width=width, discretize=discretize)
    # Under a narrow kernel held-out R² runs to minus hundreds, and its error grows with it.
    assert deviations.pop("heldout") < (1e-3 if width < 1 else 1e-5)
    assert_parity(deviations)


def test_slopes_around_the_row_equal_lime():
    assert_parity(compare_with_lime(curved, as_slopes, around_row=True, rows=0, row=5, top=4))


def test_decile_bins_equal_lime():
    assert_parity(compare_with_lime(binary, as_rules(DecileDiscretizer), bins="decile"))


def test_entropy_bins_equal_lime():
    labels = binary(FRAME).argmax(axis=1)
    represent = as_rules(EntropyDiscretizer, labels)
    frame = FRAME.assign(y=labels)
    assert_parity(compare_with_lime(binary, represent, frame, bins="entropy", target="y"))


@pytest.mark.parametrize("selection", SELECTIONS[1:])
@pytest.mark.parametrize("discretize", [True, False])
def test_the_stated_parity_is_small(selection, discretize):
    results = analyze(binary, FRAME, selection=selection, discretize=discretize, top=2)
    parity = results.provenance.parity
    assert parity.rows == 3
    assert max(parity.weight, parity.score, parity.local_prediction) < 1e-5


@pytest.mark.parametrize(
    ("field", "stated"),
    [("weights", "weight"), ("score", "score"), ("local_prediction", "local_prediction")],
)
def test_the_stated_parity_notices_a_wrong_number(monkeypatch, field, stated):
    honest = BatchedLime.explain

    def faulty(*arguments):
        runs = honest(*arguments)
        values = getattr(runs, field).copy()
        values[(1, 0, 4)[: values.ndim]] += 0.01
        return replace(runs, **{field: values})

    monkeypatch.setattr(BatchedLime, "explain", faulty)
    parity = analyze(binary, FRAME).provenance.parity
    assert getattr(parity, stated) == pytest.approx(0.01, abs=1e-5)


@pytest.mark.parametrize("model", [curved, three_classes])
@pytest.mark.parametrize("width", [1.0, 0.75 * 8**0.5])
def test_many_rows_with_slopes_equal_lime(model, width):
    options = {"discretize": False, "rows": 40, "samples": 5000, "kernel_width": width}
    assert_parity(compare_with_lime(model, as_slopes, **options))
