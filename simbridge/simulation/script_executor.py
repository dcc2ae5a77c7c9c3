"""Execution of a scenario's script, which the kernel receives as a table of actions."""

import math

from simbridge.core.events import EventKind, append_event
from simbridge.core.signals import SIGNAL_COUNT, TICK_S
from simbridge.driver.attention import start_lapse
from simbridge.driver.face import start_glance, start_nod, start_yawn
from simbridge.driver.lane_change import begin_lane_change
from simbridge.driver.secondary_task import start_task
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Record
from simbridge.scenario.script_config import CONDITION_QUANTITIES, ActionKind
from simbridge.simulation.online_metrics import compute_constant_speed_ttc_s
from simbridge.simulation.state import RunEnding, RunState
from simbridge.world.actors import (
    EGO_INDEX,
    MOTION_HOLD_OFFSET,
    MOTION_INACTIVE,
    MOTION_TARGET_SPEED,
    MOTION_TRAFFIC,
    Actor,
    sort_actors,
)
from simbridge.world.road.corridor import Station, find_station, has_lane
from simbridge.world.traffic import despawn_actor, spawn_actor, start_lane_change

NO_CONDITION, EGO_LANE, NOT_SCHEDULED = -1, -1, -1
# The signals come first among the quantities. The remaining one is `ttc_s`.
_KSS_QUANTITY, _CLOSURE_QUANTITY = (list(CONDITION_QUANTITIES).index(name) for name in ("kss", "closure_s"))
_SPAWN_CLEARANCE_M = 80.0  # Traffic within this distance of a spawned actor is removed.
_LOOK_AWAY_YAW_DEG, _LOOK_AWAY_PITCH_DEG = -35.0, -25.0


class ScriptAction(Record):
    """One compiled `[[event]]`: its trigger, then its action."""

    event_number: int  # From 1; 0 for the implicit spawn of an actor at the start.
    kind: int  # An ActionKind.
    earliest_tick: float  # Infinite once the action cannot trigger again.
    quantity_index: int  # Of the condition's quantity, or NO_CONDITION.
    triggers_above: bool
    threshold: float
    delay_ticks: int
    repeat_ticks: float
    due_tick: int  # Or NOT_SCHEDULED.
    actor_index: int  # EGO_INDEX for an action on the driver or on the run.
    value: float  # By kind: a speed (m/s), a signed lane step or lateral speed, a KSS or a propensity.
    rate_mps2: float
    duration_s: float
    offset_m: float  # Ahead of the ego, centre to centre.
    lane: int  # Or EGO_LANE.
    motion: int
    trace_index: int


@jit_inline
def execute_script(
    run: RunState,
    actions: Array[ScriptAction],
    actors: Array[Actor],
    order: Array[int],
    stations: Array[Station],
) -> None:
    """Schedule the `actions` that trigger on this tick of `run`, and execute those that are due."""
    is_any_due = False
    for index in range(len(actions)):
        action = actions[index]
        is_ready = action.due_tick == NOT_SCHEDULED and run.tick >= action.earliest_tick
        if is_ready and _is_condition_met(run, action):
            action.due_tick = run.tick + action.delay_ticks
            action.earliest_tick = run.tick + action.repeat_ticks
        if action.due_tick == run.tick:
            action.due_tick, is_any_due = NOT_SCHEDULED, True
            if action.actor_index != EGO_INDEX:
                was_executed = _execute_actor_action(run, action, actors, stations)
            else:
                was_executed = _execute_ego_action(run, action, stations[run.lane_position.station_index])
            if action.event_number > 0:
                event_kind = EventKind.SCRIPT if was_executed else EventKind.SCRIPT_SKIPPED
                append_event(run.events, run.tick, event_kind, action.event_number, math.nan)
    if is_any_due:
        sort_actors(actors, order)


@jit_inline
def _is_condition_met(run: RunState, action: ScriptAction) -> bool:
    """Evaluate the condition on the previous tick's true values, so it is never met on tick 0."""
    if action.quantity_index == NO_CONDITION or run.tick == 0:
        return action.quantity_index == NO_CONDITION
    if action.quantity_index < SIGNAL_COUNT:
        value = float(run.truth.by_index[action.quantity_index])
    elif action.quantity_index == _KSS_QUANTITY:
        value = run.driver.sleepiness.kss
    elif action.quantity_index == _CLOSURE_QUANTITY:
        value = run.metrics.closure_ticks * TICK_S
    else:
        value = compute_constant_speed_ttc_s(run.truth)
    return value > action.threshold if action.triggers_above else value < action.threshold


