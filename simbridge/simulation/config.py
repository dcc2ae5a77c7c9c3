"""The options of a batch and of a recorded session."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simbridge.core.events import Event
from simbridge.core.signals import Chunk
from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.plugins.loader import PluginSpec
from simbridge.scenario.schema import Scenario
from simbridge.simulation.remote_monitor_adapter import RemoteMonitorProtocol
from simbridge.simulation.results import StepResult


@dataclass(frozen=True, kw_only=True)
class SimulationConfig:
    """The monitor and the driver of a simulation.

    Attributes:
        muted: Record alerts, intervention requests and commands, but withhold them from driver and vehicle.
        model_set: The monitor's models. By default the scenario's, or none with `remote_monitor`.
        context: Replaces the context derived from the scenario, including its `muted`.
        remote_monitor: Replaces the built-in monitor.
        plugins: Each batch gets its own instances.
        has_virtual_driver: False when a human drives.
    """

    muted: bool = False
    model_set: ModelSet | None = None
    context: Context | None = None
    remote_monitor: RemoteMonitorProtocol | None = None
    plugins: Sequence[PluginSpec] = ()
    has_virtual_driver: bool = True


@dataclass(frozen=True, kw_only=True)
class OutputConfig:
    """The destinations of a session's recording.

    Attributes:
        directory: The run directory, or None to keep the run in memory.
        live: Flush every simulated second instead of every twenty minutes. A human driver, a backend or a
            chunk callback implies it.
        metadata: Additional entries for run.json.
        recorded_scenario: The scenario to record in run.json, if the one that runs has temporary file paths.
        chunk_callbacks: Called with each chunk after it is recorded.
        step_callbacks: Called with the result of each `advance_tick`. A headless run on the embedded
            backend advances many ticks at once, and does not call them.
        added_event_callbacks: Called with each event passed to `add_event`, which is in no step result.
    """

    directory: Path | None = None
    live: bool = False
    metadata: Mapping[str, object] = field(default_factory=dict)
    recorded_scenario: Scenario | None = None
    chunk_callbacks: Sequence[Callable[[Chunk], None]] = ()
    step_callbacks: Sequence[Callable[[StepResult], None]] = ()
    added_event_callbacks: Sequence[Callable[[Event], None]] = ()


DEFAULT_SIMULATION_CONFIG, DEFAULT_OUTPUT_CONFIG = SimulationConfig(), OutputConfig()
