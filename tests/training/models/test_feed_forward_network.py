import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from simbridge.training.models.feed_forward_network import fit_feed_forward


@pytest.fixture(scope="module")
def circle_problem():
    """A network fitted to a circular class boundary in badly scaled units, with test inputs and labels."""
    points = np.random.default_rng(1).normal(size=(900, 2))
    inputs, labels = points * [0.01, 50] + [3, 1], np.hypot(*points.T) > 1.2
    targets = labels[:600, None].astype(float)
    network = fit_feed_forward(inputs[:600], targets, np.ones(600), np.arange(600) > 500, seed=0)
    return network, inputs[600:], labels[600:]


def test_network_learns_a_nonlinear_boundary(circle_problem):
    network, inputs, labels = circle_problem
    assert np.mean((network(inputs)[:, 0] > 0.5) == labels) > 0.92


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_graph_matches_scikit_learn(circle_problem, run_in_onnx):
    network, inputs, labels = circle_problem
    reference = MLPClassifier((10,), activation="logistic", max_iter=1).fit(inputs, labels)
    reference.coefs_ = [network.hidden_weights, network.output_weights]
    reference.intercepts_ = [network.hidden_bias, network.output_bias]
    expected = reference.predict_proba(inputs)[:, 1]
    assert run_in_onnx(network, inputs)[:, 0] == pytest.approx(expected, abs=1e-3)
