"""Store a run incrementally: in memory, or in journals that become Parquet files when it ends."""

import contextlib
import json
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, TypedDict

import polars as pl
from polars.io.plugins import register_io_source

from simbridge.core.errors import BackendError, InputError
from simbridge.core.files import remove_on_error, replace_file, try_remove_file
from simbridge.core.signals import Chunk
from simbridge.recording import journal
from simbridge.recording.run_directory import TABLE_NAMES, sort_events, validate_output_directory

# A run with a directory is also kept in memory up to these limits, so a short run needs no journals.
_MAX_BUFFERED_ROWS = 108_000  # An hour of signals.
_MAX_BUFFERED_CHUNKS = 60
_MAX_UNMERGED_CHUNKS = 3  # A table with more is copied into contiguous memory.
# The signals come last and commit the other tables' rows, so a cut-short run ends where its signals end.
_WRITE_ORDER = ("events", "estimates", "signals")


class _ParquetOptions(TypedDict):
    compression: Literal["lz4"]
    statistics: bool
    row_group_size: int


_PARQUET_OPTIONS = _ParquetOptions(compression="lz4", statistics=False, row_group_size=journal.ROW_GROUP_SIZE)


class RunWriter:
    """The storage behind `RunRecorder`.

    Args:
        directory: The run directory to create, or None to keep the run in memory.
        info: The initial content of run.json.
        files: The content of further files, by relative path.

    Raises:
        InputError: `directory` already holds results, or cannot be written.
    """

    def __init__(
        self, directory: Path | None, info: Mapping[str, object], files: Mapping[str, bytes]
    ) -> None:
        self._directory = directory
        self._chunks: list[Chunk] | None = []  # None once the run is too long to keep in memory.
        self._pending_frames: deque[tuple[str, pl.DataFrame]] = deque()
        self.chunk_count = self.tick_count = 0
        if directory is None:
            return
        validate_output_directory(directory)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            (directory / "run.partial").touch(exist_ok=False)  # Only one of two racing runs succeeds.
            with remove_on_error(directory / "run.partial"):
                validate_output_directory(directory)  # The other run may have renamed its file by now.
                for relative_path, content in files.items():
                    (directory / relative_path).parent.mkdir(exist_ok=True)
                    (directory / relative_path).write_bytes(content)
                _write_json(directory, info)  # Last, so that a directory with run.json always loads.
        except OSError as error:
            raise InputError(f"{directory}: cannot write there: {error.strerror}") from error

    def add_chunk(self, chunk: Chunk) -> None:
        """Queue `chunk` for the journals. It is written at once if the run is too long to keep in memory."""
        is_first = self.chunk_count == 0
        self.chunk_count += 1
        self.tick_count += chunk.signals.height
        if self._chunks is not None:
            self._chunks.append(chunk)
        if self._directory is None:
            return
        for table_name in _WRITE_ORDER:
            table = getattr(chunk, table_name)
            # An empty first chunk is written too, because it has the table's schema.
            frames = list(table.iter_slices(journal.ROW_GROUP_SIZE)) or ([table] if is_first else [])
            self._pending_frames.extend((table_name, frame) for frame in frames)
        if self.tick_count > _MAX_BUFFERED_ROWS or self.chunk_count > _MAX_BUFFERED_CHUNKS:
            self._chunks = None
            self.write_journals()

    def write_journals(self) -> None:
        """Append the queued chunks to the journals. After a BackendError, the next call retries the rest."""
        with self._convert_write_errors():
            while self._directory and self._pending_frames:
                table_name, frame = self._pending_frames[0]
                journal.append_chunk(self._directory / f"{table_name}.journal", frame)
                self._pending_frames.popleft()

    def write_tables(self) -> Chunk | None:
        """Replace the journals with Parquet files, and return the tables if they are in memory."""
        tables = None
        if self._chunks is None:
            self.write_journals()
        else:
            should_rechunk = len(self._chunks) > _MAX_UNMERGED_CHUNKS
            signals, estimates, events = (
                journal.concatenate_frames(frames, rechunk=should_rechunk)
                for frames in zip(*self._chunks, strict=True)
            )
            tables = Chunk(signals, estimates, sort_events(events))
        if self._directory:
            try:
                with self._convert_write_errors():
                    for table_name in _WRITE_ORDER:
                        _write_parquet(self._directory, table_name, getattr(tables, table_name, None))
            except BackendError:
                for table_name in TABLE_NAMES:
                    try_remove_file(self._directory / f"{table_name}.partial")
                self.write_journals()  # The freed space may be enough for some chunks.
                raise
        return tables

    def write_info(self, info: Mapping[str, object]) -> None:
        """Replace run.json with `info` atomically."""
        if self._directory:
            with self._convert_write_errors():
                _write_json(self._directory, info)

    @contextlib.contextmanager
    def _convert_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.PolarsError) as error:
            raise BackendError(
                f"{self._directory}: cannot write: {error}; the data saved so far can still be loaded"
            ) from error


def _write_json(directory: Path, info: Mapping[str, object]) -> None:
    partial_path = directory / "run.partial"
    partial_path.write_text(json.dumps(info, indent=2) + "\n", encoding="utf-8")
    replace_file(partial_path, directory / "run.json")


def _write_parquet(directory: Path, table_name: str, buffered_table: pl.DataFrame | None) -> None:
    """Write `buffered_table`, or else stream the journal, so only a few row groups are in memory at once."""
    journal_path, partial_path = directory / f"{table_name}.journal", directory / f"{table_name}.partial"
    if buffered_table is not None:
        buffered_table.write_parquet(partial_path, **_PARQUET_OPTIONS)
    elif table_name == "events":
        events = journal.concatenate_frames(list(journal.iter_row_groups(journal_path)))
        sort_events(events).write_parquet(partial_path, **_PARQUET_OPTIONS)
    else:
        schema = next(journal.iter_row_groups(journal_path)).schema
        table = register_io_source(lambda *_: journal.iter_row_groups(journal_path), schema=schema)
        table.sink_parquet(partial_path, **_PARQUET_OPTIONS)
    replace_file(partial_path, directory / f"{table_name}.parquet")
    try_remove_file(journal_path)
