"""`RunRecorder`: the flush policy and the finish path of every run, drive, attach, serve and replay."""

import datetime
import platform
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Protocol, Self

from simbridge import __version__
from simbridge.core.process import defer_interrupts
from simbridge.core.signals import TICKS_PER_S, Chunk
from simbridge.recording.run_directory import RUN_FORMAT_VERSION, Run, create_empty_tables
from simbridge.recording.run_metadata import RunMetadata, RunOutcome
from simbridge.recording.run_summary import SUMMARY_KEYS, sort_summary_keys
from simbridge.recording.run_writer import RunWriter

_LIVE_CHUNK_TICKS = TICKS_PER_S
_HEADLESS_CHUNK_TICKS = 1200 * TICKS_PER_S
_HEADLESS_JOURNAL_INTERVAL_S = 0.5  # Of wall time, so a run that finishes sooner writes no journals.
_RECORDED_LIBRARIES = ("numpy", "numba", "onnxruntime", "polars")


class RunSource(Protocol):
    """The producer of a run's rows."""

    def take_chunk(self) -> Chunk | None:
        """Return the rows since the last call, or None if they were all passed to `add_chunk`."""

    def get_outcome(self) -> RunOutcome:
        """Return the outcome. It is called once, after the last `take_chunk`."""


def get_chunk_ticks(is_live: bool) -> int:
    """Return the number of ticks between two flushes of a recorder with this `is_live`."""
    return _LIVE_CHUNK_TICKS if is_live else _HEADLESS_CHUNK_TICKS


class RunRecorder:
    """A context manager that records `source`, and finishes the recording however its block ends.

    If the process is killed instead, the directory still loads, up to the last chunk in its journals.

    Args:
        metadata: What is known at the start. It is written to run.json at once.
        source: Supplies the chunks and the outcome.
        output_directory: The run directory to create, or None to keep the run in memory.
        is_live: Flush every simulated second, and journal each chunk at once. Otherwise flush every twenty
            simulated minutes, and journal at most every 0.5 s of wall time.
        chunk_callbacks: Called with each chunk after it is stored.

    Attributes:
        result: The finished run, available after the block.
    """

    result: Run

    def __init__(
        self,
        metadata: RunMetadata,
        source: RunSource,
        output_directory: Path | None = None,
        *,
        is_live: bool = False,
        chunk_callbacks: Sequence[Callable[[Chunk], None]] = (),
    ) -> None:
        self._source, self._directory, self._chunk_callbacks = source, output_directory, chunk_callbacks
        self._chunk_ticks = get_chunk_ticks(is_live)
        self._journal_interval_s = 0.0 if is_live else _HEADLESS_JOURNAL_INTERVAL_S
        self._info, self._files = _describe_environment() | metadata.to_info(), metadata.collect_files()
        self._writer = RunWriter(output_directory, {**self._info, "finished": False}, self._files)
        self._last_journal_s = time.monotonic()

    @property
    def next_flush_tick(self) -> int:
        """The tick at which the next flush is due."""
        return (self._writer.tick_count // self._chunk_ticks + 1) * self._chunk_ticks

    def flush_if_due(self, tick: int) -> None:
        """Flush if the source, which has produced `tick` ticks, has completed a chunk."""
        if tick >= self.next_flush_tick:
            self.flush()

    @defer_interrupts()
    def flush(self) -> None:
        """Store the source's new rows now, such as before a pause."""
        if (chunk := self._source.take_chunk()) is not None:
            self.add_chunk(chunk)

    @defer_interrupts()
    def add_chunk(self, chunk: Chunk) -> None:
        """Store `chunk`, which the caller took from the source itself. Calls must not overlap."""
        self._writer.add_chunk(chunk)
        if time.monotonic() - self._last_journal_s >= self._journal_interval_s:
            self._writer.write_journals()
            self._last_journal_s = time.monotonic()
        for callback in self._chunk_callbacks:
            callback(chunk)

    @defer_interrupts()
    def close(self, error: BaseException | None = None) -> Run:
        """Flush, write the tables and the summary, and return the run. `error` is what cut it short.

        Raises:
            BackendError: The directory cannot be written. It then loads like that of a killed run.
        """
        try:
            self.flush()
        except Exception as flush_error:
            self._finish_run(error or flush_error)
            raise
        return self._finish_run(error)

    def _finish_run(self, error: BaseException | None) -> Run:
        if not self._writer.chunk_count:
            self._writer.add_chunk(create_empty_tables())
        tables = self._writer.write_tables()
        outcome = self._source.get_outcome()
        ended_by = outcome.ended_by or ("error" if isinstance(error, Exception) else "stopped")
        summary = {**outcome.summary, "ended_by": ended_by}
        if not summary.keys() >= set(SUMMARY_KEYS):
            summary = Run(self._info, self._directory, tables).compute_summary(summary.keys()) | summary
        info = {
            **self._info,
            **outcome.details,
            "summary": sort_summary_keys(summary),
            "notes": list(outcome.notes),
            "finished": error is None,
        }
        if isinstance(error, Exception):
            info["error"] = str(error)
        self._writer.write_info(info)
        self.result = Run(info, self._directory, tables, self._files)
        return self.result

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(error)


def _describe_environment() -> dict[str, object]:
    library_versions = {name: sys.modules[name].__version__ for name in _RECORDED_LIBRARIES}
    return {
        "format": RUN_FORMAT_VERSION,
        "created": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "versions": {"simbridge": __version__, "python": platform.python_version(), **library_versions},
        "machine": f"{sys.platform} {platform.machine()}",
    }
