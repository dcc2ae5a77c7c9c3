"""Speed control and car following. Firm braking starts only once enough looming evidence has accumulated."""

from simbridge.driver.traits import DriverTraits
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value
from simbridge.jit.random_streams import RandomStream, advance_ou_process
from simbridge.jit.records import Record
from simbridge.world.actors import Actor, compute_gap_m
from simbridge.world.idm_mobil import compute_idm_acceleration
from simbridge.world.traffic import DECISION_PERIOD_S
from simbridge.world.vehicle_dynamics import (
    Chassis,
    Controls,
    EgoState,
    compute_coasting_deceleration,
    set_pedals,
)

# The evidence accumulation model of brake onset (Markkula 2014).
_LOOMING_GATE_PER_S, BRAKING_THRESHOLD = 0.0155, 0.0888
MAX_LOOMING_EVIDENCE = 1.5 * BRAKING_THRESHOLD
_TRIM_TAU_S = 1.0
_PEDAL_RELEASE_TAU_S = 8.0


class PedalState(Record):
    """The state of the longitudinal controller, which runs once per decision period."""

    looming_evidence: float
    target_accel_mps2: float
    expected_accel_mps2: float  # The target, delayed by the vehicle's response.
    trim_mps2: float  # The vehicle's actual acceleration minus the driver's prediction.
    perceived_closing_mps: float
    gap_noise: float
    accel_noise: float  # In units of accel_noise_sd_mps2.
    accel_noise_sd_mps2: float
    rng: RandomStream


@jit_inline
def follow_leader(pedals: PedalState, traits: DriverTraits, ego_actor: Actor, leader: Actor) -> float:
    """Accumulate looming evidence in `pedals`, and return the acceleration (m/s²) for following `leader`."""
    gap_m, closing_mps = max(compute_gap_m(ego_actor, leader), 0.1), ego_actor.speed_mps - leader.speed_mps
    evidence = pedals.looming_evidence + (closing_mps / gap_m - _LOOMING_GATE_PER_S) * DECISION_PERIOD_S
    pedals.looming_evidence = clamp_value(evidence, 0.0, MAX_LOOMING_EVIDENCE)
    pedals.perceived_closing_mps += (
        (closing_mps - pedals.perceived_closing_mps) * DECISION_PERIOD_S / traits.reaction_time_s
    )
    perceived_gap_m = gap_m * (1 + 0.09 * pedals.gap_noise)
    accel_mps2 = compute_idm_acceleration(
        ego_actor, 1e3, perceived_gap_m, pedals.perceived_closing_mps, ego_actor.headway_s
    )
    if pedals.looming_evidence < BRAKING_THRESHOLD and gap_m > 4 + 0.25 * ego_actor.speed_mps:
        return max(accel_mps2, -0.8)  # At most throttle release or very light braking.
    # Above the threshold, braking follows the required deceleration plus a margin, not the desired headway.
    leader_accel_mps2 = min(leader.accel_mps2, 0.0)
    available_m = max(gap_m - 2.0 - 0.35 * max(closing_mps, 0.0), 0.1)
    required_mps2 = max(closing_mps, 0.0) ** 2 / (2 * available_m) - leader_accel_mps2
    if leader_accel_mps2 < -0.5 and 2 * available_m * -leader_accel_mps2 > leader.speed_mps * closing_mps:
        # The leader stops before the speeds are equal.
        required_mps2 = ego_actor.speed_mps**2 / (2 * available_m - leader.speed_mps**2 / leader_accel_mps2)
    if required_mps2 < 1:
        return max(accel_mps2, -1.5 - required_mps2)
    return max(min(accel_mps2, -1.15 * required_mps2), -1.0 - 1.5 * required_mps2)


@jit_inline
def update_pedals(
    pedals: PedalState,
    controls: Controls,
    traits: DriverTraits,
    chassis: Chassis,
    ego: EgoState,
    accel_mps2: float,
) -> None:
    """Set the throttle and brake in `controls` for `accel_mps2`, with noise, a jerk limit and trim."""
    pedals.gap_noise = advance_ou_process(pedals.rng, pedals.gap_noise, DECISION_PERIOD_S / 12)
    pedals.accel_noise = advance_ou_process(pedals.rng, pedals.accel_noise, DECISION_PERIOD_S / 2.5)
    pedals.expected_accel_mps2 += 0.7 * (pedals.target_accel_mps2 - pedals.expected_accel_mps2)
    is_saturated = controls.throttle >= 1 or controls.brake >= 1 or ego.speed_mps < 0.5
    if not is_saturated:
        error_mps2 = clamp_value(ego.accel_mps2 - pedals.expected_accel_mps2, -1.0, 1.0)
        trim_mps2 = pedals.trim_mps2 + error_mps2 * DECISION_PERIOD_S / _TRIM_TAU_S
        pedals.trim_mps2 = clamp_value(trim_mps2, -2.0, 2.0)

    accel_mps2 += pedals.accel_noise_sd_mps2 * pedals.accel_noise * min(ego.speed_mps / 15, 1.0)
    if ego.speed_mps < 0.5 and accel_mps2 < 0.2:
        accel_mps2 = -2.0  # Hold the brake at a standstill.
    # The jerk limit is higher in emergency braking.
    max_change_mps2 = 4.0 if accel_mps2 < -3 or pedals.target_accel_mps2 < -3 else 0.5
    change_mps2 = clamp_value(accel_mps2 - pedals.target_accel_mps2, -max_change_mps2, max_change_mps2)
    pedals.target_accel_mps2 = max(pedals.target_accel_mps2 + change_mps2, -traits.peak_braking_mps2)
    set_pedals(controls, chassis, ego.speed_mps, pedals.target_accel_mps2 - pedals.trim_mps2)


@jit_inline
def release_pedals(pedals: PedalState, controls: Controls, chassis: Chassis, ego: EgoState) -> None:
    """Decay the throttle and brake in `controls` for one decision period of a lapse."""
    controls.throttle *= 1 - DECISION_PERIOD_S / _PEDAL_RELEASE_TAU_S
    controls.brake *= 1 - DECISION_PERIOD_S / _PEDAL_RELEASE_TAU_S
    accel_mps2 = max(ego.accel_mps2, -compute_coasting_deceleration(chassis, ego.speed_mps))
    pedals.target_accel_mps2 = pedals.expected_accel_mps2 = accel_mps2
