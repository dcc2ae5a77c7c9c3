import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from simbridge.core.events import Event, EventKind, create_events_frame, drain_events
from simbridge.monitor.context import Context
from simbridge.monitor.monitor_step import create_monitor_states
from simbridge.monitor.policy.driver_alerts import update_drowsiness_alert
from simbridge.recording.metrics.monitor_summary import MonitorSummary
from simbridge.recording.metrics.signal_arrays import Segment
from simbridge.scenario.monitor_config import AlertConfig, MonitorConfig

ALERT_CONFIG = AlertConfig(settle_s=0, confirm_s=0.5)


def compute_warned_share(p_drowsy, events, alert_config):
    signals = pl.DataFrame({"time_s": np.arange(30 * len(p_drowsy)) / 30})
    summary = MonitorSummary(create_events_frame(events), alert_config)
    summary.add_segment(Segment(0, signals, slice(0, len(signals))))
    estimates = pl.DataFrame({"time_s": np.arange(len(p_drowsy)), "p_drowsy": p_drowsy})
    return summary.compute_metrics(estimates)["warned_share"]


@given(st.lists(st.sampled_from([np.nan, 0.1, 0.5, 0.62, 0.7, 0.9]), min_size=1, max_size=25))
@example([0.9, 0.1, 0.1])  # An urgent alert takes two ticks to end.
@example([0.9, 0.5, 0.1])
def test_reconstructed_warning_equals_the_alert_policy(p_drowsy):
    state = create_monitor_states(MonitorConfig(alerts=ALERT_CONFIG), Context(), 1)[0]
    levels = []
    for tick in range(30 * len(p_drowsy)):
        state.alerts.tick = tick
        update_drowsiness_alert(state.drowsiness, state.alerts, p_drowsy[tick // 30])
        levels.append(state.alerts.by_kind[EventKind.DROWSINESS].level)
    warned_share = compute_warned_share(p_drowsy, drain_events(state.alerts.events), ALERT_CONFIG)
    assert warned_share == pytest.approx(np.mean(np.array(levels[::30]) > 0))


def test_duration_of_a_remote_monitors_warning_is_unknown():
    assert compute_warned_share([0.9, 0.9], [Event(0.5, "drowsiness")], None) is None
    assert compute_warned_share([0.9, 0.9], [], None) == 0
