"""Lane selection, and the intended path within a lane and during a lane change."""

from simbridge.driver.lateral_control import PathError, compute_preview_time_s
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value, compute_smoothstep
from simbridge.jit.records import Array, Record
from simbridge.world.actors import EGO_INDEX, Actor
from simbridge.world.idm_mobil import choose_lane, is_lane_change_safe
from simbridge.world.road.corridor import Route, Station, find_station, has_lane
from simbridge.world.sensors import LanePosition, interpolate_lane_geometry
from simbridge.world.vehicle_dynamics import Chassis

_SIGNAL_LEAD_TIME_S = 1.3
_ABORT_DECELERATION_MPS2 = 2.5
_MANDATORY_CHANGE_DISTANCE_M = 500.0  # Before the end of the lane.
_MANDATORY_CHANGE_LEAD_S = 6.0  # A mandatory change is considered this much earlier.


class LanePlan(Record):
    """The driver's target lane. A lane change is in progress while the two indices differ."""

    can_overtake: bool
    lane_index: int
    from_lane_index: int
    change_start_s: float
    change_duration_s: float
    is_committed: bool  # A scripted lane change is never aborted.
    next_decision_s: float
    drift_mps: float  # The lateral speed of a scripted drift.
    drift_until_s: float


@jit_inline
def begin_lane_change(plan: LanePlan, lane_index: int, time_s: float, aggressiveness: float) -> None:
    """Signal from `time_s` and then move to `lane_index`, faster with higher `aggressiveness`."""
    plan.from_lane_index, plan.lane_index, plan.is_committed = plan.lane_index, lane_index, False
    plan.change_start_s, plan.change_duration_s = time_s + _SIGNAL_LEAD_TIME_S, 5.4 - 0.7 * aggressiveness
    plan.next_decision_s = plan.change_start_s + plan.change_duration_s + 7 - 4 * aggressiveness


@jit_inline
def update_lane_plan(
    plan: LanePlan,
    actors: Array[Actor],
    order: Array[int],
    station: Station,
    time_s: float,
    aggressiveness: float,
) -> bool:
    """Finish or abort the lane change in `plan`, or choose a lane by MOBIL.

    Returns:
        Whether a lane change began in this call.
    """
    ego_actor = actors[EGO_INDEX]
    if not (has_lane(station, plan.lane_index) and has_lane(station, plan.from_lane_index)):
        plan.lane_index = plan.from_lane_index = int(ego_actor.lane_index)
    if plan.lane_index != plan.from_lane_index:
        can_abort = time_s < plan.change_start_s + 0.15 * plan.change_duration_s and not plan.is_committed
        if time_s > plan.change_start_s + plan.change_duration_s:
            plan.from_lane_index = plan.lane_index
        elif can_abort and not is_lane_change_safe(
            actors, order, ego_actor, plan.lane_index, _ABORT_DECELERATION_MPS2
        ):
            plan.lane_index, plan.next_decision_s = plan.from_lane_index, time_s + 3
        return False
    is_mandatory = station.distance_to_lane_end_m[plan.lane_index] < _MANDATORY_CHANGE_DISTANCE_M
    due_s = plan.next_decision_s - _MANDATORY_CHANGE_LEAD_S if is_mandatory else plan.next_decision_s
    if time_s < due_s or ego_actor.lane_index != plan.lane_index or not (plan.can_overtake or is_mandatory):
        return False
    plan.next_decision_s = time_s + 2.0 - 0.8 * aggressiveness
    lane_index = choose_lane(actors, order, ego_actor, station)
    if lane_index != plan.lane_index:
        begin_lane_change(plan, lane_index, time_s, aggressiveness)
    return lane_index != plan.from_lane_index


@jit_inline
def get_turn_signal(plan: LanePlan, position: LanePosition) -> int:
    """Return 1 (left) or -1 (right) until `position` is in the target lane of `plan`, and otherwise 0."""
    return plan.lane_index - plan.from_lane_index if position.lane_index != plan.lane_index else 0


@jit_inline
def compute_relevant_lane_mask(plan: LanePlan, ego_actor: Actor, time_s: float) -> int:
    """Return a bit for each lane whose leader matters at `time_s`, including a lane not yet vacated."""
    lane_mask = (1 << plan.lane_index) | (1 << ego_actor.lane_index)
    if time_s < plan.change_start_s + 0.75 * plan.change_duration_s:
        lane_mask |= 1 << plan.from_lane_index
    return lane_mask


@jit_inline
def measure_path_error(
    error: PathError,
    plan: LanePlan,
    ego_actor: Actor,
    chassis: Chassis,
    position: LanePosition,
    stations: Array[Station],
    route: Route,
    time_s: float,
) -> None:
    """Write into `error` the deviation of `ego_actor` from the path that `plan` specifies at `time_s`."""
    speed_mps, duration_s = ego_actor.speed_mps, plan.change_duration_s
    preview_s = compute_preview_time_s(chassis, speed_mps)
    # The path's lateral position, speed and acceleration.
    path_m, lane_width_m, slope = interpolate_lane_geometry(stations, route, position, plan.lane_index)
    path_mps, path_mps2 = slope * speed_mps, 0.0
    if plan.lane_index != plan.from_lane_index:
        shift_m = path_m - interpolate_lane_geometry(stations, route, position, plan.from_lane_index)[0]
        progress = clamp_value((time_s - plan.change_start_s) / duration_s, 0.0, 1.0)
        preview_progress = (time_s + preview_s - plan.change_start_s) / duration_s
        path_m -= shift_m * (1 - compute_smoothstep(progress))
        path_mps += shift_m * 6 * progress * (1 - progress) / duration_s
        if 0 < preview_progress < 1:
            path_mps2 = shift_m * (6 - 12 * preview_progress) / duration_s**2
    error.offset_m, error.lateral_speed_mps = ego_actor.d_m - path_m, ego_actor.lateral_mps - path_mps
    if time_s < plan.drift_until_s:
        error.offset_m, error.lateral_speed_mps = 0.0, 1.5 * (error.lateral_speed_mps - plan.drift_mps)
    # The vehicle's centre starts to turn before its rear axle does.
    preview_s_m = ego_actor.s_m + speed_mps * preview_s - chassis.rear_axle_m
    road_curvature_per_m = 0.0
    for offset_s in (-0.2, 0.0, 0.2):
        station = stations[find_station(route, preview_s_m + offset_s * speed_mps)[0]]
        road_curvature_per_m += station.curvature_per_m / 3
    error.curvature_per_m = road_curvature_per_m / max(1 - road_curvature_per_m * ego_actor.d_m, 0.3)
    error.curvature_per_m += path_mps2 / max(speed_mps, 8.0) ** 2
    error.margin_m = max(0.5 * (lane_width_m - ego_actor.width_m), 0.3)
