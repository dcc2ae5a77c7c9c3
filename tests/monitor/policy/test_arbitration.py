from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.streaming import Monitor
from simbridge.scenario.monitor_config import AlertConfig, MonitorConfig
from tests.monitor.signal_fixtures import advance_monitor, create_times_s, run_monitor


def test_highest_priority_alert_is_foreground_and_notice_is_deferred():
    monitor = Monitor(ModelSet())
    advance_monitor(monitor, 38, 0.7, speed_mps=25, eye_openness=1)
    events = advance_monitor(monitor, 2.5, 0.7, speed_mps=25, eye_openness=0)
    assert [(event.kind, event.outranked) for event in events] == [
        ("microsleep", False),
        ("drowsiness", True),
    ]
    advance_monitor(monitor, 0.1, 0.7, speed_mps=25, eye_openness=0, gap_front_m=20, rel_speed_front_mps=-8)
    assert monitor.foreground == "forward_collision"
    advance_monitor(monitor, 3, 0.7, speed_mps=25, eye_openness=1, gap_front_m=20, rel_speed_front_mps=0)
    assert monitor.foreground == "drowsiness"
    advance_monitor(monitor, 4, 0.7, speed_mps=25, eye_openness=1, gap_front_m=20, rel_speed_front_mps=0)
    assert (monitor.foreground, monitor.active) == (None, {"drowsiness": 1})


def test_disabled_alert_disables_its_intervention():
    time_s = create_times_s(20)
    disabled = MonitorConfig(
        alerts=AlertConfig(eye_closure=False, forward_collision=False, lane_departure=False)
    )
    hazards = {"eye_openness": time_s < 1, "lateral_offset_m": time_s / 12, "gap_front_m": 200 - 10 * time_s}
    signals = {"speed_mps": 25, "rel_speed_front_mps": -10, "turn_signal": 0, **hazards}
    raised_kinds = set(run_monitor(time_s, **signals).events["kind"])
    assert {"safe_stop", "lane_keeping", "emergency_braking"} < raised_kinds
    assert run_monitor(time_s, options={"settings": disabled}, **signals).events.is_empty()
