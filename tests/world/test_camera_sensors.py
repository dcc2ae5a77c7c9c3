"""The camera models against the figures that were measured on UAH-DriveSet."""

import numpy as np
import polars as pl
import pytest

import simbridge
from tests.helpers import assert_same_tables

CAMERAS = [{"kind": "range_camera"}, {"kind": "lane_camera"}]


def simulate_10_hz_signals(gap_m):
    leader = {"name": "lead", "ahead_m": gap_m, "hold": True}
    overrides = {"fault": CAMERAS, "actor": [leader], "traffic.vehicles": 0, "driver.overtakes": False}
    overrides["event"] = [{"at_s": 0, "do": "ignore_traffic", "for_s": 3600}]
    return simbridge.run("rested-day", warnings="muted", overrides=overrides).signals[::3]


@pytest.mark.parametrize(("gap_m", "real_large_step_fraction"), [(30, 0.018), (50, 0.043), (75, 0.12)])
def test_range_camera_has_the_real_rate_steps_and_dropouts(gap_m, real_large_step_fraction):
    gaps = simulate_10_hz_signals(gap_m)["gap_front_m"].replace(np.inf, None)
    steps_m = gaps.diff().abs().drop_nulls().to_numpy()
    assert 3 < 10 * np.mean(steps_m > 0) < 8
    assert np.mean(steps_m > 2) == pytest.approx(real_large_step_fraction, rel=0.35)
    acquisition_count = (gaps.is_not_null() & gaps.shift().is_null()).sum()
    assert acquisition_count == pytest.approx(190 / 0.42, rel=0.3)  # An hour with a leader.


def test_lane_camera_has_the_real_steps_and_the_cameras_measure_nothing_else():
    overrides = {"fault": CAMERAS, "traffic.spacing_m": 130}  # The real drives include lane changes.
    table = simbridge.run("rested-day", warnings="muted", overrides=overrides).signals[::3]
    steps_m = table["lateral_offset_m"].diff().abs().drop_nulls().to_numpy()
    assert np.percentile(steps_m, [50, 90, 99]) == pytest.approx([0.011, 0.051, 0.13], rel=0.25)
    assert np.sum((steps_m > 0.3) & (steps_m < 1.5)) == pytest.approx(29, rel=0.6)
    assert table.filter(pl.col("true_gap_front_m") > 110)["gap_front_m"].is_infinite().mean() > 0.99
    for name in ("rel_speed_front_mps", "gap_rear_m", "heading_error_deg", "turn_signal"):
        assert table[name].is_null().all()


def test_replay_with_cameras_is_exact_and_marks_each_lane_change_once():
    run = simbridge.run("two-lane-groups", duration=600, overrides={"fault": CAMERAS})
    assert "unsignalled_lane_change" in run.events["kind"]
    assert_same_tables(simbridge.replay(run), run)
