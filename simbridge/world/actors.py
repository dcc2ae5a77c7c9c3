"""Vehicle state in road coordinates, with neighbour search and collision tests.

In an `actors` array, index 0 is the ego, followed by the scripted actors and then the background traffic.
An `order` array lists the indices of `actors` by ascending `s_m`.
"""

import math

from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Int32, Record

EGO_INDEX = 0
NO_ACTOR = -1
VIEW_DISTANCE_M = 400.0  # Traffic spawns and despawns only beyond this distance from the ego.
SENSOR_RANGE_M = 250.0  # The detection range of both sensors and drivers.
INACTIVE_S_M = 1e9  # The position of inactive actors, out of range of every search.

# Values of `Actor.motion`.
MOTION_INACTIVE = 0
MOTION_EGO = 1
MOTION_TRAFFIC = 2  # IDM+ and MOBIL.
MOTION_TARGET_SPEED = 3  # Scripted: reaches and keeps `target_speed_mps`.
MOTION_HOLD_OFFSET = 4  # Scripted: keeps `hold_offset_m` from the ego.
MOTION_SPEED_TRACE = 5  # Scripted: follows recorded speeds.


class Actor(Record):
    """A vehicle. `s_m` and `d_m` locate the centre of its bounding box in the corridor."""

    s_m: float
    d_m: float
    speed_mps: float
    accel_mps2: float
    lateral_mps: float
    length_m: float
    width_m: float
    motion: Int32
    lane_mask: Int32  # One bit for each lane index that it occupies or is entering.
    lane_index: Int32  # During a lane change, the target lane.
    from_lane_index: Int32  # Differs from `lane_index` only during a lane change.
    rank: Int32  # Its index in `order`.
    turn_signal: Int32
    is_truck: bool
    is_in_contact: bool
    lane_change_progress: float  # From 0 to 1; negative during the turn signal's lead time.
    lane_change_rate_per_s: float
    next_decision_tick: int  # Of the next lane decision or, while inactive, the next spawn attempt.
    target_speed_mps: float
    speed_noise: float  # An Ornstein-Uhlenbeck process of unit SD that modulates `target_speed_mps`.
    headway_s: float
    politeness: float  # MOBIL's politeness factor.
    max_accel_mps2: float  # IDM's maximum acceleration, or the rate of a scripted speed change.
    hold_offset_m: float  # Longitudinal offset from the ego, centre to centre.
    trace_index: int  # Its current index in the array of recorded speeds,
    trace_end_index: int  # and the exclusive end of its slice.


@jit_inline
def sort_actors(actors: Array[Actor], order: Array[int]) -> None:
    """Sort `order` by the `s_m` of `actors` and update each `rank`.

    Uses insertion sort, because the order barely changes between calls.
    """
    for unsorted_rank in range(1, len(order)):
        index, rank = order[unsorted_rank], unsorted_rank
        while rank > 0 and actors[order[rank - 1]].s_m > actors[index].s_m:
            order[rank] = order[rank - 1]
            actors[order[rank]].rank = rank
            rank -= 1
        order[rank] = index
        actors[index].rank = rank


@jit_inline
def find_neighbour(
    actors: Array[Actor], order: Array[int], actor: Actor, lane_mask: int, direction: int
) -> int:
    """Return the index of the vehicle nearest to `actor`, or NO_ACTOR if none is within SENSOR_RANGE_M.

    Searches the lanes in `lane_mask`, ahead if `direction` is 1 and behind if it is -1.
    """
    rank = actor.rank + direction
    while 0 <= rank < len(order):
        other = actors[order[rank]]
        if abs(other.s_m - actor.s_m) > SENSOR_RANGE_M:
            break
        if other.lane_mask & lane_mask:
            return order[rank]
        rank += direction
    return NO_ACTOR


@jit_inline
def compute_gap_m(follower: Actor, leader: Actor) -> float:
    """Return the bumper-to-bumper distance from `follower` to `leader`; negative if they are alongside."""
    return leader.s_m - follower.s_m - 0.5 * (leader.length_m + follower.length_m)


@jit_inline
def compute_heading_error_rad(actor: Actor) -> float:
    """Return the heading of `actor` relative to the road, from its velocity (speed floored at 3 m/s)."""
    return math.atan2(actor.lateral_mps, max(actor.speed_mps, 3.0))


@jit_inline
def has_box_overlap(first: Actor, first_heading_rad: float, second: Actor, second_heading_rad: float) -> bool:
    """Return whether the bounding boxes of `first` and `second` overlap (separating axis test).

    `first_heading_rad` and `second_heading_rad` are relative to the road.
    """
    delta_s_m, delta_d_m = second.s_m - first.s_m, second.d_m - first.d_m
    cos_between = abs(math.cos(first_heading_rad - second_heading_rad))
    sin_between = abs(math.sin(first_heading_rad - second_heading_rad))
    for box, heading_rad, other in ((first, first_heading_rad, second), (second, second_heading_rad, first)):
        along_m = delta_s_m * math.cos(heading_rad) + delta_d_m * math.sin(heading_rad)
        across_m = delta_d_m * math.cos(heading_rad) - delta_s_m * math.sin(heading_rad)
        if 2 * abs(along_m) > box.length_m + other.length_m * cos_between + other.width_m * sin_between:
            return False
        if 2 * abs(across_m) > box.width_m + other.length_m * sin_between + other.width_m * cos_between:
            return False
    return True
