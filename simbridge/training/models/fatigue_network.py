"""The Bayesian network of fatigue of Lan, Ji and Looney (Figures 1 and 2), with exact inference.

Every node is binary. The context is a tree of noisy-OR nodes, so each node's marginal follows from its
parents' marginals. The four hidden nodes that link time slices are filtered jointly, as 16 states.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import autograd.numpy as anp
import numpy as np

from simbridge.training import tensor_ops
from simbridge.training.array_types import FloatArray
from simbridge.training.onnx_tracer import Value


class ContextNode(NamedTuple):
    """A noisy-OR node.

    Attributes:
        child: The name of its only child.
        strength: The probability that this node alone makes its child true.
        leak: The probability that it is true without a cause. For a root, this is the prior.
    """

    child: str
    strength: float
    leak: float


# Parents precede their children. The paper prints no probabilities, so these are set by judgement.
CONTEXT_NODES = {
    "random_noise": ContextNode("sleep_environment", 0.6, 0.15),
    "light": ContextNode("sleep_environment", 0.5, 0.15),
    "heat": ContextNode("sleep_environment", 0.5, 0.15),
    "humidity": ContextNode("sleep_environment", 0.3, 0.15),
    "anxiety": ContextNode("sleep_state", 0.8, 0.2),
    "sleep_time": ContextNode("sleep_quality", 0.9, 0.2),
    "napping": ContextNode("sleep_quality", 0.1, 0.8),  # True means "had no nap".
    "time_zone": ContextNode("circadian", 0.6, 0.05),
    "time": ContextNode("circadian", 0.9, 0.25),
    "temperature": ContextNode("work_environment", 0.6, 0.15),
    "weather": ContextNode("work_environment", 0.4, 0.15),
    "noise": ContextNode("work_environment", 0.4, 0.15),
    "sleep_disorders": ContextNode("physical_condition", 0.8, 0.1),
    "workload": ContextNode("work_condition", 0.6, 0.2),
    "work_type": ContextNode("work_condition", 0.6, 0.3),
    "sleep_environment": ContextNode("sleep_quality", 0.3, 0.02),
    "sleep_state": ContextNode("sleep_quality", 0.4, 0.05),
    "sleep_quality": ContextNode("context", 0.7, 0.02),
    "circadian": ContextNode("context", 0.6, 0.02),
    "work_environment": ContextNode("context", 0.15, 0.02),
    "physical_condition": ContextNode("context", 0.4, 0.05),
    "work_condition": ContextNode("context", 0.25, 0.02),
    "context": ContextNode("", 0.5, 0.01),
}
_NODE_NAMES = list(CONTEXT_NODES)
ROOT_NODES = [name for name in _NODE_NAMES if all(node.child != name for node in CONTEXT_NODES.values())]
_INNER_NODES = _NODE_NAMES[len(ROOT_NODES) :]
_TREE_LEVELS = [_INNER_NODES[:2], _INNER_NODES[2:-1], _INNER_NODES[-1:]]

EXPRESSION_NODES = ["facial_expression", "eye_movement", "head_movement"]
# The observed nodes, which the paper calls visual cues, each with its parent.
CUE_PARENTS = {
    "yawn_frequency": "facial_expression",
    "facial_muscle": "facial_expression",
    "eyelid_movement": "eye_movement",
    "gaze": "eye_movement",
    "head_tilt_frequency": "head_movement",
}
CUE_COUNT = len(CUE_PARENTS)
_JOINT_STATES = np.array(list(itertools.product([0, 1], repeat=4)))  # Fatigue, then the expression nodes.
STATE_COUNT = len(_JOINT_STATES)
_FATIGUE_INDICATOR = _JOINT_STATES[:, :1].astype(float)


@dataclass(frozen=True)
class ForwardFilter:
    """The forward recursion over the joint states.

    Attributes:
        priors: The first slice's distribution, with shape (context, state).
        transition_offsets: The transition matrices minus `priors`, (context, previous state, state).
    """

    priors: tuple[FloatArray, FloatArray]
    transition_offsets: tuple[FloatArray, FloatArray]

    def update_belief(self, belief: Value, context: Value, likelihood: Value) -> Value:
        """Advance `belief` by one slice, given `context` and `likelihood`. All zeros mark the first slice."""
        if_false, if_true = (
            belief @ offsets + prior
            for offsets, prior in zip(self.transition_offsets, self.priors, strict=True)
        )
        predicted = _marginalize_context(context, if_false, if_true)
        return tensor_ops.normalize_rows(predicted * likelihood, STATE_COUNT)


@dataclass(frozen=True)
class FatigueNetwork:
    """The network's parameters.

    Each conditional probability table (CPT) holds P(node is true), with a (false, true) axis for each parent.
    """

    strength: FloatArray  # (context nodes)
    leak: FloatArray  # (context nodes)
    fatigue_cpt: FloatArray  # (context), in the static network and the first slice
    next_fatigue_cpt: FloatArray  # (context, previous fatigue)
    expression_cpt: FloatArray  # (expression nodes, fatigue), in the static network and the first slice
    next_expression_cpt: FloatArray  # (expression nodes, fatigue, previous expression)
    cue_cpt: FloatArray  # (cues, parent)

    def compute_context_probability(self, roots: Value) -> Value:
        """Return P(fatiguing context) from the probabilities of the `roots`. NaN selects a root's prior."""
        node_count = len(ROOT_NODES)
        marginals = tensor_ops.fill_nan(roots, self.leak[:node_count])
        for level in _TREE_LEVELS:
            children = [CONTEXT_NODES[name].child for name in _NODE_NAMES[:node_count]]
            adjacency = np.array([[child == name for name in level] for child in children], float)
            no_cause = tensor_ops.exp(tensor_ops.log(1 - marginals * self.strength[:node_count]) @ adjacency)
            level_marginals = 1 - no_cause * (1 - self.leak[node_count : node_count + len(level)])
            marginals = tensor_ops.concatenate_columns(marginals, level_marginals)
            node_count += len(level)
        return level_marginals

    def compute_likelihood(self, cues: Value) -> Value:
        """Return each joint state's likelihood, from `cues` between 0 (normal) and 1. NaN is unobserved."""
        evidence = tensor_ops.fill_nan(cues, 0.5)  # 0.5 is equally likely in every state.
        log_likelihoods = tensor_ops.log(
            _compute_bernoulli_probability(
                evidence[:, np.repeat(range(CUE_COUNT), 2)], anp.ravel(self.cue_cpt)
            )
        )
        parent_values = _JOINT_STATES[:, [1 + EXPRESSION_NODES.index(name) for name in CUE_PARENTS.values()]]
        return tensor_ops.exp(log_likelihoods @ np.eye(2)[parent_values].reshape(STATE_COUNT, -1).T)

    def compute_static_posterior(self, context: Value, likelihood: Value) -> Value:
        """Return the static network's posterior over the joint states, given `context` and `likelihood`."""
        priors = self._compute_priors()
        prior = _marginalize_context(context, priors[0], priors[1])
        return tensor_ops.normalize_rows(prior * likelihood, STATE_COUNT)

    def create_filter(self) -> ForwardFilter:
        """Precompute the dynamic network's filter."""
        priors, transitions = self._compute_priors(), self._compute_transitions()
        offsets = transitions - priors[:, None, :]
        return ForwardFilter(transition_offsets=(offsets[0], offsets[1]), priors=(priors[0], priors[1]))

    def predict_fatigue(self, fatigue: Value, context: Value, slice_count: int) -> Value:
        """Forecast the probability `fatigue` `slice_count` slices ahead, with fixed `context` and no cues."""
        cpt = self.next_fatigue_cpt
        onset_probability = _marginalize_context(context, cpt[0, 0], cpt[1, 0])
        decay = _marginalize_context(context, cpt[0, 1], cpt[1, 1]) - onset_probability
        stationary = onset_probability / (1 - decay)
        return stationary + (fatigue - stationary) * tensor_ops.exp(slice_count * tensor_ops.log(decay))

    def _compute_priors(self) -> FloatArray:
        """Return P(state | context) in the static network, with shape (context, state)."""
        fatigue, expressions = _JOINT_STATES[:, 0], _JOINT_STATES[:, 1:].T
        expression_terms = _compute_bernoulli_probability(expressions, self.expression_cpt[:, fatigue])
        expression_probability = anp.prod(expression_terms, axis=0)
        return _compute_bernoulli_probability(fatigue, self.fatigue_cpt[:, None]) * expression_probability

    def _compute_transitions(self) -> FloatArray:
        """Return P(state | context, previous state), with shape (context, previous state, state)."""
        previous, current = _JOINT_STATES[:, None, :], _JOINT_STATES[None, :, :]
        transitions = _compute_bernoulli_probability(
            current[..., 0], self.next_fatigue_cpt[:, previous[..., 0]]
        )
        for index in range(len(EXPRESSION_NODES)):
            p_true = self.next_expression_cpt[index][current[..., 0], previous[..., index + 1]]
            transitions = transitions * _compute_bernoulli_probability(current[..., index + 1], p_true)
        return transitions


