"""The plug-ins' outputs in compiled code, and their merge with the built-in monitor's."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from simbridge.core.events import COMMANDS, MONITOR_KIND_COUNT, MONITOR_KINDS, EventKind, append_event
from simbridge.jit.compiler import jit_inline, jit_kernel
from simbridge.jit.records import Array, Length, Record
from simbridge.monitor.monitor_step import MonitorState
from simbridge.monitor.policy.arbitration import (
    AlertState,
    arbitrate_alerts,
    mark_outranked_events,
    raise_alert,
)
from simbridge.monitor.policy.driver_alerts import are_eyes_lost

ESTIMATES = ("p_drowsy", "propensity")
# The columns of a run's row of outputs. An alert's column is its event kind.
OUTPUT_NAMES = (*MONITOR_KINDS, *ESTIMATES, *COMMANDS, *(f"{kind}_value" for kind in MONITOR_KINDS))
_P_DROWSY_COLUMN, _PROPENSITY_COLUMN = map(OUTPUT_NAMES.index, ESTIMATES)
THROTTLE_COLUMN, BRAKE_COLUMN, STEERING_COLUMN = map(OUTPUT_NAMES.index, COMMANDS)
_FIRST_VALUE_COLUMN = STEERING_COLUMN + 1
_COMMAND_COUNT = len(COMMANDS)
NOT_REPLACED = -1.0  # In the column of an alert or an estimate that no plug-in returns.


class PluginState(Record):
    """The merged output of one run's monitor and plug-ins."""

    is_commanding: Annotated[Array[int], Length(_COMMAND_COUNT)]  # 0 or 1, for each of COMMANDS.
    # A remote monitor can do these two steps of the merge itself, and write the result into `alerts`.
    has_reported_onsets: bool
    has_reported_foreground: bool
    alerts: AlertState


@jit_inline
def apply_plugin_estimates(monitor: MonitorState, outputs: Array[float]) -> None:
    """Replace the estimates in `monitor` with those in `outputs`. Call it before `step_monitor`."""
    if outputs[_P_DROWSY_COLUMN] != NOT_REPLACED:
        monitor.p_drowsy = outputs[_P_DROWSY_COLUMN]
    if outputs[_PROPENSITY_COLUMN] != NOT_REPLACED:
        monitor.propensity = outputs[_PROPENSITY_COLUMN]


@jit_inline
def merge_plugin_outputs(state: PluginState, monitor: MonitorState, outputs: Array[float]) -> None:
    """Update `state` for the tick that `monitor` has just processed, with the plug-ins' latest `outputs`.

    The built-in policy keeps its own alert state, so that a plug-in can read the level that it replaces.
    """
    alerts, built_in = state.alerts, monitor.alerts
    alerts.tick = built_in.tick
    first_new_event_index = alerts.events.count
    _move_built_in_events(alerts, built_in, outputs)
    for kind in range(MONITOR_KIND_COUNT):
        alert = alerts.by_kind[kind]
        if outputs[kind] == NOT_REPLACED:
            alert.level = built_in.by_kind[kind].level
            alert.is_unconfirmed = built_in.by_kind[kind].is_unconfirmed
        elif outputs[kind] != alert.level and alert.enabled:
            level = int(outputs[kind])
            # Only drowsiness has ordered levels. Those of other kinds name a side, a sensor or a cause.
            is_onset = level > (alert.level if kind == EventKind.DROWSINESS else 0)
            if is_onset and not state.has_reported_onsets:
                raise_alert(alerts, kind, level, outputs[_FIRST_VALUE_COLUMN + kind])
            alert.level = level
    if state.has_reported_foreground:
        mark_outranked_events(alerts, first_new_event_index)
    else:
        arbitrate_alerts(alerts, are_eyes_lost(monitor.sensor_loss), first_new_event_index)
    for index in range(_COMMAND_COUNT):
        column = THROTTLE_COLUMN + index
        # A brake command adds to the driver's braking, so 0 has no effect.
        is_commanding = outputs[column] > 0 if column == BRAKE_COLUMN else not math.isnan(outputs[column])
        if is_commanding and not state.is_commanding[index]:
            append_event(alerts.events, alerts.tick, EventKind.COMMAND, index + 1, outputs[column])
        state.is_commanding[index] = is_commanding


@jit_inline
def _move_built_in_events(alerts: AlertState, built_in: AlertState, outputs: Array[float]) -> None:
    for index in range(built_in.events.count):
        event = built_in.events.entries[index]
        if event.kind < MONITOR_KIND_COUNT:
            if outputs[event.kind] == NOT_REPLACED:
                raise_alert(alerts, event.kind, event.level, event.value)
        elif outputs[EventKind.LANE_DEPARTURE.value] == NOT_REPLACED:  # An annotation of that alert.
            append_event(alerts.events, event.tick, event.kind, event.level, event.value)
    built_in.events.count = 0


@jit_kernel("the plug-in merge")
def finish_monitor_tick(
    states: Array[PluginState], monitors: Array[MonitorState], outputs: NDArray[np.float64]
) -> int:
    """Merge the only run's `outputs` outside a simulation, and return the number of buffered events."""
    merge_plugin_outputs(states[0], monitors[0], outputs[0])
    apply_plugin_estimates(monitors[0], outputs[0])
    return states[0].alerts.events.count


@jit_kernel("the plug-in range check")
def find_invalid_output(
    outputs: NDArray[np.float64], columns: Array[int], limits: NDArray[np.float64], first_run_index: int
) -> tuple[int, int]:
    """Return the run index and the column of the first invalid value, or -1 for both.

    Args:
        outputs: One row for each run.
        columns: The columns to check.
        limits: The minimum and the maximum of each column. A level is an integer; other values may be NaN.
        first_run_index: Earlier rows are skipped.
    """
    for run_index in range(first_run_index, len(outputs)):
        for index in range(len(columns)):
            column = columns[index]
            value = outputs[run_index][column]
            if value < limits[column][0] or value > limits[column][1]:
                return run_index, column
            if column < MONITOR_KIND_COUNT and (math.isnan(value) or value != int(value)):
                return run_index, column
    return -1, -1
