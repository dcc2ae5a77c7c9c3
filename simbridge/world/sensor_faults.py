"""Sensor fault injection. Faults modify the sensed signals, never the ground truth."""

import math
from collections.abc import Sequence
from typing import Annotated

from simbridge.core.signals import (
    FIRST_GAP_INDEX,
    SIGNAL_COUNT,
    SIGNAL_MAX_VALUES,
    SIGNAL_MIN_VALUES,
    SIGNAL_NAMES,
    TICK_S,
    TICKS_PER_S,
    Signals,
)
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value
from simbridge.jit.random_streams import (
    RandomStream,
    advance_ou_process,
    derive_stream_state,
    sample_exponential,
    sample_normal,
    sample_uniform,
)
from simbridge.jit.records import Array, Length, Record, RecordArray, create_records, set_fields
from simbridge.scenario.fault_config import FaultConfig, FaultEffect
from simbridge.world.camera_sensors import (
    LaneCamera,
    RangeCamera,
    measure_camera_gap_m,
    measure_camera_offset_m,
)

_HISTORY_TICKS = 64  # Must exceed fault_config.MAX_DELAY_S.
_WANDER_TIME_CONSTANT_S = 10.0
# With glasses, a closed eye reads partly open, the reading is noisy, and glare causes dropouts.
_GLASSES_MIN_OPENNESS = 0.12
_GLASSES_NOISE_SD = 0.05
_GLARE_PERIOD_TICKS = 20
_GLARE_PROBABILITY = 0.1
_LATERAL_OFFSET_INDEX = SIGNAL_NAMES.index("lateral_offset_m")


class FaultState(Record):
    """The parameters and state of one fault in one run."""

    effect: int  # A FaultEffect.
    column_count: int
    column_indices: Annotated[Array[int], Length(SIGNAL_COUNT)]  # Into `Signals.by_index`.
    magnitude: float
    start_tick: int
    end_tick: float  # Exclusive; may be infinite.
    mean_on_ticks: float  # 0 for a continuous fault.
    mean_off_ticks: float
    is_active: bool
    has_glare: bool
    next_toggle_tick: float
    next_sample_tick: float
    rng: RandomStream
    range_camera: RangeCamera
    lane_camera: LaneCamera
    # A ring buffer for `delay`. `rate` and `wander` keep their per-signal state in element 0.
    history: Annotated[Array[Signals], Length(_HISTORY_TICKS)]


def create_fault_states(faults: Sequence[FaultConfig], seeds: Sequence[int]) -> RecordArray:
    """Return the initial `FaultState` records, of shape (len(seeds), len(faults))."""
    states = create_records(FaultState, len(seeds), len(faults))
    for index, fault in enumerate(faults):
        fault_states = states[:, index]
        column_indices = [SIGNAL_NAMES.index(name) for name in fault.signal_names]
        fault_states["column_indices"][:, : len(column_indices)] = column_indices
        fault_states["rng"]["state"] = [derive_stream_state(seed, f"fault {index}") for seed in seeds]
        set_fields(
            fault_states,
            effect=fault.effect,
            column_count=len(column_indices),
            magnitude=fault.magnitude,
            start_tick=round(fault.at_s * TICKS_PER_S),
            end_tick=round((fault.at_s + fault.for_s) * TICKS_PER_S) if fault.for_s else math.inf,
            mean_on_ticks=(fault.mean_on_s or 0) * TICKS_PER_S,
            mean_off_ticks=(fault.mean_off_s or 0) * TICKS_PER_S,
            is_active=True,  # An episodic fault toggles on its first tick, so it starts inactive.
        )
    return states


@jit_inline
def apply_fault(fault: FaultState, signals: Signals, tick: int) -> None:
    """Apply `fault` in place to the `signals` of `tick`. Faults compose in the scenario's order."""
    if fault.effect == FaultEffect.DELAY:
        fault.history[tick % _HISTORY_TICKS] = signals
    if not fault.start_tick <= tick < fault.end_tick:
        return
    if fault.mean_on_ticks > 0 and tick >= fault.next_toggle_tick:
        fault.is_active = not fault.is_active
        mean_ticks = fault.mean_on_ticks if fault.is_active else fault.mean_off_ticks
        fault.next_toggle_tick = tick + mean_ticks * sample_exponential(fault.rng)
    if not fault.is_active:
        return
    if fault.effect == FaultEffect.RATE and tick >= fault.next_sample_tick:
        fault.next_sample_tick = max(fault.next_sample_tick, tick - 1.0) + TICKS_PER_S / fault.magnitude
        fault.history[0] = signals
    if fault.effect == FaultEffect.GLASSES and tick % _GLARE_PERIOD_TICKS == 0:
        fault.has_glare = sample_uniform(fault.rng) < _GLARE_PROBABILITY
    for index in range(fault.column_count):
        column_index = fault.column_indices[index]
        value = _compute_faulty_value(fault, column_index, float(signals.by_index[column_index]), tick)
        signals.by_index[column_index] = clamp_value(
            value, float(SIGNAL_MIN_VALUES[column_index]), float(SIGNAL_MAX_VALUES[column_index])
        )


@jit_inline
def _compute_faulty_value(fault: FaultState, column_index: int, value: float, tick: int) -> float:
    held_values = fault.history[0].by_index
    if fault.effect == FaultEffect.NOISE:
        return value + fault.magnitude * sample_normal(fault.rng)
    if fault.effect == FaultEffect.WANDER:
        held_values[column_index] = advance_ou_process(
            fault.rng, float(held_values[column_index]), TICK_S / _WANDER_TIME_CONSTANT_S
        )
        return value + fault.magnitude * held_values[column_index]
    if fault.effect == FaultEffect.BIAS:
        return value + fault.magnitude
    if fault.effect == FaultEffect.DELAY:
        past_tick = tick - round(fault.magnitude * TICKS_PER_S)
        delayed_values = fault.history[past_tick % _HISTORY_TICKS].by_index
        return delayed_values[column_index] if past_tick >= 0 else math.nan
    if fault.effect == FaultEffect.RATE:
        return held_values[column_index]
    if fault.effect == FaultEffect.GLASSES and not fault.has_glare:
        openness = _GLASSES_MIN_OPENNESS + (1 - _GLASSES_MIN_OPENNESS) * value
        return openness + _GLASSES_NOISE_SD * sample_normal(fault.rng)
    # A camera measures one signal of its set. The others are missing.
    if fault.effect == FaultEffect.RANGE_CAMERA and column_index == FIRST_GAP_INDEX:
        return measure_camera_gap_m(fault.range_camera, fault.rng, value, tick)
    if fault.effect == FaultEffect.LANE_CAMERA and column_index == _LATERAL_OFFSET_INDEX:
        return measure_camera_offset_m(fault.lane_camera, fault.rng, value, tick)
    return math.nan
