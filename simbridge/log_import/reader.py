"""Read a log: one file, or several files joined on their timestamps."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from simbridge.core.errors import InputError
from simbridge.core.signal_ranges import CONTEXT_FIELD_BY_COLUMN, SAMPLE_SPECS
from simbridge.core.signals import SIGNAL_SPECS
from simbridge.log_import.columns import TIME_COLUMN
from simbridge.log_import.file_conversion import LogFile
from simbridge.log_import.file_reader import read_log_file
from simbridge.log_import.labels import combine_labels, convert_ratings
from simbridge.log_import.mapping import LogMap, load_map
from simbridge.log_import.time_repair import count_gaps, merge_repeated_times
from simbridge.log_import.timestamps import SECONDS_PER_DAY

MAX_LOG_DURATION_S = 120 * 3600
# The counts that are logged when they are not zero.
_REPAIR_COUNT_KEYS = (
    "skipped_rows",
    "untimed_rows",
    "stray_times",
    "repeated_times",
    "backward_times",
    "late_rows",
    "gaps",
    "impossible_samples",
)
_COUNT_KEYS = ("rows", *_REPAIR_COUNT_KEYS, "uneven_intervals", "flagged_samples", "sentinel_samples")

logger = logging.getLogger("simbridge")


@dataclass(frozen=True)
class ImportedLog:
    """A log in simbridge's names and units.

    Attributes:
        samples: A strictly increasing `time_s` from 0, and float32 columns. NaN is a missing value. Null
            means that the row has no sample of that column, so the previous sample still applies: a
            signal's for its `hold_s`, and a label's until the next.
        counts: The row, repair and gap counts for the run's summary (see docs/logs.md).
        context: The `Context` fields that the log provides.
    """

    samples: pl.DataFrame
    counts: dict[str, int | float]
    context: dict[str, float]


@np.errstate(all="ignore")  # An overflow gives an infinite value, which the range checks handle.
def read_log(path: Path, map_path: Path | None = None, table: pl.DataFrame | None = None) -> ImportedLog:
    """Read a log and any files that its map joins to it.

    Args:
        path: A log in one of the formats of docs/logs.md.
        map_path: The map file. Without one, the columns must have simbridge's names and units.
        table: Read instead of the file at `path`, which then only names it and locates joined files.

    Raises:
        InputError: The map or a file is invalid, implausible or over a limit.
    """
    path = Path(path)
    log_map = load_map(Path(map_path)) if map_path else LogMap()
    counts = Counter(dict.fromkeys(_COUNT_KEYS, 0))
    files = [read_log_file(path, log_map, counts, table)]
    for file_map in log_map.join:
        files.append(read_log_file(file_map.get_path(path), file_map, counts))
    total_gap_s = sum(
        count_gaps(file.table[TIME_COLUMN].to_numpy(), counts)
        for file in files
        if SIGNAL_SPECS.keys() & file.table.columns
    )

    samples = _join_files(files).with_columns(pl.col(TIME_COLUMN) - pl.col(TIME_COLUMN).first())
    if not (duration_s := samples[TIME_COLUMN][-1]) <= MAX_LOG_DURATION_S:
        raise InputError(
            f"{path}: the log spans {duration_s / 3600:.4g} hours, "
            f"over the limit of {MAX_LOG_DURATION_S // 3600}; "
            "check the unit of time and the first and last rows, or split the log"
        )
    rule = log_map.label_rule
    labels_by_rater = [
        convert_ratings(samples[name], rater, rule) for file in files for name, rater in file.raters.items()
    ]
    if labels_by_rater:
        samples = samples.with_columns(pl.Series("label", combine_labels(labels_by_rater, rule), pl.Float32))
    valid_names = [name for name in SAMPLE_SPECS if name in samples and samples[name].is_not_nan().any()]
    if not SIGNAL_SPECS.keys() & valid_names:
        raise InputError(f"{path}: no signal has a value")

    context_values = {
        field: samples[name].drop_nulls().drop_nans()
        for name, field in CONTEXT_FIELD_BY_COLUMN.items()
        if name in samples
    }
    context = {name: values[0] for name, values in context_values.items() if len(values)}

    if repairs := [f"{key.replace('_', ' ')}: {counts[key]}" for key in _REPAIR_COUNT_KEYS if counts[key]]:
        logger.info("%s: %s", path.name, ", ".join(repairs))
    intervals_s = np.diff(samples[TIME_COLUMN].to_numpy())
    rate_hz = round(float(1 / np.median(intervals_s)), 3) if len(intervals_s) else 0.0
    return ImportedLog(
        merge_repeated_times(samples.select(TIME_COLUMN, *valid_names)),
        {**counts, "gap_s": round(total_gap_s, 3), "rate_hz": rate_hz},
        context,
    )


def _join_files(files: list[LogFile]) -> pl.DataFrame:
    """Return the full outer join of `files` on time. Nothing is interpolated, so the result is causal."""
    main_file, table = files[0], files[0].table
    start_s, end_s = table[TIME_COLUMN][0], table[TIME_COLUMN][-1]
    for file in files[1:]:
        if duplicates := sorted(set(table.columns) & set(file.table.columns) - {TIME_COLUMN}):
            raise InputError(
                f"{file.path}: another file already provides {duplicates[0]}; "
                "list one of the two under 'ignore'"
            )
        times_s = file.table[TIME_COLUMN]
        if main_file.has_clock_times or file.has_clock_times:  # One of the files may have no date.
            times_s -= SECONDS_PER_DAY * round(
                (times_s[0] + times_s[-1] - start_s - end_s) / 2 / SECONDS_PER_DAY
            )
        if times_s[0] > end_s or times_s[-1] < start_s:
            raise InputError(
                f"{file.path}: its times do not overlap those of {main_file.path.name}; "
                f"if both started together, add {start_s - times_s[0]:+.3f} to its time.offset_s"
            )
        table = table.join(file.table.with_columns(times_s), on=TIME_COLUMN, how="full", coalesce=True)
    return table.sort(TIME_COLUMN) if len(files) > 1 else table
