"""A batch of one run that keeps its trace, and can be advanced one tick at a time."""

import itertools
from collections.abc import Mapping

from simbridge.core.events import (
    COMMANDS,
    INTERVENTION_KINDS,
    Event,
    EventKind,
    append_event,
    create_events_frame,
)
from simbridge.core.signals import SIGNAL_NAMES, TICKS_PER_S, Chunk
from simbridge.monitor.indicators import INDICATORS
from simbridge.scenario.schema import Scenario
from simbridge.simulation.backend import Backend, BackendInput, BackendOutput
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.remote_monitor_adapter import Estimates
from simbridge.simulation.results import ControlState, StepResult, VehicleState
from simbridge.simulation.state import RunEnding
from simbridge.simulation.vehicle_poses import PoseReader
from simbridge.world.road.corridor import Corridor


class SingleRun(Batch):
    """The run of one `seed`. Call `drain_chunk` at least once every `trace_ticks` ticks.

    The other arguments are those of `Batch`.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        config: SimulationConfig,
        *,
        corridor: Corridor | None,
        trace_ticks: int,
    ) -> None:
        super().__init__(scenario, [seed], config, corridor=corridor, trace_ticks=trace_ticks)
        self._drained_event_count = 0
        # Views are created once, because indexing a record by field name is slow.
        runs = self._runs
        self._pose_reader = PoseReader(runs, self._actors[0], self.corridor)
        self._sensed, self._truth = runs["sensed"]["by_index"][0], runs["truth"]["by_index"][0]
        self._kss = runs["driver"]["sleepiness"]["kss"]
        self._ego = runs["ego"][list(VehicleState._fields)]
        self._controls = runs["controls"][list(ControlState._fields)]
        self._is_intervention_active = runs["interventions"]["states"]["is_active"][0]
        self._is_command_active = runs["commands"]["states"]["intervention"]["is_active"][0]
        self._is_off_road = runs["ground_truth"]["is_off_road"]

    def advance_tick(
        self,
        controls: Mapping[str, float] | None = None,
        face: Mapping[str, float] | None = None,
        backend: Backend | None = None,
    ) -> StepResult:
        """Advance one tick. Any `controls`, `face` and `backend` replace the built-in models."""
        events = self._events[0]
        previous_event_count = len(events)
        self._advance_tick(controls, face, has_external_physics=backend is not None)
        if backend and self.running_count:
            self._apply_backend_output(backend.advance_tick(self.create_backend_input()))
        self._collect_events()
        return self.create_step_result(tuple(events[previous_event_count:]))

    def create_step_result(self, events: tuple[Event, ...] = ()) -> StepResult:
        """Copy the current state into a result that reports `events`."""
        ego, ego_position, actors = self._pose_reader.read_poses()
        return StepResult(
            tick=self.tick,
            signals=dict(zip(SIGNAL_NAMES, self._sensed.tolist(), strict=True)),
            true_signals=dict(zip(SIGNAL_NAMES, self._truth.tolist(), strict=True)),
            kss=self._kss.item(),
            alerts=self._monitors.get_alert_levels(),
            foreground_alert=self._monitors.get_foreground_alert(),
            events=events,
            ego=ego,
            ego_position=ego_position,
            controls=ControlState(*self._controls.item()),
            interventions=tuple(
                itertools.compress(INTERVENTION_KINDS, self._is_intervention_active.tolist())
            ),
            commands=tuple(itertools.compress(COMMANDS, self._is_command_active.tolist())),
            is_off_road=self._is_off_road.item(),
            actors=actors,
        )

    def create_backend_input(self) -> BackendInput:
        """Copy the current controls and vehicle poses for a backend."""
        ego, ego_position, actors = self._pose_reader.read_poses()
        controls, guard_rail_state = self._controls.item(), self._pose_reader.get_guard_rail_state()
        return BackendInput(
            self.tick / TICKS_PER_S, ControlState(*controls), ego, ego_position, actors, guard_rail_state
        )

    def _apply_backend_output(self, output: BackendOutput) -> None:
        self._ego[0] = output.ego
        for contact in output.contacts:
            run = self._runs[0]
            append_event(run.events, self.tick, EventKind.COLLISION, 1, contact.impact_speed_mps)
            run.ground_truth.last_jolt_tick = self.tick
            if run.ends_on_collision:
                run.ending = RunEnding.COLLISION
        if output.reset_cause:
            self.add_event(Event(self.tick / TICKS_PER_S, "reset", detail=output.reset_cause))

    def add_event(self, event: Event) -> None:
        """Add `event` to the run's events."""
        self._events[0].append(event)

    def get_latest_estimates(self) -> Estimates:
        """Return the newest row of the estimates table."""
        return self._monitors.get_latest_estimates(self.tick)

    def drain_chunk(self) -> Chunk:
        """Return the signals, estimates and events since the previous call."""
        self._collect_events()
        signals = self._trace.drain_signals(self.tick)
        estimates = self._monitors.drain_estimates(self.tick)
        if self._remote_adapter:  # Its columns replace the built-in indicators.
            plugin_columns = estimates.drop("time_s", *INDICATORS)
            estimates = self._remote_adapter.drain_estimates(self.tick).with_columns(plugin_columns)
        events = self._events[0][self._drained_event_count :]
        self._drained_event_count += len(events)
        return Chunk(signals, estimates, create_events_frame(events))

    def restore_tick(self) -> None:
        """Read `tick` from the run state, in case an interrupt prevented storing the kernel's result."""
        self.tick = int(self._runs["tick"][0])

    def get_notes(self) -> list[str]:
        """Return a message for each model that gave no estimate, and for each skipped script event."""
        first_skips = {
            event.level: event for event in reversed(self._events[0]) if event.kind == "script_skipped"
        }
        return self._monitors.get_notes() + [
            f"event[{number}] was skipped at {event.time_s:.1f} s: '{event.detail}' was not possible"
            for number, event in sorted(first_skips.items())
        ]
