"""Runs of one scenario with different seeds, advanced in lockstep."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from simbridge.core.errors import SimbridgeError
from simbridge.core.events import Event, drain_events
from simbridge.core.signal_ranges import is_out_of_range
from simbridge.core.signals import SIGNAL_NAMES, TICKS_PER_S
from simbridge.jit.records import set_fields
from simbridge.monitor.model_set import ModelSet, resolve_model_set
from simbridge.monitor.monitor_batch import MonitorBatch, create_standard_features
from simbridge.monitor.plugins.host import PluginHost, create_plugin_arrays
from simbridge.recording.run_summary import count_events
from simbridge.scenario.schema import Scenario
from simbridge.simulation.config import DEFAULT_SIMULATION_CONFIG, SimulationConfig
from simbridge.simulation.initialization import (
    create_actors,
    create_context,
    create_run_states,
    load_corridor,
)
from simbridge.simulation.online_metrics import summarize_metrics
from simbridge.simulation.remote_monitor_adapter import RemoteMonitorAdapter
from simbridge.simulation.results import RunResult, RunSummary
from simbridge.simulation.script_compiler import compile_script
from simbridge.simulation.state import RunEnding
from simbridge.simulation.step import DRIVE, PHYSICS, RESUME, SUSPEND, advance_runs
from simbridge.simulation.trace_buffer import TraceBuffer
from simbridge.world.road.corridor import Corridor
from simbridge.world.sensor_faults import create_fault_states


class Batch:
    """One run of `scenario` for each seed. It keeps metrics and events, but no signals.

    Args:
        scenario: The scenario of every run.
        seeds: One seed for each run. A run's results do not depend on the other seeds.
        config: The monitor and the driver.
        corridor: The road, if a backend has loaded it already.
        trace_ticks: The capacity of the trace buffer, for `SingleRun`.

    Raises:
        InputError: The scenario's road, a speed trace, the baseline or a model is invalid.
    """

    def __init__(
        self,
        scenario: Scenario,
        seeds: Sequence[int],
        config: SimulationConfig = DEFAULT_SIMULATION_CONFIG,
        *,
        corridor: Corridor | None = None,
        trace_ticks: int = 0,
    ) -> None:
        if trace_ticks and len(seeds) != 1:
            raise ValueError(f"trace_ticks requires exactly one seed, got {len(seeds)}")
        self.scenario, self.seeds = scenario, tuple(seeds)
        self.corridor = corridor or load_corridor(scenario.road)
        self.tick, self.running_count = 0, len(seeds)

        remote_monitor, model_set = config.remote_monitor, config.model_set
        if model_set is None:
            model_set = ModelSet() if remote_monitor else resolve_model_set(scenario.monitor)
        context = config.context or create_context(scenario, model_set, muted=config.muted)
        self.context = context.model_copy(update={"keeps_left": self.corridor.is_left_hand_traffic})
        self.model_set = model_set
        recorded_features = create_standard_features() if trace_ticks else None
        self._monitors = MonitorBatch(
            scenario.monitor,
            self.context,
            model_set,
            len(seeds),
            recorded_features,
            has_plugins=bool(remote_monitor or config.plugins),
        )
        self._plugin_host = host = self._monitors.plugin_host

        faulty_signals = {name for fault in scenario.fault for name in fault.signal_names}
        self._trace = TraceBuffer(trace_ticks, [name for name in SIGNAL_NAMES if name in faulty_signals])
        script = compile_script(scenario, has_virtual_driver=config.has_virtual_driver)
        self._runs = create_run_states(
            scenario, self.corridor, seeds, muted=context.muted, has_virtual_driver=config.has_virtual_driver
        )
        self._actors, order = create_actors(scenario, self.corridor, seeds, script)
        self._kernel_arrays = (
            self._runs,
            self._actors,
            order,
            np.tile(script.actions, (len(seeds), 1)),
            create_fault_states(scenario.fault, seeds),
            self._monitors.states,
            self._monitors.accumulators,
            self._monitors.ring_buffers,
            *((host.states, host.outputs) if host else create_plugin_arrays(self._monitors.states[:0])),
            self.corridor.stations,
            script.trace_speeds_mps,
            self._trace.true_signal_indices,
            self._trace.values,
            self._trace.positions,
        )
        self._events: list[list[Event]] = [[] for _ in seeds]
        self._world_event_counts = self._runs["events"]["count"]

        self._remote_adapter = None
        if host:
            host.observation.bind_signals(self._runs["sensed"]["by_index"])
            if remote_monitor:
                remote_monitor.reset_runs(scenario.monitor, self.context, seeds)
                self._remote_adapter = RemoteMonitorAdapter(remote_monitor, host.states, trace_ticks > 0)
                host.add_plugin("the remote monitor", self._remote_adapter)
            for spec in config.plugins:
                host.add_plugin(spec.name, spec.create_instance())

    def run_headless(self, until_tick: int | None = None) -> None:
        """Run with the virtual driver until `until_tick`, or by default until every run has ended."""
        end_tick = round(self.scenario.duration_s * TICKS_PER_S) if until_tick is None else until_tick
        while self.running_count and self.tick < end_tick:
            self._advance_to(
                min(self._monitors.get_next_inference_tick(self.tick), end_tick), DRIVE | PHYSICS
            )

    def get_results(self) -> list[RunResult]:
        """Return the result of each run up to the current tick, in the order of `seeds`."""
        self._collect_events()
        return [
            RunResult(seed, self._summarize_run(index), tuple(self._events[index]))
            for index, seed in enumerate(self.seeds)
        ]

    def _advance_tick(
        self,
        controls: Mapping[str, float] | None = None,
        face: Mapping[str, float] | None = None,
        *,
        has_external_physics: bool = False,
    ) -> None:
        if not self.running_count:
            raise SimbridgeError(f"cannot advance past tick {self.tick}: the run has ended")
        if face:
            set_fields(self._runs["truth"], **_mask_invalid_signals(face))
        flags = 0 if has_external_physics else PHYSICS
        if controls is None:
            flags |= DRIVE
        else:
            set_fields(self._runs["driver_controls"], **controls)
        self._advance_to(self.tick + 1, flags)

    def _advance_to(self, stop_tick: int, flags: int) -> None:
        """Advance to `stop_tick`, at most the next inference tick, and run the models that are due."""
        if self._plugin_host:
            self._advance_with_plugins(self._plugin_host, stop_tick, flags)
        else:
            self._call_kernel(stop_tick - self.tick, flags)
        self._monitors.run_due_models(self.tick)

    def _advance_with_plugins(self, host: PluginHost, stop_tick: int, flags: int) -> None:
        """Each kernel call runs from one call of the plug-ins to the next."""
        self._call_kernel(1, SUSPEND)
        while self.running_count and self.tick < stop_tick:
            due_tick = host.call_plugins(self.tick)
            if due_tick < stop_tick:
                self._call_kernel(due_tick - self.tick + 1, flags | RESUME | SUSPEND)
            else:
                self._call_kernel(stop_tick - self.tick, flags | RESUME)

    def _call_kernel(self, tick_count: int, flags: int) -> None:
        self.tick, self.running_count, needs_drain = advance_runs(*self._kernel_arrays, tick_count, flags)
        if needs_drain:
            self._collect_events()

    def _collect_events(self) -> None:
        """Drain the kernel's event buffers into `_events`, and name the action of each script event."""
        for index in (self._world_event_counts + self._monitors.event_counts).nonzero()[0].tolist():
            for event in (*self._monitors.drain_events(index), *drain_events(self._runs["events"][index])):
                if event.kind in ("script", "script_skipped"):
                    event = event._replace(detail=self.scenario.event[event.level - 1].do)
                self._events[index].append(event)

    def _summarize_run(self, index: int) -> RunSummary:
        run = self._runs[index]
        duration_s = int(run["tick"]) / TICKS_PER_S
        return {
            "duration_s": duration_s,
            "ended_by": RunEnding(run["ending"]).label,
            **count_events(self._events[index], duration_s),
            "traffic_collisions": int(run["traffic"]["collision_count"]),
            **summarize_metrics(run["metrics"]),
        }


def _mask_invalid_signals(signals: Mapping[str, float]) -> dict[str, float]:
    """Replace each value outside its signal's range with NaN."""
    return {name: math.nan if is_out_of_range(name, value) else value for name, value in signals.items()}
