"""Forward collision and lane departure warnings, and their emergency braking and lane keeping requests."""

import math

from simbridge.core.events import EventKind, append_event, get_side_level
from simbridge.core.signals import TICK_S, TICKS_PER_S, Signals
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Record
from simbridge.monitor.channels import MIN_MOVING_SPEED_MPS
from simbridge.monitor.collision_kinematics import (
    Approach,
    can_collide_within,
    compute_matching_decel_mps2,
    compute_required_decel_mps2,
    compute_time_to_collision_s,
)
from simbridge.monitor.lane_tracker import LaneTracker, estimate_lateral_motion, is_signalled
from simbridge.monitor.lead_tracker import LeadTracker, estimate_approach
from simbridge.monitor.policy.arbitration import AlertState, get_active_ticks, raise_alert
from simbridge.monitor.target_tracker import TargetTracker, is_track_alive

_MIN_WARNING_TTC_S = 2.6  # NHTSA's strictest test requires 2.4 s.
_COMMON_PROPENSITY = 2
_TTC_PER_PROPENSITY_CLASS_S = 0.175
_IMPAIRED_TTC_INCREASE_S = 0.4  # Euro NCAP requires 0.2 s.
_MIN_EGO_SPEED_MPS = 2.0
_MIN_CLOSING_SPEED_MPS = 0.5
_WARNING_DECEL_MPS2 = 4.0  # At high closing speeds, a fixed TTC threshold warns too late.
_BRAKING_DECEL_MPS2 = 5.0
_ORDINARY_DECEL_MPS2 = 3.0
_BRAKING_TTC_S = 2.0  # Below this TTC, the lead vehicle's braking adds to the required deceleration.
_WARNING_MARGIN_SDS, _BRAKING_MARGIN_SDS = 1.0, 2.0
_EVIDENCE_LEAD_S = 4.0  # Added to the warning's TTC threshold.
_MAX_EVIDENCE_TICKS = 60
# A threat with this evidence is extrapolated through a dropout, unless it is slow enough to be overtaken.
_COASTING_EVIDENCE_TICKS, _MIN_COASTING_SPEED_MPS = 15, 15.0
# The values below apply to a track with this uncertainty or more, and in proportion to a better one.
_POOR_SPEED_SD_MPS = 0.7
_POOR_WARNING_DECEL_MPS2 = 2.4  # Earlier at high closing speeds, since a poor sensor may lose the target.
_WARNING_EVIDENCE_TICKS, _BRAKING_EVIDENCE_TICKS = 26, 40
_ALERT_HOLD_TICKS = 2 * TICKS_PER_S  # An alert stays active this long after its condition ends.
_MIN_INTERVENTION_DELAY_TICKS = 4  # From an alert to its intervention.

_DEPARTURE_LOOKAHEAD_S = 0.4
_MAX_WARNING_DISTANCE_M = 0.5  # From the tyre to the line. ISO 17361 allows 0.75 m.
_REARM_DISTANCE_M = 0.15
_LANE_CONFIRMATION_TICKS = 6
# The required evidence grows from none to these values between the two noise levels.
_DEPARTURE_EVIDENCE_TICKS, _IMPAIRED_DEPARTURE_EVIDENCE_TICKS = 10, 3
_EXACT_LANE_SD_M, _POOR_LANE_SD_M = 0.005, 0.015
_LANE_MARGIN_SDS, _MAX_LANE_MARGIN_M = 3.0, 0.25  # The protocols allow a warning 0.3 m over the line.


class ForwardCollisionPolicy(Record):
    """The settings and the timers of the forward collision warning."""

    base_ttc_s: float  # The threshold for an unimpaired driver of common propensity.
    is_adaptive: bool
    evidence_ticks: int  # Rises on each tick that shows a threat, and falls on any other.
    last_threat_tick: int


class LaneDeparturePolicy(Record):
    """The timers of the lane departure warning."""

    evidence_ticks: int  # For which the tracked offset has been past the warning's threshold.
    last_threat_tick: int


@jit_inline
def compute_warning_ttc_s(policy: ForwardCollisionPolicy, propensity: float, is_impaired: bool) -> float:
    """Return the time to collision below which the forward collision warning is raised.

    Args:
        policy: Unless it is adaptive, the result is its `base_ttc_s`.
        propensity: From 0 (conservative: earlier warning) to 4 (radical: later). NaN counts as common.
        is_impaired: Makes the warning 0.4 s earlier.
    """
    if not policy.is_adaptive:
        return policy.base_ttc_s
    shift_s = (
        0.0 if math.isnan(propensity) else _TTC_PER_PROPENSITY_CLASS_S * (_COMMON_PROPENSITY - propensity)
    )
    ttc_s = max(policy.base_ttc_s + shift_s, _MIN_WARNING_TTC_S)
    return ttc_s + _IMPAIRED_TTC_INCREASE_S if is_impaired else ttc_s


