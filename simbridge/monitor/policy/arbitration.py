"""The state of all alerts, and the arbitration that selects the foreground alert."""

from typing import Annotated

from simbridge.core.events import MONITOR_KIND_COUNT, EventBuffer, EventKind, append_event
from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Length, Record

NO_ALERT = -1
_NOTICE_DURATION_TICKS = 4 * TICKS_PER_S


class Alert(Record):
    """The state of one kind of alert or intervention request."""

    enabled: bool
    is_unconfirmed: bool  # It stays active although the sensor no longer shows its cause.
    level: int  # 0 while inactive.
    since_tick: int  # The tick on which it was last raised.
    remaining_notice_ticks: int  # Foreground time left for a notice (drowsiness or sensor_lost).


class AlertState(Record):
    """The monitor's output: every alert and intervention request, indexed by event kind."""

    tick: int
    by_kind: Annotated[Array[Alert], Length(MONITOR_KIND_COUNT)]
    foreground: int  # An event kind, or NO_ALERT.
    events: EventBuffer


@jit_inline
def raise_alert(alerts: AlertState, kind: int, level: int, value: float) -> None:
    """Activate `kind` at `level` and append an event with `value`, unless that kind is disabled."""
    alert = alerts.by_kind[kind]
    if alert.enabled:
        alert.level = level
        alert.since_tick = alerts.tick
        alert.remaining_notice_ticks = _NOTICE_DURATION_TICKS
        append_event(alerts.events, alerts.tick, kind, level, value)


@jit_inline
def get_active_ticks(alerts: AlertState, kind: int) -> int:
    """Return the ticks since `kind` was last raised, or -1 while it is inactive."""
    alert = alerts.by_kind[kind]
    return alerts.tick - alert.since_tick if alert.level > 0 else -1


@jit_inline
def arbitrate_alerts(alerts: AlertState, are_eyes_lost: bool, first_new_event_index: int) -> None:
    """Select the highest-priority active alert as the foreground, which gets the sound and the display.

    A notice (drowsiness or sensor_lost) is eligible until it has been in the foreground for 4 s.

    An unconfirmed alert ranks below all others. Once the eyes are lost, sensor_lost takes the foreground in
    its stead, except from unresponsive: that driver may have slumped out of the camera's view.

    Args:
        alerts: Its `foreground` is set.
        are_eyes_lost: The eye signal has been missing for long enough to raise sensor_lost.
        first_new_event_index: The index of this tick's first event. Alert events from there on are marked
            `outranked` unless they are in the foreground.
    """
    alerts.foreground = unconfirmed_kind = NO_ALERT
    for kind in range(EventKind.DROWSINESS + 1):
        alert = alerts.by_kind[kind]
        if alert.level > 0 and (kind < EventKind.SENSOR_LOST or alert.remaining_notice_ticks > 0):
            if not alert.is_unconfirmed:
                alerts.foreground = kind
                break
            if unconfirmed_kind == NO_ALERT:
                unconfirmed_kind = kind
    if alerts.foreground == NO_ALERT and unconfirmed_kind != NO_ALERT:
        is_loss_reported = are_eyes_lost and alerts.by_kind[EventKind.SENSOR_LOST].level > 0
        is_replaced = is_loss_reported and unconfirmed_kind != EventKind.UNRESPONSIVE
        alerts.foreground = EventKind.SENSOR_LOST.value if is_replaced else unconfirmed_kind
    if alerts.foreground != NO_ALERT:
        alerts.by_kind[alerts.foreground].remaining_notice_ticks -= 1
    mark_outranked_events(alerts, first_new_event_index)


@jit_inline
def mark_outranked_events(alerts: AlertState, first_new_event_index: int) -> None:
    """Mark each alert event in `alerts` from `first_new_event_index` on that is not in the foreground."""
    for index in range(first_new_event_index, min(alerts.events.count, len(alerts.events.entries))):
        event = alerts.events.entries[index]
        event.outranked = event.kind <= EventKind.DROWSINESS and event.kind != alerts.foreground
