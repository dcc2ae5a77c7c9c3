import numpy as np
import onnx
import pytest

from simbridge.core.errors import InputError
from simbridge.monitor.onnx_model import load_model, parse_model
from tests.monitor.model_fixtures import LOGISTIC_GRAPH, STATEFUL_GRAPH, save_model


@pytest.mark.parametrize(
    ("graph", "overrides", "message"),
    [
        (LOGISTIC_GRAPH, {"role": None}, "names no role"),
        (LOGISTIC_GRAPH, {"period_s": "0"}, "period_s"),
        (LOGISTIC_GRAPH, {"format": "2"}, "needs a newer simbridge"),
        (LOGISTIC_GRAPH, {"classes": "alert, drowsy"}, "'classes' is not JSON"),
        (
            LOGISTIC_GRAPH,
            {"classes": '["a", "b", "c"]'},
            r"'probabilities' must be float32 of shape \(batch, 3\)",
        ),
        (LOGISTIC_GRAPH, {"features": '[{"indicator": "perclose"}]'}, "did you mean 'perclos'"),
        (LOGISTIC_GRAPH, {"features": '[{"indicator": "kss"}]'}, "unknown indicator 'kss'"),
        (LOGISTIC_GRAPH, {"features": '[{"indicator": "std_lp", "unit": "cm"}]'}, "must be m, got cm"),
        (
            LOGISTIC_GRAPH,
            {"features": '[{"indicator": "std_lp", "parameters": {"low": 1}}]'},
            "no parameter 'low'",
        ),
        (LOGISTIC_GRAPH, {"features": '[{"indicator": "awake_h"}]'}, "no feature measures"),
        (LOGISTIC_GRAPH.replace("batch", "1"), {}, "'features' must be float32 of shape"),
        (LOGISTIC_GRAPH.replace("features", "x"), {}, "unknown input 'x'"),
        (STATEFUL_GRAPH.replace("next_state", "memory"), {}, "no 'next_state'"),
    ],
)
def test_contract_violation_error_names_file_and_cause(tmp_path, graph, overrides, message):
    with pytest.raises(InputError, match=f"custom.onnx.*{message}"):
        load_model(save_model(tmp_path, graph, **overrides))


def test_external_weights_are_read_beside_the_model_and_hashed(tmp_path, monkeypatch):
    original = load_model("ffnn")
    for name, scale in (("original", 1), ("negated", -1)):
        model = onnx.load_from_string(original.content)
        for tensor in model.graph.initializer:
            if (weights := onnx.numpy_helper.to_array(tensor)).nbytes >= 256:
                tensor.CopyFrom(onnx.numpy_helper.from_array(scale * weights, tensor.name))
        (tmp_path / name).mkdir()
        path = tmp_path / name / "model.onnx"
        onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=256)
    monkeypatch.chdir(tmp_path / "negated")
    models = [original, load_model(tmp_path / "original" / "model.onnx"), load_model(path)]
    inputs = {"features": np.ones((1, len(original.contract.features)), np.float32)}
    outputs = [model.session.run(["probabilities"], inputs)[0].tolist() for model in models]
    assert outputs[0] == outputs[1] != outputs[2]
    assert models[1].sha256 != models[2].sha256

    with pytest.raises(InputError, match="cannot load"):
        parse_model(path.read_bytes(), "stored", "stored")
    (tmp_path / "original" / "weights.bin").unlink()
    with pytest.raises(InputError, match=r"weights\.bin"):
        load_model(tmp_path / "original" / "model.onnx")
