"""A faulty eye channel is a lost sensor, and a sleeping driver still gets a safe stop."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import simbridge
from simbridge.monitor.model_set import ModelSet
from tests.monitor.signal_fixtures import create_times_s, get_event_times_s, is_within, run_monitor

TIME_S = create_times_s(60)
NOISE = np.random.default_rng(0).normal(0, 0.02, len(TIME_S))
# Blinks 12 s apart, which is longer than a safe stop takes, from the first sample, and one 2 s closure.
OPENNESS = np.where((TIME_S % 12 < 0.3) | is_within(TIME_S, 30, 32), 0.03, 1) + NOISE
FAULTY_CHANNELS = {
    "zero": np.zeros(len(TIME_S)),
    "noise only": NOISE,
    "aspect ratio": 0.3 * OPENNESS,
    "lid gap in m": 0.011 * OPENNESS,
    "lid gap in mm": 11 * OPENNESS,
    "lid gap in mm, read as %": 0.11 * OPENNESS,
    "percent": 100 * OPENNESS,
    "inverted": 1 - OPENNESS,
}


@pytest.mark.parametrize("fault", FAULTY_CHANNELS)
def test_faulty_channel_raises_only_sensor_lost(fault):
    options = {"context": {"sensors": ["eyes"]}}
    tables = run_monitor(TIME_S, options=options, speed_mps=25, eye_openness=FAULTY_CHANNELS[fault])
    assert set(tables.events["kind"]) == {"sensor_lost"}
    assert tables.events["time_s"][0] < 10


@pytest.mark.parametrize("asleep_s", [1.5, 20])
@pytest.mark.parametrize("closed_openness", [0, 0.03 + NOISE], ids=["constant", "noisy"])
def test_sleeping_driver_gets_safe_stop(asleep_s, closed_openness):
    openness = np.where(asleep_s > TIME_S, OPENNESS, closed_openness)
    tables = run_monitor(TIME_S, speed_mps=25, eye_openness=openness)
    assert get_event_times_s(tables, "safe_stop") == [pytest.approx(asleep_s + 9, abs=0.1)]


def test_channel_that_starts_late_is_verified():
    tables = run_monitor(TIME_S, speed_mps=25, eye_openness=is_within(TIME_S, 25, 40))
    assert get_event_times_s(tables, "safe_stop") == [pytest.approx(49, abs=0.1)]


def test_verified_context_counts_closure_from_first_sample():
    tables = run_monitor(TIME_S, options={"context": {"eyes_verified": True}}, speed_mps=25, eye_openness=0)
    assert get_event_times_s(tables, "safe_stop") == [pytest.approx(9, abs=0.1)]


def test_virtual_driver_who_is_asleep_at_start_gets_safe_stop(tmp_path):
    (tmp_path / "asleep.toml").write_text('duration_s = 12\n[[event]]\nat_s = 0\ndo = "fall_unconscious"\n')
    assert "safe_stop" in simbridge.run(tmp_path / "asleep.toml").events["kind"]


def test_rejected_samples_are_recorded_and_replay_exactly():
    tables = run_monitor(TIME_S, speed_mps=25, eye_openness=FAULTY_CHANNELS["aspect ratio"])
    assert tables.signals["eye_openness"].null_count() == 0
    monitor = simbridge.Monitor(ModelSet(), record=True)
    monitor.feed_ticks(tables.signals)
    for actual, expected in zip(monitor.take(), tables, strict=True):
        assert_frame_equal(actual, expected, check_exact=True)
    assert "has not shown open eyes" in monitor.notes[0]
