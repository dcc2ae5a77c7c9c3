"""Disk cache of imported corridors, because importing a town takes over a second."""

import contextlib
import hashlib
import importlib.metadata
import logging
import uuid
import zipfile
from pathlib import Path

import numpy as np

from simbridge.core.files import read_limited_bytes
from simbridge.jit.compiler import get_cache_directory
from simbridge.scenario.schema import StartPosition
from simbridge.world.road.corridor import Corridor, Route, Station

MAX_OPENDRIVE_BYTES = 100_000_000
MAX_CACHE_ENTRIES = 32


def read_opendrive(path: Path) -> str:
    """Return the text of the OpenDRIVE file at `path`, with LF line endings.

    The format prescribes UTF-8. Invalid bytes are replaced, which can affect only names.
    """
    return read_limited_bytes(path, MAX_OPENDRIVE_BYTES).decode("utf-8-sig", "replace").replace("\r\n", "\n")


def load_cached_corridor(opendrive: str, source: str, start: StartPosition | None = None) -> Corridor:
    """Return `import_corridor(opendrive, source, start)`, from the cache if possible, and log its warning.

    A corrupt or unwritable cache is treated as a cache miss.
    """
    path = get_cache_directory() / "roads" / f"{_compute_cache_key(opendrive, start)}.npz"
    try:
        corridor = _read_cache_entry(path, opendrive)
    except OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile:
        from simbridge.world.road.opendrive import import_corridor  # Loads pyxodr, SciPy and Matplotlib.

        corridor = import_corridor(opendrive, source, start)
        with contextlib.suppress(OSError):
            _write_cache_entry(path, corridor, opendrive)
    if corridor.warning:
        logging.getLogger("simbridge").warning(f"{source}: {corridor.warning}")
    return corridor


def _compute_cache_key(opendrive: str, start: StartPosition | None) -> str:
    """Hash every input of the import: the arguments, the library versions and this package's source."""
    versions = [importlib.metadata.version(name) for name in ("numpy", "scipy", "pyxodr")]
    digest = hashlib.sha256(f"{versions} {start} {opendrive}".encode())
    for source_path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source_path.read_bytes())
    return digest.hexdigest()[:32]


def _read_cache_entry(path: Path, opendrive: str) -> Corridor:
    with path.open("rb") as file, np.load(file) as entry:
        return Corridor(
            entry["stations"].view(Station.dtype),
            entry["route"].view(Route.dtype)[0],
            entry["normalized_opendrive"].tobytes().decode() or opendrive,
            str(entry["warning"]),
        )


def _write_cache_entry(path: Path, corridor: Corridor, opendrive: str) -> None:
    """Write `corridor` to `path`, and evict the oldest entries beyond MAX_CACHE_ENTRIES."""
    path.parent.mkdir(parents=True, exist_ok=True)
    normalized_opendrive = "" if corridor.opendrive == opendrive else corridor.opendrive
    temporary_path = path.with_stem(uuid.uuid4().hex)  # Workers may import the same road concurrently.
    np.savez(
        temporary_path,
        stations=corridor.stations.view(np.uint8),
        route=np.array([corridor.route], Route.dtype).view(np.uint8),
        normalized_opendrive=np.frombuffer(normalized_opendrive.encode(), np.uint8),
        warning=corridor.warning,
    )
    temporary_path.replace(path)
    entries = sorted(path.parent.iterdir(), key=lambda entry: entry.stat().st_mtime)
    for entry in entries[:-MAX_CACHE_ENTRIES]:
        entry.unlink()
