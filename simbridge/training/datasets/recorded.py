"""Find a user's labelled runs and logs, and identify the driver of each."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from simbridge.core.errors import InputError
from simbridge.core.formatting import format_count
from simbridge.core.signals import TICKS_PER_S
from simbridge.log_import.discovery import is_log_candidate, list_joined_files, select_logs
from simbridge.recording.labelled_run import LabelledRun, read_labelled_run
from simbridge.recording.rested_baseline import read_rested_run
from simbridge.recording.run_directory import load
from simbridge.recording.suite_results import is_suite_directory, require_all_traces
from simbridge.training.datasets.dataset import LABEL_COLUMNS

_MIN_DURATION_S = 60
_MAX_LISTED_DRIVERS = 10

logger = logging.getLogger("simbridge")


@dataclass(frozen=True)
class RecordedDrive:
    """A `DriveSource` that reads a run directory or a log."""

    driver: str
    path: Path
    map_path: Path | None
    baseline_path: Path | None

    @property
    def fingerprints(self) -> tuple[str, ...]:
        """The driver's name and a hash of the signals, which survives moving or renaming the directory."""
        signals_path = min(self.path.glob("signals.*")) if self.path.is_dir() else self.path
        with signals_path.open("rb") as file:
            return self.driver.casefold(), hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def load_run(self) -> LabelledRun:
        return read_labelled_run(self.path, self.map_path)

    def load_baseline_run(self) -> LabelledRun | None:
        return read_labelled_run(self.baseline_path, self.map_path) if self.baseline_path else None


def find_recordings(paths: Sequence[Path], map_path: Path | None = None) -> list[RecordedDrive]:
    """Return the usable drives under `paths`, and log a warning for each one that is skipped.

    A run's metadata names its virtual driver or participant. Otherwise each subdirectory of a path is one
    driver. A study's baseline drives, and recordings whose name starts with "baseline", become the driver's
    rested baseline. A study's practice drives are ignored.

    Args:
        paths: Logs, run directories, suite directories, or directories that contain them at any depth.
        map_path: The map file for logs that have other column names.

    Raises:
        InputError: A path does not exist, or no drive is usable.
    """
    joined_paths = list_joined_files([path for path in paths if path.is_file()], map_path)
    roots = [path for path in paths if path.resolve() not in joined_paths]
    identities = {
        path.resolve(): _get_driver_and_role(path, root)
        for root in roots
        for path in _list_recordings(root, map_path)
    }
    recordings = [(path, *identities[path]) for path in sorted(identities)]
    baseline_paths = {
        driver: path
        for path, driver, role in recordings
        if role == "baseline" and _is_valid_baseline(path, map_path)
    }
    drives = [
        RecordedDrive(driver, path, map_path, baseline_paths.get(driver))
        for path, driver, role in recordings
        if role not in ("baseline", "practice")
    ]
    if not drives:
        raise InputError(f"{paths[0]}: contains no run directories and no logs")
    skip_reasons = {
        drive: reason for drive in drives if (reason := _get_skip_reason(drive.load_run().signals))
    }
    if len(skip_reasons) == len(drives):
        raise InputError(f"{drives[0].path}: {skip_reasons[drives[0]]}")
    for drive, reason in skip_reasons.items():
        logger.warning(f"Skipped {drive.path}: {reason}")
    drives = [drive for drive in drives if drive not in skip_reasons]
    drivers = sorted({drive.driver for drive in drives})
    listing = ", ".join(drivers[:_MAX_LISTED_DRIVERS]) + (", ..." if drivers[_MAX_LISTED_DRIVERS:] else "")
    logger.info(f"{format_count(len(drives), 'drive')} by {format_count(len(drivers), 'driver')}: {listing}")
    return drives


def _is_valid_baseline(path: Path, map_path: Path | None) -> bool:
    try:
        read_rested_run(path, map_path)
    except InputError as error:
        logger.warning(f"Skipped {error.command_line_message}")
        return False
    return True


def _get_skip_reason(signals: pl.DataFrame) -> str | None:
    if signals.height < _MIN_DURATION_S * TICKS_PER_S:
        return f"shorter than {_MIN_DURATION_S} s, the minimum for training and evaluation"
    if not any(name in signals.columns and signals[name].count() for name in LABEL_COLUMNS):
        return "no labels; expected a kss, label or true_propensity column"
    return None


def _list_recordings(root: Path, map_path: Path | None) -> list[Path]:
    if root.is_file():
        return [root]
    paths = list(_iter_recordings(root))
    return [*filter(Path.is_dir, paths), *select_logs(list(filter(Path.is_file, paths)), map_path)]


def _iter_recordings(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"{path}: not found")
    if is_suite_directory(path):
        require_all_traces(path)
        path /= "traces"
    if path.is_file() or (path / "run.json").is_file():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(".") and (entry.is_dir() or is_log_candidate(entry)):
            yield from _iter_recordings(entry)


def _get_driver_and_role(path: Path, root: Path) -> tuple[str, str | None]:
    """Return the driver and the study role (or None) of the recording at `path`, found under `root`."""
    metadata = load(path).info if path.is_dir() else {}
    if "study" in metadata:
        return str(metadata["study"]["participant"]), metadata["study"]["role"]
    role = "baseline" if path.name.lower().startswith("baseline") else None
    if metadata.get("driver") == "virtual":
        return f"seed {metadata['seed']}", role
    subdirectories = path.relative_to(root).parts[:-1]
    return subdirectories[0] if subdirectories else path.absolute().parent.name, role
