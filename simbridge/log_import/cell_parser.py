"""Parse cells as people and spreadsheets write them into numbers, and locate invalid cells in errors."""

import copy
import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from simbridge.core.errors import InputError
from simbridge.log_import.columns import normalize_column_name
from simbridge.log_import.csv_dialect import NUMBER_START_PATTERN, WHITESPACE_SEPARATOR
from simbridge.log_import.mapping import FileMap
from simbridge.log_import.units import parse_unit

_MISSING_VALUE_PATTERN = r"^(?:n/?a|null|none|missing|[-–—?.]+|#.*|-?1\.#\w+|-?nan\(\w*\))$"  # noqa: RUF001
_AMBIGUOUS_THOUSANDS_PATTERN = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_DECIMAL_COMMA_PATTERN = r"^[-+]?(0|\d{4,})?,\d+$|^[-+]?\d+,(\d{1,2}|\d{4,})$"  # Cannot group thousands.
_LIST_PATTERN = r"^[\w.]*[\[({].*\d|^\w+=.*\d.*="
# Brackets, constructors and field names, as in `[np.float64(1.0), 2.0]` and `Vector3D(x=1.0, y=2.0)`.
_LIST_SYNTAX_PATTERN = r"[A-Za-z_][\w.]*[(=]|[\[\](){}]"
_MAX_CHECKED_TEXT_ROWS = 1000
_MAX_VECTOR_LENGTH = 3


