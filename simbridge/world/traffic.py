"""Motion of background traffic and scripted actors: planned at 5 Hz and integrated on every tick.

Background traffic stays in a window centred on the ego. A vehicle that leaves the window at one end
respawns at the other, beyond the view distance.
"""

import math

from simbridge.core.signals import TICK_S, TICKS_PER_S
from simbridge.jit.compiler import jit_inline, prefetch_record
from simbridge.jit.numeric import clamp_value, compute_smoothstep
from simbridge.jit.random_streams import RandomStream, advance_ou_process, sample_uniform
from simbridge.jit.records import Array, Record
from simbridge.world.actors import (
    EGO_INDEX,
    INACTIVE_S_M,
    MOTION_HOLD_OFFSET,
    MOTION_INACTIVE,
    MOTION_SPEED_TRACE,
    MOTION_TARGET_SPEED,
    MOTION_TRAFFIC,
    NO_ACTOR,
    Actor,
    compute_gap_m,
    compute_heading_error_rad,
    find_neighbour,
    has_box_overlap,
    sort_actors,
)
from simbridge.world.idm_mobil import (
    choose_lane,
    compute_idm_acceleration,
    compute_road_acceleration,
    is_lane_change_safe,
)
from simbridge.world.road.corridor import (
    Route,
    Station,
    find_station,
    get_lane_centre_m,
    get_lane_index_from_kerb,
)

DECISION_PERIOD_TICKS = 6
DECISION_PERIOD_S = DECISION_PERIOD_TICKS * TICK_S
MIN_SPAWN_LANE_LENGTH_M = 300  # Traffic does not spawn in a lane that ends within this distance.
_LANE_DECISION_PERIOD_TICKS = 2 * TICKS_PER_S
_LANE_CHANGE_COOLDOWN_TICKS = 8 * TICKS_PER_S
_LANE_CHANGE_DURATION_S = 4.5
_TURN_SIGNAL_LEAD_S = 1.0
_SPEED_NOISE_TIME_CONSTANT_S = 15.0
_MAX_VEHICLE_LENGTH_M = 16.0
_MAX_DECEL_MPS2 = 9.0


class TrafficState(Record):
    """The traffic parameters and counters of one run."""

    half_window_m: float
    unsteadiness: float  # The SD of the target speed over time, as a fraction.
    first_traffic_index: int  # In `actors`; the ego and the scripted actors precede it.
    collision_count: int  # Between vehicles other than the ego.
    rng: RandomStream


@jit_inline
def plan_traffic(
    traffic: TrafficState,
    actors: Array[Actor],
    order: Array[int],
    stations: Array[Station],
    route: Route,
    trace_speeds_mps: Array[float],
    tick: int,
) -> None:
    """Set the acceleration and lateral speed of all `actors` except the ego, and sort `order`.

    Call this every DECISION_PERIOD_TICKS. `trace_speeds_mps` holds the concatenated speed traces of the
    scripted actors, with one sample per decision period.
    """
    for index in range(1, len(actors)):
        actor = actors[index]
        if index >= traffic.first_traffic_index:
            _update_spawn_state(traffic, actors, actor, stations, route, tick)
        if actor.motion == MOTION_INACTIVE:
            continue
        station = stations[find_station(route, actor.s_m)[0]]
        # The station of its next decision would otherwise be a CPU cache miss.
        prefetch_record(stations, find_station(route, actor.s_m + actor.speed_mps * DECISION_PERIOD_S)[0])
        if actor.motion == MOTION_TRAFFIC:
            _update_lane_choice(traffic, actors, order, actor, station, tick)
            _update_traffic_acceleration(traffic, actors, order, actor, station)
        else:
            _update_scripted_acceleration(actor, actors[EGO_INDEX], trace_speeds_mps)
        _update_lateral_speed(actor, station)
        _count_collisions(traffic, actors, order, actor)
    sort_actors(actors, order)


@jit_inline
def move_traffic(actors: Array[Actor]) -> None:
    """Integrate the motion of all `actors` except the ego over one tick."""
    for index in range(1, len(actors)):
        actor = actors[index]
        # This branch also stops LLVM from emitting gather instructions, which are slower here.
        if actor.motion == MOTION_INACTIVE:
            continue
        actor.speed_mps = max(actor.speed_mps + actor.accel_mps2 * TICK_S, 0.0)
        actor.s_m += actor.speed_mps * TICK_S
        actor.d_m += actor.lateral_mps * TICK_S


@jit_inline
def start_lane_change(actor: Actor, lane_index: int, duration_s: float, signal_lead_s: float) -> None:
    """Make `actor` signal for `signal_lead_s`, then move to the adjacent `lane_index` in `duration_s`."""
    actor.from_lane_index, actor.lane_index = actor.lane_index, lane_index
    actor.turn_signal = lane_index - actor.from_lane_index
    actor.lane_mask |= 1 << lane_index
    actor.lane_change_rate_per_s = 1 / duration_s
    actor.lane_change_progress = -signal_lead_s / duration_s


