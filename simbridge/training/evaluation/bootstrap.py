"""Confidence intervals from a cluster bootstrap, which resamples drivers with all of their drives."""

import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats

from simbridge.training.array_types import FloatArray, IntArray

_RESAMPLE_COUNT = 200
# A metric that is defined for fewer than three drivers is NaN in over 8 % of the resamples and nearly
# constant in the rest, so its interval would be misleadingly narrow.
_MIN_DEFINED_FRACTION = 0.92


class MetricEstimate(NamedTuple):
    """A metric's value and the bounds of its 95 % confidence interval. NaN means undefined."""

    value: float
    low: float
    high: float


class Resample(NamedTuple):
    """The drives of one bootstrap resample.

    Attributes:
        drive_indices: Indices into the dataset's drive axis, with repeats.
        driver_indices: The driver of each of those drives. A driver drawn twice counts as two drivers.
    """

    drive_indices: IntArray
    driver_indices: IntArray


type Statistic = Callable[[Resample], float]


def compute_confidence_intervals(
    statistics: Mapping[str, Statistic], driver_indices: IntArray
) -> dict[str, MetricEstimate]:
    """Evaluate each statistic on all drives, with a percentile interval.

    The resamples depend only on `driver_indices`, so the intervals of different models are comparable.

    Args:
        statistics: The statistics by name. Each returns NaN where it is undefined.
        driver_indices: The driver of each drive.
    """
    drives_by_driver = [np.flatnonzero(driver_indices == driver) for driver in np.unique(driver_indices)]
    all_drivers = np.arange(len(drives_by_driver))

    def evaluate_statistics(drivers: IntArray) -> FloatArray:
        drives = [drives_by_driver[driver] for driver in drivers]
        resample = Resample(np.concatenate(drives), np.repeat(all_drivers, list(map(len, drives))))
        return np.array([statistic(resample) for statistic in statistics.values()], float)

    with (
        np.errstate(invalid="ignore", divide="ignore"),
        warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning),
    ):
        values = evaluate_statistics(all_drivers)
        if len(all_drivers) < 2:
            distributions = np.empty((len(statistics), 0))
        else:
            distributions = stats.bootstrap(
                (all_drivers,),
                evaluate_statistics,
                n_resamples=_RESAMPLE_COUNT,
                vectorized=False,
                method="percentile",
                rng=np.random.default_rng(0),
            ).bootstrap_distribution
    return {
        name: MetricEstimate(float(value), *_compute_percentile_interval(distribution))
        for name, value, distribution in zip(statistics, values, distributions, strict=True)
    }


def _compute_percentile_interval(distribution: FloatArray) -> tuple[float, float]:
    """Return the central 95 % of the values in `distribution` that are not NaN.

    SciPy's own interval is NaN if any resample is, and one with no drowsy driver is common in a small study.
    """
    defined_values = distribution[~np.isnan(distribution)]
    if defined_values.size < _MIN_DEFINED_FRACTION * _RESAMPLE_COUNT:
        return np.nan, np.nan
    low, high = np.percentile(defined_values, [2.5, 97.5])
    return float(low), float(high)
