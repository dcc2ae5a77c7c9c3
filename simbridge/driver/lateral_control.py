"""Intermittent steering control (Markkula 2018) from a noisy perception of the lane position.

Weaving has four causes: perception error, a deadband on small corrections, motor noise, and the interval
between observations. All four increase with sleepiness.
"""

import math

from simbridge.core.signals import TICK_S
from simbridge.driver.traits import DriverTraits
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value, compute_smoothstep
from simbridge.jit.random_streams import RandomStream, advance_ou_process, sample_normal, sample_uniform
from simbridge.jit.records import Record
from simbridge.world.vehicle_dynamics import (
    Chassis,
    EgoState,
    compute_wheel_deg_per_curvature,
    compute_yaw_lag_s,
)

# The natural frequency (rad/s) and damping ratio of the position control loop.
_NORMAL_FREQUENCY_RPS, _URGENT_FREQUENCY_RPS = 0.62, 1.25
_NORMAL_DAMPING, _STARTLED_DAMPING = 0.8, 0.55
_POSITION_NOISE_TAU_S = 5.0
_MOTOR_DELAY_S = 0.38
_TRIM_TAU_S = 1.3
_MIN_GAIN_SPEED_MPS = 6.0  # Below this speed, errors are corrected over a distance instead of a time.
_LAPSE_DRIFT_SD_MPS3 = 0.035


class PathError(Record):
    """The vehicle's deviation from the driver's intended path."""

    offset_m: float
    lateral_speed_mps: float
    curvature_per_m: float  # Of the path at the preview point.
    margin_m: float  # The offset at which a tyre touches a lane marking.


class SteeringState(Record):
    """The steering adjustment in progress, and the controller's sleepiness-dependent parameters."""

    wheel_deg: float
    start_deg: float
    target_deg: float
    progress: float  # From start_deg (0) to target_deg (1).
    progress_per_tick: float
    next_observation_s: float
    startled_until_s: float
    lagged_wheel_deg: float  # The wheel angle, delayed by the vehicle's yaw lag.
    trim_deg: float  # The vehicle's actual turning minus the driver's prediction, as a wheel angle.
    position_noise: float  # The perception error, in units of position_noise_sd_m.
    position_noise_sd_m: float
    deadband_mps2: float
    motor_noise_sd_mps2: float
    observation_interval_s: float
    lapse_drift_mps3: float
    rng: RandomStream


@jit_inline
def update_steering_parameters(steering: SteeringState, traits: DriverTraits, motor_kss: float) -> None:
    """Set the controller's parameters for `motor_kss`, and advance its perception error by one second."""
    impairment = math.exp(0.33 * (motor_kss - 8))
    steering.position_noise_sd_m = traits.position_error_scale * (0.205 + 0.225 * impairment)
    steering.deadband_mps2 = traits.deadband_scale * (0.025 + 0.09 * impairment)
    steering.motor_noise_sd_mps2 = traits.motor_noise_scale * (0.04 + 0.03 * impairment)
    steering.observation_interval_s = math.sqrt(traits.deadband_scale) * (0.36 + 0.22 * impairment)
    steering.position_noise = advance_ou_process(
        steering.rng, steering.position_noise, 1 / _POSITION_NOISE_TAU_S
    )


@jit_inline
def compute_preview_time_s(chassis: Chassis, speed_mps: float) -> float:
    """Return the driver's motor delay plus the yaw lag of `chassis` at `speed_mps`."""
    return _MOTOR_DELAY_S + compute_yaw_lag_s(chassis, speed_mps)


@jit_inline
def update_steering_trim(
    steering: SteeringState, ego: EgoState, chassis: Chassis, deg_per_curvature: float
) -> None:
    """Adapt the trim to the yaw response of `ego`, so that the driver can steer a vehicle with another gain.

    `deg_per_curvature` is the steady-state steering gain that the driver expects of `chassis`.
    """
    yaw_lag_s = compute_yaw_lag_s(chassis, ego.speed_mps)
    steering.lagged_wheel_deg += (ego.steering_wheel_deg - steering.lagged_wheel_deg) * TICK_S / yaw_lag_s
    if ego.speed_mps > 3:
        equivalent_wheel_deg = ego.yaw_rate_rps / ego.speed_mps * deg_per_curvature
        prediction_error_deg = equivalent_wheel_deg - steering.lagged_wheel_deg - steering.trim_deg
        steering.trim_deg += prediction_error_deg * (TICK_S / _TRIM_TAU_S)


