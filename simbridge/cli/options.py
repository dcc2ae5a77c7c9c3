"""Options that several commands share, and parsers for their values.

Typer derives an option's name from the command's parameter name, unless the alias gives one.
"""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from simbridge.core.errors import InputError

# The scenario and the monitor.
SCENARIO_ARGUMENT = Argument(metavar="SCENARIO", help="Name of a shipped scenario, or a TOML file.")
Seed = Annotated[int, Option(help="Random seed of the driver and the traffic.")]
Duration = Annotated[float | None, Option(metavar="SECONDS", help="Override the scenario's duration.")]
Warnings = Annotated[
    str, Option(metavar="live|muted", help="Present alerts to the driver, or only record them.")
]
Models = Annotated[
    list[str] | None, Option("--model", metavar="NAME|FILE", help="Replace the model of the same role.")
]
Compare = Annotated[
    list[str] | None,
    Option(metavar="NAME|FILE", help="Also record this model's estimates. It raises no alerts."),
]
Plugins = Annotated[
    list[str] | None,
    Option(
        "--plugin",
        metavar="FILE.py:CLASS",
        help="Run this Python class in the loop; also MODULE:CLASS. Give it --set plugin.CLASS.NAME=VALUE.",
    ),
]
Road = Annotated[Path | None, Option(metavar="FILE.xodr", help="Use this OpenDRIVE road.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override one setting.")]

# Connections to other processes.
BackendName = Annotated[
    str, Option("--backend", metavar="embedded|carla", help="Simulator of the ego vehicle.")
]
Carla = Annotated[str | None, Option(metavar="HOST:PORT", help="CARLA server [default: 127.0.0.1:2000].")]
CarlaPython = Annotated[
    str | None,
    Option(metavar="PATH", help="Python that has CARLA's client [default: a matching installed one]."),
]
Monitor = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use this remote monitor instead of the built-in one.")
]
Publish = Annotated[str | None, Option(metavar="ADDRESS", help="Publish signals and alerts over ZeroMQ.")]
Keys = Annotated[
    Path | None, Option(metavar="DIR", help="Directory of CURVE keys, for non-loopback addresses.")
]
Workers = Annotated[
    int | None, Option(min=1, max=1024, metavar="N", help="Worker processes [default: one per core].")
]

# Input and output.
Data = Annotated[list[Path] | None, Option(help="Labelled runs, or logs in one directory per driver.")]
Map = Annotated[
    Path | None, Option("--map", metavar="FILE", help="Mapping of log columns and units to signals.")
]
OutputDirectory = Annotated[
    Path | None, Option(metavar="DIR", help="Output directory [default: a new one under runs/].")
]
NoReport = Annotated[bool, Option("--no-report", help="Do not write report.html.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]

# The cockpit, for `drive` and `study run`.
Eyes = Annotated[str | None, Option(metavar="ADDRESS", help="Eye source: tcp://HOST:PORT or lsl:NAME.")]
Lsl = Annotated[
    bool,
    Option(
        "--lsl",
        help="Send signals and markers over Lab Streaming Layer. Its data ports are open on every interface.",
    ),
]
LslNetwork = Annotated[bool, Option("--lsl-network", help="Extend LSL discovery to other computers.")]
WindowSize = Annotated[str, Option(metavar="WxH", help="Window size in pixels.")]
FullScreen = Annotated[bool, Option("--full-screen", help="Start in full-screen mode. F11 toggles it.")]
Display = Annotated[int, Option(min=1, metavar="N", help="Number of the participant's display.")]
Fov = Annotated[float, Option(metavar="DEGREES", help="Horizontal field of view, from 30 to 120.")]
Operator = Annotated[bool | None, Option(help="Open the operator panel in a second window.")]
Autostart = Annotated[bool, Option("--autostart", help="Start immediately, and never wait for input.")]


def parse_settings(
    settings: list[str] | None, comparison_models: list[str] | None = None
) -> dict[str, object]:
    """Convert the `--set` values `settings` and the `--compare` values to overrides by dotted key."""
    from simbridge.scenario.loader import parse_overrides

    overrides: dict[str, object] = parse_overrides(settings or ())
    if comparison_models:
        overrides["monitor.compare"] = comparison_models
    return overrides


def parse_window_size(text: str) -> tuple[int, int]:
    """Parse the `--size` value `text`, such as "1280x720", into a width and a height in pixels."""
    match = re.fullmatch(r"\s*(\d{3,4})\s*[xX]\s*(\d{3,4})\s*", text)
    if not match or not (640 <= int(match[1]) <= 7680 and 360 <= int(match[2]) <= 4320):
        raise InputError(f"--size must be between 640x360 and 7680x4320, got {text!r:.30}")
    return int(match[1]), int(match[2])


def reject_unused_options(condition: str, **values: object) -> None:
    """Raise InputError if any option in `values` is set, since it has no effect under `condition`."""
    for name, value in values.items():
        if value:
            raise InputError(f"--{name.replace('_', '-')} would have no effect {condition}")
