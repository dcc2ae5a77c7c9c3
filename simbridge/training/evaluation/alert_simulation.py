"""Run the monitor's drowsiness alert policy over stored estimates."""

import numpy as np
from scipy.special import expit, logit

from simbridge.monitor.offline_alerts import AlertTimeline, simulate_drowsiness_alert
from simbridge.training.array_types import FloatArray
from simbridge.training.datasets.dataset import STEP_S

_BISECTION_STEPS = 14


def simulate_alerts(p_drowsy: FloatArray) -> AlertTimeline:
    """Apply the default alert policy to `p_drowsy`, which has shape (steps, drives)."""
    return simulate_drowsiness_alert(p_drowsy, STEP_S)


def simulate_alerts_at_sensitivity(
    p_drowsy: FloatArray, drowsy_labels: FloatArray, sensitivity: float
) -> AlertTimeline | None:
    """Apply the default alert policy with the lowest log-odds shift that reaches a target sensitivity.

    Args:
        p_drowsy: The estimates, with shape (steps, drives).
        drowsy_labels: 1 for drowsy steps, with the same shape.
        sensitivity: The fraction of drowsy steps that must have an active alert.

    Returns:
        The alerts, or None if no shift reaches `sensitivity`, as when too many estimates are missing.
    """
    log_odds, is_drowsy = logit(np.clip(p_drowsy, 1e-7, 1 - 1e-7)), drowsy_labels == 1
    min_shift, max_shift, best_alerts = -20.0, 20.0, None
    for _ in range(_BISECTION_STEPS):
        shift = (min_shift + max_shift) / 2
        alerts = simulate_alerts(expit(log_odds + shift))
        if alerts.is_active[is_drowsy].sum() >= max(sensitivity * is_drowsy.sum(), 1):
            max_shift, best_alerts = shift, alerts
        else:
            min_shift = shift
    return best_alerts
