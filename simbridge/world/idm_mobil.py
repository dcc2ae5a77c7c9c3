"""Car following (IDM+) and lane selection (MOBIL), shared by the traffic and the virtual driver."""

import math

from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array
from simbridge.world.actors import NO_ACTOR, Actor, compute_gap_m, find_neighbour
from simbridge.world.road.corridor import Station, has_lane

_STANDSTILL_GAP_M = 2.5
_DECEL_TO_ACCEL_RATIO = 1.5  # IDM's comfortable deceleration, as a multiple of `max_accel_mps2`.
_LANE_END_HORIZON_M = 500.0
_LANE_CHANGE_THRESHOLD_MPS2 = 0.1
_SLOW_LANE_BIAS_MPS2 = 0.2
_LANE_CHOICE_HEADWAY_FACTOR = 2.0  # Drivers react to a leader in lane choice before they need to brake.


@jit_inline
def compute_idm_acceleration(
    actor: Actor, target_speed_mps: float, gap_m: float, closing_speed_mps: float, headway_s: float
) -> float:
    """Return the IDM+ acceleration of `actor`, in m/s².

    IDM+ (Schakel) takes the minimum of IDM's free-road and interaction terms, so that a follower's
    equilibrium headway equals `headway_s`.

    Args:
        actor: Supplies `speed_mps` and `max_accel_mps2`.
        target_speed_mps: The desired speed on a free road.
        gap_m: The bumper-to-bumper distance to the leader; infinite if there is none.
        closing_speed_mps: The actor's speed minus the leader's.
        headway_s: The desired time headway.
    """
    free_term = 1 - (actor.speed_mps / max(target_speed_mps, 0.1)) ** 4
    braking_m = (
        actor.speed_mps * closing_speed_mps / (2 * math.sqrt(_DECEL_TO_ACCEL_RATIO) * actor.max_accel_mps2)
    )
    desired_gap_m = _STANDSTILL_GAP_M + max(actor.speed_mps * headway_s + braking_m, 0.0)
    interaction_term = 1 - (desired_gap_m / max(gap_m, 0.1)) ** 2
    return actor.max_accel_mps2 * min(max(free_term, -_DECEL_TO_ACCEL_RATIO), interaction_term)


@jit_inline
def compute_road_acceleration(actor: Actor, station: Station, target_speed_mps: float) -> float:
    """Return the acceleration of `actor` towards `target_speed_mps` on an empty road at `station`, in m/s².

    The actor slows for the curves ahead and stops before the end of its lane.
    """
    gap_m = station.distance_to_lane_end_m[actor.lane_index] - 0.5 * actor.length_m
    target_speed_mps = min(target_speed_mps, station.curve_speed_mps)
    return compute_idm_acceleration(actor, target_speed_mps, gap_m, actor.speed_mps, 0.0)


@jit_inline
def is_lane_change_safe(
    actors: Array[Actor], order: Array[int], actor: Actor, lane_index: int, max_decel_mps2: float
) -> bool:
    """Return MOBIL's safety criterion for a change by `actor` to `lane_index`.

    It holds if neither `actor` nor its new follower has to brake harder than `max_decel_mps2`.
    """
    leader_index = find_neighbour(actors, order, actor, 1 << lane_index, 1)
    follower_index = find_neighbour(actors, order, actor, 1 << lane_index, -1)
    if (
        leader_index != NO_ACTOR
        and _compute_required_deceleration(actor, actors[leader_index], actor.headway_s) > max_decel_mps2
    ):
        return False
    return (
        follower_index == NO_ACTOR
        or _compute_required_deceleration(actors[follower_index], actor, actor.headway_s) <= max_decel_mps2
    )


