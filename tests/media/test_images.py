import base64
import io
import json

import numpy as np
import pandas as pd
import pytest
from media.media_kit import PATCH, Recording, save_table, scene, sees_patch, space_of, stored_text
from PIL import Image
from skimage.segmentation import quickshift
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import limereport
from limereport.encoding.images import data_sha256, read_pixels
from limereport.errors import LimeReportError
from limereport.spaces.image import Mosaic

SMALL = {"image": "file", "runs": 3, "samples": 100}


@pytest.fixture(scope="module")
def pictures():
    return [scene(seed, patch=seed % 2 == 0) for seed in range(6)]


@pytest.fixture(scope="module")
def table(pictures, tmp_path_factory):
    exif = Image.Exif()
    exif[315] = "A. Photographer"
    return save_table(tmp_path_factory.mktemp("pictures"), pictures, exif=exif)


@pytest.fixture(scope="module")
def results(table):
    def flatten(images):
        return images[:, ::4, ::4].reshape(len(images), -1) / 255

    training = np.stack([scene(100 + seed, patch=seed % 2 == 0) for seed in range(200)])
    model = make_pipeline(FunctionTransformer(flatten), LogisticRegression())
    model.fit(training, ["marked", "plain"] * 100)
    return limereport.analyze(model, table, image="file", class_="marked", row=[0, 2, 4])


@pytest.mark.parametrize("row", [0, 2, 4])
def test_a_plain_corner_patch_is_found_and_stable(results, pictures, row):
    weights = results.weights.query("row == @row and main")
    assert results.rows["stable"][row] == "passed"
    assert (weights["status"] != "none").all()
    mosaic = Mosaic.by_quickshift(pictures[row])
    found = np.isin(mosaic.segments, [mosaic.names.index(name) for name in weights["feature"]])
    assert found[:PATCH, :PATCH].mean() > 0.8
    assert found.mean() < 0.15

    pins = results.pictures[row].thumbnails[1].pins
    assert {f"region {pin.number}" for pin in pins} >= set(weights["feature"])
    assert all(pin.mark == "raises" and max(pin.x, pin.y) < PATCH / 64 for pin in pins)


def test_there_is_a_spread_of_rows_and_no_pick(results, tmp_path):
    assert results.pick is None
    assert len(results.featured_rows) == 5
    assert "Pick 1" not in stored_text(results, tmp_path)


def test_no_path_or_metadata_is_stored(results, table, tmp_path):
    text = stored_text(results, tmp_path)
    assert "secret" not in text
    assert str(table.parent) not in text
    jpeg = base64.b64decode(results.pictures[0].thumbnails[0].jpeg)
    assert b"Photographer" in (table.parent / "private/secret0.png").read_bytes()
    assert b"Photographer" not in jpeg
    assert Image.open(io.BytesIO(jpeg)).getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=5)


@pytest.mark.parametrize("option", [{"redact": "file"}, {"redact_values": True}])
def test_redaction_hides_pictures(option, table, tmp_path):
    results = limereport.analyze(sees_patch, table, rows=2, **SMALL, **option)
    assert "/9j/" not in stored_text(results, tmp_path)


@pytest.mark.parametrize("jpeg", ['/9j/" onerror="x', "PHN2Zz4=", "../file.jpg", "/9j/AAAA\n<"])
def test_a_stored_thumbnail_can_only_be_a_jpeg(jpeg, results, tmp_path):
    path = tmp_path / "results.json"
    stored = json.loads(results.model_dump_json())
    path.write_text(json.dumps(stored))
    assert limereport.load(path).pictures == results.pictures
    stored["pictures"]["0"]["thumbnails"][0]["jpeg"] = jpeg
    path.write_text(json.dumps(stored))
    with pytest.raises(LimeReportError, match="jpeg"):
        limereport.load(path)


def test_the_hash_covers_the_pictures(pictures, tmp_path):
    table = save_table(tmp_path, pictures)
    results = limereport.analyze(sees_patch, table, rows=1, **SMALL)
    assert results.provenance.sha256["data"] == data_sha256(table, results.settings)
    Image.fromarray(pictures[0]).save(tmp_path / "private/secret5.png")
    assert results.provenance.sha256["data"] != data_sha256(table, results.settings)


