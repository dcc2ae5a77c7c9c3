"""User-facing exceptions. A message is one line that names the cause.

A message that names a parameter is a template string, rendered once for Python callers and once for the
command line:

    error = InputError(t"{Parameter('keys')} needs {Parameter('publish')}")
    str(error)                  # keys needs publish
    error.command_line_message  # --keys needs --publish

To add a prefix and keep both forms, interpolate the error: `InputError(t"{path}: {error}")`.
"""

import difflib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from string.templatelib import Template, convert
from types import ModuleType
from typing import NamedTuple

_MIN_SIMILARITY = 0.6
_MAX_LISTED_NAMES = 12


class Parameter(NamedTuple):
    """A parameter in an error message: `backend='carla'` in Python, `--backend carla` on the command line.

    Attributes:
        keyword: The Python keyword.
        value: The value to show with it, if any.
        option: The command-line option, if it is not `keyword` with a `--` prefix and hyphens.
    """

    keyword: str
    value: object = None
    option: str | None = None

    def __str__(self) -> str:
        value = os.fspath(self.value) if isinstance(self.value, os.PathLike) else self.value
        return self.keyword if value is None else f"{self.keyword}={value!r}"

    def format_option(self) -> str:
        """Return the command-line form."""
        option = self.option or f"--{self.keyword.replace('_', '-')}"
        return option if self.value is None else f"{option} {self.value}"


class SimbridgeError(Exception):
    """Base class. The command line prints `command_line_message` and exits with `exit_status`."""

    exit_status = 3

    def __init__(self, message: str | Template) -> None:
        # Only the two strings are stored, so the error is picklable whatever the template contains.
        super().__init__(_render_message(message, for_command_line=False))
        self.command_line_message = _render_message(message, for_command_line=True)


class InputError(SimbridgeError):
    """A scenario, log, model, parameter or directory is invalid."""

    exit_status = 2


class BackendError(SimbridgeError):
    """A simulator, device, disk or connection failed."""


class PluginError(SimbridgeError):
    """A plug-in raised an exception, or returned an invalid value."""


def _render_message(message: str | Template, *, for_command_line: bool) -> str:
    """Format `message` like an f-string, with parameters, errors and templates in the requested form."""
    if not isinstance(message, Template):
        return str(message)
    parts = []
    for part in message:
        if isinstance(part, str):
            parts.append(part)
            continue
        value = part.value
        if isinstance(value, Template):
            value = _render_message(value, for_command_line=for_command_line)
        elif isinstance(value, Parameter):
            value = value.format_option() if for_command_line else str(value)
        elif isinstance(value, SimbridgeError):
            value = value.command_line_message if for_command_line else str(value)
        parts.append(format(convert(value, part.conversion), part.format_spec))
    return "".join(parts)


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a hint for the unknown `name`: the closest match in `valid_names`, or else all of them."""
    names = list(valid_names)
    cutoff = _MIN_SIMILARITY if len(names) > 1 else 0
    if matches := difflib.get_close_matches(name, names, n=1, cutoff=cutoff):
        return f"did you mean '{matches[0]}'?"
    if len(names) > _MAX_LISTED_NAMES:
        return f"the nearest is '{difflib.get_close_matches(name, names, n=1, cutoff=0)[0]}'"
    return f"choose from {', '.join(sorted(names))}" if names else "there are none to choose from"


def format_install_command(extra: str) -> str:
    """Return the command that installs `extra` into this environment from the source directory.

    An environment made by uv has no pip, so a `pip` on the PATH would install into another one.
    """
    command = f'pip install ".[{extra}]"'
    return command if importlib.util.find_spec("pip") else f'uv {command} --python "{sys.executable}"'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional dependency `module`, or raise BackendError with the command to install `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BackendError(
            f"cannot import {module} ({error}); "
            f"in the simbridge source directory, run: {format_install_command(extra)}"
        ) from error
