"""Terminal output for a run: a timeline and a summary."""

import json
import logging
import math
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import typer

from simbridge.core.events import ALERT_KINDS, INTERVENTION_KINDS
from simbridge.core.formatting import format_clock_time
from simbridge.recording.run_directory import Run

_MAX_TIMELINE_ROWS = 12
_ROW_INTERVALS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
_BAR_WIDTH = 10
_TIMELINE_EVENT_KINDS = (*ALERT_KINDS[::-1], *INTERVENTION_KINDS, "command", "off_road", "collision")
_DRIVER_DESCRIPTIONS = {
    "virtual": "by a virtual driver",
    "human": "by a person",
    "attached": "by another client's driver",
}
_END_REASON_DESCRIPTIONS = {
    "collision": "a collision",
    "left_road": "leaving the road",
    "road_end": "the end of the road",
    "vehicle_removed": "the vehicle's removal",
    "map_changed": "a change of map",
}
_SUMMARY_ROWS = (  # Summary key, label and format.
    ("distance_km", "distance", "{:.1f} km"),
    ("mean_kss", "mean sleepiness", "KSS {:.1f}"),
    ("mean_p_drowsy", "mean p_drowsy", "{:.2f}"),
    ("mean_propensity", "mean propensity", "{:.1f} (0 conservative, 4 radical)"),
    ("sdlp_m", "weaving (SDLP)", "{:.2f} m"),
    ("mean_headway_s", "mean headway", "{:.1f} s"),
    ("lane_departures", "lane departures", "{}"),
    ("collisions", "collisions", "{}"),
    ("alerts", "alerts", "{}"),
)


def print_run(run: Run, as_json: bool) -> None:
    """Print the timeline and summary of `run` or, if `as_json` is set, only its summary as JSON."""
    summary = run.summary
    if as_json:
        typer.echo(json.dumps({**summary, "folder": str(run.folder)}, indent=2))
        return
    typer.secho(f"\n{'from':<9}{'KSS':<5}{'p_drowsy':<17}{'propensity':<12}events", bold=True)
    for row in _format_timeline_rows(run):
        typer.echo(row)
    source = _DRIVER_DESCRIPTIONS.get(run.info["driver"], "from a log")
    heading = f"{format_clock_time(summary['duration_s'])} {source}"
    if run.info["warnings"] == "muted":
        heading += ", warnings muted"
    if summary.get("ended_by") in _END_REASON_DESCRIPTIONS:
        heading += f", ended by {_END_REASON_DESCRIPTIONS[summary['ended_by']]}"
    typer.secho(f"\n{heading}", bold=True)
    for key, label, value_format in _SUMMARY_ROWS:
        if summary.get(key) is not None:
            typer.echo(f"  {label:<18}{value_format.format(summary[key])}")
    if run.folder:
        typer.echo(f"\n{format_output_location(run.folder)}")


def format_output_location(directory: Path) -> str:
    """Return the line that names the output `directory`, and its report if there is one."""
    report_path = directory / "report.html"
    return f"Saved in {directory}; open {report_path}" if report_path.exists() else f"Saved in {directory}"


def warn_about_overruns(run: Run) -> None:
    """Log a warning if frames of the interactive `run` missed their deadline."""
    timing = run.info["timing"]
    if timing["overruns"]:
        logging.getLogger("simbridge").warning(
            f"Late frames: {timing['overruns']}, each recorded as an `overrun` event. "
            f"The drive fell {timing['slipped_s']:.2f} s behind the wall clock."
        )


def _format_timeline_rows(run: Run) -> Iterator[str]:
    duration_s = run.summary["duration_s"]
    interval_s = next(
        (candidate_s for candidate_s in _ROW_INTERVALS_S if candidate_s * _MAX_TIMELINE_ROWS >= duration_s),
        3600 * math.ceil(duration_s / (3600 * _MAX_TIMELINE_ROWS)),
    )
    row_index = (pl.col("time_s") // interval_s).cast(pl.Int64).alias("row_index")
    # An estimate is stamped with the end of the second that it describes.
    estimate_row_index = ((pl.col("time_s") - 0.5) // interval_s).cast(pl.Int64).alias("row_index")
    kss_means = _compute_row_means(run.scan("signals"), "kss", row_index)
    p_drowsy_means = _compute_row_means(run.scan("estimates"), "p_drowsy", estimate_row_index)
    propensity_means = _compute_row_means(run.scan("estimates"), "propensity", estimate_row_index)
    event_counts = {
        (index, kind): count
        for index, kind, count in run.events.group_by(row_index, "kind").len().iter_rows()
    }
    for index in range(math.ceil(duration_s / interval_s)):
        p_drowsy = p_drowsy_means.get(index)
        bar = "" if p_drowsy is None else ("#" * round(_BAR_WIDTH * p_drowsy)).ljust(_BAR_WIDTH, ".")
        events = ", ".join(
            _format_event_count(kind, event_counts[index, kind])
            for kind in _TIMELINE_EVENT_KINDS
            if (index, kind) in event_counts
        )
        yield (
            f"{format_clock_time(index * interval_s):<9}"
            f"{_format_mean(kss_means.get(index), 1):<5}"
            f"{_format_mean(p_drowsy, 2):<5}{bar:<12}"
            f"{_format_mean(propensity_means.get(index), 1):<12}{events}"
        ).rstrip()


def _compute_row_means(table: pl.LazyFrame, column: str, row_index: pl.Expr) -> dict[int, float | None]:
    """Return the mean of `column` by timeline row, or an empty dict if `table` has no such column."""
    if column not in table.collect_schema():
        return {}
    return dict(table.group_by(row_index).agg(pl.col(column).mean()).collect(engine="streaming").iter_rows())


def _format_event_count(kind: str, count: int) -> str:
    label = kind.replace("_", " ")
    return f"{label} x{count}" if count > 1 else label


def _format_mean(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"
