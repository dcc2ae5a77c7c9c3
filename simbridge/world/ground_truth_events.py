"""Detection of the ego's ground-truth events: lane changes, lane exits, road departures and collisions."""

import math

from simbridge.core.events import EventBuffer, EventKind, append_event, get_side_level
from simbridge.core.signals import LANE_CHANGE_SETTLE_TICKS, LANE_EXIT_HYSTERESIS_M, TURN_SIGNAL_HOLD_TICKS
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Record
from simbridge.world.actors import EGO_INDEX, Actor, compute_heading_error_rad, has_box_overlap
from simbridge.world.road.corridor import Station
from simbridge.world.sensors import LanePosition
from simbridge.world.traffic import despawn_actor
from simbridge.world.vehicle_dynamics import EgoState

GUARD_RAIL_OFFSET_M = 1.5  # From the edge of the pavement.
_COLLISION_SEARCH_RANGE_M = 20.0


class GroundTruthState(Record):
    """The state of the detectors in this module."""

    reference_lane_index: int  # The lane that the last lane change ended in.
    ticks_in_other_lane: int
    signalled_until_tick: int
    last_lane_change_tick: int
    is_out_of_lane: bool
    is_off_road: bool
    last_jolt_tick: int  # The last tick off the pavement or in a collision.


@jit_inline
def detect_lane_events(
    state: GroundTruthState, events: EventBuffer, ego: Actor, position: LanePosition, tick: int
) -> None:
    """Append to `events` any lane exit or lane change by `ego` at `tick`.

    A lane exit is a tyre over the line without a recent turn signal. A lane change is a move to another
    lane that is either signalled or sustained for `LANE_CHANGE_SETTLE_TICKS`.
    """
    if ego.turn_signal != 0:
        state.signalled_until_tick = tick + TURN_SIGNAL_HOLD_TICKS
    is_signalled = tick < state.signalled_until_tick
    line_margin_m = 0.5 * (position.lane_width_m - ego.width_m) - abs(position.offset_m)
    if line_margin_m < 0 and not state.is_out_of_lane:
        state.is_out_of_lane = True
        if not is_signalled:
            append_event(
                events, tick, EventKind.LANE_EXIT, get_side_level(position.offset_m), abs(ego.lateral_mps)
            )
    elif line_margin_m > LANE_EXIT_HYSTERESIS_M:
        state.is_out_of_lane = False
    lane_delta = position.lane_index - state.reference_lane_index
    state.ticks_in_other_lane = state.ticks_in_other_lane + 1 if lane_delta != 0 else 0
    if state.ticks_in_other_lane > (0 if is_signalled else LANE_CHANGE_SETTLE_TICKS):
        append_event(events, tick, EventKind.LANE_CHANGE, get_side_level(1.0 * lane_delta), ego.speed_mps)
        state.reference_lane_index, state.last_lane_change_tick = position.lane_index, tick


@jit_inline
def compute_off_road_distance_m(actor: Actor, station: Station) -> float:
    """Return how far the outer tyre of `actor` is off the pavement at `station`; negative while on it."""
    return max(actor.d_m - station.paved_left_m, station.paved_right_m - actor.d_m) + 0.5 * actor.width_m


@jit_inline
def detect_road_departure(
    state: GroundTruthState, events: EventBuffer, ego: Actor, station: Station, tick: int
) -> bool:
    """Return whether `ego` leaves the pavement at `tick`, and if so append an event to `events`."""
    distance_m = compute_off_road_distance_m(ego, station)
    has_departed = distance_m > 0 and not state.is_off_road
    if has_departed:
        lateral_direction = 2 * ego.d_m - station.paved_left_m - station.paved_right_m
        append_event(events, tick, EventKind.OFF_ROAD, get_side_level(lateral_direction), ego.speed_mps)
    state.is_off_road = distance_m > (-LANE_EXIT_HYSTERESIS_M if state.is_off_road else 0.0)
    if distance_m > 0:
        state.last_jolt_tick = tick
    return has_departed


@jit_inline
def detect_collision(
    state: GroundTruthState,
    events: EventBuffer,
    actors: Array[Actor],
    order: Array[int],
    position: LanePosition,
    tick: int,
) -> bool:
    """Return whether the ego collides with any of `actors` at `tick`.

    Appends an event with the impact speed to `events` for each struck vehicle, and despawns the vehicle so
    that the drive can continue. The caller must then sort `order` again.
    """
    ego, heading_rad, has_collided = actors[EGO_INDEX], position.road_heading_error_rad, False
    for direction in (1, -1):
        rank = ego.rank + direction
        while 0 <= rank < len(order) and abs(actors[order[rank]].s_m - ego.s_m) < _COLLISION_SEARCH_RANGE_M:
            other = actors[order[rank]]
            rank += direction
            lateral_range_m = 0.5 * (ego.length_m * abs(heading_rad) + ego.width_m + other.width_m)
            is_near = abs(other.d_m - ego.d_m) < lateral_range_m + abs(other.lateral_mps)
            if is_near and has_box_overlap(ego, heading_rad, other, compute_heading_error_rad(other)):
                impact_mps = math.hypot(ego.speed_mps - other.speed_mps, ego.lateral_mps - other.lateral_mps)
                append_event(events, tick, EventKind.COLLISION, 1, impact_mps)
                despawn_actor(other)
                state.last_jolt_tick, has_collided = tick, True
    return has_collided


@jit_inline
def apply_guard_rail(ego: EgoState, actor: Actor, position: LanePosition, station: Station) -> None:
    """Keep `ego` inside the embedded backend's guard rail, which aligns it with the road and slows it.

    `actor` and `position` are the ego's road coordinates, and `station` is the road's cross-section there.
    """
    penetration_m = compute_off_road_distance_m(actor, station) - GUARD_RAIL_OFFSET_M
    if penetration_m > 0:
        side = math.copysign(1.0, 2 * actor.d_m - station.paved_left_m - station.paved_right_m)
        ego.x_m += side * penetration_m * station.sin_heading
        ego.y_m -= side * penetration_m * station.cos_heading
        if side * position.road_heading_error_rad > 0:
            ego.yaw_rad -= position.road_heading_error_rad
            ego.speed_mps = max(
                ego.speed_mps * math.cos(position.road_heading_error_rad) - abs(actor.lateral_mps), 0.0
            )
            ego.lateral_speed_mps = ego.yaw_rate_rps = 0.0
