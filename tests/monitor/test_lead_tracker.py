import numpy as np
import pytest

from tests.monitor.signal_fixtures import create_times_s, run_monitor


@pytest.mark.parametrize("delay_s", [0.8, 2.0])
def test_reaction_time_is_delay_from_lead_braking_to_ego_braking(delay_s):
    time_s = create_times_s(40)
    lead_mps, ego_mps = (25 - 2 * np.clip(time_s - start_s, 0, 4) for start_s in (20, 20 + delay_s))
    gap_m = 50 + np.cumsum(lead_mps - ego_mps) / 30
    tables = run_monitor(time_s, speed_mps=ego_mps, gap_front_m=gap_m, rel_speed_front_mps=lead_mps - ego_mps)
    assert tables.estimates["reaction_time"][-1] == pytest.approx(delay_s, abs=0.1)


def test_relative_motion_indicators_do_not_measure_range_noise():
    time_s = create_times_s(60, 5)
    gap_m = 60 - 0.5 * time_s + 0.7 * np.random.default_rng(0).standard_normal(len(time_s))
    row = run_monitor(time_s, speed_mps=25, gap_front_m=gap_m).estimates.row(-1, named=True)
    assert row["rel_speed"] == pytest.approx(-0.5, abs=0.15)
    assert row["std_rel_accel"] < 0.6  # Differencing the gap twice gives 2.3.
