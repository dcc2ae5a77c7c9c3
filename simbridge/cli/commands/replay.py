"""`simbridge replay`: runs the monitor over a recording."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from simbridge.cli import options


def command(
    log: Annotated[
        Path, Argument(metavar="LOG", help="A run directory, or a log: text, xlsx, Parquet, MDF or XDF.")
    ],
    mapping: options.Map = None,
    models: options.Models = None,
    compare: options.Compare = None,
    plugins: options.Plugins = None,
    settings: options.Settings = None,
    out: options.OutputDirectory = None,
    no_report: options.NoReport = False,
    as_json: options.Json = False,
) -> None:
    """Run the monitor over a recording."""
    from simbridge import api
    from simbridge.cli.progress import show_progress
    from simbridge.cli.run_output import print_run
    from simbridge.core.formatting import format_clock_time
    from simbridge.recording.run_directory import choose_output_directory

    with show_progress(log.name, format_clock_time) as update_progress:
        result = api.replay(
            log,
            map=mapping,
            model=models,
            plugins=plugins or (),
            overrides=options.parse_settings(settings, compare),
            out=out or choose_output_directory(f"{log.stem}-replay"),
            report=not no_report,
            progress=lambda time_s: update_progress(time_s, None),
        )
    print_run(result, as_json)