def test_each_picture_keeps_its_size(tmp_path):
    shapes = [(1, 1), (8, 8), (40, 90), (700, 30)]
    pictures = [scene(seed, False, shape) for seed, shape in enumerate(shapes)]

    def total(images):
        return images.sum(axis=(1, 2, 3))

    rows = limereport.analyze(total, save_table(tmp_path, pictures), **SMALL).rows
    assert list(rows["prediction"]) == [picture.sum() for picture in pictures]
    assert list(rows["shap_baseline"]) == [128 * picture.size for picture in pictures]


def test_large_pictures_come_in_small_batches(tmp_path):
    model = Recording(sees_patch)
    table = save_table(tmp_path, [scene(0, True, (1200, 300)), scene(1, False)])
    with space_of(model, table, image="file") as space:
        space.neighbourhood(np.random.default_rng(0), 20, 0)
    assert {batch.dtype for batch in model.batches} == {np.dtype(np.uint8)}
    assert max(batch.nbytes for batch in model.batches) <= 2**23


def test_at_224_pixels_the_regions_are_lime_s():
    pixels = scene(0, True, (60, 224))
    theirs = quickshift(pixels, kernel_size=4, max_dist=200, ratio=0.2, rng=0)
    assert np.array_equal(Mosaic.by_quickshift(pixels).segments, theirs)


def test_the_dependence_on_the_segmentation_is_reported(results, tmp_path):
    rows = results.rows.iloc[[0, 2, 4]]
    assert (rows["segmentation_change"] > 2 * rows["segmentation_noise"]).all()
    assert (rows["segmentation_change"] < 0.7).all()
    assert "of the weight moves to other pixels" in stored_text(results, tmp_path)


def test_another_segmentation_has_about_as_many_regions(table):
    with space_of(sees_patch, table, image="file", rows=0, row=0) as space:
        ours, other = space.items[0], space.recut().items[0]
    assert not np.array_equal(ours.grid, other.grid)
    assert len(other.names) == pytest.approx(len(ours.names), rel=0.5)
    weights = np.arange(len(other.names)) - 3.0
    assert other.by_pixel(weights).mean() == pytest.approx(weights.sum())


@pytest.mark.parametrize(
    ("image", "colour"),
    [
        (Image.new("L", (3, 2), 70), (70, 70, 70)),
        (Image.new("1", (3, 2), 1), (255, 255, 255)),
        (Image.new("I;16", (3, 2), 70 * 256), (70, 70, 70)),
        (Image.new("RGBA", (3, 2), (0, 0, 0, 0)), (255, 255, 255)),
        (Image.new("LA", (3, 2), (0, 51)), (204, 204, 204)),
        (Image.new("RGB", (3, 2), "red").convert("P"), (255, 0, 0)),
    ],
)
def test_every_mode_becomes_rgb(image, colour, tmp_path):
    image.save(tmp_path / "a.png")
    assert np.array_equal(read_pixels(tmp_path / "a.png"), np.full((2, 3, 3), colour))


def test_a_rotated_photograph_is_set_upright(tmp_path):
    upright, exif = scene(0, True, (20, 30)), Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_pixels(tmp_path / "a.png"), upright)


def test_classes_are_named_by_a_frame_s_columns(table):
    def named(images):
        return pd.DataFrame(sees_patch(images), columns=["plain", "marked"])

    results = limereport.analyze(named, table, rows=0, row=[0, 1], **SMALL)
    assert list(results.rows["predicted"]) == ["marked", "plain"]


def test_bad_files_and_models_are_refused(pictures, tmp_path):
    table = save_table(tmp_path, pictures)
    flat = LogisticRegression().fit([[0], [1]], [0, 1])
    with pytest.raises(LimeReportError, match=r"\(n, height, width, 3\).*64 × 64"):
        limereport.analyze(flat, table, **SMALL)
    (tmp_path / "private/secret2.png").write_text("not a picture")
    with pytest.raises(LimeReportError, match=r"Cannot read secret2\.png"):
        limereport.analyze(sees_patch, table, **SMALL)
    (tmp_path / "private/secret2.png").unlink()
    with pytest.raises(LimeReportError, match=r"Row 2 of table\.csv"):
        limereport.analyze(sees_patch, table, **SMALL)
