from dataclasses import replace

import numpy as np
import pyagrum
import pytest

from simbridge.training.models.propensity_network import (
    GROUP_COUNT,
    TYPE_COUNT,
    UNKNOWN_GROUP,
    PropensityNetwork,
)

FEATURE_COUNT = 4


def generate_network(rng, weights):
    return PropensityNetwork(
        breakpoints=np.sort(rng.uniform(-2, 5, (FEATURE_COUNT, 3))),
        parent_factors=np.array([0, 1, 1, 0]),
        is_used=rng.random((GROUP_COUNT, FEATURE_COUNT)) < 0.8,
        feature_cpts=rng.dirichlet(np.ones(3), (GROUP_COUNT, FEATURE_COUNT, TYPE_COUNT)),
        factor_cpts=rng.dirichlet(np.ones(TYPE_COUNT), (2, TYPE_COUNT)),
        transition_matrix=rng.dirichlet(np.ones(TYPE_COUNT), TYPE_COUNT),
        weights=weights,
    )


def infer_with_pyagrum(network, values, groups):
    """Return the last slice's posterior in the unrolled network. Weights are likelihood exponents."""
    bayes_net, evidence = pyagrum.BayesNet(), {}

    def add_node(name, parent, cpt):
        bayes_net.add(pyagrum.LabelizedVariable(name, "", cpt.shape[-1]))
        if parent:
            bayes_net.addArc(parent, name)
        bayes_net.cpt(name).fillWith(cpt.ravel().tolist())

    for t, group in enumerate(groups):
        if t:
            add_node(f"type{t}", f"type{t - 1}", network.transition_matrix)
        else:
            add_node("type0", None, np.full(TYPE_COUNT, 1 / TYPE_COUNT))
        for factor in range(2):
            add_node(f"factor{factor}_{t}", f"type{t}", network.factor_cpts[factor])
        for index in np.flatnonzero(network.is_used[group] & ~np.isnan(values[t])):
            cpt, parent = network.feature_cpts[group, index], f"factor{network.parent_factors[index]}_{t}"
            memberships = [np.interp(values[t, index], network.breakpoints[index], row) for row in np.eye(3)]
            if network.weights[index] == 1:
                add_node(f"feature{index}_{t}", parent, cpt)
                evidence[f"feature{index}_{t}"] = memberships
            else:
                evidence[parent] = list(
                    evidence.get(parent, 1) * (cpt @ memberships) ** network.weights[index]
                )
    return pyagrum.getPosterior(bayes_net, evs=evidence, target=f"type{len(groups) - 1}").toarray()


@pytest.mark.parametrize("weights", [np.ones(FEATURE_COUNT), np.array([0.2, 1, 0.5, 1])])
@pytest.mark.parametrize("seed", range(3))
def test_filter_matches_pyagrum(run_in_onnx, seed, weights):
    rng, shape = np.random.default_rng(seed), (4, FEATURE_COUNT)
    network = generate_network(rng, weights)
    values = np.where(rng.random(shape) < 0.2, np.nan, rng.uniform(-3, 6, shape))
    groups = [2, UNKNOWN_GROUP, 7, 0]

    def compute_step(values, group, belief):
        log_likelihoods = network.compute_feature_log_likelihoods(values, group)
        return network.update_belief(belief, network.compute_likelihood(log_likelihoods))

    belief = np.zeros(TYPE_COUNT)
    for t, group in enumerate(groups):
        belief = run_in_onnx(compute_step, values[t], [np.nan if group == UNKNOWN_GROUP else group], belief)[
            0
        ]
        assert belief == pytest.approx(infer_with_pyagrum(network, values, groups[: t + 1]), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_belief_stays_a_distribution_when_transitions_have_zero_probability(run_in_onnx, seed):
    """A small training set has no transitions between most pairs of types."""
    rng = np.random.default_rng(seed)
    network = replace(generate_network(rng, np.ones(FEATURE_COUNT)), transition_matrix=np.eye(TYPE_COUNT))
    beliefs = np.zeros((50, TYPE_COUNT))
    for true_type in [0] * 20 + [4] * 20:
        likelihoods = rng.uniform(0.1, 0.3, beliefs.shape) + np.eye(TYPE_COUNT)[true_type]
        beliefs = run_in_onnx(network.update_belief, beliefs, likelihoods)
        assert beliefs.min() >= 0 and beliefs.max() <= 1
    assert (beliefs[:, 4] > 0.99).all()
