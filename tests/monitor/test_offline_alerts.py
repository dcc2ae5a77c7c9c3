import numpy as np

from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.offline_alerts import simulate_drowsiness_alert
from simbridge.monitor.streaming import Monitor
from tests.monitor.signal_fixtures import advance_monitor


def test_offline_policy_matches_streaming_monitor():
    p_drowsy = np.repeat([np.nan, 0.9, 0.3, 0.7, 0.45, 0.9, np.nan, 0.6, 0.35], 9)
    timeline = simulate_drowsiness_alert(p_drowsy[:, None], step_s=4)
    monitor, onset_counts, is_active = Monitor(ModelSet()), [], []
    for estimate in p_drowsy:
        onset_counts.append(len(advance_monitor(monitor, 4, estimate)))
        is_active.append("drowsiness" in monitor.active)
    assert sum(onset_counts) == 2
    assert timeline.onset_counts[:, 0].tolist() == onset_counts
    assert timeline.is_active[:, 0].tolist() == is_active
