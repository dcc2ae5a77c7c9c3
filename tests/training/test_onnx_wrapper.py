import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from simbridge.core.errors import InputError
from simbridge.monitor.onnx_model import load_model
from simbridge.training import tensor_ops
from simbridge.training.model_check import run_sequence
from simbridge.training.onnx_tracer import trace_function
from simbridge.training.onnx_wrapper import wrap_classifier

X = np.random.default_rng(0).random((80, 2), np.float32) * np.float32([0.2, 0.6])
Y = (5 * X[:, 0] + X[:, 1] > 0.8).astype(int)
FEATURE_OPTIONS = ("--feature", "perclos", "--feature", "std_lp:window_s=60")


@pytest.fixture
def wrap_graph(cli, tmp_path):
    """wrap_graph(graph, *options) runs `model wrap`, and returns the model or else the error message."""

    def run_command(graph, *options):
        input_path, output_path = tmp_path / "plain.onnx", tmp_path / "wrapped.onnx"
        input_path.write_bytes(graph.SerializeToString())
        status, _, stderr = cli("model", "wrap", input_path, "--out", output_path, *options)
        assert output_path.exists() == (status == 0)
        assert status in (0, 2)
        return load_model(output_path) if status == 0 else stderr

    return run_command


def predict_estimates(model, rows):
    return run_sequence(model, np.array([rows]))["probabilities"][0] @ model.contract.class_values


@pytest.mark.parametrize(
    ("classifier", "example_input", "export_options"),
    [
        (LogisticRegression(), X, None),
        (make_pipeline(StandardScaler(), LogisticRegression()), X.astype(float), {"zipmap": False}),
        (RandomForestClassifier(5, random_state=0), X, None),
    ],
)
def test_wrapped_classifier_matches_scikit_learn(wrap_graph, classifier, example_input, export_options):
    model = wrap_graph(to_onnx(classifier.fit(X, Y), example_input, options=export_options), *FEATURE_OPTIONS)
    assert predict_estimates(model, X) == pytest.approx(classifier.predict_proba(X)[:, 1], abs=1e-5)
    assert [feature.window_s for feature in model.contract.features] == [30, 60]
    assert np.isnan(predict_estimates(model, [[np.nan, 0.3]])).all()


def test_single_column_output_is_the_drowsy_probability(wrap_graph):
    graph = trace_function(lambda x: {"p": tensor_ops.sigmoid(tensor_ops.sum_rows(x, 2))}, x=2)
    model = wrap_graph(graph, *FEATURE_OPTIONS)
    assert predict_estimates(model, [[0.5, 0.5]]) == pytest.approx(1 / (1 + np.exp(-1)))


def test_string_labels_are_ordered_by_the_classes_option(wrap_graph):
    classifier = LogisticRegression().fit(X, np.array(["normal", "drowsy"])[Y])
    assert "--classes" in wrap_graph(to_onnx(classifier, X), *FEATURE_OPTIONS)
    model = wrap_graph(to_onnx(classifier, X), *FEATURE_OPTIONS, "--classes", "normal,drowsy")
    assert predict_estimates(model, X) == pytest.approx(classifier.predict_proba(X)[:, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--feature", "perclos"), "--feature names 1"),
        (("--feature", "perclos", "--feature", "sdt_lp"), "did you mean 'std_lp'"),
        (("--feature", "perclos", "--feature", "std_lp:windw_s=60"), "window_s"),
        (("--feature", "perclos", "--feature", "std_lp:low=1"), "no parameter 'low'"),
        ((*FEATURE_OPTIONS, "--classes", "a,b,c"), "2 classes, but 3"),
        ((*FEATURE_OPTIONS, "--role", "sleep"), "role"),
    ],
)
def test_invalid_options_are_reported(wrap_graph, options, expected_message):
    assert expected_message in wrap_graph(to_onnx(LogisticRegression().fit(X, Y), X), *options)


@pytest.mark.parametrize(
    "graph",
    [
        to_onnx(LinearSVC().fit(X, Y), X),
        to_onnx(LinearRegression().fit(X, Y), X),
        trace_function(lambda x: {"p": tensor_ops.sigmoid(tensor_ops.sum_rows(x / x, 2))}, x=2),
    ],
    ids=["margins", "regression", "NaN at zero"],
)
def test_non_probability_output_is_rejected(wrap_graph, graph):
    assert "not finite probabilities" in wrap_graph(graph, *FEATURE_OPTIONS)


@pytest.mark.parametrize("content", [b"", b"\x80\x04\x95 a pickle"])
def test_non_onnx_file_is_rejected(cli, tmp_path, content):
    input_path = tmp_path / "plain.onnx"
    input_path.write_bytes(content)
    status, _, stderr = cli("model", "wrap", input_path, "--out", tmp_path / "wrapped.onnx", *FEATURE_OPTIONS)
    assert status == 2
    assert "not an ONNX file" in stderr


def test_python_error_names_the_parameter_and_not_the_option(tmp_path):
    path = tmp_path / "plain.onnx"
    path.write_bytes(to_onnx(LogisticRegression().fit(X, Y), X).SerializeToString())
    with pytest.raises(InputError, match="but features names 1"):
        wrap_classifier(path, [{"indicator": "perclos"}])
