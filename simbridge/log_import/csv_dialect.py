"""Locate the table in a delimited text file: its separator, its header, and its first data line."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from simbridge.log_import.columns import normalize_column_name

WHITESPACE_SEPARATOR = " "
# In order of preference: a comma may also be a decimal mark, a space padding, and a colon part of a time.
_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE_SEPARATOR, ":")
NUMBER_START_PATTERN = r"^\s*[-+−]?[.,]?\d"  # noqa: RUF001
# A number, a date or a time, or the start of a list of numbers.
_VALUE_PATTERN = re.compile(
    r"[-+−]?[.,]?\d[-+\d.,:/'\sETZ_]*([ap]m)?$|[\[(]\s*([\w.]+\()?[-+.]?\d",  # noqa: RUF001
    re.IGNORECASE,
)
_MIN_BLOCK_ROWS = 3  # Fewer consecutive rows of numbers may belong to a title.


@dataclass(frozen=True)
class CsvDialect:
    """The layout of the table in a text file."""

    separator: str
    header: list[str]  # Empty if the file has none.
    row_width: int  # The most common cell count of the data rows, or 0 if no table was found.
    data_line_index: int  # The number of lines before the first data row.

    @property
    def column_count(self) -> int:
        return len(self.header) or self.row_width


def split_line(line: str, separator: str) -> list[str]:
    """Split `line` at `separator` into unquoted, stripped cells. A space matches any run of whitespace."""
    if separator == WHITESPACE_SEPARATOR:
        line = line.expandtabs().strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_value(cell: str) -> bool:
    """Return whether `cell` is a number, a time or a list, as opposed to a name or a word."""
    return bool(_VALUE_PATTERN.match(cell))


def count_named_columns(header: Sequence[str]) -> int:
    """Return the length of `header` without the empty cells that trailing separators produce."""
    return max((number for number, title in enumerate(header, 1) if title), default=0)


def detect_dialect(
    lines: Sequence[str], expected_names: Collection[str], separator: str | None
) -> CsvDialect:
    """Find the table in the first lines of a file.

    Args:
        lines: The first lines of the file.
        expected_names: The header is the line with the most of these names, if it has at least two.
            Otherwise the cell counts of the numeric lines determine the dialect.
        separator: The separator, or None to detect it.
    """
    separators = [separator] if separator else _SEPARATORS
    if named_header := _find_named_header(lines, expected_names, separators):
        return _create_dialect(lines, *named_header)
    return max(
        (_infer_dialect_from_rows(lines, candidate) for candidate in separators),
        key=lambda dialect: (min(dialect.row_width, 2), dialect.separator != ":", bool(dialect.header)),
    )


def _split_header(line: str, separator: str) -> list[str]:
    # NumPy and MATLAB write the header as a comment.
    return split_line(re.sub(r"^[#%] *", "", line), separator)


def _find_named_header(
    lines: Sequence[str], expected_names: Collection[str], separators: Sequence[str]
) -> tuple[int, str] | None:
    """Return the line index and the separator of the first table's header, or None."""
    expected_keys = {normalize_column_name(name) for name in expected_names}
    best_match_count, best_header = 1, None
    for line_index, line in enumerate(lines):
        if best_header and 2 * sum(map(is_value, split_line(line, best_header[1]))) > best_match_count:
            break  # The data rows have started, so a later header belongs to another table.
        if not re.search(r"[^\W\deE]", line):  # No letter other than an exponent's.
            continue
        for separator in separators:
            keys = map(normalize_column_name, _split_header(line, separator))
            if (match_count := len(expected_keys.intersection(keys))) > best_match_count and not (
                separator == WHITESPACE_SEPARATOR and _has_spaces_in_names(line, lines[line_index + 1 :])
            ):
                best_match_count, best_header = match_count, (line_index, separator)
    return best_header


def _has_spaces_in_names(header_line: str, later_lines: Sequence[str]) -> bool:
    """Return whether `header_line` has another separator, and more words than `later_lines` have cells."""
    width = _get_modal_width([split_line(line, WHITESPACE_SEPARATOR) for line in later_lines])
    return (
        bool(re.search(r"[\t;|,]", header_line))
        and len(_split_header(header_line, WHITESPACE_SEPARATOR)) > width
    )


def _get_modal_width(rows: Sequence[list[str]]) -> int:
    # Reversed, so that a tie goes to later rows.
    width_counts = Counter(len(row) for row in reversed(rows) if any(map(is_value, row)))
    return width_counts.most_common(1)[0][0] if width_counts else 0


def _has_row_names(rows: Sequence[list[str]], header: Sequence[str], first_line: str) -> bool:
    """Return whether `rows` start with a name that has no header cell, as R's `write.table` writes them."""
    if not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    if first_line.startswith('"'):
        return len(set(names)) == len(names)
    return len(names) >= _MIN_BLOCK_ROWS and names == [str(index + 1) for index in range(len(names))]


def _create_dialect(lines: Sequence[str], header_index: int, separator: str) -> CsvDialect:
    header = _split_header(lines[header_index], separator)
    data_lines = [line for line in lines[header_index + 1 :] if line.strip()]
    rows = [split_line(line, separator) for line in data_lines]
    if rows and _has_row_names(rows, header, data_lines[0]):
        header = ["", *header]
    # More cells than that are reported by the reader, at the first line that has them.
    row_width = min(_get_modal_width(rows), len(header) + 1)
    return CsvDialect(separator, header, row_width or len(header), header_index + 1)


def _infer_dialect_from_rows(lines: Sequence[str], separator: str) -> CsvDialect:
    rows = {index: row for index, line in enumerate(lines) if any(row := split_line(line, separator))}
    width = _get_modal_width(list(rows.values()))
    is_data = [len(row) == width and any(map(is_value, row)) for row in rows.values()]
    block_starts = (index for index in range(len(rows)) if all(is_data[index : index + _MIN_BLOCK_ROWS]))
    start = next(block_starts, len(rows))
    if not any(is_data[start:]) or 2 * sum(is_data) < len(rows) - is_data.index(True) - _MIN_BLOCK_ROWS:
        return CsvDialect(separator, [], 0, 0)
    line_indices, data_rows = list(rows), list(rows.values())[start:]
    has_trailing_separator = not any(row[-1] for row in data_rows)
    for line_index in line_indices[:start]:
        header = _split_header(lines[line_index], separator)
        name_count = sum(bool(cell) and not is_value(cell) for cell in header)
        if 2 * name_count > width and (
            width in (len(header), count_named_columns(header), len(header) + has_trailing_separator)
            or _has_row_names(data_rows, header, lines[line_indices[start]])
        ):
            return _create_dialect(lines, line_index, separator)
    return CsvDialect(separator, [], width, line_indices[is_data.index(True)])
