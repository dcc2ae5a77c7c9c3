import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.monitor.signal_fixtures import create_times_s, run_monitor


@given(st.lists(st.sampled_from([0.004, 0.02, 0.033, 0.1, 0.7, 3.0]), min_size=1, max_size=60))
def test_tick_holds_last_sample_until_it_expires(intervals_s):
    time_s = np.concatenate([[0], np.cumsum(intervals_s)]) + 1e-5 * np.arange(len(intervals_s) + 1)
    signals = run_monitor(time_s, steering_wheel_deg=np.arange(len(time_s))).signals
    for tick_time_s, value in signals.select("time_s", "steering_wheel_deg").rows():
        last_index = np.flatnonzero(time_s <= tick_time_s + 0.001)[-1]
        assert value == (last_index if tick_time_s - time_s[last_index] <= 1.25 else None)
    assert signals["time_s"][-1] > time_s[-1] - 1 / 30


def test_out_of_range_value_becomes_missing():
    assert run_monitor(create_times_s(1), speed_mps=1e9).signals["speed_mps"].is_null().all()
