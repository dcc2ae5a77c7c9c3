"""Resample signals of any rate to the 30 Hz tick grid with a zero-order hold that expires.

Nothing is interpolated, so a file, a live stream and the service all produce the same ticks, and the
lateral offset's jump at a lane change remains a single step.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from simbridge.core.signal_ranges import violates_range
from simbridge.core.signals import (
    SIGNAL_COUNT,
    SIGNAL_MAX_VALUES,
    SIGNAL_MIN_VALUES,
    SIGNAL_NAMES,
    SIGNAL_SPECS,
    TICKS_PER_S,
    Signals,
)
from simbridge.jit.compiler import jit_kernel
from simbridge.jit.records import Array, Length, Record, RecordArray, create_records

TICK_TOLERANCE_S = 0.001  # A timestamp that was rounded to milliseconds still maps to its tick.
_HOLD_TIMES_S = np.array([SIGNAL_SPECS[name].hold_s for name in SIGNAL_NAMES])
_IS_INTEGER = np.array([SIGNAL_SPECS[name].is_integer for name in SIGNAL_NAMES])


class ResamplerState(Record):
    """The next tick to emit, and each signal's last sample."""

    tick: int
    last_values: Signals
    expiry_times_s: Annotated[Array[float], Length(SIGNAL_COUNT)]
    out_of_range_counts: Annotated[Array[int], Length(SIGNAL_COUNT)]


def create_resampler_state() -> RecordArray:
    """Return an array of one `ResamplerState`, in which every signal is missing."""
    states = create_records(ResamplerState, 1)
    states["expiry_times_s"] = -math.inf
    return states


@jit_kernel("the resampler")
def resample_to_ticks(
    states: Array[ResamplerState],
    times_s: Array[float],
    values: NDArray[np.float32],
    is_present: NDArray[np.bool_],
    output: NDArray[np.float32],
) -> tuple[int, int]:
    """Consume samples and emit ticks, until the samples are exhausted or `output` is full.

    Args:
        states: The result of `create_resampler_state`.
        times_s: Increasing sample times, relative to tick 0.
        values: Shape (samples, signals). An out-of-range value is counted and becomes NaN.
        is_present: Shape (samples, signals). False where a sample omits a signal.
        output: Receives the ticks. Shape (capacity, signals).

    Returns:
        The number of samples consumed and the number of ticks emitted.
    """
    state, tick_count = states[0], 0
    for sample_index in range(len(times_s)):
        time_s, is_applied = times_s[sample_index], False
        while True:
            tick_time_s = state.tick / TICKS_PER_S
            if not is_applied and tick_time_s >= time_s - TICK_TOLERANCE_S:
                is_applied = True
                for column in range(SIGNAL_COUNT):
                    if is_present[sample_index, column]:
                        value = values[sample_index, column]
                        low, high = SIGNAL_MIN_VALUES[column], SIGNAL_MAX_VALUES[column]
                        if violates_range(value, low, high, _IS_INTEGER[column]):
                            state.out_of_range_counts[column] += 1
                            value = math.nan
                        state.last_values.by_index[column] = value
                        state.expiry_times_s[column] = time_s + _HOLD_TIMES_S[column]
            if tick_time_s > time_s + TICK_TOLERANCE_S:
                break
            if tick_count == len(output):
                return sample_index, tick_count
            for column in range(SIGNAL_COUNT):
                is_fresh = tick_time_s <= state.expiry_times_s[column]
                output[tick_count, column] = state.last_values.by_index[column] if is_fresh else math.nan
            tick_count += 1
            state.tick += 1
    return len(times_s), tick_count
