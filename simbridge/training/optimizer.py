"""Gradient-based minimization of a loss over named parameter arrays."""

from collections.abc import Callable, Mapping

import autograd.numpy as anp
import numpy as np
import scipy.optimize
from autograd import value_and_grad
from autograd.misc import flatten

from simbridge.training.array_types import FloatArray

_EARLY_STOPPING_ROUNDS = 25


def minimize_loss[Parameters: Mapping[str, object]](
    loss: Callable[[Parameters], float],
    initial_parameters: Parameters,
    max_iterations: int,
    method: str = "L-BFGS-B",
    validation_loss: Callable[[Parameters], float] | None = None,
) -> Parameters:
    """Return the parameters that minimize `loss`, using autograd's exact gradients.

    Args:
        loss: The training loss, written with autograd's NumPy.
        initial_parameters: Arrays by name. They are flattened in alphabetical order, so renaming one can
            change the last digits of the result.
        max_iterations: The optimizer's iteration limit.
        method: A method of `scipy.optimize.minimize`.
        validation_loss: Enables early stopping. The parameters at its lowest value are returned.
    """
    initial_vector, unflatten = flatten(initial_parameters)
    history: list[tuple[float, FloatArray]] = []

    def check_early_stopping(vector: FloatArray) -> None:
        if validation_loss:
            history.append((validation_loss(unflatten(vector)), vector.copy()))
            if len(history) - np.argmin([value for value, _ in history]) > _EARLY_STOPPING_ROUNDS:
                raise StopIteration

    result = scipy.optimize.minimize(
        value_and_grad(lambda vector: loss(unflatten(vector))),
        initial_vector,
        jac=True,
        method=method,
        callback=check_early_stopping,
        options={"maxiter": max_iterations},
    )
    return unflatten(min(history, key=lambda entry: entry[0])[1] if history else result.x)


def compute_cross_entropy(probabilities: FloatArray, targets: FloatArray, weights: FloatArray) -> float:
    """Return the binary cross-entropy of `probabilities` against `targets`, averaged with row `weights`."""
    clipped = anp.clip(probabilities, 1e-9, 1 - 1e-9)
    weighted_sum = anp.sum(weights * (targets * anp.log(clipped) + (1 - targets) * anp.log(1 - clipped)))
    return -weighted_sum / np.sum(weights)


def compute_squared_distance[Parameters: Mapping[str, object]](
    parameters: Parameters, reference: Parameters
) -> float:
    """Return the squared L2 distance of `parameters` from `reference`, for use as a penalty."""
    return sum(anp.sum(anp.subtract(parameters[name], reference[name]) ** 2) for name in reference)
