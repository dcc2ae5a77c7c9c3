import numpy as np
import pytest

from simbridge.training.datasets.dataset import Dataset
from simbridge.training.evaluation.metrics import (
    compute_drowsiness_metrics,
    compute_lead_times_min,
    compute_response_times_s,
)
from tests.training.evaluation.timelines import create_timeline


def create_dataset(kss, driver_indices=None):
    return Dataset(
        {}, kss, np.nan * kss, np.arange(kss.shape[1]) if driver_indices is None else driver_indices
    )


def test_latched_alert_counts_as_warned_time_and_as_reminders():
    kss = create_timeline((60, 3), (10, 9))
    metrics = compute_drowsiness_metrics(np.full_like(kss, 0.7), create_dataset(kss))
    assert metrics["default_alert_warned"].value == pytest.approx(1 - 40 / 3600, abs=0.002)
    assert metrics["default_false_alerts_per_h"].value == pytest.approx(12)
    assert (metrics["sensitivity"].value, metrics["specificity"].value, metrics["f"].value) == (1, 0, 0.5)


def test_kss_7_is_neither_a_false_alert_nor_a_miss():
    dataset = create_dataset(create_timeline((9, 6), (11, 7), (10, 8)))
    metrics = compute_drowsiness_metrics(create_timeline((9, 0.1), (21, 0.7)), dataset)
    assert (metrics["f"].value, metrics["default_false_alerts_per_h"].value) == (1, 0)
    assert metrics["default_lead_time_min"].value == pytest.approx(11, abs=0.2)


def test_lead_time_is_negative_for_a_late_alert_and_nan_for_a_drowsy_start():
    is_alert_active = np.hstack([create_timeline((7, 0), (3, 1))] * 2).astype(bool)
    labels = np.hstack([create_timeline((5, 0), (5, 1)), create_timeline((10, 1))])
    np.testing.assert_array_equal(compute_lead_times_min(is_alert_active, labels), [-2, np.nan])


def test_interval_width_depends_on_driver_count_not_drive_count():
    kss = np.tile(create_timeline((5, 3), (5, 9)), 40)
    p_drowsy = np.where(np.arange(40) < 20, kss / 10, 0.1)
    forty_drivers, two_drivers = (
        compute_drowsiness_metrics(p_drowsy, create_dataset(kss, driver_indices))["sensitivity"]
        for driver_indices in (np.arange(40), np.arange(40) // 20)
    )
    assert forty_drivers.value == two_drivers.value == 0.5
    assert forty_drivers.high - forty_drivers.low == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(40), abs=0.06)
    assert (two_drivers.low, two_drivers.high) == (0, 1)


def test_response_time_ends_when_the_estimate_passes_the_midpoint():
    estimates = create_timeline((5, 0), (1.5, 1.9), (3.5, 2.1))
    assert compute_response_times_s(estimates, create_timeline((5, 0), (5, 4))) == [90]
