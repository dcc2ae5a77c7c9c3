import numpy as np
import polars as pl
import pytest

from simbridge.core.errors import InputError
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.streaming import Monitor
from tests.monitor.signal_fixtures import advance_monitor, create_times_s


def test_update_per_sample_equals_feed_of_whole_table():
    time_s = 1000 + create_times_s(200, 12.5)
    table = pl.DataFrame(
        {"time_s": time_s, "eye_openness": 1.0 * (time_s % 20 > 1.5), "lateral_offset_m": np.sin(time_s / 2)}
    )
    table_monitor, sample_monitor = Monitor(record=True), Monitor(record=True)
    events = [event for row in table.iter_rows(named=True) for event in sample_monitor.update(**row)]
    assert events == table_monitor.feed(table)
    assert events
    latest_row, tables = sample_monitor.estimates, sample_monitor.take()
    for expected, actual in zip(table_monitor.take(), tables, strict=True):
        assert actual.equals(expected)
    assert latest_row == tables.estimates.row(-1, named=True)


@pytest.mark.parametrize(
    ("time_s", "signals", "message"),
    [
        (5, {}, "must increase"),
        (np.nan, {}, "must be a finite number"),
        (1e12, {}, "limit of 200 hours"),
        (6, {"sped_mps": 1}, "did you mean 'speed_mps'"),
        (6, {"speed_mps": "fast"}, "must be a number"),
    ],
)
def test_invalid_sample_raises_and_leaves_monitor_unchanged(time_s, signals, message):
    monitor = Monitor(ModelSet())
    monitor.update(5, speed_mps=1)
    with pytest.raises(InputError, match=message):
        monitor.update(time_s, **signals)
    monitor.update(6, speed_mps=1)
    assert monitor.tick == 31


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (pl.DataFrame({"time_s": [0.0], "eye_open": [1.0]}), "did you mean 'eye_openness'"),
        (pl.DataFrame({"time_s": [0.0], "eye_openness": ["shut"]}), "must have a numeric type"),
        (pl.DataFrame({"eye_openness": [1.0]}), "with a time_s column"),
        ({"time_s": [0.0]}, "polars DataFrame"),
    ],
)
def test_invalid_table_raises_input_error(samples, message):
    with pytest.raises(InputError, match=message):
        Monitor(ModelSet()).feed(samples)


def test_out_of_range_samples_are_counted_and_logged_once(caplog):
    monitor = Monitor(ModelSet())
    for step in range(5):
        monitor.update(step / 10, eye_openness=95.0, speed_mps=None, kss=4)
    assert monitor.impossible == {"eye_openness": 5}
    assert caplog.text.count("eye_openness outside") == 1


def test_intervention_requests_hold_onset_tick_until_request_ends():
    monitor = Monitor(ModelSet(), context={"eyes_verified": True})
    advance_monitor(monitor, 8, speed_mps=25, eye_openness=0)
    assert monitor.active and monitor.intervention_requests == {}
    advance_monitor(monitor, 4, speed_mps=25, eye_openness=0)
    requests = monitor.intervention_requests
    advance_monitor(monitor, 0.1, speed_mps=25, eye_openness=1)
    assert (requests, monitor.intervention_requests) == ({"safe_stop": 9 * 30}, {})


def test_notes_list_input_signals_of_model_without_estimate():
    monitor = Monitor()
    monitor.feed(pl.DataFrame({"time_s": create_times_s(60)}).with_columns(eye_openness=1.0))
    (note,) = monitor.notes
    assert note.startswith("no propensity estimate from propensity-dbn") and "gap_front_m" in note
