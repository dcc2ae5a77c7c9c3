"""`simbridge list`: the shipped scenarios, suites and models."""

import tomllib
from typing import Annotated

import typer

from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.resources import MODELS, SCENARIOS, SUITES, ResourceDirectory

_RESOURCE_DIRECTORIES = (SCENARIOS, SUITES, MODELS)


def command(
    name: Annotated[str | None, typer.Argument(help="Print this scenario, suite or model card.")] = None,
) -> None:
    """List the scenarios, suites and models that ship with simbridge."""
    if name is not None:
        typer.echo(_read_resource_text(_find_resource_directory(name), name), nl=False)
        return
    for directory in _RESOURCE_DIRECTORIES:
        typer.secho(f"{directory.resource_type.capitalize()}s", bold=True)
        for resource_name in directory.list_names():
            typer.echo(f"  {resource_name:<28}{_read_description(directory, resource_name)}")


def _find_resource_directory(name: str) -> ResourceDirectory:
    directory_by_name = {
        resource_name: directory
        for directory in _RESOURCE_DIRECTORIES
        for resource_name in directory.list_names()
    }
    if name not in directory_by_name:
        suggestion = format_suggestion(name, directory_by_name)
        raise InputError(f"no shipped scenario, suite or model is named '{name}'; {suggestion}")
    return directory_by_name[name]


def _read_resource_text(directory: ResourceDirectory, name: str) -> str:
    """Return the TOML source of a scenario or suite, or the card of a model."""
    path = directory.resolve_path(name)
    return (path.with_suffix(".md") if directory is MODELS else path).read_text(encoding="utf-8")


def _read_description(directory: ResourceDirectory, name: str) -> str:
    text = _read_resource_text(directory, name)
    if directory is MODELS:
        first_paragraph = text.split("\n\n")[1]  # It follows the card's title.
        return " ".join(first_paragraph.split())
    return tomllib.loads(text).get("description", "")
