import json

import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.core.errors import InputError
from simbridge.core.events import Event, create_events_frame
from simbridge.training.datasets.feature_extraction import extract_dataset
from simbridge.training.datasets.recorded import find_recordings

SHORT_LOG = "time_s,speed_mps,kss\n0,30,3\n0.1,30,3\n0.2,30,3\n"


def test_each_top_level_directory_is_one_driver(tmp_path, write_log):
    for name in ("ann/monday/a.csv", "ann/tuesday/a.CSV", "bob/a.csv"):
        write_log(tmp_path / name, 0)
    write_log(tmp_path / "ann/Baseline.csv", 0, None)
    drives = find_recordings([tmp_path, tmp_path / "bob"])
    expected = [("ann", True), ("ann", True), ("bob", False)]
    assert [(drive.driver, bool(drive.baseline_path)) for drive in drives] == expected


@pytest.mark.parametrize("label_column", ["label", "kss"])
def test_label_and_kss_columns_give_the_same_labels(tmp_path, write_log, label_column):
    dataset = extract_dataset(find_recordings([write_log(tmp_path / "a.csv", 0, label_column)]), ())
    np.testing.assert_array_equal(dataset.drowsy_labels[:, 0], np.arange(1, 120) > 60)


def test_unlabelled_log_is_rejected(tmp_path, write_log):
    with pytest.raises(InputError, match=r"a\.csv: no labels"):
        find_recordings([write_log(tmp_path / "a.csv", 0, None)])


def test_short_log_is_rejected(tmp_path):
    (tmp_path / "a.csv").write_text(SHORT_LOG)
    with pytest.raises(InputError, match=r"a\.csv: shorter than 60 s"):
        find_recordings([tmp_path])


def test_runs_with_the_same_seed_share_a_driver(tmp_path):
    for name, seed in (("a", 4), ("b", 4), ("c", 5)):
        simbridge.run("monotone-highway", seed=seed, duration=60, out=tmp_path / name, report=False)
    assert [drive.driver for drive in find_recordings([tmp_path])] == ["seed 4", "seed 4", "seed 5"]


def test_study_rating_labels_the_preceding_five_minutes(tmp_path):
    for role in ("practice", "baseline", "condition"):
        directory = tmp_path / role
        run = simbridge.run("monotone-highway", duration=450, out=directory, report=False)
        run.signals.with_columns(kss=pl.lit(None, pl.Float32)).write_parquet(directory / "signals.parquet")
        rating = Event(400.0, "kss_rating", value=8 if role == "condition" else 3)
        create_events_frame([rating]).write_parquet(directory / "events.parquet")
        study_metadata = {"driver": "human", "study": {"participant": "P1", "role": role}}
        (directory / "run.json").write_text(json.dumps(run.info | study_metadata))
    [drive] = find_recordings([tmp_path])
    assert (drive.driver, drive.baseline_path.name) == ("P1", "baseline")
    labelled_times_s = 5 * (1 + np.flatnonzero(extract_dataset([drive], ()).kss == 8))
    assert (labelled_times_s[0], labelled_times_s[-1]) == (105, 400)


def test_short_drive_and_drowsy_baseline_are_skipped(tmp_path, write_log, caplog):
    for name in ("a.csv", "baseline.csv"):
        write_log(tmp_path / "ann" / name, 0)
    (tmp_path / "ann" / "b.csv").write_text(SHORT_LOG)
    [drive] = find_recordings([tmp_path])
    assert (drive.path.name, drive.baseline_path) == ("a.csv", None)
    assert "b.csv: shorter than 60 s" in caplog.text and "not rested" in caplog.text


def test_fully_traced_suite_directory_is_accepted(cli, tmp_path):
    suite_path, output_directory = tmp_path / "suite.toml", tmp_path / "results"
    suite_path.write_text('[[case]]\nscenario = "rested-day"\nseeds = 2\nduration_s = 60')
    assert cli("test", suite_path, "--traces", "all", "--no-report", "--out", output_directory)[0] == 0
    assert [drive.driver for drive in find_recordings([output_directory])] == ["seed 0", "seed 1"]
