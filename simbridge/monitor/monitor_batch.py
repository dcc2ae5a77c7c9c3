"""The monitors of a batch of runs: their compiled state, and the model inference between their ticks."""

import math
from collections.abc import Sequence

import polars as pl

from simbridge.core.events import INTERVENTION_KINDS, KINDS_BY_LABEL, MONITOR_KINDS, Event, drain_events
from simbridge.core.eye_validation import is_channel_rejected
from simbridge.core.signals import TICKS_PER_S
from simbridge.monitor.context import Context
from simbridge.monitor.estimate_table import EstimateRow, EstimateTable
from simbridge.monitor.feature_extractor import FeatureExtractor
from simbridge.monitor.indicators import INDICATORS, Feature, create_feature
from simbridge.monitor.inference import ModelRunner
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.monitor_step import create_monitor_states
from simbridge.monitor.plugins.host import PluginHost
from simbridge.monitor.plugins.observation import Observation
from simbridge.monitor.policy.arbitration import NO_ALERT
from simbridge.monitor.vehicle_groups import get_vehicle_group_names
from simbridge.scenario.monitor_config import MonitorConfig

_MAX_KERNEL_CALL_S = 20  # Well within the event buffers' capacity and the ring buffers' HISTORY_MARGIN_S.
_REJECTED_EYES_NOTE = (
    "eye_openness has not shown open eyes, so it is treated as missing; check that the tracker works, "
    "and that it reports 1 for open and 0 for closed"
)


def create_standard_features() -> list[Feature]:
    """Return a feature for each of the standard `INDICATORS`."""
    return [create_feature(name) for name in INDICATORS]


class MonitorBatch:
    """The monitors of `run_count` runs that advance in lock-step.

    The caller's kernel calls `step_monitor` on every tick, returns at `get_next_inference_tick(tick)` at
    the latest, and the caller then calls `run_due_models`.

    Args:
        settings: The alert and intervention settings.
        context: Shared by all runs.
        model_set: The models to run.
        run_count: The number of monitors.
        recorded_features: The indicator columns of the estimates table, or None to keep no table. A table
            requires a `run_count` of 1.
        has_plugins: Whether to create `plugin_host`, whose merged alerts then replace the built-in ones.

    Attributes:
        states: `MonitorState` records. Like `accumulators` and `ring_buffers`, it has one row per run and
            is only an argument for the kernel: read results through the methods.
        event_counts: The number of events that each run has buffered.
    """

    def __init__(
        self,
        settings: MonitorConfig,
        context: Context,
        model_set: ModelSet,
        run_count: int = 1,
        recorded_features: Sequence[Feature] | None = None,
        *,
        has_plugins: bool = False,
    ) -> None:
        self.settings, self.context, self.model_set = settings, context, model_set
        model_features = [feature for model in model_set for feature in model.contract.features]
        other_features = [*(recorded_features or ()), *(create_standard_features() if has_plugins else ())]
        extractor = FeatureExtractor([*model_features, *other_features], context, run_count)
        self.states = create_monitor_states(settings, context, run_count)
        self.accumulators, self.ring_buffers = extractor.accumulators, extractor.ring_buffers
        self._runners = [
            ModelRunner(model, extractor, self.states, is_primary=index < len(model_set.primary))
            for index, model in enumerate(model_set)
        ]
        self.plugin_host: PluginHost | None = None
        if has_plugins:
            observation = Observation(self.states, extractor, self._runners)
            self.plugin_host = PluginHost(
                self.states, observation, records_estimates=recorded_features is not None
            )
        # Field views are created once: indexing a record array by name is slow.
        alerts = (self.plugin_host or self).states["alerts"]
        self._levels, self._onset_ticks = alerts["by_kind"]["level"], alerts["by_kind"]["since_tick"]
        self._foreground_kinds, self._event_buffers = alerts["foreground"], alerts["events"]
        self.event_counts = alerts["events"]["count"]
        self._estimate_table: EstimateTable | None = None
        if recorded_features is not None:
            group_names = get_vehicle_group_names(context.keeps_left)
            self._estimate_table = EstimateTable(recorded_features, extractor, self._runners, group_names)
        self._periods_ticks = {TICKS_PER_S * runner.period_s for runner in self._runners}
        self._periods_ticks.add(TICKS_PER_S * _MAX_KERNEL_CALL_S)

    def get_next_inference_tick(self, tick: int) -> int:
        """Return the first tick count after `tick` at which `run_due_models` must be called."""
        return min([tick - tick % period + period for period in self._periods_ticks])

    def run_due_models(self, tick: int) -> None:
        """Run the models whose period ends once `tick` ticks have been processed."""
        second, remaining_ticks = divmod(tick, TICKS_PER_S)
        if remaining_ticks:
            return
        for runner in self._runners:
            if second % runner.period_s == 0:
                runner.run_inference(second)
                if self._estimate_table:
                    self._estimate_table.append_outputs(runner)
        if self._estimate_table:
            self._estimate_table.buffer_features_if_due(second)

    def get_alert_levels(self, run_index: int = 0) -> dict[str, int]:
        """Return the level of each active alert and requested intervention of a run, by event kind."""
        levels = self._levels[run_index].tolist()
        return {MONITOR_KINDS[kind]: level for kind, level in enumerate(levels) if level}

    def get_intervention_requests(self, run_index: int = 0) -> dict[str, int]:
        """Return the tick on which each currently requested intervention of a run began, by event kind."""
        return {
            kind: int(self._onset_ticks[run_index, KINDS_BY_LABEL[kind]])
            for kind in self.get_alert_levels(run_index)
            if kind in INTERVENTION_KINDS
        }

    def get_foreground_alert(self, run_index: int = 0) -> str | None:
        """Return the kind of the alert that arbitration selected for presentation in a run, or None."""
        kind = self._foreground_kinds[run_index]
        return None if kind == NO_ALERT else MONITOR_KINDS[kind]

    def get_latest_estimates(self, tick: int) -> EstimateRow:
        """Return the estimates table's last row after `tick` ticks, or an empty dict without a table."""
        row = self._estimate_table.get_latest_row(tick // TICKS_PER_S) if self._estimate_table else {}
        if row and self.plugin_host:
            for name, value in self.plugin_host.get_latest_estimates().items():
                row[name] = None if math.isnan(value) else value
        return row

    def drain_estimates(self, tick: int) -> pl.DataFrame:
        """Return and discard the estimates table's rows since the previous call, up to `tick` ticks.

        Raises:
            ValueError: The batch was created without `recorded_features`.
        """
        if self._estimate_table is None:
            raise ValueError("drain_estimates requires recorded_features")
        table = self._estimate_table.drain_rows(tick // TICKS_PER_S)
        return self.plugin_host.join_estimates(table, tick) if self.plugin_host else table

    def drain_events(self, run_index: int = 0) -> list[Event]:
        """Return and discard the alert and intervention events of a run since the previous call."""
        return drain_events(self._event_buffers[run_index], presented=not self.context.muted)

    def get_notes(self, run_index: int = 0) -> list[str]:
        """Return an explanation for each model without an estimate in a run, and for rejected eyes."""
        notes = [
            runner.describe_missing_inputs()
            for runner in self._runners
            if not runner.has_estimated[run_index]
        ]
        if is_channel_rejected(self.states["eye_open_balance_s"][run_index]):
            notes.append(_REJECTED_EYES_NOTE)
        return notes
