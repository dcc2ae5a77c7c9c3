"""Formatting of a data frame as text cells, for reports and terminal output."""

import math
from typing import NamedTuple

import polars as pl

from simbridge.core.formatting import (
    MISSING_VALUE_TEXT,
    format_clock_time,
    format_heading,
    format_label,
    format_number,
)

_CLOCK_TIME_COLUMNS = ("time_s", "start_s")
_MAX_DECIMALS = 4


class FormattedColumn(NamedTuple):
    """A column's heading and the text of its cells."""

    heading: str
    is_numeric: bool
    cells: list[str]


def format_table_columns(table: pl.DataFrame) -> list[FormattedColumn]:
    """Format the columns of `table`, omitting those that are entirely null or NaN."""
    return [_format_column(values) for values in table.fill_nan(None) if values.count()]


def _format_column(values: pl.Series) -> FormattedColumn:
    """Format `values`. Numbers get equal decimals, enough for three significant digits of the largest."""
    if values.name in _CLOCK_TIME_COLUMNS:
        heading = format_label(values.name.removesuffix("_s"))
        return FormattedColumn(heading, False, [format_clock_time(time_s) for time_s in values])
    if not values.dtype.is_numeric():
        return FormattedColumn(format_heading(values.name), False, [format_number(value) for value in values])
    magnitudes = [abs(value) for value in values if value and math.isfinite(value)]
    if all(magnitude % 1 == 0 for magnitude in magnitudes):
        decimals = 0
    else:
        decimals = min(max(2 - math.floor(math.log10(max(magnitudes))), 0), _MAX_DECIMALS)
    cells = [MISSING_VALUE_TEXT if value is None else f"{value:,.{decimals}f}" for value in values]
    return FormattedColumn(format_heading(values.name), True, cells)
