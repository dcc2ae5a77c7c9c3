"""The simulation's road model: one carriageway, sampled at uniform steps along a reference line.

Positions are Frenet coordinates: `s_m` runs along the reference line and keeps increasing from lap to lap,
and `d_m` is positive to its left. A lane index counts from the right and is constant along the whole
route; a lane that does not exist at a station has zero width there.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Float32, Int32, Length, Record, create_records, set_fields

MAX_LANE_COUNT = 8
STATION_SPACING_M = 2.0
MIN_LANE_WIDTH_M = 2.5  # A narrower lane is a taper, which drivers do not select.
_COMFORT_LATERAL_ACCEL_MPS2 = 2.0
_COMFORT_DECEL_MPS2 = 1.0
_CORNER_CUTTING_M = 0.2
_MAX_CURVE_SPEED_MPS = 75.0


class Station(Record):
    """A sample of the reference line, with the road's cross-section in `d_m` coordinates."""

    x_m: float
    y_m: float
    heading_rad: float
    cos_heading: float
    sin_heading: float
    curvature_per_m: float  # The mean up to the next station.
    edges_m: Annotated[Array[Float32], Length(MAX_LANE_COUNT + 1)]  # Lane k lies between edges k and k + 1.
    # For each lane, the distance until it is narrower than MIN_LANE_WIDTH_M; may be infinite.
    distance_to_lane_end_m: Annotated[Array[Float32], Length(MAX_LANE_COUNT)]
    paved_right_m: Float32
    paved_left_m: Float32
    curve_speed_mps: Float32  # The highest speed from which all curves ahead can be taken comfortably.
    first_lane_index: Int32
    lane_count: Int32
    passing_side: Int32  # 1 (left) in right-hand traffic, and -1 (right) in left-hand traffic.


class Route(Record):
    """The length and sampling of the reference line."""

    step_m: float
    length_m: float
    closed: bool
    steps_per_m: float  # The reciprocals avoid divisions in the kernel.
    laps_per_m: float  # 0 on an open route.


@dataclass(frozen=True)
class Corridor:
    """A route's stations, and the OpenDRIVE document that describes its road."""

    stations: Any  # Array[Station]. The last is at `length_m`; on a closed route it repeats the first.
    route: Route
    opendrive: str
    warning: str = ""  # A message for the user about the route; empty if there is none.

    @property
    def is_left_hand_traffic(self) -> bool:
        return bool(self.stations["passing_side"][0] < 0)


def build_corridor(
    poses: NDArray[np.float64],
    edges_m: NDArray[np.float64],
    paved_m: NDArray[np.float64],
    *,
    length_m: float,
    closed: bool,
    opendrive: str,
) -> Corridor:
    """Build a corridor from n uniform samples, about STATION_SPACING_M apart, that include both ends.

    Args:
        poses: (n, 3) x, y and heading of a reference line with a continuous heading.
        edges_m: (n, lanes + 1) lane borders, from right to left.
        paved_m: (n, 2) right and left edges of the pavement.
        length_m: The length of the reference line.
        closed: Whether the route is a loop.
        opendrive: The road's OpenDRIVE document.
    """
    station_count = len(poses)
    step_m = length_m / (station_count - 1)
    heading_rad = np.unwrap(poses[:, 2])
    curvature_per_m = np.diff(heading_rad) / step_m
    curvature_per_m = np.append(curvature_per_m, curvature_per_m[0 if closed else -1])
    edges_m = np.pad(edges_m, ((0, 0), (0, MAX_LANE_COUNT + 1 - edges_m.shape[1])), mode="edge")
    is_drivable = np.diff(edges_m) >= MIN_LANE_WIDTH_M
    is_drivable[np.arange(station_count), np.diff(edges_m).argmax(axis=1)] = True  # Always the widest lane.
    path_curvature_per_m = _estimate_path_curvature(curvature_per_m, step_m, closed)
    local_speed_squared = _COMFORT_LATERAL_ACCEL_MPS2 / np.maximum(path_curvature_per_m, 1e-9)
    curve_speed_squared = _compute_lookahead_minimum(
        local_speed_squared[:, None], 2 * _COMFORT_DECEL_MPS2 * step_m, closed
    )

    stations = create_records(Station, station_count)
    set_fields(
        stations,
        x_m=poses[:, 0],
        y_m=poses[:, 1],
        heading_rad=heading_rad,
        cos_heading=np.cos(heading_rad),
        sin_heading=np.sin(heading_rad),
        curvature_per_m=curvature_per_m,
        edges_m=edges_m,
        distance_to_lane_end_m=_compute_lookahead_minimum(np.where(is_drivable, np.inf, 0.0), step_m, closed),
        paved_right_m=paved_m[:, 0],
        paved_left_m=paved_m[:, 1],
        curve_speed_mps=np.minimum(np.sqrt(curve_speed_squared[:, 0]), _MAX_CURVE_SPEED_MPS),
        passing_side=1,
        first_lane_index=is_drivable.argmax(axis=1),
        lane_count=MAX_LANE_COUNT - is_drivable[:, ::-1].argmax(axis=1) - is_drivable.argmax(axis=1),
    )
    route = create_records(Route, 1)[0]
    set_fields(route, step_m=step_m, length_m=length_m, closed=closed)
    set_fields(route, steps_per_m=1 / step_m, laps_per_m=1 / length_m if closed else 0.0)
    return Corridor(stations, route, opendrive)


