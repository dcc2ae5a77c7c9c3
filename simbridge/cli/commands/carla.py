"""`simbridge carla`: manage the CARLA clients."""

from typing import Annotated

import typer

from simbridge.carla.versions import DEFAULT_VERSION, INSTALL_COMMAND

command = typer.Typer(help="Install or list CARLA clients.", no_args_is_help=True)


@command.command("install")
def install_client(
    source: Annotated[
        str,
        typer.Argument(
            metavar="VERSION|WHEEL",
            help="0.9.15 or 0.9.16, from PyPI; or a carla wheel, or the directory of a CARLA download.",
        ),
    ] = DEFAULT_VERSION,
    python: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The Python to run it in. By default uv finds or downloads one."),
    ] = None,
) -> None:
    """Install the client for a CARLA version, in an environment of its own."""
    from simbridge.carla import installation

    typer.echo(f"Installing the CARLA client from {source}.", err=True)
    client = installation.install_client(source, python)
    typer.echo(f"Installed the CARLA {client.version} client: {client.python}")


@command.command("list")
def list_clients() -> None:
    """Show the installed clients and their interpreters. Each run uses the one that matches its server."""
    from simbridge.carla.installation import list_installed_clients

    clients = list_installed_clients()
    for client in clients:
        typer.echo(f"{client.version:<8} {client.python}")
    if not clients:
        typer.echo(f"No CARLA client is installed; run: {INSTALL_COMMAND}", err=True)
