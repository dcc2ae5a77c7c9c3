"""One recorded run on any backend, headless or one tick at a time."""

import contextlib
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Self

import polars as pl

from simbridge.core.events import Event
from simbridge.core.signals import TICKS_PER_S, Chunk
from simbridge.recording.recorder import RunRecorder, get_chunk_ticks
from simbridge.recording.run_directory import Run, validate_output_directory
from simbridge.recording.run_metadata import RunMetadata, RunOutcome, VehicleSize
from simbridge.scenario.schema import Scenario
from simbridge.simulation.backend import Backend, BackendInfo
from simbridge.simulation.config import (
    DEFAULT_OUTPUT_CONFIG,
    DEFAULT_SIMULATION_CONFIG,
    OutputConfig,
    SimulationConfig,
)
from simbridge.simulation.remote_monitor_adapter import Estimates
from simbridge.simulation.results import RunResult, StepResult
from simbridge.simulation.single_run import SingleRun
from simbridge.simulation.state import RunEnding
from simbridge.world.vehicle_dynamics import get_chassis

_EMBEDDED_BACKEND = BackendInfo("embedded", {})


class SimulationSession:
    """A context manager that finishes the recording and then closes the backend, even after an exception.

    Args:
        scenario: The scenario to run.
        seed: Determines the virtual driver, the traffic and the sensor faults.
        config: The monitor and the driver.
        output: The run directory and the callbacks.
        backend: Replaces the embedded physics.

    Raises:
        InputError: An input of the scenario is invalid, or `output.directory` already holds results.
        BackendError: The backend or the remote monitor failed.
        PluginError: A plug-in failed.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int = 0,
        config: SimulationConfig = DEFAULT_SIMULATION_CONFIG,
        output: OutputConfig = DEFAULT_OUTPUT_CONFIG,
        backend: Backend | None = None,
    ) -> None:
        if output.directory:
            validate_output_directory(output.directory)
        is_live = (
            output.live
            or not config.has_virtual_driver
            or backend is not None
            or bool(output.chunk_callbacks)
        )
        self._output, self._backend = output, backend
        self._latest_step: StepResult | None = None
        with contextlib.ExitStack() as cleanup:
            if backend:
                cleanup.callback(backend.close)
            self._run = run = SingleRun(
                scenario,
                seed,
                config,
                corridor=backend.load_road(scenario) if backend else None,
                trace_ticks=min(get_chunk_ticks(is_live), round(scenario.duration_s * TICKS_PER_S)),
            )
            self.scenario, self.corridor, self.context = scenario, run.corridor, run.context
            backend_info = backend.start_run(run.create_backend_input()) if backend else _EMBEDDED_BACKEND
            metadata = _create_metadata(run, config, output, backend_info)
            self._source = _RecordingSource(run)
            self._recorder = RunRecorder(
                metadata,
                self._source,
                output.directory,
                is_live=is_live,
                chunk_callbacks=output.chunk_callbacks,
            )
            self._cleanup = cleanup.pop_all()

    @property
    def is_running(self) -> bool:
        """Whether the run has not ended."""
        return self._run.running_count > 0

    @property
    def tick(self) -> int:
        """The number of completed ticks."""
        return self._run.tick

    @property
    def time_s(self) -> float:
        """The simulated time."""
        return self._run.tick / TICKS_PER_S

    @property
    def latest_step(self) -> StepResult:
        """The result of the current tick. If `advance_tick` did not produce it, it has no events."""
        if self._latest_step is None or self._latest_step.tick != self.tick:
            self._latest_step = self._run.create_step_result()
        return self._latest_step

    @property
    def result(self) -> Run:
        """The recorded run, available after the `with` block."""
        return self._recorder.result

    def run_to_end(self, progress_callback: Callable[[float], None] | None = None) -> None:
        """Run with the virtual driver, calling `progress_callback` with `time_s` after each chunk."""
        while self.is_running:
            end_tick = self._recorder.next_flush_tick
            if self._backend:
                while self.is_running and self.tick < end_tick:
                    self.advance_tick()
            else:
                self._run.run_headless(end_tick)
                self._recorder.flush()
            if progress_callback:
                progress_callback(self.time_s)

    def advance_tick(
        self,
        controls: Mapping[str, float] | None = None,
        face: Mapping[str, float] | None = None,
        columns: Mapping[str, float] | None = None,
    ) -> StepResult:
        """Advance one tick, and pass its result to the step callbacks.

        Args:
            controls: A human driver's inputs, by `ControlState` field. An omitted field keeps its value.
                With None, the virtual driver drives.
            face: A human driver's face signals, by name. A value outside the signal's range becomes NaN.
            columns: Additional columns of the signals table. Pass the same keys on every tick.

        Raises:
            SimbridgeError: The run has ended.
        """
        for name, value in (columns or {}).items():
            self._source.extra_columns.setdefault(name, []).append(value)
        self._latest_step = step = self._run.advance_tick(controls, face, self._backend)
        for callback in self._output.step_callbacks:
            callback(step)
        self._recorder.flush_if_due(self.tick)
        return step

    def add_event(self, event: Event) -> None:
        """Record `event`, which the caller raised, and pass it to the added-event callbacks."""
        self._run.add_event(event)
        for callback in self._output.added_event_callbacks:
            callback(event)

    def add_final_metadata(self, **entries: object) -> None:
        """Add or replace `entries` that run.json receives when the session ends."""
        self._source.final_metadata |= entries

    def get_latest_estimates(self) -> Estimates:
        """Return the newest row of the estimates table, with None for a missing value."""
        return self._run.get_latest_estimates()

    def get_run_result(self) -> RunResult:
        """Return the summary and the events up to the current tick."""
        return self._run.get_results()[0]

    def flush_recording(self) -> None:
        """Record everything up to the current tick. This is automatic, but call it before a pause."""
        self._recorder.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._cleanup:
            self._run.restore_tick()
            self._recorder.close(error)


def _create_metadata(
    run: SingleRun, config: SimulationConfig, output: OutputConfig, backend_info: BackendInfo
) -> RunMetadata:
    scenario = output.recorded_scenario or run.scenario
    chassis = get_chassis(scenario.vehicle.kind)
    return RunMetadata(
        scenario=scenario.model_dump(mode="json"),
        seed=run.seeds[0],
        driver="virtual" if config.has_virtual_driver else "human",
        backend=backend_info.name,
        backend_details={"name": backend_info.name, **backend_info.details},
        vehicle=VehicleSize(chassis.length_m, chassis.width_m),
        opendrive=run.corridor.opendrive,
        monitor_settings=scenario.monitor,
        context=run.context,
        model_set=run.model_set,
        plugins=config.plugins,
        details=output.metadata,
    )


class _RecordingSource:
    """The recorder's `RunSource`: the tables and outcome of `run`, plus what the session's caller added."""

    def __init__(self, run: SingleRun) -> None:
        self._run = run
        self.extra_columns: dict[str, list[float]] = {}
        self.final_metadata: dict[str, object] = {}

    def take_chunk(self) -> Chunk:
        chunk = self._run.drain_chunk()
        if not self.extra_columns:
            return chunk
        # An interrupted tick has values but no row.
        signals = chunk.signals.with_columns(
            pl.Series(name, values[: chunk.signals.height], pl.Float64).fill_nan(None)
            for name, values in self.extra_columns.items()
        )
        self.extra_columns = {name: [] for name in self.extra_columns}
        return chunk._replace(signals=signals)

    def get_outcome(self) -> RunOutcome:
        summary = self._run.get_results()[0].summary
        ended_by = str(summary["ended_by"])
        return RunOutcome(
            ended_by=None if ended_by == RunEnding.RUNNING.label else ended_by,
            summary=summary,
            notes=self._run.get_notes(),
            details=self.final_metadata,
        )
