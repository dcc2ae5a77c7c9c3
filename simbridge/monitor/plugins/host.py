"""The plug-ins of one batch: their schedule, their shared outputs and their recorded estimates."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.core.events import MONITOR_KINDS
from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.records import RecordArray, create_records
from simbridge.monitor.plugins.loader import Plugin
from simbridge.monitor.plugins.observation import Observation
from simbridge.monitor.plugins.runner import PluginRunner
from simbridge.monitor.plugins.state import (
    ESTIMATES,
    NOT_REPLACED,
    OUTPUT_NAMES,
    PluginState,
    finish_monitor_tick,
)


def create_plugin_arrays(monitor_states: RecordArray) -> tuple[RecordArray, NDArray[np.float64]]:
    """Return the initial `PluginState` records and outputs for the runs of `monitor_states`."""
    states = create_records(PluginState, len(monitor_states))
    states["alerts"] = monitor_states["alerts"]
    row = [NOT_REPLACED if name in (*MONITOR_KINDS, *ESTIMATES) else math.nan for name in OUTPUT_NAMES]
    return states, np.tile(row, (len(monitor_states), 1))


class PluginHost:
    """Calls the plug-ins of a batch, between `step_monitor` and `merge_plugin_outputs` of the same tick.

    Args:
        monitor_states: The `MonitorState` record of each run.
        observation: The argument of each plug-in's `step`.
        records_estimates: Whether to keep the first run's estimates for `join_estimates`.

    Attributes:
        states: `PluginState` records. Like `outputs`, it has one row per run and is an argument for kernels.
    """

    def __init__(
        self, monitor_states: RecordArray, observation: Observation, *, records_estimates: bool
    ) -> None:
        self.observation, self._monitor_states = observation, monitor_states
        self.states, self.outputs = create_plugin_arrays(monitor_states)
        self._runners: list[PluginRunner] = []
        self._owners: dict[str, str] = {}
        self._estimate_rows: list[dict[str, float]] = []
        self._next_row_tick: float = TICKS_PER_S if records_estimates else math.inf

    def add_plugin(self, name: str, plugin: Plugin) -> None:
        """Reset `plugin` and schedule it. `name` identifies it in errors."""
        self._runners.append(PluginRunner(name, plugin, self.observation, self.outputs, self._owners))

    def call_plugins(self, tick: int) -> int:
        """Call the plug-ins that are due at `tick`, and return the next tick at which one is due."""
        if tick >= self._next_row_tick:
            self._append_estimate_rows(tick)
        self.observation.tick, ticks_until_due = tick, 0
        for runner in self._runners:
            ticks_since_due = tick % runner.period_ticks
            if not ticks_since_due:
                runner.call_step()
            if not 0 < ticks_until_due <= runner.period_ticks - ticks_since_due:
                ticks_until_due = runner.period_ticks - ticks_since_due
        return tick + ticks_until_due

    def finish_tick(self) -> int:
        """Merge the only run's outputs outside a simulation, and return the number of buffered events."""
        return finish_monitor_tick(self.states, self._monitor_states, self.outputs)

    def get_latest_estimates(self) -> dict[str, float]:
        """Return the first run's estimates by column name, with NaN for a missing value."""
        return {
            name: float(values[0]) for runner in self._runners for name, values in runner.estimates.items()
        }

    def join_estimates(self, table: pl.DataFrame, tick: int) -> pl.DataFrame:
        """Return `table`, the estimates since the previous call up to `tick`, with the plug-ins' columns."""
        self._append_estimate_rows(tick)
        rows, self._estimate_rows = self._estimate_rows, []
        return table.with_columns(
            pl.Series(name, [row[name] for row in rows], pl.Float32).fill_nan(None)
            for name in self.get_latest_estimates()
        )

    def _append_estimate_rows(self, tick: int) -> None:
        while self._next_row_tick <= tick:
            self._estimate_rows.append(self.get_latest_estimates())
            self._next_row_tick += TICKS_PER_S
