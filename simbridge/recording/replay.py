"""Run the monitor over a recorded run or a log."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl
from pydantic import BaseModel, Field

from simbridge import __version__
from simbridge.core.config import validate_config
from simbridge.core.errors import InputError, Parameter
from simbridge.core.events import ANNOTATION_KINDS, WITHHELD_KINDS
from simbridge.core.signals import TICK_S, TICKS_PER_S, Chunk
from simbridge.log_import import ImportedLog, read_log
from simbridge.monitor.context import Context, MonitorSetup
from simbridge.monitor.model_set import ModelSelection, ModelSet, resolve_model_set
from simbridge.monitor.onnx_model import Model, load_model, parse_model
from simbridge.monitor.plugins.loader import PluginSpec
from simbridge.monitor.streaming import Monitor
from simbridge.recording.metrics.signal_arrays import count_rows
from simbridge.recording.monitor_source import iter_log_chunks
from simbridge.recording.recorder import RunRecorder, get_chunk_ticks
from simbridge.recording.rested_baseline import apply_rested_baseline
from simbridge.recording.run_directory import ROAD_FILE_NAME, Run, load, validate_output_directory
from simbridge.recording.run_metadata import DriverKind, RunMetadata, RunOutcome, VehicleSize
from simbridge.recording.run_summary import MONITOR_KEYS, SUMMARY_KEYS, SummaryValue
from simbridge.scenario.loader import apply_overrides
from simbridge.scenario.monitor_config import MonitorConfig


class _StoredModel(BaseModel, defer_build=True):
    """An entry of `models` in run.json."""

    name: str
    role: str
    decides: bool
    file: str


class _StoredPlugin(BaseModel, defer_build=True):
    """An entry of `plugins` in run.json. A replay compares it, and never loads it."""

    name: str
    sha256: str | None
    parameters: dict[str, object]


class _StoredMetadata(BaseModel, defer_build=True):
    """The entries of run.json that a replay reads. A log has only `context`."""

    driver: DriverKind = "log"
    versions: dict[str, str] = Field(default_factory=dict)
    monitor: MonitorConfig = Field(default_factory=MonitorConfig)
    context: Context = Field(default_factory=Context)
    models: list[_StoredModel] = Field(default_factory=list)
    plugins: list[_StoredPlugin] = Field(default_factory=list)
    scenario: dict[str, object] | None = None
    seed: int | None = None
    backend: str | None = None
    vehicle: VehicleSize | None = None
    study: dict[str, object] | None = None


class _ReplaySource:
    """The `RunSource` of a replay. `inherited_summary` applies only if the replay reaches the end."""

    def __init__(
        self, monitor: Monitor, inherited_summary: Mapping[str, SummaryValue], notes: Sequence[str] = ()
    ) -> None:
        self._monitor, self._inherited_summary, self._notes = monitor, inherited_summary, notes
        self.is_complete = False

    def take_chunk(self) -> None:
        """Return no rows: an interrupted replay ends at its last whole chunk."""

    def get_outcome(self) -> RunOutcome:
        notes = [*self._notes, *self._monitor.notes]
        if not self.is_complete:
            return RunOutcome(notes=notes)
        ended_by = str(self._inherited_summary.get("ended_by", "log_end"))
        return RunOutcome(ended_by=ended_by, summary=self._inherited_summary, notes=notes)


def replay_recording(
    source: Path | Run | pl.DataFrame,
    *,
    mapping_path: Path | None = None,
    model: ModelSelection = None,
    plugins: Sequence[PluginSpec] = (),
    overrides: Mapping[str, object] | None = None,
    output_directory: Path | None = None,
    progress_callback: Callable[[float], None] | None = None,
) -> Run:
    """Run the monitor over `source`, and return the new run.

    Args:
        source: A run, a run directory, a log file, or a table of samples.
        mapping_path: A log's column mapping file.
        model: Replaces the recorded or default model of the same role.
        plugins: The plug-ins to run. Those that `source` records are never loaded.
        overrides: Values for `monitor.*` and `context.*`, by dotted key.
        output_directory: Where to write the run, or None to keep it in memory.
        progress_callback: Called after each chunk with the seconds replayed.
    """
    if output_directory:
        validate_output_directory(output_directory)
    recording, name = _open_source(source, mapping_path)
    run = recording if isinstance(recording, Run) else None
    info = recording.info if isinstance(recording, Run) else {"context": recording.context}
    stored = validate_config(_StoredMetadata, info, name)
    setup = apply_overrides(MonitorSetup(monitor=stored.monitor, context=stored.context), overrides or {})
    model_set = _resolve_replay_models(run, stored, setup.monitor, model)
    context = setup.context
    if setup.monitor.baseline != stored.monitor.baseline:
        context = apply_rested_baseline(context, setup.monitor.baseline, model_set)
    monitor = Monitor(model_set, settings=setup.monitor, context=context, record=True, plugins=plugins)
    road = run.read_file(ROAD_FILE_NAME) if run else None
    metadata = RunMetadata(
        driver=stored.driver,
        monitor_settings=monitor.settings,
        context=monitor.context,
        model_set=model_set,
        plugins=plugins,
        scenario=stored.scenario,
        seed=stored.seed,
        backend=stored.backend,
        vehicle=stored.vehicle,
        replay_of=name,
        opendrive=road.decode() if road else None,
        details={"study": stored.study} if stored.study else {},
    )
    if isinstance(recording, Run):
        chunks, replay = (
            _iter_run_chunks(monitor, recording),
            _ReplaySource(
                monitor,
                _get_inherited_summary(recording),
                [*_describe_version_change(stored), *_describe_plugin_changes(stored, plugins)],
            ),
        )
    else:
        chunks, replay = iter_log_chunks(monitor, recording.samples), _ReplaySource(monitor, recording.counts)
    with RunRecorder(metadata, replay, output_directory) as recorder:
        for chunk in chunks:
            recorder.add_chunk(chunk)
            if progress_callback:
                progress_callback(monitor.tick * TICK_S)
        replay.is_complete = True
    return recorder.result


def _open_source(
    source: Path | Run | pl.DataFrame, mapping_path: Path | None
) -> tuple[Run | ImportedLog, str]:
    """Return the run or log at `source`, and its name for messages and run.json."""
    if isinstance(source, pl.DataFrame):
        return read_log(Path("the table"), mapping_path, source), "a table"
    if not isinstance(source, Path | Run):
        raise InputError(f"replay takes a path, a run or a polars DataFrame, not {type(source).__name__}")
    if isinstance(source, Path) and not source.is_dir():
        return read_log(source, mapping_path), str(source)
    if mapping_path:
        raise InputError(
            t"{Parameter('map')} would have no effect: a run already has simbridge's column names"
        )
    run = source if isinstance(source, Run) else load(source)
    return run, str(run.folder or "a run in memory")


def _describe_version_change(stored: _StoredMetadata) -> list[str]:
    """Return a note if another release recorded the run, since a replay is exact only within a release."""
    version = stored.versions.get("simbridge", __version__)
    if version == __version__:
        return []
    return [
        f"simbridge {version} recorded this run; the replay applies the monitor of {__version__}, "
        "so its alerts and estimates can differ"
    ]


def _describe_plugin_changes(stored: _StoredMetadata, plugins: Sequence[PluginSpec]) -> list[str]:
    """Return a note for each recorded plug-in that `plugins` lack, or have with other code or parameters."""
    current = [_StoredPlugin.model_validate(spec.to_info()) for spec in plugins]
    return [
        f"the run used the plug-in {entry.name}, which the replay omits or runs with other code or "
        "parameters, so its alerts and estimates can differ"
        for entry in stored.plugins
        if entry not in current
    ]


def _get_inherited_summary(run: Run) -> dict[str, SummaryValue]:
    """Return the summary entries that a replay copies from `run` instead of computing them.

    A simulation measured its driving metrics before the signals were rounded for storage. Those of any other
    run came from its signals and context, and a replay can override the context.
    """
    computed_keys = MONITOR_KEYS if "scenario" in run.info else set(SUMMARY_KEYS) - {"ended_by"}
    return {key: value for key, value in run.summary.items() if key not in computed_keys}


def _resolve_replay_models(
    run: Run | None, stored: _StoredMetadata, settings: MonitorConfig, model: ModelSelection
) -> ModelSet:
    """Return the run's stored models, except for those that `model` or changed `settings` replace."""
    if run is None:
        return resolve_model_set(settings, model)
    stored_models = {
        entry.role: _load_stored_model(run, entry)
        for entry in stored.models
        if entry.decides and getattr(settings, key := f"{entry.role}_model") == getattr(stored.monitor, key)
    }
    if settings.compare != stored.monitor.compare:
        return resolve_model_set(settings, model, stored_models)
    primary = resolve_model_set(settings.model_copy(update={"compare": ()}), model, stored_models).primary
    return ModelSet(
        primary, tuple(_load_stored_model(run, entry) for entry in stored.models if not entry.decides)
    )


