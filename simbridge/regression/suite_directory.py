"""Reads and writes a suite's output directory.

Each completed job is written atomically as one file in parts/, so a killed process loses no completed run.
"""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import polars as pl
from polars.io.plugins import register_io_source

from simbridge.core.errors import BackendError, InputError
from simbridge.core.events import EVENT_SCHEMA, Event
from simbridge.core.files import replace_file, try_remove_file
from simbridge.recording.parquet_file import scan_table
from simbridge.recording.run_directory import sort_events
from simbridge.recording.suite_results import (
    SUITE_FORMAT_VERSION,
    read_suite_plan,
    read_suite_summary,
)
from simbridge.regression import parameters
from simbridge.regression.check_result import RunId
from simbridge.regression.file_bundle import FileContents, write_files

RUN_ID_COLUMNS = ["case", "seed"]
_TEMPORARY_SUFFIX = ".unfinished"
_WINDOWS_RESERVED_NAMES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
_SUITE_EVENT_SCHEMA = pl.Schema({"case": pl.String(), "seed": pl.Int64(), **EVENT_SCHEMA})
_RUN_METADATA_SCHEMA = pl.Schema(
    {
        "case": pl.String(),
        "seed": pl.Int64(),
        "error": pl.String(),
        "wall_s": pl.Float64(),
        "wall_machine": pl.String(),
    }
)

# The content of plan.json, apart from its format version: every input that determines the results.
SuitePlan = TypedDict(
    "SuitePlan",
    {
        "cases": dict[str, str],  # Fingerprint by case name, in the order of the suite.
        "durations_s": dict[str, float],
        "code of simbridge": str,
        "back end": str,
        "monitor": str,
        "metric_versions": NotRequired[dict[str, int]],  # See `baseline.METRIC_VERSIONS`. Absent in 0.1.0.
    },
)


@dataclass(frozen=True)
class SuiteResults:
    """The results of all runs of a suite.

    Attributes:
        runs: One row per run: `case`, `seed`, `error`, the metrics and the `wall_` columns.
        events: `case`, `seed` and the event columns. It is lazy because it can exceed memory.
    """

    runs: pl.DataFrame
    events: pl.LazyFrame

    @property
    def metric_names(self) -> list[str]:
        """The columns of `runs` that come from the run summaries."""
        metadata_columns = (*_RUN_METADATA_SCHEMA, "status")
        return [
            name
            for name in self.runs.columns
            if name not in metadata_columns and not name.startswith("wall_")
        ]

    @property
    def platforms(self) -> list[str]:
        """The distinct descriptions of the workers' platforms, sorted."""
        return self.runs["wall_machine"].drop_nulls().unique().sort().to_list()

    def list_completed_runs(self) -> list[RunId]:
        """List the runs that ended without an error."""
        return list_run_ids(self.runs.filter(pl.col("error").is_null()))


def list_run_ids(table: pl.DataFrame) -> list[RunId]:
    """Return the case and seed of each row of `table`."""
    return list(map(RunId._make, table.select(RUN_ID_COLUMNS).iter_rows()))


def create_part(
    rows: Sequence[Mapping[str, object]], events_per_run: Sequence[Sequence[Event]]
) -> pl.DataFrame:
    """Create the table that stores one job's results: a row per run, with its events in a list column.

    Args:
        rows: For each run, its `case` and `seed`, and either its metrics or an `error`.
        events_per_run: The events of each run, in the order of `rows`.
    """
    runs = pl.DataFrame(
        [{**dict.fromkeys(_RUN_METADATA_SCHEMA), **row} for row in rows], infer_schema_length=None
    )
    event_rows = [
        (row["case"], row["seed"], *event)
        for row, events in zip(rows, events_per_run, strict=True)
        for event in events
    ]
    nested_events = (
        sort_events(pl.DataFrame(event_rows, _SUITE_EVENT_SCHEMA, orient="row"))
        .group_by(RUN_ID_COLUMNS)
        .agg(events=pl.struct(EVENT_SCHEMA.names()))
    )
    return runs.cast(_RUN_METADATA_SCHEMA).join(
        nested_events, on=RUN_ID_COLUMNS, how="left", maintain_order="left"
    )


