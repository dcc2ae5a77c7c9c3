"""Execution of the plug-ins' vehicle commands, and their override by the driver."""

import math
from typing import Annotated

from simbridge.core.events import COMMANDS, INTERVENTION_KINDS, EventBuffer, EventKind, append_event
from simbridge.core.signals import TURN_SIGNAL_HOLD_TICKS
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Length, Record
from simbridge.monitor.plugins.state import BRAKE_COLUMN, STEERING_COLUMN, THROTTLE_COLUMN, PluginState
from simbridge.simulation.interventions import (
    OVERRIDE_PEDAL_TRAVEL,
    InterventionState,
    InterventionSystem,
    compute_steering_override_deg,
    is_braking_overridden,
    is_kickdown,
    store_driver_controls,
)
from simbridge.world.vehicle_dynamics import Chassis, Controls

_THROTTLE, _BRAKE, _STEERING = range(len(COMMANDS))
_COMMAND_COUNT = len(COMMANDS)
_FIRST_OVERRIDE_LEVEL = len(INTERVENTION_KINDS) + 1
# A continuous command resumes this long after an override ends, by when a signalled lane change is complete.
_RESUME_DELAY_TICKS = TURN_SIGNAL_HOLD_TICKS


class CommandState(Record):
    """The command of one control."""

    is_requested: bool
    resume_tick: int  # The driver's override lasts until this tick.
    intervention: InterventionState


class CommandSystem(Record):
    """The state of each of COMMANDS for one vehicle."""

    states: Annotated[Array[CommandState], Length(_COMMAND_COUNT)]


@jit_inline
def are_pedals_commanded(system: CommandSystem) -> bool:
    """Return whether a plug-in is operating the throttle or the brake."""
    return system.states[_THROTTLE].intervention.is_active or system.states[_BRAKE].intervention.is_active


@jit_inline
def update_commands(
    system: CommandSystem,
    plugin_state: PluginState,
    outputs: Array[float],
    driver_controls: Controls,
    chassis: Chassis,
    speed_mps: float,
    events: EventBuffer,
    tick: int,
) -> None:
    """Activate the requested commands that the driver is not overriding.

    Args:
        system: Updated in place.
        plugin_state: Says which commands are requested.
        outputs: The plug-ins' outputs for this run.
        driver_controls: The driver's own inputs.
        chassis: The vehicle's parameters.
        speed_mps: The vehicle's speed.
        events: Receives an `override` event at the start of each override.
        tick: The current tick.
    """
    for index in range(_COMMAND_COUNT):
        state = system.states[index]
        start = state.intervention
        if not plugin_state.is_commanding[index]:
            state.is_requested = start.is_active = False
            continue
        if not state.is_requested:
            state.is_requested, state.resume_tick = True, tick
            store_driver_controls(start, driver_controls)
        start.throttle = min(start.throttle, driver_controls.throttle)
        start.brake = min(start.brake, driver_controls.brake)
        if index == _THROTTLE:
            is_braking = driver_controls.brake - start.brake > OVERRIDE_PEDAL_TRAVEL
            is_overridden = is_braking or is_kickdown(start, driver_controls)
        elif index == _BRAKE:
            is_overridden = is_braking_overridden(start, driver_controls)
        else:
            # Neither a released wheel nor one that follows the same curve as the command overrides it.
            wheel_deg, command_deg = driver_controls.steering_wheel_deg, outputs[STEERING_COLUMN]
            opposing_deg = min(abs(wheel_deg - start.steering_wheel_deg), abs(wheel_deg - command_deg))
            is_steering = opposing_deg > compute_steering_override_deg(chassis, speed_mps)
            is_overridden = is_steering or driver_controls.turn_signal != 0
        if is_overridden:
            if tick >= state.resume_tick:
                append_event(events, tick, EventKind.OVERRIDE, _FIRST_OVERRIDE_LEVEL + index, math.nan)
            state.resume_tick = tick + _RESUME_DELAY_TICKS
        start.is_active = tick >= state.resume_tick


@jit_inline
def apply_commands(
    system: CommandSystem, outputs: Array[float], interventions: InterventionSystem, controls: Controls
) -> None:
    """Write the active commands in `outputs` into `controls`. Active `interventions` take precedence."""
    states, built_in = system.states, interventions.states
    is_braking, is_lane_keeping = built_in[0].is_active, built_in[1].is_active
    is_stopping = built_in[2].is_active
    if states[_THROTTLE].intervention.is_active and not (is_braking or is_stopping):
        controls.throttle = outputs[THROTTLE_COLUMN]
    if states[_BRAKE].intervention.is_active:
        controls.throttle, controls.brake = 0.0, max(controls.brake, outputs[BRAKE_COLUMN])
    if states[_STEERING].intervention.is_active and not (is_lane_keeping or is_stopping):
        controls.steering_wheel_deg = outputs[STEERING_COLUMN]
