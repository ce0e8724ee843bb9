"""Times `prepare` on a CSV file against `pandas.read_csv`. The target is at most twice its time.

Usage: python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from limereport.encoding.matching import prepare
from limereport.options.settings import Settings

REPEATS = 3


def make_table(rows: int) -> pd.DataFrame:
    """Twenty columns: fractions with gaps, counts, words and a label."""
    rng = np.random.default_rng(0)
    columns = {f"number{i}": rng.normal(size=rows).round(4) for i in range(9)}
    columns["number0"][::50] = np.nan
    columns |= {f"count{i}": rng.integers(0, 100, rows) for i in range(5)}
    words = ["north", "south", "east", "west", "centre", "abroad"]
    columns |= {f"word{i}": rng.choice(words, rows) for i in range(5)}
    return pd.DataFrame(columns).assign(label=np.where(columns["number1"] > 0, "good", "bad"))


def cpu_seconds(work: Callable[[], object]) -> float:
    """The best of a few runs."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main(rows: int = 1_000_000) -> None:
    table = make_table(rows)
    words = [name for name in table if str(name).startswith("word")]
    encoder = make_column_transformer((OneHotEncoder(), words), remainder=SimpleImputer())
    model = make_pipeline(encoder, LogisticRegression(max_iter=1000))
    model.fit(table[:1000].drop(columns="label"), table["label"][:1000])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table.to_csv(path, index=False)
        theirs = cpu_seconds(lambda: pd.read_csv(path))
        ours = cpu_seconds(lambda: prepare(model, path, Settings(target="label")))
    print(f"{rows:,} rows × {table.shape[1]} columns, in seconds of CPU time")
    print(f"pandas.read_csv  {theirs:.2f}")
    print(f"prepare          {ours:.2f}  ({ours / theirs:.2f}×)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
