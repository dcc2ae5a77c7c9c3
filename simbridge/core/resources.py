"""Lookup by name of the scenarios, suites and models that ship with simbridge."""

import functools
import glob
from dataclasses import dataclass
from pathlib import Path

from simbridge.core.errors import InputError, format_suggestion

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has the resources inside the package; a source checkout has them next to it.
_WHEEL_ROOT = _PACKAGE_DIRECTORY / "shipped"
_RESOURCE_ROOT = _WHEEL_ROOT if _WHEEL_ROOT.is_dir() else _PACKAGE_DIRECTORY.parent


@dataclass(frozen=True)
class ResourceDirectory:
    """The shipped files of one `resource_type`: those in `directory` that end in `suffix`."""

    resource_type: str
    directory: Path
    suffix: str

    def list_names(self) -> list[str]:
        """Return the sorted file stems."""
        return list(self._names)

    @functools.cached_property
    def _names(self) -> list[str]:
        return sorted(path.stem for path in self.directory.glob(f"*{self.suffix}"))

    def resolve_path(self, name_or_path: str | Path, base_directory: Path = Path()) -> Path:
        """Return the shipped file named `name_or_path`, or else that path relative to `base_directory`.

        Raises:
            InputError: There is no such file.
        """
        if isinstance(name_or_path, str) and name_or_path in self.list_names():
            return self.directory / f"{name_or_path}{self.suffix}"
        path = base_directory / name_or_path
        if path.is_file():
            return path
        if children := sorted(path.glob(f"*{self.suffix}")):
            raise InputError(f"{path} is a directory; name a file, such as {children[0]}")
        if path.suffix or len(Path(name_or_path).parts) > 1:
            raise InputError(f"{path}: no such {self.resource_type} file")
        name = str(name_or_path)
        for other in (SCENARIOS, SUITES, MODELS):
            if name in other.list_names() and other is not self:
                raise InputError(f"'{name}' is a {other.resource_type}, not a {self.resource_type}")
        local_files = base_directory.glob(f"{glob.escape(path.name)}{self.suffix}")
        valid_names = [*self.list_names(), *(file.name for file in local_files)]
        raise InputError(f"unknown {self.resource_type} '{name}'; {format_suggestion(name, valid_names)}")


SCENARIOS = ResourceDirectory("scenario", _RESOURCE_ROOT / "scenarios", ".toml")
SUITES = ResourceDirectory("suite", _RESOURCE_ROOT / "scenarios" / "suites", ".toml")
MODELS = ResourceDirectory("model", _RESOURCE_ROOT / "models", ".onnx")
