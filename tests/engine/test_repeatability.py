"""A row's numbers depend on the seed, and not on the workers or on the other rows."""

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, normal_table
from sklearn.ensemble import RandomForestClassifier

from limereport.results.store import to_json

FRAME = normal_table().assign(c=lambda x: x["c"].round(1))
FOREST = RandomForestClassifier(5, max_depth=4, random_state=0)
FOREST.fit(FRAME, np.digitize(FRAME["a"] + FRAME["b"] * FRAME["c"], [-0.5, 0.5]))
MODES = [
    {"rows": 120},
    {"rows": 120, "discretize": False, "top": 2},
    {"rows": 6, "around_row": True},
    {"rows": 6, "engine": "lime"},
]


@pytest.mark.parametrize("mode", MODES)
def test_any_number_of_jobs_gives_the_same_bytes(mode):
    one, three = (analyze(FOREST, FRAME, jobs=jobs, shap_rows=60, **mode) for jobs in (1, 3))
    assert to_json(one) == to_json(three)


@pytest.mark.parametrize("mode", MODES)
def test_a_row_alone_equals_the_row_among_others(mode):
    among = analyze(FOREST, FRAME, row=311, shap_rows=2, **mode)
    alone = analyze(FOREST, FRAME, row=311, shap_rows=2, **mode | {"rows": 0})
    for table, differs in (
        ("rows", ["pick_rank", "shap_sampled", "sampled"]),
        ("weights", []),
        ("reasons", []),
    ):
        first, second = (
            getattr(results, table).query("row == 311").drop(columns=differs).reset_index(drop=True)
            for results in (among, alone)
        )
        # BLAS sums in an order that depends on the number of rows.
        pd.testing.assert_frame_equal(first, second, rtol=1e-3, atol=1e-6)
