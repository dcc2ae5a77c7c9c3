"""A CARLA map's driving lanes as polylines in the road file's frame, so that lane queries need no client."""

import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simbridge.carla.client_program.protocol import LaneSamples
from simbridge.carla.transforms import CarlaFrame

_MIN_POINT_SPACING_M = 0.05  # Nearer points are duplicates, whose direction is float32 noise.


class LanePoint(NamedTuple):
    """A point on a lane's centre line."""

    x_m: float
    y_m: float
    z_m: float
    heading_rad: float
    width_m: float


@dataclass(eq=False)
class MapLane:
    """One driving lane of one lane section.

    Attributes:
        points: (n, 5), the fields of `LanePoint`, in driving order, with an unwrapped heading.
        distances_m: (n,), from the lane's start along its centre line.
        has_parallel_lane: Whether an adjacent lane of its section runs the same way. A slip road has none.
    """

    points: NDArray[np.float64]
    distances_m: NDArray[np.float64]
    is_junction: bool
    has_parallel_lane: bool
    successors: list[MapLane] = field(default_factory=list, repr=False)
    predecessors: list[MapLane] = field(default_factory=list, repr=False)

    @functools.cached_property
    def length_m(self) -> float:
        return float(self.distances_m[-1])

    def interpolate_point(self, distance_m: float) -> LanePoint:
        """Return the point `distance_m` from the start, on an arc between the two nearest samples.

        Beyond either end, the lane continues straight.
        """
        inside_m = min(max(distance_m, 0.0), self.length_m)
        index = min(int(self.distances_m.searchsorted(inside_m, "right")), len(self.points) - 1)
        start, end = self.points[index - 1 : index + 1].tolist()
        start_m, end_m = self.distances_m[index - 1 : index + 1].tolist()
        fraction = (inside_m - start_m) / (end_m - start_m)
        x_m, y_m, z_m, heading_rad, width_m = (
            a + fraction * (b - a) for a, b in zip(start, end, strict=True)
        )
        ahead_m = distance_m - inside_m
        right_m = (end[3] - start[3]) * (end_m - start_m) * fraction * (1 - fraction) / 2  # Chord to arc.
        cos, sin = math.cos(heading_rad), math.sin(heading_rad)
        return LanePoint(
            x_m + ahead_m * cos + right_m * sin,
            y_m + ahead_m * sin - right_m * cos,
            z_m,
            heading_rad,
            width_m,
        )


class LaneGraph:
    """All driving lanes of a map, linked.

    Attributes:
        lanes: Each lane.
        points: (n, 5), the points of all lanes in one array.
        point_lane_indices: (n,), the index in `lanes` of each point.
        point_distances_m: (n,), each point's distance along its lane.
        is_left_hand_traffic: The rule of most of the map, since each road states its own.
    """

    def __init__(self, samples: list[LaneSamples], frame: CarlaFrame) -> None:
        keys = {(lane.road_id, lane.section_id, lane.lane_id) for lane in samples}
        self.lanes = [_create_lane(lane, keys, frame) for lane in samples]
        for lane, lane_samples in zip(self.lanes, samples, strict=True):
            for index in lane_samples.successors:
                lane.successors.append(self.lanes[index])
                self.lanes[index].predecessors.append(lane)
        self.points = np.concatenate([np.empty((0, 5)), *(lane.points for lane in self.lanes)])
        self.point_distances_m = np.concatenate([np.empty(0), *(lane.distances_m for lane in self.lanes)])
        self.point_lane_indices = np.repeat(
            np.arange(len(self.lanes)), [len(lane.points) for lane in self.lanes]
        )
        left_hand_count = sum(len(lane.points) for lane in samples if lane.keeps_left)
        self.is_left_hand_traffic = 2 * left_hand_count > sum(len(lane.points) for lane in samples)


def _create_lane(samples: LaneSamples, keys: set[tuple[int, int, int]], frame: CarlaFrame) -> MapLane:
    points = np.array(samples.points)
    points[:, 0], points[:, 1] = frame.origin_x_m + points[:, 0], frame.origin_y_m - points[:, 1]
    points[:, 3] = np.unwrap(-np.radians(points[:, 3]))
    is_distinct = np.hypot(*np.diff(points[:, :2], axis=0).T) > _MIN_POINT_SPACING_M
    points = points[np.append(True, is_distinct)]
    if len(points) == 1:  # A lane that is only centimetres long.
        heading_rad = points[0, 3]
        step = _MIN_POINT_SPACING_M * np.array([math.cos(heading_rad), math.sin(heading_rad), 0, 0, 0])
        points = np.array([points[0], points[0] + step])
    distances_m = np.append(0.0, np.hypot(*np.diff(points[:, :2], axis=0).T).cumsum())
    has_parallel_lane = any(
        (samples.road_id, samples.section_id, samples.lane_id + side) in keys for side in (-1, 1)
    )
    return MapLane(points, distances_m, samples.is_junction, has_parallel_lane)
