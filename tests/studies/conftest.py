import pytest

from simbridge.cockpit import frame_loop
from simbridge.cockpit.drive_display import DriveDisplay
from tests.cockpit.scripted_drivers import DriveProbe
from tests.cockpit.virtual_devices import install_dummy_hardware


@pytest.fixture
def study_text():
    return """
questions = ["slept_h", "awake_h", "napped", "anxiety"]
ratings = { every_s = 2, answer_s = 1 }
practice = { duration_s = 1 }
baseline = { duration_s = 3 }

[[condition]]
name = "live"
duration_s = 3

[[condition]]
name = "sham"
duration_s = 3
warnings = "muted"
sham = [{ at_s = 0.5, alert = "microsleep" }]
"""


@pytest.fixture
def results_directory(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def probe(monkeypatch, tmp_path):
    """A `DriveProbe` for drives on dummy hardware, with no countdown and no rendering."""
    install_dummy_hardware(monkeypatch, tmp_path / "config")
    monkeypatch.setattr(frame_loop, "_COUNTDOWN_S", 0.0)
    monkeypatch.setattr(DriveDisplay, "draw_frame", lambda *_, **__: None)
    return DriveProbe(monkeypatch)


@pytest.fixture
def run_study(cli, tmp_path, probe, study_text, results_directory):
    """Run `simbridge study run` on `text`, and return the exit status, stdout and stderr."""

    def run_study(*options, text=study_text):
        (tmp_path / "pilot.toml").write_text(text)
        fixed_options = ("--out", results_directory, "--no-report", "--no-operator", "--size", "640x360")
        return cli("study", "run", tmp_path / "pilot.toml", *fixed_options, *options)

    return run_study
