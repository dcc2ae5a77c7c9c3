"""The interface of an external backend, which provides only the ego's physics and the rendering.

The road, traffic, sensing, driver and monitor are the simulation's, so a scenario means the same on every
backend. A backend returns values; the simulation turns them into events and decides when a run ends.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from simbridge.jit.records import RecordArray
from simbridge.scenario.schema import Scenario
from simbridge.simulation.results import ControlState, RoadPosition, VehicleState
from simbridge.world.road.corridor import Corridor


class BackendInput(NamedTuple):
    """The state from which a backend computes one tick of physics."""

    time_s: float  # At the end of that tick; 0 in `start_run`.
    controls: ControlState  # After interventions.
    ego: VehicleState  # The backend's previous output, or the initial state.
    ego_position: RoadPosition
    actors: RecordArray  # Of ActorPose, read-only: every other vehicle's slot, present or not.
    guard_rail_state: VehicleState | None  # If the ego has crossed the guard rail, the state to move it to.


class Contact(NamedTuple):
    """A new impact of the ego with scenery. Collisions between vehicles are detected by the simulation."""

    impact_speed_mps: float


class BackendOutput(NamedTuple):
    """The result of one tick of physics."""

    ego: VehicleState
    contacts: tuple[Contact, ...] = ()  # Each becomes a `collision` event.
    reset_cause: str | None = None  # The reason, if the backend moved the ego back into its lane.


class BackendInfo(NamedTuple):
    """The backend's description in run.json."""

    name: str
    details: Mapping[str, str]


class Backend(Protocol):
    """An external backend. The embedded backend has no object: it is the PHYSICS phase of the tick."""

    def load_road(self, scenario: Scenario) -> Corridor:
        """Connect to the simulator, load the road of `scenario`, and return it."""

    def start_run(self, state: BackendInput) -> BackendInfo:
        """Spawn the vehicles in the initial `state`."""

    def advance_tick(self, state: BackendInput) -> BackendOutput:
        """Move the ego for one tick under `state.controls`. It is not called for a run's final tick."""

    def close(self) -> None:
        """Restore the simulator's original state. It is called once, even if another method failed."""
