"""Driver-state alerts: eye closure, drowsiness and sensor loss."""

import math
from typing import Annotated

from simbridge.core.events import SENSORS, EventKind
from simbridge.core.signals import TICK_S, TICKS_PER_S, Signals
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Length, Record
from simbridge.monitor.channels import EYE_CLOSED_THRESHOLD, MIN_MOVING_SPEED_MPS
from simbridge.monitor.policy.arbitration import AlertState, get_active_ticks, raise_alert

# The timings follow Euro NCAP's Driver Engagement protocol, which applies from 20 km/h.
_MICROSLEEP_TICKS = 1 * TICKS_PER_S
_SLEEP_TICKS = 3 * TICKS_PER_S
_UNRESPONSIVE_TICKS = 6 * TICKS_PER_S
_SAFE_STOP_TICKS = 9 * TICKS_PER_S  # The protocol's limit is 12 s.
_SENSOR_LOST_TICKS = 8 * TICKS_PER_S  # The protocol's limit is 10 s.

# From EYE_CLOSED_THRESHOLD to this openness, the eyes are narrowed, or closed and measured with noise.
EYE_OPEN_THRESHOLD = 0.35
MAX_DROPOUT_TICKS = 15  # A closure stays confirmed for this many missing or narrowed samples.
_EVIDENCE_PER_CLOSED_SAMPLE = 3  # A narrowed sample subtracts 1, so a quarter of the samples must be closed.
_SENSOR_RECOVERY_TICKS = 2  # The number of missing ticks that one valid sample cancels.
_SENSOR_COUNT, _EYES_INDEX = len(SENSORS), SENSORS.index("eyes")
_ADVISORY_LEVEL, _URGENT_LEVEL = 1, 2


class EyeClosurePolicy(Record):
    """The timers of the current eye closure and of the current eye-signal dropout."""

    closed_ticks: int
    closure_evidence: int  # The number of further narrowed samples that would end the closure.
    missing_ticks: int


class DrowsinessPolicy(Record):
    """The thresholds on `p_drowsy`, and the timers, of the drowsiness alert."""

    advisory_threshold: float
    urgent_threshold: float
    hysteresis: float
    settle_ticks: int  # Counts down on each tick that has an estimate.
    confirm_ticks: int
    remind_ticks: int
    above_threshold_ticks: int


class SensorStatus(Record):
    """The availability of one sensor."""

    is_required: bool
    is_lost: bool
    missing_ticks: int


class SensorLossPolicy(Record):
    """The status of each sensor, in the order of `SENSORS`."""

    sensors: Annotated[Array[SensorStatus], Length(_SENSOR_COUNT)]


@jit_inline
def update_eye_closure_alerts(policy: EyeClosurePolicy, alerts: AlertState, signals: Signals) -> None:
    """Raise microsleep, sleep, unresponsive and safe_stop in `alerts` as an eye closure lengthens.

    Only open eyes clear these alerts. While `signals.eye_openness` is missing or narrowed, they stay active
    and unconfirmed, and do not escalate.
    """
    openness = signals.eye_openness
    is_alert_active = alerts.by_kind[EventKind.MICROSLEEP].level > 0
    _update_closure_timer(policy, openness, is_alert_active)
    if not is_alert_active and policy.closed_ticks <= _MICROSLEEP_TICKS:
        return
    # A NaN speed counts as moving.
    can_raise = openness < EYE_CLOSED_THRESHOLD and (
        is_alert_active or not signals.speed_mps < MIN_MOVING_SPEED_MPS
    )
    for kind, threshold_ticks in (
        (EventKind.MICROSLEEP, _MICROSLEEP_TICKS),
        (EventKind.SLEEP, _SLEEP_TICKS),
        (EventKind.UNRESPONSIVE, _UNRESPONSIVE_TICKS),
        (EventKind.SAFE_STOP, _SAFE_STOP_TICKS),
    ):
        alert = alerts.by_kind[kind]
        if openness > EYE_OPEN_THRESHOLD:
            alert.level = 0
        elif can_raise and policy.closed_ticks > threshold_ticks and alert.level == 0:
            raise_alert(alerts, kind, 1, threshold_ticks * TICK_S)
        alert.is_unconfirmed = alert.level > 0 and (
            policy.missing_ticks > MAX_DROPOUT_TICKS or policy.closed_ticks <= _MICROSLEEP_TICKS
        )


