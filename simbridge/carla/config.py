"""The settings of a connection: the server's address, the client's interpreter and the timeout."""

import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from simbridge.core.errors import InputError, Parameter

DEFAULT_ADDRESS = "127.0.0.1:2000"
_DEFAULT_PORT = "2000"


@dataclass(frozen=True)
class CarlaConfig:
    """A server and a client.

    Attributes:
        address: The server, as HOST or HOST:PORT.
        python: An interpreter that has the `carla` package. None selects one automatically.
    """

    address: str = DEFAULT_ADDRESS
    python: str | Path | None = None

    def __post_init__(self) -> None:
        parse_address(self.address)


@dataclass(frozen=True)
class CameraSpec:
    width_px: int
    height_px: int
    fov_deg: float  # Horizontal.


def resolve_carla_config(backend: str, address: str | None, python: str | Path | None) -> CarlaConfig | None:
    """Return the configuration that the options `backend`, `carla` and `carla_python` select.

    Returns:
        None for the embedded backend.

    Raises:
        InputError: `backend` is unknown, `address` or `python` is invalid, or an option has no effect.
    """
    if backend == "carla":
        find_explicit_python(python)  # Fail now, and not in each run of a suite or a study.
        return CarlaConfig(address or DEFAULT_ADDRESS, python)
    if backend != "embedded":
        raise InputError(t"{Parameter('backend')} must be embedded or carla, got {backend!r}")
    for name, value in (("carla", address), ("carla_python", python)):
        if value:
            raise InputError(
                t"{Parameter(name)} would have no effect without {Parameter('backend', 'carla')}"
            )
    return None


def find_explicit_python(python: str | Path | None) -> Path | None:
    """Return the executable that `python`, or else SIMBRIDGE_CARLA_PYTHON, names; None if neither is set.

    Raises:
        InputError: It does not exist.
    """
    name = python or os.environ.get("SIMBRIDGE_CARLA_PYTHON")
    if not name:
        return None
    if path := shutil.which(Path(name).expanduser()):
        return Path(path)
    source = Parameter("carla_python") if python else "SIMBRIDGE_CARLA_PYTHON"
    raise InputError(t"{source} must be a Python executable, got '{name}'")


def parse_address(address: str) -> tuple[str, int]:
    """Return the host and port of `address`, which is HOST or HOST:PORT."""
    host, colon, port = address.strip().partition(":")
    port = port if colon else _DEFAULT_PORT
    if not (host and port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        raise InputError(f"{address!r} is not a CARLA address; expected HOST:PORT, as in {DEFAULT_ADDRESS}")
    return host, int(port)


def read_timeout_s() -> float:
    """Return the RPC timeout from SIMBRIDGE_CARLA_TIMEOUT_S (default 10 s)."""
    text = os.environ.get("SIMBRIDGE_CARLA_TIMEOUT_S", "10")
    try:
        timeout_s = float(text)
    except ValueError:
        timeout_s = math.nan
    if not 0.1 <= timeout_s <= 3600:
        raise InputError(f"SIMBRIDGE_CARLA_TIMEOUT_S must be between 0.1 and 3600 seconds, got {text!r}")
    return timeout_s