def compute_fatigue_probability(belief: Value) -> Value:
    """Return P(fatigue), the paper's fatigue index, from a `belief` over the joint states."""
    return belief @ _FATIGUE_INDICATOR


def _compute_bernoulli_probability(value: Value, p_true: FloatArray) -> Value:
    return value * p_true + (1 - value) * (1 - p_true)


def _marginalize_context(
    p_context: Value, if_false: Value | FloatArray, if_true: Value | FloatArray
) -> Value:
    return if_false + p_context * (if_true - if_false)


# Set by judgement. Training starts from these values.
PRIOR_NETWORK = FatigueNetwork(
    strength=np.array([node.strength for node in CONTEXT_NODES.values()]),
    leak=np.array([node.leak for node in CONTEXT_NODES.values()]),
    fatigue_cpt=np.array([0.05, 0.7]),
    next_fatigue_cpt=np.array([[0.002, 0.98], [0.02, 0.995]]),
    expression_cpt=np.array([[0.1, 0.6], [0.1, 0.85], [0.1, 0.5]]),
    # A weak dependence on fatigue, so that only persistent cues move the dynamic model far (Figures 3 and 4).
    next_expression_cpt=np.array(
        [[[0.2, 0.3], [0.3, 0.4]], [[0.3, 0.4], [0.6, 0.7]], [[0.35, 0.45], [0.55, 0.65]]]
    ),
    cue_cpt=np.array([[0.03, 0.4], [0.3, 0.6], [0.2, 0.8], [0.3, 0.6], [0.05, 0.5]]),
)
