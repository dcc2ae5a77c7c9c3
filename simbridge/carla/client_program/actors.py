"""Requests that spawn, query, command and destroy actors."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import carla

from . import compatibility
from .connection import Connection
from .conversion import convert_actor, create_batch, create_transform
from .protocol import TIMEOUT_TEXT, ActorInfo, BoundingBox, Capabilities, Commands, Transform, VehiclePhysics


@contextlib.contextmanager
def suppress_rejection() -> Iterator[None]:
    """Ignore a call that the server rejects, as it does for a destroyed actor. A timeout still raises."""
    try:
        yield
    except RuntimeError as error:
        if TIMEOUT_TEXT in str(error):
            raise


class ActorService:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._library: carla.BlueprintLibrary = None
        self._sensors: list[carla.Sensor] = []

    def get_capabilities(self) -> Capabilities:
        return compatibility.get_capabilities(self._get_library())

    def get_spectator_id(self) -> int:
        return self._connection.world.get_spectator().id

    def list_actors(self) -> list[ActorInfo]:
        """Return the actors of the latest frame that this client has received."""
        return [convert_actor(actor) for actor in self._connection.world.get_actors()]

    def get_actor(self, actor_id: int) -> carla.Actor:
        actor = self._connection.world.get_actor(actor_id)
        if actor is None:
            raise RuntimeError(f"actor {actor_id} does not exist")
        return actor

    def get_bounding_box(self, actor_id: int) -> BoundingBox:
        """Return an empty box for an actor that is dormant or destroyed."""
        with suppress_rejection():
            box = self.get_actor(actor_id).bounding_box
            return BoundingBox(2 * box.extent.x, 2 * box.extent.y, 2 * box.extent.z, box.location.x)
        return BoundingBox(0.0, 0.0, 0.0, 0.0)

    def get_physics(self, actor_id: int) -> VehiclePhysics:
        return compatibility.convert_physics(self.get_actor(actor_id).get_physics_control())

    def spawn_vehicle(self, blueprint_id: str, role: str, transforms: list[Transform]) -> int:
        """Spawn at the first of `transforms` that the server accepts, and return the actor id."""
        world, blueprint = self._connection.world, self._create_blueprint(blueprint_id, {"role_name": role})
        for transform in transforms[:-1]:
            with suppress_rejection():
                return world.spawn_actor(blueprint, create_transform(transform)).id
        return world.spawn_actor(blueprint, create_transform(transforms[-1])).id

    def spawn_sensor(
        self, blueprint_id: str, parent_id: int, transform: Transform, attributes: dict[str, object]
    ) -> carla.Sensor:
        blueprint, parent = self._create_blueprint(blueprint_id, attributes), self.get_actor(parent_id)
        sensor = self._connection.world.spawn_actor(blueprint, create_transform(transform), attach_to=parent)
        self._sensors.append(sensor)
        return sensor

    def make_kinematic(self, actor_id: int) -> None:
        """Turn off physics and then collisions. Switching physics turns collisions back on."""
        actor = self.get_actor(actor_id)
        actor.set_simulate_physics(False)
        actor.set_collisions(False)

    def apply_commands(self, fields: dict[str, Any]) -> list[str]:
        """Apply the `Commands` with these `fields`, and return the server's error for each that failed.

        Controls use the batch alone: `apply_control` skips a repeated control, and is unaware of batches.
        """
        commands = Commands(**fields)
        if commands.lines or commands.texts:
            debug = self._connection.world.debug
            for begin, end, thickness_m, rgb, lifetime_s in commands.lines:
                ends = carla.Location(*begin), carla.Location(*end)
                debug.draw_line(*ends, thickness_m, carla.Color(*rgb), lifetime_s)
            for position, text, rgb, lifetime_s in commands.texts:
                debug.draw_string(carla.Location(*position), text, True, carla.Color(*rgb), lifetime_s)
        batch = create_batch(commands)
        responses = self._connection.client.apply_batch_sync(batch) if batch else ()
        return [response.error for response in responses if response.error]

    def destroy_actors(self, role_prefix: str) -> int:
        """Destroy the actors whose role is `role_prefix` or starts with it and a hyphen; return their count.

        Selecting by role also finds the actors of a killed process, or of a spawn that was interrupted.
        """
        connection = self._connection
        for sensor in self._sensors:
            if sensor.is_listening():
                sensor.stop()
        connection.refresh_world()
        if connection.world.get_settings().synchronous_mode:
            connection.advance_first_frame()  # An actor is listed only once it has been in a frame.
        actors = [actor for actor in self.list_actors() if actor.role.partition("-")[0] == role_prefix]
        actors.sort(key=lambda actor: not actor.type_id.startswith("sensor."))
        if actors:
            compatibility.clear_debug_shapes(connection.world)
            connection.client.apply_batch_sync(
                [carla.command.DestroyActor(actor.actor_id) for actor in actors]
            )
        return len(actors)

    def _get_library(self) -> carla.BlueprintLibrary:
        if self._library is None:
            self._library = self._connection.world.get_blueprint_library()
        return self._library

    def _create_blueprint(self, blueprint_id: str, attributes: dict[str, object]) -> carla.ActorBlueprint:
        blueprint = self._get_library().find(blueprint_id)
        compatibility.set_supported_attributes(blueprint, attributes)
        return blueprint
