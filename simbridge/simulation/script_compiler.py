"""Compilation of a scenario's `[[actor]]` and `[[event]]` tables into arrays for the script executor."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simbridge.core.errors import InputError
from simbridge.core.signals import MAX_DRIVE_DURATION_S, PROPENSITIES, TICK_S, TICKS_PER_S
from simbridge.core.units import KPH_PER_MPS
from simbridge.jit.records import RecordArray, create_records, set_fields
from simbridge.scenario.schema import Scenario
from simbridge.scenario.script_config import (
    CONDITION_QUANTITIES,
    ActionKind,
    ActorConfig,
    ScriptEvent,
    parse_condition,
)
from simbridge.simulation.script_executor import EGO_LANE, NO_CONDITION, NOT_SCHEDULED, ScriptAction
from simbridge.world.actors import (
    INACTIVE_S_M,
    MOTION_HOLD_OFFSET,
    MOTION_SPEED_TRACE,
    MOTION_TARGET_SPEED,
    Actor,
)
from simbridge.world.traffic import DECISION_PERIOD_S
from simbridge.world.vehicle_dynamics import CHASSIS_PARAMETERS

DEFAULT_HEADWAY_S = 1.5
_DEFAULT_RATE_MPS2 = 1.5
_DEFAULT_DURATIONS_S = {
    ActionKind.CHANGE_LANE: 4.0,
    ActionKind.CUT_IN: 2.5,
    ActionKind.NOD: 1.5,
    ActionKind.YAWN: 5.0,
    ActionKind.FALL_UNCONSCIOUS: MAX_DRIVE_DURATION_S,
}


@dataclass(frozen=True)
class CompiledScript:
    """The script's arrays, which are the same for every run of a batch."""

    actors: RecordArray  # Of Actor. Each is inactive until an action spawns it.
    actions: RecordArray  # Of ScriptAction.
    trace_speeds_mps: NDArray[np.float64]  # All speed traces concatenated; one value per decision period.


def compile_script(scenario: Scenario, *, has_virtual_driver: bool) -> CompiledScript:
    """Compile the actors and events of `scenario`.

    Without `has_virtual_driver`, the events that control the virtual driver never trigger.

    Raises:
        InputError: An actor's speed trace cannot be read.
    """
    traces = [_read_speed_trace(config.trace) if config.trace else np.zeros(0) for config in scenario.actor]
    trace_ends = np.cumsum([len(trace) for trace in traces], dtype=int)
    actors = create_records(Actor, len(scenario.actor))
    spawn_fields: dict[str | None, dict[str, float]] = {}
    for index, (actor, config, trace) in enumerate(zip(actors, scenario.actor, traces, strict=True)):
        set_fields(
            actor,
            length_m=CHASSIS_PARAMETERS[config.kind]["length_m"],
            width_m=CHASSIS_PARAMETERS[config.kind]["width_m"],
            is_truck=config.kind == "truck",
            s_m=INACTIVE_S_M,
            headway_s=DEFAULT_HEADWAY_S,
            politeness=0.5,
            max_accel_mps2=_DEFAULT_RATE_MPS2,
            trace_end_index=trace_ends[index],
        )
        spawn_fields[config.name] = {
            "actor_index": 1 + index,
            "trace_index": trace_ends[index] - len(trace),
            **_compile_spawn(scenario, config, trace),
        }

    explicitly_placed = {event.actor for event in scenario.event if event.action_kind is ActionKind.PLACE}
    initial_spawns = [
        ScriptEvent(do="place", at_s=0, actor=name) for name in spawn_fields if name not in explicitly_placed
    ]
    numbered_events = [*((0, event) for event in initial_spawns), *enumerate(scenario.event, 1)]
    actions = create_records(ScriptAction, len(numbered_events))
    for action, (number, event) in zip(actions, numbered_events, strict=True):
        set_fields(action, **spawn_fields.get(event.actor, {}))
        set_fields(action, event_number=number, **_compile_trigger(event), **_compile_action(scenario, event))
        if event.needs_virtual_driver and not has_virtual_driver:
            action.earliest_tick = math.inf
    return CompiledScript(actors, actions, np.concatenate([np.zeros(0), *traces]))


