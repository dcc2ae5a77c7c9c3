"""The time to collision with a lead vehicle, and the deceleration that avoids the collision."""

import math
from typing import NamedTuple

from simbridge.jit.compiler import jit_inline

_BRAKE_DELAY_S = 0.3
_MIN_ONCOMING_SPEED_MPS = 2.0  # A smaller negative speed is a stopped vehicle's, with a measurement error.


class Approach(NamedTuple):
    """The motion of the ego and its lead vehicle. The ego's values may be NaN."""

    gap_m: float
    closing_speed_mps: float
    closing_accel_mps2: float
    ego_speed_mps: float
    ego_accel_mps2: float


@jit_inline
def can_collide_within(approach: Approach, horizon_s: float) -> bool:
    """Return False if the time to collision certainly exceeds `horizon_s`. This is much faster to compute."""
    max_accel_mps2 = max(approach.closing_accel_mps2, 0.0)
    return approach.gap_m < (approach.closing_speed_mps + 0.5 * max_accel_mps2 * horizon_s) * horizon_s


@jit_inline
def compute_time_to_collision_s(approach: Approach) -> float:
    """Return the time to collision (TTC) if both vehicles keep their accelerations until they stop.

    It is infinite if the gap is not closing, or stops closing in time.
    """
    gap_m = max(approach.gap_m, 0.0)
    ttc_s = _compute_arrival_time_s(gap_m, approach.closing_speed_mps, approach.closing_accel_mps2)
    stop_time_s, stop_distance_m = _predict_lead_stop(approach)
    if stop_time_s < ttc_s < math.inf:
        return _compute_arrival_time_s(
            gap_m + stop_distance_m, approach.ego_speed_mps, approach.ego_accel_mps2
        )
    return ttc_s


@jit_inline
def compute_matching_decel_mps2(approach: Approach) -> float:
    """Return the relative deceleration that cancels the closing speed within the gap, after a 0.3 s delay."""
    return approach.closing_speed_mps**2 / (2 * _compute_available_gap_m(approach))


@jit_inline
def compute_required_decel_mps2(approach: Approach) -> float:
    """Return the ego's deceleration that avoids a lead vehicle which keeps braking until it stops."""
    available_m = _compute_available_gap_m(approach)
    stop_time_s, stop_distance_m = _predict_lead_stop(approach)
    if stop_time_s * approach.closing_speed_mps < 2 * available_m:  # It stops before the speeds are equal.
        return approach.ego_speed_mps**2 / (2 * (available_m + stop_distance_m))
    ego_accel_mps2 = 0.0 if math.isnan(approach.ego_accel_mps2) else approach.ego_accel_mps2
    return compute_matching_decel_mps2(approach) + max(approach.closing_accel_mps2 - ego_accel_mps2, 0.0)


@jit_inline
def _compute_available_gap_m(approach: Approach) -> float:
    return max(approach.gap_m - _BRAKE_DELAY_S * approach.closing_speed_mps, 0.1)


@jit_inline
def _predict_lead_stop(approach: Approach) -> tuple[float, float]:
    """Return the (time_s, distance_m) in which the lead vehicle stops; infinite unless it is braking."""
    speed_mps = approach.ego_speed_mps - approach.closing_speed_mps
    decel_mps2 = approach.closing_accel_mps2 - approach.ego_accel_mps2
    if not (decel_mps2 > 0 and speed_mps > -_MIN_ONCOMING_SPEED_MPS):
        return math.inf, math.inf
    time_s = max(speed_mps, 0.0) / decel_mps2
    return time_s, 0.5 * speed_mps * time_s


@jit_inline
def _compute_arrival_time_s(distance_m: float, speed_mps: float, accel_mps2: float) -> float:
    discriminant = speed_mps**2 + 2 * accel_mps2 * distance_m
    if not (speed_mps > 0 and discriminant >= 0):
        return math.inf
    return 2 * distance_m / (math.sqrt(discriminant) + speed_mps)
