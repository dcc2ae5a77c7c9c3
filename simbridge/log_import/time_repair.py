"""Sort a log's rows by time, repair faulty timestamps, and count the repairs and gaps."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.core.signals import SIGNAL_NAMES, SIGNAL_SPECS, TICK_S
from simbridge.log_import.columns import TIME_COLUMN
from simbridge.log_import.mapping import BackwardTimePolicy

type FloatArray = NDArray[np.float64]
type ErrorFactory = Callable[[int, str], Exception]  # Takes a row index and a message.

_MAX_JITTER_S = 1.0  # A row that is late by up to this much is sorted into order.
# After a backward step of up to this much, rows are dropped until the clock has caught up.
_MAX_CLOCK_CORRECTION_S = 5.0
_RESTART_GAP_S = 2.0  # Longer than any signal's hold time, so that no value is held across a restart.


def sort_rows(
    times_s: FloatArray, policy: BackwardTimePolicy, counts: Counter[str], create_error: ErrorFactory
) -> tuple[NDArray[np.intp], FloatArray]:
    """Order the rows by time, and drop those with a missing, outlying or late timestamp.

    Args:
        times_s: Each row's time, or NaN.
        policy: The handling of a backward step of over 5 s: the map's `time.steps_back`.
        counts: Its `untimed_rows`, `stray_times`, `backward_times` and `late_rows` entries are incremented.
        create_error: Creates the exception for a row index and a message.

    Returns:
        The indices of the remaining rows in time order, and their times, which may repeat.
    """
    row_indices = np.flatnonzero(~np.isnan(times_s))
    counts["untimed_rows"] += len(times_s) - len(row_indices)
    if not len(row_indices):
        raise create_error(0, "no row has a time")
    steps_s = np.diff(times_s[row_indices])
    if np.sum(steps_s < 0) > 9 * np.sum(steps_s > 0):  # The file is in descending order.
        row_indices = row_indices[::-1]
    is_outlier = _detect_outliers(times_s[row_indices])
    counts["stray_times"] += int(is_outlier.sum())
    row_indices = row_indices[~is_outlier]
    times_s = times_s[row_indices]

    steps_s = np.diff(times_s, prepend=times_s[0])
    counts["backward_times"] += int(np.sum(steps_s < 0))
    if not np.any(steps_s < 0):
        return row_indices, times_s
    if policy != "sort":
        is_restart = steps_s < -_MAX_CLOCK_CORRECTION_S
        if is_restart.any() and policy == "refuse":
            index = int(is_restart.argmax())
            raise create_error(
                row_indices[index],
                f"time steps back by {-steps_s[index]:g} s; in a map, set time.steps_back = "
                '"continue" if one vehicle\'s clock restarted, or "sort" if its rows are out of order; '
                "if another vehicle or drive starts here, choose one with 'select'",
            )
        times_s = times_s + np.cumsum(np.where(is_restart, _RESTART_GAP_S - steps_s, 0))
        is_on_time = times_s >= np.maximum.accumulate(times_s) - _MAX_JITTER_S
        counts["late_rows"] += int(np.sum(~is_on_time))
        row_indices, times_s = row_indices[is_on_time], times_s[is_on_time]
    order = np.argsort(times_s, kind="stable")
    return row_indices[order], times_s[order]


def _detect_outliers(times_s: FloatArray) -> NDArray[np.bool_]:
    """Flag each timestamp that is far outside the interval between its two correctly ordered neighbours."""
    is_outlier = np.zeros(len(times_s), bool)
    previous_s, current_s, next_s = times_s[:-2], times_s[1:-1], times_s[2:]
    is_far = (current_s > next_s + _MAX_JITTER_S) | (current_s < previous_s - _MAX_JITTER_S)
    is_outlier[1:-1] = is_far & (previous_s <= next_s)
    return is_outlier


def interpolate_repeated_times(times_s: FloatArray, counts: Counter[str]) -> FloatArray:
    """Space the rows of each timestamp evenly if `times_s` has a coarse resolution, such as whole seconds.

    The `repeated_times` entry of `counts` is incremented.
    """
    group_starts = np.flatnonzero(np.diff(times_s, prepend=-np.inf))
    if len(group_starts) < 2 or 2 * len(group_starts) > len(times_s):
        return times_s
    steps_s = np.diff(times_s[group_starts])
    resolution_s = np.median(steps_s)
    if not 1.5 * TICK_S < resolution_s <= 1.001:
        return times_s
    group_sizes = np.diff(group_starts, append=len(times_s))
    spacings_s = np.minimum(np.append(steps_s, resolution_s), resolution_s) / group_sizes
    counts["repeated_times"] += len(times_s) - len(group_starts)
    indices_in_group = np.arange(len(times_s)) - np.repeat(group_starts, group_sizes)
    return times_s + indices_in_group * np.repeat(spacings_s, group_sizes)


def merge_repeated_times(table: pl.DataFrame) -> pl.DataFrame:
    """Merge rows of the sorted `table` with equal times, keeping each column's last non-null value."""
    if np.all(np.diff(table[TIME_COLUMN].to_numpy()) > 0):
        return table
    return table.group_by(TIME_COLUMN, maintain_order=True).agg(pl.all().last(ignore_nulls=True))


def mark_dropouts(table: pl.DataFrame) -> pl.DataFrame:
    """Replace the nulls in `table` that are dropouts by NaN, and keep those between slower samples.

    A signal that usually fills consecutive rows has a dropout where it skips a sample. A slower signal is
    held between its samples. A table with every signal is an exported run, in which every null is missing.
    """
    signal_names = [name for name in table.columns if name in SIGNAL_SPECS]
    if len(signal_names) == len(SIGNAL_NAMES):
        return table.with_columns(pl.exclude(TIME_COLUMN).fill_null(np.nan))
    times_s = table[TIME_COLUMN].to_numpy()
    for name in signal_names:
        is_filled = table[name].is_not_null().to_numpy()
        filled_indices = np.flatnonzero(is_filled)
        if len(filled_indices) in (0, 1, len(times_s)) or np.mean(np.diff(filled_indices) == 1) < 0.5:
            continue
        intervals_s = np.diff(times_s[filled_indices])
        median_interval_s = np.quantile(intervals_s, 0.5, method="lower")
        # One entry for the rows before the first sample, for each interval, and for the rows after the last.
        is_dropout = np.concatenate([[False], intervals_s > 1.5 * median_interval_s, [True]])
        dropout_indices = np.flatnonzero(~is_filled & is_dropout[np.cumsum(is_filled)])
        table = table.with_columns(table[name].clone().scatter(dropout_indices, np.nan))
    return table


def count_gaps(times_s: FloatArray, counts: Counter[str]) -> float:
    """Add the `gaps` and `uneven_intervals` of `times_s` to `counts`, and return the gaps' total seconds."""
    intervals_s = np.diff(times_s)
    if not len(intervals_s):
        return 0.0
    median_s = np.median(intervals_s)
    is_gap = intervals_s > max(2.5 * median_s, min(spec.hold_s for spec in SIGNAL_SPECS.values()))
    counts["gaps"] += int(is_gap.sum())
    counts["uneven_intervals"] += int(np.sum(~is_gap & (np.abs(intervals_s - median_s) > 0.25 * median_s)))
    return float(intervals_s[is_gap].sum())
