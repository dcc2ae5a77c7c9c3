"""Convert the loaded columns of one file into validated signals in time order."""

import logging
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from simbridge.core.errors import InputError
from simbridge.core.signal_ranges import CONTEXT_SPECS
from simbridge.core.signals import SIGNAL_SPECS
from simbridge.log_import import time_repair, time_validation, validation
from simbridge.log_import.blink_flag import interpolate_blinks, is_blink_flag
from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.column_matching import ColumnMatch
from simbridge.log_import.columns import BLINK_FLAG_UNIT, TIME_COLUMN, WORDS_BY_COLUMN
from simbridge.log_import.conversion import SignalConverter
from simbridge.log_import.labels import is_outside_scale
from simbridge.log_import.mapping import FileMap, RaterMap
from simbridge.log_import.timestamps import is_clock_time, parse_times_s
from simbridge.log_import.vehicle_selection import validate_single_id

_BLINK_FLAG_WARNING = (
    "%s: eye_openness is only ever 0 or 1. If 0 marks whole blinks, drowsiness is overestimated: "
    f'set unit = "{BLINK_FLAG_UNIT}" in a map. If it marks half-closed lids, set unit = "share"'
)

logger = logging.getLogger("simbridge")


@dataclass(frozen=True)
class LogFile:
    """The contents of one file of a log.

    Attributes:
        path: The file.
        table: `time_s` on the file's own clock, the signals, and a column for each rater.
        raters: The map of each rater, by its column's name in `table`.
        has_clock_times: The timestamps are dates or times of day, not plain numbers.
    """

    path: Path
    table: pl.DataFrame
    raters: dict[str, RaterMap]
    has_clock_times: bool


def convert_file(parser: CellParser, match: ColumnMatch, file_map: FileMap, counts: Counter[str]) -> LogFile:
    """Select, convert, sort and validate the rows of one file.

    Args:
        parser: The file's cells.
        match: The signals to read, and their columns.
        file_map: The file's map.
        counts: The row and repair counts of the log, which are incremented.

    Raises:
        InputError: The contents are invalid or implausible.
    """
    signal_maps, column_indices, id_indices = match
    parser = SignalConverter(parser, column_indices, counts).select_rows(file_map.select)
    converter, time_map = SignalConverter(parser, column_indices, counts), file_map.time
    time_index = column_indices[time_map.source_column] if time_map.source_column else None
    has_clock_times = time_index is not None and is_clock_time(parser.get_raw_column(time_index))
    if time_map.source_column and not (time_map.rate_hz or has_clock_times):
        unit = converter.get_unit(TIME_COLUMN, time_map.source_column, time_map.unit)
        time_map = time_map.model_copy(update={"unit": unit})
    counts["skipped_rows"] += parser.skipped_row_count
    counts["rows"] += parser.row_count

    timestamps_s = parse_times_s(parser, time_index, time_map)
    for index in id_indices:
        validate_single_id(parser, index, timestamps_s)
    row_indices, timestamps_s = time_repair.sort_rows(
        timestamps_s,
        time_map.steps_back,
        counts,
        lambda row_index, message: parser.create_error(row_index, time_index, message),
    )
    times_s = time_repair.interpolate_repeated_times(timestamps_s, counts)
    is_scale_explicit = bool(file_map.time.unit or time_map.rate_hz or has_clock_times)
    if (SIGNAL_SPECS.keys() & signal_maps.keys() or not (signal_maps or file_map.labels)) and (
        message := time_validation.find_time_axis_fault(times_s, signal_maps.keys(), is_scale_explicit)
    ):
        raise parser.create_error(row_indices[1], time_index, message)

    def create_signal_error(name: str, sorted_index: int, message: str) -> InputError:
        sources = signal_maps[name].get_source_columns(name) if name in signal_maps else ()
        column_index = column_indices[sources[0]] if sources else None
        return parser.create_error(row_indices[sorted_index], column_index, message)

    is_order_unchanged = np.array_equal(row_indices, np.arange(parser.row_count))
    converted_columns = converter.convert_signals(signal_maps)
    are_eyes_verified = "eyes_verified" in converted_columns and converted_columns["eyes_verified"].max() == 1
    is_exported_run = SIGNAL_SPECS.keys() <= signal_maps.keys() and not file_map.signals
    columns = {TIME_COLUMN: pl.Series(times_s)}
    for name, converted in converted_columns.items():
        create_error = partial(create_signal_error, name)
        values = converted if is_order_unchanged else converted.gather(row_indices)
        values = validation.mask_out_of_range(
            name, values, times_s, counts, create_error, converter.factors.get(name, 1)
        )
        if name in SIGNAL_SPECS:
            validation.validate_single_vehicle(values.to_numpy(), timestamps_s, create_error)
        if name == "lateral_offset_m" and "origin" not in signal_maps[name].model_fields_set:
            validation.validate_lateral_origin(values.to_numpy(), times_s, create_error)
        elif is_exported_run:
            pass  # Its units are right, and it may record a crash or a faulty sensor.
        elif name == "eye_openness" and not are_eyes_verified:
            validation.validate_eye_openness(
                values.to_numpy(), times_s, create_error, converter.factors[name]
            )
        elif name == "heading_error_deg":
            validation.validate_heading_error(values.to_numpy(), times_s, create_error)
        elif name == "gap_front_m":
            validation.validate_front_gap(values.to_numpy(), times_s, create_error, converter.factors[name])
        if name == "eye_openness" and signal_maps[name].unit == BLINK_FLAG_UNIT:
            values = interpolate_blinks(values, times_s)
        elif name == "eye_openness" and not signal_maps[name].unit and is_blink_flag(values, times_s):
            logger.warning(_BLINK_FLAG_WARNING, parser.path.name)
        columns[name] = values if name in CONTEXT_SPECS else values.cast(pl.Float32)
    raters = {f"{name} in {parser.path}": rater for name, rater in file_map.labels.items()}
    for name, rater in raters.items():
        columns[name] = _parse_ratings(parser, converter, column_indices[rater.column], rater).gather(
            row_indices
        )

    samples = time_repair.merge_repeated_times(pl.DataFrame(columns))
    counts["repeated_times"] += len(times_s) - samples.height
    if name_with_wrong_sign := validation.find_inverted_rel_speed(samples):
        message = f"the gap grows while {name_with_wrong_sign} is negative; flip its sign in a map"
        raise create_signal_error(name_with_wrong_sign, 0, message)
    return LogFile(parser.path, time_repair.mark_dropouts(samples), raters, has_clock_times)


def _parse_ratings(
    parser: CellParser, converter: SignalConverter, column_index: int, rater: RaterMap
) -> pl.Series:
    ratings = converter.parse_column(
        rater.column, rater, WORDS_BY_COLUMN["label"] if rater.scale == "label" else {}
    )
    parser.reject_cells(
        is_outside_scale(ratings, rater),
        column_index,
        f"is not on the scale '{rater.scale}'; give the rater's scale or thresholds in the map",
    )
    return ratings