class SuiteDirectory:
    """The output directory of a suite, at `path`. Writes are atomic, and raise BackendError on failure."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._parts_path = path / "parts"
        self._summary_path = path / "summary.parquet"
        self._events_path = path / "events.parquet"

    @property
    def is_complete(self) -> bool:
        """Whether all runs have ended and the summary is written."""
        return self._summary_path.is_file()

    def initialize_plan(self, plan: SuitePlan, resume: bool) -> None:
        """Write `plan` into a new or empty directory or, with `resume`, verify it against the stored plan.

        Raises:
            InputError: The directory holds other files, or results that this call may not extend.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a directory")
        if (self.path / "plan.json").is_file():
            if not resume:
                raise InputError(
                    t"{self.path} already holds results; "
                    t"choose another {parameters.OUTPUT_DIRECTORY}, or add {parameters.RESUME}"
                )
            if change := _describe_plan_change(self.read_plan(), plan):
                raise InputError(f"{self.path}: cannot resume, because {change} since the suite started")
            return
        if self.path.is_dir() and any(entry.suffix != _TEMPORARY_SUFFIX for entry in self.path.iterdir()):
            raise InputError(t"{self.path} is not empty; choose another {parameters.OUTPUT_DIRECTORY}")
        self.write_text("plan.json", json.dumps({"format": SUITE_FORMAT_VERSION, **plan}, indent=1))

    def read_plan(self) -> SuitePlan:
        """Read plan.json. Raise InputError if it is missing, damaged or of a newer format."""
        return cast(SuitePlan, read_suite_plan(self.path))

    def write_part(self, part: pl.DataFrame) -> None:
        """Save `part`, a table from `create_part`."""
        with self._write_atomically(self._parts_path / f"{uuid.uuid4().hex}.parquet") as path:
            part.write_parquet(path)

    def find_saved_runs(self) -> set[RunId]:
        """Return the runs that have a saved result, including those that ended with an error."""
        paths = [self._summary_path] if self.is_complete else self._parts_path.glob("*.parquet")
        return {
            run for path in paths for run in list_run_ids(scan_table(path).select(RUN_ID_COLUMNS).collect())
        }

    def load_results(self) -> SuiteResults:
        """Load all results, ordered by the plan's cases and then by seed, merging the parts if necessary."""
        if self.is_complete:
            runs = read_suite_summary(self.path).drop("status", strict=False)
        else:
            runs = self._merge_parts()
        return SuiteResults(runs, scan_table(self._events_path))

    def write_summary(self, summary: pl.DataFrame) -> None:
        """Write `summary`, which marks the suite as complete, and remove the parts and temporary files."""
        with self._write_atomically(self._summary_path) as path:
            summary.write_parquet(path)
        for obsolete_path in (self._parts_path, *self.path.glob(f"*{_TEMPORARY_SUFFIX}")):
            if obsolete_path.is_dir():
                shutil.rmtree(obsolete_path, ignore_errors=True)
            else:
                try_remove_file(obsolete_path)

    def get_trace_path(self, run: RunId) -> Path:
        """Return the run directory for the trace of `run`, whether or not it exists.

        A case name can contain any character, so the path uses a slug of it. A hash is appended where the
        slug could collide with another, on a case-insensitive file system too, or is reserved on Windows.
        """
        slug = re.sub(r"[^A-Za-z0-9_-]+", "-", run.case).strip("-")[:60]
        if slug != run.case or not slug.islower() or _WINDOWS_RESERVED_NAMES.fullmatch(slug):
            slug += "-" + hashlib.sha256(run.case.encode()).hexdigest()[:8]
        return self.path / "traces" / slug / f"seed-{run.seed}"

    def has_trace(self, run: RunId) -> bool:
        """Return whether the trace of `run` is saved."""
        return self.get_trace_path(run).is_dir()

    def filter_traced_runs(self, runs: list[RunId]) -> list[RunId]:
        """Return those of `runs` whose trace is saved."""
        return list(filter(self.has_trace, runs)) if (self.path / "traces").is_dir() else []

    def write_trace(self, run: RunId, files: FileContents) -> None:
        """Save `files` as the trace of `run`."""
        trace_path = self.get_trace_path(run)
        # A trace exists already if the suite was killed between saving it and saving its part.
        shutil.rmtree(trace_path, ignore_errors=True)
        with self._write_atomically(trace_path) as path:
            write_files(path, files)

    def write_text(self, file_name: str, text: str) -> None:
        """Write `text` as UTF-8 to `file_name` in this directory."""
        with self._write_atomically(self.path / file_name) as path:
            path.write_text(text, encoding="utf-8")

    def _merge_parts(self) -> pl.DataFrame:
        """Return the runs of all parts, and stream their events to events.parquet one part at a time."""
        parts = (
            scan_table(path).drop("events").with_columns(part=pl.lit(path.name)).collect()
            for path in self._parts_path.glob("*.parquet")
        )
        case_order = pl.col("case").cast(pl.Enum(list(self.read_plan()["cases"])))
        runs = (
            pl.concat(parts, how="diagonal_relaxed", rechunk=True)
            .unique(RUN_ID_COLUMNS)
            .sort(case_order, "seed")
        )

        def iterate_events(*_: object) -> Iterator[pl.DataFrame]:
            # A segment is a sequence of consecutive runs that are stored in the same part.
            segments = runs.select("part", *RUN_ID_COLUMNS, segment=pl.col("part").rle_id())
            for segment in segments.partition_by("segment"):
                part_path = self._parts_path / segment["part"][0]
                part = pl.read_parquet(part_path, columns=[*RUN_ID_COLUMNS, "events"], glob=False)
                yield (
                    segment[RUN_ID_COLUMNS]
                    .join(part.drop_nulls("events"), on=RUN_ID_COLUMNS, maintain_order="left")
                    .explode("events")
                    .unnest("events")
                )

        with self._write_atomically(self._events_path) as path:
            register_io_source(iterate_events, schema=_SUITE_EVENT_SCHEMA).sink_parquet(path)
        return runs.drop("part").cast({pl.Null: pl.Float64})

    @contextmanager
    def _write_atomically(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path, and rename it to `path` when the block succeeds."""
        temporary_path = self.path / f"{uuid.uuid4().hex}{_TEMPORARY_SUFFIX}"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary_path
            replace_file(temporary_path, path)
        except OSError as error:
            raise BackendError(f"cannot write {path}: {error.strerror or error}") from error


def _describe_plan_change(old: SuitePlan, new: SuitePlan) -> str | None:
    """Describe the first difference between two plans, or return None if they are equal."""
    if unmatched_names := old["cases"].keys() ^ new["cases"].keys():
        return f"the case '{min(unmatched_names)}' was added or removed"
    for name, fingerprint in new["cases"].items():
        if old["cases"][name] != fingerprint:
            return f"the scenario, models or seeds of '{name}' have changed"
    return next((f"the {key} has changed" for key, value in new.items() if old.get(key) != value), None)
