"""Run the drowsiness alert policy over stored estimates, without the rest of the monitor."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simbridge.core.events import EventKind
from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.compiler import jit_kernel
from simbridge.jit.records import Array
from simbridge.monitor.context import Context
from simbridge.monitor.monitor_step import MonitorState, create_monitor_states
from simbridge.monitor.policy.driver_alerts import update_drowsiness_alert
from simbridge.scenario.monitor_config import MonitorConfig


@dataclass(frozen=True)
class AlertTimeline:
    """The drowsiness alert at each step, which lasts until the next estimate. Shapes are (steps, drives).

    Attributes:
        is_active: True if the alert is active at the end of the step.
        onset_counts: The alerts raised during the step, including reminders and escalations.
    """

    is_active: NDArray[np.bool_]
    onset_counts: NDArray[np.int64]


def simulate_drowsiness_alert(p_drowsy: NDArray[np.floating], step_s: int) -> AlertTimeline:
    """Apply the default policy to `p_drowsy`, of shape (steps, drives), with `step_s` between estimates."""
    states = create_monitor_states(MonitorConfig(), Context(), p_drowsy.shape[1])
    # Estimates change at most once a second, so the policy runs at 1 Hz with rescaled timers.
    for timer in ("settle_ticks", "confirm_ticks", "remind_ticks"):
        states["drowsiness"][timer] //= TICKS_PER_S
    is_active, onset_counts = np.zeros(p_drowsy.shape, np.bool_), np.zeros(p_drowsy.shape, np.int64)
    _run_policy(states, np.array(p_drowsy, np.float64, order="C"), step_s, is_active, onset_counts)
    return AlertTimeline(is_active, onset_counts)


@jit_kernel("the alert policy for evaluation")
def _run_policy(
    states: Array[MonitorState],
    p_drowsy: NDArray[np.float64],
    step_s: int,
    is_active: NDArray[np.bool_],
    onset_counts: NDArray[np.int64],
) -> None:
    for drive_index in range(len(states)):
        alerts = states[drive_index].alerts
        for step in range(len(p_drowsy)):
            alerts.events.count = 0
            for _ in range(step_s):
                update_drowsiness_alert(states[drive_index].drowsiness, alerts, p_drowsy[step, drive_index])
                alerts.tick += 1
            is_active[step, drive_index] = alerts.by_kind[EventKind.DROWSINESS].level > 0
            onset_counts[step, drive_index] = alerts.events.count
