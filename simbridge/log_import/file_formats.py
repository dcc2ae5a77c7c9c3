"""Open a log file with the library for its format, which the file's first bytes identify."""

import contextlib
import csv
import gc
import gzip
import logging
import sys
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from simbridge.core.errors import InputError, Parameter, SimbridgeError, import_extra
from simbridge.log_import.channel_reader import ChannelReader, list_mdf_channels, list_xdf_channels
from simbridge.log_import.mapping import FileMap
from simbridge.log_import.table_reader import MAX_COLUMNS, FrameReader, TableReader
from simbridge.log_import.text_reader import TextReader

MAX_FILE_BYTES = 6 * 2**30
_FORMATS_BY_MAGIC = {
    b"PAR1": "Parquet",
    b"PK\3\4": "xlsx",
    b"\x1f\x8b": "gzip",
    b"MDF ": "MDF",
    b"UnFinMF": "MDF",
    b"XDF:": "XDF",
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ENCODING_SAMPLE_BYTES = 2**16


@contextlib.contextmanager
def open_table(path: Path, expected_names: Collection[str], file_map: FileMap) -> Iterator[TableReader]:
    """Yield a reader for a log file, and convert I/O and parser errors within the block to InputError.

    Args:
        path: The file.
        expected_names: Column names that identify the header line of a text file or a worksheet.
        file_map: Provides the separator, the decimal mark, the worksheet and the time source.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such log file")
    if path.suffix.lower() == ".toml":
        raise InputError(
            t"{path}: not a log; a scenario is driven with `run`, and a map is given with {Parameter('map')}"
        )
    _validate_size(path, path.stat().st_size)
    with contextlib.ExitStack() as stack:
        # Each library has its own exception types for a damaged file, and does not document them.
        with _convert_errors(path, Exception):
            reader = _create_reader(path, expected_names, file_map, stack)
        if reader.column_count > MAX_COLUMNS and not isinstance(reader, ChannelReader):
            raise InputError(f"{path}: {reader.column_count:,} columns are over the limit of {MAX_COLUMNS:,}")
        lazy_errors = (Exception,) if isinstance(reader, ChannelReader) else (OSError, csv.Error)
        with _convert_errors(path, pl.exceptions.PolarsError, *lazy_errors):
            yield reader


@contextlib.contextmanager
def _convert_errors(path: Path, *error_types: type[Exception]) -> Iterator[None]:
    caught_types: tuple[type[BaseException], ...] = (*error_types, pl.exceptions.PanicException)
    try:
        yield
    except SimbridgeError:
        raise
    except caught_types as error:
        cause = " ".join(str(error).split("\n\n")[0].split())[:200] or type(error).__name__
        raise InputError(f"{path}: cannot read the table ({cause})") from error


def _create_reader(
    path: Path, expected_names: Collection[str], file_map: FileMap, stack: contextlib.ExitStack
) -> TableReader:
    with path.open("rb") as file:
        start = file.read(8)
    file_format = next((name for magic, name in _FORMATS_BY_MAGIC.items() if start.startswith(magic)), "text")
    if file_format not in ("text", "gzip") and (file_map.separator or file_map.decimal):
        raise InputError(f"{path}: the map's separator and decimal have no effect on {file_format}")
    if file_format != "xlsx" and file_map.sheet is not None:
        raise InputError(f"{path}: the map's sheet has no effect on {file_format}")
    match file_format:
        case "Parquet":
            return FrameReader(path, pl.scan_parquet(path, glob=False), file_map)
        case "MDF":
            mdf = stack.enter_context(_open_mdf(path))
            return ChannelReader(path, list_mdf_channels(mdf), file_map)
        case "XDF":
            logging.getLogger("pyxdf.pyxdf").addFilter(_remove_traceback)
            # Dejittering would spread the samples over a dropout.
            streams, _ = import_extra("pyxdf", "logs").load_xdf(path, dejitter_timestamps=False)
            return ChannelReader(path, list_xdf_channels(streams), file_map)
        case "xlsx":
            return _open_worksheet(path, expected_names, file_map)
        case "gzip":
            content = _convert_to_utf8(path, _read_gzip(path))
        case _:
            content = _convert_to_utf8(path, path.read_bytes())
    return TextReader(path, content, expected_names, file_map)


def _open_mdf(path: Path) -> Any:
    asammdf = import_extra("asammdf", "logs")
    # The destructor of an MDF object that failed to open raises, which would print a traceback.
    previous_hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
    try:
        try:
            return asammdf.MDF(path)
        except Exception as error:
            cause = str(error)
        gc.collect()
    finally:
        sys.unraisablehook = previous_hook
    raise InputError(f"{path}: cannot read the table ({cause:.200})")


def _remove_traceback(record: logging.LogRecord) -> bool:
    """Keep pyxdf's report of a damaged chunk, which it skips, to one line."""
    record.exc_info = None
    return True


def _validate_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise InputError(f"{path}: the file is over the limit of {MAX_FILE_BYTES >> 30} GiB; split the log")


def _read_gzip(path: Path) -> bytes:
    with gzip.open(path) as file:
        _validate_size(path, file.seek(MAX_FILE_BYTES + 1))  # Seeking decompresses in constant memory.
        file.rewind()
        return file.read()


def _open_worksheet(path: Path, expected_names: Collection[str], file_map: FileMap) -> TextReader:
    """Read the worksheet `file_map.sheet` as tab-separated text, with one line for each row."""
    import fastexcel

    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{path}: this archive is not an xlsx workbook; unpack it, or save it as xlsx")
        _validate_size(path, sum(member.file_size for member in archive.infolist()))
    workbook, sheet = fastexcel.read_excel(path.read_bytes()), file_map.sheet or 1
    worksheet = workbook.load_sheet(
        sheet - 1 if isinstance(sheet, int) else sheet, header_row=None, skip_rows=0, dtypes="string"
    )
    table = worksheet.to_polars().select(pl.all().str.replace_all(r'[\r\n\t"]', " "))
    content = table.write_csv(separator="\t", include_header=False, quote_style="never").encode()
    try:
        return TextReader(path, content, expected_names, file_map.model_copy(update={"separator": "\t"}))
    except InputError as error:
        raise InputError(
            f"{path}: sheet '{worksheet.name}' has no table of numbers; "
            f"in a map, set sheet to one of {workbook.sheet_names}"
        ) from error


def _convert_to_utf8(path: Path, content: bytes) -> bytes:
    import charset_normalizer

    # The sample ends at a line end, on an even offset, so that it splits no character in any encoding.
    end = content.find(b"\n", _ENCODING_SAMPLE_BYTES) + 1 or len(content) + 1
    sample = content[: end - end % 2]
    match = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100).best()
    if match is None or 10 * str(match).count("\0", 0, 1024) > min(len(sample), 1024):
        raise InputError(
            f"{path}: unknown format; a log is text (UTF-8, UTF-16 with a byte-order mark, or Windows-1252), "
            "gzip, xlsx, Parquet, MDF or XDF"
        )
    return content if match.encoding == "utf_8" else content.decode(match.encoding, "replace").encode()
