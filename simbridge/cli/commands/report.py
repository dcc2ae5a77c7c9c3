"""`simbridge report`: writes the HTML report of a run or a suite."""

import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


def command(
    directory: Annotated[Path, Argument(help="A run directory or a suite directory.")],
    open_browser: Annotated[bool, Option("--open", help="Open the report in the browser.")] = False,
) -> None:
    """Write the report of a run or a suite. It is one self-contained file, report.html."""
    from simbridge.recording.suite_results import is_suite_directory
    from simbridge.reports.run_report import write_run_report
    from simbridge.reports.suite_report import write_suite_report

    report_path = (
        write_suite_report(directory) if is_suite_directory(directory) else write_run_report(directory)
    )
    echo(report_path)
    if open_browser:
        webbrowser.open(report_path.resolve().as_uri())
