import numpy as np
import polars as pl
import pytest

from simbridge.analysis.driving_metrics import METRIC_NAMES, compute_interval_metrics, pool_interval_metrics
from simbridge.monitor.context import Context
from tests.monitor import signal_fixtures

TIME_S = np.arange(300 * 30) / 30
CONTEXT = Context(vehicle_width_m=1.8, lane_width_m=3.5)


def compute_metrics(**signals):
    (row,) = compute_interval_metrics(pl.LazyFrame({"time_s": TIME_S, **signals}), CONTEXT).iter_rows(
        named=True
    )
    return row


def create_sine(amplitude, period_s):
    return amplitude * np.sin(2 * np.pi * TIME_S / period_s)


def create_ramp(start_s, end_s):
    return signal_fixtures.create_cosine_ramp(TIME_S, start_s, end_s - start_s)


def to_lane_offset_m(position_m):
    return signal_fixtures.to_lane_offset_m(position_m, 3.5)


def test_reversal_rates_separate_large_from_small_over_measured_time():
    large, small = (
        compute_metrics(steering_wheel_deg=create_sine(4, 10)),
        compute_metrics(steering_wheel_deg=create_sine(0.5, 2)),
    )
    assert large["large_reversals_per_min"] == pytest.approx(12, abs=0.41)
    assert (small["large_reversals_per_min"], small["small_reversals_per_min"]) == pytest.approx(
        (0, 60), abs=0.3
    )
    half = compute_metrics(steering_wheel_deg=np.where(TIME_S < 150, create_sine(4, 10), np.nan))
    assert half["large_reversals_per_min"] == pytest.approx(12, abs=0.41)


def test_sdlp_of_sine_is_amplitude_over_root_two_with_or_without_lane_changes():
    weave_m = create_sine(0.3, 10)
    changing_m = to_lane_offset_m(weave_m + 3.5 * (create_ramp(50, 55) - create_ramp(200, 205)))
    for offset_m in (weave_m, changing_m):
        assert compute_metrics(lateral_offset_m=offset_m)["sdlp_m"] == pytest.approx(
            0.3 / np.sqrt(2), rel=0.02
        )


def test_lane_change_during_dropout_is_excluded():
    position_m = 3.5 * create_ramp(100, 106)
    dropout = np.where((TIME_S > 102) & (TIME_S < 110), np.nan, 0)
    sensed = {
        "lateral_offset_m": to_lane_offset_m(position_m) + dropout,
        "lane": np.rint(position_m / 3.5) + dropout,
    }
    assert compute_metrics(**sensed)["sdlp_m"] == 0


def test_drift_over_line_counts_unless_signalled():
    position_m = 2.2 * (create_ramp(100, 104) - create_ramp(104, 108))
    expected_m = position_m.reshape(5, -1).std(axis=1, ddof=1).mean()
    assert compute_metrics(lateral_offset_m=to_lane_offset_m(position_m))["sdlp_m"] == pytest.approx(
        expected_m
    )
    signalled = compute_metrics(
        lateral_offset_m=to_lane_offset_m(position_m), turn_signal=1.0 * (abs(TIME_S - 101) < 2)
    )
    assert signalled["sdlp_m"] == 0


def test_time_to_line_crossing_of_constant_drift():
    # 0.1 m/s to the right until the tyre is 0.85 - 0.5 m from the line, then slowly back.
    offset_m = np.interp(TIME_S, [100, 105, 200], [0, -0.5, 0])
    assert compute_metrics(lateral_offset_m=offset_m)["min_tlc_s"] == pytest.approx(3.5, rel=0.03)
    assert compute_metrics(lateral_offset_m=2 * offset_m)["min_tlc_s"] == 0


