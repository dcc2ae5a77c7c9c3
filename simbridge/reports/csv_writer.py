"""Write CSV files for spreadsheets, with text escaped against formula injection."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
import polars.selectors as cs

from simbridge.core.errors import BackendError
from simbridge.core.files import stage_new_files, validate_paths_absent
from simbridge.recording.metrics.signal_arrays import count_rows

# A formula starts a cell. Where the list separator is a semicolon or a tab, a cell starts after those too.
_FORMULA_PATTERN = r'(^\s*|[;\t\r\n])("*[=+\-@])'
_MAX_SPREADSHEET_ROWS = 1_048_575


def write_csv_tables(
    directory: Path,
    tables: Mapping[str, pl.DataFrame | pl.LazyFrame],
    reserved_names: Sequence[str] = (),
    extra_files: Mapping[str, bytes] | None = None,
) -> list[Path]:
    """Write each of `tables` as NAME.csv in `directory`, and `extra_files` by name. Return the paths.

    Raises:
        InputError: One of these files, or of those in `reserved_names`, exists. Nothing is written.
        BackendError: A write failed. None of the files is created.
    """
    contents = {f"{name}.csv": table.lazy() for name, table in tables.items()} | dict(extra_files or {})
    paths = [directory / name for name in contents]
    validate_paths_absent(*(directory / name for name in reserved_names))
    try:
        with stage_new_files(*paths) as partial_paths:
            for path, partial_path, content in zip(paths, partial_paths, contents.values(), strict=True):
                if isinstance(content, bytes):
                    partial_path.write_bytes(content)
                    continue
                with partial_path.open("wb") as file:
                    _escape_table(content).sink_csv(file, include_bom=True)  # Excel needs it for UTF-8.
                if count_rows(content) > _MAX_SPREADSHEET_ROWS:
                    logging.getLogger("simbridge").warning("%s has more rows than a spreadsheet shows.", path)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise BackendError(f"cannot write to {directory}: {error}".splitlines()[0]) from error
    return paths


def _escape_table(table: pl.LazyFrame) -> pl.LazyFrame:
    """Escape the text cells and the column names of `table`, and replace NaN with null."""
    names = pl.DataFrame({"name": table.collect_schema().names()}, {"name": pl.String})
    escaped_names = dict(names.with_columns(escaped=_escape_formulas(pl.col("name"))).iter_rows())
    text_columns = cs.string(include_categorical=True) | cs.enum()
    return table.with_columns(_escape_formulas(text_columns), cs.float().fill_nan(None)).rename(escaped_names)


def _escape_formulas(cells: pl.Expr) -> pl.Expr:
    return cells.cast(pl.String).str.replace_all(_FORMULA_PATTERN, "${1}'${2}")
