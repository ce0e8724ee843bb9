"""Large results are stored with packed columns, which lose nothing."""

import base64
import json
import zlib
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from pydantic import TypeAdapter

import limereport
from limereport.results import store
from limereport.results.packing import pack, unpack
from limereport.results.schema import results_schema
from limereport.results.tables import Counts, Flags, Numbers, Strings

AWKWARD = [0.0, -0.0, np.nan, 1e-310, 1.7e308, -1e-17 / 3, 123456789012.0, 0.1 + 0.2]


def rounded(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values])


@pytest.mark.parametrize("digits", [3, 5, 7, 17])
@pytest.mark.parametrize("unit", [1e-12, 1, 1e5])
def test_numbers_come_back_exactly(digits, unit):
    rng = np.random.default_rng(digits)
    column = rounded(unit * rng.standard_t(2, 4000), digits)
    column[rng.random(4000) < 0.3] = np.nan
    column[: len(AWKWARD)] = AWKWARD
    packed = pack(column)
    assert unpack(packed, TypeAdapter(Numbers).validate_json).tobytes() == column.tobytes()
    if digits < 17:
        assert json.loads(packed)["packed"] == "decimals"
        assert len(packed) < 0.6 * len(TypeAdapter(Numbers).dump_json(column))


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
    unpacked = unpack(pack(column), TypeAdapter(kind).validate_json)
    assert unpacked.dtype == column.dtype
    np.testing.assert_array_equal(unpacked, column)


@pytest.fixture
def packed(analyse, monkeypatch):
    """The results, and their packed form as decoded JSON."""
    results = analyse(rows=80, runs=3, samples=200, shap_rows=5)
    with monkeypatch.context() as patch:
        patch.setattr(store, "MOST_PLAIN_LINES", 100)
        return results, json.loads(store.to_json(results))


def test_large_results_follow_the_schema_and_open_as_the_small_form_would(packed):
    results, stored = packed
    assert stored["weight_table"]["mean"]["packed"] == "decimals"
    jsonschema.validate(stored, json.loads(results_schema()))
    Path("results.json").write_text(json.dumps(stored, indent=1))
    assert store.to_json(limereport.load(".")) == store.to_json(results)
    assert isinstance(json.loads(store.to_json(results))["weight_table"]["mean"], list)


def test_a_damaged_packed_column_is_refused_with_its_place(packed, run):
    _, stored = packed
    table = stored["weight_table"]

    def listed(text):
        return base64.b64encode(zlib.compress(text)).decode()

    for column, damaged in [
        ("mean", table["mean"] | {"digits": table["mean"]["digits"][:-8]}),
        ("mean", table["mean"] | {"digits": listed(b"abc")}),
        ("mean", {}),
        ("status", table["status"] | {"levels": listed(b'["fine", "size", "none"]')}),
        ("feature", table["feature"] | {"levels": listed(b'["one"]')}),
        ("feature", table["feature"] | {"lines": 7}),
        ("row", table["mean"]),
        ("direct_effect", table["row"] | {"levels": listed(b"null")}),
    ]:
        changed = stored | {"weight_table": table | {column: damaged}}
        Path("results.json").write_text(json.dumps(changed))
        result = run("check", ".", "--min-stable", 0)
        assert result.code == 2 and f"weight_table.{column}" in result.err
