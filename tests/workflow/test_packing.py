"""Large results are stored with packed columns, which lose nothing."""

import json
import zlib
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from pydantic import TypeAdapter

import limereport
from limereport.results import store
from limereport.results.packing import Packer, unpack
from limereport.results.schema import results_schema
from limereport.results.tables import Counts, Flags, Numbers, Strings

RESULTS, COLUMNS = Path("out/results.json"), Path("out/results.columns")
AWKWARD = [0.0, -0.0, np.nan, 1e-310, 1.7e308, -1e-17 / 3, 123456789012.0, 0.1 + 0.2]


def pack(column):
    packer = Packer()
    return packer.pack(column), b"".join(packer.chunks)


def rounded(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values])


@pytest.mark.parametrize("digits", [3, 5, 7, 17])
@pytest.mark.parametrize("unit", [1e-12, 1, 1e5])
def test_numbers_come_back_exactly(digits, unit):
    rng = np.random.default_rng(digits)
    column = rounded(unit * rng.standard_t(2, 4000), digits)
    column[rng.random(4000) < 0.3] = np.nan
    column[: len(AWKWARD)] = AWKWARD
    packed, content = pack(column)
    assert unpack(packed, content, TypeAdapter(Numbers).validate_json).tobytes() == column.tobytes()
    if digits < 17:
        assert json.loads(packed)["packed"] == "decimals"
        assert len(content) < 0.4 * len(TypeAdapter(Numbers).dump_json(column))


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        (Strings, np.array(["", "a\n“b”", "\x00", *map(str, range(70_000)), ""], object)),
        (Counts, np.array([0, 2**62, 5, 5])),
        (Flags, np.array([True, False, True])),
        (Numbers, np.full(3, np.nan)),
    ],
)
def test_other_columns_come_back_exactly(kind, column):
    unpacked = unpack(*pack(column), TypeAdapter(kind).validate_json)
    assert unpacked.dtype == column.dtype
    np.testing.assert_array_equal(unpacked, column)


@pytest.fixture
def packed(analyse, monkeypatch):
    """Results that were written to out/ as large ones are."""
    results = analyse(rows=80, runs=3, samples=200, shap_rows=5)
    with monkeypatch.context() as patch:
        patch.setattr(store, "MOST_PLAIN_LINES", 100)
        results.write("out", format=())
    return results


def test_large_results_follow_the_schema_and_open_as_the_small_form_would(packed):
    stored = json.loads(RESULTS.read_bytes())
    assert stored["weight_table"]["mean"]["packed"] == "decimals"
    jsonschema.validate(stored, json.loads(results_schema()))
    assert store.to_json(limereport.load("out")) == store.to_json(packed)
    packed.write("out", format=())
    assert RESULTS.read_bytes() == store.to_json(packed) and not COLUMNS.exists()


def test_the_manuals_description_reads_a_column(packed):
    column, content = json.loads(RESULTS.read_bytes())["weight_table"]["mean"], COLUMNS.read_bytes()
    places, planes, others = (
        zlib.decompress(content[column[name]["start"] :][: column[name]["size"]])
        for name in ("places", "digits", "others")
    )
    count, others = sum(place < 253 for place in places), iter(json.loads(others))
    digits = (int.from_bytes(planes[line::count], "little") for line in range(count))

    def value(place):
        if place >= 253:
            return next(others) if place == 255 else {253: 0.0, 254: np.nan}[place]
        doubled = next(digits)
        return (-1) ** doubled * (doubled // 2) / 10.0**place

    np.testing.assert_array_equal(list(map(value, places)), packed.weight_table.mean)


def test_a_damaged_packed_column_is_refused_with_its_place(packed, run):
    stored = json.loads(RESULTS.read_bytes())
    table = stored["weight_table"]
    for column, damaged in [
        ("mean", table["mean"] | {"digits": table["mean"]["digits"] | {"start": 3}}),
        ("mean", table["mean"] | {"digits": table["feature"]["levels"]}),
        ("mean", {}),
        ("status", table["feature"]),
        ("feature", table["feature"] | {"positions": table["row"]["positions"]}),
        ("feature", table["feature"] | {"lines": 7}),
        ("row", table["mean"]),
    ]:
        RESULTS.write_text(json.dumps(stored | {"weight_table": table | {column: damaged}}))
        result = run("check", RESULTS, "--min-stable", 0)
        assert result.code == 2 and f"weight_table.{column}" in result.err
    COLUMNS.unlink()
    assert "Put that file beside it" in run("check", RESULTS, "--min-stable", 0).err
