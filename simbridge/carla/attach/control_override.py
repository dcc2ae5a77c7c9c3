"""Carry out the monitor's interventions on a vehicle that another client drives."""

import math
from collections.abc import Mapping

from simbridge.carla.attach.control_arbiter import ControlArbiter
from simbridge.carla.attach.signal_extraction import AttachedVehicle, Measurement
from simbridge.carla.attach.snapshots import SnapshotStream
from simbridge.carla.client_program.protocol import Commands, Snapshot, VehicleControl
from simbridge.carla.environment import get_signal_lights
from simbridge.carla.transforms import Motion, compute_velocity
from simbridge.core.events import Event
from simbridge.core.signals import TICK_S
from simbridge.simulation.intervention_controller import (
    InterventionController,
    InterventionOutput,
    VehicleMeasurement,
)
from simbridge.simulation.results import ControlState

_EMERGENCY_GRIP_FRACTION = 0.8
_SPEED_CAP_TOLERANCE_MPS = 0.3


class ControlOverride:
    """Applies interventions. Braking also caps the speed, since the other client can overwrite a control."""

    def __init__(self, vehicle: AttachedVehicle, stream: SnapshotStream) -> None:
        """Commands are added to the pending commands of `stream`."""
        self._vehicle, self._stream = vehicle, stream
        self._controller, self._arbiter = InterventionController(vehicle.chassis), ControlArbiter()
        self._driver_lights: int | None = None  # Saved while ours are shown.
        self._speed_cap_mps = math.inf
        self._tick = 0

    def apply_requests(
        self, requests: Mapping[str, int], snapshot: Snapshot, measurement: Measurement, tick: int
    ) -> list[Event]:
        """Act on one frame, and return the events in which the driver overrode an intervention.

        Args:
            requests: The monitor's `intervention_requests`.
            tick: The number of ticks that the monitor has completed.
        """
        tick_count, self._tick = tick - self._tick, tick
        vehicle, commands = self._vehicle, self._stream.pending_commands
        self._arbiter.observe_control(snapshot.control, self._stream.is_after_last_control(snapshot))
        driver, speed_mps = self._arbiter.driver_control, max(measurement.motion.speed_mps, 0.0)
        driver_controls = ControlState(
            vehicle.compute_wheel_deg(driver.steer, speed_mps), driver.throttle, driver.brake, 0, False
        )
        output = self._controller.apply_requests(
            requests, driver_controls, _create_vehicle_measurement(measurement), tick - 1, tick_count
        )

        override = None
        if output.interventions:
            steer = vehicle.compute_steer(output.controls.steering_wheel_deg, speed_mps)
            override = VehicleControl(output.controls.throttle, steer, output.controls.brake)
        if control := self._arbiter.select_control(override):
            commands.controls.append((vehicle.actor_id, control))
        if {"emergency_braking", "safe_stop"}.isdisjoint(output.interventions):
            self._add_driver_lights(commands)
            self._driver_lights, self._speed_cap_mps = None, math.inf
        else:
            self._add_speed_cap(commands, output, measurement.motion, tick_count * TICK_S)
            if self._driver_lights is None:
                self._driver_lights = snapshot.lights
            lights = self._driver_lights | get_signal_lights(True, 0, output.controls.hazard_lights)
            commands.lights.append((vehicle.actor_id, lights))
        return output.events

    def create_release_commands(self) -> Commands | None:
        """Return the commands that end the override, or None if there is no override."""
        control = self._arbiter.release_control
        if control is None:
            return None
        commands = Commands(controls=[(self._vehicle.actor_id, control)])
        self._add_driver_lights(commands)
        return commands

    def _add_driver_lights(self, commands: Commands) -> None:
        if self._driver_lights is not None:
            commands.lights.append((self._vehicle.actor_id, self._driver_lights))

    def _add_speed_cap(
        self, commands: Commands, output: InterventionOutput, motion: Motion, step_s: float
    ) -> None:
        decel_mps2 = output.safe_stop_decel_mps2
        if "emergency_braking" in output.interventions:
            # In the hold that follows the braking, the brake is released until the vehicle nearly stops.
            grip_mps2 = _EMERGENCY_GRIP_FRACTION * self._vehicle.chassis.grip_mps2
            decel_mps2 = max(decel_mps2, output.controls.brake * grip_mps2)
        self._speed_cap_mps = max(min(self._speed_cap_mps, motion.speed_mps) - decel_mps2 * step_s, 0.0)
        if motion.speed_mps > self._speed_cap_mps + _SPEED_CAP_TOLERANCE_MPS:
            velocity_mps = compute_velocity(motion.pose, self._speed_cap_mps)
            commands.velocities_mps.append((self._vehicle.actor_id, velocity_mps))


def _create_vehicle_measurement(measurement: Measurement) -> VehicleMeasurement:
    signals, motion, lane = measurement
    return VehicleMeasurement(
        speed_mps=max(motion.speed_mps, 0.0),
        lateral_speed_mps=motion.lateral_speed_mps,
        lane_offset_m=lane.offset_m if lane else 0.0,
        heading_error_rad=lane.heading_error_rad if lane else 0.0,
        curvature_per_m=lane.curvature_per_m if lane else 0.0,
        sensed_lane_offset_m=signals["lateral_offset_m"],
    )
