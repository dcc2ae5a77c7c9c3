"""Checks one case's runs against its metric and event expectations."""

import itertools
import math

import polars as pl

from simbridge.core.formatting import format_count
from simbridge.regression.check_result import CheckResult
from simbridge.regression.suite_config import Bounds, EventExpectation, EventFilter, MetricExpectation

_TIME_TOLERANCE_S = 1e-6  # Event times are whole ticks, which floats do not represent exactly.


def check_metric(case: str, runs: pl.DataFrame, metric: str, expected: MetricExpectation) -> CheckResult:
    """Check a summary metric against bounds.

    A run without a value fails a per-run bound, and is excluded from a statistic.

    Args:
        case: Name of the case.
        runs: One row per completed run, with the columns `seed` and `metric`.
        metric: Name of the metric.
        expected: The bounds, and the statistic that they apply to.
    """
    values = runs.select("seed", value=pl.col(metric).cast(pl.Float64).fill_nan(None))
    excess = pl.max_horizontal(expected.low - pl.col("value"), pl.col("value") - expected.high).fill_nan(None)
    outliers = values.filter(~_is_within("value", expected)).sort(excess, "seed", descending=[True, False])
    failures = {seed: f"{metric} is {_format_value(value)}" for seed, value in outliers.iter_rows()}
    has_run_scale = expected.of not in ("sum", "sd")  # Whether the bounds are comparable with one run.
    if expected.of == "run":
        passed, detail = _check_pass_fraction(len(failures), len(runs), expected.share)
        text = f"{metric} {expected} in {_format_run_fraction(expected.share)}"
    else:
        valid_values = values.drop_nulls()
        statistic = _compute_statistic(valid_values["value"], expected.of) if len(valid_values) else None
        passed = statistic is not None and expected.low <= statistic <= expected.high
        detail = f"{_format_value(statistic)} over {format_count(len(valid_values), 'run')}"
        text = f"{expected.of} of {metric} {expected}"
        failures = dict(itertools.islice(failures.items(), 1)) if has_run_scale else {}
        if not passed and not failures and len(valid_values):
            # No single run is out of bounds, so report the most extreme one on the failing side.
            row_index = 0 if (statistic or 0) < expected.low else -1
            seed, extreme_value = valid_values.sort("value", "seed").row(row_index)
            failures = {seed: f"{metric} is {_format_value(extreme_value)}"}
    return CheckResult(
        case=case,
        kind="run" if expected.of == "run" else "population",
        text=text,
        passed=passed,
        detail=detail,
        failures={} if passed else failures,
        metric=metric,
        min=expected.min if has_run_scale else None,
        max=expected.max if has_run_scale else None,
    )


def check_event(
    case: str, runs: pl.DataFrame, events: pl.DataFrame, expected: EventExpectation
) -> CheckResult:
    """Check the number and timing of events, or that each trigger event has a response within `within_s`.

    Args:
        case: Name of the case.
        runs: One row per completed run, with the columns `seed` and `duration_s`.
        events: The events of those runs, with a `seed` column.
        expected: The expectation. If it has a trigger that no run contains, the check fails.
    """
    matches = events.filter(_match_events(expected)).select("seed", "time_s", "value").sort("time_s")
    if trigger := expected.after:
        triggers = events.filter(_match_events(trigger), _is_within("value", trigger.value))
        failures, checked_run_count = _find_response_failures(runs, triggers, matches, expected)
        delay = Bounds(min=expected.not_before_s or None, max=expected.within_s)
        text = f"{_format_filter(expected)} {delay} s after each {_format_filter(trigger)}"
        if trigger.value:
            text += f" with a value {trigger.value}"
    else:
        count = expected.count or Bounds(min=1)
        failures, checked_run_count = _find_occurrence_failures(runs, matches, count, expected), len(runs)
        text = f"{_format_filter(expected)}: {count}"
        if expected.time_s:
            text += f", the first at a time {expected.time_s} s"
    if expected.value:
        text += f", with a value {expected.value}"
    text += f", in {_format_run_fraction(expected.share)}"
    passed, detail = _check_pass_fraction(len(failures), checked_run_count, expected.share)
    if trigger and not checked_run_count:
        detail = f"no run had a matching {_format_filter(trigger)} event, so nothing was tested"
        failures = dict.fromkeys(runs["seed"].head(1), f"no {_format_filter(trigger)}")
    return CheckResult(case, "event", text, passed, detail, {} if passed else failures)


