"""The one vehicle that has CARLA's physics."""

import math

from simbridge.carla.backend.world_session import ROLE_PREFIX, WorldSession
from simbridge.carla.client_program.protocol import Commands, StepResult, Vector, VehicleControl
from simbridge.carla.steering_geometry import SteeringGeometry
from simbridge.carla.transforms import CarlaFrame, Motion, Pose, compute_velocity
from simbridge.core.errors import BackendError
from simbridge.core.signals import TICKS_PER_S

EGO_ROLE = f"{ROLE_PREFIX}-hero"  # A large map loads its tiles only around a role that contains "hero".
SENSOR_ROLE = f"{ROLE_PREFIX}-sensor"
_SPAWN_HEIGHTS_M = (0.3, 0.6, 1.0, 2.0)
_SETTLE_TIMEOUT_S = 20  # A generated road becomes solid some time after it has loaded.
_FALL_DEPTH_M = 1.5
_REST_TOLERANCE_M, _REST_TICKS = 0.002, 10
_CRUISE_RPM_FRACTION = 0.55


class EgoVehicle:
    """The ego's actor. Its `advance_world` is the only call that ticks the server during a drive.

    Attributes:
        motion: Its state in the latest frame.
        last_step: The client's whole reply for that frame.
    """

    def __init__(self, session: WorldSession, frame: CarlaFrame, kind: str, start: Pose) -> None:
        """Spawn a vehicle of `kind`, "car" or "truck", above `start`, and tick until it rests on the road."""
        self._client, self._frame = session.client, frame
        self.blueprint_id = session.get_blueprint_ids(kind, is_ego=True)[0]
        transforms = [frame.to_transform(start.raise_by(height_m)) for height_m in _SPAWN_HEIGHTS_M]
        self.actor_id = self._client.spawn_vehicle(self.blueprint_id, EGO_ROLE, transforms)
        self.box = self._client.get_bounding_box(self.actor_id)
        self.motion = Motion(start, 0.0)
        self.last_step: StepResult
        self._ride_height_m = 0.0
        self._ride_height_m = self._settle_on_road(start)
        self._physics = self._client.get_physics(self.actor_id)  # In its spawn frame, 1.0 reports defaults.
        self.steering = SteeringGeometry.from_physics(self._physics, self.box)
        self._client.attach_collision_sensor(self.actor_id, SENSOR_ROLE)

    def advance_world(self, commands: Commands, control: VehicleControl) -> Motion:
        """Apply `commands` and the ego's `control`, tick the server once, and return the new motion."""
        commands.controls.append((self.actor_id, control))
        self.last_step = self._client.step_world(commands, self.actor_id)
        if self.last_step.actor is None:
            raise BackendError(f"the ego has been removed from {self._client.server_name}")
        self.motion = self._frame.to_motion(self.last_step.actor, self.box.center_ahead_m)
        return self.motion

    def add_teleport(self, commands: Commands, pose: Pose, speed_mps: float) -> None:
        """Extend `commands` to put the vehicle at `pose`, moving straight ahead at `speed_mps`."""
        transform = self._frame.to_transform(pose.raise_by(self._ride_height_m), self.box.center_ahead_m)
        commands.transforms.append((self.actor_id, transform))
        commands.velocities_mps.append((self.actor_id, compute_velocity(pose, speed_mps)))
        commands.angular_velocities_dps.append((self.actor_id, Vector(0.0, 0.0, 0.0)))

    def launch_at(self, start: Pose, speed_mps: float) -> VehicleControl:
        """Hold the vehicle at `start` for 1.5 s while its wheels and gearbox reach `speed_mps`.

        Without this, the speed sags after the start. Returns the control that was applied last.
        """
        automatic = VehicleControl(throttle=0.5 if speed_mps > 0 else 0.0)
        manual = automatic._replace(manual_gear_shift=True, gear=self._select_gear(speed_mps))
        for tick in range(TICKS_PER_S * 3 // 2):
            commands = Commands()
            self.add_teleport(commands, start, speed_mps)
            self.advance_world(commands, manual if tick < TICKS_PER_S else automatic)
        return automatic

    def _settle_on_road(self, start: Pose) -> float:
        """Tick until the vehicle is at rest, and return the height of its origin above the road."""
        rest_ticks, previous_height_m = 0, math.inf
        for _ in range(_SETTLE_TIMEOUT_S * TICKS_PER_S):
            commands = Commands()
            if previous_height_m < -_FALL_DEPTH_M:
                self.add_teleport(commands, start.raise_by(_SPAWN_HEIGHTS_M[0]), 0.0)
            height_m = self.advance_world(commands, VehicleControl(brake=1.0)).pose.z_m - start.z_m
            rest_ticks = rest_ticks + 1 if abs(height_m - previous_height_m) < _REST_TOLERANCE_M else 0
            if rest_ticks == _REST_TICKS:
                return height_m
            previous_height_m = height_m
        raise BackendError(
            f"the ego did not settle on the road within {_SETTLE_TIMEOUT_S} s on {self._client.server_name}"
        )

    def _select_gear(self, speed_mps: float) -> int:
        """Return the lowest gear in which the engine stays below its cruising speed at `speed_mps`."""
        physics = self._physics
        wheel_rpm = 60 * speed_mps / (math.tau * physics.wheels[0].radius_m)
        max_ratio = _CRUISE_RPM_FRACTION * physics.max_rpm / max(wheel_rpm * physics.final_ratio, 1.0)
        gear = 1 + sum(ratio > max_ratio for ratio in physics.gear_ratios)
        return max(1, min(gear, len(physics.gear_ratios)))
