"""Find and replay the logs that `score` is given, so that they can be scored as runs."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from simbridge.analysis.run_data import RunData
from simbridge.core.errors import InputError, Parameter

logger = logging.getLogger("simbridge")


class FoundLog(NamedTuple):
    """A log, and the argument at or under which it was found."""

    path: Path
    root: Path


def find_logs(roots: Sequence[Path], map_path: Path | None) -> list[FoundLog]:
    """Return the logs at or under `roots`. In a directory that has runs, they count only with `map_path`."""
    from simbridge.log_import.discovery import is_log_candidate, list_joined_files, select_logs

    joined_paths = list_joined_files([root for root in roots if root.is_file()], map_path)
    logs = [FoundLog(root, root) for root in roots if root.is_file() and root.resolve() not in joined_paths]
    for root in filter(Path.is_dir, roots):
        run_directories = {path.parent for path in root.rglob("run.json")}
        paths = [
            path
            for path in sorted(root.rglob("*"))
            if path.is_file()
            and run_directories.isdisjoint(path.parents)
            and is_log_candidate(path)
            and not any(part.startswith(".") for part in path.relative_to(root).parts)
        ]
        if map_path or not run_directories:
            logs += [FoundLog(path, root) for path in select_logs(paths, map_path)]
        elif paths:  # They may be the sources of the runs, or a study's tables.
            logger.info("%s has runs, so files such as %s are not scored", root, paths[0].name)
    if map_path and not logs:
        raise InputError(t"{Parameter('map')} would have no effect: there is no log")
    return list({log.path.resolve(): log for log in logs}.values())


def iter_replays(logs: Iterable[FoundLog], map_path: Path | None) -> Iterator[tuple[Path, RunData]]:
    """Yield the path and the replay of each of `logs`. A replay is deleted when the next is requested.

    Each subdirectory of a root is one participant, and so is each log outside them.
    """
    for path, root in logs:
        from simbridge.recording.replay import replay_recording  # Runs are scored without the monitor.

        with TemporaryDirectory() as directory:
            replay_recording(path, mapping_path=map_path, output_directory=Path(directory, "run"))
            data = RunData(Path(directory, "run"))
            data.participant = str(root.joinpath(*path.relative_to(root).parts[:1]))
            yield path, data
