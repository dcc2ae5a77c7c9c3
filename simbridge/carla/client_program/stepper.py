"""Requests that tick a synchronous server and collect each frame's sensor data."""

from __future__ import annotations

import collections
import contextlib
import queue
import time
from multiprocessing.shared_memory import SharedMemory
from typing import Any, NamedTuple

import carla

from .actors import ActorService
from .connection import Connection
from .conversion import convert_actor_snapshot
from .protocol import StepResult, Transform

_MAX_PENDING_CONTACTS = 64
_WARM_UP_INTERVAL_S = 0.05


class _Camera(NamedTuple):
    images: queue.SimpleQueue[carla.Image]
    memory: SharedMemory


class StepperService:
    def __init__(self, connection: Connection, actors: ActorService, resources: contextlib.ExitStack) -> None:
        self._connection, self._actors, self._resources = connection, actors, resources
        self._contact_type_ids: collections.deque[str] = collections.deque(maxlen=_MAX_PENDING_CONTACTS)
        self._cameras: list[_Camera] = []

    def attach_collision_sensor(self, parent_id: int, role: str) -> None:
        sensor = self._actors.spawn_sensor(
            "sensor.other.collision", parent_id, Transform(), {"role_name": role}
        )
        sensor.listen(lambda event: self._contact_type_ids.append(event.other_actor.type_id))

    def attach_camera(self, parent_id: int, transform: Transform, attributes: dict[str, Any]) -> str:
        """Return the name of the shared memory to which each step writes this camera's BGRA image."""
        sensor = self._actors.spawn_sensor("sensor.camera.rgb", parent_id, transform, attributes)
        memory = SharedMemory(create=True, size=4 * attributes["image_size_x"] * attributes["image_size_y"])
        self._resources.callback(memory.unlink)
        camera = _Camera(queue.SimpleQueue(), memory)
        sensor.listen(camera.images.put)
        self._cameras.append(camera)
        return memory.name

    def warm_up_cameras(self) -> None:
        """Tick until every camera delivers, since its first frames can be lost. No batch is sent."""
        world, deadline_s = self._connection.world, time.monotonic() + self._connection.timeout_s
        while any(camera.images.empty() for camera in self._cameras) and time.monotonic() < deadline_s:
            world.tick()
            time.sleep(_WARM_UP_INTERVAL_S)
        frame = world.tick()
        for camera in self._cameras:
            self._wait_for_image(camera, frame)

    def step_world(self, commands: dict[str, Any], actor_id: int) -> StepResult:
        """Apply `commands`, tick once, and return the new state of `actor_id`."""
        for error_message in self._actors.apply_commands(commands):
            raise RuntimeError(f"a command was rejected: {error_message}")
        world, start_s = self._connection.world, time.perf_counter()
        frame = world.tick()
        # Every image must arrive now. The next batch holds the GIL while it waits for the server, so an
        # image still in transit would block the client, and the server with it.
        images = [self._wait_for_image(camera, frame) for camera in self._cameras]
        server_wait_s = time.perf_counter() - start_s
        for camera, image in zip(self._cameras, images):
            pixels = memoryview(image.raw_data).cast("B")
            camera.memory.buf[: len(pixels)] = pixels  # type: ignore[index]

        snapshot = world.get_snapshot()
        actor = snapshot.find(actor_id)  # An actor's own getters return zeros once it is destroyed.
        return StepResult(
            frame,
            snapshot.timestamp.delta_seconds,
            None if actor is None else convert_actor_snapshot(actor),
            [self._contact_type_ids.popleft() for _ in range(len(self._contact_type_ids))],
            server_wait_s,
        )

    def _wait_for_image(self, camera: _Camera, frame: int) -> carla.Image:
        try:
            while True:
                image = camera.images.get(timeout=self._connection.timeout_s)
                if image.frame >= frame:
                    return image
        except queue.Empty:
            raise RuntimeError(
                "a camera sent no image; a server started with -nullrhi renders none"
            ) from None
