"""Lane markings as debug lines, which cameras see. CARLA 0.9 renders no markings on a generated road."""

import itertools
import math

from simbridge.carla.backend.elevation import ElevationProfile
from simbridge.carla.client_program.protocol import Commands, DebugLine, Vector
from simbridge.carla.transforms import CarlaFrame
from simbridge.jit.records import to_namespace
from simbridge.world.road.corridor import Corridor, Station, find_station

_SEGMENT_LENGTH_M, _DASH_LENGTH_M = 12.0, 4.0
_RANGE_BEHIND_M, _RANGE_AHEAD_M = 70.0, 220.0
_LIFETIME_S, _REDRAW_MARGIN_S = 12.0, 0.5
_LINE_WIDTH_M, _LINE_HEIGHT_M = 0.12, 0.02
_MAX_CHORD_ERROR_M = 0.02
_WHITE = (1, 1, 1)  # A packaged server multiplies debug colours by 1000.


class LaneMarkings:
    def __init__(self, corridor: Corridor, elevation: ElevationProfile, frame: CarlaFrame) -> None:
        self._stations, self._route = corridor.stations, to_namespace(corridor.route)
        self._elevation, self._frame = elevation, frame
        self._expiry_times_s: dict[int, float] = {}  # By segment index.

    def add_commands(self, commands: Commands, ego_s_m: float, time_s: float) -> None:
        """Extend `commands` to draw the segments near `ego_s_m` that are new or expiring at `time_s`."""
        first_index = math.floor((ego_s_m - _RANGE_BEHIND_M) / _SEGMENT_LENGTH_M)
        end_index = math.ceil((ego_s_m + _RANGE_AHEAD_M) / _SEGMENT_LENGTH_M)
        previous_times_s, self._expiry_times_s = self._expiry_times_s, {}
        for index in range(first_index, end_index):
            expiry_s = previous_times_s.get(index, -math.inf)
            if expiry_s < time_s + _REDRAW_MARGIN_S:
                commands.lines += self._create_lines(index * _SEGMENT_LENGTH_M)
                expiry_s = time_s + _LIFETIME_S
            self._expiry_times_s[index] = expiry_s

    def _create_lines(self, start_m: float) -> list[DebugLine]:
        """Return the segment at `start_m`: a solid line on each outer edge, and a dash between lanes."""
        route = self._route
        if not (route.closed or 0 <= start_m <= route.length_m - _SEGMENT_LENGTH_M):
            return []
        station, lines = self._get_station(start_m), []
        right_edge, left_edge = station.first_lane_index, station.first_lane_index + station.lane_count
        for edge in range(right_edge, left_edge + 1):
            length_m = _SEGMENT_LENGTH_M if edge in (right_edge, left_edge) else _DASH_LENGTH_M
            chord_count = 1 + int(
                length_m * math.sqrt(abs(station.curvature_per_m) / (8 * _MAX_CHORD_ERROR_M))
            )
            points = [
                self._compute_edge_point(start_m + length_m * index / chord_count, edge)
                for index in range(chord_count + 1)
            ]
            lines += [
                DebugLine(*ends, _LINE_WIDTH_M, _WHITE, _LIFETIME_S) for ends in itertools.pairwise(points)
            ]
        return lines

    def _get_station(self, s_m: float) -> Station:
        return self._stations[find_station(self._route, s_m)[0]]

    def _compute_edge_point(self, s_m: float, edge: int) -> Vector:
        pose = self._elevation.compute_pose(s_m, float(self._get_station(s_m).edges_m[edge]))
        return self._frame.to_location(pose.x_m, pose.y_m, pose.z_m + _LINE_HEIGHT_M)
