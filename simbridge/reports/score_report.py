"""Present a score: in the terminal, or as a directory of CSV files with an HTML report."""

from pathlib import Path

import polars as pl
import polars.selectors as cs
from rich import box
from rich.console import Console
from rich.table import Table

from simbridge.analysis import ddaw
from simbridge.analysis.scoring import Score
from simbridge.core.files import remove_on_error
from simbridge.core.formatting import (
    MISSING_VALUE_TEXT,
    format_clock_time,
    format_count,
    format_duration,
    format_number,
    format_percent,
)
from simbridge.core.table_formatting import format_table_columns
from simbridge.reports.axis_scale import AxisScale
from simbridge.reports.csv_writer import write_csv_tables
from simbridge.reports.html import Overview, write_html_report

_PRINTED_METRICS = ("sdlp_m", "tlc_p15_s", "large_reversals_per_min", "median_headway_s")


def write_score_report(score: Score, directory: Path) -> Path:
    """Write each table of `score` as CSV, and report.html, in `directory`. Returns the report's path."""
    csv_paths = write_csv_tables(directory, score.tables, reserved_names=("report.html",))
    with remove_on_error(*csv_paths, directory / "report.html"):  # They would block a retry.
        return _write_score_page(score, directory)


def _write_score_page(score: Score, directory: Path) -> Path:
    last_rating_min = max(score.ratings["time_s"].to_list(), default=0) / 60
    return write_html_report(
        directory,
        "score.html",
        title="Drowsiness warning score",
        badges=[
            format_count(len(score.participants), "participant"),
            format_count(sum(score.participants["drives"]), "drive"),
        ],
        overview=_build_overview(score),
        method_table=_build_method_table(score),
        score=score,
        rating_timelines=_build_rating_timelines(score),
        scale=AxisScale.from_range(0, last_rating_min + 2.5, max_steps=8),
        warning_allowed_kss=ddaw.WARNING_ALLOWED_KSS,
        warning_required_kss=ddaw.WARNING_REQUIRED_KSS,
    )


def print_score(score: Score) -> None:
    """Print the result of `score`, each outcome with its reason, and the main driving metrics."""
    console, overview = Console(markup=False, emoji=False, highlight=False), _build_overview(score)
    console.print(overview.headline, style="bold")
    console.print("\n".join(overview.paragraphs), soft_wrap=True)
    _print_table(console, _build_method_table(score))
    for (run,), outcomes in score.findings.group_by("run", maintain_order=True):
        console.print(f"\n{run} ({outcomes['participant'][0]})", soft_wrap=True)
        for time_s, outcome, reason in outcomes.select("time_s", "outcome", "reason").iter_rows():
            console.print(f"{format_clock_time(time_s):>9}  {outcome:<13}  {reason}", soft_wrap=True)
    id_columns = (
        ["participant", "condition"] if score.measures["condition"].n_unique() > 1 else ["participant"]
    )
    _print_table(console, score.measures.select(*id_columns, *_PRINTED_METRICS))
    if reaction_columns := cs.expand_selector(score.measures, cs.ends_with("_reaction_s")):
        _print_table(console, score.measures.select(*id_columns, *reaction_columns))


def _build_overview(score: Score) -> Overview:
    result = score.monitor
    paragraphs = [
        f"After EU 2021/1341: over at least {ddaw.MIN_PARTICIPANT_COUNT} participants, a mean sensitivity "
        f"above {format_percent(ddaw.MEAN_SENSITIVITY_THRESHOLD)}, or a lower bound above "
        f"{format_percent(ddaw.LOWER_BOUND_THRESHOLD)}. This is no claim of conformity."
    ]
    if baselines := [name for name, other in score.results.items() if other.passed and other is not result]:
        paragraphs.append(f"Naive warnings that meet it here: {', '.join(baselines)}.")
    paragraphs += score.notes
    if result.passed is None:
        participants = format_count(result.participants, "participant")
        return Overview("plain", f"No verdict: {participants} had a true positive or a miss", paragraphs)
    criterion_text = f"the criterion, with a mean sensitivity of {format_percent(result.mean_sensitivity)}"
    if result.passed:
        return Overview("good", f"Meets {criterion_text}", paragraphs)
    return Overview("bad", f"Misses {criterion_text}", paragraphs)


def _build_method_table(score: Score) -> pl.DataFrame:
    """Return one column per warning method: the rules do not limit false alerts, so baselines can pass."""
    cells_by_method = {name: _format_result(result) for name, result in score.results.items()}
    columns = {name: list(cells.values()) for name, cells in cells_by_method.items()}
    return pl.DataFrame({"warning": list(cells_by_method["monitor"])} | columns)


def _format_result(result: ddaw.PopulationScore) -> dict[str, str]:
    lead_s = result.median_lead_s
    return {
        "Participants who count": str(result.participants),
        "True positives": str(result.true_positives),
        "Misses": str(result.misses),
        "Mean sensitivity": format_percent(result.mean_sensitivity),
        "Lower 90 % bound": format_percent(result.lower_bound),
        "Meets the criterion": format_number(result.passed),
        "False alerts": f"{result.false_alerts} in {format_duration(3600 * result.alert_hours)}",
        "False alerts per alert hour": format_number(result.false_alerts_per_h),
        "Median lead before KSS 8": MISSING_VALUE_TEXT if lead_s is None else format_duration(lead_s),
    }


def _build_rating_timelines(score: Score) -> pl.DataFrame:
    """Return one row per rated drive, with lists of its ratings, warning times and outcomes."""
    time_min = pl.col("time_s") / 60
    ratings = score.ratings.group_by("run", maintain_order=True).agg(
        pl.first("participant"), "kss", rating_times_min=time_min
    )
    warnings = score.warnings.group_by("run").agg(warning_times_min=time_min)
    outcomes = score.findings.group_by("run").agg(outcomes=pl.col("outcome").unique(maintain_order=True))
    return (
        ratings.filter(pl.col("kss").list.max().is_not_null())
        .join(warnings, "run", "left", maintain_order="left")
        .join(outcomes, "run", "left", maintain_order="left")
    )


def _print_table(console: Console, frame: pl.DataFrame) -> None:
    columns = format_table_columns(frame)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(column.heading, justify="right" if column.is_numeric else "left", overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*row)
    console.line()
    console.print(table)
