"""Event kinds, the events table, and the buffer to which compiled code appends events."""

import math
from collections.abc import Iterable
from enum import Enum, IntEnum, auto, unique
from typing import Annotated, Any, NamedTuple, Self

import polars as pl

from simbridge.core.errors import SimbridgeError
from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Float32, Int32, Length, Record

SENSORS = ("eyes", "lane", "speed", "radar")
COMMANDS = ("throttle", "brake", "steering_wheel_deg")  # The controls that a plug-in can operate.
_SIDES = ("right", "left")


class EventCategory(Enum):
    """The origin of an event. The monitor raises alerts and interventions, and annotates earlier alerts."""

    ALERT = auto()
    INTERVENTION = auto()
    ANNOTATION = auto()
    COMMAND = auto()  # From a plug-in to the vehicle.
    GROUND_TRUTH = auto()


@unique
class EventKind(IntEnum):
    """An event kind, which is an integer constant in compiled code. Tables store `label`, never the value.

    The values of alerts and interventions index the monitor's state, so they are contiguous from 0. Alerts
    come first, in descending priority.

    Attributes:
        label: The text in the `kind` column.
        category: The origin of events of this kind.
        detail_labels: The text in the `detail` column for level 1, 2 and so on; empty if there is none.
    """

    _value_: int
    label: str
    category: EventCategory
    detail_labels: tuple[str, ...]

    FORWARD_COLLISION = 0, EventCategory.ALERT
    UNRESPONSIVE = 1, EventCategory.ALERT
    SLEEP = 2, EventCategory.ALERT
    MICROSLEEP = 3, EventCategory.ALERT
    LANE_DEPARTURE = 4, EventCategory.ALERT, _SIDES
    DISTRACTION = 5, EventCategory.ALERT, ("long glance", "short glances")
    SENSOR_LOST = 6, EventCategory.ALERT, SENSORS
    DROWSINESS = 7, EventCategory.ALERT, ("advisory", "urgent")
    EMERGENCY_BRAKING = 8, EventCategory.INTERVENTION
    LANE_KEEPING = 9, EventCategory.INTERVENTION, _SIDES
    SAFE_STOP = 10, EventCategory.INTERVENTION
    COLLISION = 11, EventCategory.GROUND_TRUTH
    OFF_ROAD = 12, EventCategory.GROUND_TRUTH, _SIDES
    LANE_EXIT = 13, EventCategory.GROUND_TRUTH, _SIDES
    LANE_CHANGE = 14, EventCategory.GROUND_TRUTH, _SIDES
    KSS_RATING = 15, EventCategory.GROUND_TRUTH
    LAPSE = 16, EventCategory.GROUND_TRUTH, ("eyes closed", "eyes open")
    OVERRIDE = 17, EventCategory.GROUND_TRUTH, ("emergency_braking", "lane_keeping", "safe_stop", *COMMANDS)
    SCRIPT = 18, EventCategory.GROUND_TRUTH
    EYES_CLOSED = 19, EventCategory.GROUND_TRUTH
    SCRIPT_SKIPPED = 20, EventCategory.GROUND_TRUTH
    SECONDARY_TASK = 21, EventCategory.GROUND_TRUTH
    UNSIGNALLED_LANE_CHANGE = 22, EventCategory.ANNOTATION, _SIDES
    COMMAND = 23, EventCategory.COMMAND, COMMANDS

    def __new__(cls, value: int, *properties: object) -> Self:
        member = int.__new__(cls, value)
        member._value_ = value
        return member

    def __init__(
        self,
        value: int,
        category: EventCategory = EventCategory.GROUND_TRUTH,
        detail_labels: tuple[str, ...] = (),
    ) -> None:
        self.label, self.category, self.detail_labels = self.name.lower(), category, detail_labels

    @property
    def max_level(self) -> int:
        """The highest level of an alert or intervention. Ratings and script events have no such limit."""
        return max(len(self.detail_labels), 1)


