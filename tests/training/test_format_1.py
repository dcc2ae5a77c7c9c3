"""Models that simbridge 0.1.0 wrote must give the same estimates in every later release.

`format-1/` holds that release's output, including `expected.json`. Never regenerate or edit it.
"""

import json
import shutil
from pathlib import Path

import pytest

import simbridge
from simbridge.core.errors import InputError
from simbridge.monitor.onnx_model import load_model
from simbridge.training.datasets.recorded import find_recordings
from simbridge.training.datasets.simulated import create_training_drives
from simbridge.training.evaluation.evaluator import evaluate_models
from tests.frozen_formats import assert_contains

FORMAT_1 = Path(__file__).parent / "format-1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("file_name", EXPECTED)
def test_model_loads_with_the_released_contract(cli, file_name):
    model, expected = load_model(FORMAT_1 / file_name), EXPECTED[file_name]
    assert_contains(model.contract.model_dump(mode="json"), expected["contract"])
    assert (model.state_size, list(model.extra_outputs)) == (
        expected["state_size"],
        expected["extra_outputs"],
    )
    assert cli("model", "check", FORMAT_1 / file_name)[0] == 0


@pytest.mark.parametrize("file_name", EXPECTED)
def test_model_gives_the_released_estimates(file_name):
    run = simbridge.replay(FORMAT_1 / "drive.parquet", model=FORMAT_1 / file_name)
    estimates = run.estimates.gather_every(10, 9)
    for column, expected in EXPECTED[file_name]["estimates"].items():
        assert estimates[column].to_list() == pytest.approx(expected, abs=1e-5), column


def test_stored_hash_still_identifies_the_training_log(tmp_path):
    sources = find_recordings([Path(shutil.copy(FORMAT_1 / "drive.parquet", tmp_path / "renamed.parquet"))])
    with pytest.raises(InputError, match="trained on all of these drivers"):
        evaluate_models([load_model(FORMAT_1 / "trained-on-log.onnx")], sources)


def test_stored_seeds_still_identify_the_virtual_training_drivers():
    model = load_model(FORMAT_1 / "trained-on-virtual-drivers.onnx")
    with pytest.raises(InputError, match="trained on all of these drivers"):
        evaluate_models([model], create_training_drives(12, seed=0))
