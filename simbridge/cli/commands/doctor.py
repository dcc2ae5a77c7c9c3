"""`simbridge doctor`: check this machine, or a CARLA server."""

import importlib.util
import os
import platform
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from simbridge import __version__
from simbridge.cli import options
from simbridge.core.errors import BackendError, InputError, format_install_command

if TYPE_CHECKING:
    from simbridge.carla.config import CarlaConfig

# The module that each extra installs, and what it is for.
_EXTRAS = {
    "cluster": ("distributed", "test --scheduler"),
    "logs": ("asammdf", "MDF and XDF logs"),
    "lsl": ("pylsl", "Lab Streaming Layer"),
    "camera": ("cv2", "simbridge eyes"),
}


def command(
    carla: Annotated[str | None, Option(metavar="HOST:PORT", help="Check this CARLA server.")] = None,
    carla_python: options.CarlaPython = None,
    no_camera: Annotated[bool, Option("--no-camera", help="For a server that does not render.")] = False,
    free: Annotated[bool, Option("--free", help="Release a server left in synchronous mode.")] = False,
) -> None:
    """Check the installation on this machine, or a CARLA server."""
    if carla is None:
        if free or no_camera:
            raise InputError("--free and --no-camera would have no effect without --carla")
        _check_simulation()
        _check_carla_clients(carla_python)
        _check_optional_features()
        return
    if free and no_camera:
        raise InputError("--no-camera would have no effect with --free")
    from simbridge.carla.config import CarlaConfig

    config = CarlaConfig(carla, carla_python)
    if free:
        _release_server(config)
    else:
        _check_server(config, use_camera=not no_camera)


def _release_server(config: CarlaConfig) -> None:
    from simbridge.carla.backend.world_session import release_server
    from simbridge.carla.client import CarlaClient

    with CarlaClient(config) as client:
        typer.echo(release_server(client))


def _check_server(config: CarlaConfig, use_camera: bool) -> None:
    from simbridge.carla.diagnostics import check_server

    failed_names = []
    for result in check_server(config, use_camera):
        _print_status("ok" if result.passed else "FAILED", result.name, result.detail)
        if not result.passed:
            failed_names.append(result.name)
    if failed_names:
        raise BackendError(f"the server failed these checks: {', '.join(failed_names)}")


def _check_simulation() -> None:
    from simbridge import api
    from simbridge.core.resources import MODELS
    from simbridge.jit.compiler import get_cache_directory
    from simbridge.monitor.onnx_model import load_model

    typer.echo(f"simbridge {__version__}, Python {platform.python_version()}, {platform.platform()}")
    distance_km = api.run("monotone-highway", duration=60).summary["distance_km"]
    _print_status(
        "ok", "simulation", f"drove {distance_km:.1f} km; compiled code is in {get_cache_directory()}"
    )
    _print_status("ok", "models", ", ".join(load_model(name).name for name in MODELS.list_names()))


def _check_carla_clients(python: str | None) -> None:
    from simbridge.carla.client_process import ClientExitError, ClientProcess
    from simbridge.carla.installation import find_interpreters
    from simbridge.carla.versions import INSTALL_COMMAND

    interpreters = find_interpreters(python)
    if not interpreters:
        _print_status("absent", "carla", f"for --backend carla and --attach: {INSTALL_COMMAND}")
    for interpreter in interpreters:
        try:
            with ClientProcess(interpreter) as process:
                _print_status("ok", "carla", f"client {process.package_version} in {interpreter.path}")
        except ClientExitError as error:
            _print_status("FAILED", "carla", f"{interpreter.path}: {error}; run: {INSTALL_COMMAND}")


def _check_optional_features() -> None:
    from simbridge.eye_tracking.face_models import DETECTOR, LANDMARKS

    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        _print_status("ok", "display", "for drive and run --watch")
    else:
        _print_status("absent", "display", "drive and run --watch need one; everything else is headless")
    for extra, (module, purpose) in _EXTRAS.items():
        if importlib.util.find_spec(module):
            _print_status("ok", extra, f"for {purpose}")
        else:
            _print_status("absent", extra, f"for {purpose}: {format_install_command(extra)}")
    if DETECTOR.path.is_file() and LANDMARKS.path.is_file():
        _print_status("ok", "face models", f"in {DETECTOR.path.parent}")
    else:
        _print_status("absent", "face models", "for simbridge eyes: simbridge eyes --install")


def _print_status(status: str, name: str, detail: str) -> None:
    typer.echo(f"{status:<8}{name:<12}{detail}")