def _estimate_path_curvature(
    curvature_per_m: NDArray[np.float64], step_m: float, closed: bool
) -> NDArray[np.float64]:
    """Return the absolute curvature of a path that cuts corners by up to `_CORNER_CUTTING_M`.

    This attenuates the small kinks of a road traced from a map, and leaves long curves unchanged.
    """
    magnitude_per_m = np.abs(curvature_per_m)
    padded = np.pad(magnitude_per_m, 10, "wrap") if closed else np.pad(magnitude_per_m, 10, "edge")
    turn_rad = np.convolve(padded, np.full(21, step_m), "valid")
    return np.minimum(magnitude_per_m, turn_rad**2 / (8 * _CORNER_CUTTING_M))


def _compute_lookahead_minimum(
    values: NDArray[np.float64], increment: float, closed: bool
) -> NDArray[np.float64]:
    """Return, for each row i of `values`, the minimum over k >= 0 of `values[i + k] + k * increment`."""
    extended = np.concatenate([values[:-1], values]) if closed else values
    ramp = increment * np.arange(len(extended))[:, None]
    return (np.minimum.accumulate((extended + ramp)[::-1])[::-1] - ramp)[: len(values)]


@jit_inline
def find_station(route: Route, s_m: float) -> tuple[int, float]:
    """Return the index of the last station at or before `s_m`, and the distance from it to `s_m`.

    `s_m` wraps on a closed `route`. On an open one, the index is clamped and the distance is not.
    """
    s_m -= route.length_m * np.floor(s_m * route.laps_per_m)
    index = int(min(max(s_m, 0.0), route.length_m - 0.5 * route.step_m) * route.steps_per_m)
    return index, s_m - index * route.step_m


@jit_inline
def compute_pose(
    stations: Array[Station], route: Route, s_m: float, d_m: float
) -> tuple[float, float, float]:
    """Convert the Frenet position (`s_m`, `d_m`) to (x_m, y_m, road heading in radians)."""
    index, remainder_m = find_station(route, s_m)
    station = stations[index]
    turn_rad = station.curvature_per_m * min(max(remainder_m, 0.0), route.step_m)
    along_m = remainder_m - d_m * turn_rad
    across_m = d_m + 0.5 * turn_rad * (remainder_m - d_m * turn_rad)
    return (
        station.x_m + along_m * station.cos_heading - across_m * station.sin_heading,
        station.y_m + along_m * station.sin_heading + across_m * station.cos_heading,
        station.heading_rad + turn_rad,
    )


@jit_inline
def project_point(
    stations: Array[Station], route: Route, x_m: float, y_m: float, initial_s_m: float
) -> tuple[float, float, float]:
    """Convert the point (`x_m`, `y_m`) to (s_m, d_m, road heading in radians).

    The search iterates from `initial_s_m`, which selects the branch where the route crosses itself.
    """
    s_m, d_m, heading_rad = initial_s_m, 0.0, 0.0
    for _ in range(32):
        index, remainder_m = find_station(route, s_m)
        station = stations[index]
        delta_x_m, delta_y_m = x_m - station.x_m, y_m - station.y_m
        along_m = delta_x_m * station.cos_heading + delta_y_m * station.sin_heading
        across_m = delta_y_m * station.cos_heading - delta_x_m * station.sin_heading
        arc_m = along_m / max(1.0 - station.curvature_per_m * across_m, 0.2)
        turn_rad = station.curvature_per_m * arc_m
        s_m += arc_m - remainder_m
        d_m = across_m - 0.5 * turn_rad * along_m
        heading_rad = station.heading_rad + turn_rad
        if -0.1 <= arc_m <= route.step_m + 0.1:
            break
    return s_m, d_m, heading_rad


@jit_inline
def find_lane_index(station: Station, d_m: float) -> int:
    """Return the lane of `station` that contains `d_m`; on a shoulder or a taper, the nearest lane."""
    lane_index = int(station.first_lane_index)
    last_lane_index = station.first_lane_index + station.lane_count - 1
    while lane_index < last_lane_index and d_m >= station.edges_m[lane_index + 1]:
        lane_index += 1
    return lane_index


@jit_inline
def get_lane_centre_m(station: Station, lane_index: int) -> float:
    """Return the `d_m` of the centre of lane `lane_index` at `station`."""
    return 0.5 * (station.edges_m[lane_index] + station.edges_m[lane_index + 1])


@jit_inline
def has_lane(station: Station, lane_index: int) -> bool:
    """Return whether lane `lane_index` is drivable at `station`."""
    return station.first_lane_index <= lane_index < station.first_lane_index + station.lane_count


@jit_inline
def get_lane_index_from_kerb(station: Any, lanes_from_kerb: Any) -> Any:
    """Return the lane that is `lanes_from_kerb` from the slow lane at `station`. Both may be arrays."""
    slow_lane_index = station.first_lane_index + (station.passing_side < 0) * (station.lane_count - 1)
    return slow_lane_index + station.passing_side * lanes_from_kerb
