"""The neural network of Daza et al. 2014: one hidden layer, sigmoid units, trained by conjugate gradients."""

from collections.abc import Callable
from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from simbridge.training import tensor_ops
from simbridge.training.array_types import BoolArray, FloatArray
from simbridge.training.onnx_tracer import Value
from simbridge.training.optimizer import compute_cross_entropy, minimize_loss

_HIDDEN_UNIT_COUNT = 10
_MAX_ITERATIONS = 200
_WEIGHT_DECAY = 1e-4


@dataclass(frozen=True)
class FeedForwardNetwork:
    """A multilayer perceptron. Calling it maps (rows, inputs) to (rows, outputs)."""

    hidden_weights: FloatArray  # (inputs, hidden units)
    hidden_bias: FloatArray  # (hidden units)
    output_weights: FloatArray  # (hidden units, outputs)
    output_bias: FloatArray  # (outputs)

    def __call__(self, inputs: Value) -> Value:
        activations = tensor_ops.sigmoid(inputs @ self.hidden_weights + self.hidden_bias)
        return tensor_ops.sigmoid(activations @ self.output_weights + self.output_bias)


def fit_feed_forward(
    inputs: FloatArray, targets: FloatArray, sample_weights: FloatArray, is_validation: BoolArray, seed: int
) -> FeedForwardNetwork:
    """Fit a network by weighted cross-entropy, with weight decay and early stopping.

    Args:
        inputs: Shape (rows, inputs), without NaN and in any units.
        targets: Shape (rows, outputs), from 0 to 1.
        sample_weights: Shape (rows,).
        is_validation: Marks the rows that are used only for early stopping. It may be all false.
        seed: Seeds the initial weights.
    """
    mean, std = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float) + 1e-6
    standardized_inputs = (inputs - mean) / std

    def create_loss(row_mask: BoolArray, weight_decay: float) -> Callable[[dict[str, FloatArray]], float]:
        x, y, weights = standardized_inputs[row_mask], targets[row_mask], sample_weights[row_mask, None]

        def compute_loss(parameters: dict[str, FloatArray]) -> float:
            network = FeedForwardNetwork(**parameters)
            penalty = anp.sum(network.hidden_weights**2) + anp.sum(network.output_weights**2)
            return compute_cross_entropy(network(x), y, weights) + weight_decay * penalty

        return compute_loss

    rng, input_count, output_count = np.random.default_rng(seed), inputs.shape[1], targets.shape[1]
    initial_network = FeedForwardNetwork(
        rng.normal(0, input_count**-0.5, (input_count, _HIDDEN_UNIT_COUNT)),
        rng.normal(0, 0.5, _HIDDEN_UNIT_COUNT),
        rng.normal(0, _HIDDEN_UNIT_COUNT**-0.5, (_HIDDEN_UNIT_COUNT, output_count)),
        np.zeros(output_count),
    )
    training_loss = create_loss(~is_validation, _WEIGHT_DECAY)
    validation_loss = create_loss(is_validation, 0) if is_validation.any() else None
    parameters = minimize_loss(training_loss, vars(initial_network), _MAX_ITERATIONS, "CG", validation_loss)
    # Fold the standardization into the first layer, so that the network takes the original units.
    parameters["hidden_weights"] = parameters["hidden_weights"] / std[:, None]
    parameters["hidden_bias"] = parameters["hidden_bias"] - mean @ parameters["hidden_weights"]
    return FeedForwardNetwork(**parameters)
