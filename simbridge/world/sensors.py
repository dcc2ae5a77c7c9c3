"""The ego's position on the road, and the ground-truth signals derived from it, for both backends."""

import math

import numpy as np

from simbridge.core.signals import FIRST_GAP_INDEX, FIRST_REL_SPEED_INDEX, Signals
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value
from simbridge.jit.records import Array, Record
from simbridge.world.actors import EGO_INDEX, MOTION_INACTIVE, SENSOR_RANGE_M, Actor
from simbridge.world.road.corridor import (
    MIN_LANE_WIDTH_M,
    Route,
    Station,
    find_lane_index,
    find_station,
    get_lane_centre_m,
    has_lane,
    project_point,
)
from simbridge.world.vehicle_dynamics import Controls, EgoState

LANE_OVERLAP_MARGIN_M = 0.2  # Gap sensing counts a vehicle in a lane that it overlaps by more than this.
# The offset of each lane's (front, rear) pair within the six gap or relative-speed signals.
_OWN_LANE_SLOT, _LEFT_LANE_SLOT, _RIGHT_LANE_SLOT = 0, 2, 4
_PATH_HORIZON_S = 1.0  # The ego's lateral motion is extrapolated for at most this long.
_PATH_CLEARANCE_M = 0.1


class LanePosition(Record):
    """The ego's position relative to its lane."""

    station_index: int
    station_fraction: float  # From 0 at this station to 1 at the next.
    lane_index: int
    lane_width_m: float
    offset_m: float  # To the left of the lane's centre.
    road_heading_error_rad: float  # Relative to the reference line.
    heading_error_rad: float  # Relative to the lane.


@jit_inline
def interpolate_lane_geometry(
    stations: Array[Station], route: Route, position: LanePosition, lane_index: int
) -> tuple[float, float, float]:
    """Return (centre d_m, width_m, slope dd/ds) of lane `lane_index` at `position`.

    Interpolates between two `stations`, because imported lanes shift and taper.
    """
    station, next_station = stations[position.station_index], stations[position.station_index + 1]
    centre_m = get_lane_centre_m(station, lane_index)
    width_m = float(station.edges_m[lane_index + 1] - station.edges_m[lane_index])
    next_width_m = float(next_station.edges_m[lane_index + 1] - next_station.edges_m[lane_index])
    shift_m = get_lane_centre_m(next_station, lane_index) - centre_m
    if min(width_m, next_width_m) < 0.5 * MIN_LANE_WIDTH_M or abs(shift_m) > 0.5:
        return centre_m, width_m, 0.0
    fraction = position.station_fraction
    slope = shift_m / route.step_m
    return centre_m + fraction * shift_m, width_m + fraction * (next_width_m - width_m), slope


@jit_inline
def locate_ego(
    position: LanePosition, actor: Actor, ego: EgoState, stations: Array[Station], route: Route
) -> None:
    """Project the pose of `ego` onto the road. Updates `position` and `actor`, the ego's entry in traffic."""
    actor.s_m, actor.d_m, road_heading_rad = project_point(stations, route, ego.x_m, ego.y_m, actor.s_m)
    position.station_index, remainder_m = find_station(route, actor.s_m)
    position.station_fraction = clamp_value(remainder_m / route.step_m, 0.0, 1.0)
    station = stations[position.station_index]
    error_rad = ego.yaw_rad - road_heading_rad
    error_rad -= 2 * math.pi * np.floor(error_rad * (0.5 / math.pi) + 0.5)
    position.lane_index = find_lane_index(station, actor.d_m)
    centre_m, position.lane_width_m, slope = interpolate_lane_geometry(
        stations, route, position, position.lane_index
    )
    position.offset_m = actor.d_m - centre_m
    position.road_heading_error_rad, position.heading_error_rad = error_rad, error_rad - slope

    actor.speed_mps, actor.accel_mps2 = ego.speed_mps, ego.accel_mps2
    actor.lateral_mps = ego.speed_mps * math.sin(error_rad) + ego.lateral_speed_mps
    actor.lane_index = actor.from_lane_index = position.lane_index
    actor.lane_mask = 1 << position.lane_index
    # The ego also occupies a lane that it signals for or overlaps, so that traffic there yields.
    is_over_line = 2 * abs(position.offset_m) + actor.width_m > position.lane_width_m
    overlap_side = int(math.copysign(1.0, position.offset_m)) if is_over_line else 0
    for side in (actor.turn_signal * 1, overlap_side):  # `* 1` widens the int32 for a homogeneous tuple.
        if has_lane(station, position.lane_index + side):
            actor.lane_mask |= 1 << (position.lane_index + side)


