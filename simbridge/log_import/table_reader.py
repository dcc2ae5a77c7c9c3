"""The interface of every log format's reader: column lookup and loading."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import override

import polars as pl

from simbridge.core.errors import InputError, format_suggestion
from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.columns import normalize_column_name
from simbridge.log_import.mapping import ColumnRef, FileMap

MAX_ROWS = 50_000_000
MAX_COLUMNS = 10_000


class TableReader(ABC):
    """Column lookup and loading for one file.

    Attributes:
        path: The file, for error messages.
        header: The column names. Empty if the file has no header.
        column_count: The number of columns.
    """

    path: Path
    header: list[str]
    column_count: int

    @abstractmethod
    def load_columns(self, column_indices: Collection[int]) -> CellParser:
        """Load the columns at `column_indices`, once. Raises InputError for a malformed or huge table."""

    def find_column_index(self, name: str) -> int | None:
        """Return the index of the column `name`, by its exact spelling or else its normalized one, or None.

        Raises:
            InputError: Several columns match.
        """
        key = normalize_column_name(name)
        indices = [index for index, title in enumerate(self.header) if title == name.strip()]
        if key and not indices:
            indices = [
                index for index, title in enumerate(self.header) if normalize_column_name(title) == key
            ]
        if len(indices) > 1:
            raise InputError(
                f"{self.path}: columns {indices[0] + 1} and {indices[1] + 1} are both named '{name}'; "
                "rename one, or select one by its number in a map"
            )
        return indices[0] if indices else None

    def get_column_index(self, column: ColumnRef) -> int:
        """Return the index of `column`, a name or a number from 1. Raises InputError if it is absent."""
        if isinstance(column, int):
            if column > self.column_count:
                raise InputError(
                    f"{self.path}: there is no column {column}; the file has {self.column_count}"
                )
            return column - 1
        if (index := self.find_column_index(column)) is not None:
            return index
        if not self.header:
            hint = "the file has no header, so give the column's number"
        else:
            hint = format_suggestion(column, self.header)
        raise InputError(f"{self.path}: there is no column '{column}'; {hint}")

    def _validate_row_count(self, row_count: int) -> None:
        if row_count > MAX_ROWS:
            raise InputError(
                f"{self.path}: {row_count:,} rows are over the limit of {MAX_ROWS:,}; split the log"
            )


class FrameReader(TableReader):
    """Reads a `table` with typed columns: a Parquet file, or a data frame in memory."""

    def __init__(self, path: Path, table: pl.LazyFrame, file_map: FileMap) -> None:
        self.path, self._table, self._file_map = path, table, file_map
        self.header = self._table.collect_schema().names()
        self.column_count = len(self.header)

    @override
    def load_columns(self, column_indices: Collection[int]) -> CellParser:
        self._validate_row_count(self._table.select(pl.len()).collect().item())
        columns = self._table.select(pl.nth(index).alias(str(index)) for index in column_indices)
        table = columns.with_row_index("row", 1).collect()
        return CellParser(self.path, table, self.header, self._file_map)
