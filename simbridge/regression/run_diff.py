"""Finds the runs that differ from a baseline, and the first tick at which two traces diverge."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from simbridge.core.signals import TICKS_PER_S
from simbridge.recording.parquet_file import scan_table
from simbridge.regression.check_result import RunId
from simbridge.regression.suite_directory import RUN_ID_COLUMNS, SuiteResults, list_run_ids

_MAX_LISTED_METRICS = 3
_RUNS_PER_SLICE = 500  # Limits the events that are in memory at once.


@dataclass(frozen=True)
class Tolerance:
    """The largest differences that count as equal: in a float value, and in an event's time."""

    relative: float
    absolute: float
    event_time_s: float

    def is_exceeded(self, old: pl.Expr, new: pl.Expr, is_float: bool) -> pl.Expr:
        """Return a predicate that `new` differs from `old`: beyond the tolerance if `is_float`, else at all.

        NaN and null are equal to each other, and differ from any number.
        """
        if not is_float:
            return old.ne_missing(new)
        old, new = old.fill_nan(None), new.fill_nan(None)
        is_close = old.is_finite() & ((old - new).abs() <= self.absolute + self.relative * old.abs())
        return old.ne_missing(new) & ~is_close.fill_null(False)

    def __str__(self) -> str:
        if self == ZERO_TOLERANCE:
            return "exactly"
        return f"within {self.relative:.1%} plus {self.absolute:g}, and events within {self.event_time_s:g} s"


ZERO_TOLERANCE = Tolerance(relative=0.0, absolute=0.0, event_time_s=0.0)
CROSS_PLATFORM_TOLERANCE = Tolerance(relative=1e-3, absolute=1e-3, event_time_s=0.05)


class _Divergence(NamedTuple):
    time_s: float
    description: str


def find_changed_runs(old: SuiteResults, new: SuiteResults, tolerance: Tolerance) -> dict[RunId, str]:
    """Describe each run in both `old` and `new` whose metrics or events differ by more than `tolerance`."""
    metric_changes = _find_metric_changes(old, new, tolerance)
    event_changes = _find_event_changes(old, new, tolerance)
    return {
        run: "; ".join(filter(None, (event_changes.get(run), metric_changes.get(run))))
        for run in list_run_ids(new.runs)
        if run in metric_changes or run in event_changes
    }


def describe_first_divergence(old_trace: Path, new_trace: Path, tolerance: Tolerance) -> str | None:
    """Name the first tick and column at which the run directories `old_trace` and `new_trace` differ.

    If an estimate and a signal diverge on the same tick, the estimate is named: it is computed before the
    alert that it causes can affect a signal.

    Returns:
        The description, or None if the traces agree within `tolerance`.
    """
    divergences = []
    for file_name in ("estimates.parquet", "signals.parquet"):
        old, new = (scan_table(trace / file_name).collect() for trace in (old_trace, new_trace))
        if divergence := _find_table_divergence(old, new, tolerance):
            divergences.append(divergence)
    if not divergences:
        return None
    time_s, description = min(divergences, key=lambda divergence: divergence.time_s)
    return f"first differs at tick {round(time_s * TICKS_PER_S)} ({time_s:.2f} s) in {description}"


def _find_table_divergence(old: pl.DataFrame, new: pl.DataFrame, tolerance: Tolerance) -> _Divergence | None:
    row_count = min(len(old), len(new))
    names = [name for name in old.columns if name in new.columns and not name.startswith(("wall_", "lsl_"))]
    joined = pl.concat(
        [old.head(row_count).select(names), new.head(row_count).select(pl.col(names).name.suffix(":new"))],
        how="horizontal",
    )
    first_rows = joined.select(
        tolerance.is_exceeded(pl.col(name), pl.col(f"{name}:new"), old.schema[name].is_float())
        .arg_true()
        .first()
        for name in names
    ).row(0, named=True)
    if diverging_rows := {name: index for name, index in first_rows.items() if index is not None}:
        name, index = min(diverging_rows.items(), key=lambda item: item[1])
        return _Divergence(old["time_s"][index], _format_change(name, old[name][index], new[name][index]))
    if len(old) != len(new):
        return _Divergence(max(old, new, key=len)["time_s"][row_count], "its length")
    return None


