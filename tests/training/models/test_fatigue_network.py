import itertools

import numpy as np
import pyagrum
import pytest

from simbridge.training import tensor_ops
from simbridge.training.models.fatigue_network import (
    CONTEXT_NODES,
    CUE_COUNT,
    CUE_PARENTS,
    EXPRESSION_NODES,
    PRIOR_NETWORK,
    ROOT_NODES,
    STATE_COUNT,
    compute_fatigue_probability,
)

NETWORK = PRIOR_NETWORK


def build_unrolled_network(slice_count):
    """Build the paper's Figure 2 in pyAgrum, node by node."""
    bayes_net = pyagrum.BayesNet()

    def add_node(name, parents, get_probability):
        bayes_net.add(pyagrum.LabelizedVariable(name, "", 2))
        for parent in parents:
            bayes_net.addArc(parent, name)
        for values in itertools.product([0, 1], repeat=len(parents)):
            p_true = float(get_probability(values))
            bayes_net.cpt(name)[dict(zip(parents, values, strict=True))] = [1 - p_true, p_true]

    def create_noisy_or(strengths, leak):
        return lambda values: 1 - (1 - leak) * np.prod((1 - np.array(strengths)) ** values)

    for t in range(slice_count):
        for name, node in CONTEXT_NODES.items():
            causes = {
                f"{key}{t}": cause.strength for key, cause in CONTEXT_NODES.items() if cause.child == name
            }
            add_node(f"{name}{t}", list(causes), create_noisy_or(list(causes.values()), node.leak))
        if t:
            add_node(f"fatigue{t}", [f"context{t}", f"fatigue{t - 1}"], NETWORK.next_fatigue_cpt.item)
            for name, cpt in zip(EXPRESSION_NODES, NETWORK.next_expression_cpt, strict=True):
                add_node(f"{name}{t}", [f"fatigue{t}", f"{name}{t - 1}"], cpt.item)
        else:
            add_node("fatigue0", ["context0"], NETWORK.fatigue_cpt.item)
            for name, cpt in zip(EXPRESSION_NODES, NETWORK.expression_cpt, strict=True):
                add_node(f"{name}0", ["fatigue0"], cpt.item)
        for (name, parent), cpt in zip(CUE_PARENTS.items(), NETWORK.cue_cpt, strict=True):
            add_node(f"{name}{t}", [f"{parent}{t}"], cpt.item)
    return bayes_net


def infer_with_pyagrum(roots, cues, node_name):
    """Return P(`node_name`), with `roots` as hard evidence and `cues` as soft evidence. NaN is unobserved."""
    inference = pyagrum.LazyPropagation(build_unrolled_network(len(roots)))
    for t in range(len(roots)):
        for name, value in zip([*ROOT_NODES, *CUE_PARENTS], [*roots[t], *cues[t]], strict=True):
            if not np.isnan(value):
                inference.addEvidence(f"{name}{t}", [1 - value, value])
    return inference.posterior(node_name)[1]


def generate_evidence(seed, slice_count):
    rng, shape = np.random.default_rng(seed), (slice_count, CUE_COUNT)
    roots = rng.choice([0, 0, 1, np.nan], (slice_count, len(ROOT_NODES)))
    return roots, np.where(rng.random(shape) < 0.3, np.nan, rng.random(shape))


@pytest.mark.parametrize("seed", range(3))
def test_static_inference_matches_pyagrum(run_in_onnx, seed):
    def infer_fatigue(roots, cues):
        context, likelihood = NETWORK.compute_context_probability(roots), NETWORK.compute_likelihood(cues)
        return compute_fatigue_probability(NETWORK.compute_static_posterior(context, likelihood))

    roots, cues = generate_evidence(seed, 1)
    expected = infer_with_pyagrum(roots, cues, "fatigue0")
    assert run_in_onnx(infer_fatigue, roots, cues).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_filter_and_forecast_match_pyagrum(run_in_onnx, seed):
    def compute_step(roots, cues, belief):
        context = NETWORK.compute_context_probability(roots)
        belief = NETWORK.create_filter().update_belief(belief, context, NETWORK.compute_likelihood(cues))
        fatigue = compute_fatigue_probability(belief)
        return tensor_ops.concatenate_columns(belief, fatigue, NETWORK.predict_fatigue(fatigue, context, 3))

    roots, cues = generate_evidence(seed, 4)
    belief = np.zeros(STATE_COUNT)
    for t in range(4):
        *belief, fatigue, forecast = run_in_onnx(compute_step, roots[t], cues[t], belief)[0]
        expected = infer_with_pyagrum(roots[: t + 1], cues[: t + 1], f"fatigue{t}")
        assert fatigue == pytest.approx(expected, abs=1e-5)
    roots, cues = np.vstack([roots, [roots[-1]] * 3]), np.vstack([cues, np.full((3, CUE_COUNT), np.nan)])
    assert forecast == pytest.approx(infer_with_pyagrum(roots, cues, "fatigue6"), abs=1e-5)
