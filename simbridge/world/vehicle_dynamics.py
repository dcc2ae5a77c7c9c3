"""The embedded backend's ego dynamics: a single-track (bicycle) model with saturating tyres."""

import math
from types import SimpleNamespace
from typing import cast

from simbridge.core.signals import TICK_S
from simbridge.core.units import KPH_PER_MPS
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value
from simbridge.jit.records import Record

_STEERING_TIME_CONSTANT_S = 0.06
_PEDAL_TIME_CONSTANT_S = 0.15
_MAX_ROAD_WHEEL_ANGLE_RAD = 0.6
_ROLLING_RESISTANCE_MPS2 = 0.12
_ENGINE_BRAKING_MPS2 = 0.25


class Chassis(Record):
    """The physical parameters of a vehicle type."""

    length_m: float
    width_m: float
    mass_kg: float
    yaw_inertia_kgm2: float
    front_axle_m: float  # From the centre of mass, which is assumed to be the centre of the bounding box.
    rear_axle_m: float
    front_stiffness_n: float  # Cornering stiffness of the axle, per radian of slip angle.
    rear_stiffness_n: float
    steering_ratio: float
    power_w: float
    traction_mps2: float  # The maximum forward acceleration.
    grip_mps2: float  # The friction limit for braking and cornering.
    drag_kg_per_m: float
    top_cruise_mps: float  # The highest target speed that a simulated driver selects.


CHASSIS_PARAMETERS = {
    "car": {
        "length_m": 4.6,
        "width_m": 1.8,
        "mass_kg": 1500,
        "yaw_inertia_kgm2": 2600,
        "front_axle_m": 1.2,
        "rear_axle_m": 1.6,
        "front_stiffness_n": 110_000,
        "rear_stiffness_n": 130_000,
        "steering_ratio": 15.5,
        "power_w": 100_000,
        "traction_mps2": 4.0,
        "grip_mps2": 9.0,
        "drag_kg_per_m": 0.4,
        "top_cruise_mps": 150 / KPH_PER_MPS,
    },
    "truck": {
        "length_m": 9.0,
        "width_m": 2.25,  # As in Daza's study.
        "mass_kg": 12_000,
        "yaw_inertia_kgm2": 62_000,
        "front_axle_m": 2.6,
        "rear_axle_m": 2.2,
        "front_stiffness_n": 330_000,
        "rear_stiffness_n": 560_000,
        "steering_ratio": 20,
        "power_w": 340_000,
        "traction_mps2": 1.8,
        "grip_mps2": 6.5,
        "drag_kg_per_m": 2.8,
        "top_cruise_mps": 90 / KPH_PER_MPS,
    },
}


def get_chassis(kind: str) -> Chassis:
    """Return the `Chassis` fields of `kind` ("car" or "truck") as a namespace, for calls from Python."""
    return cast(Chassis, SimpleNamespace(**CHASSIS_PARAMETERS[kind]))


class Controls(Record):
    """Vehicle inputs. Pedals range from 0 to 1; steering and `turn_signal` are positive to the left."""

    steering_wheel_deg: float
    throttle: float
    brake: float
    turn_signal: int
    hazard_lights: bool


class EgoState(Record):
    """The ego's state from a backend. The pose is its bounding box's centre, in the OpenDRIVE frame."""

    x_m: float
    y_m: float
    yaw_rad: float
    speed_mps: float  # Longitudinal, in the vehicle frame.
    lateral_speed_mps: float  # To the left, in the vehicle frame.
    yaw_rate_rps: float
    accel_mps2: float
    steering_wheel_deg: float


@jit_inline
def compute_max_acceleration(chassis: Chassis, speed_mps: float) -> float:
    """Return the full-throttle acceleration of `chassis` at `speed_mps`, before resistances, in m/s²."""
    return min(chassis.traction_mps2, chassis.power_w / (chassis.mass_kg * max(speed_mps, 1.0)))


@jit_inline
def compute_coasting_deceleration(chassis: Chassis, speed_mps: float) -> float:
    """Return the deceleration of `chassis` at `speed_mps` with both pedals released, in m/s²."""
    drag_mps2 = chassis.drag_kg_per_m * speed_mps**2 / chassis.mass_kg
    return _ROLLING_RESISTANCE_MPS2 + _ENGINE_BRAKING_MPS2 + drag_mps2


@jit_inline
def set_pedals(controls: Controls, chassis: Chassis, speed_mps: float, accel_mps2: float) -> None:
    """Set the pedals in `controls` so that `move_ego` gives `chassis` `accel_mps2` at `speed_mps`."""
    demand_mps2 = accel_mps2 + compute_coasting_deceleration(chassis, speed_mps)
    throttle_range_mps2 = compute_max_acceleration(chassis, speed_mps) + _ENGINE_BRAKING_MPS2
    controls.throttle = clamp_value(demand_mps2 / throttle_range_mps2, 0.0, 1.0)
    controls.brake = clamp_value(-demand_mps2 / chassis.grip_mps2, 0.0, 1.0)


