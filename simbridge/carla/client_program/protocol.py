"""The values that simbridge and the client program exchange.

Each message is one line of JSON. A request is `[name, arguments, cleanup]` and its reply is
`[error_message, result]`. A `cleanup` that is not null replaces the list of `[name, arguments]` requests
that the program executes when it exits. The program starts by sending a reply, whose result is the version
of the `carla` package.

Named tuples travel as arrays, so the program unpacks those that it receives by position. Coordinates are in
CARLA's left-handed frame: y and yaw are positive to the right, and yaw is not wrapped.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

CLEANUP_FAILED_STATUS = 75  # The program's exit status when the server did not accept the cleanup.
TIMEOUT_TEXT = "time-out"  # CARLA raises RuntimeError for every failure; only this text marks a timeout.


class Vector(NamedTuple):
    x: float
    y: float
    z: float


class Transform(NamedTuple):
    """The position and orientation of an actor's origin, which for a vehicle is at ground level."""

    x_m: float = 0.0
    y_m: float = 0.0
    z_m: float = 0.0
    pitch_deg: float = 0.0
    yaw_deg: float = 0.0


class BoundingBox(NamedTuple):
    """A vehicle's size. 0.9.16 reports all zeros while the vehicle is dormant on a large map."""

    length_m: float
    width_m: float
    height_m: float
    center_ahead_m: float  # From the actor's origin to the centre of the box.


class VehicleControl(NamedTuple):
    """The fields of `carla.VehicleControl`. `steer` is a fraction of the lock, positive to the right."""

    throttle: float = 0.0
    steer: float = 0.0
    brake: float = 0.0
    hand_brake: bool = False
    reverse: bool = False
    manual_gear_shift: bool = False
    gear: int = 0


class DebugLine(NamedTuple):
    begin: Vector
    end: Vector
    thickness_m: float
    rgb: tuple[int, int, int]
    lifetime_s: float


class DebugText(NamedTuple):
    position: Vector
    text: str
    rgb: tuple[int, int, int]
    lifetime_s: float


@dataclass
class Commands:
    """The changes to make before the next frame. Each pair starts with an actor id."""

    transforms: list[tuple[int, Transform]] = field(default_factory=list)
    velocities_mps: list[tuple[int, Vector]] = field(default_factory=list)
    angular_velocities_dps: list[tuple[int, Vector]] = field(default_factory=list)
    controls: list[tuple[int, VehicleControl]] = field(default_factory=list)
    lights: list[tuple[int, int]] = field(default_factory=list)  # Flags of `carla.VehicleLightState`.
    lines: list[DebugLine] = field(default_factory=list)
    texts: list[DebugText] = field(default_factory=list)


class Versions(NamedTuple):
    client: str
    server: str


class ServerState(NamedTuple):
    """The attributes of `carla.WorldSettings` and `carla.WeatherParameters`, by name."""

    settings: dict[str, bool | int | float | None]
    weather: dict[str, float]


class MapInfo(NamedTuple):
    name: str
    opendrive: str


class Capabilities(NamedTuple):
    """The server's features. Each list holds blueprint ids, best first, and may be empty."""

    ego_car_blueprints: list[str]
    traffic_car_blueprints: list[str]
    truck_blueprints: list[str]
    renders_road_marks: bool  # Whether a generated road shows its `roadMark` records.


class ActorInfo(NamedTuple):
    actor_id: int
    type_id: str
    role: str


class ActorState(NamedTuple):
    actor_id: int
    transform: Transform
    velocity_mps: Vector
    yaw_rate_dps: float


class Wheel(NamedTuple):
    max_steer_deg: float
    radius_m: float
    position_m: Vector  # In the world. CARLA 1.0 may report zeros.


class VehiclePhysics(NamedTuple):
    wheels: list[Wheel]
    steering_curve: list[tuple[float, float]]  # Speed in m/s, and the fraction of the lock available there.
    gear_ratios: list[float]
    final_ratio: float
    max_rpm: float


class StepResult(NamedTuple):
    frame: int
    step_s: float
    actor: ActorState | None  # None once the actor has been destroyed.
    contact_type_ids: list[str]  # What the collision sensors have reported since the previous step.
    server_wait_s: float  # The time spent waiting for the frame and its camera images.


class Snapshot(NamedTuple):
    """One frame of a simulation that another client steps."""

    frame: int
    time_s: float
    step_s: float
    vehicle: ActorState
    control: VehicleControl
    lights: int
    nearby_vehicles: list[ActorState]


class PollResult(NamedTuple):
    snapshot: Snapshot | None  # None if no frame arrived in time, or if the observation has ended.
    end_reason: str | None  # "vehicle_removed" or "map_changed".
    command_frame: int  # The server's latest frame when the request's commands had been applied.


class LaneSamples(NamedTuple):
    """One driving lane of one lane section."""

    road_id: int
    section_id: int
    lane_id: int
    is_junction: bool
    keeps_left: bool
    successors: list[int]  # Indices into the list of all lanes.
    # x_m, y_m, z_m, yaw_deg and width_m of points on the centre line, in driving order.
    points: list[tuple[float, float, float, float, float]]
