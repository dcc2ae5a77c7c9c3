import simbridge
from simbridge.cockpit import spectator
from tests.cockpit.scripted_drivers import SimulatedClock, install_script, type_keys
from tests.helpers import assert_same_tables


def test_watched_run_equals_headless_run(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(spectator, "FrameClock", SimulatedClock)
    install_script(monkeypatch, type_keys("up", "space", "space", "up", "up", "up", "up"))
    options = ("--watch", "--duration", 20, "--no-report", "--out", tmp_path / "run")
    assert cli("run", "two-lane-groups", *options)[0] == 0
    assert_same_tables(simbridge.load(tmp_path / "run"), simbridge.run("two-lane-groups", duration=20))
