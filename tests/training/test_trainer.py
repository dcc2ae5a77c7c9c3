import json

import pytest

import simbridge
from simbridge.monitor.onnx_model import load_model
from simbridge.training.datasets.recorded import find_recordings
from simbridge.training.model_check import check_model
from simbridge.training.trainer import TRAINABLE_MODELS, train_models


@pytest.mark.parametrize("model_name", ["ffnn", "adaptive", "evidence"])
def test_model_trained_on_logs_classifies_a_new_driver(cli, tmp_path, log_directory, write_log, model_name):
    assert cli("train", model_name, "--data", log_directory, "--out", tmp_path)[0] == 0
    model_path = tmp_path / f"{model_name}.onnx"
    p_drowsy = simbridge.replay(write_log(tmp_path / "new.csv", 9), model=model_path).estimates["p_drowsy"]
    assert p_drowsy[60:300].max() < 0.5 < p_drowsy[500:].min()
    assert "4 recorded drives by 4 drivers" in model_path.with_suffix(".md").read_text()


def test_training_is_deterministic_and_does_not_overwrite(cli, tmp_path, log_directory):
    statuses = [cli("train", "ffnn", "--data", log_directory, "--out", tmp_path / name)[0] for name in "aba"]
    assert statuses == [0, 0, 2]
    assert (tmp_path / "a" / "ffnn.onnx").read_bytes() == (tmp_path / "b" / "ffnn.onnx").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("fnn",), "did you mean 'ffnn'"),
        (("ffnn", "--data", "nowhere"), "nowhere: not found"),
        (("ffnn", "--data", ".", "--drivers", 20), "--drivers would have no effect"),
    ],
)
def test_invalid_arguments_are_reported(cli, arguments, expected_message):
    status, _, stderr = cli("train", *arguments)
    assert status == 2
    assert expected_message in stderr


@pytest.mark.parametrize(
    ("model_name", "expected_message"), [("propensity-dbn", "true_propensity"), ("fatigue-dbn", "face")]
)
def test_logs_without_the_required_columns_are_rejected(
    cli, tmp_path, log_directory, model_name, expected_message
):
    status, _, stderr = cli("train", model_name, "--data", log_directory, "--out", tmp_path)
    assert status == 2
    assert expected_message in stderr


def test_untrainable_models_are_skipped_with_a_warning(log_directory, caplog):
    names = ["propensity-dbn", "adaptive", "fatigue-dbn"]
    trained_models = train_models(names, find_recordings([log_directory]), "logs")
    assert [trained.model.name for trained in trained_models] == ["adaptive"]
    assert "Skipped propensity-dbn: the training drives need true_propensity" in caplog.text


@pytest.mark.long
def test_all_models_train_identically_for_any_worker_count(cli, tmp_path):
    for worker_count in ("1", "2"):
        arguments = "--drivers", 40, "--workers", worker_count, "--out", tmp_path / worker_count
        assert cli("train", "all", *arguments)[0] == 0
    paths = [tmp_path / "1" / f"{name}.onnx" for name in TRAINABLE_MODELS]
    for path in paths:
        assert path.read_bytes() == (tmp_path / "2" / path.name).read_bytes()
        assert check_model(load_model(path))
    scores = json.loads(cli("evaluate", *paths, "--drivers", 40, "--sensors", "clean", "--json")[1])["clean"]
    assert min(scores[name]["auc"]["value"] for name in TRAINABLE_MODELS if name != "propensity-dbn") > 0.8
    assert scores["propensity-dbn"]["accuracy"]["low"] > 0.2  # Above random guessing.
