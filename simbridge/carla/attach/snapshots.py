"""Find a vehicle in another client's simulation, and stream its frames."""

import logging
import math
import time
from collections.abc import Callable, Iterator

from simbridge.carla.client import CarlaClient
from simbridge.carla.client_program.protocol import ActorInfo, Commands, Snapshot
from simbridge.core.errors import BackendError
from simbridge.core.signals import TICK_S
from simbridge.world.actors import SENSOR_RANGE_M

_SEARCH_TIMEOUT_FACTOR = 6  # The other client may still be loading its town.
_POLL_INTERVAL_S = 0.25
_MIN_FRAME_INTERVAL_S = TICK_S / 4
_OBSERVED_RADIUS_M = SENSOR_RANGE_M + 30  # The range is between bumpers, and the radius between origins.


def wait_for_vehicle(client: CarlaClient, role: str, should_stop: Callable[[], bool]) -> ActorInfo:
    """Return the newest vehicle with `role`; older ones were left behind by earlier clients.

    Raises:
        BackendError: None appeared in time, or before `should_stop` returned true.
    """
    timeout_s = _SEARCH_TIMEOUT_FACTOR * client.timeout_s
    deadline_s, has_logged = time.monotonic() + timeout_s, False
    while True:
        client.refresh_world()
        client.wait_for_frame(_POLL_INTERVAL_S)
        vehicles = [actor for actor in client.list_actors() if actor.type_id.startswith("vehicle.")]
        if matches := [vehicle for vehicle in vehicles if vehicle.role == role]:
            return max(matches, key=lambda vehicle: vehicle.actor_id)
        roles = ", ".join(sorted({vehicle.role for vehicle in vehicles}))
        status = f"its vehicles' roles are: {roles}" if roles else "it has no vehicles, or no client steps it"
        if should_stop() or time.monotonic() > deadline_s:
            raise BackendError(f"{client.server_name} has no vehicle with the role '{role}'; {status}")
        if not has_logged:
            has_logged = True
            logging.getLogger("simbridge").info(f"Waiting up to {timeout_s:.0f} s for '{role}'; {status}.")
        time.sleep(_POLL_INTERVAL_S)


class SnapshotStream:
    """The frames of one vehicle, in order. Each request for a frame also carries our commands.

    Attributes:
        pending_commands: Extend them; they are sent when the next frame is requested.
        end_reason: Why the iteration ended: "stopped", "vehicle_removed" or "map_changed".
    """

    def __init__(self, client: CarlaClient, vehicle_id: int, should_stop: Callable[[], bool]) -> None:
        self._client, self._should_stop = client, should_stop
        self.pending_commands = Commands()
        self.end_reason = "stopped"
        self._control_frame = -1
        client.observe_vehicle(vehicle_id, _OBSERVED_RADIUS_M)

    def is_after_last_control(self, snapshot: Snapshot) -> bool:
        """Return whether `snapshot` was made after the last control that we sent had reached the server."""
        return not self.pending_commands.controls and snapshot.frame > self._control_frame

    def __iter__(self) -> Iterator[Snapshot]:
        """A paused simulation is waited for, as long as its server answers."""
        previous_time_s = -math.inf
        while not self._should_stop():
            commands, self.pending_commands = self.pending_commands, Commands()
            snapshot, end_reason, command_frame = self._client.poll_snapshot(commands, _POLL_INTERVAL_S)
            if commands.controls:
                self._control_frame = command_frame
            if end_reason:
                self.end_reason = end_reason
                return
            if snapshot and snapshot.time_s >= previous_time_s + _MIN_FRAME_INTERVAL_S:
                previous_time_s = snapshot.time_s
                yield snapshot
