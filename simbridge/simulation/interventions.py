"""Execution of the interventions that the monitor requests, and their override by the driver."""

import math
from typing import Annotated

from simbridge.core.events import INTERVENTION_KINDS, EventBuffer, EventKind, append_event
from simbridge.core.signals import TICK_S, Signals
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value
from simbridge.jit.records import Array, Length, Record
from simbridge.monitor.policy.arbitration import AlertState
from simbridge.world.road.corridor import Station
from simbridge.world.sensors import LanePosition
from simbridge.world.vehicle_dynamics import (
    Chassis,
    Controls,
    EgoState,
    compute_wheel_deg_per_curvature,
    set_pedals,
)

# The protocols allow 4 m/s². The margin is for backends whose brakes are stronger than the embedded model's.
_SAFE_STOP_DECELERATION_MPS2 = 2.5
_SAFE_STOP_JERK_MPS3 = 2.0
_CENTRING_FREQUENCY_RPS = 1.1
_MAX_CENTRING_MPS2 = 2.0
_STANDSTILL_SPEED_MPS = 2.0  # Below this speed, the hold after emergency braking applies the brake.
_HOLD_BRAKE = 0.4
# Override thresholds.
_KICKDOWN_THROTTLE = 0.9
OVERRIDE_PEDAL_TRAVEL = 0.15
_SWERVE_DEG = 45.0
_OVERRIDE_LATERAL_MPS2 = 1.5  # Of steering against the lane keeping.


class InterventionState(Record):
    """One intervention, and the driver's controls at its activation, from which an override is measured."""

    is_active: bool
    request_tick: int
    steering_wheel_deg: float
    throttle: float
    brake: float


class InterventionSystem(Record):
    """The state of all interventions of one vehicle."""

    states: Annotated[Array[InterventionState], Length(len(INTERVENTION_KINDS))]
    stopping_mps2: float  # The current deceleration of a safe stop.
    is_holding: bool  # Emergency braking has outlasted its request, and waits for the driver to act.


@jit_inline
def apply_interventions(
    system: InterventionSystem,
    alerts: AlertState,
    events: EventBuffer,
    controls: Controls,
    ego: EgoState,
    chassis: Chassis,
    position: LanePosition,
    station: Station,
    sensed: Signals,
    tick: int,
) -> None:
    """Apply one tick of emergency braking, lane keeping and safe stop.

    Args:
        system: Updated in place.
        alerts: The monitor's output, which includes the intervention requests.
        events: Receives an `override` event for each intervention that the driver overrides.
        controls: The driver's controls on entry, and the vehicle's controls on return.
        ego: The vehicle's state.
        chassis: The vehicle's parameters.
        position: The vehicle's true position in its lane.
        station: The road station at the vehicle.
        sensed: The sensed signals. There is no lane centring while `lateral_offset_m` is NaN.
        tick: The time stamp for `events`.
    """
    if _update_requests(system, alerts, controls):
        threshold_deg = compute_steering_override_deg(chassis, ego.speed_mps)
        _detect_overrides(
            system, events, controls, threshold_deg, math.copysign(1.0, position.offset_m), tick
        )
        _set_controls(system, controls, ego, chassis, position, station, sensed)
    else:
        system.stopping_mps2 = 0.0


@jit_inline
def is_emergency_braking_active(system: InterventionSystem) -> bool:
    """Return whether `system` is braking in an emergency, or holding the vehicle after that."""
    return system.states[0].is_active


@jit_inline
def store_driver_controls(state: InterventionState, driver_controls: Controls) -> None:
    """Store `driver_controls` in `state`, as the reference from which an override is measured."""
    state.steering_wheel_deg = driver_controls.steering_wheel_deg
    state.throttle, state.brake = driver_controls.throttle, driver_controls.brake


@jit_inline
def is_kickdown(state: InterventionState, driver_controls: Controls) -> bool:
    """Return whether `driver_controls` have reached full throttle since the activation of `state`."""
    return driver_controls.throttle > _KICKDOWN_THROTTLE > state.throttle


@jit_inline
def is_braking_overridden(state: InterventionState, driver_controls: Controls) -> bool:
    """Return whether `driver_controls` show a kickdown or a swerve since the activation of `state`."""
    steered_deg = driver_controls.steering_wheel_deg - state.steering_wheel_deg
    return is_kickdown(state, driver_controls) or abs(steered_deg) > _SWERVE_DEG


@jit_inline
def compute_steering_override_deg(chassis: Chassis, speed_mps: float) -> float:
    """Return the steering wheel movement that overrides automatic steering of `chassis` at `speed_mps`."""
    deg_per_mps2 = compute_wheel_deg_per_curvature(chassis, speed_mps) / max(speed_mps, 1.0) ** 2
    return min(_OVERRIDE_LATERAL_MPS2 * deg_per_mps2, _SWERVE_DEG)


