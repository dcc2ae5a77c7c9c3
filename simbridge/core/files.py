"""File operations for user data: size limits, format versions, atomic replacement, and no overwriting."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from simbridge.core.errors import BackendError, InputError

_REPLACE_TIMEOUT_S = 5.0
_REPLACE_RETRY_INTERVAL_S = 0.02


def read_limited_bytes(path: Path, max_bytes: int) -> bytes:
    """Return the content of `path`; raise InputError if it is unreadable or larger than `max_bytes`."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // 1_000_000} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def validate_format_version(data: object, max_version: int, source: str | Path) -> None:
    """Raise InputError, prefixed by `source`, if `data["format"]` exceeds `max_version`.

    Call this before schema validation, which would report a newer format's keys as unknown.
    """
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > max_version:
        raise InputError(f"{source}: format {data['format']} needs a newer simbridge")


def validate_paths_absent(*paths: Path) -> None:
    """Raise InputError if any of the output `paths` exists. Call this before computing their content."""
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already; remove it or choose another name")


def replace_file(source: Path, destination: Path) -> None:
    """Atomically rename `source` to `destination`.

    Retries on PermissionError, which Windows raises while a reader or a virus scanner has either file open.
    """
    deadline_s = time.monotonic() + _REPLACE_TIMEOUT_S
    while time.monotonic() < deadline_s:
        with contextlib.suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(_REPLACE_RETRY_INTERVAL_S)
    source.replace(destination)


def try_remove_file(path: Path) -> None:
    """Remove the temporary file `path`, ignoring failure: Windows cannot remove a file that is open."""
    with contextlib.suppress(OSError):
        path.unlink()


@contextlib.contextmanager
def remove_on_error(*paths: Path) -> Iterator[None]:
    """Remove the files `paths` if the block raises."""
    try:
        yield
    except BaseException:
        for path in paths:
            try_remove_file(path)
        raise


@contextlib.contextmanager
def stage_new_files(*paths: Path) -> Iterator[list[Path]]:
    """Yield a temporary path for each of `paths`, and rename them all once the block has written them.

    A block that fails or is killed creates none of `paths`, so it can be repeated.

    Raises:
        InputError: One of `paths` exists.
    """
    validate_paths_absent(*paths)
    partial_paths = [path.with_name(f".{path.name}.{os.getpid()}.partial") for path in paths]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    with remove_on_error(*partial_paths):
        yield partial_paths
        validate_paths_absent(*paths)
        for partial_path, path in zip(partial_paths, paths, strict=True):
            replace_file(partial_path, path)


def write_new_file(path: Path, content: bytes) -> Path:
    """Write `content` to `path`, creating its parent directories, and return `path`.

    Raises:
        InputError: `path` exists.
        BackendError: The write failed.
    """
    try:
        with stage_new_files(path) as (partial_path,):
            partial_path.write_bytes(content)
    except OSError as error:
        raise BackendError(f"cannot write {path}: {error.strerror}") from error
    return path
