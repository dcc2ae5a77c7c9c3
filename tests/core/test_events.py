import math

import pytest

from simbridge.core.errors import SimbridgeError
from simbridge.core.events import (
    COMMANDS,
    EVENT_BUFFER_CAPACITY,
    INTERVENTION_KINDS,
    KINDS_BY_LABEL,
    MONITOR_KINDS,
    Event,
    EventBuffer,
    EventKind,
    append_event,
    drain_events,
)
from simbridge.jit.records import create_record

# Run directories store these, so renaming a member would break them.
FORMAT_1_MONITOR_KINDS = (
    *(
        "forward_collision",
        "unresponsive",
        "sleep",
        "microsleep",
        "lane_departure",
        "sensor_lost",
        "drowsiness",
    ),
    *("emergency_braking", "lane_keeping", "safe_stop"),
)
FORMAT_1_GROUND_TRUTH_KINDS = (
    *("collision", "off_road", "lane_exit", "lane_change", "kss_rating"),
    *("lapse", "override", "script", "eyes_closed", "script_skipped"),
)


def test_labels_include_stored_kinds():
    assert tuple(kind for kind in MONITOR_KINDS if kind != "distraction") == FORMAT_1_MONITOR_KINDS
    assert KINDS_BY_LABEL.keys() >= set(FORMAT_1_GROUND_TRUTH_KINDS)


def test_monitor_kinds_are_contiguous_indices():
    assert [KINDS_BY_LABEL[label] for label in MONITOR_KINDS] == list(range(len(MONITOR_KINDS)))


def test_override_has_detail_label_for_each_intervention_and_command():
    assert EventKind.OVERRIDE.detail_labels == (*INTERVENTION_KINDS, *COMMANDS)


def test_drain_events_returns_labelled_rows_and_empties_buffer():
    buffer = create_record(EventBuffer)
    append_event(buffer, 30, EventKind.DROWSINESS, 2, 0.5)
    append_event(buffer, 45, EventKind.SAFE_STOP, 1, math.nan)
    append_event(buffer, 60, EventKind.LANE_EXIT, 1, 0.25)
    append_event(buffer, 90, EventKind.SCRIPT, 7, math.nan)
    assert drain_events(buffer, presented=False) == [
        Event(1.0, "drowsiness", 2, 0.5, "urgent", presented=False, outranked=False),
        Event(1.5, "safe_stop", presented=False, outranked=False),
        Event(2.0, "lane_exit", 1, 0.25, "right"),
        Event(3.0, "script", 7),
    ]
    assert drain_events(buffer) == []


def test_buffer_overflow_raises_error():
    buffer = create_record(EventBuffer)
    for tick in range(EVENT_BUFFER_CAPACITY + 1):
        append_event(buffer, tick, EventKind.COLLISION, 1, 0.0)
    with pytest.raises(SimbridgeError, match="overflow"):
        drain_events(buffer)
