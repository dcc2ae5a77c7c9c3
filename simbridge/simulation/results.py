"""The read-only values that the simulation returns. None refers to the simulation's own memory."""

from collections.abc import Mapping
from typing import NamedTuple

from simbridge.core.events import Event
from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.records import Int32, Record, RecordArray
from simbridge.recording.run_summary import SummaryValue

type RunSummary = Mapping[str, SummaryValue]


class RunResult(NamedTuple):
    """The outcome of one run."""

    seed: int
    summary: RunSummary  # The same keys for every scenario, with None for an undefined metric.
    events: tuple[Event, ...]


class VehicleState(NamedTuple):
    """The ego's motion. The pose is that of its bounding box's centre, in the road file's frame."""

    x_m: float
    y_m: float
    yaw_rad: float
    speed_mps: float  # Along the vehicle.
    lateral_speed_mps: float  # Across the vehicle, positive to the left.
    yaw_rate_rps: float
    accel_mps2: float
    steering_wheel_deg: float


class ControlState(NamedTuple):
    """The inputs of a vehicle."""

    steering_wheel_deg: float
    throttle: float  # From 0 to 1.
    brake: float  # From 0 to 1.
    turn_signal: int = 0  # 1 is left, and -1 is right.
    hazard_lights: bool = False


class RoadPosition(NamedTuple):
    """The ego's pose in road coordinates. Left is positive."""

    s_m: float  # Along the reference line. It keeps increasing on a closed road.
    d_m: float  # From the reference line.
    lane_offset_m: float  # From the centre of the current lane.
    road_heading_error_rad: float  # Relative to the reference line.
    heading_error_rad: float  # Relative to the lane.


class ActorPose(Record):
    """One vehicle other than the ego. While `is_present` is false, the pose and motion have no meaning."""

    is_present: bool
    is_truck: bool
    turn_signal: Int32
    x_m: float
    y_m: float
    yaw_rad: float
    s_m: float
    d_m: float
    road_heading_error_rad: float
    speed_mps: float
    accel_mps2: float
    length_m: float
    width_m: float


class StepResult(NamedTuple):
    """The state of a run after one tick. Before the first tick, `kss` and every signal are NaN."""

    tick: int  # The number of completed ticks.
    signals: Mapping[str, float]  # As sensed, in the order of SIGNAL_NAMES. NaN means not measured.
    true_signals: Mapping[str, float]  # Before sensor faults.
    kss: float  # The virtual driver's true KSS; NaN for a human driver.
    alerts: Mapping[str, int]  # The level of each active alert and intervention request, by kind.
    foreground_alert: str | None
    events: tuple[Event, ...]  # Raised during this tick.
    ego: VehicleState  # After this tick's physics, as is `ego_position`.
    ego_position: RoadPosition
    controls: ControlState  # After interventions.
    interventions: tuple[str, ...]  # The active kinds, in the order of INTERVENTION_KINDS.
    commands: tuple[str, ...]  # The controls that plug-ins are operating, in the order of COMMANDS.
    is_off_road: bool
    actors: RecordArray  # Of ActorPose, read-only. A vehicle keeps its index while it is present.

    @property
    def time_s(self) -> float:
        """The time at the end of the tick."""
        return self.tick / TICKS_PER_S

    @property
    def sample_time_s(self) -> float:
        """The time at which `signals` were sensed: the start of the tick."""
        return (self.tick - 1) / TICKS_PER_S
