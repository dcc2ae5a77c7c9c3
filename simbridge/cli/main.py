"""Entry point of the `simbridge` command.

Each module in `commands` defines one `command`, and imports its dependencies lazily so that `--help` is fast.
"""

import importlib
import logging
import pkgutil
import signal
import sys
from typing import Annotated

import typer

from simbridge import __version__
from simbridge.cli import commands
from simbridge.core.errors import SimbridgeError
from simbridge.core.process import TERMINATION_SIGNAL, configure_process

INTERRUPTED_EXIT_STATUS = 130


def build_app() -> typer.Typer:
    """Build the application, with one command or command group per module in `commands`."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def parse_global_options(
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
        ] = False,
    ) -> None:
        """A CARLA plug-in and closed-loop testbed for driver monitoring."""

    for module in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{module.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=module.name)
        else:
            app.command(module.name)(command)
    return app


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"simbridge {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Run the command line `arguments` (by default `sys.argv`), and raise SystemExit with its status."""
    signal.signal(TERMINATION_SIGNAL, signal.default_int_handler)  # Clean up as after Ctrl-C.
    configure_process()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logger = logging.getLogger("simbridge")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    try:
        # On Windows, Typer would expand even a quoted "drive[1].csv" as a glob, and open drive1.csv.
        build_app()(arguments, prog_name="simbridge", windows_expand_args=False)
    except SimbridgeError as error:
        print(f"error: {error.command_line_message}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_EXIT_STATUS)
