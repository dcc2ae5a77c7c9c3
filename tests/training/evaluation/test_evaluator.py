import json

import pytest


def test_training_drivers_are_excluded(cli, tmp_path, log_directory, write_log):
    cli("train", "ffnn", "--data", log_directory, "--out", tmp_path)
    status, _, stderr = cli("evaluate", tmp_path / "ffnn.onnx", "--data", log_directory)
    assert status == 2
    assert "--folds" in stderr
    write_log(log_directory / "new" / "drive.csv", 9)
    status, stdout, stderr = cli("evaluate", tmp_path / "ffnn.onnx", "--data", log_directory, "--json")
    assert "Skipped 4 drives" in stderr
    assert json.loads(stdout)["recorded"]["ffnn"]["auc"] == {"value": 1, "low": None, "high": None}


def test_renamed_training_drive_is_recognized_by_its_hash(cli, tmp_path, log_directory):
    status, _, stderr = cli("train", "adaptive", "--data", log_directory, "--out", tmp_path)
    assert status == 0 and "4 drives by 4 drivers: driver-0, " in stderr
    for index in range(4):
        (log_directory / f"driver-{index}").rename(log_directory / f"P{index}")
    status, _, stderr = cli("evaluate", tmp_path / "adaptive.onnx", "--data", log_directory)
    assert status == 2 and "trained on all of these drivers" in stderr


def test_cross_validation_scores_held_out_drivers(cli, log_directory):
    status, stdout, _ = cli("evaluate", "ffnn", "--data", log_directory, "--folds", 2, "--json")
    assert status == 0
    assert json.loads(stdout)["recorded"]["ffnn"]["f"]["low"] > 0.9


def test_report_includes_the_threshold_rules_and_vehicle_groups(cli):
    status, stdout, _ = cli("evaluate", "adaptive", "propensity-dbn", "--drivers", 6)
    assert status == 0
    for text in ("sensors: clean", "sensors: faults", "PERCLOS over 15 %", "30 min timer", "left-boxed"):
        assert text in stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("--folds", 3), "--folds would have no effect"),
        (("--sensors", "fault"), "did you mean 'faults'"),
        (("ffnn", "--rested"), "--rested would have no effect"),
    ],
)
def test_invalid_arguments_are_reported(cli, arguments, expected_message):
    status, _, stderr = cli("evaluate", *arguments)
    assert status == 2
    assert expected_message in stderr
