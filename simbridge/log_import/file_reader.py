"""Read one file of a log through its map, or report the starter map for it."""

from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import polars as pl

from simbridge.core.errors import InputError, Parameter
from simbridge.core.signal_ranges import COLUMN_SPECS
from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.column_matching import ColumnMatch, MissingMapError, match_columns
from simbridge.log_import.file_conversion import LogFile, convert_file
from simbridge.log_import.file_formats import open_table
from simbridge.log_import.map_template import format_starter_map
from simbridge.log_import.mapping import FileMap
from simbridge.log_import.table_reader import FrameReader


def read_log_file(
    path: Path, file_map: FileMap, counts: Counter[str], table: pl.DataFrame | None = None
) -> LogFile:
    """Read, convert, sort and validate one file.

    Args:
        path: The file.
        file_map: The file's map.
        counts: The row and repair counts of the log, which are incremented.
        table: Read instead of the file. `path` is then used only in messages.

    Raises:
        InputError: The file is unreadable, or its contents are invalid or implausible.
    """
    return convert_file(*_load_columns(path, file_map, table), file_map, counts)


def _load_columns(
    path: Path, file_map: FileMap, table: pl.DataFrame | None
) -> tuple[CellParser, ColumnMatch]:
    references = (file_map.time.source_column, *file_map.list_columns(), *COLUMN_SPECS)
    expected_names = [column for column in references if isinstance(column, str)]
    with (
        open_table(path, expected_names, file_map)
        if table is None
        else nullcontext(FrameReader(path, table.lazy(), file_map))
    ) as reader:
        try:
            match = match_columns(reader, file_map)
        except MissingMapError as error:
            starter_map = format_starter_map(reader, file_map)
            raise InputError(
                t"{path}: {error}. Save this as a map, replace any ?, check the units and signs, "
                t"and pass it with {Parameter('map')}:\n\n{starter_map}"
            ) from None
        return reader.load_columns({*match.column_indices.values(), *match.id_indices}), match