@jit_inline
def spawn_actor(
    actor: Actor, station: Station, s_m: float, lane_index: int, speed_mps: float, motion: int
) -> None:
    """Activate `actor` at `s_m` with `speed_mps` and the mode `motion`.

    It is centred in `lane_index`, or in the nearest lane that exists at `station`.
    """
    last_lane_index = station.first_lane_index + station.lane_count - 1
    actor.lane_index = min(max(lane_index, station.first_lane_index), last_lane_index)
    _end_lane_change(actor)
    actor.s_m, actor.d_m = s_m, get_lane_centre_m(station, actor.lane_index)
    actor.speed_mps, actor.accel_mps2, actor.lateral_mps = speed_mps, 0.0, 0.0
    actor.motion, actor.is_in_contact = motion, False


@jit_inline
def despawn_actor(actor: Actor) -> None:
    """Deactivate `actor` and move it out of range."""
    actor.motion, actor.lane_mask = MOTION_INACTIVE, 0
    actor.s_m, actor.speed_mps, actor.accel_mps2, actor.lateral_mps = INACTIVE_S_M, 0.0, 0.0, 0.0


@jit_inline
def _update_lane_choice(
    traffic: TrafficState, actors: Array[Actor], order: Array[int], actor: Actor, station: Station, tick: int
) -> None:
    """Start or abort a lane change. Each lane decision also advances the speed noise."""
    if tick >= actor.next_decision_tick:
        actor.next_decision_tick = tick + _LANE_DECISION_PERIOD_TICKS
        actor.speed_noise = advance_ou_process(
            traffic.rng,
            actor.speed_noise,
            _LANE_DECISION_PERIOD_TICKS * TICK_S / _SPEED_NOISE_TIME_CONSTANT_S,
        )
        if actor.from_lane_index == actor.lane_index:
            lane_index = choose_lane(actors, order, actor, station)
            if lane_index != actor.lane_index:
                start_lane_change(actor, lane_index, _LANE_CHANGE_DURATION_S, _TURN_SIGNAL_LEAD_S)
                actor.next_decision_tick += _LANE_CHANGE_COOLDOWN_TICKS
    # The ego may have entered the gap during the turn signal's lead time.
    is_signalling = actor.lane_change_progress < 0
    if is_signalling and not is_lane_change_safe(actors, order, actor, int(actor.lane_index), 3.0):
        actor.lane_index = actor.from_lane_index
        _end_lane_change(actor)


@jit_inline
def _update_traffic_acceleration(
    traffic: TrafficState, actors: Array[Actor], order: Array[int], actor: Actor, station: Station
) -> None:
    """Follow the leader; during a lane change, the more restrictive leader of both lanes."""
    target_speed_mps = actor.target_speed_mps * (1 + traffic.unsteadiness * actor.speed_noise)
    accel_mps2 = compute_road_acceleration(actor, station, target_speed_mps)
    first_index = min(actor.lane_index, actor.from_lane_index)
    for lane_index in range(first_index, max(actor.lane_index, actor.from_lane_index) + 1):
        leader_index = find_neighbour(actors, order, actor, 1 << lane_index, 1)
        if leader_index != NO_ACTOR:
            closing_speed_mps = actor.speed_mps - actors[leader_index].speed_mps
            gap_m = compute_gap_m(actor, actors[leader_index])
            accel_mps2 = min(
                accel_mps2,
                compute_idm_acceleration(actor, target_speed_mps, gap_m, closing_speed_mps, actor.headway_s),
            )
    actor.accel_mps2 = max(accel_mps2, -_MAX_DECEL_MPS2)


@jit_inline
def _update_scripted_acceleration(actor: Actor, ego: Actor, trace_speeds_mps: Array[float]) -> None:
    """Apply the scripted motion mode of `actor`, with no collision avoidance."""
    if actor.motion == MOTION_TARGET_SPEED:
        accel_mps2 = (actor.target_speed_mps - actor.speed_mps) / DECISION_PERIOD_S
        actor.accel_mps2 = clamp_value(accel_mps2, -actor.max_accel_mps2, actor.max_accel_mps2)
    elif actor.motion == MOTION_HOLD_OFFSET:
        correction_mps = clamp_value(0.5 * (ego.s_m + actor.hold_offset_m - actor.s_m), -6.0, 6.0)
        speed_error_mps = ego.speed_mps + correction_mps - actor.speed_mps
        actor.accel_mps2 = ego.accel_mps2 + clamp_value(2 * speed_error_mps, -4.0, 3.0)
    elif actor.motion == MOTION_SPEED_TRACE:
        actor.trace_index = min(actor.trace_index + 1, actor.trace_end_index - 1)
        actor.accel_mps2 = (trace_speeds_mps[actor.trace_index] - actor.speed_mps) / DECISION_PERIOD_S


