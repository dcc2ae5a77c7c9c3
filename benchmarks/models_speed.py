"""Inference time of each shipped model: python benchmarks/models_speed.py"""

import timeit

import numpy as np
import onnx

from simbridge.core.resources import MODELS
from simbridge.monitor.onnx_model import load_model
from simbridge.training.model_card import format_markdown_table


def measure_call_us(model, row_count):
    """Time one call on `row_count` rows, with buffers that are bound once, as in the monitor."""
    binding, buffers = model.session.io_binding(), []
    for bind_buffer, tensors in (
        (binding.bind_input, model.session.get_inputs()),
        (binding.bind_output, model.session.get_outputs()),
    ):
        for tensor in tensors:
            buffers.append(array := np.full((row_count, tensor.shape[1]), 0.2, np.float32))
            bind_buffer(tensor.name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
    call_count = 2000 // row_count + 20
    durations_s = timeit.repeat(
        lambda: model.session.run_with_iobinding(binding), number=call_count, repeat=9
    )
    return min(durations_s) / call_count * 1e6


def main():
    rows = []
    for model in map(load_model, MODELS.list_names()):
        node_count = len(onnx.load_from_string(model.content).graph.node)
        rows.append((model.name, node_count, *(f"{measure_call_us(model, count):.0f}" for count in (1, 256))))
    print(format_markdown_table(("Model", "Nodes", "One row, µs", "256 rows, µs"), rows))


if __name__ == "__main__":
    main()