def _find_metric_changes(old: SuiteResults, new: SuiteResults, tolerance: Tolerance) -> dict[RunId, str]:
    names = [name for name in new.metric_names if name in old.metric_names]
    flags = {
        f"{name}:changed": tolerance.is_exceeded(
            pl.col(name), pl.col(f"{name}:new"), new.runs.schema[name].is_float()
        )
        for name in names
    }
    changed_runs = (
        old.runs.join(new.runs, on=RUN_ID_COLUMNS, suffix=":new")
        .with_columns(**flags)
        .filter(pl.any_horizontal(False, *flags))
    )
    changes = {}
    for row in changed_runs.iter_rows(named=True):
        changed_names = [name for name in names if row[f"{name}:changed"]]
        description = ", ".join(
            _format_change(name, row[name], row[f"{name}:new"])
            for name in changed_names[:_MAX_LISTED_METRICS]
        )
        if len(changed_names) > _MAX_LISTED_METRICS:
            description += f" and {len(changed_names) - _MAX_LISTED_METRICS} more"
        changes[RunId(row["case"], row["seed"])] = description
    return changes


def _find_event_changes(old: SuiteResults, new: SuiteResults, tolerance: Tolerance) -> dict[RunId, str]:
    shared_runs = new.runs.select(RUN_ID_COLUMNS).join(
        old.runs.select(RUN_ID_COLUMNS), on=RUN_ID_COLUMNS, maintain_order="left"
    )
    changes: dict[RunId, str] = {}
    for runs in shared_runs.iter_slices(_RUNS_PER_SLICE):
        changes |= _compare_events(_collect_events(old, runs), _collect_events(new, runs), tolerance)
    return changes


def _collect_events(results: SuiteResults, runs: pl.DataFrame) -> pl.DataFrame:
    """Load the events of `runs`, numbered by `occurrence` within each run and kind."""
    # The join alone is sufficient, but predicate pushdown of the filter skips most of the file.
    cases, seeds = runs["case"].unique().to_list(), runs["seed"].to_list()
    return (
        results.events.filter(pl.col("case").is_in(cases), pl.col("seed").is_between(min(seeds), max(seeds)))
        .collect(engine="streaming")
        .join(runs, on=RUN_ID_COLUMNS, how="semi", maintain_order="left")
        .select(*RUN_ID_COLUMNS, "kind", "time_s", "level", "value", "presented")
        .with_columns(occurrence=pl.int_range(pl.len()).over(*RUN_ID_COLUMNS, "kind"))
    )


def _compare_events(old: pl.DataFrame, new: pl.DataFrame, tolerance: Tolerance) -> dict[RunId, str]:
    """Describe the first differing event of each run."""
    is_different = (
        ((pl.col("time_s") - pl.col("time_s:new")).abs() > tolerance.event_time_s).fill_null(True)
        | pl.col("level").ne_missing(pl.col("level:new"))
        | pl.col("presented").ne_missing(pl.col("presented:new"))
        | tolerance.is_exceeded(pl.col("value"), pl.col("value:new"), is_float=True)
    )
    first_differences = (
        old.join(new, on=[*RUN_ID_COLUMNS, "kind", "occurrence"], how="full", coalesce=True, suffix=":new")
        .filter(is_different)
        .select(*RUN_ID_COLUMNS, "kind", first_s=pl.min_horizontal("time_s", "time_s:new"))
        .sort("first_s", "kind")
        .unique(RUN_ID_COLUMNS, keep="first")
    )
    return {
        RunId(case, seed): f"events differ from {first_s:.2f} s ({kind})"
        for case, seed, kind, first_s in first_differences.iter_rows()
    }


def _format_change(name: str, old: object, new: object) -> str:
    """Format a change of `name` with enough significant digits to distinguish `old` from `new`."""
    for digits in (6, 9, 17):
        old_text, new_text = (
            f"{value:.{digits}g}" if isinstance(value, float) else str(value) for value in (old, new)
        )
        if old_text != new_text:
            break
    return f"{name} ({old_text} to {new_text})".replace("None", "missing")
