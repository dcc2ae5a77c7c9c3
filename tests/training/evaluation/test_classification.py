import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import recall_score, roc_auc_score

from simbridge.training.evaluation.classification import (
    compute_auc,
    compute_balanced_accuracy,
    compute_calibration_error,
    find_best_threshold,
)

SEEDS = st.integers(0, 10_000)


def generate_samples(seed):
    """Return scores with ties, labels and driver indices. The last of the four drivers is never drowsy."""
    rng = np.random.default_rng(seed)
    drivers = np.repeat(range(4), [20, 50, 30, 10])
    labels = ((rng.random(110) < 0.5) & (drivers < 3)).astype(float)
    return (labels + rng.normal(size=110)).round(1), labels, drivers


@given(SEEDS)
def test_auc_matches_scikit_learn_and_ignores_nan(seed):
    scores, labels, _ = generate_samples(seed)
    auc = compute_auc(np.append(scores, [np.nan, 9]), np.append(labels, [1, np.nan]))
    assert auc == pytest.approx(roc_auc_score(labels, scores))


@given(SEEDS)
def test_balanced_accuracy_averages_each_class_over_the_drivers_who_have_it(seed):
    scores, labels, drivers = generate_samples(seed)
    predictions = scores > 0.5
    sensitivities = [
        recall_score(labels[drivers == index], predictions[drivers == index]) for index in range(3)
    ]
    specificities = [1 - predictions[(drivers == index) & (labels == 0)].mean() for index in range(4)]
    expected = (np.mean(sensitivities) + np.mean(specificities)) / 2
    assert compute_balanced_accuracy(predictions, labels, drivers) == pytest.approx(expected)


@given(SEEDS)
def test_best_threshold_matches_exhaustive_search(seed):
    scores, labels, drivers = generate_samples(seed)
    threshold, accuracy = find_best_threshold(scores, labels, drivers)
    assert compute_balanced_accuracy(scores > threshold, labels, drivers) == pytest.approx(accuracy)
    expected = max(compute_balanced_accuracy(scores > candidate, labels, drivers) for candidate in scores)
    assert accuracy == pytest.approx(expected)


def test_calibration_error_is_the_mean_difference_of_probability_and_frequency():
    labels = np.tile([1.0, 0, 0, 0], 2)
    assert compute_calibration_error(np.full(8, 0.25), labels) == pytest.approx(0)
    assert compute_calibration_error(np.repeat([0.05, 0.85], 4), labels) == pytest.approx((0.2 + 0.6) / 2)


def test_auc_of_float32_scores_has_no_rounding_error():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=50_000).astype(float)
    scores = (labels + rng.normal(size=labels.size)).astype(np.float32)
    assert compute_auc(scores, labels) == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)
