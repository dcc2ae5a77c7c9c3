"""Exclusive use of a server as the one client that ticks it."""

import functools
import logging

from simbridge.carla.client import CarlaClient
from simbridge.carla.client_program.protocol import Capabilities, MapInfo
from simbridge.core.errors import BackendError, InputError, format_suggestion
from simbridge.core.signals import TICK_S

ROLE_PREFIX = "simbridge"  # The role of each of our actors is this, a hyphen and a suffix.
_DRIVEN_ROLES = ("hero", "ego_vehicle", "ego")
_TICK_LISTEN_S = 5.0
# No walls, which can trap or flip a car: the guard rail is the simulation's.
_MESH_PARAMETERS = {"max_road_length": 500.0, "wall_height": 0.0, "enable_pedestrian_navigation": False}

log = logging.getLogger("simbridge")


class WorldSession:
    """Loads maps on the server. When `client` ends, our actors are removed and the settings are restored."""

    def __init__(self, client: CarlaClient) -> None:
        """Raises `BackendError` if the server is in use, since loading a map would end that simulation."""
        self.client = client
        self.initial_state = client.get_state()
        self._validate_server_idle()

    def _validate_server_idle(self) -> None:
        client = self.client
        # A new client sees no actor until a frame arrives, and a synchronous server may tick at any interval.
        if self.initial_state.settings["synchronous_mode"]:
            raise BackendError(
                f"{client.server_name} is in synchronous mode, so another client may be using it; join that "
                "simulation with: simbridge run --attach ROLE. If its client has ended, run: "
                f"{client.free_command}"
            )
        for actor in client.list_actors():
            if actor.type_id.startswith("vehicle.") and actor.role in _DRIVEN_ROLES:
                raise BackendError(
                    f"another client is driving '{actor.role}' on {client.server_name}; join it with: "
                    f"simbridge run --attach {actor.role}. Or close that client, and restart the server if "
                    "the vehicle remains"
                )

    @functools.cached_property
    def capabilities(self) -> Capabilities:
        """Valid once a map has been loaded."""
        return self.client.get_capabilities()

    def get_blueprint_ids(self, kind: str, is_ego: bool) -> list[str]:
        """Return the server's blueprints for a vehicle of `kind`, "car" or "truck", best first."""
        capabilities = self.capabilities
        if kind == "truck":
            blueprint_ids = capabilities.truck_blueprints
        elif is_ego:
            blueprint_ids = capabilities.ego_car_blueprints + capabilities.traffic_car_blueprints
        else:
            blueprint_ids = capabilities.traffic_car_blueprints or capabilities.ego_car_blueprints
        if not blueprint_ids:
            raise BackendError(
                f"{self.client.server_name} has none of the {kind} blueprints that simbridge uses"
            )
        return blueprint_ids

    def load_opendrive(self, opendrive: str) -> MapInfo:
        """Generate a map from `opendrive`, which `map_export` has prepared."""
        log.info("Building the road in CARLA.")
        self._enable_synchronous_mode()
        map_info = self.client.load_opendrive(opendrive, _MESH_PARAMETERS)
        if map_info.opendrive.split() != opendrive.split():  # The server ignores a failed write of the file.
            raise BackendError(
                f"{self.client.server_name} loaded a different road from the one that was sent; make its "
                "directory Content/Carla/Maps/OpenDrive writable for the user that runs it"
            )
        return map_info

    def load_town(self, town: str) -> MapInfo:
        """Load the map named `town`, in any letter case, or else its layered variant `town_Opt`."""
        names = [path.rpartition("/")[2] for path in self.client.list_maps()]
        names_by_key = {name.lower(): name for name in names}
        name = names_by_key.get(town.lower()) or names_by_key.get(f"{town.lower()}_opt")
        if name is None:
            suggestion = format_suggestion(town, names)
            raise InputError(f"road.town: {self.client.server_name} has no '{town}'; {suggestion}")
        log.info(f"Loading {name} in CARLA.")
        self._enable_synchronous_mode()
        return self.client.load_town(name)

    def _enable_synchronous_mode(self) -> None:
        """Call it before a load, so that every drive starts from the same frame."""
        self.client.restore_on_exit(self.initial_state, ROLE_PREFIX)
        self.client.apply_settings(
            synchronous_mode=True,
            fixed_delta_seconds=TICK_S,
            substepping=True,
            max_substep_delta_time=0.01,
            max_substeps=10,
        )

    def enable_rendering(self) -> None:
        """Leave no-rendering mode, in which cameras see nothing."""
        if self.initial_state.settings["no_rendering_mode"]:
            self.client.apply_settings(no_rendering_mode=False)


def release_server(client: CarlaClient) -> str:
    """Make an abandoned server run freely again, remove our actors from it, and return a summary.

    Raises:
        BackendError: Another client ticked the server while this one listened.
    """
    was_synchronous = client.get_state().settings["synchronous_mode"]
    if was_synchronous and client.wait_for_frame(min(_TICK_LISTEN_S, client.timeout_s)):
        raise BackendError(f"another client is still stepping {client.server_name}; stop that client first")
    actor_count = client.destroy_actors(ROLE_PREFIX)
    client.apply_settings(synchronous_mode=False, fixed_delta_seconds=None)
    mode = "was in" if was_synchronous else "was not in"
    return (
        f"The server {mode} synchronous mode, and runs freely. Removed {actor_count} actors of simbridge's."
    )
