import json
from typing import NamedTuple

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from simbridge.monitor.onnx_model import ModelContract


class SuiteInvocation(NamedTuple):
    exit_status: int
    output: str  # stdout followed by stderr.
    manifest: dict | None  # The content of suite.json, if it was written.


@pytest.fixture(scope="session")
def write_model():
    """Write a drowsiness model with a constant output, which stops summing to 1 above `invalid_above_mps`."""

    def write_constant_model(path, p_drowsy, invalid_above_mps=1e9):
        constants = {"constant": [[1 - p_drowsy, p_drowsy]], "limit": invalid_above_mps}
        graph = helper.make_graph(
            [
                helper.make_node("Greater", ["features", "limit"], ["is_above_limit"]),
                helper.make_node("Cast", ["is_above_limit"], ["offset"], to=TensorProto.FLOAT),
                helper.make_node("Add", ["offset", "constant"], ["probabilities"]),
            ],
            "constant",
            [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", 1])],
            [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", 2])],
            [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        contract = ModelContract(
            role="drowsiness",
            classes=("alert", "drowsy"),
            period_s=5,
            features=[{"indicator": "speed_mps.mean", "window_s": 5}],
            trained_on="nothing",
        )
        helper.set_model_props(model, contract.to_metadata())
        path.write_bytes(model.SerializeToString())
        return path

    return write_constant_model


@pytest.fixture
def run_suite(cli, tmp_path, monkeypatch):
    """Run `simbridge test` on the given suite text, with `tmp_path` as the working directory."""
    monkeypatch.chdir(tmp_path)

    def run_suite_text(text, *options, output_directory="out", write_report=False):
        (tmp_path / "suites").mkdir(exist_ok=True)
        (tmp_path / "suites" / "custom.toml").write_text(text)
        arguments = ["test", "suites/custom.toml", "--out", output_directory, *options]
        if "--workers" not in options and "--scheduler" not in options:
            arguments += ["--workers", 1]
        if not write_report:
            arguments.append("--no-report")
        exit_status, stdout, stderr = cli(*arguments)
        manifest_path = tmp_path / output_directory / "suite.json"
        manifest = json.loads(manifest_path.read_text()) if manifest_path.exists() else None
        return SuiteInvocation(exit_status, stdout + stderr, manifest)

    return run_suite_text