@jit_inline
def update_forward_collision_alert(
    policy: ForwardCollisionPolicy,
    alerts: AlertState,
    lead: LeadTracker,
    signals: Signals,
    warning_ttc_s: float,
) -> None:
    """Raise or clear forward_collision and emergency_braking in `alerts`.

    The warning is raised when the time to collision with `lead` is below `warning_ttc_s`, or when matching
    its speed requires over 4 m/s². Braking is requested when avoiding it requires over 5 m/s². The more
    uncertain the track, the larger the margins on these values and the longer a threat must last.
    """
    warning = alerts.by_kind[EventKind.FORWARD_COLLISION]
    braking = alerts.by_kind[EventKind.EMERGENCY_BRAKING]
    if braking.level > 0:
        is_closing = estimate_approach(lead, signals, 0.0, alerts.tick).closing_speed_mps > 0
        if not lead.is_tracked or (lead.is_confirmed and not is_closing):
            braking.level = 0
    if lead.is_confirmed:
        _assess_threat(policy, alerts, lead, signals, warning_ttc_s)
    elif not lead.is_tracked:
        policy.evidence_ticks = 0
    if alerts.tick - policy.last_threat_tick > _ALERT_HOLD_TICKS and braking.level == 0:
        warning.level = 0


@jit_inline
def _assess_threat(
    policy: ForwardCollisionPolicy,
    alerts: AlertState,
    lead: LeadTracker,
    signals: Signals,
    warning_ttc_s: float,
) -> None:
    approach = estimate_approach(lead, signals, _WARNING_MARGIN_SDS, alerts.tick)
    # Evidence accumulates before the threshold is reached, so a steady approach is warned of without delay.
    horizon_s, ttc_s = warning_ttc_s + _EVIDENCE_LEAD_S, math.inf
    if (
        can_collide_within(approach, horizon_s)
        and approach.closing_speed_mps > _MIN_CLOSING_SPEED_MPS
        and not signals.speed_mps < _MIN_EGO_SPEED_MPS
    ):
        ttc_s = compute_time_to_collision_s(approach)
    if ttc_s > horizon_s:
        policy.evidence_ticks = max(policy.evidence_ticks - 1, 0)
        return
    uncertainty = min(lead.speed_sd_mps / _POOR_SPEED_SD_MPS, 1.0)
    severe_decel_mps2 = _WARNING_DECEL_MPS2 + uncertainty * (_POOR_WARNING_DECEL_MPS2 - _WARNING_DECEL_MPS2)
    is_severe = compute_matching_decel_mps2(approach) > severe_decel_mps2
    is_fast = approach.closing_speed_mps > _MIN_COASTING_SPEED_MPS
    if not (lead.is_observed or (is_fast and policy.evidence_ticks >= _COASTING_EVIDENCE_TICKS)):
        return
    policy.evidence_ticks = min(policy.evidence_ticks + 1, _MAX_EVIDENCE_TICKS)
    is_threat = is_severe or (ttc_s < warning_ttc_s and not _is_ordinary_braking(approach))
    if not is_threat or policy.evidence_ticks < uncertainty * _WARNING_EVIDENCE_TICKS:
        return
    policy.last_threat_tick = alerts.tick
    if alerts.by_kind[EventKind.FORWARD_COLLISION].level == 0:
        raise_alert(alerts, EventKind.FORWARD_COLLISION, 1, ttc_s)
    if (
        alerts.by_kind[EventKind.EMERGENCY_BRAKING].level == 0
        and lead.is_observed
        and get_active_ticks(alerts, EventKind.FORWARD_COLLISION) >= _MIN_INTERVENTION_DELAY_TICKS
        and policy.evidence_ticks >= uncertainty * _BRAKING_EVIDENCE_TICKS
        and _needs_braking(estimate_approach(lead, signals, _BRAKING_MARGIN_SDS, alerts.tick))
    ):
        raise_alert(alerts, EventKind.EMERGENCY_BRAKING, 1, ttc_s)


@jit_inline
def _is_ordinary_braking(approach: Approach) -> bool:
    """Return whether moderate braking suffices, and the driver already applies at least half of it."""
    required_mps2 = compute_required_decel_mps2(approach)
    return required_mps2 < _ORDINARY_DECEL_MPS2 and -approach.ego_accel_mps2 > 0.5 * required_mps2


