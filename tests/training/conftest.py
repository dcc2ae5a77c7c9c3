import numpy as np
import onnxruntime
import polars as pl
import pytest

from simbridge.training.onnx_tracer import trace_function


@pytest.fixture
def run_in_onnx():
    """run_in_onnx(function, *arrays) traces `function` and returns what stock onnxruntime computes."""

    def run_function(function, *arrays):
        inputs = {
            f"input_{index}": np.array(array, np.float32, ndmin=2) for index, array in enumerate(arrays)
        }
        widths = {name: array.shape[1] for name, array in inputs.items()}
        model = trace_function(lambda *values: {"result": function(*values)}, **widths)
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]

    return run_function


@pytest.fixture
def write_log():
    """write_log(path, seed) writes a 10 Hz log: five alert minutes, then five with twice the weaving."""

    def write_file(path, seed, label_column="label"):
        rng, time_s = np.random.default_rng(seed), np.arange(6000) / 10
        is_drowsy = time_s >= 300
        weaving = np.sin(time_s * rng.uniform(0.5, 0.7)) + rng.normal(0, 0.1, 6000)
        columns = {
            "time_s": time_s,
            "lateral_offset_m": np.where(is_drowsy, 0.5, 0.22) * weaving,
            "speed_mps": 30.0,
        }
        if label_column:
            columns[label_column] = np.where(is_drowsy, *{"label": (1, 0), "kss": (9, 3)}[label_column])
        path.parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(columns).write_csv(path)
        return path

    return write_file


@pytest.fixture
def log_directory(tmp_path, write_log):
    """A directory with one labelled log for each of four drivers."""
    for driver in range(4):
        write_log(tmp_path / "logs" / f"driver-{driver}" / "drive.csv", driver)
    return tmp_path / "logs"