@jit_inline
def start_steering_adjustment(
    steering: SteeringState, error: PathError, chassis: Chassis, speed_mps: float, time_s: float
) -> None:
    """Start an adjustment for `error` unless it is within the deadband, and schedule the next observation."""
    rng, noise_sd_m = steering.rng, steering.position_noise_sd_m
    # Near a lane marking, the perception error shrinks and the gain rises.
    proximity = abs(error.offset_m + 0.8 * error.lateral_speed_mps) / (
        error.margin_m + 1.5 * noise_sd_m - 0.35
    )
    urgency = compute_smoothstep(2.2 * proximity - 1.1)
    is_startled = time_s < steering.startled_until_s
    if is_startled:
        frequency_rps, damping = _URGENT_FREQUENCY_RPS, _STARTLED_DAMPING
    else:
        frequency_rps = (
            _NORMAL_FREQUENCY_RPS + (_URGENT_FREQUENCY_RPS - _NORMAL_FREQUENCY_RPS) * 0.6 * urgency
        )
        damping = _NORMAL_DAMPING
    perceived_offset_m = error.offset_m + noise_sd_m * steering.position_noise * (1 - urgency)
    correction_mps2 = frequency_rps**2 * clamp_value(perceived_offset_m, -2.0, 2.0)
    correction_mps2 += 2 * damping * frequency_rps * error.lateral_speed_mps

    deg_per_curvature = compute_wheel_deg_per_curvature(chassis, speed_mps)
    deg_per_mps2 = deg_per_curvature / max(speed_mps, _MIN_GAIN_SPEED_MPS) ** 2
    feedback_deg = clamp_value(correction_mps2, -4.0, 4.0) * deg_per_mps2
    desired_deg = error.curvature_per_m * deg_per_curvature - feedback_deg
    change_deg = desired_deg - steering.trim_deg - steering.target_deg
    is_urgent = is_startled or urgency > 0.5 or abs(change_deg) > 0.6 * deg_per_mps2
    if abs(change_deg) > steering.deadband_mps2 * deg_per_mps2:
        noise_deg = steering.motor_noise_sd_mps2 * min(deg_per_mps2, 20.0) * sample_normal(rng)
        change_deg *= (1.3 if is_startled else 1.0) + 0.12 * sample_normal(rng)
        steering.start_deg = steering.wheel_deg
        steering.target_deg = steering.target_deg + change_deg + noise_deg
        steering.progress, steering.progress_per_tick = 0.0, TICK_S / (0.25 if is_urgent else 0.35)
    interval_s = 0.27 if is_urgent else steering.observation_interval_s * (0.7 + 0.8 * sample_uniform(rng))
    steering.next_observation_s = time_s + interval_s
    steering.lapse_drift_mps3 = _LAPSE_DRIFT_SD_MPS3 * sample_normal(rng)


@jit_inline
def cancel_path_error(error: PathError, steering: SteeringState) -> None:
    """Set `error` so that the next adjustment of `steering` only follows the last observed curvature."""
    error.offset_m, error.lateral_speed_mps = -steering.position_noise_sd_m * steering.position_noise, 0.0


@jit_inline
def apply_lapse_drift(steering: SteeringState, speed_mps: float, deg_per_curvature: float) -> None:
    """Drift the target angle of `steering` for one tick of a lapse, once the last adjustment has finished."""
    if steering.progress >= 1:
        steering.target_deg += (
            steering.lapse_drift_mps3 * TICK_S * deg_per_curvature / max(speed_mps, 20.0) ** 2
        )
        steering.lapse_drift_mps3 *= 1 - TICK_S / 4


@jit_inline
def advance_steering_wheel(steering: SteeringState) -> float:
    """Advance the adjustment in `steering` by one tick, and return the wheel angle in degrees."""
    steering.progress += steering.progress_per_tick
    fraction = compute_smoothstep(steering.progress)
    steering.wheel_deg = steering.start_deg + (steering.target_deg - steering.start_deg) * fraction
    return steering.wheel_deg
