"""Rate-limited updates of the operator's panel from a running drive."""

import math
import time
from typing import NamedTuple

import pygame

from simbridge.cockpit.check_result import CheckResult
from simbridge.cockpit.drive_config import DriveConfig
from simbridge.cockpit.frame_clock import FrameClock
from simbridge.cockpit.hardware import CockpitHardware
from simbridge.cockpit.signal_health import SignalActivityTracker
from simbridge.cockpit.ui.drowsiness_plot import DrowsinessPlot
from simbridge.cockpit.ui.operator_panel import DriveState, OperatorPanel, PanelState
from simbridge.core.signals import FACE_SIGNALS
from simbridge.simulation.session import SimulationSession

_REFRESH_INTERVAL_S = 0.25
_MAX_DEFERRAL_S = 0.1  # A refresh waits up to this long for a frame without a tick.
_FLAT_TIMEOUT_S = 30.0
_MIN_CHANGE = 1e-4


class _SignalRow(NamedTuple):
    subject: str
    signal: str
    value_format: str
    must_vary: bool


_SIGNAL_ROWS = (
    _SignalRow("Lane", "lateral_offset_m", "{:+.2f} m", must_vary=True),
    _SignalRow("Steering", "steering_wheel_deg", "{:+.1f}°", must_vary=True),
    _SignalRow("Speed", "speed_mps", "{:.1f} m/s", must_vary=False),
    _SignalRow("Radar", "gap_front_m", "{:.0f} m ahead", must_vary=False),
    _SignalRow("Eyes", "eye_openness", "{:.2f} open", must_vary=True),
    _SignalRow("Mouth", "mouth_openness", "{:.2f} open", must_vary=True),
    _SignalRow("Head", "head_pitch_deg", "{:+.0f}° pitch", must_vary=True),
)


class OperatorConsole:
    """Opens `panel` on the display after the driver's, and updates it from `session`."""

    def __init__(self, hardware: CockpitHardware, config: DriveConfig, session: SimulationSession) -> None:
        self._eye_source, self._session = hardware.eye_source, session
        scenario, label = config.scenario, config.study_label
        name = f"{label['participant']}  ·  {label['drive']}" if label else scenario.name
        self.panel = OperatorPanel(
            f"{name:.44}  ·  warnings {'muted' if config.muted else 'live'}",
            DrowsinessPlot(scenario.duration_s, scenario.monitor.alerts.warn_at),
            (hardware.window.display_index + 1) % pygame.display.get_num_displays(),
        )
        min_changes = {row.signal: _MIN_CHANGE for row in _SIGNAL_ROWS}
        self._tracker = SignalActivityTracker(min_changes, _FLAT_TIMEOUT_S, _FLAT_TIMEOUT_S)
        self._last_refresh_s = -math.inf

    def update_panel(
        self, clock: FrameClock, drive_state: DriveState, *, is_busy_frame: bool = False
    ) -> None:
        """Redraw the panel if a refresh is due. Call every frame; `is_busy_frame` defers it briefly."""
        interval_s = _REFRESH_INTERVAL_S + (_MAX_DEFERRAL_S if is_busy_frame else 0.0)
        if time.monotonic() < self._last_refresh_s + interval_s:
            return
        self._last_refresh_s = time.monotonic()
        time_s, estimates = self._session.time_s, self._session.get_latest_estimates()
        self._tracker.add_sample(time_s, self._session.latest_step.signals)
        p_drowsy, propensity, vehicle_group = map(estimates.get, ("p_drowsy", "propensity", "vehicle_group"))
        state = PanelState(
            time_s=time_s,
            drive_state=drive_state,
            p_drowsy=p_drowsy if isinstance(p_drowsy, float) else None,
            propensity=propensity if isinstance(propensity, float) else None,
            vehicle_group=vehicle_group if isinstance(vehicle_group, str) else None,
            signal_checks=[self._check_signal(row) for row in _SIGNAL_ROWS],
            timing=clock.compute_statistics(),
        )
        self.panel.plot.add_estimate(time_s, state.p_drowsy)
        self.panel.draw_panel(state)

    def _check_signal(self, row: _SignalRow) -> CheckResult:
        activity, value = self._tracker.get_activity(row.signal), self._tracker.get_value(row.signal)
        if self._session.time_s == 0:
            return CheckResult(row.subject, "note", "not started")
        if activity == "absent":
            return self._describe_absent_signal(row)
        text = "nobody ahead" if math.isinf(value) else row.value_format.format(value)
        if row.must_vary and activity == "flat":
            return CheckResult(row.subject, "bad", f"flat at {text}")
        return CheckResult(row.subject, "good", text)

    def _describe_absent_signal(self, row: _SignalRow) -> CheckResult:
        if row.signal not in FACE_SIGNALS:
            return CheckResult(row.subject, "bad", "absent")
        if self._eye_source is None:
            return CheckResult(row.subject, "note", "no eye source")
        if row.signal != "eye_openness":  # The other face signals are optional.
            return CheckResult(row.subject, "note", "absent")
        error_message = self._eye_source.get_error_message() or "absent"
        return CheckResult(row.subject, "bad", error_message.removeprefix(f"{self._eye_source.address}: "))
