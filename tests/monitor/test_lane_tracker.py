import numpy as np
import pytest

from tests.monitor.signal_fixtures import (
    create_cosine_ramp,
    create_times_s,
    get_event_times_s,
    is_within,
    run_monitor,
    to_lane_offset_m,
)

LATERAL_MARGIN_M = (3.75 - 1.8) / 2


@pytest.mark.parametrize("rate_hz", [10, 30])
@pytest.mark.parametrize("turn_signal_mode", ["on", "off", "missing"])
def test_lane_change_is_excluded_from_lane_keeping_indicators(turn_signal_mode, rate_hz):
    time_s = create_times_s(180, rate_hz)
    weaving_m = 0.2 * np.sin(time_s)
    lane_position = create_cosine_ramp(time_s, 60, 5) - create_cosine_ramp(time_s, 110, 6)
    turn_signal = 1.0 * is_within(time_s, 59, 63) - is_within(time_s, 109, 114)
    signals = {"on": {"turn_signal": turn_signal}, "off": {"turn_signal": 0}, "missing": {}}[turn_signal_mode]
    tables = run_monitor(
        time_s, lateral_offset_m=to_lane_offset_m(weaving_m + 3.75 * lane_position), **signals
    )
    assert tables.estimates["std_lp"].max() < 1.15 * weaving_m.std()
    assert tables.estimates["lanex"].max() == 0
    assert bool(get_event_times_s(tables, "lane_departure")) == (turn_signal_mode != "on")


@pytest.mark.parametrize("max_offset_m", [1.4, 2.3])
def test_drift_over_line_is_measured_from_reference_lane(max_offset_m):
    time_s = create_times_s(100)
    position_m = max_offset_m * (create_cosine_ramp(time_s, 60, 4) - create_cosine_ramp(time_s, 65, 2))
    tables = run_monitor(
        time_s, lateral_offset_m=to_lane_offset_m(position_m), lane_width_m=3.75, turn_signal=0
    )
    window_m = position_m[is_within(time_s, 50, 80)]
    row = tables.estimates.row(89, named=True)
    assert row["std_lp"] == pytest.approx(window_m.std(ddof=1), rel=1e-4)
    assert row["lanex"] == pytest.approx(np.mean(window_m > LATERAL_MARGIN_M))
