import pytest

from tests.cockpit.scripted_drivers import SimulatedClock


def run_frames(duration_s, get_frame_work_s=lambda _: 0.005, tick_work_s=0.0):
    """Return the clock, the tick count, the overruns, and each frame's displayed time minus the clock's."""
    clock, tick_count, overruns_s, time_errors_s = SimulatedClock(), 0, [], []
    while clock.now_s < duration_s:
        for _ in clock.iter_due_ticks():
            tick_count += 1
            clock.now_s += tick_work_s
        if clock.overrun_s > 0:
            overruns_s.append(clock.overrun_s)
        time_errors_s.append((tick_count - 1 + clock.interpolation_fraction) / 30 - clock.now_s)
        clock.now_s += get_frame_work_s(len(time_errors_s))
        clock.record_work_time()
        clock.wait_for_next_frame()
    return clock, tick_count, overruns_s, time_errors_s


def test_runs_30_ticks_and_60_frames_per_second_without_lag():
    clock, tick_count, overruns_s, time_errors_s = run_frames(60)
    assert (tick_count, overruns_s) == (pytest.approx(1800, abs=1), [])
    assert clock.compute_statistics()["frames_per_s"] == pytest.approx(60, abs=0.1)
    assert clock.compute_statistics()["work_99_ms"] == pytest.approx(5, abs=0.11)
    assert max(map(abs, time_errors_s)) < 1e-6


def test_short_stall_is_recorded_and_caught_up():
    clock, tick_count, overruns_s, _ = run_frames(10, lambda frame: 0.08 if frame == 100 else 0.005)
    assert overruns_s == [pytest.approx(0.08 - 1 / 60)]
    assert (tick_count, clock.slipped_s) == (pytest.approx(300, abs=1), 0)


def test_long_stall_drops_backlog():
    clock, tick_count, overruns_s, _ = run_frames(10, lambda frame: 2.0 if frame == 100 else 0.005)
    assert overruns_s == [pytest.approx(2 - 1 / 60)]
    assert clock.slipped_s == pytest.approx(1.9, abs=0.04)
    assert tick_count / 30 + clock.slipped_s == pytest.approx(10, abs=0.04)


def test_backend_slower_than_real_time_is_reported_as_slip():
    clock, tick_count, overruns_s, _ = run_frames(10, lambda _: 0.0, tick_work_s=0.04)
    assert tick_count == pytest.approx(250, abs=2)
    assert sum(overruns_s) == pytest.approx(clock.slipped_s) == pytest.approx(10 - 250 / 30, abs=0.15)
