"""The simulation's traffic, shown by CARLA vehicles without physics that are teleported on every tick."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simbridge.carla.backend.elevation import ElevationProfile
from simbridge.carla.backend.world_session import ROLE_PREFIX, WorldSession
from simbridge.carla.client_program.protocol import BoundingBox, Commands
from simbridge.carla.environment import get_signal_lights
from simbridge.carla.transforms import CarlaFrame, Pose
from simbridge.world.actors import VIEW_DISTANCE_M

MAX_VISIBLE_VEHICLES = 64
_TRAFFIC_ROLE = f"{ROLE_PREFIX}-traffic"
_BRAKE_LIGHT_ACCEL_MPS2 = -0.8
_ALONGSIDE_M = 20.0
_SPAWN_HEIGHTS_M = range(100, 900, 10)  # Above all scenery, and within a large map's active distance.
_SPAWN_ATTEMPTS = 4
_PARKING_DEPTH_M = 500.0
# Spare actors follow the ego. On a large map a distant actor goes dormant, and is rebuilt when it wakes.
_MAX_PARKING_DISTANCE_M = 500.0
_COLUMNS = ("x_m", "y_m", "yaw_rad", "length_m", "accel_mps2", "turn_signal")


@dataclass
class _TrafficActor:
    actor_id: int
    box: BoundingBox
    is_truck: bool
    lights: int = 0


class TrafficActors:
    """A pool of CARLA actors, assigned to the simulation's vehicles that are nearest to the ego."""

    def __init__(
        self, session: WorldSession, frame: CarlaFrame, elevation: ElevationProfile, headlights: int
    ) -> None:
        """`headlights` are the light flags that every vehicle shows."""
        self._session, self._frame, self._elevation, self._headlights = session, frame, elevation, headlights
        self._car_blueprint_ids = itertools.cycle(session.get_blueprint_ids("car", is_ego=False))
        self._spawn_heights_m = itertools.cycle(_SPAWN_HEIGHTS_M)
        self._visible: dict[int, _TrafficActor] = {}  # By row of the simulation's array.
        self._spares: list[_TrafficActor] = []
        self._parking_s_m = -np.inf

    def spawn_pool(self, vehicles: NDArray[np.void], ego_s_m: float) -> None:
        """Spawn an actor for each of `vehicles` now, since a spawn during the drive would delay a frame."""
        is_truck_flags = vehicles["is_truck"][:MAX_VISIBLE_VEHICLES].tolist()
        self._spares = [self._spawn_actor(is_truck, ego_s_m) for is_truck in is_truck_flags]

    def add_commands(self, commands: Commands, vehicles: NDArray[np.void], ego_s_m: float) -> None:
        """Extend `commands` to show the `vehicles` (`ActorPose` records) that are near `ego_s_m`."""
        distances_m = np.abs(vehicles["s_m"] - ego_s_m)
        rows = np.flatnonzero(vehicles["is_present"] & (distances_m < VIEW_DISTANCE_M))
        if len(rows) > MAX_VISIBLE_VEHICLES:
            rows = rows[distances_m[rows].argsort()[:MAX_VISIBLE_VEHICLES]]
        is_truck_by_row = dict(zip(rows.tolist(), vehicles["is_truck"][rows].tolist(), strict=True))
        self._assign_actors(commands, is_truck_by_row, ego_s_m)

        s_m = vehicles["s_m"][rows]
        columns = (
            *(vehicles[name][rows] for name in _COLUMNS),
            self._elevation.interpolate_height_m(s_m),
            self._elevation.interpolate_pitch_rad(s_m),
            np.clip((s_m - ego_s_m) / _ALONGSIDE_M, -1, 1),
        )
        for row, values in zip(is_truck_by_row, np.array(columns).T.tolist(), strict=True):
            x_m, y_m, yaw_rad, length_m, accel_mps2, turn_signal, z_m, pitch_rad, direction = values
            actor = self._visible[row]
            # CARLA's models have their own lengths, so align the bumper that faces the ego.
            center_ahead_m = actor.box.center_ahead_m + direction * (length_m - actor.box.length_m) / 2
            transform = self._frame.to_transform(Pose(x_m, y_m, z_m, yaw_rad, pitch_rad), center_ahead_m)
            commands.transforms.append((actor.actor_id, transform))
            lights = self._headlights | get_signal_lights(accel_mps2 < _BRAKE_LIGHT_ACCEL_MPS2, turn_signal)
            if lights != actor.lights:
                actor.lights = lights
                commands.lights.append((actor.actor_id, lights))

    def _assign_actors(self, commands: Commands, is_truck_by_row: dict[int, bool], ego_s_m: float) -> None:
        """Give each row of `is_truck_by_row` an actor of its kind, and park the others underground."""
        released_rows = [
            row for row, actor in self._visible.items() if is_truck_by_row.get(row) != actor.is_truck
        ]
        self._spares += [self._visible.pop(row) for row in released_rows]
        for row in is_truck_by_row.keys() - self._visible.keys():
            is_truck = is_truck_by_row[row]
            if spare := next((actor for actor in self._spares if actor.is_truck == is_truck), None):
                self._spares.remove(spare)
            self._visible[row] = spare or self._spawn_actor(is_truck, ego_s_m)
        if released_rows or abs(ego_s_m - self._parking_s_m) > _MAX_PARKING_DISTANCE_M:
            self._parking_s_m = ego_s_m
            parking = self._frame.to_transform(
                self._elevation.compute_pose(ego_s_m, 0.0).raise_by(-_PARKING_DEPTH_M)
            )
            commands.transforms += [(actor.actor_id, parking) for actor in self._spares]

    def _spawn_actor(self, is_truck: bool, ego_s_m: float) -> _TrafficActor:
        client, pose = self._session.client, self._elevation.compute_pose(ego_s_m, 0.0)
        heights_m = itertools.islice(self._spawn_heights_m, _SPAWN_ATTEMPTS)
        transforms = [self._frame.to_transform(pose.raise_by(height_m)) for height_m in heights_m]
        if is_truck:
            blueprint_id = self._session.get_blueprint_ids("truck", is_ego=False)[0]
        else:
            blueprint_id = next(self._car_blueprint_ids)
        actor_id = client.spawn_vehicle(blueprint_id, _TRAFFIC_ROLE, transforms)
        # Our own boxes decide what is a collision. A teleported vehicle would throw the ego off the road.
        client.make_kinematic(actor_id)
        return _TrafficActor(actor_id, client.get_bounding_box(actor_id), is_truck)
