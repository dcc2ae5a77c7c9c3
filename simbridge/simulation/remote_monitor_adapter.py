"""The interface of a monitor that replaces the built-in one, and the adapter that makes it a plug-in.

On each tick the monitor receives the sensed signals of a whole batch, and returns values.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.core.events import (
    ALERT_KINDS,
    ANNOTATION_KINDS,
    EVENT_BUFFER_CAPACITY,
    KINDS_BY_LABEL,
    MONITOR_KINDS,
    append_event,
)
from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.records import RecordArray
from simbridge.monitor.context import Context
from simbridge.monitor.plugins.observation import Observation
from simbridge.monitor.plugins.state import ESTIMATES
from simbridge.monitor.policy.arbitration import NO_ALERT
from simbridge.scenario.monitor_config import MonitorConfig

type Estimates = Mapping[str, float | str | None]


class RaisedAlert(NamedTuple):
    """The onset of an alert or of an intervention request."""

    kind: str
    level: int = 1
    value: float | None = None
    outranked: bool | None = None  # By default, whether it is an alert and not in the foreground.


class MonitorOutput(NamedTuple):
    """A monitor's response to an `Observation`. Kinds that the scenario disables are ignored.

    Attributes:
        alert_levels: By alert or intervention kind, its level in each run. An omitted kind is inactive.
        estimates: By run index, new estimates. An omitted run keeps its previous estimates.
        events: By run index, this tick's onsets. For an omitted run they follow from the level changes.
        foreground: By run index, the alert to present. For an omitted run it is the most urgent active one.
        commands: By control, the command in each run, or NaN. An omitted control is left to the driver.
    """

    alert_levels: Mapping[str, NDArray[np.int64]]
    estimates: Mapping[int, Estimates] = {}
    events: Mapping[int, Sequence[RaisedAlert]] = {}
    foreground: Mapping[int, str | None] = {}
    commands: Mapping[str, NDArray[np.float64]] = {}


class RemoteMonitorProtocol(Protocol):
    """A monitor that replaces the built-in one."""

    def reset_runs(self, settings: MonitorConfig, context: Context, seeds: Sequence[int]) -> None:
        """Prepare for a batch with one run for each of `seeds`, which share `settings` and `context`."""

    def process_observation(self, observation: Observation) -> MonitorOutput:
        """Return the output for `observation`. It is called on every tick, and takes effect on that tick."""


class RemoteMonitorAdapter:
    """A plug-in that returns every alert and estimate of a remote monitor, and any commands.

    Args:
        monitor: The source of the output.
        states: The batch's `PluginState` records, which receive the monitor's own onsets and foreground.
        records_estimates: Whether to keep the first run's estimates for `drain_estimates`.
    """

    def __init__(self, monitor: RemoteMonitorProtocol, states: RecordArray, records_estimates: bool) -> None:
        self._monitor, self._records_estimates = monitor, records_estimates
        self._alerts, self._has_reported_onsets = states["alerts"], states["has_reported_onsets"]
        self._foreground_kinds = self._alerts["foreground"]
        states["has_reported_foreground"] = True
        is_enabled = self._alerts["by_kind"]["enabled"][0].tolist()
        self._enabled_kinds = list(itertools.compress(MONITOR_KINDS, is_enabled))
        self._defaults = dict.fromkeys(MONITOR_KINDS, np.zeros(len(states)))
        self._estimates = {name: np.full(len(states), np.nan) for name in ESTIMATES}
        self._latest_estimates: Estimates = {}
        self._estimate_rows: list[Estimates] = []

    def step(self, observation: Observation) -> dict[str, NDArray[np.number]]:
        """Pass `observation` to the monitor, and return its output in a plug-in's form."""
        output = self._monitor.process_observation(observation)
        self._store_estimates(output.estimates, observation.tick)
        self._store_foreground(output)
        self._has_reported_onsets.fill(False)
        for index, events in output.events.items():
            self._has_reported_onsets[index] = True
            for event in events:
                self._append_onset(index, event, observation.tick)
        return {**self._defaults, **output.alert_levels, **self._estimates, **output.commands}

    def drain_estimates(self, tick: int) -> pl.DataFrame:
        """Return one row for each second since the previous call, up to `tick`, with its latest estimates."""
        rows = [row for row in self._estimate_rows if cast(float, row["time_s"]) * TICKS_PER_S <= tick]
        del self._estimate_rows[: len(rows)]
        names = dict.fromkeys(("time_s", *(name for row in rows for name in row), *ESTIMATES))
        dtypes = {"time_s": pl.Float64, "vehicle_group": pl.String}
        return pl.DataFrame(rows, {name: dtypes.get(name, pl.Float32) for name in names}).fill_nan(None)

    def _store_estimates(self, estimates_by_run: Mapping[int, Estimates], tick: int) -> None:
        for index, estimates in estimates_by_run.items():
            for name, values in self._estimates.items():
                value = estimates.get(name)
                values[index] = math.nan if value is None else value
        if self._records_estimates:
            self._latest_estimates = estimates_by_run.get(0, self._latest_estimates)
            if (tick + 1) % TICKS_PER_S == 0:
                self._estimate_rows.append({**self._latest_estimates, "time_s": (tick + 1) / TICKS_PER_S})

    def _store_foreground(self, output: MonitorOutput) -> None:
        self._foreground_kinds.fill(NO_ALERT)
        for kind in reversed(ALERT_KINDS):
            if kind in output.alert_levels and kind in self._enabled_kinds:
                self._foreground_kinds[np.flatnonzero(output.alert_levels[kind])] = KINDS_BY_LABEL[kind]
        for index, foreground in output.foreground.items():
            if not foreground or foreground in self._enabled_kinds:
                self._foreground_kinds[index] = KINDS_BY_LABEL[foreground] if foreground else NO_ALERT

    def _append_onset(self, index: int, event: RaisedAlert, tick: int) -> None:
        alerts, kind = self._alerts[index], KINDS_BY_LABEL[event.kind]
        buffer, value = alerts["events"], math.nan if event.value is None else event.value
        if event.kind in ANNOTATION_KINDS:
            append_event(buffer, tick, kind, event.level, value)
        elif event.kind in self._enabled_kinds:
            alerts["by_kind"]["since_tick"][kind] = tick
            append_event(buffer, tick, kind, event.level, value)
            is_in_background = event.kind in ALERT_KINDS and kind != self._foreground_kinds[index]
            entry = buffer["entries"][min(buffer["count"], EVENT_BUFFER_CAPACITY) - 1]
            entry["outranked"] = is_in_background if event.outranked is None else event.outranked
