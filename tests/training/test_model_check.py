import numpy as np
import pytest

from simbridge.core.errors import InputError
from simbridge.core.resources import MODELS
from simbridge.monitor.indicators import create_feature
from simbridge.monitor.onnx_model import parse_model
from simbridge.training import tensor_ops
from simbridge.training.model_check import check_model
from simbridge.training.onnx_export import FittedModel, export_model


def create_model(step_function, state_size=0):
    content = export_model(FittedModel(step_function, [create_feature("perclos")], state_size), "a test")
    return parse_model(content, "custom", "custom")


def to_probabilities(p_drowsy):
    return tensor_ops.concatenate_columns(1 - p_drowsy, p_drowsy)


@pytest.mark.parametrize("name", MODELS.list_names())
def test_shipped_model_passes_and_is_batch_exact(cli, name):
    status, stdout, _ = cli("model", "check", name)
    assert status == 0
    assert "does not depend on its index in the batch" in stdout


def test_constant_output_is_rejected():
    with pytest.raises(InputError, match="same estimate"):
        check_model(create_model(lambda x: {"probabilities": to_probabilities(0 * x)}))


def test_nan_in_next_state_is_rejected():
    model = create_model(lambda x, state: {"probabilities": to_probabilities(x), "next_state": state + x}, 1)
    with pytest.raises(InputError, match="next_state"):
        check_model(model)


def test_false_batch_exact_declaration_is_rejected():
    def compute_step(x):
        batch_mean = x.mean() if isinstance(x, np.ndarray) else x.graph.add_node("ReduceMean", x)
        return {"probabilities": to_probabilities((x + batch_mean) / 2)}

    with pytest.raises(InputError, match="index in the batch"):
        check_model(create_model(compute_step))


@pytest.mark.parametrize(
    ("assignment", "expected_message"),
    [("weavng=1", "did you mean 'weaving'"), ("weaving=a", "not a number"), ("x", "key=value")],
)
def test_invalid_evidence_is_reported(cli, assignment, expected_message):
    status, _, stderr = cli("model", "try", "adaptive", "--set", assignment)
    assert status == 2
    assert expected_message in stderr
