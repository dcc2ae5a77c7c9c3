"""Load columns from delimited text, and reject the rows whose cells would be misaligned."""

import codecs
import csv
import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import override

import polars as pl

from simbridge.core.errors import InputError
from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.csv_dialect import (
    NUMBER_START_PATTERN,
    WHITESPACE_SEPARATOR,
    count_named_columns,
    detect_dialect,
    is_value,
    split_line,
)
from simbridge.log_import.mapping import FileMap
from simbridge.log_import.table_reader import MAX_ROWS, TableReader

# The dialect is detected from this prefix of the text, which must contain the header.
_PREFIX_LINES, _PREFIX_BYTES = 200, 2**20
_MAX_FOOTER_BYTES = 2**16
_MAX_SUMMARY_LINES = 20  # The limit for a footer that does not start with a line of words.
_OVERFLOW_COLUMN = "overflow"  # Receives a row's first cell beyond the header's columns.


class TextReader(TableReader):
    """Reads `content`, the UTF-8 text of the file at `path`, whose header is located by `expected_names`."""

    def __init__(
        self, path: Path, content: bytes, expected_names: Collection[str], file_map: FileMap
    ) -> None:
        self.path, self._content, self._file_map = path, content, file_map
        prefix = content[:_PREFIX_BYTES]
        self._prefix_lines = [
            line.decode("utf-8-sig", "replace") for line in prefix.splitlines()[:_PREFIX_LINES]
        ]
        self._has_cr_line_endings = bool(re.search(rb"\r[^\n]", prefix))
        self._dialect = detect_dialect(self._prefix_lines, expected_names, file_map.separator)
        self._is_whitespace_separated = self._dialect.separator == WHITESPACE_SEPARATOR
        self.header, self.column_count = self._dialect.header, self._dialect.column_count
        if not prefix.strip():
            raise InputError(f"{path}: the file is empty")
        if not self.column_count:
            raise InputError(
                f"{path}: there is no table: the first {_PREFIX_LINES} lines have no rows of numbers with "
                "equal cell counts; convert the file to one row for each sample"
            )

    @override
    def load_columns(self, column_indices: Collection[int]) -> CellParser:
        content = self._normalize_content()
        content, skipped_line_count = self._remove_trailing_lines(content)
        content = self._repair_quotes(content)
        if len(content) > MAX_ROWS * self._dialect.row_width:  # A smaller file can be checked once parsed.
            self._validate_row_count(content.count(b"\n") - self._dialect.data_line_index)
        try:
            # Most logs contain plain numbers, which polars parses twice as fast as CellParser parses text.
            table = self._parse_csv(content, column_indices, pl.Float64)
        except pl.exceptions.ComputeError:
            table = self._parse_csv(content, column_indices, pl.String)
        self._validate_row_count(table.height)
        short_lines = self._find_short_lines(content, table.height)
        if not self._file_map.time.source_column and self.column_count > 1:
            # Time is the row index, and a blank line is not a frame.
            blank_lines = [number for number, line in enumerate(io.BytesIO(content), 1) if not line.strip()]
            table = table.filter(~pl.col("line").is_in(blank_lines))
        del content, self._content  # CellParser copies the table, so this lowers the peak memory.
        parser = CellParser(
            self.path,
            table.select("line", *map(str, column_indices)),
            self.header,
            self._file_map,
            separator=self._dialect.separator,
        )
        self._validate_cell_counts(table, short_lines)
        parser.skipped_row_count += skipped_line_count
        return parser

    def _normalize_content(self) -> bytes:
        """Return the content without the line endings and whitespace that polars cannot parse."""
        content = self._content
        if not (self._is_whitespace_separated or self._has_cr_line_endings) and self._dialect.data_line_index:
            return content  # No copy is needed: any byte-order mark is in a skipped line.
        lines = content.removeprefix(codecs.BOM_UTF8).splitlines()
        if content.endswith((b"\n", b"\r")):
            lines.append(b"")
        if self._is_whitespace_separated:
            lines = [b" ".join(line.split()) for line in lines]
        return b"\n".join(lines)

    def _split_bytes(self, line: bytes) -> list[str]:
        return split_line(line.decode(errors="replace").replace("\r", ""), self._dialect.separator)

    def _remove_trailing_lines(self, content: bytes) -> tuple[bytes, int]:
        """Remove a footer, or a last line that a logger left unfinished. Also return the lines' count."""
        lines = content[-_MAX_FOOTER_BYTES:].split(b"\n")[1:]
        if footer := self._find_footer(lines):
            return content[: -len(b"\n".join(footer))], sum(bool(line.strip()) for line in footer)
        min_width = min(self._dialect.row_width, count_named_columns(self.header) or self.column_count)
        if lines and lines[-1].count(b'"') % 2 == 0 and 0 < len(self._split_bytes(lines[-1])) < min_width:
            return content[: -len(lines[-1])], 1
        return content, 0

    def _find_footer(self, lines: list[bytes]) -> list[bytes]:
        """Return the end of `lines` that follows the last data row, from its first line of text."""
        time_index, titles = self._find_time_index(), set(self.header) - {""}
        start_index, has_title = len(lines), False
        for index in reversed(range(len(lines))):
            cells = self._split_bytes(lines[index])
            if b'"' in lines[index] and lines[index].count(b'"') % 2:
                return []  # Part of a cell with a line break.
            has_values = any(map(is_value, cells))
            time_cell = cells[time_index] if time_index < len(cells) else ""
            if len(cells) >= self._dialect.row_width and is_value(time_cell):
                is_footer = has_title or len(lines) - start_index <= _MAX_SUMMARY_LINES
                return lines[start_index:] if is_footer else []
            if len(titles.intersection(cells)) > 1:
                return []  # A second header, which CellParser checks.
            if any(cells) and not is_value(time_cell) and re.match(r"[^\W\d]|[#=*]", time_cell or cells[0]):
                if len(cells) == self._dialect.row_width and not self._file_map.time.source_column:
                    continue  # Possibly a frame without measurements.
                start_index, has_title = index, not has_values
        return []

    def _find_time_index(self) -> int:
        """Return the index of the time column if it is known, or else that of the first numeric column."""
        column = self._file_map.time.source_column
        if (index := self.find_column_index(column) if isinstance(column, str) else None) is not None:
            return index
        if isinstance(column, int):
            return column - 1
        lines = self._prefix_lines[self._dialect.data_line_index :]
        rows = (split_line(line, self._dialect.separator) for line in lines)
        return next((index for row in rows for index, cell in enumerate(row) if is_value(cell)), 0)

    def _repair_quotes(self, content: bytes) -> bytes:
        """Requote the rows if a cell has an unpaired quote or a line break, on which polars merges rows."""
        start_index, separator = self._dialect.data_line_index, self._dialect.separator
        if b'"' not in content or not any(
            line.count(b'"') % 2 for line in content.splitlines()[start_index:]
        ):
            return content
        lines = [line.decode(errors="replace") for line in content.splitlines()[start_index:]]
        repaired_lines = [""] * start_index
        rows = csv.reader(lines, delimiter=separator, strict=True)
        try:
            for row in rows:
                repaired_lines.append(
                    separator.join('"' + cell.replace('"', "") + '"' if cell else "" for cell in row)
                )
                # Pad a multi-line row, so that later rows keep their line numbers.
                repaired_lines += [""] * (start_index + rows.line_num - len(repaired_lines))
        except csv.Error as error:
            raise InputError(f"{self.path}, line {len(repaired_lines) + 1}: a quote is not closed") from error
        return "\n".join(repaired_lines).encode()

    def _parse_csv(
        self, content: bytes, column_indices: Collection[int], dtype: type[pl.DataType]
    ) -> pl.DataFrame:
        """Parse the columns at `column_indices` as `dtype`, or as text if their first rows contain words."""
        start_index, separator = self._dialect.data_line_index, self._dialect.separator
        first_cells = [
            (index, cell)
            for line in self._prefix_lines[start_index:]
            for index, cell in enumerate(split_line(line, separator))
            if index in column_indices
        ]
        text_indices = {
            index
            for index, cell in first_cells
            if not re.fullmatch(r"[-+.,\deE]*|inf|nan", cell, re.IGNORECASE)
        }
        has_decimal_comma = self._file_map.decimal == "," or (
            separator == ";" and any(re.fullmatch(r"[^,\[(]*\d,\d[^,]*", cell) for _, cell in first_cells)
        )
        if has_decimal_comma:
            data_offset = sum(len(line.encode()) + 1 for line in self._prefix_lines[:start_index])
            if content.find(b".", data_offset) >= 0:
                dtype = pl.String  # With decimal commas, a point may be a thousands separator.
        schema = {
            str(index): dtype if index in column_indices and index not in text_indices else pl.String
            for index in range(self.column_count)
        }
        selected_names = {*map(str, column_indices), _OVERFLOW_COLUMN}
        return (
            pl.scan_csv(
                content,
                has_header=False,
                skip_lines=start_index,
                separator=separator,
                schema={**schema, _OVERFLOW_COLUMN: pl.String},
                decimal_comma=has_decimal_comma and separator != ",",
                encoding="utf8-lossy",
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
                raise_if_empty=False,
            )
            .select(selected_names)
            .collect()
            .with_row_index("line", start_index + 1)
        )

    def _find_short_lines(self, content: bytes, row_count: int) -> list[int]:
        """Return the numbers of the lines that have fewer cells than the data rows should have."""
        start_index, separator = self._dialect.data_line_index, self._dialect.separator.encode()
        named_count, width = count_named_columns(self.header), self._dialect.row_width
        lines = io.BytesIO(content)
        for _ in range(start_index):
            lines.readline()
        separator_count = content.count(separator, lines.tell())
        if width >= named_count and separator_count == row_count * (width - 1):
            return []
        # Between other separators, most rows may omit optional last columns if some row has them.
        if self._is_whitespace_separated:
            width = self.column_count
        short_lines, max_width = [], 0
        other_lines: list[int] = []
        for number, line in enumerate(lines, start_index + 1):
            cell_count = line.count(separator) + 1
            max_width = max(max_width, cell_count)
            lacks_only_trailing_separator = cell_count >= named_count > 0 and not line.rstrip(
                b"\r\n "
            ).endswith(separator)
            if cell_count < width and not lacks_only_trailing_separator:
                short_lines.append(number)
            elif len(other_lines) < _PREFIX_LINES:
                other_lines.append(number)
        return short_lines if max_width >= named_count else short_lines + other_lines

    def _validate_cell_counts(self, table: pl.DataFrame, short_lines: list[int]) -> None:
        """Reject a row of numbers that has too many cells, or is among `short_lines`."""
        cells = pl.exclude("line", _OVERFLOW_COLUMN).cast(pl.String)
        has_number = pl.any_horizontal(cells.str.contains(NUMBER_START_PATTERN))
        is_long, is_short = (
            pl.col(_OVERFLOW_COLUMN).str.strip_chars() != "",
            pl.col("line").is_in(short_lines),
        )
        if not (rows := table.filter(is_long | is_short).filter(has_number)).height:
            return
        if self._is_whitespace_separated:
            cause = f"other than {self.column_count} cells; between spaces, write NaN for a missing one"
        elif rows.select(is_short).item(0, 0):
            cause = f"fewer than {self.column_count} cells, so their columns are unknown; add the empty ones"
        else:
            cause = "more cells than the header; is a decimal comma also the separator?"
        raise InputError(f"{self.path}, line {rows['line'][0]}: the row has {cause}")