def _find_occurrence_failures(
    runs: pl.DataFrame, matches: pl.DataFrame, count: Bounds, expected: EventExpectation
) -> dict[int, str]:
    """Describe, by seed, each run whose event count, or first event's time or value, is out of bounds."""
    first_matches = matches.group_by("seed").agg(pl.len(), pl.col("time_s", "value").first())
    per_run = (
        runs.select("seed")
        .join(first_matches, on="seed", how="left")
        .with_columns(pl.col("len").fill_null(0))
    )
    is_first_valid = _is_within("time_s", expected.time_s, _TIME_TOLERANCE_S)
    is_first_valid &= _is_within("value", expected.value)
    is_valid = _is_within("len", count) & (is_first_valid | (pl.col("len") == 0))
    event_name = _format_filter(expected)
    failures = {}
    for seed, event_count, time_s, value in per_run.filter(~is_valid).sort("seed").iter_rows():
        if event_count:
            first = f"the first at {time_s:.2f} s{_format_value_suffix(value)}"
            failures[seed] = f"{event_count} \N{MULTIPLICATION SIGN} {event_name}, {first}"
        else:
            failures[seed] = f"no {event_name}"
    return failures


def _find_response_failures(
    runs: pl.DataFrame, triggers: pl.DataFrame, responses: pl.DataFrame, expected: EventExpectation
) -> tuple[dict[int, str], int]:
    """Return each run's first missing or invalid response by seed, and the number of runs with a trigger."""
    assert expected.after and expected.within_s is not None
    pairs = (
        triggers.select("seed", trigger_s="time_s")
        .join(runs.select("seed", "duration_s"), on="seed")
        .sort("trigger_s")
        .join_asof(
            responses,
            left_on="trigger_s",
            right_on="time_s",
            by="seed",
            strategy="forward",
            check_sortedness=False,
        )
        .with_columns(delay_s=pl.col("time_s") - pl.col("trigger_s"))
        # Ignore a trigger without a response if the run ended before the deadline.
        .filter(
            pl.col("time_s").is_not_null() | (pl.col("trigger_s") + expected.within_s < pl.col("duration_s"))
        )
    )
    delay = Bounds(min=expected.not_before_s, max=expected.within_s)
    is_valid = _is_within("delay_s", delay, _TIME_TOLERANCE_S) & _is_within("value", expected.value)
    first_failures = (
        pairs.filter(~is_valid)
        .sort("seed", "trigger_s")
        .unique("seed", keep="first", maintain_order=True)
        .select("seed", "trigger_s", "delay_s", "value")
    )
    trigger_name, response_name = _format_filter(expected.after), _format_filter(expected)
    failures = {}
    for seed, trigger_s, delay_s, value in first_failures.iter_rows():
        if delay_s is None:
            response = f"no {response_name} followed"
        else:
            response = f"{response_name} followed after {delay_s:.2f} s{_format_value_suffix(value)}"
        failures[seed] = f"{trigger_name} at {trigger_s:.2f} s; {response}"
    return failures, pairs["seed"].n_unique()


def _match_events(event_filter: EventFilter) -> pl.Expr:
    """Return a predicate on the kind, detail and level that `event_filter` sets. It ignores the value."""
    required = {"kind": event_filter.kind, "detail": event_filter.detail, "level": event_filter.level}
    return pl.all_horizontal(pl.col(name) == value for name, value in required.items() if value is not None)


def _is_within(column: str, bounds: Bounds | None, tolerance: float = 0.0) -> pl.Expr:
    """Return a predicate that `column` is in `bounds`: false for null, always true if `bounds` is None."""
    if bounds is None:
        return pl.lit(True)
    values = pl.col(column).cast(pl.Float64)
    return values.is_between(bounds.low - tolerance, bounds.high + tolerance).fill_null(False)


def _compute_statistic(values: pl.Series, name: str) -> float | None:
    if name.startswith("p"):
        statistic = values.quantile(int(name[1:]) / 100, interpolation="linear")
    else:
        statistic = getattr(values, "std" if name == "sd" else name)()
    return statistic if isinstance(statistic, float) and not math.isnan(statistic) else None


def _check_pass_fraction(failure_count: int, run_count: int, min_fraction: float) -> tuple[bool, str]:
    """Return whether at least `min_fraction` of the runs passed, and the check's detail text."""
    passed = run_count > 0 and run_count - failure_count >= min_fraction * run_count - 1e-9
    return passed, f"{failure_count:,} of {format_count(run_count, 'run')} failed"


def _format_run_fraction(fraction: float) -> str:
    return "every run" if fraction == 1 else f"{100 * fraction:g} % of runs"


def _format_filter(event_filter: EventFilter) -> str:
    detail = f" ({event_filter.detail})" if event_filter.detail else ""
    level = "" if event_filter.level is None else f" of level {event_filter.level}"
    return event_filter.kind + detail + level


def _format_value(value: float | None) -> str:
    return "missing" if value is None else f"{value:.6g}"


def _format_value_suffix(value: float | None) -> str:
    return "" if value is None else f" with the value {value:.4g}"
