"""Rolling-window statistics in constant time per tick.

An accumulator keeps the running totals of one channel, and copies them into a ring buffer once per second.
The totals of any window, at any lag, are then the difference of two ring buffer entries.
"""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from simbridge.core.signals import TICK_S, TICKS_PER_S
from simbridge.jit.compiler import jit_inline, jit_kernel
from simbridge.jit.records import Array, Record, RecordArray
from simbridge.monitor.channels import Channels


class Statistic(IntEnum):
    """The formula of a feature. LINEAR and TIME_OF_DAY use the context instead of a channel."""

    MEAN = 0
    SD = 1
    RMS = 2
    OUTSIDE = 3  # Fraction of samples outside the bounds.
    INSIDE = 4  # Fraction of samples inside the bounds.
    ONSETS = 5  # Excursions outside the bounds per minute.
    EPISODE = 6  # Mean duration of an excursion, in seconds.
    COVERAGE = 7  # Fraction of ticks with a valid sample.
    LAST = 8
    LINEAR = 9  # offset + scale * seconds
    TIME_OF_DAY = 10  # LINEAR modulo 24


# The channel statistics, as model metadata spells them.
STATISTICS = tuple(statistic.name.lower() for statistic in Statistic if statistic < Statistic.LINEAR)
# The totals are reset at this interval, so that they never grow large enough to lose precision.
_REBASE_INTERVAL_S = 4096


class RunningTotals(Record):
    """Cumulative sums over the valid samples of one channel."""

    sample_count: float
    value_sum: float
    square_sum: float
    outside_count: float
    onset_count: float
    last_value: float


class Accumulator(Record):
    """The running totals of one channel, for one pair of bounds."""

    channel_index: int
    low: float
    high: float
    was_outside: bool
    totals: RunningTotals


class FeatureSpec(Record):
    """The compiled form of a `Feature`."""

    accumulator_index: int
    statistic: int
    window_s: int
    lag_s: int
    offset: float  # RMS: the reference value. LINEAR and TIME_OF_DAY: the value at time 0.
    scale: float
    min_sample_count: float


@jit_inline
def accumulate_channels(accumulators: Array[Accumulator], channels: Channels) -> None:
    """Add one tick of `channels` to the totals of `accumulators`. NaN samples are skipped."""
    for index in range(len(accumulators)):
        accumulator = accumulators[index]
        # In numba, float() does not widen a float32.
        value: float = np.float64(channels.by_index[accumulator.channel_index])
        if not math.isnan(value):
            is_outside = (value < accumulator.low) | (value > accumulator.high)
            accumulator.totals.sample_count += 1.0
            accumulator.totals.value_sum += value
            accumulator.totals.square_sum += value * value
            accumulator.totals.outside_count += is_outside
            accumulator.totals.onset_count += is_outside > accumulator.was_outside
            accumulator.was_outside = is_outside


@jit_inline
def store_totals(
    accumulators: Array[Accumulator], channels: Channels, ring_buffer: RecordArray, second: int
) -> None:
    """Copy the totals at the end of `second` into `ring_buffer`, of shape (seconds, accumulators)."""
    for index in range(len(accumulators)):
        totals = accumulators[index].totals
        totals.last_value = channels.by_index[accumulators[index].channel_index]
        ring_buffer[second % len(ring_buffer), index] = totals
        if second % _REBASE_INTERVAL_S == 0:
            for slot in range(len(ring_buffer)):
                _subtract_totals(ring_buffer[slot, index], totals)
            _subtract_totals(totals, totals)


@jit_inline
def _subtract_totals(totals: RunningTotals, base: RunningTotals) -> None:
    totals.sample_count -= base.sample_count
    totals.value_sum -= base.value_sum
    totals.square_sum -= base.square_sum
    totals.outside_count -= base.outside_count
    totals.onset_count -= base.onset_count


@jit_inline
def _compute_window_statistic(spec: FeatureSpec, end: RunningTotals, start: RunningTotals) -> float:
    statistic = spec.statistic
    sample_count = end.sample_count - start.sample_count
    if statistic == Statistic.LAST:
        return end.last_value
    if statistic == Statistic.COVERAGE:
        return sample_count / (spec.window_s * TICKS_PER_S)
    if sample_count < spec.min_sample_count:
        return math.nan
    mean = (end.value_sum - start.value_sum) / sample_count
    if statistic == Statistic.MEAN:
        return mean
    if statistic <= Statistic.RMS:  # Daza's Equation 1, about the mean (SD) or about `offset` (RMS).
        reference = mean if statistic == Statistic.SD else spec.offset
        square_sum = end.square_sum - start.square_sum - sample_count * reference * (2 * mean - reference)
        return math.sqrt(max(square_sum, 0.0) / (sample_count - 1)) if sample_count > 1 else math.nan
    outside_count = end.outside_count - start.outside_count
    onset_count = end.onset_count - start.onset_count
    if statistic == Statistic.ONSETS:
        return 60 * onset_count / (sample_count * TICK_S)
    if statistic == Statistic.EPISODE:
        return outside_count * TICK_S / onset_count if onset_count > 0 else math.nan
    outside_fraction = outside_count / sample_count
    return outside_fraction if statistic == Statistic.OUTSIDE else 1 - outside_fraction


@jit_kernel("the indicators")
def compute_features(
    specs: Array[FeatureSpec], ring_buffers: RecordArray, last_second: int, output: NDArray[np.float32]
) -> None:
    """Compute feature values from the ring buffers.

    Args:
        specs: One record per feature.
        ring_buffers: `RunningTotals` records, of shape (runs, seconds, accumulators).
        last_second: The time of the last row of `output`.
        output: Receives the values. Shape (runs, rows, features), with one row per second.
    """
    run_count, row_count, feature_count = output.shape
    slot_count = ring_buffers.shape[1]
    for run_index in range(run_count):
        for row_index in range(row_count):
            second = last_second - (row_count - 1 - row_index)
            for feature_index in range(feature_count):
                spec = specs[feature_index]
                if spec.statistic >= Statistic.LINEAR:
                    value = spec.offset + spec.scale * second
                    if spec.statistic == Statistic.TIME_OF_DAY:
                        value %= 24
                else:
                    end_s = max(second - spec.lag_s, 0)
                    start_s = max(end_s - spec.window_s, 0)
                    end = ring_buffers[run_index, end_s % slot_count, spec.accumulator_index]
                    start = ring_buffers[run_index, start_s % slot_count, spec.accumulator_index]
                    value = spec.scale * _compute_window_statistic(spec, end, start)
                output[run_index, row_index, feature_index] = value
