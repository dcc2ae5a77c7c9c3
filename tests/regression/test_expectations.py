import math

import polars as pl
import pytest

from simbridge.core.events import Event, create_events_frame
from simbridge.regression.expectations import check_event, check_metric
from simbridge.regression.suite_config import EventExpectation, MetricExpectation

RUNS = pl.DataFrame({"seed": [0, 1, 2, 3], "duration_s": 60.0, "gap": [1.0, 2.0, 3.0, 10.0]})


def check_gap(values=None, **expected):
    runs = RUNS if values is None else RUNS.with_columns(gap=pl.Series(values, dtype=pl.Float64))
    return check_metric("case", runs, "gap", MetricExpectation(**expected))


def check_event_rows(events_per_run, **expected):
    events = pl.concat(
        create_events_frame(Event(*row) for row in rows).with_columns(seed=pl.lit(seed, pl.Int64))
        for seed, rows in enumerate(events_per_run)
    )
    return check_event("case", RUNS.head(len(events_per_run)), events, EventExpectation(**expected))


def test_runs_out_of_bounds_are_listed_worst_first():
    check = check_gap(max=2)
    assert (check.passed, list(check.failures.items())) == (False, [(3, "gap is 10"), (2, "gap is 3")])
    assert check_gap(min=1, max=10).passed


def test_share_sets_minimum_fraction_of_passing_runs():
    assert check_gap(max=3, share=0.75).passed
    assert not check_gap(max=3, share=0.76).passed


def test_missing_value_fails_bound_and_infinity_meets_lower_bound():
    assert list(check_gap([1, None, math.nan, math.inf], min=0).failures) == [1, 2]
    assert not check_gap([None] * 4, of="mean", max=1).passed


@pytest.mark.parametrize(
    ("of", "value"), [("mean", 4), ("median", 2.5), ("sum", 16), ("p90", 7.9), ("sd", 4.082)]
)
def test_statistic_is_computed_over_all_runs(of, value):
    assert check_gap(of=of, min=value - 0.01, max=value + 0.01).passed
    check = check_gap(of=of, max=value - 0.01)
    assert (check.passed, list(check.failures)) == (False, [3])


def test_each_trigger_requires_response_within_deadline():
    events_per_run = [
        [(10, "lapse"), (10 + 36 / 30, "microsleep")],
        [(10, "lapse"), (11, "microsleep"), (30, "lapse"), (31.5, "microsleep")],
        [(9, "microsleep"), (10, "lapse")],
        [(59.5, "lapse")],
    ]
    check = check_event_rows(events_per_run, kind="microsleep", after="lapse", within_s=1.2)
    assert check.detail == "2 of 3 runs failed"
    assert check.failures == {
        1: "lapse at 30.00 s; microsleep followed after 1.50 s",
        2: "lapse at 10.00 s; no microsleep followed",
    }


def test_trigger_is_filtered_by_value_and_early_response_fails():
    events_per_run = [[(5, "lapse", 1, 0.4), (10, "lapse", 1, 2.0), (10.5, "microsleep")]]
    expected = {"kind": "microsleep", "after": {"kind": "lapse", "value": {"min": 1}}, "within_s": 1.2}
    assert check_event_rows(events_per_run, **expected).passed
    assert not check_event_rows(events_per_run, **expected, not_before_s=0.9).passed


def test_expectation_fails_if_no_run_has_trigger():
    check = check_event_rows([[(1, "microsleep")]], kind="microsleep", after="lapse", within_s=1)
    assert not check.passed
    assert "nothing was tested" in check.detail


def test_count_and_first_event_time_and_value_are_bounded():
    events_per_run = [
        [(4, "forward_collision", 1, 2.5), (9, "forward_collision", 1, 0.1)],
        [(4, "forward_collision", 1, 2.0)],
        [],
    ]
    assert list(check_event_rows(events_per_run, kind="forward_collision", value={"min": 2.1}).failures) == [
        1,
        2,
    ]
    assert list(check_event_rows(events_per_run, kind="forward_collision", time_s={"max": 3}).failures) == [
        0,
        1,
        2,
    ]
    assert list(check_event_rows(events_per_run, kind="forward_collision", count={"max": 1}).failures) == [0]
    assert check_event_rows(events_per_run, kind="drowsiness", level=2, count={"max": 0}).passed
