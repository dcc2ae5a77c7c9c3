"""Make CARLA's vehicle respond to the wheel and pedals as the scenario's vehicle does.

CARLA's cars steer about twice as sharply as real ones at speed, and decelerate hard with the throttle closed.
With the controls passed straight through, the same driving would show steering angles and pedal positions
that the models were not trained on.
"""

import math
from typing import cast

from simbridge.carla.client_program.protocol import VehicleControl
from simbridge.carla.steering_geometry import SteeringGeometry
from simbridge.carla.transforms import Motion
from simbridge.core.signals import TICK_S
from simbridge.jit.records import create_record, to_namespace
from simbridge.simulation.results import ControlState
from simbridge.world.vehicle_dynamics import (
    Chassis,
    Controls,
    EgoState,
    compute_max_acceleration,
    compute_wheel_deg_per_curvature,
    move_ego,
)

MIN_STEERING_GAIN, MAX_STEERING_GAIN = 0.35, 1.6
_YAW_LAG_S = 0.2
_GAIN_FILTER_S = 0.6  # Long enough that an error in _YAW_LAG_S hardly biases the gain.
_GAIN_MEMORY_S = 30.0
_GAIN_PRIOR_MPS2 = 0.02
_MAX_LINEAR_ACCEL_MPS2 = 3.0
_PROPORTIONAL_GAIN_PER_S, _INTEGRAL_GAIN_PER_S2 = 2.0, 1.0
_MAX_SPEED_ERROR_MPS, _MAX_INTEGRAL_MPS2 = 1.0, 4.0
_STANDSTILL_MPS = 0.3


class SteeringGainEstimator:
    """Estimates `gain`: the fraction of the curvature predicted from its geometry that a vehicle achieves.

    Least squares on the lateral acceleration, with exponential forgetting. Skids and impacts are excluded.
    """

    def __init__(self) -> None:
        self.gain = 1.0
        self._lagged_mps2 = self._predicted_mps2 = self._measured_mps2 = 0.0
        self._variance = self._covariance = 0.0

    def add_sample(self, predicted_mps2: float, measured_mps2: float) -> None:
        """Take one tick's lateral acceleration, as predicted from `steer` and as measured."""
        self._lagged_mps2 += (predicted_mps2 - self._lagged_mps2) * (TICK_S / _YAW_LAG_S)
        if max(abs(self._lagged_mps2), abs(measured_mps2)) > _MAX_LINEAR_ACCEL_MPS2:
            return
        self._predicted_mps2 += (self._lagged_mps2 - self._predicted_mps2) * (TICK_S / _GAIN_FILTER_S)
        self._measured_mps2 += (measured_mps2 - self._measured_mps2) * (TICK_S / _GAIN_FILTER_S)
        weight = TICK_S / _GAIN_MEMORY_S
        self._variance += (self._predicted_mps2**2 - self._variance) * weight
        self._covariance += (self._predicted_mps2 * self._measured_mps2 - self._covariance) * weight
        gain = (self._covariance + _GAIN_PRIOR_MPS2**2) / (self._variance + _GAIN_PRIOR_MPS2**2)
        self.gain = min(max(gain, MIN_STEERING_GAIN), MAX_STEERING_GAIN)


class ControlAdapter:
    """Model-following control. The reference is our vehicle model, with the same controls and speed."""

    def __init__(self, chassis: Chassis, steering: SteeringGeometry, steering_wheel_deg: float) -> None:
        self._chassis, self._steering = chassis, steering
        self._reference = to_namespace(create_record(EgoState))
        self._reference.steering_wheel_deg = steering_wheel_deg
        self._gain_estimator = SteeringGainEstimator()
        self._speed_error_mps = self._integral_mps2 = 0.0

    @property
    def steering_wheel_deg(self) -> float:
        return self._reference.steering_wheel_deg

    def compute_control(self, controls: ControlState, motion: Motion, accel_mps2: float) -> VehicleControl:
        """Advance the reference by one tick, and return the control that makes CARLA's vehicle follow it.

        Args:
            controls: What the scenario's vehicle gets.
            motion: The state of CARLA's vehicle.
            accel_mps2: The acceleration that the previous control produced.
        """
        reference = self._reference
        speed_mps = reference.speed_mps = max(motion.speed_mps, 0.0)
        speed_error_mps = self._speed_error_mps + (reference.accel_mps2 - accel_mps2) * TICK_S
        self._speed_error_mps = _clamp_magnitude(speed_error_mps, _MAX_SPEED_ERROR_MPS)
        move_ego(reference, self._chassis, cast(Controls, controls))  # It has the same fields.
        throttle, brake = self._compute_pedals(controls, speed_mps)

        deg_per_curvature = compute_wheel_deg_per_curvature(self._chassis, speed_mps)
        curvature_per_m = reference.steering_wheel_deg / deg_per_curvature / self._gain_estimator.gain
        self._gain_estimator.add_sample(curvature_per_m * speed_mps**2, motion.yaw_rate_rps * speed_mps)
        return VehicleControl(throttle, self._steering.compute_steer(curvature_per_m, speed_mps), brake)

    def _compute_pedals(self, controls: ControlState, speed_mps: float) -> tuple[float, float]:
        """Return throttle and brake: the driver's pedals as feedforward, plus PI control of the speed."""
        if controls.brake >= 1 or (speed_mps < _STANDSTILL_MPS and self._reference.accel_mps2 <= 0):
            self._speed_error_mps = 0.0
            return 0.0, 1.0
        max_accel_mps2, grip_mps2 = (
            compute_max_acceleration(self._chassis, speed_mps),
            self._chassis.grip_mps2,
        )
        demand_mps2 = controls.throttle * max_accel_mps2 - controls.brake * grip_mps2
        demand_mps2 += _PROPORTIONAL_GAIN_PER_S * self._speed_error_mps + self._integral_mps2
        if (
            -grip_mps2 < demand_mps2 < max_accel_mps2 or demand_mps2 * self._speed_error_mps < 0
        ):  # Anti-windup.
            integral_mps2 = self._integral_mps2 + _INTEGRAL_GAIN_PER_S2 * self._speed_error_mps * TICK_S
            self._integral_mps2 = _clamp_magnitude(integral_mps2, _MAX_INTEGRAL_MPS2)
        return min(max(demand_mps2 / max_accel_mps2, 0.0), 1.0), min(max(-demand_mps2 / grip_mps2, 0.0), 1.0)


def _clamp_magnitude(value: float, max_magnitude: float) -> float:
    return math.copysign(min(abs(value), max_magnitude), value)
