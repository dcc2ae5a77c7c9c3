"""The title, colour and severity of each event kind in reports."""

from typing import NamedTuple

from simbridge.core.formatting import format_label


class EventStyle(NamedTuple):
    title: str
    label: str  # Short enough for an axis.
    colour: str  # The name of a CSS variable in report.css.
    is_incident: bool = False  # Listed beside the playback.


# In descending order of severity.
EVENT_STYLES = {
    "collision": EventStyle("Collision", "Collision", "bad", is_incident=True),
    "off_road": EventStyle("Left the road", "Off road", "bad", is_incident=True),
    "safe_stop": EventStyle("Safe stop", "Safe stop", "violet", is_incident=True),
    "emergency_braking": EventStyle("Emergency brake", "Auto brake", "violet", is_incident=True),
    "unresponsive": EventStyle("Unresponsive alert", "Unresponsive", "warn", is_incident=True),
    "forward_collision": EventStyle("Collision warning", "Fwd collision", "warn", is_incident=True),
    "sleep": EventStyle("Sleep alert", "Sleep", "warn", is_incident=True),
    "lane_exit": EventStyle("Over the line", "Over line", "bad", is_incident=True),
    "microsleep": EventStyle("Microsleep alert", "Microsleep", "warn", is_incident=True),
    "distraction": EventStyle("Distraction alert", "Distraction", "warn", is_incident=True),
    "lane_keeping": EventStyle("Lane assist", "Lane assist", "violet", is_incident=True),
    "lane_departure": EventStyle("Lane warning", "Lane warning", "warn", is_incident=True),
    "command": EventStyle("Plug-in command", "Command", "violet", is_incident=True),
    "marker": EventStyle("Marker", "Marker", "teal", is_incident=True),
    "drowsiness": EventStyle("Drowsiness warning", "Drowsiness", "warn"),
    "sensor_lost": EventStyle("Lost sensor notice", "Sensor lost", "warn"),
    "unsignalled_lane_change": EventStyle("Lane warning was a lane change", "Was a change", "muted"),
}


def get_event_style(kind: str) -> EventStyle:
    """Return the style of `kind`. An unlisted kind is shown in grey under its own name."""
    return EVENT_STYLES.get(kind) or EventStyle(format_label(kind), format_label(kind), "muted")


def get_severity_rank(kind: str) -> int:
    """Return the rank of `kind`: 0 is the most severe, and unlisted kinds come last."""
    return list(EVENT_STYLES).index(kind) if kind in EVENT_STYLES else len(EVENT_STYLES)