class CellParser:
    """The loaded columns of one file, without the rows that contain no number.

    Args:
        path: The file, for error messages.
        table: A first column, named "line" or "row", with each row's number in the file. The other
            columns are named by their index in the file.
        header: The names of all the file's columns. Empty if it has none.
        file_map: Provides the decimal mark and the time source.
        separator: The delimiter of a text file.
        units: The unit of each of the file's columns, if its format stores them.

    Attributes:
        descriptions: The description of each column in error messages, by column index.
        skipped_row_count: The number of non-empty rows that were dropped.

    Raises:
        InputError: No row contains a number, or a second header differs from `header`.
    """

    def __init__(
        self,
        path: Path,
        table: pl.DataFrame,
        header: Sequence[str],
        file_map: FileMap,
        *,
        separator: str | None = None,
        units: Sequence[str] = (),
    ) -> None:
        self.path, self._header, self._units = path, header, units
        self._decimal_mark, self._separator = file_map.decimal, separator
        text_columns = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
        table = table.with_columns(text_columns.str.strip_chars(' \t\r\n"\xa0').replace("", None))
        self._row_number_name, *names = table.columns
        self.descriptions = {
            index: f"column '{title}'" if (title := self.get_title(index)) else f"column {index + 1}"
            for index in map(int, names)
        }
        self._table, self._text_rows = table, table.clear()
        # A row without a number is empty or text: units, a repeated header or a footer. If time is the row
        # index, however, it is a frame without measurements and must be kept.
        if file_map.time.source_column:
            has_number = pl.any_horizontal(
                pl.col(name).str.contains(NUMBER_START_PATTERN)
                if table[name].dtype == pl.String
                else pl.col(name).is_not_null()
                for name in names
            )
            is_data_row = table.select(has_number.fill_null(False)).to_series()
            self._table = table.filter(is_data_row)
            self._text_rows = table.filter(~is_data_row).filter(
                pl.any_horizontal(pl.col(names).is_not_null())
            )
        self.skipped_row_count = self._text_rows.height
        if self._table.is_empty():
            raise InputError(f"{path}: there are no rows of numbers")
        self._text_rows = self._text_rows.unique(names, keep="first", maintain_order=True).head(
            _MAX_CHECKED_TEXT_ROWS
        )
        self._validate_text_rows()

    @property
    def row_count(self) -> int:
        """The number of data rows."""
        return self._table.height

    def get_raw_column(self, column_index: int) -> pl.Series:
        """Return the unparsed cells of the file's column `column_index`."""
        return self._table[str(column_index)]

    def get_title(self, column_index: int) -> str:
        """Return the name of `column_index` in the header, or ""."""
        return self._header[column_index] if self._header else ""

    def get_stated_units(self, column_index: int) -> list[str]:
        """Return the units of `column_index` in rows of units and in the file's metadata."""
        texts = [
            *self._units[column_index : column_index + 1],
            *self._text_rows[str(column_index)].drop_nulls(),
        ]
        return [unit for text in texts if (unit := parse_unit(text))]

    def filter_rows(self, is_selected: pl.Series) -> Self:
        """Return a parser for the data rows where `is_selected` is true."""
        parser = copy.copy(self)
        parser._table = self._table.filter(is_selected)
        return parser

    def create_error(self, row_index: int, column_index: int | None, message: str) -> InputError:
        """Return `message` as an error that names the file, data row `row_index` and `column_index`."""
        row_number = self._table[self._row_number_name][int(row_index)]
        column = "" if column_index is None else f", {self.descriptions[column_index]}"
        return InputError(f"{self.path}, {self._row_number_name} {row_number}{column}: {message}")

    def reject_cells(self, is_invalid: pl.Series, column_index: int, message: str) -> None:
        """Raise InputError with `message` for the first cell of `column_index` where `is_invalid` is true."""
        if is_invalid.any():
            row_index = is_invalid.arg_true()[0]
            cell = str(self.get_raw_column(column_index)[row_index])[:40]
            raise self.create_error(row_index, column_index, f"{cell!r} {message}")

    def parse_numbers(
        self, column_index: int, value_by_word: Mapping[str, float] | None = None, hint: str = ""
    ) -> pl.Series:
        """Parse a column as float64.

        Args:
            column_index: The column's index in the file.
            value_by_word: Words that represent numbers, in any letter case.
            hint: Appended to the error message.

        Returns:
            Null for an empty cell, and NaN for a missing-value marker such as "NA".

        Raises:
            InputError: A cell is not a number, or its thousands separator is ambiguous.
        """
        cells = self.get_raw_column(column_index)
        if self.has_lists(column_index):
            raise InputError(
                f"{self.path}: {self.descriptions[column_index]} contains lists; "
                "in a map, choose an 'element', or set magnitude = true"
            )
        if cells.dtype != pl.String:
            if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)):
                raise InputError(
                    f"{self.path}: {self.descriptions[column_index]} has type {cells.dtype}, not numbers"
                )
            return cells.cast(pl.Float64)

        values = self._normalize_number_format(column_index).cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            text = cells.str.to_lowercase()
            words = {word.strip().lower(): float(value) for word, value in (value_by_word or {}).items()}
            word_values = text.replace_strict(words, default=None, return_dtype=pl.Float64) if words else None
            missing_values = pl.when(text.str.contains(_MISSING_VALUE_PATTERN)).then(math.nan)
            values = pl.select(pl.coalesce(values, word_values, missing_values)).to_series()
            alternatives = f" or one of {', '.join(words)}" if words else ""
            is_unparsed = values.is_null() & cells.is_not_null()
            self.reject_cells(is_unparsed, column_index, f"is not a number{alternatives}{hint}")
        return values

    def has_lists(self, column_index: int) -> bool:
        """Return whether the cells of `column_index` are lists, such as `[1.0, 2.0]`."""
        cells = self.get_raw_column(column_index)
        if cells.dtype == pl.String:
            return cells.drop_nulls().head(1).str.contains(_LIST_PATTERN).any()
        return isinstance(cells.dtype, pl.List | pl.Array)

    def parse_elements(self, column_index: int, element_numbers: Sequence[int]) -> list[pl.Series]:
        """Return a float64 column for each of `element_numbers`, from 1, of the lists in `column_index`.

        Without `element_numbers`, the lists must be vectors, and all their components are returned.
        """
        cells = self.get_raw_column(column_index)
        if not self.has_lists(column_index):
            raise InputError(f"{self.path}: {self.descriptions[column_index]} does not contain lists")
        if cells.dtype == pl.String:
            cells = cells.set(cells.str.to_lowercase().str.contains(_MISSING_VALUE_PATTERN + "|^nan$"), None)
            lists = cells.str.replace_all(_LIST_SYNTAX_PATTERN, " ").str.extract_all(r"[^\s,;]+")
        else:
            lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
        lengths = lists.list.len()
        length = lengths.drop_nulls().first() or 0
        self.reject_cells(
            lengths != length, column_index, f"does not have {length!s} elements, as the first has"
        )
        if not element_numbers:
            message = "is not a vector of up to 3 components; choose them with 'element'"
            self.reject_cells(~lengths.is_between(1, _MAX_VECTOR_LENGTH), column_index, message)
        columns = []
        for number in element_numbers or range(1, lengths.drop_nulls().to_numpy().max(initial=1) + 1):
            self.reject_cells(lengths < number, column_index, f"has no element {number}")
            elements = lists.list.get(number - 1, null_on_oob=True)
            columns.append(elements.cast(pl.Float64, strict=False))
            is_unparsed = columns[-1].is_null() & elements.is_not_null()
            self.reject_cells(is_unparsed, column_index, f"has no number as element {number}")
        return columns

    def _validate_text_rows(self) -> None:
        """Reject a second header that differs from the first: the rows below it would be misread."""
        header_keys = {normalize_column_name(title) for title in self._header} - {""}
        row_numbers = self._table[self._row_number_name]
        for row in self._text_rows.iter_rows(named=True):
            row_number = row.pop(self._row_number_name)
            words = {
                int(name): normalize_column_name(cell)
                for name, cell in row.items()
                if cell and not parse_unit(cell) and not re.match(_MISSING_VALUE_PATTERN, cell.lower())
            }
            changed = {
                key for index, key in words.items() if key != normalize_column_name(self.get_title(index))
            }
            if not changed or row_number > row_numbers[-1]:
                continue
            has_other_names = row_number > row_numbers[0] and (
                header_keys.intersection(words.values())
                or (self._separator != WHITESPACE_SEPARATOR and len(changed) == len(row) > 1)
            )
            if has_other_names or header_keys & changed:
                raise InputError(
                    f"{self.path}, {self._row_number_name} {row_number}: a second header has other names or "
                    "another order than the first; split the file there"
                )

    def _normalize_number_format(self, column_index: int) -> pl.Series:
        """Return a column's text with decimal points and without thousands separators."""
        cells = self.get_raw_column(column_index)
        if self._decimal_mark == "," or cells.str.contains(r"[,\s'−]").any():  # noqa: RUF001
            cells = cells.str.replace("−", "-", literal=True)  # noqa: RUF001
            cells = cells.str.replace_all(r"(\d)[\s'](\d{3})", "$1$2")
            thousands_mark = {".": ",", ",": ".", None: ""}[self._decimal_mark]
            is_grouped = cells.str.contains(
                rf"^[-+]?[1-9]\d{{0,2}}([{thousands_mark or ' '}]\d{{3}})+([.,]\d*)?$"
            )
            ungrouped = cells.str.replace_all(thousands_mark, "", literal=True)
            cells = ungrouped.zip_with(is_grouped.fill_null(False), cells)
        if not self._decimal_mark and (mark := self._ambiguous_mark):
            is_ambiguous = cells.str.contains(_AMBIGUOUS_THOUSANDS_PATTERN) & cells.str.contains(
                mark, literal=True
            )
            is_ambiguous |= cells.str.contains(r"^[-+]?\d+([.,]\d+){2,}$")
            message = 'may have a thousands separator; remove it, or set decimal = "." or "," in a map'
            self.reject_cells(is_ambiguous, column_index, message)
        return cells.str.replace(",", ".", literal=True)

    @cached_property
    def _ambiguous_mark(self) -> str | None:
        """The mark that may be a thousands separator, or None if no number in the file has a comma."""
        columns = self._table.select(pl.col(pl.String)).get_columns()
        if not any(column.str.contains(r"^[-+\d.]*\d,\d").any() for column in columns):
            return None
        has_decimal_comma = self._separator == ";" or any(
            column.str.contains(_DECIMAL_COMMA_PATTERN).any() for column in columns
        )
        return "." if has_decimal_comma else ","
