"""The state of one run, excluding its actors, script actions, faults and monitor."""

from enum import IntEnum, auto

from simbridge.core.events import EventBuffer
from simbridge.core.signals import Signals
from simbridge.driver.driver_model import VirtualDriver
from simbridge.jit.records import Record
from simbridge.simulation.commands import CommandSystem
from simbridge.simulation.interventions import InterventionSystem
from simbridge.simulation.online_metrics import OnlineMetrics
from simbridge.world.ground_truth_events import GroundTruthState
from simbridge.world.road.corridor import Route
from simbridge.world.sensors import LanePosition
from simbridge.world.traffic import TrafficState
from simbridge.world.vehicle_dynamics import Chassis, Controls, EgoState


class RunEnding(IntEnum):
    """The reason why a run ended."""

    RUNNING = 0  # The value of a zeroed RunState.
    DURATION = auto()
    COLLISION = auto()
    LEFT_ROAD = auto()
    ROAD_END = auto()
    SCRIPT = auto()

    @property
    def label(self) -> str:
        """The value of `ended_by` in a run's summary."""
        return self.name.lower()


class RunState(Record):
    """One element of a batch's `runs` array."""

    tick: int
    last_tick: int
    ending: int  # A RunEnding, set during the final tick.
    has_ended: bool  # Set when the final tick is complete.
    ends_on_collision: bool
    ends_off_road: bool
    muted: bool
    has_virtual_driver: bool
    route: Route
    chassis: Chassis
    ego: EgoState
    lane_position: LanePosition
    driver_controls: Controls  # Before interventions.
    controls: Controls  # After interventions, as applied to the vehicle.
    truth: Signals  # Before sensor faults.
    sensed: Signals
    traffic: TrafficState
    ground_truth: GroundTruthState
    interventions: InterventionSystem
    commands: CommandSystem
    metrics: OnlineMetrics
    driver: VirtualDriver
    events: EventBuffer
