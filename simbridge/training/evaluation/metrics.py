"""The metrics of one drowsiness or propensity model on a dataset. Arrays have shape (steps, drives)."""

from collections.abc import Callable

import numpy as np

from simbridge.core.signals import PROPENSITIES, VEHICLE_GROUPS
from simbridge.monitor.offline_alerts import AlertTimeline
from simbridge.scenario.monitor_config import AlertConfig
from simbridge.training.array_types import BoolArray, FloatArray, IntArray
from simbridge.training.datasets.dataset import STEP_S, Dataset
from simbridge.training.evaluation.alert_simulation import (
    simulate_alerts,
    simulate_alerts_at_sensitivity,
)
from simbridge.training.evaluation.bootstrap import (
    MetricEstimate,
    Resample,
    Statistic,
    compute_confidence_intervals,
)
from simbridge.training.evaluation.classification import compute_auc, compute_calibration_error

MATCHED_SENSITIVITY = 0.7
_STEPS_PER_MINUTE = 60 // STEP_S


def compute_drowsiness_metrics(
    p_drowsy: FloatArray, dataset: Dataset, *, is_probability: bool = True
) -> dict[str, MetricEstimate]:
    """Return the classification and alert metrics of a drowsiness model, by name.

    Args:
        p_drowsy: The estimates. NaN counts as a negative prediction, and is ignored by the AUC and the
            calibration error.
        dataset: Supplies the labels and the drivers.
        is_probability: False for a threshold rule, which is positive above the alert policy's `warn_at`
            instead of 0.5, and has no calibration error.
    """
    labels = dataset.drowsy_labels
    is_drowsy, is_awake = labels == 1, labels == 0
    is_positive = p_drowsy > (0.5 if is_probability else AlertConfig().warn_at)
    sensitivity = _create_mean_ratio_statistic(is_positive & is_drowsy, is_drowsy)
    specificity = _create_mean_ratio_statistic(~is_positive & is_awake, is_awake)
    statistics: dict[str, Statistic] = {
        "answered": create_ratio_statistic(~np.isnan(p_drowsy + dataset.kss), ~np.isnan(dataset.kss)),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "f": lambda resample: (sensitivity(resample) + specificity(resample)) / 2,
        "auc": create_per_minute_statistic(compute_auc, p_drowsy, labels),
    }
    if is_probability:
        calibration_error = create_per_minute_statistic(compute_calibration_error, p_drowsy, labels)
        statistics["calibration_error"] = calibration_error
    alerts_by_policy = {"default": simulate_alerts(p_drowsy)}
    if matched_alerts := simulate_alerts_at_sensitivity(p_drowsy, labels, MATCHED_SENSITIVITY):
        alerts_by_policy["matched"] = matched_alerts
    for policy, alerts in alerts_by_policy.items():
        lead_times_min = compute_lead_times_min(alerts.is_active, labels)
        statistics |= {
            f"{policy}_drowsy_warned": create_warned_fraction_statistic(alerts, is_drowsy),
            f"{policy}_alert_warned": create_warned_fraction_statistic(alerts, is_awake),
            f"{policy}_false_alerts_per_h": create_false_alert_rate_statistic(alerts, is_awake),
            f"{policy}_lead_time_min": _create_median_statistic(lead_times_min),
        }
    return compute_confidence_intervals(statistics, dataset.driver_indices)


def compute_propensity_metrics(
    estimates: FloatArray, vehicle_groups: FloatArray, dataset: Dataset
) -> dict[str, MetricEstimate]:
    """Return the metrics of a propensity model by name, including its accuracy in each vehicle group.

    Args:
        estimates: The estimates, 0 to 4. The nearest integer is the predicted type.
        vehicle_groups: Indices into `VEHICLE_GROUPS`, or NaN.
        dataset: Supplies the labels and the drivers.
    """
    true_propensity = dataset.propensity
    type_error = np.abs(estimates.round() - true_propensity.round())
    has_estimate = ~np.isnan(estimates + true_propensity)
    statistics = {
        "answered": create_ratio_statistic(has_estimate, ~np.isnan(true_propensity)),
        "accuracy": create_ratio_statistic(type_error == 0, has_estimate),
        "within_one_type": create_ratio_statistic(type_error <= 1, has_estimate),
        "auc": create_per_minute_statistic(compute_auc, estimates, compute_radical_labels(true_propensity)),
        "follows_change_s": _create_median_statistic(compute_response_times_s(estimates, true_propensity)),
    }
    for group_index, group_name in enumerate(VEHICLE_GROUPS):
        is_in_group = has_estimate & (vehicle_groups == group_index)
        statistics[group_name] = create_ratio_statistic((type_error == 0) & is_in_group, is_in_group)
    return compute_confidence_intervals(statistics, dataset.driver_indices)


