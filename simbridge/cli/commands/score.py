"""`simbridge score`: scores drowsiness warnings against sleepiness ratings."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from simbridge.cli import options


def command(
    directories: Annotated[
        list[Path], Argument(help="Run directories, logs, or directories that contain them.")
    ],
    out: Annotated[Path | None, Option(help="Output directory for the CSV tables and the report.")] = None,
    interval: Annotated[
        float, Option(metavar="SECONDS", help="Length of the intervals for the driving metrics.")
    ] = 300.0,
    timer: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Time at which the timer baseline warns [default: half a drive]."),
    ] = None,
    mapping: options.Map = None,
    as_json: Annotated[bool, Option("--json", help="Print every table as JSON.")] = False,
) -> None:
    """Score drowsiness warnings against sleepiness ratings. Follows EU 2021/1341; adds driving metrics."""
    from simbridge.analysis.scoring import score
    from simbridge.reports.score_report import print_score, write_score_report

    result = score(directories, interval_s=interval, timer_s=timer, map=mapping)
    report_path = write_score_report(result, out) if out else None
    if as_json:
        tables = {name: json.loads(table.write_json()) for name, table in result.tables.items()}
        echo(json.dumps({"notes": result.notes, **tables}))
    else:
        print_score(result)
        echo(report_path or "--out DIR also writes the metrics per interval, the reactions and a report.")
