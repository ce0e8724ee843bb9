"""Over random schemas, any mix of coded values reaches the model in its own dtypes and levels."""

import numpy as np
import pandas as pd
import pytest

ROWS = 40


def with_gaps(values, rng):
    return pd.Series(values).mask(np.arange(ROWS) % 7 == rng.integers(7))


def words(rng):
    return rng.choice(["red", " padded", "NA", "missing", "7", "é"], ROWS)


def moments(rng, unit):
    return pd.Timestamp("1965-01-01") + pd.to_timedelta(rng.integers(0, 30_000, ROWS), unit)


COLUMNS = [
    lambda rng: rng.normal(size=ROWS) * 10.0 ** rng.integers(-200, 200),
    lambda rng: rng.normal(size=ROWS).astype("float32"),
    lambda rng: with_gaps(rng.integers(0, 9, ROWS), rng),
    lambda rng: rng.integers(-100, 100, ROWS).astype("int8"),
    lambda rng: rng.integers(0, 60_000, ROWS).astype("uint16"),
    lambda rng: rng.integers(0, 2**52, ROWS),
    lambda rng: rng.integers(0, 2, ROWS),
    lambda rng: with_gaps(rng.integers(0, 2, ROWS), rng),
    lambda rng: rng.random(ROWS) < 0.5,
    lambda rng: with_gaps(rng.integers(0, 99, ROWS), rng).astype("Int32"),
    lambda rng: with_gaps(rng.normal(size=ROWS), rng).astype("Float64"),
    lambda rng: with_gaps(pd.array(rng.random(ROWS) < 0.5, "boolean"), rng),
    lambda rng: with_gaps(words(rng), rng),
    lambda rng: with_gaps(words(rng), rng).astype(object),
    lambda rng: with_gaps(words(rng), rng).astype("string"),
    lambda rng: pd.Categorical(rng.choice(["lo", "hi"], ROWS), ["lo", "mid", "hi"], ordered=True),
    lambda rng: with_gaps(pd.Categorical(rng.choice([3, 5, 8], ROWS)), rng),
    lambda rng: with_gaps(moments(rng, "D"), rng),
    lambda rng: moments(rng, "h").tz_localize("UTC").tz_convert("Europe/Paris"),
    lambda rng: moments(rng, "D").strftime("%Y-%m-%d"),
    lambda rng: moments(rng, "D").date,
    lambda rng: np.full(ROWS, 2.5),
    lambda rng: np.full(ROWS, np.nan),
]


@pytest.mark.parametrize("seed", range(40))
def test_random_schemas(seed, read):
    rng = np.random.default_rng(seed)
    makers = rng.choice(COLUMNS, rng.integers(1, 9))
    frame = pd.DataFrame({f"c{i}": make(rng) for i, make in enumerate(makers)})
    frame["signal"] = rng.normal(size=ROWS)
    prepared = read(lambda x: x["signal"], frame[:10], frame) if seed % 2 else None
    prepared = prepared or read(lambda x: x["signal"], frame)

    sources = rng.integers(0, ROWS, (200, frame.shape[1]))
    decoded = prepared.decode(np.take_along_axis(prepared.train, sources, axis=0))
    expected = {name: frame[name].take(sources[:, i]) for i, name in enumerate(frame)}
    for name, column in expected.items():
        pd.testing.assert_series_equal(decoded[name], column, check_index=False, check_exact=True)


def test_arrow_dtypes(read):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"a": [1.5, 2.5, 3.5], "n": [1, None, 7], "w": ["x", None, "y"]})
    frame = frame.convert_dtypes(dtype_backend="pyarrow")
    prepared = read(lambda x: x["a"], frame)
    pd.testing.assert_frame_equal(prepared.decode(prepared.data), frame)


def test_integers_are_rounded_and_never_wrap(read):
    frame = pd.DataFrame({"small": np.int8([5, 9]), "count": np.uint64([2, 3])})
    prepared = read(lambda x: x["small"], frame)
    assert [feature.limits for feature in prepared.features] == [(-128, 127), (0, np.inf)]
    decoded = prepared.decode(np.array([[300, -4], [6.7, 1e30]]))
    assert decoded.to_dict("list") == {"small": [127, 7], "count": [0, 2**64 - 2048]}


def test_thousands_of_levels(read, write):
    path = write("code\n" + "".join(f"k{i}\n" for i in range(5000)))
    prepared = read(lambda x: x["code"].str[1:].astype(int), path)
    assert prepared.predict(prepared.data)[:, 0].tolist() == list(range(5000))
