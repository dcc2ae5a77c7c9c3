"""`train`, `evaluate` and `score` find the logs that `replay` reads."""

import gzip

import pytest

import simbridge
from simbridge.training.datasets.recorded import find_recordings
from tests.log_import.log_fixtures import format_log

LOG_NAMES = {"ann": "night.dat", "bob": "night.log", "cy": "night.csv.gz"}


@pytest.fixture
def recordings(tmp_path):
    """Three drivers' logs, each with a joined file and files that are not logs, and their map."""
    for index, (driver, name) in enumerate(LOG_NAMES.items()):
        (directory := tmp_path / "logs" / driver).mkdir(parents=True)
        content = format_log(speed_mps=[20 + index] * 3100, kss=[8] * 3100).encode()
        (directory / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        (directory / "night_eyes.csv").write_text(format_log(lid=[1] * 3100))
        (directory / "README.txt").write_text("Recorded in May.")
    (tmp_path / "logs" / "ann" / "console.out").write_text("Started.")
    (tmp_path / "map.toml").write_text('[[join]]\npath = "{stem}_eyes.csv"\nsignals.eye_openness = "lid"')
    return tmp_path / "logs", tmp_path / "map.toml"


def test_training_finds_logs_and_not_joined_files(recordings, caplog):
    root, map_path = recordings
    assert {drive.driver: drive.path.name for drive in find_recordings([root], map_path)} == LOG_NAMES
    assert "Skipped" in caplog.text and "console.out" in caplog.text
    assert len(find_recordings(sorted(root.glob("ann/night*")), map_path)) == 1


def test_score_replays_logs(recordings):
    root, map_path = recordings
    ratings = simbridge.score(root, map=map_path).ratings
    assert ratings.select("participant", "run", "kss").unique().sort("run").rows() == [
        (str(root / driver), str(root / driver / name), 8) for driver, name in LOG_NAMES.items()
    ]
