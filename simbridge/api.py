"""The public functions `simbridge.run` and `simbridge.replay`, which the commands of those names also use."""

import contextlib
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from simbridge.carla.config import resolve_carla_config
from simbridge.core.errors import InputError, Parameter
from simbridge.monitor.model_set import ModelSelection, resolve_model_set
from simbridge.monitor.plugins.loader import PluginSource, PluginSpec, apply_plugin_parameters, load_plugins
from simbridge.recording.run_directory import Run
from simbridge.scenario.loader import ScenarioSource, is_muted, resolve_scenario, validate_seed
from simbridge.scenario.schema import Scenario
from simbridge.simulation.backend import Backend
from simbridge.simulation.config import OutputConfig, SimulationConfig
from simbridge.simulation.session import SimulationSession

type ProgressCallback = Callable[[float], None]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The arguments of `run` that are not part of the scenario. `run` documents them."""

    seed: int = 0
    warnings: str = "live"
    models: ModelSelection = None
    plugins: Sequence[PluginSpec] = ()
    backend: str | Backend = "embedded"
    carla_address: str | None = None
    carla_python: str | Path | None = None
    monitor_address: str | None = None
    publish_address: str | None = None
    key_directory: Path | None = None
    watch: bool = False
    output_directory: Path | None = None
    write_report: bool = True

    def __post_init__(self) -> None:
        if self.key_directory and not (self.monitor_address or self.publish_address):
            raise InputError(
                t"{Parameter('keys')} would have no effect "
                t"without {Parameter('monitor')} or {Parameter('publish')}"
            )


def run(
    scenario: ScenarioSource,
    *,
    seed: int = 0,
    duration: float | None = None,
    warnings: str = "live",
    model: ModelSelection = None,
    compare: Sequence[str | Path] = (),
    plugins: Sequence[PluginSource] = (),
    road: str | Path | None = None,
    overrides: Mapping[str, object] | None = None,
    backend: str | Backend = "embedded",
    carla: str | None = None,
    carla_python: str | Path | None = None,
    monitor: str | None = None,
    publish: str | None = None,
    keys: str | Path | None = None,
    watch: bool = False,
    out: str | Path | None = None,
    report: bool = True,
    progress: ProgressCallback | None = None,
) -> Run:
    """Simulate one closed-loop drive with a virtual driver.

    Args:
        scenario: Name of a shipped scenario, path of a scenario file, or a dict with a file's keys.
        seed: Random seed of the driver and the traffic.
        duration: Duration in seconds. None uses the scenario's.
        warnings: "live" presents alerts to the driver. "muted" only records them.
        model: Name or ONNX file of a model, or a list of them. Each replaces the model of its role.
        compare: Names or ONNX files of comparison models, which are recorded but raise no alerts.
        plugins: Plug-ins, each as FILE.py:CLASS, MODULE:CLASS, a class or an instance. The override
            `plugin.CLASS.NAME` is an argument of that class.
        road: OpenDRIVE file that replaces the scenario's road.
        overrides: Scenario values by dotted key, such as `{"driver.kss": 8}`.
        backend: "embedded" or "carla".
        carla: HOST:PORT of the CARLA server. Requires `backend="carla"`; the default is 127.0.0.1:2000.
        carla_python: Interpreter that has CARLA's client. None selects one that matches the server.
        monitor: ZeroMQ address of a remote monitor that replaces the built-in one.
        publish: ZeroMQ address at which to publish signals and alerts.
        keys: Directory of the CURVE keys for `monitor` and `publish`.
        watch: Whether to show the drive in the cockpit window.
        out: Run directory to write. With None, nothing is written.
        report: Whether to write report.html into `out`.
        progress: Called periodically with the simulated time in seconds.

    Returns:
        The run's signals, estimates, events and summary.

    Raises:
        SimbridgeError: An argument is invalid, or the simulator, a connection or the disk failed.
    """
    specs, overrides = apply_plugin_parameters(load_plugins(plugins), merge_overrides(overrides, compare))
    resolved = resolve_scenario(scenario, overrides, duration=duration, road=road)
    options = RunOptions(
        seed=seed,
        warnings=warnings,
        models=model,
        plugins=specs,
        backend=backend,
        carla_address=carla,
        carla_python=carla_python,
        monitor_address=monitor,
        publish_address=publish,
        key_directory=Path(keys) if keys else None,
        watch=watch,
        output_directory=Path(out) if out else None,
        write_report=report,
    )
    return execute_run(resolved, options, progress)


def execute_run(scenario: Scenario, options: RunOptions, progress_callback: ProgressCallback | None) -> Run:
    """Simulate `scenario` with `options`, and report the simulated seconds to `progress_callback`."""
    seed = validate_seed(options.seed)
    with contextlib.ExitStack() as stack:
        config = _create_simulation_config(scenario, options, stack)
        output = _create_output_config(options, stack)
        if options.watch:
            from simbridge.cockpit.window import open_display

            open_display()  # Without a display, fail before anything is written.
        backend = _create_backend(options)
        with SimulationSession(scenario, seed, config, output, backend) as session:
            if options.watch:
                from simbridge.cockpit.spectator import run_spectator_view

                run_spectator_view(session, backend)
            else:
                session.run_to_end(progress_callback)
    return finalize_run(session.result, options.write_report)


def replay(
    log: str | Path | Run | pl.DataFrame,
    *,
    map: str | Path | None = None,
    model: ModelSelection = None,
    compare: Sequence[str | Path] = (),
    plugins: Sequence[PluginSource] = (),
    overrides: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    report: bool = True,
    progress: ProgressCallback | None = None,
) -> Run:
    """Run the monitor over recorded signals.

    Args:
        log: A `Run`, a run directory, a CSV, TSV or Parquet log, or a table with a `time_s` column.
        map: TOML file that maps the log's columns and units to signals.
        model: Name or ONNX file of a model, or a list of them. Each replaces the model of its role.
        compare: Names or ONNX files of comparison models, which are recorded but raise no alerts.
        plugins: As for `run`. Their commands are recorded, and have no effect.
        overrides: Values by dotted key, under `monitor.`, `context.` or `plugin.`.
        out: Run directory to write. With None, nothing is written.
        report: Whether to write report.html into `out`.
        progress: Called periodically with the replayed time in seconds.

    Returns:
        The replay's signals, estimates, events and summary.

    Raises:
        SimbridgeError: An argument or the log is invalid, or the disk failed.
    """
    from simbridge.recording.replay import replay_recording

    specs, overrides = apply_plugin_parameters(load_plugins(plugins), merge_overrides(overrides, compare))
    result = replay_recording(
        Path(log) if isinstance(log, str) else log,
        mapping_path=Path(map) if map else None,
        model=model,
        plugins=specs,
        overrides=overrides,
        output_directory=Path(out) if out else None,
        progress_callback=progress,
    )
    return finalize_run(result, report)


def finalize_run(result: Run, write_report: bool) -> Run:
    """Log the notes of `result`, such as why an estimate is missing, and return it.

    If `write_report` is set and the run has a directory, also write its report.html.
    """
    for note in result.info["notes"]:
        logging.getLogger("simbridge").warning(note)
    if result.folder and write_report:
        from simbridge.reports.run_report import write_run_report

        write_run_report(result.folder)
    return result


def merge_overrides(
    overrides: Mapping[str, object] | None, comparison_models: Sequence[str | Path]
) -> dict[str, object]:
    """Return a caller's `overrides`, with `comparison_models` added as `monitor.compare`."""
    if not isinstance(overrides, Mapping | None):
        raise InputError(f"overrides must be a dict such as {{'driver.kss': 8}}, got {overrides!r:.60}")
    merged = dict(overrides or {})
    if comparison_models:
        merged["monitor.compare"] = comparison_models
    return merged


