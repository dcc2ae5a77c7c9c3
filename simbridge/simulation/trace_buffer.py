"""The 30 Hz trace of one run: a ring buffer that the kernel writes and Python drains."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.core.signals import SIGNAL_COUNT, SIGNAL_NAMES, create_signal_column, create_time_column
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array
from simbridge.simulation.state import RunState
from simbridge.world.actors import Actor

_POSITION_COLUMNS = ("x_m", "y_m", "s_m")  # In double precision: an imported road may be far from its origin.
_EXTRA_COLUMNS = ("yaw_deg", "kss", "true_propensity")
_FIRST_TRUE_SIGNAL_ROW = SIGNAL_COUNT + len(_EXTRA_COLUMNS)


class TraceBuffer:
    """A ring buffer with one row for each column of the signals table.

    Args:
        capacity_ticks: The maximum number of ticks between calls of `drain_signals`; 0 disables the trace.
        faulty_signals: The signals whose true values are recorded too, as `true_<name>`.
    """

    def __init__(self, capacity_ticks: int, faulty_signals: Sequence[str]) -> None:
        self._capacity_ticks, self._drained_tick = capacity_ticks, 0
        value_names = (*SIGNAL_NAMES, *_EXTRA_COLUMNS, *(f"true_{name}" for name in faulty_signals))
        self._column_names = (*_POSITION_COLUMNS, *value_names)
        self.true_signal_indices = np.array([SIGNAL_NAMES.index(name) for name in faulty_signals], np.int64)
        self.values = np.empty((len(value_names), capacity_ticks), np.float32)
        self.positions = np.empty((len(_POSITION_COLUMNS), capacity_ticks))

    def drain_signals(self, end_tick: int) -> pl.DataFrame:
        """Return the rows from the previous call up to, but excluding, `end_tick`."""
        start, tick_count = self._drained_tick % self._capacity_ticks, end_tick - self._drained_tick
        assert tick_count <= self._capacity_ticks, "the trace buffer overflowed before it was drained"
        slots: slice | NDArray[np.intp] = slice(start, start + tick_count)
        if start + tick_count > self._capacity_ticks:
            slots = np.arange(start, start + tick_count) % self._capacity_ticks
        rows = [*self.positions[:, slots], *self.values[:, slots]]
        columns = [
            create_signal_column(name, row) for name, row in zip(self._column_names, rows, strict=True)
        ]
        frame = pl.DataFrame([create_time_column(self._drained_tick, tick_count), *columns])
        self._drained_tick = end_tick
        return frame


@jit_inline
def record_trace_sample(
    run: RunState,
    ego_actor: Actor,
    true_signal_indices: Array[int],
    values: NDArray[np.float32],
    positions: NDArray[np.float64],
) -> None:
    """Write the current tick of `run` into the arrays of a `TraceBuffer`, unless its capacity is 0."""
    if values.shape[1] == 0:
        return
    slot = run.tick % values.shape[1]
    positions[0, slot], positions[1, slot], positions[2, slot] = run.ego.x_m, run.ego.y_m, ego_actor.s_m
    for index in range(SIGNAL_COUNT):
        values[index, slot] = run.sensed.by_index[index]
    revolutions = run.ego.yaw_rad / (2 * math.pi)
    values[SIGNAL_COUNT, slot] = 360 * (revolutions - math.floor(revolutions + 0.5))
    values[SIGNAL_COUNT + 1, slot] = run.driver.sleepiness.kss
    values[SIGNAL_COUNT + 2, slot] = run.driver.style.propensity
    for index in range(len(true_signal_indices)):
        values[_FIRST_TRUE_SIGNAL_ROW + index, slot] = run.truth.by_index[true_signal_indices[index]]
