"""Run uv, which installs what cannot be an ordinary dependency."""

import subprocess
from pathlib import Path

import uv

from simbridge.core.errors import BackendError


def run_uv(*arguments: str | Path) -> str:
    """Run uv with `arguments`, and return its standard output.

    Raises:
        BackendError: uv failed. The message is uv's own, on one line.
    """
    command = [uv.find_uv_bin(), "--color", "never", *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        raise BackendError(" ".join(result.stderr.split()).removeprefix("error: "))
    return result.stdout
