import numpy as np
import polars as pl
import pytest

from simbridge.analysis.reaction_times import compute_reaction_times

TIME_S = np.arange(300 * 30) / 30
NO_INTERVENTIONS = pl.DataFrame(schema={"time_s": pl.Float64, "kind": pl.String})


def test_response_times_are_measured_from_alert_onset():
    signals = pl.LazyFrame(
        {
            "eye_openness": 1.0 * ((TIME_S < 9) | (TIME_S >= 10.5)),
            "steering_wheel_deg": 30 - 5.0 * (TIME_S >= 11),
            "brake": 0.5 * (TIME_S >= 101.2),
        }
    )
    alerts = pl.DataFrame({"time_s": [10.0, 100.0, 200.0, 299.9]})
    times = compute_reaction_times(signals, alerts, NO_INTERVENTIONS)
    assert times.select("eyes_s", "steering_s", "brake_s", "reaction_s").rows() == [
        (0.5, 1.0, None, 0.5),
        (None, None, 1.2, 1.2),
        (None, None, None, None),
        (None, None, None, None),
    ]
    interventions = pl.DataFrame({"time_s": [10.2, 101.5], "kind": ["lane_keeping", "emergency_braking"]})
    assert compute_reaction_times(signals, alerts, interventions).select("steering_s", "brake_s").rows()[
        :2
    ] == [
        (None, None),  # The assistance steered.
        (None, 1.2),  # The driver braked first.
    ]


def test_alert_at_segment_boundary_is_timed():
    time_s = np.arange(3 * 3600 * 30) / 30
    signals = pl.LazyFrame({"brake": 1.0 * (time_s % 100 >= 1)})
    times = compute_reaction_times(signals, pl.DataFrame({"time_s": [0.0, 7200.0]}), NO_INTERVENTIONS)
    assert times["brake_s"].to_list() == [1, 1]


@pytest.mark.parametrize(
    ("name", "constant_name"), [("gaze_pitch_deg", "head_pitch_deg"), ("head_yaw_deg", "brake")]
)
def test_return_to_road_is_eye_response_but_dropout_is_not(name, constant_name):
    angle_deg = np.where((TIME_S >= 10.2) & (TIME_S < 10.4), np.nan, -40.0 * (TIME_S < 10.8))
    signals = pl.LazyFrame({constant_name: 0 * TIME_S, name: angle_deg})
    times = compute_reaction_times(signals, pl.DataFrame({"time_s": [10.0, 100.0]}), NO_INTERVENTIONS)
    assert times["eyes_s"].to_list() == [0.8, None]
