"""Detect a file with the rows of several vehicles or drivers from a column that identifies them."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.core.config import format_toml_value
from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.columns import normalize_column_name

_ID_PATTERN = r"(vehicle|veh|car|actor|agent|entity|participant|subject|driver|face)(id|name|no|nr|number)?"
# These also name the lead vehicle's track, so they count only if time does not increase from row to row.
_AMBIGUOUS_ID_PATTERN = r"(track|object|obj|role)?(id|name)"
_MIN_ROWS_PER_ID = 5  # With fewer, the column counts rows.


def find_id_columns(header: Sequence[str]) -> list[int]:
    """Return the indices of the columns in `header` whose names suggest that they identify a vehicle."""
    pattern = f"{_ID_PATTERN}|{_AMBIGUOUS_ID_PATTERN}"
    return [
        index
        for index, title in enumerate(header)
        if re.fullmatch(pattern, key := normalize_column_name(title)) and key != "face"
    ]


def list_ids(parser: CellParser, column_index: int, times_s: NDArray[np.float64]) -> list[int | str]:
    """Return the identifiers in `column_index`, or [] if the rows at `times_s` are one drive."""
    cells = parser.get_raw_column(column_index).cast(pl.String).str.replace(r"\.0$", "")
    ids = cells.drop_nulls().unique(maintain_order=True)
    if not 1 < len(ids) <= len(cells) / _MIN_ROWS_PER_ID:
        return []
    is_ambiguous = re.fullmatch(_AMBIGUOUS_ID_PATTERN, normalize_column_name(parser.get_title(column_index)))
    if is_ambiguous and not np.any(np.diff(times_s) <= 0):
        return []
    return [int(text) if re.fullmatch(r"-?\d{1,15}", text) else text for text in ids]


def validate_single_id(parser: CellParser, column_index: int, times_s: NDArray[np.float64]) -> None:
    """Raise InputError, at the first row of another vehicle, if `list_ids` finds several."""
    if ids := list_ids(parser, column_index, times_s):
        cells, title = parser.get_raw_column(column_index), parser.get_title(column_index)
        raise parser.create_error(
            (cells != cells.drop_nulls()[0]).arg_true()[0],
            column_index,
            f"the file has the rows of several vehicles or drivers ({len(ids)}); in a map, set "
            f"select = {format_toml_value({'column': title, 'equals': ids[0]})}, "
            f"or ignore = {format_toml_value(title)} if it is one drive",
        )
