"""The step kernel. A headless run executes all five phases of a tick at once; a live caller replaces some."""

import numpy as np
from numpy.typing import NDArray

from simbridge.core.events import EVENT_BUFFER_CAPACITY
from simbridge.core.signals import TICK_S
from simbridge.driver.attention import register_alert, register_jolt
from simbridge.driver.driver_model import update_driver_state, update_lane_and_speed, update_steering
from simbridge.jit.compiler import jit_inline, jit_kernel
from simbridge.jit.records import Array, RecordArray
from simbridge.monitor.monitor_step import MonitorState, step_monitor
from simbridge.monitor.plugins.state import PluginState, apply_plugin_estimates, merge_plugin_outputs
from simbridge.monitor.policy.arbitration import AlertState
from simbridge.simulation.commands import apply_commands, are_pedals_commanded, update_commands
from simbridge.simulation.interventions import apply_interventions, is_emergency_braking_active
from simbridge.simulation.online_metrics import update_driving_metrics, update_monitor_metrics, update_sdlp
from simbridge.simulation.script_executor import ScriptAction, execute_script
from simbridge.simulation.state import RunEnding, RunState
from simbridge.simulation.trace_buffer import record_trace_sample
from simbridge.world.actors import EGO_INDEX, Actor, sort_actors
from simbridge.world.ground_truth_events import (
    apply_guard_rail,
    detect_collision,
    detect_lane_events,
    detect_road_departure,
)
from simbridge.world.road.corridor import Station, get_lane_centre_m
from simbridge.world.sensor_faults import FaultState, apply_fault
from simbridge.world.sensors import locate_ego, measure_ego_signals, measure_gap_signals
from simbridge.world.traffic import DECISION_PERIOD_TICKS, move_traffic, plan_traffic
from simbridge.world.vehicle_dynamics import move_ego

# Bit flags. They are plain integers because numba has no bitwise operators for IntFlag.
DRIVE, PHYSICS = 1, 2  # The phases that a caller can replace.
# Plug-ins are called after the MONITOR phase. SUSPEND ends a call's last tick there, and RESUME starts its
# first tick there.
SUSPEND, RESUME = 4, 8
_ROAD_END_MARGIN_M = 10.0


@jit_kernel("the simulation loop, which takes 10 to 30 seconds")
def advance_runs(
    runs: Array[RunState],
    actors_by_run: Array[Array[Actor]],
    order_by_run: NDArray[np.intp],
    actions_by_run: Array[Array[ScriptAction]],
    faults_by_run: Array[Array[FaultState]],
    monitors: Array[MonitorState],
    accumulators_by_run: RecordArray,
    ring_buffer_by_run: RecordArray,
    plugin_states: Array[PluginState],
    plugin_outputs: NDArray[np.float64],
    stations: Array[Station],
    trace_speeds_mps: Array[float],
    true_signal_indices: Array[int],
    trace_values: NDArray[np.float32],
    trace_positions: NDArray[np.float64],
    tick_count: int,
    flags: int,
) -> tuple[int, int, bool]:
    """Execute `tick_count` ticks in every run that has not ended, as `flags` specify.

    The first ten arrays have one row for each run, except that those of the plug-ins are empty without
    plug-ins. The last three are those of a `TraceBuffer`.

    Returns:
        The highest tick of any run, the number of runs that have not ended, and whether an event buffer
        must be drained before the next call.
    """
    max_tick, running_count, needs_drain = 0, 0, False
    has_plugins = len(plugin_states) > 0
    for index in range(len(runs)):
        run, monitor, actors, order = runs[index], monitors[index], actors_by_run[index], order_by_run[index]
        actions, faults = actions_by_run[index], faults_by_run[index]
        accumulators, ring_buffer = accumulators_by_run[index], ring_buffer_by_run[index]
        alerts = plugin_states[index].alerts if has_plugins else monitor.alerts
        for tick_index in range(0 if run.has_ended else tick_count):
            if tick_index > 0 or not flags & RESUME:
                _run_sense_phase(run, actors, order, actions, faults, stations)
                if has_plugins:
                    apply_plugin_estimates(monitor, plugin_outputs[index])
                step_monitor(monitor, run.sensed, accumulators, ring_buffer)
            if flags & SUSPEND and tick_index == tick_count - 1:
                break
            if has_plugins:
                merge_plugin_outputs(plugin_states[index], monitor, plugin_outputs[index])
            if flags & DRIVE:
                _run_drive_phase(run, alerts, actors, order, stations)
            record_trace_sample(run, actors[EGO_INDEX], true_signal_indices, trace_values, trace_positions)
            _run_act_phase(run, monitor, alerts, actors, order, stations, trace_speeds_mps)
            if has_plugins and not run.muted:
                _execute_commands(run, plugin_states[index], plugin_outputs[index])
            if run.has_ended:
                break
            if flags & PHYSICS:
                position = run.lane_position
                apply_guard_rail(run.ego, actors[EGO_INDEX], position, stations[position.station_index])
                move_ego(run.ego, run.chassis, run.controls)
        max_tick, running_count = max(max_tick, run.tick), running_count + (not run.has_ended)
        needs_drain |= max(run.events.count, alerts.events.count) > EVENT_BUFFER_CAPACITY // 4
    return max_tick, running_count, needs_drain


