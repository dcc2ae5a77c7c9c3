"""Selection of the one alert to present, from the monitor's alerts and the injected ones."""

from collections.abc import Callable
from dataclasses import dataclass

from simbridge.cockpit.alerts.alert_styles import ALERT_STYLES, AlertStyle, Urgency
from simbridge.core.events import ALERT_KINDS

# An eye-closure alert ends when the eyes open, so the driver would never see it without this hold time.
_HOLD_S = 1.5
_INJECTED_DURATION_S = {Urgency.NOTICE: 4.0, Urgency.WARNING: 2.0, Urgency.DANGER: 2.0}


@dataclass
class AlertInstance:
    """One onset of an alert."""

    kind: str
    level: int
    source: str  # The kind of the event that records it.
    time_s: float
    trigger_wall_time_s: float  # By time.perf_counter; the reference for the display latency.
    active_until_s: float
    is_shown: bool = False

    @property
    def style(self) -> AlertStyle:
        """The style for this level, or else for the kind's level 1."""
        return ALERT_STYLES.get((self.kind, self.level)) or ALERT_STYLES[self.kind, 1]


class AlertPresenter:
    """Keeps the most urgent alert in `current`, and calls `play_callback` to start or repeat its sound."""

    def __init__(self, play_callback: Callable[[AlertStyle], None]) -> None:
        self._play_callback = play_callback
        self._monitor_alerts: dict[str, AlertInstance] = {}
        self._injected_alerts: list[AlertInstance] = []
        self._next_play_s = 0.0
        self.current: AlertInstance | None = None

    def add_monitor_alert(self, kind: str, level: int, time_s: float, wall_time_s: float) -> None:
        """Register the onset of the monitor's alert `kind` at `level`, at `time_s` and `wall_time_s`."""
        self._monitor_alerts[kind] = AlertInstance(kind, level, kind, time_s, wall_time_s, time_s)

    def inject_alert(self, kind: str, level: int, source: str, time_s: float, wall_time_s: float) -> None:
        """Register a sham or manual alert, recorded as `source`. It is presented like the monitor's."""
        active_until_s = time_s + _INJECTED_DURATION_S[ALERT_STYLES[kind, level].urgency]
        self._injected_alerts.append(AlertInstance(kind, level, source, time_s, wall_time_s, active_until_s))

    def update_current_alert(self, time_s: float, foreground_kind: str | None) -> None:
        """Select `current` at `time_s`. `foreground_kind` is the monitor's highest-priority alert, if any."""
        self._injected_alerts = [alert for alert in self._injected_alerts if time_s <= alert.active_until_s]
        candidates = self._injected_alerts[::-1]
        if foreground_kind in self._monitor_alerts:
            candidates.insert(0, self._monitor_alerts[foreground_kind])
            candidates[0].active_until_s = time_s
        if not candidates:
            if self.current and time_s > self.current.active_until_s + _HOLD_S:
                self.current = None
            return
        alert = min(candidates, key=lambda each: (ALERT_KINDS.index(each.kind), -each.time_s))
        if alert is not self.current or (alert.style.repeats and time_s >= self._next_play_s):
            self._play_callback(alert.style)
            self._next_play_s = time_s + alert.style.sound.duration_s
        self.current = alert
