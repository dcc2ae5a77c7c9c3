"""The client program's requests as typed methods. All coordinates are CARLA's: see `transforms`."""

from collections.abc import Mapping, Sequence
from typing import Self

from simbridge.carla.client_program.protocol import (
    ActorInfo,
    BoundingBox,
    Capabilities,
    Commands,
    LaneSamples,
    MapInfo,
    PollResult,
    ServerState,
    StepResult,
    Transform,
    VehiclePhysics,
)
from simbridge.carla.connection import Connection

_LOAD_TIMEOUT_FACTOR = 18  # A town takes a minute or more to load from a cold disk.


class CarlaClient(Connection):
    """Use it as a context manager. Every method raises `BackendError` if the server or the client fails."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def describe_backend(self, map_name: str, blueprint_id: str) -> dict[str, str]:
        """Return a run's `backend_details`, for a drive of the vehicle `blueprint_id` on `map_name`."""
        return {
            "server_version": self.versions.server,
            "client_version": self.versions.client,
            "map": map_name,
            "vehicle": blueprint_id,
        }

    # The world.

    def get_state(self) -> ServerState:
        return self.send_request("connection.get_state", ServerState)

    def apply_settings(self, **settings: bool | float | None) -> None:
        """Change these attributes of `carla.WorldSettings`, and keep the others."""
        self.send_request("connection.apply_settings", object, settings)

    def set_weather(self, weather: Mapping[str, float]) -> None:
        """Set the attributes of `carla.WeatherParameters` in `weather`, and reset the others."""
        self.send_request("connection.set_weather", object, weather)

    def refresh_world(self) -> None:
        """Follow a map change that another client made."""
        self.send_request("connection.refresh_world", object)

    def wait_for_frame(self, timeout_s: float) -> bool:
        """Return whether a frame arrives within `timeout_s`. It does not tick the server."""
        return self.send_request("connection.wait_for_frame", bool, timeout_s)

    def restore_on_exit(self, state: ServerState, role_prefix: str) -> None:
        """However this client ends, destroy the actors with `role_prefix` and restore `state`."""
        self.set_cleanup(
            [
                ("actors.destroy_actors", [role_prefix]),
                ("connection.set_weather", [state.weather]),
                ("connection.apply_settings", [state.settings]),
            ]
        )

    def apply_on_exit(self, commands: Commands | None) -> None:
        """However this client ends, apply `commands`. None cancels the previous ones."""
        self.set_cleanup([("actors.apply_commands", [commands])] if commands else [])

    # Maps.

    @property
    def _load_timeout_s(self) -> float:
        return _LOAD_TIMEOUT_FACTOR * self.timeout_s

    def list_maps(self) -> list[str]:
        return self.send_request("maps.list_maps", list[str])

    def get_map_info(self) -> MapInfo:
        return self.send_request("maps.get_map_info", MapInfo, timeout_s=self._load_timeout_s)

    def load_town(self, name: str) -> MapInfo:
        """Load the map `name` on a server in synchronous mode."""
        timeout_s = self._load_timeout_s
        return self.send_request("maps.load_town", MapInfo, name, timeout_s, timeout_s=timeout_s)

    def load_opendrive(self, opendrive: str, mesh_parameters: Mapping[str, object]) -> MapInfo:
        """Generate a map on a synchronous server, with these `carla.OpendriveGenerationParameters`."""
        timeout_s = self._load_timeout_s
        return self.send_request(
            "maps.load_opendrive", MapInfo, opendrive, mesh_parameters, timeout_s, timeout_s=timeout_s
        )

    def sample_lanes(self, spacing_m: float) -> list[LaneSamples]:
        """Return the current map's driving lanes, with a point at each end and every `spacing_m`."""
        return self.send_request(
            "maps.sample_lanes", list[LaneSamples], spacing_m, None, timeout_s=self._load_timeout_s
        )

    # Actors.

    def get_capabilities(self) -> Capabilities:
        return self.send_request("actors.get_capabilities", Capabilities)

    def get_spectator_id(self) -> int:
        return self.send_request("actors.get_spectator_id", int)

    def list_actors(self) -> list[ActorInfo]:
        """Return the actors of the latest frame. A new client sees none until a frame arrives."""
        return self.send_request("actors.list_actors", list[ActorInfo])

    def get_bounding_box(self, actor_id: int) -> BoundingBox:
        """Return all zeros if `actor_id` is dormant or destroyed."""
        return self.send_request("actors.get_bounding_box", BoundingBox, actor_id)

    def get_physics(self, actor_id: int) -> VehiclePhysics:
        """`actor_id` must simulate physics, or the server can crash, and must have been in a frame."""
        return self.send_request("actors.get_physics", VehiclePhysics, actor_id)

    def spawn_vehicle(self, blueprint_id: str, role: str, transforms: Sequence[Transform]) -> int:
        """Spawn at the first of `transforms` that the server accepts, and return the actor id."""
        return self.send_request("actors.spawn_vehicle", int, blueprint_id, role, transforms)

    def make_kinematic(self, actor_id: int) -> None:
        """Turn off the physics and the collisions of `actor_id`."""
        self.send_request("actors.make_kinematic", object, actor_id)

    def destroy_actors(self, role_prefix: str) -> int:
        """Destroy the actors with the role `role_prefix` or `role_prefix-*`, and return their count."""
        return self.send_request("actors.destroy_actors", int, role_prefix)

    # Stepping a synchronous server.

    def attach_collision_sensor(self, parent_id: int, role: str) -> None:
        """Report the contacts of `parent_id` in each `StepResult`."""
        self.send_request("stepper.attach_collision_sensor", object, parent_id, role)

    def attach_camera(self, parent_id: int, transform: Transform, attributes: Mapping[str, object]) -> str:
        """Return the name of the shared memory that holds the camera's BGRA image after each step."""
        return self.send_request("stepper.attach_camera", str, parent_id, transform, attributes)

    def warm_up_cameras(self) -> None:
        """Tick until every camera delivers images."""
        self.send_request("stepper.warm_up_cameras", object)

    def step_world(self, commands: Commands, actor_id: int) -> StepResult:
        """Apply `commands`, tick once, and return the new state of `actor_id`."""
        return self.send_request("stepper.step_world", StepResult, commands, actor_id)

    # Observing a simulation that another client steps.

    def observe_vehicle(self, vehicle_id: int, radius_m: float) -> None:
        """Start queueing snapshots of `vehicle_id` and of the vehicles within `radius_m` of it."""
        self.send_request("observer.observe_vehicle", object, vehicle_id, radius_m)

    def poll_snapshot(self, commands: Commands, timeout_s: float) -> PollResult:
        """Apply `commands`, then wait up to `timeout_s` for the next snapshot."""
        return self.send_request("observer.poll_snapshot", PollResult, commands, timeout_s)