@jit_inline
def _update_closure_timer(policy: EyeClosurePolicy, openness: float, is_alert_active: bool) -> None:
    """Advance `policy` by one sample of `openness`. With `is_alert_active`, a dropout only pauses it."""
    if math.isnan(openness):
        policy.missing_ticks += 1
        if policy.missing_ticks > MAX_DROPOUT_TICKS and not is_alert_active:
            policy.closed_ticks = policy.closure_evidence = 0
        return
    policy.missing_ticks = 0
    if openness > EYE_OPEN_THRESHOLD:
        policy.closure_evidence = 0
    elif openness < EYE_CLOSED_THRESHOLD:
        policy.closure_evidence = min(
            policy.closure_evidence + _EVIDENCE_PER_CLOSED_SAMPLE, MAX_DROPOUT_TICKS
        )
    else:
        policy.closure_evidence = max(policy.closure_evidence - 1, 0)
    policy.closed_ticks = policy.closed_ticks + 1 if policy.closure_evidence > 0 else 0


@jit_inline
def update_drowsiness_alert(policy: DrowsinessPolicy, alerts: AlertState, p_drowsy: float) -> None:
    """Raise, repeat or lower the drowsiness alert in `alerts`, for one tick of `p_drowsy`.

    Each of the two levels is raised after `policy.confirm_ticks` at its threshold, and lowered with
    hysteresis. A NaN `p_drowsy` leaves the level unchanged.
    """
    if policy.settle_ticks > 0:  # A model's first estimates are based on only seconds of driving.
        if not math.isnan(p_drowsy):
            policy.settle_ticks -= 1
        return
    alert = alerts.by_kind[EventKind.DROWSINESS]
    if p_drowsy >= policy.urgent_threshold:
        target_level = _URGENT_LEVEL
    elif p_drowsy >= policy.advisory_threshold:
        target_level = _ADVISORY_LEVEL
    else:
        target_level = 0
    policy.above_threshold_ticks = policy.above_threshold_ticks + 1 if target_level > alert.level else 0
    if policy.above_threshold_ticks > policy.confirm_ticks:
        policy.above_threshold_ticks = 0
        raise_alert(alerts, EventKind.DROWSINESS, target_level, p_drowsy)
    elif alert.level > 0:
        threshold = policy.urgent_threshold if alert.level == _URGENT_LEVEL else policy.advisory_threshold
        if p_drowsy < threshold - policy.hysteresis:
            alert.level -= 1
        elif target_level > 0 and get_active_ticks(alerts, EventKind.DROWSINESS) >= policy.remind_ticks:
            raise_alert(alerts, EventKind.DROWSINESS, alert.level, p_drowsy)


@jit_inline
def update_sensor_loss_alert(policy: SensorLossPolicy, alerts: AlertState, signals: Signals) -> None:
    """Raise sensor_lost in `alerts` for a required sensor whose value in `signals` is missing for 8 s.

    The level is the sensor's index in `SENSORS` plus 1. An intermittent sensor counts as lost, because a
    valid sample cancels only two missing ones.
    """
    values = (signals.eye_openness, signals.lateral_offset_m, signals.speed_mps, signals.gap_front_m)
    lost_sensor_level = 0
    for index in range(_SENSOR_COUNT):
        sensor = policy.sensors[index]
        if not math.isnan(values[index]):
            sensor.is_required = True
            sensor.missing_ticks = max(sensor.missing_ticks - _SENSOR_RECOVERY_TICKS, 0)
            sensor.is_lost = sensor.is_lost and sensor.missing_ticks > 0
        elif sensor.is_required and sensor.missing_ticks < _SENSOR_LOST_TICKS:
            sensor.missing_ticks += 1
        elif sensor.is_required and not sensor.is_lost:
            sensor.is_lost = True
            raise_alert(alerts, EventKind.SENSOR_LOST, index + 1, math.nan)
        if sensor.is_lost:
            lost_sensor_level = index + 1
    alert = alerts.by_kind[EventKind.SENSOR_LOST]
    if alert.level > 0 and not policy.sensors[alert.level - 1].is_lost:
        alert.level = lost_sensor_level


@jit_inline
def are_eyes_lost(policy: SensorLossPolicy) -> bool:
    """Return whether `policy` counts the eye sensor as lost."""
    return policy.sensors[_EYES_INDEX].is_lost
