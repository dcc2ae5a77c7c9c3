import numpy as np
import pytest

from simbridge.training.evaluation.bootstrap import compute_confidence_intervals


def test_metric_defined_for_one_driver_has_no_interval():
    values = np.array([1.5, *[np.nan] * 19])
    statistics = {
        "one_driver": lambda resample: np.fmax.reduce(values[resample.drive_indices]),
        "all_drivers": lambda resample: resample.drive_indices.mean(),
    }
    metrics = compute_confidence_intervals(statistics, np.arange(20))
    assert metrics["one_driver"].value == 1.5 and np.isnan(metrics["one_driver"].low)
    assert metrics["all_drivers"].low < 9.5 < metrics["all_drivers"].high


def test_resamples_contain_whole_drivers_and_number_each_copy_separately():
    driver_indices = np.array([0, 1, 1, 2, 2, 2, 0, 3])
    resamples = []
    compute_confidence_intervals(
        {"recorder": lambda resample: resamples.append(resample) or 0}, driver_indices
    )
    assert len({tuple(resample.drive_indices) for resample in resamples}) > 100
    for drives, copies in resamples:
        assert set(copies) == {0, 1, 2, 3}
        for copy in range(4):
            driver = driver_indices[drives[copies == copy][0]]
            np.testing.assert_array_equal(drives[copies == copy], np.flatnonzero(driver_indices == driver))


@pytest.mark.filterwarnings("error")
def test_interval_ignores_a_few_undefined_resamples():
    values = np.array([1.0, 1, 2, 2, *[np.nan] * 16])  # The maximum is NaN in 1 % of resamples and 1 in 11 %.
    resampled_values = []

    def compute_maximum(resample):
        resampled_values.append(np.fmax.reduce(values[resample.drive_indices]))
        return resampled_values[-1]

    assert compute_confidence_intervals({"maximum": compute_maximum}, np.arange(20))["maximum"] == (2, 1, 2)
    assert np.isnan(resampled_values).any()
