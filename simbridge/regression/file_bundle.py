"""Bundles the user's files with each job, so that workers need no shared file system."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from simbridge.core.errors import InputError
from simbridge.core.resources import MODELS

MAX_BUNDLED_BYTES = 512_000_000

# File content by POSIX path, relative to a root. If the root is itself a file, the only key is ".".
type FileContents = dict[str, bytes]


@dataclass(frozen=True)
class FileBundle:
    """The contents of files and directories, keyed by their paths as the user wrote them."""

    contents: dict[str, FileContents]

    def compute_content_address(self, path: str) -> str:
        """Return `HASH/NAME` for the bundled `path`. It depends on name and content, not on location."""
        digest = hashlib.sha256()
        for name, content in self.contents[path].items():
            digest.update(name.encode() + hashlib.sha256(content).digest())
        # PureWindowsPath splits at both separators: a Linux worker can receive a Windows path.
        return f"{digest.hexdigest()[:16]}/{PureWindowsPath(path).name}"

    def extract_files(self, directory: Path) -> Callable[[str], str]:
        """Write the bundle below `directory`, skipping entries that are already there.

        Returns:
            A function that maps a bundled path to its extracted copy, and any other string to itself.
        """
        local_paths = {path: directory / self.compute_content_address(path) for path in self.contents}
        for path, files in self.contents.items():
            if not local_paths[path].exists():
                write_files(local_paths[path], files)
        return lambda path: str(local_paths.get(path, path))


def read_files(root: Path) -> FileContents:
    """Read the file `root`, or every file below the directory `root`."""
    paths = sorted(filter(Path.is_file, root.rglob("*")), key=Path.as_posix) if root.is_dir() else [root]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def read_input_files(root: Path) -> FileContents:
    """Read the user's file or directory `root` for a bundle.

    Raises:
        InputError: `root` is unreadable, or larger than `MAX_BUNDLED_BYTES`.
    """
    try:
        if sum(path.stat().st_size for path in (root, *root.rglob("*"))) > MAX_BUNDLED_BYTES:
            raise InputError(
                f"{root}: exceeds the limit of {MAX_BUNDLED_BYTES // 1_000_000} MB for files sent to workers"
            )
        return read_files(root)
    except OSError as error:
        raise InputError(f"{root}: {error.strerror}") from error


def write_files(root: Path, files: FileContents) -> None:
    """Write `files`, as returned by `read_files`, at `root`."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


@functools.cache
def compute_code_digest() -> str:
    """Hash simbridge's source and shipped models, which are not bundled and must match on all workers."""
    digest = hashlib.sha256()
    for source_path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(source_path.read_text(encoding="utf-8").encode())
    for name in MODELS.list_names():
        digest.update(MODELS.resolve_path(name).read_bytes())
    return digest.hexdigest()[:16]
