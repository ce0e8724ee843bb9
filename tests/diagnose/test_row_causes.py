import numpy as np
import pytest
from diagnose.planted import analyse, linear, normal_table

UNEXPLAINED = ["unexplained_dropped", "unexplained_shape", "unexplained_interactions"]
MEDIANS = normal_table(3).median()


@pytest.fixture(scope="module")
def linear_under_rules():
    return analyse(linear(3, 2.5, 2, 1.5), normal_table(4), rows=300)


@pytest.fixture(scope="module")
def clean():
    return analyse(linear(3, 2, 1), normal_table(3), discretize=False)


def test_a_clean_control_has_no_cause_and_no_finding(clean):
    rows = clean.rows
    assert set(rows["verdict"]) == {"reliable"}
    assert set(rows["instability_cause"]) == set(rows["bin_edge_feature"]) == {""}
    assert rows["kernel_change"].max() < 0.2
    assert rows[UNEXPLAINED].isna().all(axis=None)
    assert set(clean.weights["direct_test"]) <= {"agrees", "undecided", ""}
    assert clean.findings == []
    assert clean.diagnosis.recommended is None


def test_a_linear_models_low_fidelity_is_put_down_to_the_rules(linear_under_rules):
    shares = linear_under_rules.rows[UNEXPLAINED].dropna()
    assert len(shares) > 100
    assert shares["unexplained_shape"].min() > 0.98
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)


def test_a_product_is_put_down_to_interactions():
    results = analyse(lambda t: t.x0 * t.x1 + 0.2 * t.x2, normal_table(8), discretize=False)
    assert results.rows["unexplained_interactions"].median() > 0.9


def test_a_curve_is_put_down_to_shape_under_slopes():
    results = analyse(lambda t: np.cos(3 * t.x0) + 0.2 * t.x1, normal_table(4), discretize=False)
    assert results.rows["unexplained_shape"].median() > 0.9


def test_too_few_features_kept_is_put_down_to_dropping():
    results = analyse(linear(*np.linspace(1.5, 1, 12)), normal_table(12), discretize=False, top=2)
    assert results.rows["unexplained_dropped"].min() > 0.95


def test_noise_is_diagnosed_and_the_samples_named_are_enough():
    def noisy(t):
        return linear(0.15, 0.1, 0.07)(t) + np.sin(1e4 * t.x3)

    table = normal_table(12)
    options = {"discretize": False, "top_k": 3, "runs": 10, "shap_rows": 0}
    rows = analyse(noisy, table, samples=300, **options).rows
    unstable = rows[rows["verdict"] == "unstable"]
    assert len(unstable) > 20
    assert (unstable["instability_cause"] == "sampling_noise").mean() > 0.9
    needed = int(unstable["samples_needed"].median())
    again = analyse(noisy, table, samples=needed, quick=True, **options).rows
    assert (again.loc[unstable.index, "stable"] == "passed").mean() > 0.7


def test_tied_features_are_diagnosed_as_swapping_at_the_cut():
    def tied(t):
        return linear(*np.ones(10))(t) + np.sin(1e4 * t.x0)

    rows = analyse(tied, normal_table(10, rows=20_000), discretize=False, top=3).rows
    assert set(rows["instability_cause"]) == {"selection_cut"}


def test_only_a_value_beside_an_edge_that_matters_is_flagged():
    table = normal_table(3)
    results = analyse(linear(1), table, rows="all", shap_rows=0)
    flagged = (results.rows["bin_edge_feature"] == "x0").to_numpy()
    # A linear effect changes sign across the median, and only grows across the other quartiles.
    from_median = (table["x0"] - table["x0"].median()).abs().to_numpy()
    assert flagged[from_median < 0.02].all()
    assert (from_median < 0.02).any()
    assert not flagged[from_median > 0.11].any()


def test_a_local_wiggle_depends_on_the_kernel():
    table = normal_table(2)
    rows = analyse(lambda t: np.sin(2.5 * t.x0) + 0.3 * t.x1, table, discretize=False).rows
    x, mean, spread = table["x0"].to_numpy()[rows["row"]], table.mean(), table.std(ddof=0)

    def shares(width):
        """Under the kernel x0 is normal, so the wiggle's slope has a closed form."""
        centre = mean.x0 + (x - mean.x0) / (1 + width**2)
        variance = spread.x0**2 * width**2 / (1 + width**2)
        wiggle = 2.5 * spread.x0 * np.cos(2.5 * centre) * np.exp(-(2.5**2) * variance / 2)
        weights = np.array([wiggle, np.full(len(x), 0.3 * spread.x1)])
        return weights / np.abs(weights).sum(axis=0)

    own = 0.75 * 2**0.5
    moved = [np.abs(shares(factor * own) - shares(own)).sum(axis=0) / 2 for factor in (0.5, 2)]
    expected = np.max(moved, axis=0)
    assert (expected > 0.4).sum() > 5
    assert np.median(np.abs(rows["kernel_change"] - expected)) < 0.05
    assert (rows["kernel_change"][expected > 0.4] >= 0.2).all()


def test_a_reason_is_confirmed_only_when_all_three_say_so(linear_under_rules):
    lines = linear_under_rules.weights
    expected = (
        (lines["status"] != "none")
        & (lines["agreement"] == "agrees")
        & (lines["direct_test"] == "agrees")
    )
    assert 0 < expected.sum() < len(lines)
    assert (lines["confirmed"] == expected).all()


@pytest.mark.parametrize(
    ("model", "discretize", "cause"),
    [
        (lambda t: 1.0 * (t.x0 > 0.5) - 2.0 * (t.x0 > 1.6) + 0.2 * t.x1, True, "coarse_rule"),
        (lambda t: np.sin(2.5 * t.x0) + 0.1 * t.x0 + 0.2 * t.x1, False, "local_slope"),
        (lambda t: np.sign(t.x0 - MEDIANS.x0) * np.where(t.x1 > 1.6, -9, 2), True, "interaction"),
    ],
)
def test_opposite_signs_get_their_planted_cause(model, discretize, cause):
    results = analyse(model, normal_table(3), discretize=discretize, rows=200, shap_rows="all")
    opposite = results.weights.query("feature == 'x0' and agreement == 'opposite'")
    assert len(opposite) >= 3
    assert opposite["disagreement_cause"].mode()[0] == cause
    assert opposite["direct_supports"].mode()[0] == "shap"


def test_the_lipschitz_ratio_of_equal_slopes_is_the_slope():
    table = normal_table(3)
    table = (table - table.mean()) / table.std(ddof=0)
    results = analyse(linear(2, 2, 2), table, discretize=False, kernel_width=10)
    np.testing.assert_allclose(results.rows["lipschitz"], 2, rtol=0.01)


def test_quick_leaves_the_diagnosis_out_and_changes_no_verdict(linear_under_rules):
    quick = analyse(linear(3, 2.5, 2, 1.5), normal_table(4), rows=300, quick=True)
    assert quick.diagnosis is None
    assert quick.findings_checked == ["input-doubt"]
    assert quick.rows.equals(linear_under_rules.rows[quick.rows.columns])
    assert quick.weights.equals(linear_under_rules.weights[quick.weights.columns])
