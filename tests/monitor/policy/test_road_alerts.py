"""Timelines of the forward collision and lane departure warnings, with each protocol's limit."""

import numpy as np
import pytest

from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.streaming import Monitor
from simbridge.scenario.monitor_config import AlertConfig, MonitorConfig
from tests.monitor.signal_fixtures import (
    advance_monitor,
    create_cosine_ramp,
    create_times_s,
    get_event_times_s,
    is_within,
    run_monitor,
    to_lane_offset_m,
)


def measure_warning_ttc_s(settings=None, closing_speed_mps=10, **estimates):
    """Return the time to collision at the warning, on an approach that would collide at 8 s."""
    events = advance_monitor(
        Monitor(ModelSet(), settings=settings),
        7,
        speed_mps=30,
        rel_speed_front_mps=-closing_speed_mps,
        gap_front_m=lambda time_s: closing_speed_mps * (8 - time_s),
        **estimates,
    )
    return next(8 - event.time_s for event in events if event.kind == "forward_collision")


def test_collision_warning_timing_adapts_to_propensity_and_impairment():
    conservative_s, common_s, radical_s = (
        measure_warning_ttc_s(propensity=propensity, p_drowsy=0.1) for propensity in (0, 2, 4)
    )
    assert conservative_s > common_s + 0.3 > radical_s + 0.6
    assert radical_s > 2.4 + 0.1
    assert measure_warning_ttc_s(propensity=4, p_drowsy=0.7) > radical_s + 0.2 + 0.15
    assert measure_warning_ttc_s() == pytest.approx(common_s)


def test_fixed_collision_timing_ignores_estimates():
    settings = MonitorConfig(alerts=AlertConfig(adapt_collision_timing=False))
    impaired_conservative_s = measure_warning_ttc_s(settings, propensity=0, p_drowsy=0.9)
    assert impaired_conservative_s == measure_warning_ttc_s(settings, propensity=4)


def test_cut_in_is_not_detected_as_lead_braking():
    time_s = create_times_s(10)
    has_cut_in = time_s >= 5
    gap_m = np.where(has_cut_in, 25 - 2 * (time_s - 5), 90 + 3 * time_s)
    rel_speed_mps = np.where(has_cut_in, -2, 3)
    tables = run_monitor(time_s, speed_mps=30, gap_front_m=gap_m, rel_speed_front_mps=rel_speed_mps)
    assert tables.events.is_empty()


@pytest.mark.parametrize("drift_mps", [0.1, 0.3, 0.5, -0.1, -0.5])
def test_lane_departure_is_raised_shortly_before_line_crossing(drift_mps):
    time_s = create_times_s(5 + 1.5 / abs(drift_mps))
    offset_m = drift_mps * np.maximum(time_s - 5, 0)
    tables = run_monitor(time_s, speed_mps=20, lane_width_m=3.75, lateral_offset_m=offset_m, turn_signal=0)
    (alert,) = tables.events.filter(kind="lane_departure").rows(named=True)
    line_distance_m = (3.75 - 1.8) / 2 - abs(drift_mps) * (alert["time_s"] - 5)
    assert 0 < line_distance_m < 0.25  # The protocols allow -0.3 to 0.75 m.
    assert alert["detail"] == ("left" if drift_mps > 0 else "right")
    assert get_event_times_s(tables, "lane_keeping")[0] > alert["time_s"]


def run_stop_behind_leader(gap_m, ego_delay_s, ego_decel_mps2):
    """Both drive at 14 m/s. From 5 s on, the leader stops at 2 m/s²."""
    time_s = create_times_s(20)
    lead_mps = np.maximum(14 - 2 * np.maximum(time_s - 5, 0), 0)
    ego_mps = np.maximum(14 - ego_decel_mps2 * np.maximum(time_s - 5 - ego_delay_s, 0), 0)
    gaps_m = gap_m + np.cumsum(lead_mps - ego_mps) / 30
    tables = run_monitor(
        time_s, speed_mps=ego_mps, gap_front_m=np.maximum(gaps_m, 0), rel_speed_front_mps=lead_mps - ego_mps
    )
    return tables, time_s[gaps_m <= 0]


def test_ordinary_stop_behind_a_stopping_leader_raises_nothing():
    tables, collision_times_s = run_stop_behind_leader(gap_m=45, ego_delay_s=1.5, ego_decel_mps2=1.4)
    assert len(collision_times_s) == 0
    assert tables.events.is_empty()


@pytest.mark.parametrize("gap_m", [20, 60])
def test_warning_time_is_correct_whether_or_not_the_leader_stops_first(gap_m):
    tables, collision_times_s = run_stop_behind_leader(gap_m, ego_delay_s=99, ego_decel_mps2=0)
    warning = tables.events.filter(kind="forward_collision").row(0, named=True)
    assert collision_times_s[0] - warning["time_s"] == pytest.approx(2.95, abs=0.1)
    assert warning["value"] == pytest.approx(2.95, abs=0.1)


def test_driver_who_brakes_too_lightly_is_warned():
    tables, collision_times_s = run_stop_behind_leader(gap_m=20, ego_delay_s=1, ego_decel_mps2=0.8)
    assert collision_times_s[0] - get_event_times_s(tables, "forward_collision")[0] > 2.4


