import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.core.signals import SIGNAL_NAMES
from tests.monitor.signal_fixtures import create_times_s, run_monitor


@pytest.mark.parametrize(
    ("lane", "finite_gaps_m", "expected_group"),
    [
        (0, {"gap_rear_m": 5}, "right-free"),
        (0, {"gap_left_front_m": 61, "gap_left_rear_m": 66}, "right-free"),
        (0, {"gap_left_rear_m": 64}, "right-limited"),
        (0, {"gap_front_m": 40}, "right-following"),
        (0, {"gap_front_m": 40, "gap_left_front_m": 59}, "right-boxed"),
        (1, {"gap_right_front_m": 56, "gap_right_rear_m": 51}, "left-free"),
        (1, {"gap_right_front_m": -2}, "left-limited"),
        (1, {"gap_front_m": 40}, "left-following"),
        (1, {"gap_front_m": 40, "gap_right_rear_m": 49}, "left-boxed"),
        (0, {"gap_left_rear_m": np.nan}, None),
    ],
)
def test_vehicle_groups_use_wangs_ranges(lane, finite_gaps_m, expected_group):
    directions = ("front", "rear", "left_front", "left_rear", "right_front", "right_rear")
    gaps_m = {f"gap_{direction}_m": np.inf for direction in directions} | finite_gaps_m
    assert (
        run_monitor(create_times_s(2), lane=lane, **gaps_m).estimates["vehicle_group"][-1] == expected_group
    )


def test_left_hand_traffic_gives_same_estimates_as_its_mirror_image(tmp_path):
    run = simbridge.run("two-lane-groups", seed=5, duration=900)
    left_to_right = {name: name.replace("left", "right") for name in SIGNAL_NAMES if "_left_" in name}
    right_to_left = {right: left for left, right in left_to_right.items()}
    mirrored = (
        run.signals.select("time_s", *SIGNAL_NAMES)
        .rename(left_to_right | right_to_left)
        .with_columns(
            -pl.col("lateral_offset_m", "heading_error_deg", "steering_wheel_deg", "turn_signal"),
            lane=1 - pl.col("lane"),
        )
    )
    mirrored.with_columns(keeps_left=pl.lit("yes")).write_csv(tmp_path / "left_hand.csv")
    with_context = simbridge.replay(tmp_path / "left_hand.csv").estimates
    without_context = simbridge.replay(mirrored).estimates
    groups = run.estimates["vehicle_group"]
    assert groups.n_unique() == 8
    assert with_context["vehicle_group"].equals(groups.str.replace_many({"left": "right", "right": "left"}))
    assert (with_context["propensity"] - run.estimates["propensity"]).abs().max() < 1e-5
    assert (without_context["propensity"] - run.estimates["propensity"]).abs().max() > 0.01
