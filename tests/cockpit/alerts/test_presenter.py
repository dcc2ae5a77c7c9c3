from simbridge.cockpit.alerts.presenter import AlertPresenter


def test_priority_repetition_and_hold_time_of_monitor_and_injected_alerts():
    played_icons, source_by_tick = [], {}
    presenter = AlertPresenter(lambda style: played_icons.append(style.icon_name))
    for tick in range(300):
        if tick == 30:
            presenter.inject_alert("drowsiness", 1, "sham_alert", 1.0, 0.0)
        if tick == 60:
            presenter.add_monitor_alert("microsleep", 1, 2.0, 0.0)
        if tick == 220:
            presenter.add_monitor_alert("sleep", 1, tick / 30, 0.0)
        foreground_kind = "microsleep" if 60 <= tick < 90 else "sleep" if tick == 220 else None
        presenter.update_current_alert(tick / 30, foreground_kind)
        source_by_tick[tick] = presenter.current and presenter.current.source
    expected = {
        29: None,
        30: "sham_alert",
        60: "microsleep",
        95: "sham_alert",
        210: None,
        260: "sleep",
        270: None,
    }
    assert {tick: source_by_tick[tick] for tick in expected} == expected
    assert played_icons == ["cup", "eye", "eye", "cup", "bell"]