def _read_speed_trace(path: str) -> NDArray[np.float64]:
    """Return the speeds (m/s) of the log at `path`, resampled to the traffic's decision period."""
    from simbridge.log_import import read_log

    samples = read_log(Path(path)).samples
    if "speed_mps" not in samples.columns or not samples["speed_mps"].is_finite().any():
        raise InputError(f"{path}: a speed trace needs a speed_mps column with at least one value")
    times_s, speeds_mps = samples.filter(samples["speed_mps"].is_finite())["time_s", "speed_mps"].to_numpy().T
    decision_times_s = np.arange(0, times_s[-1] + TICK_S, DECISION_PERIOD_S)
    return np.maximum(np.interp(decision_times_s, times_s, speeds_mps), 0)


def _to_centre_offset_m(scenario: Scenario, config: ActorConfig, bumper_gap_m: float) -> float:
    lengths_m = [CHASSIS_PARAMETERS[kind]["length_m"] for kind in (config.kind, scenario.vehicle.kind)]
    return bumper_gap_m + float(np.sign(bumper_gap_m)) * ((lengths_m[0] + lengths_m[1]) / 2)


def _compile_spawn(scenario: Scenario, config: ActorConfig, trace: NDArray[np.float64]) -> dict[str, float]:
    if config.trace:
        motion, speed_mps = MOTION_SPEED_TRACE, trace[0]
    else:
        motion = MOTION_HOLD_OFFSET if config.hold else MOTION_TARGET_SPEED
        # NaN selects the ego's speed.
        speed_mps = math.nan if config.speed_kph is None else config.speed_kph / KPH_PER_MPS
    return {
        "offset_m": _to_centre_offset_m(scenario, config, config.ahead_m),
        "lane": EGO_LANE if config.lane is None else config.lane,
        "motion": motion,
        "value": speed_mps,
    }


def _compile_trigger(event: ScriptEvent) -> dict[str, float]:
    quantity, triggers_above, threshold = parse_condition(event.when) if event.when else (None, False, 0.0)
    return {
        "earliest_tick": round((event.at_s or 0) * TICKS_PER_S),
        "quantity_index": NO_CONDITION if quantity is None else list(CONDITION_QUANTITIES).index(quantity),
        "triggers_above": triggers_above,
        "threshold": threshold,
        "delay_ticks": round(event.after_s * TICKS_PER_S),
        "repeat_ticks": round(event.every_s * TICKS_PER_S) if event.every_s else math.inf,
        "due_tick": NOT_SCHEDULED,
    }


def _compile_action(scenario: Scenario, event: ScriptEvent) -> dict[str, float]:
    fields: dict[str, float] = {
        "kind": event.action_kind,
        "rate_mps2": event.rate_mps2 or _DEFAULT_RATE_MPS2,
        "duration_s": event.for_s or _DEFAULT_DURATIONS_S.get(event.action_kind, 0.0),
    }
    if event.action_kind in (ActionKind.BRAKE, ActionKind.SET_SPEED):
        fields["value"] = (event.to_kph or 0) / KPH_PER_MPS
    elif event.action_kind is ActionKind.RELEASE:
        fields["value"] = 0.9 * scenario.road.speed_limit_kph / KPH_PER_MPS
    elif event.ahead_m is not None:
        config = next(config for config in scenario.actor if config.name == event.actor)
        fields["offset_m"] = _to_centre_offset_m(scenario, config, event.ahead_m)
    elif event.side is not None:
        fields["value"] = (1 if event.side == "left" else -1) * (event.lateral_mps or 1)
    elif event.propensity is not None:
        fields["value"] = PROPENSITIES.index(event.propensity)
    elif event.kss is not None:
        fields["value"] = event.kss
    return fields
