"""The connection to the server, and the state that belongs to the whole world."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import carla

from .protocol import ServerState, Versions

_FIRST_FRAME_TIMEOUT_S = 1.0


class Connection:
    def __init__(self) -> None:
        self.client: carla.Client = None
        self.timeout_s = 0.0
        self._world: carla.World = None

    @property
    def world(self) -> carla.World:
        """The current world. The first access opens a stream, which aborts a client of another version."""
        if self._world is None:
            self._world = self.client.get_world()
        return self._world

    @world.setter
    def world(self, world: carla.World) -> None:
        self._world = world

    def connect_to_server(self, host: str, port: int, connect_timeout_s: float, timeout_s: float) -> Versions:
        """Ask for the server's version, which is the only call that opens no stream."""
        self.client = carla.Client(host, port)
        self.set_timeout(timeout_s)
        with self.override_timeout(connect_timeout_s):
            return Versions(self.client.get_client_version(), self.client.get_server_version())

    def set_timeout(self, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self.client.set_timeout(timeout_s)

    @contextlib.contextmanager
    def override_timeout(self, timeout_s: float) -> Iterator[None]:
        self.client.set_timeout(timeout_s)
        try:
            yield
        finally:
            self.client.set_timeout(self.timeout_s)

    def refresh_world(self) -> int:
        """Follow a map change, and return the id of the current episode. Fails if the server is gone."""
        self._world = self.client.get_world()
        self._world.get_settings()
        return self._world.id

    def wait_for_frame(self, timeout_s: float) -> bool:
        """Return whether the server publishes a frame within `timeout_s`, without ticking it."""
        world = self.world
        try:
            world.wait_for_tick(timeout_s)
        except RuntimeError:
            return False
        return True

    def advance_first_frame(self) -> None:
        """Tick twice: a frame published before the stream has opened is lost, and its tick times out."""
        world = self.world
        with contextlib.suppress(RuntimeError):
            world.tick(_FIRST_FRAME_TIMEOUT_S)
        world.tick()

    def get_state(self) -> ServerState:
        return ServerState(
            _get_attributes(self.world.get_settings()), _get_attributes(self.world.get_weather())
        )

    def apply_settings(self, values: dict[str, Any]) -> None:
        """Change the named attributes of the world's settings, and keep the others."""
        self.world.apply_settings(_set_attributes(self.world.get_settings(), values))

    def set_weather(self, values: dict[str, float]) -> None:
        """Set the weather. Attributes missing from `values` get CARLA's defaults."""
        self.world.set_weather(_set_attributes(carla.WeatherParameters(), values))


def _get_attributes(source: object) -> dict[str, Any]:
    """Return the scalar attributes of `source`. Which ones exist depends on the version."""
    values = {name: getattr(source, name) for name in dir(source) if not name.startswith("_")}
    return {
        name: value for name, value in values.items() if value is None or type(value) in (bool, int, float)
    }


def _set_attributes(target: object, values: dict[str, Any]) -> object:
    for name, value in values.items():
        setattr(target, name, value)
    return target
