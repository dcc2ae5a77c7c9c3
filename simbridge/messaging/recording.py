"""Run a served drive's `RunRecorder` on a writer thread, so that no client waits for disk I/O."""

import logging
from collections.abc import Mapping
from concurrent.futures import Executor, Future
from pathlib import Path

from simbridge.core.errors import InputError
from simbridge.monitor.streaming import Monitor
from simbridge.recording.monitor_source import MonitorSource
from simbridge.recording.recorder import RunRecorder
from simbridge.recording.run_directory import Run, validate_output_directory

logger = logging.getLogger("simbridge")


class BackgroundRecorder:
    """Submits the calls of a `RunRecorder` to an executor.

    Args:
        directory: The run directory to create.
        monitor: The monitor to record, with `record=True`.
        writer: Must have a single thread, so that the calls run in order.

    Attributes:
        source: Takes the passthrough values, on the server thread.
    """

    def __init__(self, directory: Path, monitor: Monitor, writer: Executor) -> None:
        self.source = MonitorSource(monitor)
        metadata = self.source.create_metadata(driver="log", backend="service")
        self._recorder = RunRecorder(metadata, self.source, directory, is_live=True)
        self._writer = writer
        self._name = directory.name
        self._pending_write: Future[None] | None = None
        self._failed_close: Future[Run] | None = None

    def submit_chunk(self) -> None:
        """Wait for the previous write, then submit the monitor's new rows.

        A failed write ends the recording, and `submit_close` reports it. The monitor remains usable.
        """
        if self._failed_close:
            self.source.defer_chunk()  # Discards the rows.
            return
        # Waiting here is the back-pressure from a slow disk.
        if self._pending_write and (error := self._pending_write.exception()):
            logger.error("%s: the recording has stopped, and monitoring continues: %s", self._name, error)
            self._failed_close = self._writer.submit(self._close_recorder)
            self._failed_close.exception()  # Blocks until the writer thread has released the monitor.
            return
        build_chunk = self.source.defer_chunk()
        self._pending_write = self._writer.submit(lambda: self._recorder.add_chunk(build_chunk()))

    def submit_close(self, ended_by: str, summary: Mapping[str, int]) -> Future[Run]:
        """Submit the end of the run, with `ended_by` and `summary`. Do not use the monitor afterwards."""
        self.source.set_outcome(ended_by, summary)
        return self._failed_close or self._writer.submit(self._close_recorder)

    def _close_recorder(self) -> Run:
        with self._recorder:
            if self._pending_write:
                self._pending_write.result()
        return self._recorder.result


def prepare_output_directory(directory: Path) -> Path:
    """Create and return the server's output `directory`.

    Raises:
        InputError: It is not writable, or is itself the directory of a run or a suite.
    """
    validate_output_directory(directory)
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{directory}: cannot write to the output directory: {error.strerror}") from error
    return directory
