"""Minimal ONNX models, built without simbridge's exporter."""

import json

import onnx
import onnx.parser

LOGISTIC_GRAPH = """
model (float[batch, 1] features) => (float[batch, 2] probabilities) <float[1, 2] weights = {0, 20}> {
    logits = MatMul(features, weights)
    probabilities = Softmax(logits)
}"""
STATEFUL_GRAPH = """
model (float[batch, 1] features, float[batch, 1] state)
=> (float[batch, 2] probabilities, float[batch, 1] next_state)
<float[1, 2] weights = {0, 0.1}> {
    next_state = Add(state, features)
    logits = MatMul(next_state, weights)
    probabilities = Softmax(logits)
}"""


def save_model(directory, graph=LOGISTIC_GRAPH, **overrides):
    """Write `graph` to custom.onnx. `overrides` replace metadata entries, and None removes one."""
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + graph)
    metadata = {
        "role": "drowsiness",
        "classes": '["alert", "drowsy"]',
        "period_s": "2",
        "features": json.dumps([{"indicator": "eyes_closed", "window_s": 4}]),
        "trained_on": "nothing",
    } | overrides
    onnx.helper.set_model_props(model, {key: value for key, value in metadata.items() if value is not None})
    onnx.save(model, directory / "custom.onnx")
    return directory / "custom.onnx"
