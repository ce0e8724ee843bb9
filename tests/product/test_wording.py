"""Sentences and figures never claim more than the numbers show."""

import re

import numpy as np
import pytest
from diagnosis.planted import analyse, linear, normal_table

from limereport.render.text import Amounts, clip_rule, percent, score
from limereport.render.view import View


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.001, "<1%"), (0.5, "50%"), (0.999, ">99%"), (1, "100%")]
)
def test_some_is_never_printed_as_none_or_all(share, text):
    assert percent(share) == text


def test_a_score_stays_on_its_side_of_the_limit():
    assert [score(value, 0.5) for value in (0.4996, 0.5004, 0.31)] == ["0.4996", "0.50", "0.31"]


@pytest.mark.parametrize(
    ("spread", "value", "text"),
    [
        (0.25, -0.1234, "−0.123"),
        (0.25, -1e-5, "0.000"),
        (4e4, 12345.6, "+12,346"),
        (1e-9, 2e-9, "+2e−09"),
    ],
)
def test_amounts_follow_the_outputs_scale(spread, value, text):
    assert Amounts(spread).signed(value) == text


def test_a_long_name_gives_way_to_the_thresholds():
    name = "n" * 200
    assert re.fullmatch(r"1\.5 < n+…n+ ≤ 2\.5", clip_rule(f"1.5 < {name} ≤ 2.5", name))


def test_a_reliable_slope_is_quoted_with_its_size_and_sign():
    table = normal_table(2)
    table = (table - table.mean()) / table.std(ddof=0)
    results = analyse(linear(3, -2), table, discretize=False, quick=True, kernel_width=5)
    assert View(results).summary.headline.startswith("Yes.")
    assert View(results).card(results.featured_rows[0]).sentence == (
        "According to LIME, a higher “x0” (+3.00 per standard deviation) raises the model’s "
        "prediction; a higher “x1” (−2.00 per standard deviation) lowers it."
    )


def test_no_card_quotes_more_than_its_row_allows():
    def model(t):
        return t.x0 + 0.8 * t.x1 + t.x2 * t.x3

    results = analyse(model, normal_table(8), rows=150, samples=600, shap_rows="all")
    assert {"unstable", "large_gap", "low_fidelity"} <= set(results.rows["verdict"])
    for row in results.rows.itertuples():
        sentence = View(results).card(row.row).sentence
        own = results.weights[results.weights["row"] == row.row]
        quoted = own[[f"“{rule}”" in sentence for rule in own["rule"]]]
        assert sentence.startswith("No LIME weight") == (row.verdict in ("unstable", "large_gap"))
        assert (quoted["status"] != "none").all()
        assert bool(re.search(r"” \([+−]", sentence)) == (quoted["status"] == "size").any()
        if sentence.startswith("Direction confirmed"):
            assert len(quoted) and quoted["confirmed"].all()
    tiers = View(results).summary.tiers
    assert sum(tier.rows for tier in tiers) == 150
    assert tiers[2].rows == np.isin(results.rows["verdict"], ["unstable", "large_gap"]).sum()


def test_a_confirmed_slope_claims_only_the_effect_of_the_rows_value():
    table = normal_table(1)
    low = int(table["x0"].idxmin())
    results = analyse(linear(2), table, discretize=False, rows=0, row=low, kernel_width=5)
    assert re.fullmatch(
        r"Direction confirmed: this row’s “x0” \(−[\d.]+ against the average\) lowers .*",
        View(results).card(low).sentence,
    )


def test_a_fit_that_only_the_row_informs_is_never_reliable_or_picked():
    table = normal_table(3)
    table.loc[0] = 40.0
    results = analyse(linear(3, 2, 1), table, train=table[1:], discretize=False, row=0)
    outlier = results.rows.iloc[0]
    assert (outlier["close"], outlier["local_gap"] < outlier["gap_limit"]) == ("not_checked", True)
    assert outlier["verdict"] != "reliable"
    assert np.isnan(outlier["unexplained_interactions"])
    assert 0 not in results.featured_rows