def _load_stored_model(run: Run, entry: _StoredModel) -> Model:
    relative_path = f"models/{Path(entry.file).name}"
    content = run.read_file(relative_path)
    return parse_model(content, entry.name, relative_path) if content else load_model(entry.name)


def _iter_run_chunks(monitor: Monitor, run: Run) -> Iterator[Chunk]:
    """Return the signals and ground-truth events of `run`, with new estimates and alerts from `monitor`."""
    # The tables are opened before the first chunk, so that a damaged run leaves no output directory.
    signals, chunk_ticks = run.scan("signals"), get_chunk_ticks(is_live=False)
    events = run.events.filter(~pl.col("kind").is_in([*WITHHELD_KINDS, *ANNOTATION_KINDS]))
    first_ticks = range(0, max(count_rows(signals), 1), chunk_ticks)
    chunk_index = (pl.col("time_s") // (chunk_ticks / TICKS_PER_S)).clip(0, len(first_ticks) - 1)

    def replay_chunk(index: int, first_tick: int) -> Chunk:
        chunk_signals = signals.slice(first_tick, chunk_ticks).collect()
        monitor.feed_ticks(chunk_signals)
        _, estimates, alerts = monitor.take()
        return Chunk(chunk_signals, estimates, pl.concat([alerts, events.filter(chunk_index == index)]))

    return (replay_chunk(index, first_tick) for index, first_tick in enumerate(first_ticks))