@jit_inline
def choose_lane(actors: Array[Actor], order: Array[int], actor: Actor, station: Station) -> int:
    """Return the lane index that MOBIL selects for `actor` at `station`: its current or an adjacent one.

    The incentive is biased towards the slow lane, and a lane that ends soon must be left.
    """
    headway_s = _LANE_CHOICE_HEADWAY_FACTOR * actor.headway_s
    current_index = int(actor.lane_index)
    current_accel_mps2 = _compute_lane_acceleration(actors, order, actor, current_index, headway_s)
    current_end_m = station.distance_to_lane_end_m[current_index]
    best_index, best_incentive_mps2 = current_index, _LANE_CHANGE_THRESHOLD_MPS2
    for lane_index in (current_index - 1, current_index + 1):
        if not has_lane(station, lane_index):
            continue
        accel_mps2 = _compute_lane_acceleration(actors, order, actor, lane_index, headway_s)
        incentive_mps2 = accel_mps2 - current_accel_mps2
        incentive_mps2 += _SLOW_LANE_BIAS_MPS2 * station.passing_side * (current_index - lane_index)
        if min(current_end_m, station.distance_to_lane_end_m[lane_index]) < _LANE_END_HORIZON_M:
            is_mandatory = _is_lane_change_mandatory(station, current_index, lane_index - current_index)
            incentive_mps2 = math.inf if is_mandatory else -math.inf
        elif incentive_mps2 > best_incentive_mps2:
            follower_index = find_neighbour(actors, order, actor, 1 << lane_index, -1)
            if follower_index != NO_ACTOR:
                follower = actors[follower_index]
                follower_decel_mps2 = _compute_required_deceleration(follower, actor, follower.headway_s)
                incentive_mps2 -= actor.politeness * min(follower_decel_mps2, 3.0)
        if incentive_mps2 > best_incentive_mps2 and is_lane_change_safe(
            actors, order, actor, lane_index, _compute_safe_deceleration(actor)
        ):
            best_index, best_incentive_mps2 = lane_index, incentive_mps2
    return best_index


@jit_inline
def _compute_lane_acceleration(
    actors: Array[Actor], order: Array[int], actor: Actor, lane_index: int, headway_s: float
) -> float:
    """Return the IDM+ acceleration that `actor` would have behind the leader in `lane_index`."""
    leader_index = find_neighbour(actors, order, actor, 1 << lane_index, 1)
    gap_m = math.inf if leader_index == NO_ACTOR else compute_gap_m(actor, actors[leader_index])
    closing_speed_mps = 0.0 if leader_index == NO_ACTOR else actor.speed_mps - actors[leader_index].speed_mps
    return compute_idm_acceleration(actor, actor.target_speed_mps, gap_m, closing_speed_mps, headway_s)


@jit_inline
def _compute_required_deceleration(follower: Actor, leader: Actor, headway_s: float) -> float:
    """Return the deceleration with which `follower` matches the speed of `leader` at half of `headway_s`."""
    margin_m = (
        compute_gap_m(follower, leader) - _STANDSTILL_GAP_M - max(0.5 * headway_s, 0.45) * follower.speed_mps
    )
    closing_speed_mps = max(follower.speed_mps - leader.speed_mps, 0.0)
    margin_m -= 1.5 * closing_speed_mps  # The follower's reaction time is 1.5 s.
    return closing_speed_mps**2 / (2 * margin_m) + max(-leader.accel_mps2, 0.0) if margin_m > 0 else math.inf


@jit_inline
def _compute_safe_deceleration(actor: Actor) -> float:
    """Return MOBIL's b_safe: the largest deceleration that a lane change by `actor` may impose."""
    return 1.6 - actor.politeness


@jit_inline
def _is_lane_change_mandatory(station: Station, current_index: int, side: int) -> bool:
    """Return whether lane `current_index` ends soon and a lane on `side` (1 left, -1 right) continues."""
    lane_ends_m, lane_index = station.distance_to_lane_end_m, current_index + side
    while has_lane(station, lane_index) and lane_ends_m[current_index] < _LANE_END_HORIZON_M:
        if lane_ends_m[lane_index] > lane_ends_m[current_index] + 50:
            return True
        lane_index += side
    return False
