"""Requests that follow one vehicle in a simulation that another client steps."""

from __future__ import annotations

import contextlib
import math
import queue
from typing import Any

import carla

from .actors import ActorService, suppress_rejection
from .connection import Connection
from .conversion import convert_actor_snapshot, convert_control
from .protocol import ActorState, PollResult, Snapshot

_MAX_QUEUED_FRAMES = 3000
_LIGHTS_INTERVAL_S = 0.1  # Lights are not in a snapshot, so each reading is a call to the server.
_MAX_BACKLOG_FOR_LIGHTS = 10  # Beyond this many queued frames, the current lights are not the frame's.


class ObserverService:
    """A callback queues every frame, so none is lost while the simulation runs faster than the parent."""

    def __init__(self, connection: Connection, actors: ActorService) -> None:
        self._connection, self._actors = connection, actors
        self._frames: queue.Queue[tuple[carla.WorldSnapshot, carla.VehicleControl]]
        self._frames = queue.Queue(_MAX_QUEUED_FRAMES)
        self._is_vehicle: dict[int, bool] = {}
        self._lights, self._lights_time_s = 0, -math.inf

    def observe_vehicle(self, vehicle_id: int, radius_m: float) -> None:
        """Start queueing frames. Each snapshot lists the other vehicles within `radius_m`."""
        world = self._connection.world
        self._vehicle, self._radius_m, self._episode_id = (
            self._actors.get_actor(vehicle_id),
            radius_m,
            world.id,
        )
        self._is_vehicle[vehicle_id] = False
        world.on_tick(self._enqueue_frame)

    def _enqueue_frame(self, snapshot: carla.WorldSnapshot) -> None:
        with contextlib.suppress(queue.Full, RuntimeError):
            self._frames.put_nowait((snapshot, self._vehicle.get_control()))

    def poll_snapshot(self, commands: dict[str, Any], timeout_s: float) -> PollResult:
        """Apply `commands`, then wait up to `timeout_s` for the oldest frame that has not been returned."""
        self._actors.apply_commands(commands)  # They fail only if the vehicle is gone; a frame says so.
        command_frame = self._connection.world.get_snapshot().frame
        try:
            frame, control = self._frames.get(timeout=timeout_s)
        except queue.Empty:  # A server that still answers is only paused.
            is_same_episode = self._connection.refresh_world() == self._episode_id
            return PollResult(None, None if is_same_episode else "map_changed", command_frame)
        vehicle = frame.find(self._vehicle.id)
        if vehicle is None:
            return PollResult(None, "vehicle_removed", command_frame)
        timestamp = frame.timestamp
        snapshot = Snapshot(
            frame.frame,
            timestamp.elapsed_seconds,
            timestamp.delta_seconds,
            convert_actor_snapshot(vehicle),
            convert_control(control),
            self._read_lights(timestamp.elapsed_seconds),
            self._find_nearby_vehicles(frame, vehicle.get_transform().location),
        )
        return PollResult(snapshot, None, command_frame)

    def _read_lights(self, time_s: float) -> int:
        if (
            time_s >= self._lights_time_s + _LIGHTS_INTERVAL_S
            and self._frames.qsize() < _MAX_BACKLOG_FOR_LIGHTS
        ):
            self._lights_time_s = time_s
            with suppress_rejection():
                self._lights = int(self._vehicle.get_light_state())
        return self._lights

    def _find_nearby_vehicles(self, frame: carla.WorldSnapshot, center: carla.Location) -> list[ActorState]:
        nearby = [
            actor
            for actor in frame
            if self._is_vehicle.get(actor.id, True)
            and actor.get_transform().location.distance(center) < self._radius_m
        ]
        new_ids = [actor.id for actor in nearby if actor.id not in self._is_vehicle]
        if new_ids:
            vehicle_ids = {
                actor.id for actor in self._connection.world.get_actors(new_ids).filter("vehicle.*")
            }
            self._is_vehicle.update({actor_id: actor_id in vehicle_ids for actor_id in new_ids})
        return [convert_actor_snapshot(actor) for actor in nearby if self._is_vehicle[actor.id]]