@jit_inline
def _needs_braking(approach: Approach) -> bool:
    ttc_s = compute_time_to_collision_s(approach)
    if ttc_s < _BRAKING_TTC_S:
        return compute_required_decel_mps2(approach) > _BRAKING_DECEL_MPS2
    return ttc_s < math.inf and compute_matching_decel_mps2(approach) > _BRAKING_DECEL_MPS2


@jit_inline
def update_lane_departure_alert(
    policy: LaneDeparturePolicy,
    alerts: AlertState,
    lane: LaneTracker,
    signals: Signals,
    margin_m: float,
    is_impaired: bool,
) -> None:
    """Raise or clear lane_departure and lane_keeping in `alerts`.

    The warning is raised when the tracked offset of `lane` will reach `margin_m`, where a tyre is on the
    line, within 0.4 s. The turn signal and speeds below 20 km/h suppress it. The sensor's noise delays the
    warning. If the driver `is_impaired`, the delay is shorter and a short dropout is bridged.

    Without a measured turn signal, a departure may be a lane change. Then no lane keeping is requested, and
    an `unsignalled_lane_change` event marks the warning once the lane change is confirmed.
    """
    warning, lane_keeping = alerts.by_kind[EventKind.LANE_DEPARTURE], alerts.by_kind[EventKind.LANE_KEEPING]
    tracker, tick, has_turn_signal = lane.tracker, alerts.tick, not math.isnan(signals.turn_signal)
    offset_m, lateral_speed_mps = estimate_lateral_motion(lane, is_impaired, tick)
    side = math.copysign(1.0, offset_m)
    line_distance_m = margin_m - abs(offset_m)  # Negative once the tyre is over the line.
    outward_speed_mps = side * lateral_speed_mps
    warning_distance_m = min(outward_speed_mps * _DEPARTURE_LOOKAHEAD_S, _MAX_WARNING_DISTANCE_M)
    if lane.has_changed_lane and warning.level > 0 and not has_turn_signal:
        warning_age_s = (tick - warning.since_tick) * TICK_S
        append_event(alerts.events, tick, EventKind.UNSIGNALLED_LANE_CHANGE, warning.level, warning_age_s)
    excess_m = warning_distance_m - line_distance_m if outward_speed_mps > 0 else math.nan
    policy.evidence_ticks = policy.evidence_ticks + 1 if excess_m > 0 else 0
    if is_signalled(lane, tick) or signals.speed_mps < MIN_MOVING_SPEED_MPS:
        warning.level = 0
    elif excess_m > 0 and _is_departure_confirmed(policy, tracker, excess_m, is_impaired, tick):
        policy.last_threat_tick = tick
        if warning.level == 0:
            raise_alert(alerts, EventKind.LANE_DEPARTURE, get_side_level(side), line_distance_m)
        has_warned = get_active_ticks(alerts, EventKind.LANE_DEPARTURE) >= _MIN_INTERVENTION_DELAY_TICKS
        if has_warned and has_turn_signal and lane_keeping.level == 0:
            raise_alert(alerts, EventKind.LANE_KEEPING, get_side_level(side), line_distance_m)
    elif line_distance_m < min(_REARM_DISTANCE_M, 0.5 * margin_m) or lane.lanes_from_reference != 0:
        policy.last_threat_tick = tick  # Do not re-arm while the tyre stays near or over the line.
    elif tick - policy.last_threat_tick > _ALERT_HOLD_TICKS:
        warning.level = 0
    if warning.level == 0 or not has_turn_signal:
        lane_keeping.level = 0


@jit_inline
def _is_departure_confirmed(
    policy: LaneDeparturePolicy, tracker: TargetTracker, excess_m: float, is_impaired: bool, tick: int
) -> bool:
    """Return whether an offset that is `excess_m` past the warning's threshold is more than sensor error."""
    track, other = tracker.tracks[tracker.current_index], tracker.tracks[1 - tracker.current_index]
    follows_jump = is_track_alive(other, tick) and other.start_tick < track.start_tick
    if follows_jump or track.report_tick - track.start_tick < _LANE_CONFIRMATION_TICKS:
        return False
    noise_sd_m = math.sqrt(tracker.position_noise.variance)
    uncertainty = min((noise_sd_m - _EXACT_LANE_SD_M) / (_POOR_LANE_SD_M - _EXACT_LANE_SD_M), 1.0)
    if is_impaired:
        return policy.evidence_ticks > uncertainty * _IMPAIRED_DEPARTURE_EVIDENCE_TICKS
    has_margin = excess_m > min(_LANE_MARGIN_SDS * noise_sd_m, _MAX_LANE_MARGIN_M)
    return has_margin and policy.evidence_ticks > uncertainty * _DEPARTURE_EVIDENCE_TICKS
