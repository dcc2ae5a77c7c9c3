"""Formats the `simbridge run` command that reproduces one run of a suite, quoted for the user's shell."""

import re
import shlex
import subprocess
import sys
from collections.abc import Sequence

from simbridge.core.config import format_toml_value
from simbridge.regression.suite_config import CaseTable


def format_run_command(
    table: CaseTable, seed: int, models: Sequence[str], extra_arguments: Sequence[str]
) -> str:
    """Return the command that runs `seed` of the case `table` with `models`, then `extra_arguments`."""
    arguments = ["simbridge", "run", str(table.scenario), "--seed", str(seed)]
    case_options = {"--duration": table.duration_s, "--warnings": table.warnings, "--road": table.road}
    for option, value in case_options.items():
        if value is not None:
            arguments += [option, str(value).removesuffix(".0")]
    for model in models:
        arguments += ["--model", model]
    for key, setting in table.set.items():
        # PowerShell 5 drops double quotes inside an argument, so use TOML's literal strings on Windows.
        arguments += ["--set", f"{key}={format_toml_value(setting, prefer_literal=sys.platform == 'win32')}"]
    return " ".join(map(_quote_argument, [*arguments, *extra_arguments]))


def _quote_argument(argument: str) -> str:
    """Quote `argument` for a POSIX shell or, on Windows, with the double quotes of cmd and PowerShell."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    if re.fullmatch(r"[\w./:=-]+", argument):
        return argument
    # A leading space forces list2cmdline to add quotes. The slice removes it again.
    return '"' + subprocess.list2cmdline([f" {argument}"])[2:]
