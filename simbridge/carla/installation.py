"""Install CARLA clients, each in its own virtual environment, and find the interpreters that have one."""

import importlib.util
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import platformdirs

from simbridge.carla.client_process import ClientExitError, ClientProcess, Interpreter
from simbridge.carla.config import find_explicit_python
from simbridge.carla.versions import (
    DEFAULT_VERSION,
    PYPI_PYTHON_RANGES,
    SUPPORTED_VERSIONS_TEXT,
    format_install_advice,
    is_supported,
    parse_release,
)
from simbridge.core.errors import BackendError, InputError
from simbridge.core.uv_runner import run_uv

_PYTHON_PATH = Path("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
_WHEEL_NAME = re.compile(r"carla-[^-]+(-\d[^-]*)?-cp3(?P<minor>\d+)-(cp3\d+m?|abi3|none)-[^-]+\.whl")
_MIN_PYTHON_MINOR = 8


class InstalledClient(NamedTuple):
    version: str
    python: Path


def get_clients_directory() -> Path:
    """Return SIMBRIDGE_CARLA_CLIENTS, or else a directory in the user's application data."""
    default = platformdirs.user_data_path("simbridge", appauthor=False) / "carla"
    return Path(os.environ.get("SIMBRIDGE_CARLA_CLIENTS") or default).absolute()


def list_installed_clients() -> list[InstalledClient]:
    """Return the clients that `install_client` has set up, newest version first."""
    environments = get_clients_directory().glob("carla-*")
    clients = [
        InstalledClient(path.name.removeprefix("carla-"), path / _PYTHON_PATH) for path in environments
    ]
    usable_clients = [client for client in clients if client.python.exists()]
    return sorted(usable_clients, key=lambda client: parse_release(client.version), reverse=True)


def find_interpreters(python: str | Path | None = None) -> list[Interpreter]:
    """Return the interpreters to try, in order.

    If `python` or SIMBRIDGE_CARLA_PYTHON names one, it is the only one. Otherwise they are this process's
    own, if it has the `carla` package, and then those of the installed clients.

    Raises:
        InputError: The named interpreter does not exist.
    """
    if path := find_explicit_python(python):
        return [Interpreter(path, is_explicit=True)]
    interpreters = [Interpreter(client.python, is_isolated=True) for client in list_installed_clients()]
    spec = importlib.util.find_spec("carla")
    if spec and spec.origin:  # A mere directory named `carla` has no origin.
        interpreters.insert(0, Interpreter(Path(sys.executable)))
    return interpreters


def install_client(source: str = DEFAULT_VERSION, python: str | None = None) -> InstalledClient:
    """Install a client with uv. It replaces one of the same version only once it has been imported.

    Args:
        source: A version on PyPI, a `carla` wheel, or the directory of a CARLA download.
        python: The interpreter to base the environment on, as a path or a version. By default uv finds, or
            else downloads, one that the client supports.

    Raises:
        InputError: `source` is none of these.
        BackendError: uv fails, or the installed package cannot be imported.
    """
    requirement, python_request = _resolve_source(source, python)
    clients_directory = get_clients_directory()
    try:
        clients_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="staging-", dir=clients_directory) as staging_directory:
            environment = Path(staging_directory, "new")
            _create_environment(environment, python or python_request, requirement)
            version = _read_package_version(environment / _PYTHON_PATH)
            destination = clients_directory / f"carla-{version}"
            if destination.exists():
                destination.rename(Path(staging_directory, "replaced"))
            environment.rename(destination)
    except OSError as error:
        raise BackendError(f"cannot install into {clients_directory}: {error.strerror}") from error
    return InstalledClient(version, destination / _PYTHON_PATH)


def _resolve_source(source: str, python: str | None) -> tuple[str, str]:
    """Return the requirement to install, and the Python to request from uv for it."""
    if source in PYPI_PYTHON_RANGES:
        return f"carla=={source}", PYPI_PYTHON_RANGES[source]
    path = Path(source).expanduser().absolute()
    if path.exists():
        minor, wheel = _select_wheel(path, python)
        return str(wheel), sys.executable if minor == sys.version_info.minor else f"3.{minor}"
    if not re.fullmatch(r"\d+(\.\d+)+", source):
        raise InputError(f"{source}: no such wheel or directory, and not a version such as {DEFAULT_VERSION}")
    if not is_supported(source):
        raise InputError(f"CARLA {source} is not supported; simbridge supports {SUPPORTED_VERSIONS_TEXT}")
    raise InputError(f"CARLA {source} is not on PyPI; {format_install_advice(source)}")


def _select_wheel(path: Path, python: str | None) -> tuple[int, Path]:
    """Return the wheel at or under `path` that suits `python` or this interpreter, and its Python minor."""
    paths = [*path.glob("*.whl"), *path.glob("PythonAPI/carla/dist/*.whl")] if path.is_dir() else [path]
    wheels = {
        int(match["minor"]): wheel
        for wheel in sorted(paths)
        if (match := _WHEEL_NAME.fullmatch(wheel.name)) and int(match["minor"]) >= _MIN_PYTHON_MINOR
    }
    if not wheels:
        raise InputError(
            f"{path}: no carla wheel for Python 3.{_MIN_PYTHON_MINOR} or later; expected a file such as "
            "PythonAPI/carla/dist/carla-1.0-cp314-cp314-linux_x86_64.whl"
        )
    preferred_minor = sys.version_info.minor
    if python:
        version = run_uv("python", "find", "--no-project", "--show-version", python)
        preferred_minor = parse_release(version)[1]
    minor = min(wheels, key=lambda candidate: abs(candidate - preferred_minor))
    return minor, wheels[minor]


def _create_environment(directory: Path, python_request: str, requirement: str) -> None:
    try:
        run_uv("venv", "--quiet", "--no-project", "--relocatable", "--python", python_request, directory)
    except BackendError as error:
        raise BackendError(
            f"cannot get Python {python_request} for the client; name an interpreter by adding "
            f"--python PATH (uv reports: {error})"
        ) from error
    try:
        run_uv("pip", "install", "--quiet", "--only-binary", ":all:", "--python", directory, requirement)
    except BackendError as error:
        raise BackendError(
            f"cannot install {requirement}; CARLA's clients exist for x86-64 Linux and Windows only "
            f"(uv reports: {error})"
        ) from error


def _read_package_version(python: Path) -> str:
    try:
        with ClientProcess(Interpreter(python, is_isolated=True)) as process:
            return process.package_version
    except ClientExitError as error:
        raise BackendError(f"the client cannot be imported, so it was not installed: {error}") from error