def _create_simulation_config(
    scenario: Scenario, options: RunOptions, stack: contextlib.ExitStack
) -> SimulationConfig:
    """Load the models, or connect to the remote monitor until `stack` closes."""
    config = SimulationConfig(muted=is_muted(options.warnings), plugins=options.plugins)
    if not options.monitor_address:
        return replace(config, model_set=resolve_model_set(scenario.monitor, options.models))
    if options.models or scenario.monitor.compare:
        raise InputError(
            t"{Parameter('model')} and {Parameter('compare')} would have no effect "
            t"with {Parameter('monitor')}: a remote monitor runs its own models"
        )
    from simbridge.messaging.remote_monitor import RemoteMonitor

    remote_monitor = RemoteMonitor(options.monitor_address, key_directory=options.key_directory)
    return replace(config, remote_monitor=stack.enter_context(remote_monitor))


def _create_output_config(options: RunOptions, stack: contextlib.ExitStack) -> OutputConfig:
    """Configure the recording. If requested, open a publisher until `stack` closes."""
    output = OutputConfig(
        directory=options.output_directory,
        live=options.watch,
        metadata={"outside_monitor": options.monitor_address} if options.monitor_address else {},
    )
    if not options.publish_address:
        return output
    from simbridge.messaging.publisher import Publisher

    publisher = stack.enter_context(Publisher(options.publish_address, key_directory=options.key_directory))
    return replace(output, chunk_callbacks=[publisher.publish_chunk], step_callbacks=[publisher.publish_tick])


def _create_backend(options: RunOptions) -> Backend | None:
    """Return the backend that moves the ego vehicle, or None for the embedded one."""
    backend = options.backend
    backend_name = backend if isinstance(backend, str) else "embedded"
    config = resolve_carla_config(backend_name, options.carla_address, options.carla_python)
    if config is None:
        return None if isinstance(backend, str) else backend
    from simbridge.carla.backend.carla_backend import CarlaBackend

    if not options.watch:
        return CarlaBackend(config)
    from simbridge.cockpit.drive_display import create_camera_specs

    return CarlaBackend(config, create_camera_specs())