@jit_inline
def compute_wheel_deg_per_curvature(chassis: Chassis, speed_mps: float) -> float:
    """Return the steady-state steering wheel angle per unit of path curvature at `speed_mps`, in deg·m."""
    wheelbase_m = chassis.front_axle_m + chassis.rear_axle_m
    compliance_difference = (
        chassis.rear_axle_m / chassis.front_stiffness_n - chassis.front_axle_m / chassis.rear_stiffness_n
    )
    understeer_m = chassis.mass_kg * compliance_difference / wheelbase_m * speed_mps**2
    return math.degrees(chassis.steering_ratio * (wheelbase_m + understeer_m))


@jit_inline
def compute_yaw_lag_s(chassis: Chassis, speed_mps: float) -> float:
    """Return the approximate lag from a steering input to the turn of `chassis` at `speed_mps`."""
    return 0.04 + 0.88 * chassis.mass_kg * speed_mps / (chassis.front_stiffness_n + chassis.rear_stiffness_n)


@jit_inline
def move_ego(ego: EgoState, chassis: Chassis, controls: Controls) -> None:
    """Advance `ego` by one tick under `controls`, with first-order lags on the steering and the pedals."""
    max_wheel_deg = math.degrees(_MAX_ROAD_WHEEL_ANGLE_RAD) * chassis.steering_ratio
    error_deg = clamp_value(controls.steering_wheel_deg, -max_wheel_deg, max_wheel_deg)
    error_deg -= ego.steering_wheel_deg
    ego.steering_wheel_deg += error_deg * (TICK_S / _STEERING_TIME_CONSTANT_S)

    throttle_range_mps2 = compute_max_acceleration(chassis, ego.speed_mps) + _ENGINE_BRAKING_MPS2
    demand_mps2 = controls.throttle * throttle_range_mps2
    demand_mps2 -= compute_coasting_deceleration(chassis, ego.speed_mps) + controls.brake * chassis.grip_mps2
    demand_mps2 = max(demand_mps2, -chassis.grip_mps2)
    ego.accel_mps2 += (demand_mps2 - ego.accel_mps2) * (TICK_S / _PEDAL_TIME_CONSTANT_S)
    ego.accel_mps2 = max(ego.accel_mps2, -ego.speed_mps / TICK_S)  # Braking and drag stop at zero speed.
    ego.speed_mps = max(ego.speed_mps + ego.accel_mps2 * TICK_S, 0.0)
    _integrate_lateral_dynamics(ego, chassis)

    ego.yaw_rad += ego.yaw_rate_rps * TICK_S
    midpoint_yaw_rad = ego.yaw_rad - 0.5 * ego.yaw_rate_rps * TICK_S
    cos_yaw, sin_yaw = math.cos(midpoint_yaw_rad), math.sin(midpoint_yaw_rad)
    ego.x_m += (ego.speed_mps * cos_yaw - ego.lateral_speed_mps * sin_yaw) * TICK_S
    ego.y_m += (ego.speed_mps * sin_yaw + ego.lateral_speed_mps * cos_yaw) * TICK_S


@jit_inline
def _integrate_lateral_dynamics(ego: EgoState, chassis: Chassis) -> None:
    """Advance the lateral speed and yaw rate by an implicit Euler step.

    Both equations are multiplied by the speed, so that they stay regular at a standstill.
    """
    speed_mps, front_m, rear_m = ego.speed_mps, chassis.front_axle_m, chassis.rear_axle_m
    wheel_rad = math.radians(ego.steering_wheel_deg) / chassis.steering_ratio
    grip_scale = chassis.mass_kg * chassis.grip_mps2 / (front_m + rear_m) * max(speed_mps, 1.0)
    front_slip_mps = ego.lateral_speed_mps + front_m * ego.yaw_rate_rps - speed_mps * wheel_rad
    rear_slip_mps = ego.lateral_speed_mps - rear_m * ego.yaw_rate_rps
    front_n = _compute_secant_stiffness(chassis.front_stiffness_n, front_slip_mps / (grip_scale * rear_m))
    rear_n = _compute_secant_stiffness(chassis.rear_stiffness_n, rear_slip_mps / (1.1 * grip_scale * front_m))

    # Solve [[a11, a12], [a21, a22]] @ (lateral speed, yaw rate) = (b1, b2) by Cramer's rule.
    mass_term = chassis.mass_kg * speed_mps / TICK_S
    inertia_term = chassis.yaw_inertia_kgm2 * speed_mps / TICK_S
    a11 = mass_term + front_n + rear_n
    a21 = front_m * front_n - rear_m * rear_n
    a12 = a21 + chassis.mass_kg * speed_mps**2
    a22 = inertia_term + front_m**2 * front_n + rear_m**2 * rear_n
    b1 = mass_term * ego.lateral_speed_mps + front_n * speed_mps * wheel_rad
    b2 = inertia_term * ego.yaw_rate_rps + front_m * front_n * speed_mps * wheel_rad
    inverse_determinant = 1 / (a11 * a22 - a12 * a21)
    ego.lateral_speed_mps = (b1 * a22 - a12 * b2) * inverse_determinant
    ego.yaw_rate_rps = (a11 * b2 - a21 * b1) * inverse_determinant


@jit_inline
def _compute_secant_stiffness(stiffness_n: float, slip_per_max_force: float) -> float:
    """Return the secant cornering stiffness of an axle whose lateral force saturates at its grip limit."""
    return stiffness_n / math.sqrt(1 + (stiffness_n * slip_per_max_force) ** 2)
