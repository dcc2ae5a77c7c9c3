import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.monitor.indicators import create_feature
from tests.monitor.signal_fixtures import create_times_s, run_monitor


@given(window_s=st.integers(1, 90), lag_s=st.integers(0, 20), seed=st.integers(0, 99))
def test_mean_and_sd_match_numpy_for_any_window_and_lag(window_s, lag_s, seed):
    time_s = create_times_s(120)
    pitch_deg = np.random.default_rng(seed).normal(5, 3, len(time_s)).astype(np.float32)
    features = [
        create_feature(f"head_pitch_deg.{statistic}", window_s=window_s, lag_s=lag_s)
        for statistic in ("mean", "sd")
    ]
    row = run_monitor(time_s, head_pitch_deg=pitch_deg, options={"indicators": features}).estimates.row(-1)
    window = pitch_deg[30 * (120 - lag_s - window_s) : 30 * (120 - lag_s)].astype(float)
    assert row[1:] == pytest.approx((window.mean(), window.std(ddof=1)), rel=1e-5)


def test_constant_signal_has_zero_sd():
    options = {"indicators": [create_feature("speed_mps.sd")]}
    sds_mps = [
        run_monitor(create_times_s(40), speed_mps=speed_mps, options=options).estimates.row(-1)[1]
        for speed_mps in np.linspace(20.1, 40.3, 12)
    ]
    assert max(sds_mps) < 1e-4