def compute_lead_times_min(is_alert_active: BoolArray, drowsy_labels: FloatArray) -> FloatArray:
    """Return how long `is_alert_active` has been true at each drive's first drowsy step.

    A late alert has a negative lead time. An alert that never comes counts as raised at the last drowsy step.
    The result is NaN for a drive whose `drowsy_labels` do not change from awake to drowsy.
    """
    lead_steps = np.full(is_alert_active.shape[1], np.nan)
    for drive_index, (is_active, labels) in enumerate(zip(is_alert_active.T, drowsy_labels.T, strict=True)):
        onset = int(np.argmax(labels == 1))
        if not (labels[:onset] == 0).any():
            continue
        if is_active[onset]:
            lead_steps[drive_index] = np.append(is_active[:onset][::-1], False).argmin()
        else:
            last_drowsy_step = np.flatnonzero(labels == 1)[-1]
            lead_steps[drive_index] = -np.append(is_active[onset:last_drowsy_step], True).argmax()
    return lead_steps * STEP_S / 60


def compute_response_times_s(estimates: FloatArray, true_propensity: FloatArray) -> FloatArray:
    """Return the time that `estimates` takes to cover half of each drive's first step in `true_propensity`.

    Only steps of two types or more count. The result is NaN for a drive without one.
    """
    response_steps = np.full(estimates.shape[1], np.nan)
    for drive_index, (estimate, truth) in enumerate(zip(estimates.T, true_propensity.T, strict=True)):
        if len(change_steps := np.flatnonzero(np.abs(np.diff(truth)) > 1.5) + 1):
            step = change_steps[0]
            is_past_midpoint = (abs(estimate - truth) < abs(estimate - truth[step - 1]))[step:]
            response_steps[drive_index] = np.append(is_past_midpoint[~np.isnan(truth[step:])], True).argmax()
    return response_steps * STEP_S


def compute_radical_labels(propensity: FloatArray) -> FloatArray:
    """Label `propensity` 1 for radical (aggressive), 0 for common (normal) and NaN for the other types."""
    conditions = [propensity.round() == PROPENSITIES.index(name) for name in ("radical", "common")]
    return np.select(conditions, [1.0, 0.0], np.nan)


def create_ratio_statistic(numerator: BoolArray | IntArray, denominator: BoolArray | FloatArray) -> Statistic:
    """Return the statistic sum(`numerator`) / sum(`denominator`), pooled over drives."""
    numerators, denominators = numerator.sum(axis=0), denominator.sum(axis=0)

    def compute_ratio(resample: Resample) -> float:
        return float(numerators[resample.drive_indices].sum() / denominators[resample.drive_indices].sum())

    return compute_ratio


def create_per_minute_statistic(
    metric: Callable[[FloatArray, FloatArray], float], estimates: FloatArray, labels: FloatArray
) -> Statistic:
    """Return the statistic `metric(estimates, labels)`, on the last step of each minute."""
    steps = np.s_[_STEPS_PER_MINUTE - 1 :: _STEPS_PER_MINUTE]
    return lambda resample: metric(
        estimates[steps, resample.drive_indices], labels[steps, resample.drive_indices]
    )


def create_false_alert_rate_statistic(alerts: AlertTimeline, is_awake: BoolArray) -> Statistic:
    """Return the statistic of `alerts` raised per hour, in the steps where `is_awake` is true."""
    return create_ratio_statistic(alerts.onset_counts * is_awake, is_awake * STEP_S / 3600)


def create_warned_fraction_statistic(alerts: AlertTimeline, step_mask: BoolArray) -> Statistic:
    """Return the statistic of the fraction of the steps in `step_mask` that have an active alert."""
    return create_ratio_statistic(alerts.is_active & step_mask, step_mask)


def _create_mean_ratio_statistic(numerator: BoolArray, denominator: BoolArray) -> Statistic:
    """Return the statistic of each driver's ratio, averaged over the drivers for whom it is defined."""
    numerators, denominators = numerator.sum(axis=0), denominator.sum(axis=0)

    def compute_mean_ratio(resample: Resample) -> float:
        drives, drivers = resample
        ratios = _drop_nan(
            np.bincount(drivers, numerators[drives]) / np.bincount(drivers, denominators[drives])
        )
        return float(ratios.mean()) if ratios.size else np.nan

    return compute_mean_ratio


def _create_median_statistic(values_by_drive: FloatArray) -> Statistic:
    def compute_median(resample: Resample) -> float:
        values = _drop_nan(values_by_drive[resample.drive_indices])
        return float(np.median(values)) if values.size else np.nan

    return compute_median


def _drop_nan(values: FloatArray) -> FloatArray:
    return values[~np.isnan(values)]
