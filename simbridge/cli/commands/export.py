"""`simbridge export`: results as CSV, or a scenario's road as OpenDRIVE."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from simbridge.cli import options
from simbridge.core.errors import InputError
from simbridge.core.files import write_new_file


def command(
    source: Annotated[str, Argument(help="A run directory, a suite directory or a scenario.")],
    out: Annotated[
        Path | None,
        Option(help="Output directory [default: SOURCE/export]; for a scenario, a directory or FILE.xodr."),
    ] = None,
    settings: options.Settings = None,
) -> None:
    """Export results as CSV, or a scenario's road as OpenDRIVE. The CSV is safe to open in a spreadsheet."""
    source_path = Path(source)
    if source_path.is_dir() or (len(source_path.parts) > 1 and source_path.suffix.lower() != ".toml"):
        from simbridge.reports.csv_export import export_results

        if settings:
            raise InputError("--set would have no effect: it applies to a scenario, not to results")
        if out and out.suffix.lower() in (".csv", ".xodr"):
            raise InputError(f"--out must be a directory, because results are several files; got {out}")
        written_paths = export_results(source_path, out or source_path / "export")
    else:
        from simbridge.scenario.loader import load_scenario
        from simbridge.simulation.initialization import load_corridor

        corridor = load_corridor(load_scenario(source, options.parse_settings(settings)).road)
        if out and out.suffix.lower() == ".xodr":
            output_path = out
        else:
            output_path = (out or Path()) / f"{source_path.stem}.xodr"
        written_paths = [write_new_file(output_path, corridor.opendrive.encode())]
    echo("\n".join(map(str, written_paths)))
