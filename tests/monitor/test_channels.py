import numpy as np
import pytest

from simbridge.monitor.context import Context
from tests.monitor.signal_fixtures import (
    create_cosine_ramp,
    create_times_s,
    get_event_times_s,
    is_within,
    run_monitor,
    to_lane_offset_m,
)


def test_lane_change_with_time_gap_under_1_s_is_risky():
    time_s = create_times_s(300)
    first, second, third = (create_cosine_ramp(time_s, start_s, 5) for start_s in (50, 150, 250))
    tables = run_monitor(
        time_s,
        lateral_offset_m=to_lane_offset_m(3.75 * (first - second + third)),
        speed_mps=30,
        gap_front_m=np.inf,
        gap_rear_m=np.where(is_within(time_s, 140, 160), 15, 80),
    )
    row = tables.estimates.row(-1, named=True)
    assert (row["risky_change_rate"], row["conservative_change_rate"]) == pytest.approx((1 / 5, 2 / 5))


def test_keyboard_steering_masks_lane_keeping_indicators():
    time_s = create_times_s(60)
    options = {"context": Context(keyboard=True)}
    tables = run_monitor(
        time_s, lateral_offset_m=np.sin(time_s), steering_wheel_deg=np.sin(time_s), options=options
    )
    assert tables.estimates.select("std_lp", "std_sw", "rswm").null_count().row(0) == (60, 60, 60)
    assert get_event_times_s(tables, "lane_departure")