def run_noisy_range_sensor(time_s, gap_m, seed):
    """Add white noise of 2.5 % of `gap_m`, and omit the relative speed."""
    noise = 0.025 * np.random.default_rng(seed).standard_normal(len(time_s))
    return run_monitor(time_s, speed_mps=20, gap_front_m=gap_m * (1 + noise))


@pytest.mark.parametrize("rate_hz", [3, 8, 30])
def test_range_noise_and_target_switches_raise_nothing(rate_hz):
    time_s = create_times_s(600, rate_hz)
    gap_m = np.where(time_s % 20 > 19, 14, 22) + np.where(time_s % 70 > 50, 6, 0)
    assert run_noisy_range_sensor(time_s, gap_m, seed=rate_hz).events.is_empty()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_dropout", [False, True])
def test_stopped_car_is_warned_of_and_braked_for_on_a_noisy_range_sensor(seed, has_dropout):
    time_s = create_times_s(5, 5)
    gap_m = np.where(has_dropout & is_within(time_s, 2, 2.6), np.inf, 100 - 20 * time_s)
    tables = run_noisy_range_sensor(time_s, gap_m, seed)
    assert 5 - get_event_times_s(tables, "forward_collision")[0] > 2.1
    assert 5 - get_event_times_s(tables, "emergency_braking")[0] > 1.4


@pytest.mark.parametrize(("closing_speed_mps", "is_warned"), [(8, False), (20, True)])
def test_only_a_fast_approach_is_extrapolated_through_a_dropout(closing_speed_mps, is_warned):
    time_s = create_times_s(10, 5)
    lost_ttc_s = 3.4 if closing_speed_mps == 8 else 4.8  # Shortly before each is due.
    gap_m = np.where(10 - time_s < lost_ttc_s, np.inf, closing_speed_mps * (10 - time_s))
    tables = run_noisy_range_sensor(time_s, gap_m, seed=0)
    assert tables.events["kind"].to_list() == (["forward_collision"] if is_warned else [])


@pytest.mark.parametrize(("p_drowsy", "is_warned"), [(0.1, False), (0.55, True)])
def test_impaired_drivers_drift_is_extrapolated_through_a_short_loss_of_the_markings(p_drowsy, is_warned):
    def get_offset_m(time_s):
        return 0.4 * time_s if time_s < 1.5 else None

    events = advance_monitor(Monitor(ModelSet()), 4, p_drowsy, speed_mps=25, lateral_offset_m=get_offset_m)
    assert [event.kind for event in events] == (["lane_departure"] if is_warned else [])


def test_exact_gap_without_relative_speed_meets_the_braking_lead_timing():
    time_s = create_times_s(12, 10)
    gap_m = 30 + 0.01 * np.sin(time_s) - 0.5 * 2.94 * np.maximum(time_s - 5, 0) ** 2
    tables = run_monitor(time_s[gap_m > 0], speed_mps=20.1, gap_front_m=gap_m[gap_m > 0])
    assert 5 + np.sqrt(60 / 2.94) - get_event_times_s(tables, "forward_collision")[0] > 2.4


@pytest.mark.parametrize("jump_m", [0.7, -1.4])
def test_jump_of_the_lane_sensor_raises_nothing(jump_m):
    time_s = create_times_s(120, 10)
    offset_m = 0.3 * np.sin(time_s / 2) + 0.03 * np.random.default_rng(0).standard_normal(len(time_s))
    offset_m += np.where(time_s % 11 > 10, jump_m, 0)
    assert run_monitor(time_s, speed_mps=25, lateral_offset_m=offset_m).events.is_empty()


def test_lane_noise_delays_the_warning_only_for_an_unimpaired_driver():
    noise_m = 0.04 * np.random.default_rng(0).standard_normal(600)

    def measure_line_distance_m(p_drowsy):
        def get_offset_m(time_s):
            return 0.2 * max(time_s - 10, 0) + noise_m[int(10 * time_s)]

        events = advance_monitor(
            Monitor(ModelSet()), 18, p_drowsy, speed_mps=25, lateral_offset_m=get_offset_m
        )
        return next(0.9 - 0.2 * (event.time_s - 10) for event in events if event.kind == "lane_departure")

    assert -0.3 < measure_line_distance_m(0.1) < measure_line_distance_m(0.55) - 0.05 < 0.3


@pytest.mark.parametrize("has_turn_signal", [True, False])
@pytest.mark.parametrize("is_lane_change", [True, False])
def test_without_turn_signal_no_lane_keeping_is_requested_and_lane_change_is_marked(
    has_turn_signal, is_lane_change
):
    time_s = create_times_s(30, 10)
    position_m = 3.6 * create_cosine_ramp(time_s, 5, 6)
    if not is_lane_change:
        position_m = 0.6 * (position_m - 3.6 * create_cosine_ramp(time_s, 11, 3))
    signals = {"turn_signal": 0} if has_turn_signal else {}
    tables = run_monitor(time_s, speed_mps=25, lateral_offset_m=to_lane_offset_m(position_m, 3.6), **signals)

    (warning_s,) = get_event_times_s(tables, "lane_departure")
    assert bool(get_event_times_s(tables, "lane_keeping")) == has_turn_signal
    marks = tables.events.filter(kind="unsignalled_lane_change")
    assert marks["detail"].to_list() == (["left"] if is_lane_change and not has_turn_signal else [])
    assert (marks["time_s"] - marks["value"]).to_list() == pytest.approx([warning_s] * len(marks))
