"""The supported CARLA versions, and the command that installs the client for each."""

import os
import re

DEFAULT_VERSION = "0.9.16"
SUPPORTED_VERSIONS_TEXT = "0.9.15, 0.9.16 and 1.0"
# The Python versions for which each client on PyPI has wheels that the client program can use.
PYPI_PYTHON_RANGES = {"0.9.16": ">=3.10,<3.13", "0.9.15": ">=3.8,<3.11"}
INSTALL_COMMAND = "simbridge carla install"


def parse_release(version: str) -> tuple[int, ...]:
    """Return the numbers that `version` starts with: (1, 0) for "1.0-ab12cd", and () for a commit hash."""
    match = re.match(r"\d+(\.\d+)+", version)
    return tuple(map(int, match[0].split("."))) if match else ()


def is_supported(version: str) -> bool:
    """Return False for releases before 0.9.15, and for 0.10, which cannot generate a road.

    A source build reports a commit hash, and is assumed to be supported.
    """
    release = parse_release(version)
    return not release or (release >= (0, 9, 15) and release[:2] != (0, 10))


def resolve_version_alias(version: str) -> str:
    """Return the default version if `version` equals SIMBRIDGE_CARLA_VERSION, and otherwise `version`."""
    return DEFAULT_VERSION if version == os.environ.get("SIMBRIDGE_CARLA_VERSION") else version


def format_install_advice(version: str) -> str:
    """Return the end of an error message, with the command that installs the client for `version`."""
    if version in PYPI_PYTHON_RANGES:
        return f"run: {INSTALL_COMMAND} {version}"
    advice = (
        f"its client is in the server's directory, under PythonAPI/carla/dist; run: {INSTALL_COMMAND} "
        "CARLA_DIRECTORY"
    )
    if parse_release(version):
        return advice
    return f"{advice} (or, for a source build of {DEFAULT_VERSION}, set SIMBRIDGE_CARLA_VERSION={version})"
