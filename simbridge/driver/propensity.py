"""Driving propensity: its effect on headway, speed and politeness, and its shift with the traffic."""

import math

from simbridge.driver.traits import DriverTraits
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value
from simbridge.jit.random_streams import RandomStream, advance_ou_process
from simbridge.jit.records import Record
from simbridge.world.actors import Actor

_GROUP_SHIFT_TAU_S = 20.0
_SPEED_NOISE_TAU_S = 40.0


class DrivingStyle(Record):
    """A driver's current propensity and choice of speed."""

    speed_limit_mps: float
    max_cruise_speed_mps: float
    fixed_speed_mps: float  # NaN unless the scenario sets the speed.
    group_shift: float  # The propensity shift caused by the vehicle group, low-pass filtered.
    propensity: float  # From 0 (conservative) to 4 (radical), including that shift.
    aggressiveness: float  # From about -1 to 1: the propensity plus the driver's individual offset.
    speed_noise: float
    rng: RandomStream


@jit_inline
def compute_desired_speed_mps(style: DrivingStyle, traits: DriverTraits) -> float:
    """Return the free-road speed of a rested driver with this `style` and these `traits`."""
    if math.isnan(style.fixed_speed_mps):
        speed_mps = style.speed_limit_mps * (0.98 + 0.12 * style.aggressiveness)
        return min(speed_mps, style.max_cruise_speed_mps) * traits.speed_scale
    return style.fixed_speed_mps


@jit_inline
def update_driving_style(
    style: DrivingStyle, ego_actor: Actor, traits: DriverTraits, vehicle_group: float, motor_kss: float
) -> None:
    """Advance `style` by one second.

    Args:
        style: Updated in place.
        ego_actor: Receives the resulting IDM and MOBIL parameters.
        traits: The driver's traits.
        vehicle_group: An index into `VEHICLE_GROUPS`, or NaN if the group is undefined.
        motor_kss: The effective KSS for vehicle control.
    """
    if not math.isnan(vehicle_group):
        style.group_shift += (traits.group_shift[int(vehicle_group)] - style.group_shift) / _GROUP_SHIFT_TAU_S
    propensity = traits.propensity + style.group_shift
    aggressiveness = clamp_value(0.5 * (propensity + traits.propensity_offset) - 1, -1.3, 1.3)
    style.propensity, style.aggressiveness = clamp_value(propensity, 0.0, 4.0), aggressiveness
    style.speed_noise = advance_ou_process(style.rng, style.speed_noise, 1 / _SPEED_NOISE_TAU_S)
    ego_actor.headway_s = (
        1.24 * traits.headway_scale * math.exp(-0.68 * aggressiveness - 0.08 * aggressiveness**2)
    )
    ego_actor.max_accel_mps2 = 1.4 + 0.6 * aggressiveness
    ego_actor.politeness = clamp_value(0.5 - 0.5 * aggressiveness, 0.0, 1.0)
    ego_actor.target_speed_mps = compute_desired_speed_mps(style, traits)
    if math.isnan(style.fixed_speed_mps):  # Sleepiness lowers the speed and raises its variability.
        impairment = clamp_value((motor_kss - 5) / 4, 0.0, 1.2)
        ego_actor.target_speed_mps *= 1 - 0.07 * impairment + (0.02 + 0.02 * impairment) * style.speed_noise


@jit_inline
def compute_pedal_noise_sd_mps2(style: DrivingStyle, traits: DriverTraits) -> float:
    """Return the SD of the acceleration noise, which is small if `style` has a fixed speed to hold."""
    if math.isnan(style.fixed_speed_mps):
        return 0.24 * traits.pedal_noise_scale * math.exp(0.5 * style.aggressiveness)
    return 0.03
