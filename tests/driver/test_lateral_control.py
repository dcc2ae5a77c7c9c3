"""Steering, when attentive and during a lapse."""

import numpy as np
import pytest

import simbridge


def test_lateral_offset_matches_vehicle_trajectory():
    table = simbridge.run("group-right-free", overrides={"driver.kss": 8, "road.shape": "straight"}).signals
    assert table["lateral_offset_m"].std() > 0.1
    assert (table["y_m"] + 1.875 - 3.75 * table["lane"]).to_numpy() == pytest.approx(
        table["lateral_offset_m"], abs=1e-4
    )
    course_deg = np.degrees(np.gradient(table["y_m"]) / np.gradient(table["x_m"]))
    assert np.corrcoef(course_deg, table["heading_error_deg"])[0, 1] > 0.97


def test_steering_stops_during_lapse_and_overcorrects_afterwards():
    overrides = {"event": [{"at_s": 20, "do": "close_eyes", "for_s": 5}]}
    max_steps_deg = []
    for seed in range(8):
        wheel_deg = simbridge.run("unresponsive", seed=seed, warnings="muted", overrides=overrides).signals[
            "steering_wheel_deg"
        ]
        max_steps_deg.append(
            [wheel_deg[30 * start : 30 * start + 90].diff().abs().max() for start in (16, 21, 25)]
        )
    before, during, after = np.median(max_steps_deg, axis=0)
    assert 5 * during < before < after / 2
