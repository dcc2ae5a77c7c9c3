"""Parse a log's time column to seconds: numbers in a unit, frame numbers at a rate, or clock times."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.core.errors import InputError
from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.columns import TIME_COLUMN, get_unit_factors
from simbridge.log_import.mapping import TimeMap

SECONDS_PER_DAY = 86_400
_ISO_8601_PATTERN = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?\s?(Z|[-+]\d\d(:?\d\d)?)?$"
_TIME_OF_DAY_PATTERN = (
    r"(?i)(?:^|[\sT_])(?<h>\d+):(?<m>[0-5]\d):(?<s>[0-6]\d(?:[.,:]\d+)?)\s*(?<meridiem>[ap]m)?"
)
_MINUTES_SECONDS_PATTERN = r"^(?<m>\d+):(?<s>[0-5]\d[.,]\d+)$"  # Excel's format for fractional seconds.
_GPS_TIME_PATTERN = r"^(?<week>\d{3,4}):(?<s>\d{1,6}(?:[.,]\d+)?)$"


def is_clock_time(column: pl.Series) -> bool:
    """Return whether `column` has a temporal type, or text such as 14:03:27."""
    return column.dtype.is_temporal() or (column.dtype == pl.String and column.str.contains(r"\d:\d").any())


def parse_times_s(parser: CellParser, column_index: int | None, time_map: TimeMap) -> NDArray[np.float64]:
    """Return each row's time in seconds, or NaN for a row without one.

    Args:
        parser: The file's cells.
        column_index: The time column, or None to use the row index as a frame number.
        time_map: Provides the unit or rate, and the offset.

    Raises:
        InputError: A cell is invalid, or the column's format contradicts `time_map`.
    """
    if column_index is None:
        values = np.arange(parser.row_count, dtype=float)
    else:
        has_clock_times, expects_clock_times = (
            is_clock_time(parser.get_raw_column(column_index)),
            time_map.unit == "clock",
        )
        if has_clock_times != expects_clock_times and (time_map.unit or time_map.rate_hz):
            content = (
                "clock times, which take no unit or rate" if has_clock_times else "numbers; give their unit"
            )
            raise InputError(f"{parser.path}: {parser.descriptions[column_index]} contains {content}")
        if has_clock_times:
            return _parse_clock_times_s(parser, column_index) + time_map.offset_s
        values = parser.parse_numbers(column_index).to_numpy()
    units_per_second = time_map.rate_hz or 1 / get_unit_factors(TIME_COLUMN)[time_map.unit or "s"]
    return np.where(np.isfinite(values), values, np.nan) / units_per_second + time_map.offset_s


def _parse_clock_times_s(parser: CellParser, column_index: int) -> NDArray[np.float64]:
    column = parser.get_raw_column(column_index)
    if column.dtype == pl.Time:
        return _unwrap_times_s(column.cast(pl.Int64) / 1e9, SECONDS_PER_DAY)
    if column.dtype == pl.Duration:
        return (column.dt.total_microseconds() / 1e6).to_numpy()
    if column.dtype.is_temporal():
        return (column.dt.epoch("us") / 1e6).to_numpy()

    period_s, dates = None, None
    if column.str.contains(_ISO_8601_PATTERN).all():
        text = column.str.replace(",", ".").str.replace(r"^(.{10}) ", "${1}T").str.replace(" ", "")
        zone_format = "%#z" if text.str.contains(r"T.*[-+Z]").any() else ""
        datetimes = text.str.to_datetime(f"%Y-%m-%dT%H:%M:%S%.f{zone_format}", time_unit="us", strict=False)
        times_s = datetimes.dt.epoch("us") / 1e6
    elif column.str.contains(_MINUTES_SECONDS_PATTERN).all():
        groups = column.str.extract_groups(_MINUTES_SECONDS_PATTERN).struct
        times_s, period_s = _parse_decimal(groups["m"]) * 60 + _parse_decimal(groups["s"]), 3600
    elif column.str.contains(_GPS_TIME_PATTERN).all():
        groups = column.str.extract_groups(_GPS_TIME_PATTERN).struct
        times_s = _parse_decimal(groups["week"]) * 7 * SECONDS_PER_DAY + _parse_decimal(groups["s"])
    else:
        # Other date formats are ambiguous (01/02/2024) and are not parsed: unwrapping handles midnight.
        dates = column.str.replace(_TIME_OF_DAY_PATTERN, "").str.strip_chars().replace("", None)
        groups = column.str.extract_groups(_TIME_OF_DAY_PATTERN).struct
        hours, meridiem = _parse_decimal(groups["h"]), groups["meridiem"].str.to_lowercase()
        hours = (hours % 12 + 12 * (meridiem == "pm").cast(pl.Int64)).fill_null(hours)
        times_s = hours * 3600 + _parse_decimal(groups["m"]) * 60 + _parse_decimal(groups["s"])
        period_s = SECONDS_PER_DAY
    message = "is not a clock time with seconds, like 14:03:27.5 or 2024-05-31 14:03:27.5"
    parser.reject_cells(times_s.is_null() & column.is_not_null(), column_index, message)
    if dates is not None:
        is_midnight = times_s.forward_fill().diff().abs() > 0.75 * SECONDS_PER_DAY
        message = "has another date than the row before; split the file, or write dates like 2024-05-31"
        parser.reject_cells((dates != dates.forward_fill().shift()) & ~is_midnight, column_index, message)
    return _unwrap_times_s(times_s, period_s) if period_s else times_s.to_numpy()


def _parse_decimal(text: pl.Series) -> pl.Series:
    return text.str.replace("[,:]", ".").cast(pl.Float64, strict=False)


def _unwrap_times_s(times_s: pl.Series, period_s: float) -> NDArray[np.float64]:
    steps_s = times_s.forward_fill().diff().fill_null(0)
    wrap_counts = (steps_s < -0.75 * period_s).cast(pl.Int64) - (steps_s > 0.99 * period_s).cast(pl.Int64)
    return (times_s + period_s * wrap_counts.cum_sum()).to_numpy()
