"""Decide which of the files in a directory tree are logs."""

import logging
import re
from collections.abc import Collection
from pathlib import Path

from simbridge.core.errors import SimbridgeError
from simbridge.log_import.mapping import load_map
from simbridge.log_import.reader import read_log

# A log is identified by its content, so it may have any extension but those of documents, media and code.
_OTHER_FILE_PATTERN = re.compile(
    r"(\.|~\$).*"  # Hidden files, and Excel's lock files.
    r"|(readme|licen[cs]e)(\..*)?"
    r"|.*\.(toml|json|ya?ml|xml|xodr|xosc|ini|cfg|md|rst|html|pdf|docx?|pptx|png|jpe?g|svg|gif"
    r"|mp[34]|mkv|avi|mov|wav|onnx|py|ipynb|r|m|sh|bak|db)",
    re.IGNORECASE,
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")

logger = logging.getLogger("simbridge")


def is_log_candidate(path: Path) -> bool:
    """Return whether the file at `path` should be read as a log when its directory is searched."""
    return not _OTHER_FILE_PATTERN.fullmatch(path.name)


def list_joined_files(paths: Collection[Path], map_path: Path | None) -> set[Path]:
    """Return the resolved paths of the files that the map at `map_path` joins to any of `paths`."""
    joins = load_map(map_path).join if map_path else ()
    pairs = ((path.resolve(), join.get_path(path).resolve()) for path in paths for join in joins)
    return {joined_path for path, joined_path in pairs if joined_path != path}


def select_logs(paths: Collection[Path], map_path: Path | None) -> list[Path]:
    """Return those of `paths`, files that a search found, that are drives under the map at `map_path`.

    Joined files are left out. An unreadable file without a table's usual extension may be a program's
    output, so it is skipped with a warning.
    """
    joined_paths = list_joined_files(paths, map_path)
    return [path for path in paths if path.resolve() not in joined_paths and _is_log(path, map_path)]


def _is_log(path: Path, map_path: Path | None) -> bool:
    try:
        if path.suffix.lower() not in _TABLE_SUFFIXES:
            read_log(path, map_path)
    except SimbridgeError as error:
        logger.warning("Skipped %s", error.command_line_message.split(". Save this")[0])
        return False
    return True
