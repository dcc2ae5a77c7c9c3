"""The fake server's remote procedures, under the names that the client calls."""

import asyncio
import collections
import itertools
import math
import os
import random
import subprocess
import time
from pathlib import Path

import msgpack

from tests.carla.fake_server import wire
from tests.carla.fake_server.actors import EMPTY_BOX, Actor, Handling, Vehicle, create_blueprints
from tests.carla.fake_server.ground import Ground
from tests.carla.fake_server.releases import RELEASES
from tests.carla.fake_server.world import SPECTATOR_ID, World

DEFAULT_SETTINGS = [False, False, [False], True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True]
_EMPTY_ROAD = "<OpenDRIVE><header><geoReference>+lat_0=0 +lon_0=0</geoReference></header></OpenDRIVE>"
_CAMERA_DELAY_S = 0.004
_LINE_SHAPE, _TEXT_SHAPE = 1, 4
_BATCH_PROCEDURES = {
    1: "destroy_actor",
    2: "apply_control_to_vehicle",
    6: "set_actor_transform",
    8: "set_actor_target_velocity",
    9: "set_actor_target_angular_velocity",
    14: "set_actor_simulate_physics",
    18: "set_vehicle_light_state",
}


class ProcedureError(Exception):
    """An error that the server reports to the client."""


