import numpy as np
import pytest

from simbridge.training.models.takagi_sugeno_network import (
    TakagiSugenoNetwork,
    find_cluster_centres,
    fit_takagi_sugeno,
)

CLUSTER_CENTRES = np.array([[0.1, 0.1], [0.5, 0.9], [0.9, 0.2]])


def generate_clusters(seed, point_count=300):
    labels = np.arange(point_count) % 3
    return CLUSTER_CENTRES[labels] + np.random.default_rng(seed).normal(0, 0.06, (point_count, 2)), labels


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    return TakagiSugenoNetwork(rng.random((4, 3)), rng.uniform(0.3, 1, (4, 3)), rng.random((3, 3)))


def compute_reference_output(network, x, input_indices):
    """Evaluate the paper's five layers directly, on the inputs in `input_indices`."""
    memberships = [np.exp(-(((x[i] - network.centres[i]) / network.widths[i]) ** 2)) for i in input_indices]
    firing_strengths = np.prod(memberships, axis=0)
    outputs = firing_strengths / firing_strengths.sum() @ network.consequents
    return outputs / outputs.sum()


def test_graph_matches_the_five_layer_formula(network, run_in_onnx):
    x = [0.2, 0.9, 0.4, 0.6]
    assert run_in_onnx(network, x)[0] == pytest.approx(
        compute_reference_output(network, x, range(4)), abs=1e-5
    )


def test_rules_ignore_a_missing_input(network, run_in_onnx):
    x = [0.2, np.nan, 0.4, 0.6]
    assert run_in_onnx(network, x)[0] == pytest.approx(
        compute_reference_output(network, x, [0, 2, 3]), abs=1e-5
    )


def test_outputs_do_not_underflow_far_from_the_centres(network, run_in_onnx):
    assert run_in_onnx(network, [700, -700, 700, 700]).sum() == pytest.approx(1)


def test_subtractive_clustering_finds_each_cluster():
    centres = find_cluster_centres(generate_clusters(0)[0])
    assert centres[np.argsort(centres[:, 0])] == pytest.approx(CLUSTER_CENTRES, abs=0.05)


def test_fitted_outputs_approach_the_class_targets():
    (inputs, labels), (test_inputs, test_labels) = generate_clusters(1), generate_clusters(2)
    outputs = fit_takagi_sugeno(inputs * 40, labels, 3, seed=0)(test_inputs * 40)
    assert np.abs(outputs - np.where(np.eye(3)[test_labels], 0.8, 0.1)).mean() < 0.03