KINDS_BY_LABEL = {kind.label: kind for kind in EventKind}
# Labels in the order of the enumeration, for use with tables.
ALERT_KINDS = tuple(kind.label for kind in EventKind if kind.category is EventCategory.ALERT)
INTERVENTION_KINDS = tuple(kind.label for kind in EventKind if kind.category is EventCategory.INTERVENTION)
ANNOTATION_KINDS = tuple(kind.label for kind in EventKind if kind.category is EventCategory.ANNOTATION)
MONITOR_KINDS = (*ALERT_KINDS, *INTERVENTION_KINDS)
MONITOR_KIND_COUNT = len(MONITOR_KINDS)
WITHHELD_KINDS = (*MONITOR_KINDS, EventKind.COMMAND.label)  # Those that muting withholds.

EVENT_BUFFER_CAPACITY = 512


class Event(NamedTuple):
    """A row of the events table. `presented` and `outranked` are None except for WITHHELD_KINDS."""

    time_s: float
    kind: str
    level: int = 1
    value: float | None = None
    detail: str | None = None
    presented: bool | None = None
    outranked: bool | None = None


EVENT_SCHEMA = pl.Schema(
    {
        "time_s": pl.Float64(),
        "kind": pl.String(),
        "level": pl.Int32(),
        "value": pl.Float32(),
        "detail": pl.String(),
        "presented": pl.Boolean(),
        "outranked": pl.Boolean(),
    }
)


class EventRecord(Record):
    """An event in compiled code. `value` is NaN if the kind has no value."""

    tick: int
    kind: Int32  # An EventKind.
    level: Int32
    value: Float32
    outranked: bool


class EventBuffer(Record):
    """A fixed-capacity list of events. A `count` above the capacity indicates an overflow."""

    count: int
    entries: Annotated[Array[EventRecord], Length(EVENT_BUFFER_CAPACITY)]


@jit_inline
def append_event(buffer: EventBuffer, tick: int, kind: int, level: int, value: float) -> None:
    """Append an event of `kind` at `tick` to `buffer`. `level` is 1-based, and `value` may be NaN."""
    entry = buffer.entries[min(buffer.count, EVENT_BUFFER_CAPACITY - 1)]
    entry.tick = tick
    entry.kind = kind
    entry.level = level
    entry.value = value
    entry.outranked = False
    buffer.count += 1


@jit_inline
def get_side_level(lateral_direction: float) -> int:
    """Return the level that encodes a side: 2 (left) if `lateral_direction` is positive, else 1 (right)."""
    return 2 if lateral_direction > 0 else 1


def drain_events(buffer: Any, *, presented: bool = True) -> list[Event]:
    """Remove all events from `buffer` and return them; those of WITHHELD_KINDS get the flag `presented`.

    Raises:
        SimbridgeError: The buffer overflowed.
    """
    if buffer["count"] > EVENT_BUFFER_CAPACITY:
        raise SimbridgeError(f"event buffer overflow: over {EVENT_BUFFER_CAPACITY} events in a few seconds")
    events = []
    for tick, code, level, value, outranked in buffer["entries"][: buffer["count"]].tolist():
        kind = EventKind(code)
        detail = kind.detail_labels[level - 1] if kind.detail_labels else None
        flags = (presented, outranked) if kind.label in WITHHELD_KINDS else (None, None)
        events.append(
            Event(tick / TICKS_PER_S, kind.label, level, None if math.isnan(value) else value, detail, *flags)
        )
    buffer["count"] = 0
    return events


def create_events_frame(events: Iterable[Event]) -> pl.DataFrame:
    """Return `events` as a table with `EVENT_SCHEMA`, stably sorted by `time_s`."""
    return pl.DataFrame(sorted(events, key=lambda event: event.time_s), schema=EVENT_SCHEMA, orient="row")
