"""A study file and its results as release 0.1.0 wrote them. Never regenerate them.

Participant P02 has done the baseline and the sham condition with a wheel. The live condition remains.
"""

import json
import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import simbridge
from simbridge.studies.study_config import load_study

FORMAT_1_DIRECTORY = Path(__file__).parent / "format-1"
STUDY_PATH = FORMAT_1_DIRECTORY / "pilot.toml"
PARTICIPANT_DIRECTORY = FORMAT_1_DIRECTORY / "results" / "P02"


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_study_file_loads_every_key():
    loaded = load_study(STUDY_PATH).model_dump(mode="json", exclude_unset=True)
    assert loaded == tomllib.loads(STUDY_PATH.read_text())


@pytest.mark.parametrize("name", ["01-baseline", "02-sham"])
def test_run_loads_all_metadata_and_tables(name):
    directory = PARTICIPANT_DIRECTORY / name
    run = simbridge.load(directory)
    assert run.info == json.loads((directory / "run.json").read_text())
    for table in ("signals", "estimates", "events"):
        assert_frame_equal(
            getattr(run, table), pl.read_parquet(directory / f"{table}.parquet"), check_exact=True
        )
    assert run.signals.height == 60
    assert run.events.filter(kind="kss_rating")["time_s", "value"].rows() == [(1, 3)]


def test_participant_resumes_with_remaining_drive(run_study, results_directory):
    directory = shutil.copytree(PARTICIPANT_DIRECTORY, results_directory / "P02")
    status, _, stderr = run_study("--autostart", text=STUDY_PATH.read_text())
    assert status == 0 and "has changed" not in stderr
    assert sorted(path.name for path in directory.iterdir()) == ["01-baseline", "02-sham", "03-live"]
    assert read_files(PARTICIPANT_DIRECTORY).items() < read_files(directory).items()

    old_info, new_info = (simbridge.load(directory / name).info for name in ("02-sham", "03-live"))
    assert new_info["study"] == old_info["study"] | {"drive": "live", "position": 3}
    assert new_info.keys() >= old_info.keys()
    for key in ("controls", "view", "timing"):
        assert new_info[key].keys() == old_info[key].keys()
    # The stored baseline was read, and is too short to use.
    baseline_check = new_info["preflight"][-1]
    assert baseline_check.keys() == old_info["preflight"][-1].keys()
    assert baseline_check["subject"] == "Baseline" and "too short" in baseline_check["words"]
    assert "P02" in run_study("--autostart", text=STUDY_PATH.read_text())[2]
    assert len(list(directory.iterdir())) == 3


def test_stored_run_gets_report(cli, tmp_path):
    directory = shutil.copytree(PARTICIPANT_DIRECTORY / "02-sham", tmp_path / "run")
    assert cli("report", directory)[0] == 0
    assert "P02" in (directory / "report.html").read_text()
