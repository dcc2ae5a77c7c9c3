"""The distraction alert: one long glance away from the road, or many short ones."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from simbridge.core.events import EventKind
from simbridge.core.signals import TICK_S, TICKS_PER_S, Signals
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Int32, Length, Record
from simbridge.monitor.channels import MIN_MOVING_SPEED_MPS
from simbridge.monitor.policy.arbitration import AlertState, raise_alert
from simbridge.monitor.policy.driver_alerts import EYE_OPEN_THRESHOLD, MAX_DROPOUT_TICKS

# Gaze zones. The last two are off the road: below it, or in any other direction, as the mirrors are.
_UNKNOWN_ZONE, _ROAD_ZONE, _MIRROR_ZONE, _DOWN_ZONE = range(4)
_MAX_ROAD_YAW_DEG = 25.0
_MIN_ROAD_PITCH_DEG, _MAX_ROAD_PITCH_DEG = -18.0, 25.0

# The timings follow Euro NCAP's Driver Engagement protocol, which applies from 20 km/h.
_LONG_GLANCE_TICKS = 3 * TICKS_PER_S  # EU 2023/2590 allows 3.5 s.
_CUMULATIVE_TICKS = 10 * TICKS_PER_S
_BUCKET_COUNT = 31  # One for each second of the 30 s window, and one for the current second.
_WINDOW_RESET_TICKS = 4 * TICKS_PER_S

_MAX_RETURN_TICKS = 6  # A return to the road of up to this length does not end a glance.
_CLEAR_TICKS = 1 * TICKS_PER_S  # On the road.
_MAX_UNKNOWN_TICKS = 8 * TICKS_PER_S  # The longest time for which a missing signal keeps its last state.
_MAX_CHECK_TICKS = 42  # A longer glance is not a mirror check.
_FULL_WEIGHT, _MIRROR_CHECK_WEIGHT = 2, 1  # Mirror checks alone must fill 20 s of the window.
_LONG_GLANCE_LEVEL, _SHORT_GLANCES_LEVEL = 1, 2


class DistractionPolicy(Record):
    """The timers of the current glance, and the weighted ticks off the road in the last 30 s."""

    zone: int  # The latest known gaze zone.
    gaze_missing_ticks: int
    narrowed_until_tick: int  # Narrowed or closed eyes are assumed to stay so in a dropout until this tick.
    unknown_ticks: int
    on_road_ticks: int  # Since the latest sample off the road.
    glance_ticks: int
    deferred_weight: int  # Added to the window if the current glance outlasts a mirror check.
    window_weight: int  # The sum of weight_by_second.
    weight_by_second: Annotated[Array[Int32], Length(_BUCKET_COUNT)]


@jit_inline
def update_distraction_alert(
    policy: DistractionPolicy, alerts: AlertState, signals: Signals, are_eyes_closed: bool
) -> None:
    """Raise or clear distraction in `alerts`, for one tick of `signals`.

    A sample with `are_eyes_closed` counts as a dropout. A dropout of up to 0.5 s, such as a blink, continues
    a glance. A longer one pauses it, and leaves a raised alert active and unconfirmed.
    """
    if not math.isnan(signals.eye_openness):
        is_open = signals.eye_openness > EYE_OPEN_THRESHOLD
        policy.narrowed_until_tick = 0 if is_open else alerts.tick + _MAX_UNKNOWN_TICKS
    zone = _classify_gaze(policy, signals, are_eyes_closed, alerts.tick < policy.narrowed_until_tick)
    _update_glance_timers(policy, zone, alerts.tick)
    alert = alerts.by_kind[EventKind.DISTRACTION]
    if alert.level > 0:
        is_expired = policy.unknown_ticks > _MAX_UNKNOWN_TICKS and signals.eye_openness > EYE_OPEN_THRESHOLD
        if policy.on_road_ticks >= _CLEAR_TICKS or is_expired:
            alert.level = 0
            _reset_window(policy)
        alert.is_unconfirmed = alert.level > 0 and policy.unknown_ticks > MAX_DROPOUT_TICKS
    elif zone > _ROAD_ZONE:
        if policy.glance_ticks > _LONG_GLANCE_TICKS:
            raise_alert(alerts, EventKind.DISTRACTION, _LONG_GLANCE_LEVEL, _LONG_GLANCE_TICKS * TICK_S)
        elif policy.window_weight >= _FULL_WEIGHT * _CUMULATIVE_TICKS:
            raise_alert(alerts, EventKind.DISTRACTION, _SHORT_GLANCES_LEVEL, _CUMULATIVE_TICKS * TICK_S)


@jit_inline
def is_distracted(policy: DistractionPolicy, alerts: AlertState) -> bool:
    """Return whether the alert is active in `alerts`, or either rule of `policy` is half fulfilled."""
    return (
        2 * policy.glance_ticks > _LONG_GLANCE_TICKS
        or 2 * policy.window_weight > _FULL_WEIGHT * _CUMULATIVE_TICKS
        or alerts.by_kind[EventKind.DISTRACTION].level > 0
    )


@jit_inline
def is_off_road_direction(
    yaw_deg: float | NDArray[np.float64], pitch_deg: float | NDArray[np.float64]
) -> Any:
    """Return whether `yaw_deg` or `pitch_deg` is outside the road zone. NaN is not outside."""
    return (
        (np.abs(yaw_deg) > _MAX_ROAD_YAW_DEG)
        | (pitch_deg < _MIN_ROAD_PITCH_DEG)
        | (pitch_deg > _MAX_ROAD_PITCH_DEG)
    )


@jit_inline
def _classify_gaze(
    policy: DistractionPolicy, signals: Signals, are_eyes_closed: bool, are_eyes_narrowed: bool
) -> int:
    """Return the zone of the gaze in `signals`. A missing angle is replaced by that of the head."""
    yaw_deg, pitch_deg = signals.gaze_yaw_deg, signals.gaze_pitch_deg
    has_gaze = not (math.isnan(yaw_deg) and math.isnan(pitch_deg))
    policy.gaze_missing_ticks = 0 if has_gaze else policy.gaze_missing_ticks + 1
    if signals.speed_mps < MIN_MOVING_SPEED_MPS:  # A NaN speed counts as moving.
        return _ROAD_ZONE
    if are_eyes_closed:
        return _UNKNOWN_ZONE
    if math.isnan(pitch_deg):
        pitch_deg = signals.head_pitch_deg
        if pitch_deg < _MIN_ROAD_PITCH_DEG and are_eyes_narrowed:
            return _UNKNOWN_ZONE  # A drowsy nod.
    if math.isnan(yaw_deg):
        yaw_deg = signals.head_yaw_deg
    if is_off_road_direction(yaw_deg, pitch_deg):
        return _DOWN_ZONE if pitch_deg < _MIN_ROAD_PITCH_DEG else _MIRROR_ZONE
    # The eyes can look away without the head, so a level head does not end a glance in a short gaze dropout.
    is_gaze_dropout = 0 < policy.gaze_missing_ticks <= MAX_DROPOUT_TICKS
    return _UNKNOWN_ZONE if is_gaze_dropout or (math.isnan(yaw_deg) and math.isnan(pitch_deg)) else _ROAD_ZONE


@jit_inline
def _update_glance_timers(policy: DistractionPolicy, zone: int, tick: int) -> None:
    """Advance the timers and the window of `policy` by one `tick` with the gaze in `zone`."""
    bucket_index = tick // TICKS_PER_S % _BUCKET_COUNT
    if tick % TICKS_PER_S == 0:
        _add_weight(policy, bucket_index, -policy.weight_by_second[bucket_index])
    if zone == _UNKNOWN_ZONE:
        policy.unknown_ticks += 1
    else:
        policy.zone, policy.unknown_ticks = zone, 0
    if policy.unknown_ticks > MAX_DROPOUT_TICKS:
        # A glance is paused, not ended, unless the dropout could have hidden a reset of the window.
        if policy.unknown_ticks > _WINDOW_RESET_TICKS:
            policy.glance_ticks = policy.deferred_weight = 0
    elif policy.zone > _ROAD_ZONE:
        _extend_glance(policy, bucket_index)
    else:
        policy.on_road_ticks += 1
        if policy.on_road_ticks > _MAX_RETURN_TICKS:
            policy.glance_ticks = policy.deferred_weight = 0
        if policy.on_road_ticks == _WINDOW_RESET_TICKS:
            _reset_window(policy)


@jit_inline
def _extend_glance(policy: DistractionPolicy, bucket_index: int) -> None:
    """Add one tick off the road, and any tolerated return before it, to the glance and to the window."""
    policy.glance_ticks += 1 + policy.on_road_ticks if policy.glance_ticks > 0 else 1
    policy.on_road_ticks = 0
    if policy.glance_ticks > _MAX_CHECK_TICKS:
        _add_weight(policy, bucket_index, _FULL_WEIGHT + policy.deferred_weight)
        policy.deferred_weight = 0
    elif policy.zone == _MIRROR_ZONE:
        _add_weight(policy, bucket_index, _MIRROR_CHECK_WEIGHT)
        policy.deferred_weight += _FULL_WEIGHT - _MIRROR_CHECK_WEIGHT
    else:
        _add_weight(policy, bucket_index, _FULL_WEIGHT)


@jit_inline
def _add_weight(policy: DistractionPolicy, bucket_index: int, weight: int) -> None:
    policy.weight_by_second[bucket_index] += weight
    policy.window_weight += weight


@jit_inline
def _reset_window(policy: DistractionPolicy) -> None:
    policy.window_weight = 0
    for index in range(_BUCKET_COUNT):
        policy.weight_by_second[index] = 0