@jit_inline
def _update_lateral_speed(actor: Actor, station: Station) -> None:
    """Track the lane centre or, during a lane change, a smoothstep between the two centres."""
    target_d_m = get_lane_centre_m(station, actor.lane_index)
    if actor.from_lane_index != actor.lane_index:
        actor.lane_change_progress += actor.lane_change_rate_per_s * DECISION_PERIOD_S
        remaining_fraction = 1 - compute_smoothstep(actor.lane_change_progress)
        target_d_m += (get_lane_centre_m(station, actor.from_lane_index) - target_d_m) * remaining_fraction
        if actor.lane_change_progress >= 1:
            _end_lane_change(actor)
    actor.lateral_mps = clamp_value((target_d_m - actor.d_m) / DECISION_PERIOD_S, -6.0, 6.0)


@jit_inline
def _end_lane_change(actor: Actor) -> None:
    actor.from_lane_index, actor.lane_mask = actor.lane_index, 1 << actor.lane_index
    actor.turn_signal, actor.lane_change_progress = 0, 0.0


@jit_inline
def _count_collisions(traffic: TrafficState, actors: Array[Actor], order: Array[int], actor: Actor) -> None:
    """Increment `traffic.collision_count` when `actor` starts to overlap a non-ego vehicle ahead of it."""
    is_in_contact, rank = False, actor.rank + 1
    while rank < len(order) and actors[order[rank]].s_m - actor.s_m < _MAX_VEHICLE_LENGTH_M:
        other = actors[order[rank]]
        if order[rank] != EGO_INDEX and other.lane_mask & actor.lane_mask:
            is_in_contact |= has_box_overlap(
                actor, compute_heading_error_rad(actor), other, compute_heading_error_rad(other)
            )
        rank += 1
    traffic.collision_count += is_in_contact and not actor.is_in_contact
    actor.is_in_contact = is_in_contact


@jit_inline
def _update_spawn_state(
    traffic: TrafficState,
    actors: Array[Actor],
    actor: Actor,
    stations: Array[Station],
    route: Route,
    tick: int,
) -> None:
    """Move `actor` to the opposite end of the window once it leaves; retry later if there is no gap."""
    ego, half_window_m = actors[EGO_INDEX], traffic.half_window_m
    delta_s_m = actor.s_m - ego.s_m
    if actor.motion != MOTION_INACTIVE:
        is_in_window = abs(delta_s_m) <= half_window_m + 10
        if is_in_window and (route.closed or actor.s_m < route.length_m + half_window_m):
            return
        despawn_actor(actor)
        actor.hold_offset_m = -math.copysign(half_window_m, delta_s_m)
    elif tick >= actor.next_decision_tick:
        # A retry uses the end from which the vehicle would approach the ego.
        actor.hold_offset_m = math.copysign(half_window_m, ego.speed_mps - actor.target_speed_mps)
    else:
        return
    actor.next_decision_tick = tick + int(_LANE_DECISION_PERIOD_TICKS * (0.5 + sample_uniform(traffic.rng)))
    s_m = ego.s_m + actor.hold_offset_m
    station = stations[find_station(route, s_m)[0]]
    for lanes_from_kerb in range(station.lane_count):
        lane_index = get_lane_index_from_kerb(station, lanes_from_kerb)
        max_speed_mps = min(actor.target_speed_mps, station.curve_speed_mps)
        speed_mps = _compute_spawn_speed_mps(actors, actor, s_m, lane_index, max_speed_mps)
        if speed_mps >= 0 and station.distance_to_lane_end_m[lane_index] > MIN_SPAWN_LANE_LENGTH_M:
            spawn_actor(actor, station, s_m, lane_index, speed_mps, MOTION_TRAFFIC)
            return


@jit_inline
def _compute_spawn_speed_mps(
    actors: Array[Actor], actor: Actor, s_m: float, lane_index: int, max_speed_mps: float
) -> float:
    """Return the highest speed at which `actor` can spawn without forcing hard braking, or -1 if none."""
    min_speed_mps = 0.0
    for index in range(len(actors)):
        other = actors[index]
        if other.lane_mask & (1 << lane_index):
            gap_m = abs(other.s_m - s_m) - 0.5 * (other.length_m + actor.length_m)
            clearance_m = gap_m - 5 - 1.2 * other.speed_mps
            if clearance_m < 0:
                return -1.0
            speed_margin_mps = math.sqrt(clearance_m)  # Braking at 0.5 m/s² removes this difference.
            if other.s_m > s_m:
                max_speed_mps = min(max_speed_mps, other.speed_mps + speed_margin_mps)
            else:
                min_speed_mps = max(min_speed_mps, other.speed_mps - speed_margin_mps)
    return max_speed_mps if max_speed_mps >= min_speed_mps else -1.0