@jit_inline
def _execute_actor_action(
    run: RunState, action: ScriptAction, actors: Array[Actor], stations: Array[Station]
) -> bool:
    """Return whether the action was possible."""
    actor = actors[action.actor_index]
    if action.kind != ActionKind.PLACE and actor.motion == MOTION_INACTIVE:
        return False
    match action.kind:
        case ActionKind.PLACE:
            _spawn_scripted_actor(run, action, actors, stations)
        case ActionKind.REMOVE:
            despawn_actor(actor)
        case ActionKind.RELEASE:
            actor.motion, actor.max_accel_mps2 = MOTION_TRAFFIC, action.rate_mps2
            actor.target_speed_mps = max(actor.speed_mps, action.value)
        case ActionKind.HOLD:
            actor.motion, actor.hold_offset_m = MOTION_HOLD_OFFSET, action.offset_m
        case ActionKind.BRAKE if action.value > actor.speed_mps:
            return False
        case ActionKind.BRAKE | ActionKind.SET_SPEED:
            actor.motion, actor.max_accel_mps2 = MOTION_TARGET_SPEED, action.rate_mps2
            actor.target_speed_mps = action.value
        case ActionKind.CHANGE_LANE | ActionKind.CUT_IN:
            towards_ego = min(max(actors[EGO_INDEX].lane_index - actor.lane_index, -1), 1)
            lane_step = towards_ego if action.kind == ActionKind.CUT_IN else int(action.value)
            station = stations[find_station(run.route, actor.s_m)[0]]
            if lane_step == 0 or not has_lane(station, actor.lane_index + lane_step):
                return False
            start_lane_change(actor, actor.lane_index + lane_step, action.duration_s, 0.0)
        case _:
            raise NotImplementedError("the script executor does not implement this ActionKind for an actor")
    return True


@jit_inline
def _spawn_scripted_actor(
    run: RunState, action: ScriptAction, actors: Array[Actor], stations: Array[Station]
) -> None:
    actor, ego_actor = actors[action.actor_index], actors[EGO_INDEX]
    s_m = ego_actor.s_m + action.offset_m
    station = stations[find_station(run.route, s_m)[0]]
    lane_index = (
        int(ego_actor.lane_index) if action.lane == EGO_LANE else station.first_lane_index + action.lane
    )
    actor.target_speed_mps = ego_actor.speed_mps if math.isnan(action.value) else action.value
    spawn_actor(actor, station, s_m, lane_index, actor.target_speed_mps, action.motion)
    actor.hold_offset_m, actor.trace_index = action.offset_m, action.trace_index
    for index in range(run.traffic.first_traffic_index, len(actors)):
        if abs(actors[index].s_m - s_m) < _SPAWN_CLEARANCE_M:
            despawn_actor(actors[index])


@jit_inline
def _execute_ego_action(run: RunState, action: ScriptAction, station: Station) -> bool:
    """Return whether the action was possible."""
    driver, time_s = run.driver, run.tick * TICK_S
    until_s = time_s + action.duration_s
    match action.kind:
        case ActionKind.CLOSE_EYES | ActionKind.FALL_UNCONSCIOUS:
            start_lapse(driver.attention, run.events, run.tick, action.duration_s, True)
            if action.kind == ActionKind.FALL_UNCONSCIOUS:
                driver.attention.unconscious_until_s = until_s
        case ActionKind.LOOK_AWAY:
            start_glance(driver.face, time_s, action.duration_s, _LOOK_AWAY_YAW_DEG, _LOOK_AWAY_PITCH_DEG)
        case ActionKind.SECONDARY_TASK:
            start_task(driver.secondary_task, run.events, run.tick, action.duration_s)
        case ActionKind.NOD:
            start_nod(driver.face, time_s, action.duration_s)
        case ActionKind.YAWN:
            start_yawn(driver.face, time_s, action.duration_s)
        case ActionKind.IGNORE_TRAFFIC:
            driver.attention.ignore_traffic_until_s = until_s
        case ActionKind.DRIFT:
            driver.lane_plan.drift_mps, driver.lane_plan.drift_until_s = action.value, until_s
        case ActionKind.SET_SPEED:
            driver.style.fixed_speed_mps = action.value
        case ActionKind.CHANGE_LANE:
            lane_index = driver.lane_plan.lane_index + int(action.value)
            if not has_lane(station, lane_index):
                return False
            begin_lane_change(driver.lane_plan, lane_index, time_s, driver.style.aggressiveness)
            driver.lane_plan.is_committed = True
        case ActionKind.SET_KSS:
            driver.sleepiness.fixed_kss = action.value
        case ActionKind.SET_PROPENSITY:
            driver.traits.propensity = action.value
        case ActionKind.END:
            run.ending = RunEnding.SCRIPT
        case _:
            raise NotImplementedError("the script executor does not implement this ActionKind for the ego")
    return True