class Simulator:
    def __init__(self, version, client_python):
        self.stream_port = 0
        self.subscribers = collections.defaultdict(list)
        self.call_counts = collections.Counter()

        # What tests configure, along with the fields of `handling`.
        self.handling = Handling()
        self.reported_version = version
        self.towns = {}  # The path of each town's road file.
        self.active_distance_m = None  # Makes the next map a large map.
        self.is_road_file_writable = True
        self.has_wheel_positions = True
        self.rejected_spawn_count = 0
        self.rejected_type_prefix = "vehicle"
        self.is_frozen = False
        self.fault = None  # "exit" or "freeze", and the simulated time at which it happens.

        self._release, self._client_python = RELEASES[version], client_python
        self._frame, self._settings = 100, DEFAULT_SETTINGS
        self._world = World(1, "Town10HD_Opt", _EMPTY_ROAD)
        self._actor_ids = itertools.count(24)
        self._road_file, self._chunk_length_m = _EMPTY_ROAD, 50.0
        self._rng = random.Random(0)
        self._started_sensor_ids = set()

    async def run_asynchronously(self):
        """Outside synchronous mode the server steps by itself, at an uneven rate."""
        while True:
            step_s = self._rng.uniform(0.008, 0.045)
            await asyncio.sleep(step_s)
            if not self._settings[0] and not self.is_frozen:
                self._advance_frame(step_s)

    def _advance_frame(self, variable_step_s):
        world = self._world
        step_s = self._settings[2][1] if self._settings[2][0] else variable_step_s
        if self.fault and world.episode_id > 1 and world.elapsed_s >= self.fault[1]:
            (fault, _), self.fault = self.fault, None
            if fault == "exit":
                os._exit(1)
            self.is_frozen = True
            return
        contacts = world.advance_frame(step_s, self.handling)
        self._frame += 1
        state = wire.pack_world_state(
            world.episode_id, time.monotonic(), step_s, world.frame_count == 1, world.actors.values()
        )
        self._publish_message(wire.WORLD_STREAM, self._pack_message(self._release.world_state_type, state))
        for sensor in world.actors.values():
            if sensor.token and self.subscribers[sensor.id]:
                self._publish_sensor_data(sensor, contacts)

    def _publish_sensor_data(self, sensor, contacts):
        if sensor.id not in self._started_sensor_ids:
            self._started_sensor_ids.add(sensor.id)  # The first frame is lost.
        elif sensor.type_id == "sensor.camera.rgb":
            from tests.carla.fake_server.renderer import render_image

            image = self._pack_message(
                wire.RGB_TYPE, wire.pack_image(*render_image(self._world, sensor, self._frame))
            )
            asyncio.get_running_loop().call_later(_CAMERA_DELAY_S, self._publish_message, sensor.id, image)
        else:
            for vehicle, other in contacts:
                if vehicle.id == sensor.parent_id:
                    event = msgpack.packb(
                        [vehicle.serialize_actor(), other.serialize_actor(), [900.0, 0.0, 0.0]]
                    )
                    self._publish_message(sensor.id, self._pack_message(wire.COLLISION_TYPE, event))

    def _pack_message(self, sensor_type, body):
        return wire.pack_message(sensor_type, self._frame, self._world.elapsed_s, body)

    def _publish_message(self, stream_id, message):
        for subscriber in self.subscribers[stream_id]:
            subscriber.write(message)

    def _get_actor(self, actor_id):
        if actor_id not in self._world.actors:
            raise ProcedureError(f"Actor could not be found in the registry. Actor Id: {actor_id}")
        return self._world.actors[actor_id]

    # For tests only.

    def fake_set_options(self, values):
        for name, value in values.items():
            owner = self.handling if hasattr(self.handling, name) else self
            getattr(owner, name)
            setattr(owner, name, value)

    def fake_get_report(self):
        return {
            "call_counts": {name: count for name, count in self.call_counts.items() if "fake_" not in name},
            "frame": self._frame,
            "lines": self._world.lines,
            "texts": self._world.texts,
        }

    # The episode.

    def version(self):
        return self.reported_version

    def get_episode_info(self):
        return [self._world.episode_id, self.get_sensor_token(wire.WORLD_STREAM)]

    def get_sensor_token(self, stream_id):
        return [wire.pack_token(stream_id, self.stream_port)]

    def get_episode_settings(self):
        return self._settings

    def set_episode_settings(self, settings):
        self._settings = settings
        return self._frame

    def tick_cue(self):
        """Reply first, and publish the frame later."""
        asyncio.get_running_loop().call_soon(self._advance_frame, self._rng.uniform(0.008, 0.06))
        return self._frame + 1

    def get_available_maps(self):
        return [f"/Game/Carla/Maps/{name}" for name in self.towns]

    def copy_opendrive_to_file(self, opendrive, parameters):
        """A failed write is not reported, and leaves the previous road in the file."""
        self._chunk_length_m = parameters[1]
        if self.is_road_file_writable:
            self._road_file = opendrive

    def load_new_episode(self, name, reset_settings, _layers):
        if name == "OpenDriveMap":
            opendrive, chunk_length_m = self._road_file, self._chunk_length_m
        elif name in self.towns:
            opendrive, chunk_length_m = Path(self.towns[name]).read_text(), None
        else:
            raise ProcedureError("map not found")
        try:
            ground = Ground(self._client_python, opendrive, chunk_length_m)
        except subprocess.CalledProcessError:
            os._exit(1)
        self._world = World(self._world.episode_id + 1, name, opendrive, ground, self.active_distance_m)
        if reset_settings:
            self._settings = DEFAULT_SETTINGS

    def get_map_info(self):
        return [f"Carla/Maps/{self._world.name}", []]

    def get_map_data(self):
        return self._world.opendrive

    def get_required_files(self, _directory):
        """The client downloads these to $HOME/carlaCache."""
        return [f"Carla/Maps/Nav/{self._world.name}.bin"]

    def request_file(self, _name):
        return bytes(256)

    def query_lights_state(self, _client):
        return []

    def update_lights_state(self, *_):
        pass

    def get_weather_parameters(self):
        return self._world.weather

    def set_weather_parameters(self, weather):
        self._world.weather = weather

    def draw_debug_shape(self, shape):
        (shape_type, fields), color, lifetime_s, _ = shape
        if shape_type == _LINE_SHAPE:
            expiry_s = self._world.elapsed_s + lifetime_s if lifetime_s > 0 else math.inf
            self._world.lines.append([*fields, color, expiry_s])
        elif shape_type == _TEXT_SHAPE:
            self._world.texts.append(fields[1])

    def clear_debug_shape(self):
        self._world.lines = []

    # Actors.

    def get_actor_definitions(self):
        return create_blueprints(self._release)

    def get_spectator(self):
        return self._get_actor(SPECTATOR_ID).serialize_actor()

    def get_actors_by_id(self, actor_ids):
        actors = self._world.actors
        return [actors[actor_id].serialize_actor() for actor_id in actor_ids if actor_id in actors]

    def get_actor_bounding_box(self, actor_id):
        """Only 0.9.16 calls this. The box in an actor's description is from its spawn, and is never empty."""
        actor = self._get_actor(actor_id)
        return [*(EMPTY_BOX if actor.is_dormant else actor.get_box()), actor_id]

    def spawn_actor(self, description, transform):
        return self.spawn_actor_with_parent(description, transform, 0)

    def spawn_actor_with_parent(self, description, transform, parent_id, *_):
        actor_id = next(self._actor_ids)
        if description[1].startswith("sensor."):
            actor = Actor(actor_id, description, transform, parent_id, *self.get_sensor_token(actor_id))
            is_blocked = False
        else:
            actor = Vehicle(actor_id, description, transform, self._release)
            is_blocked = any(
                other.has_collisions and actor.is_touching(other) for other in self._world.vehicles
            )
        if self.rejected_spawn_count and actor.type_id.startswith(self.rejected_type_prefix):
            self.rejected_spawn_count -= 1
            is_blocked = True
        if is_blocked:
            raise ProcedureError(self._release.spawn_error)
        self._world.actors[actor_id] = actor
        self._world.update_dormancy()
        return actor.serialize_actor()

    def destroy_actor(self, actor_id):
        del self._world.actors[self._get_actor(actor_id).id]
        return True

    def set_actor_transform(self, actor_id, transform):
        actor = self._get_actor(actor_id)
        actor.location, actor.rotation = transform

    def set_actor_target_velocity(self, actor_id, velocity):
        self._get_actor(actor_id).set_velocity(velocity)

    def set_actor_target_angular_velocity(self, actor_id, rates_dps):
        self._get_actor(actor_id).yaw_rate_dps = rates_dps[2]

    def set_actor_simulate_physics(self, actor_id, is_enabled):
        vehicle = self._get_actor(actor_id)
        vehicle.has_physics, vehicle.has_collisions, vehicle.velocity = is_enabled, True, [0.0] * 3

    def set_actor_collisions(self, actor_id, is_enabled):
        self._get_actor(actor_id).has_collisions = is_enabled

    def apply_control_to_vehicle(self, actor_id, control):
        self._get_actor(actor_id).control = control

    def get_physics_control(self, actor_id):
        if not self._get_actor(actor_id).has_physics:
            os._exit(1)  # As a real server is reported to.
        return self._get_actor(actor_id).get_physics_control(self.has_wheel_positions)

    def get_vehicle_light_state(self, actor_id):
        return [self._get_actor(actor_id).lights]

    def set_vehicle_light_state(self, actor_id, state):
        self._get_actor(actor_id).lights = state if isinstance(state, int) else state[0]

    def apply_batch(self, commands, should_tick):
        responses = []
        for ((command_type, arguments),) in commands:
            try:
                getattr(self, _BATCH_PROCEDURES[command_type])(*arguments)
                responses.append([[1, arguments[0]]])
            except ProcedureError as error:
                responses.append([[0, [str(error)]]])
        if should_tick:
            self.tick_cue()
        return responses