@jit_inline
def measure_ego_signals(
    signals: Signals, ego: EgoState, controls: Controls, position: LanePosition, station: Station
) -> None:
    """Write the lane, motion and control `signals` from `ego`, `controls` and its `position` at `station`."""
    signals.lane = position.lane_index - station.first_lane_index
    signals.lane_count = station.lane_count
    signals.lane_width_m = clamp_value(position.lane_width_m, 1.5, 8.0)
    signals.lateral_offset_m = clamp_value(position.offset_m, -12.0, 12.0)
    signals.heading_error_deg = math.degrees(position.heading_error_rad)
    signals.steering_wheel_deg = ego.steering_wheel_deg
    signals.speed_mps = ego.speed_mps
    signals.accel_mps2 = clamp_value(ego.accel_mps2, -30.0, 30.0)
    signals.throttle = controls.throttle
    signals.brake = controls.brake
    signals.turn_signal = controls.turn_signal


@jit_inline
def is_in_path(
    gap_m: float, rel_speed_mps: float, left_m: float, ego_lateral_mps: float, width_sum_m: float
) -> bool:
    """Return whether the ego will overlap a vehicle ahead laterally on reaching it, or in 1 s if sooner.

    Args:
        gap_m: Bumper to bumper. A vehicle alongside, with a negative gap, is not in the path.
        rel_speed_mps: Negative while the gap closes.
        left_m: From the ego's centre to the vehicle's, across the road.
        ego_lateral_mps: The ego's speed across the road; left is positive.
        width_sum_m: The sum of both vehicles' widths.
    """
    if gap_m <= 0:
        return False
    horizon_s = gap_m / -rel_speed_mps if gap_m < -rel_speed_mps * _PATH_HORIZON_S else _PATH_HORIZON_S
    return abs(left_m - ego_lateral_mps * horizon_s) < 0.5 * width_sum_m + _PATH_CLEARANCE_M


@jit_inline
def measure_gap_signals(
    signals: Signals, actors: Array[Actor], order: Array[int], position: LanePosition
) -> None:
    """Write to `signals` the gap and relative speed of the nearest of `actors` in six directions.

    These are ahead and behind, in the lane of `position` and in both adjacent lanes. A vehicle that
    straddles a line is in both lanes. A vehicle alongside has a negative gap, and its centre determines
    whether it is ahead or behind. With no vehicle in range, the gap is infinite and the relative speed NaN.
    The front gap also covers a vehicle of another lane that `is_in_path`.
    """
    ego = actors[EGO_INDEX]
    for slot in range(6):
        signals.by_index[FIRST_GAP_INDEX + slot] = math.inf
        signals.by_index[FIRST_REL_SPEED_INDEX + slot] = math.nan
    centre_m, width_m = ego.d_m - position.offset_m, position.lane_width_m
    path_extent_m = abs(position.offset_m) + abs(ego.lateral_mps) * _PATH_HORIZON_S + 0.5 * ego.width_m
    can_leave_lane = path_extent_m + _PATH_CLEARANCE_M > 0.5 * width_m - LANE_OVERLAP_MARGIN_M
    for direction in (1, -1):
        rank, pending_lane_count = ego.rank + direction, 3
        while 0 <= rank < len(order) and (pending_lane_count > 0 or can_leave_lane):
            other = actors[order[rank]]
            delta_s_m = other.s_m - ego.s_m
            if abs(delta_s_m) > SENSOR_RANGE_M or other.motion == MOTION_INACTIVE:
                break
            rank += direction
            gap_m = abs(delta_s_m) - 0.5 * (other.length_m + ego.length_m)
            if can_leave_lane and delta_s_m > 0 and gap_m < signals.gap_front_m:
                rel_speed_mps = other.speed_mps - ego.speed_mps
                width_sum_m = ego.width_m + other.width_m
                if is_in_path(gap_m, rel_speed_mps, other.d_m - ego.d_m, ego.lateral_mps, width_sum_m):
                    signals.gap_front_m, signals.rel_speed_front_mps = gap_m, rel_speed_mps
            max_offset_m = 0.5 * (width_m + other.width_m) - LANE_OVERLAP_MARGIN_M
            for lane_slot, lane_centre_m in (
                (_OWN_LANE_SLOT, centre_m),
                (_LEFT_LANE_SLOT, centre_m + width_m),
                (_RIGHT_LANE_SLOT, centre_m - width_m),
            ):
                slot = lane_slot + (delta_s_m < 0)
                gap_index = FIRST_GAP_INDEX + slot
                if abs(other.d_m - lane_centre_m) < max_offset_m and gap_m < signals.by_index[gap_index]:
                    pending_lane_count -= abs(delta_s_m) > 20 and signals.by_index[gap_index] == math.inf
                    signals.by_index[gap_index] = gap_m
                    signals.by_index[FIRST_REL_SPEED_INDEX + slot] = other.speed_mps - ego.speed_mps
