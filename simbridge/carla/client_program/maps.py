"""Requests that load, check and sample maps."""

from __future__ import annotations

import collections
from collections.abc import Callable

import carla

from .compatibility import is_left_hand_traffic
from .connection import Connection
from .protocol import LaneSamples, MapInfo

_LANE_END_DISTANCE_M = 0.001


class MapService:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list_maps(self) -> list[str]:
        return list(self._connection.client.get_available_maps())

    def get_map_info(self) -> MapInfo:
        carla_map = self._connection.world.get_map()
        return MapInfo(carla_map.name, carla_map.to_opendrive())

    def load_town(self, name: str, timeout_s: float) -> MapInfo:
        return self._load_world(self._connection.client.load_world, [name], timeout_s)

    def load_opendrive(self, opendrive: str, mesh_parameters: dict[str, object], timeout_s: float) -> MapInfo:
        """`mesh_parameters` are attributes of `carla.OpendriveGenerationParameters`."""
        parameters = carla.OpendriveGenerationParameters()
        for name, value in mesh_parameters.items():
            setattr(parameters, name, value)
        client = self._connection.client
        return self._load_world(client.generate_opendrive_world, [opendrive, parameters], timeout_s)

    def _load_world(
        self, load: Callable[..., carla.World], arguments: list[object], timeout_s: float
    ) -> MapInfo:
        """Load a map on a server that is in synchronous mode, and keep its settings."""
        with self._connection.override_timeout(timeout_s):
            self._connection.world = load(*arguments, reset_settings=False)
            self._connection.advance_first_frame()
            return self.get_map_info()

    def parse_opendrive(self, opendrive: str) -> None:
        """Evaluate every lane with the parser that the server uses. Bad input can crash this process."""
        for waypoint in carla.Map("trial", opendrive).generate_waypoints(2.0):
            _convert_waypoint(waypoint)

    def sample_lanes(self, spacing_m: float, opendrive: str | None) -> list[LaneSamples]:
        """Sample each driving lane at its ends and every `spacing_m`, in `opendrive` or the server's map."""
        carla_map = self._connection.world.get_map() if opendrive is None else carla.Map("offline", opendrive)
        waypoints = carla_map.generate_waypoints(spacing_m)
        successors = collections.defaultdict(set)
        # The topology pairs each lane's start with its successor's start, or at a dead end with its own end.
        for start, end in carla_map.get_topology():
            waypoints += [start, end, *end.previous(_LANE_END_DISTANCE_M)]
            successors[_get_lane_key(start)].add(_get_lane_key(end))

        lanes = collections.defaultdict(list)
        for waypoint in waypoints:
            if waypoint.lane_type == carla.LaneType.Driving:
                lanes[_get_lane_key(waypoint)].append(waypoint)
        indices = {key: index for index, key in enumerate(lanes)}
        result = []
        for key, lane in lanes.items():
            keeps_left = is_left_hand_traffic(lane[0])
            lane.sort(key=lambda waypoint: waypoint.s, reverse=(lane[0].lane_id > 0) != keeps_left)
            successor_indices = sorted(
                indices[other] for other in successors[key] - {key} if other in indices
            )
            points = [_convert_waypoint(waypoint) for waypoint in lane]
            result.append(LaneSamples(*key, lane[0].is_junction, keeps_left, successor_indices, points))
        return result


def _get_lane_key(waypoint: carla.Waypoint) -> tuple[int, int, int]:
    return waypoint.road_id, waypoint.section_id, waypoint.lane_id


def _convert_waypoint(waypoint: carla.Waypoint) -> tuple[float, float, float, float, float]:
    transform = waypoint.transform
    location = transform.location
    return location.x, location.y, location.z, transform.rotation.yaw, waypoint.lane_width
