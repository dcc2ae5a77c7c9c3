"""The command line in a process of its own, so that a test can signal it or its client process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from tests.helpers import wait_until


def _restore_sigint_handler():
    signal.signal(signal.SIGINT, signal.default_int_handler)


def find_client_process(parent_pid=None):
    """Return the one client program that the process `parent_pid`, or this one, has started."""
    children = [child for child in psutil.Process(parent_pid).children() if is_running(child)]
    (client,) = (child for child in children if "client_program" in child.cmdline()[-1])
    return client


def is_running(process):
    """An orphan stays a zombie in a container whose first process does not reap it."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class CommandProcess:
    """A context manager for `simbridge ARGUMENTS --out DIRECTORY/run`, in a process group of its own."""

    def __init__(self, directory, *arguments, **environment):
        self.output_directory, self._log_path = directory / "run", directory / "log.txt"
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "simbridge", *map(str, arguments), "--out", self.output_directory],
                cwd=Path(__file__).parents[2],
                env=os.environ | {"SDL_AUDIODRIVER": "dummy"} | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=None if sys.platform == "win32" else _restore_sigint_handler,
            )

    @property
    def output(self):
        return self._log_path.read_text()

    def wait_until(self, condition, on_poll=lambda: None):
        wait_until(lambda: condition() or self.process.poll() is not None, on_poll, poll_interval_s=0.05)
        assert condition(), self.output

    def has_recorded(self):
        journal = self.output_directory / "signals.journal"
        return journal.exists() and journal.stat().st_size > 0

    def wait_for_exit(self):
        status = self.process.wait(240)
        assert "Traceback" not in self.output, self.output
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
