import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simbridge.regression.statistics import (
    apply_holm_correction,
    compute_paired_difference,
    compute_unpaired_difference,
)


@given(st.integers(0, 10_000), st.integers(20, 200))
def test_paired_difference_matches_scipy(seed, run_count):
    rng = np.random.default_rng(seed)
    before = rng.gamma(2, size=run_count)
    after = before + rng.normal(0.1, 1, run_count)
    difference = compute_paired_difference(before, after)
    assert difference.compute_confidence_interval() == pytest.approx(
        tuple(stats.ttest_rel(after, before).confidence_interval())
    )
    if difference.value > 0:
        assert difference.compute_p_value(1) == pytest.approx(
            stats.ttest_rel(after, before, alternative="greater").pvalue, abs=1e-6
        )


@given(st.integers(0, 10_000), st.integers(5, 200))
def test_equal_sample_sizes_match_welch_interval(seed, run_count):
    rng = np.random.default_rng(seed)
    before, after = rng.normal(0, 1, run_count), rng.normal(0, 3, run_count)
    welch = stats.ttest_ind(after, before, equal_var=False)
    assert compute_unpaired_difference(before, after).compute_confidence_interval() == pytest.approx(
        tuple(welch.confidence_interval())
    )


def test_p_value_of_small_sample_without_variance_has_permutation_floor():
    assert compute_paired_difference(np.zeros(3), np.ones(3)).compute_p_value(1) == 1 / 8
    assert compute_paired_difference(np.zeros(1), np.ones(1)).compute_confidence_interval() is None
    assert compute_unpaired_difference(np.zeros(2), np.ones(2)).compute_p_value(1) == pytest.approx(1 / 6)


def test_difference_within_margin_is_not_significant():
    difference = compute_paired_difference(np.zeros(50), np.linspace(0.9, 1.1, 50))
    assert difference.compute_p_value(1, 0.5) < 1e-9
    assert difference.compute_p_value(1, 1.5) == difference.compute_p_value(-1) == 1


@pytest.mark.parametrize("sizes", [(64, 64), (16, 200), (200, 16)])
@pytest.mark.parametrize("mean", [0.05, 3])
def test_false_alarm_rate_holds_for_skewed_counts(sizes, mean):
    rng = np.random.default_rng(1)
    sample_pairs = (
        [rng.negative_binomial(0.3, 0.3 / (0.3 + mean), size).astype(float) for size in sizes]
        for _ in range(1500)
    )
    assert (
        np.mean([compute_unpaired_difference(*pair).compute_p_value(1) <= 0.01 for pair in sample_pairs])
        < 0.015
    )


def test_holm_correction_stops_at_first_insignificant_p_value():
    assert apply_holm_correction([0.04, 0.01, 0.015, 0.03], 0.05) == [False, True, True, False]


def test_rounding_error_between_means_is_zero_difference():
    before, after = np.array([0.1, 0.2, 0.3]), np.array([0.3, 0.2, 0.1])
    assert before.mean() != after.mean()
    assert compute_paired_difference(before, after).value == 0
    assert compute_paired_difference(before, after + 1e-9).value == pytest.approx(1e-9, rel=1e-3)
