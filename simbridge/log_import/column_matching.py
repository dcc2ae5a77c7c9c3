"""Match a file's columns to signals, through its map and by their names."""

import logging
from typing import NamedTuple

from simbridge.core.signal_ranges import COLUMN_SPECS
from simbridge.log_import.columns import TIME_COLUMN
from simbridge.log_import.mapping import ColumnRef, FileMap, SignalMap
from simbridge.log_import.table_reader import TableReader
from simbridge.log_import.vehicle_selection import find_id_columns

_MAX_LISTED_COLUMNS = 12

logger = logging.getLogger("simbridge")


class MissingMapError(Exception):
    """The file cannot be read without a map, or a more complete one."""


class ColumnMatch(NamedTuple):
    """The signals to read, by name, and the index in the file of every column that is required."""

    signal_maps: dict[str, SignalMap]
    column_indices: dict[ColumnRef, int]
    id_indices: list[int]  # The unmapped columns that may identify a vehicle.


def match_columns(reader: TableReader, file_map: FileMap) -> ColumnMatch:
    """Select the signals that `file_map` maps, and the other columns of `reader` with a signal's name.

    Raises:
        InputError: A mapped column is absent.
        MissingMapError: There is no time column or no signal.
    """
    time_column = file_map.time.source_column
    indices = {column: reader.get_column_index(column) for column in file_map.list_columns()}
    ignored_indices = {reader.get_column_index(column) for column in file_map.ignore}
    reserved_indices = {
        *ignored_indices,
        *(indices[column] for signal_map in file_map.signals.values() for column in signal_map.column),
        *(indices[rater.column] for rater in file_map.labels.values()),
    }
    signal_maps = dict(file_map.signals)
    for name in COLUMN_SPECS:
        if name in signal_maps or (name == "label" and file_map.labels):
            continue
        if (index := reader.find_column_index(name)) is not None and index not in reserved_indices:
            signal_maps[name], indices[name] = SignalMap(), index

    if not indices:
        raise MissingMapError("no column has the name of a signal")
    if time_column == TIME_COLUMN and reader.find_column_index(TIME_COLUMN) is None:
        raise MissingMapError(f"there is no {TIME_COLUMN} column")
    indices |= {flag.column: reader.get_column_index(flag.column) for flag in file_map.select}
    if time_column:
        indices[time_column] = reader.get_column_index(time_column)
    used_indices = {*indices.values(), *ignored_indices}
    unused_names = [name for index, name in enumerate(reader.header) if name and index not in used_indices]
    if unused_names and not file_map.signals:
        if len(unused_names) > _MAX_LISTED_COLUMNS:
            unused_names[_MAX_LISTED_COLUMNS:] = ["..."]
        logger.info("%s: columns not used: %s", reader.path.name, ", ".join(unused_names))
    id_indices = [index for index in find_id_columns(reader.header) if index not in used_indices]
    return ColumnMatch(signal_maps, indices, id_indices)