def test_headway_and_time_to_collision_exclude_ticks_without_leader():
    row = compute_metrics(
        speed_mps=np.full(len(TIME_S), 25.0),
        gap_front_m=np.where(TIME_S < 100, 50, np.inf),
        rel_speed_front_mps=np.where(TIME_S < 50, -4.0, 10.0),
    )
    assert (row["median_headway_s"], row["min_ttc_s"]) == (2, 12.5)


def test_unmeasured_eyes_are_not_counted_as_closed():
    openness = np.where(TIME_S % 10 < 1, 0.0, 1.0)
    row = compute_metrics(eye_openness=np.where(TIME_S < 100, openness, np.nan))
    assert (row["eyes_closed"], row["long_closures_per_min"]) == pytest.approx((0.1, 6))


def test_metric_without_its_signals_is_null():
    assert [
        name for name in METRIC_NAMES if compute_metrics(speed_mps=create_sine(1, 9))[name] is not None
    ] == [
        "mean_speed_mps",
        "sd_speed_mps",
    ]
    assert compute_interval_metrics(pl.LazyFrame({"time_s": []}), CONTEXT).is_empty()


def test_pooling_weights_intervals_by_duration():
    signals = pl.LazyFrame({"speed_mps": np.where(TIME_S < 200, 30.0, 15.0)})
    intervals = compute_interval_metrics(signals, CONTEXT, interval_s=200)
    assert intervals.select("start_s", "duration_s", "mean_speed_mps").rows() == [
        (0, 200, 30),
        (200, 100, 15),
    ]
    assert pool_interval_metrics(intervals).select("mean_speed_mps", "sdlp_m").row(0) == (25, None)


@pytest.mark.parametrize(("follower", "published_s"), [(1, 2.36), (2, 2.82), (3, 2.98), (4, 1.57)])
def test_median_headway_of_real_drivers_matches_published_value(public_data, follower, published_s):
    log = pl.scan_csv(public_data / "logs" / f"openacc-follower-{follower}.csv")
    median_s = compute_interval_metrics(log, CONTEXT, interval_s=3600)["median_headway_s"].item()
    assert median_s == pytest.approx(published_s, abs=0.05)


def test_segment_boundaries_do_not_affect_metrics():
    time_s = np.arange(3 * 3600 * 30) / 30
    signals = pl.LazyFrame({"steering_wheel_deg": 4 * np.sin(2 * np.pi * time_s / 10)})
    intervals = compute_interval_metrics(signals, CONTEXT)
    assert intervals["start_s"].to_list() == list(range(0, 3 * 3600, 300))
    assert intervals["large_reversals_per_min"][1:-1].to_list() == pytest.approx([12] * 34)


def test_sdlp_is_the_mean_over_minutes_for_any_whole_number_of_minutes_per_interval():
    # The mean position differs between minutes, which an SD over a whole interval would count.
    offset_m = create_sine(0.3, 10) * (1 + TIME_S // 60) / 3 + 0.1 * (TIME_S // 60)
    signals = pl.LazyFrame({"lateral_offset_m": np.where(TIME_S // 60 == 1, np.nan, offset_m)})
    for interval_s in (60, 120, 300):
        intervals = compute_interval_metrics(signals, CONTEXT, interval_s)
        assert intervals["sdlp_minutes"].sum() == 4
        expected_m = np.mean([0.1, 0.3, 0.4, 0.5]) / np.sqrt(2)
        assert pool_interval_metrics(intervals)["sdlp_m"].item() == pytest.approx(expected_m, rel=1e-3)


def test_sdlp_of_intervals_under_a_minute_uses_the_partial_window():
    intervals = compute_interval_metrics(
        pl.LazyFrame({"lateral_offset_m": create_sine(0.3, 10)}), CONTEXT, 20
    )
    assert pool_interval_metrics(intervals)["sdlp_m"].item() == pytest.approx(0.3 / np.sqrt(2), rel=1e-3)


def test_time_to_collision_on_an_empty_road_is_the_cap():
    assert compute_metrics(gap_front_m=np.full(len(TIME_S), np.inf))["min_ttc_s"] == 15
