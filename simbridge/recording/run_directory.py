"""The `Run` class, and loading, validating and naming run directories."""

import contextlib
import datetime
import functools
import itertools
import json
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from simbridge.core.errors import InputError
from simbridge.core.events import create_events_frame
from simbridge.core.files import validate_format_version
from simbridge.core.signals import TICKS_PER_S, Chunk
from simbridge.recording import journal
from simbridge.recording.metrics.signal_arrays import iter_frames
from simbridge.recording.parquet_file import scan_table
from simbridge.recording.run_summary import SummaryValue

RUN_FORMAT_VERSION = 1
TABLE_NAMES = Chunk._fields
ROAD_FILE_NAME = "road.xodr"
_RESULT_FILE_NAMES = (
    *("run.json", "summary.parquet", "junit.xml", "report.html", ROAD_FILE_NAME, "models"),
    *(f"{table_name}.{suffix}" for table_name in TABLE_NAMES for suffix in ("parquet", "journal")),
)


class Run:
    """A recorded drive, in memory or in a run directory. Tables on disk are read on first use.

    Attributes:
        info: The content of run.json.
        folder: The run directory, or None if nothing was written.
    """

    def __init__(
        self,
        info: dict[str, Any],
        folder: Path | None = None,
        tables: Chunk | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        self.info, self.folder, self._tables, self._files = info, folder, tables, files or {}
        self._scans: dict[str, pl.LazyFrame] = {}
        # Set if the signals, which are written last, were cut short. The other tables may extend past it.
        self._end_s: float | None = None

    @property
    def summary(self) -> dict[str, Any]:
        """The run's metrics by name. None means undefined."""
        return self.info["summary"]

    @functools.cached_property
    def signals(self) -> pl.DataFrame:
        """The signals table: one row per tick."""
        return self.scan("signals").collect()

    @functools.cached_property
    def estimates(self) -> pl.DataFrame:
        """The indicators and model estimates: one row per second."""
        return self.scan("estimates").collect()

    @functools.cached_property
    def events(self) -> pl.DataFrame:
        """The events table, sorted by time."""
        return sort_events(self.scan("events").collect())

    def scan(self, table: str) -> pl.LazyFrame:
        """Return `table` ("signals", "estimates" or "events") lazily, for a run too long for memory."""
        if self._tables:
            return getattr(self._tables, table).lazy()
        if self._end_s is not None or self._has_journal(table):
            return journal.concatenate_frames(list(self._iter_frames(table))).lazy()
        return self._scan_parquet(table)

    def _scan_parquet(self, table: str) -> pl.LazyFrame:
        assert self.folder
        if table not in self._scans:
            if not (path := self.folder / f"{table}.parquet").exists():
                raise InputError(f"{self.folder}: the {table} table is missing")
            self._scans[table] = scan_table(path)
        return self._scans[table]

    def _recover_summary(self) -> None:
        """Find where the tables of a killed run end, and add their summary to `info`."""
        assert self.folder
        if not (self.folder / "signals.parquet").exists():
            path = self.folder / "signals.journal"
            with self._convert_read_errors("signals"):
                tick_count = sum(chunk.height for chunk in journal.iter_chunks(path)) if path.exists() else 0
            self._end_s = tick_count / TICKS_PER_S
            if not tick_count:
                self._tables = create_empty_tables()
        self.info["summary"] = self.compute_summary() | {"ended_by": "killed"}

    def compute_summary(self, known_keys: Collection[str] = ()) -> dict[str, SummaryValue]:
        """Compute the summary from the tables, with None for what they do not determine.

        The metrics in `known_keys` may be skipped, and left None.
        """
        from simbridge.recording.metrics.recorded_summary import compute_recorded_summary

        return compute_recorded_summary(self.info, self.events, self._iter_frames, known_keys)

    def _has_journal(self, table: str) -> bool:
        """Return whether `table` is stored only as a journal, as it is in a killed run."""
        if self._tables or not self.folder:
            return False
        return (self.folder / f"{table}.journal").exists() and not (self.folder / f"{table}.parquet").exists()

    def _iter_frames(self, table: str) -> Iterator[pl.DataFrame]:
        """Yield `table` in consecutive frames of bounded size."""
        for frame in self._iter_stored_frames(table):
            yield frame if self._end_s is None else frame.filter(pl.col("time_s") <= self._end_s)

    def _iter_stored_frames(self, table: str) -> Iterator[pl.DataFrame]:
        with self._convert_read_errors(table):
            if self.folder and self._has_journal(table):
                frames = journal.iter_row_groups(self.folder / f"{table}.journal")
                if (first_frame := next(frames, None)) is None:
                    raise InputError(f"{self.folder}: the {table} table is missing")
                yield first_frame
                yield from frames
            else:
                yield from iter_frames(self.scan(table) if self._tables else self._scan_parquet(table))

    @contextlib.contextmanager
    def _convert_read_errors(self, table: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            message = f"{self.folder}: cannot read the {table} table: {error}"
            raise InputError(message.splitlines()[0]) from error

    def read_file(self, relative_path: str) -> bytes | None:
        """Return the road or model file at `relative_path` in the run, or None if there is none."""
        if self.folder and (self.folder / relative_path).is_file():
            return (self.folder / relative_path).read_bytes()
        return self._files.get(relative_path)

    def __repr__(self) -> str:
        return f"Run({self.folder or 'in memory'}, {self.summary.get('duration_s')} s)"


def create_empty_tables() -> Chunk:
    """Return the tables of a run that has no ticks."""
    no_rows = pl.DataFrame(schema={"time_s": pl.Float64})
    return Chunk(no_rows, no_rows, create_events_frame([]))


def sort_events(events: pl.DataFrame) -> pl.DataFrame:
    """Return `events` in their stored order: a stable sort by time, then kind."""
    return events.sort("time_s", "kind", maintain_order=True)


def load(folder: str | Path) -> Run:
    """Open the run directory `folder`. A killed run opens up to its last saved chunk.

    Raises:
        InputError: run.json is missing, invalid, or of a newer format.
    """
    directory = Path(folder)
    path = directory / "run.json"
    if not directory.exists():
        raise InputError(f"{folder}: not found")
    if not path.is_file():
        nested_path = next(itertools.chain(*map(directory.glob, ("*/run.json", "*/*/run.json"))), None)
        hint = f"; name one of its runs, such as {nested_path.parent}" if nested_path else ""
        raise InputError(f"{folder}: contains no run.json{hint}")
    try:
        info = json.loads(path.read_text(encoding="utf-8-sig"))
        validate_format_version(info, RUN_FORMAT_VERSION, path)
        int(info["format"])
        if "summary" in info:
            float(info["summary"]["duration_s"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: invalid run metadata: {error!r}") from error
    run = Run(info, directory)
    if "summary" not in info:  # The process was killed.
        run._recover_summary()
    return run


def validate_output_directory(directory: Path) -> None:
    """Raise InputError if `directory` is a file, or contains the results of a run or a suite."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory}: is a file; the output must be a directory")
    if existing_names := [name for name in _RESULT_FILE_NAMES if (directory / name).exists()]:
        raise InputError(
            f"{directory}: already holds results ({existing_names[0]}); choose another directory"
        )


def choose_output_directory(name: str) -> Path:
    """Return a path under ./runs: `name`, the time, and a random suffix that separates parallel runs."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", name)[:60]
    return Path("runs", f"{stem}-{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")
