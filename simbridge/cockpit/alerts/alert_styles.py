"""The text, icon, urgency and sound of each alert. No two alert kinds share an icon or a sound."""

from dataclasses import dataclass
from enum import IntEnum


class Urgency(IntEnum):
    """Sets an alert's card size and contrast, and its rumble strength."""

    NOTICE = 1
    WARNING = 2
    DANGER = 3


@dataclass(frozen=True)
class ToneSequence:
    """Notes of equal duration. A frequency of 0 is a rest."""

    frequencies_hz: tuple[float, ...]
    note_duration_s: float
    amplitude: float  # From 0 to 1.
    decays: bool = False  # Each note decays exponentially, like a chime.

    @property
    def duration_s(self) -> float:
        """The duration of all notes."""
        return len(self.frequencies_hz) * self.note_duration_s


@dataclass(frozen=True)
class AlertStyle:
    """The presentation of one alert kind at one level."""

    title: str
    subtitle: str
    icon_name: str
    urgency: Urgency
    sound: ToneSequence
    repeats: bool = False  # The sound loops while the alert is active.
    pan: float = 0.0  # 1 is the left speaker only, and -1 the right.


def _create_lane_style(side: str, pan: float) -> AlertStyle:
    rumble_strip = ToneSequence((190,) * 14 + (0,) * 4, 0.04, 0.7)
    return AlertStyle(
        "Lane departure",
        f"Drifting {side}",
        f"lane_{side}",
        Urgency.WARNING,
        rumble_strip,
        repeats=True,
        pan=pan,
    )


def _create_distraction_style(subtitle: str) -> AlertStyle:
    sound = ToneSequence((659, 988, 0, 0, 0), 0.16, 0.7)
    return AlertStyle("Look ahead", subtitle, "eye_forward", Urgency.WARNING, sound, repeats=True)


def _create_sensor_style(title: str, subtitle: str) -> AlertStyle:
    sound = ToneSequence((440, 0, 440), 0.14, 0.3, decays=True)
    return AlertStyle(title, subtitle, "sensor", Urgency.NOTICE, sound)


# Keyed by (kind, level).
ALERT_STYLES = {
    ("forward_collision", 1): AlertStyle(
        "BRAKE",
        "Collision ahead",
        "collision",
        Urgency.DANGER,
        ToneSequence((2093, 0) * 6, 0.05, 0.9),
        repeats=True,
    ),
    ("unresponsive", 1): AlertStyle(
        "TAKE CONTROL",
        "The car will stop",
        "wheel",
        Urgency.DANGER,
        ToneSequence((1760, 1245) * 3, 0.15, 1.0),
        repeats=True,
    ),
    ("sleep", 1): AlertStyle(
        "WAKE UP",
        "You are falling asleep",
        "bell",
        Urgency.DANGER,
        ToneSequence((988, 1319, 1760, 0), 0.12, 0.9),
        repeats=True,
    ),
    ("microsleep", 1): AlertStyle(
        "Eyes on the road",
        "Your eyes closed",
        "eye",
        Urgency.WARNING,
        ToneSequence((1175, 0) * 3 + (0, 0), 0.1, 0.75),
        repeats=True,
    ),
    ("lane_departure", 1): _create_lane_style("right", -0.8),
    ("lane_departure", 2): _create_lane_style("left", 0.8),
    ("distraction", 1): _create_distraction_style("You looked away too long"),
    ("distraction", 2): _create_distraction_style("You keep looking away"),
    ("sensor_lost", 1): _create_sensor_style("Eyes not visible", "Eye closure is not being watched"),
    ("sensor_lost", 2): _create_sensor_style("Lane not visible", "Lane warnings are off"),
    ("sensor_lost", 3): _create_sensor_style("Speed not known", "Some warnings are off"),
    ("sensor_lost", 4): _create_sensor_style("Radar not working", "Collision warnings are off"),
    ("drowsiness", 1): AlertStyle(
        "You seem tired",
        "Plan a break soon",
        "cup",
        Urgency.NOTICE,
        ToneSequence((784, 622), 0.45, 0.45, decays=True),
    ),
    ("drowsiness", 2): AlertStyle(
        "Take a break now",
        "You are too tired to drive",
        "bed",
        Urgency.WARNING,
        ToneSequence((880, 698, 587) * 2, 0.28, 0.65, decays=True),
    ),
}
# The (kind, level) of each alert that a study file or the operator can trigger by name.
ALERTS_BY_NAME = {
    "drowsiness": ("drowsiness", 1),
    "drowsiness_urgent": ("drowsiness", 2),
    "microsleep": ("microsleep", 1),
    "sleep": ("sleep", 1),
    "unresponsive": ("unresponsive", 1),
    "forward_collision": ("forward_collision", 1),
    "lane_departure_left": ("lane_departure", 2),
    "lane_departure_right": ("lane_departure", 1),
    "distraction": ("distraction", 1),
}