@jit_inline
def _run_sense_phase(
    run: RunState,
    actors: Array[Actor],
    order: Array[int],
    actions: Array[ScriptAction],
    faults: Array[FaultState],
    stations: Array[Station],
) -> None:
    ego_actor, position, tick = actors[EGO_INDEX], run.lane_position, run.tick
    ego_actor.turn_signal = run.controls.turn_signal
    locate_ego(position, ego_actor, run.ego, stations, run.route)
    station = stations[position.station_index]
    execute_script(run, actions, actors, order, stations)
    detect_lane_events(run.ground_truth, run.events, ego_actor, position, tick)
    if detect_road_departure(run.ground_truth, run.events, ego_actor, station, tick) and run.ends_off_road:
        run.ending = RunEnding.LEFT_ROAD
    measure_ego_signals(run.truth, run.ego, run.controls, position, station)
    measure_gap_signals(run.truth, actors, order, position)
    if detect_collision(run.ground_truth, run.events, actors, order, position, tick):
        sort_actors(actors, order)
        if run.ends_on_collision:
            run.ending = RunEnding.COLLISION
    if not run.route.closed and ego_actor.s_m > run.route.length_m - _ROAD_END_MARGIN_M:
        run.ending = RunEnding.ROAD_END
    if run.has_virtual_driver:
        update_driver_state(run.driver, run.truth, ego_actor, station, run.events, tick)
    run.sensed = run.truth
    for index in range(len(faults)):
        apply_fault(faults[index], run.sensed, tick)


@jit_inline
def _run_drive_phase(
    run: RunState, alerts: AlertState, actors: Array[Actor], order: Array[int], stations: Array[Station]
) -> None:
    driver, controls, position, time_s = run.driver, run.driver_controls, run.lane_position, run.tick * TICK_S
    ego, chassis = run.ego, run.chassis
    if not run.muted:
        register_alert(driver.attention, driver.traits, alerts, time_s)
    if run.ground_truth.last_jolt_tick == run.tick:
        register_jolt(driver.attention, time_s)
    # While the vehicle operates the pedals, a driver who ignores the traffic leaves them alone. Any other
    # releases the throttle, instead of flooring it to regain the speed.
    is_braked = is_emergency_braking_active(run.interventions) or are_pedals_commanded(run.commands)
    is_passive = is_braked and time_s < driver.attention.ignore_traffic_until_s
    if run.tick % DECISION_PERIOD_TICKS == 0 and not is_passive:
        station = stations[position.station_index]
        update_lane_and_speed(driver, controls, ego, chassis, actors, order, station, time_s)
    if is_braked and not is_passive and not run.interventions.is_holding:
        controls.throttle = 0.0
    update_steering(driver, controls, ego, chassis, actors[EGO_INDEX], position, stations, run.route, time_s)


@jit_inline
def _run_act_phase(
    run: RunState,
    monitor: MonitorState,
    alerts: AlertState,
    actors: Array[Actor],
    order: Array[int],
    stations: Array[Station],
    trace_speeds_mps: Array[float],
) -> None:
    position, tick = run.lane_position, run.tick
    station = stations[position.station_index]
    run.controls = run.driver_controls
    if not run.muted:
        apply_interventions(
            run.interventions,
            alerts,
            run.events,
            run.controls,
            run.ego,
            run.chassis,
            position,
            station,
            run.sensed,
            tick,
        )
    lane_offset_m = _compute_reference_offset_m(run, station)
    update_sdlp(run.metrics.sdlp, run.ground_truth, lane_offset_m, run.truth.speed_mps, tick)
    update_driving_metrics(run.metrics, run.events, run.truth, tick)
    update_monitor_metrics(
        run.metrics, monitor, alerts, run.driver.sleepiness.kss, run.driver.style.propensity, tick
    )

    if tick % DECISION_PERIOD_TICKS == 0:
        plan_traffic(run.traffic, actors, order, stations, run.route, trace_speeds_mps, tick)
    move_traffic(actors)
    if tick == run.last_tick and run.ending == RunEnding.RUNNING:
        run.ending = RunEnding.DURATION
    run.has_ended = run.ending != RunEnding.RUNNING
    run.tick += 1


@jit_inline
def _execute_commands(run: RunState, plugin_state: PluginState, outputs: Array[float]) -> None:
    speed_mps, tick = run.ego.speed_mps, run.tick - 1  # The ACT phase has counted this tick.
    update_commands(
        run.commands, plugin_state, outputs, run.driver_controls, run.chassis, speed_mps, run.events, tick
    )
    apply_commands(run.commands, outputs, run.interventions, run.controls)


@jit_inline
def _compute_reference_offset_m(run: RunState, station: Station) -> float:
    """Return the ego's offset from the centre of its reference lane."""
    ground_truth, position = run.ground_truth, run.lane_position
    reference_centre_m = get_lane_centre_m(station, ground_truth.reference_lane_index)
    return position.offset_m + (get_lane_centre_m(station, position.lane_index) - reference_centre_m)