@jit_inline
def _update_requests(system: InterventionSystem, alerts: AlertState, driver_controls: Controls) -> bool:
    """Return whether any intervention is active. Only lane keeping ends with its request."""
    is_any_active = False
    for kind in range(EventKind.EMERGENCY_BRAKING, EventKind.SAFE_STOP + 1):
        state, request = system.states[kind - EventKind.EMERGENCY_BRAKING], alerts.by_kind[kind]
        if request.level > 0 and request.since_tick != state.request_tick:
            state.is_active, state.request_tick = True, request.since_tick
            store_driver_controls(state, driver_controls)
        elif request.level == 0 and kind == EventKind.LANE_KEEPING:
            state.is_active = False
        is_any_active |= state.is_active
    braking, was_holding = system.states[0], system.is_holding
    system.is_holding = braking.is_active and alerts.by_kind[EventKind.EMERGENCY_BRAKING].level == 0
    if system.is_holding and not was_holding:  # Pressing the throttle during the braking does not count.
        braking.throttle = driver_controls.throttle
    return is_any_active


@jit_inline
def _detect_overrides(
    system: InterventionSystem,
    events: EventBuffer,
    driver_controls: Controls,
    threshold_deg: float,
    outward_sign: float,
    tick: int,
) -> None:
    throttle, brake = driver_controls.throttle, driver_controls.brake
    for index in range(len(system.states)):
        state, kind = system.states[index], EventKind.EMERGENCY_BRAKING + index
        state.throttle, state.brake = min(state.throttle, throttle), min(state.brake, brake)
        steered_deg = driver_controls.steering_wheel_deg - state.steering_wheel_deg
        pedal_travel = max(throttle - state.throttle, brake - state.brake)
        if kind == EventKind.EMERGENCY_BRAKING and system.is_holding:
            # The threat is over, so the driver takes over and overrides nothing.
            if max(pedal_travel, brake) > OVERRIDE_PEDAL_TRAVEL or abs(steered_deg) > _SWERVE_DEG:
                state.is_active = system.is_holding = False
            continue
        if kind == EventKind.EMERGENCY_BRAKING:
            is_overridden = is_braking_overridden(state, driver_controls)
        elif kind == EventKind.LANE_KEEPING:
            is_overridden = outward_sign * steered_deg > threshold_deg
        else:
            is_overridden = pedal_travel > OVERRIDE_PEDAL_TRAVEL or abs(steered_deg) > 2 * threshold_deg
        if state.is_active and is_overridden:
            state.is_active = False
            append_event(events, tick, EventKind.OVERRIDE, index + 1, math.nan)


@jit_inline
def _set_controls(
    system: InterventionSystem,
    controls: Controls,
    ego: EgoState,
    chassis: Chassis,
    position: LanePosition,
    station: Station,
    sensed: Signals,
) -> None:
    states, speed_mps = system.states, ego.speed_mps
    is_braking, is_lane_keeping, is_stopping = states[0].is_active, states[1].is_active, states[2].is_active
    if (is_lane_keeping or is_stopping) and not math.isnan(sensed.lateral_offset_m):
        # A critically damped PD controller on the lateral offset.
        drift_mps = speed_mps * position.heading_error_rad + ego.lateral_speed_mps
        correction_mps2 = (
            _CENTRING_FREQUENCY_RPS**2 * sensed.lateral_offset_m + 2 * _CENTRING_FREQUENCY_RPS * drift_mps
        )
        correction_mps2 = clamp_value(correction_mps2, -_MAX_CENTRING_MPS2, _MAX_CENTRING_MPS2)
        curvature_per_m = station.curvature_per_m - correction_mps2 / max(speed_mps, 8.0) ** 2
        controls.steering_wheel_deg = curvature_per_m * compute_wheel_deg_per_curvature(chassis, speed_mps)
    if is_stopping:
        deceleration_mps2 = system.stopping_mps2 + _SAFE_STOP_JERK_MPS3 * TICK_S
        system.stopping_mps2 = min(deceleration_mps2, _SAFE_STOP_DECELERATION_MPS2)
        set_pedals(controls, chassis, speed_mps, -system.stopping_mps2)
        controls.throttle, controls.hazard_lights = 0.0, True
    else:
        system.stopping_mps2 = 0.0
    if system.is_holding:
        controls.throttle = 0.0
        if speed_mps < _STANDSTILL_SPEED_MPS:
            controls.brake = max(controls.brake, _HOLD_BRAKE)
    elif is_braking:
        controls.throttle, controls.brake = 0.0, 1.0
