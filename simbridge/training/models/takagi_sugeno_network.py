"""The fuzzy network of Sun et al. 2015: rules from subtractive clustering, fitted by a particle swarm."""

from dataclasses import dataclass

import numpy as np
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem
from scipy.spatial.distance import cdist

from simbridge.training import tensor_ops
from simbridge.training.array_types import FloatArray, IntArray
from simbridge.training.onnx_tracer import Value

_TRUE_CLASS_TARGET = 0.8  # As in the paper. The other classes share the remainder equally.
_SAMPLES_PER_CLASS = 400
_PARTICLE_COUNT, _GENERATION_COUNT = 30, 200
_MIN_RULES, _MAX_RULES = 3, 6


@dataclass(frozen=True)
class TakagiSugenoNetwork:
    """A zero-order Takagi-Sugeno system with Gaussian membership functions."""

    centres: FloatArray  # (inputs, rules)
    widths: FloatArray  # (inputs, rules)
    consequents: FloatArray  # (rules, classes)

    def __call__(self, inputs: Value) -> Value:
        """Map `inputs` to (rows, classes), normalized to a sum of 1. Every rule ignores a NaN input."""
        input_count, rule_count = self.centres.shape
        repeated_inputs = inputs[:, np.repeat(range(input_count), rule_count)]
        distances = (repeated_inputs - self.centres.ravel()) / self.widths.ravel()
        squared_distances = tensor_ops.where(tensor_ops.isnan(distances), 0.0, distances * distances)
        sum_by_rule = tensor_ops.create_pooling_matrix(np.tile(range(rule_count), input_count))
        # The softmax of the exponents equals the normalized product of Gaussians, without its underflow.
        firing_strengths = tensor_ops.softmax(squared_distances @ -sum_by_rule)
        return tensor_ops.normalize_rows(firing_strengths @ self.consequents, self.consequents.shape[1])


def find_cluster_centres(points: FloatArray, radius: float = 0.5) -> FloatArray:
    """Return centres, densest first, by Chiu's subtractive clustering.

    Args:
        points: Shape (rows, inputs), scaled to the unit cube.
        radius: The neighbourhood radius, in the same scale.
    """
    squared_distances = cdist(points, points, "sqeuclidean")
    potentials = np.exp(-4 * squared_distances / radius**2).sum(axis=1)
    min_potential = 0.15 * potentials.max()
    indices: list[int] = []
    while len(indices) < _MIN_RULES or (len(indices) < _MAX_RULES and potentials.max() > min_potential):
        indices.append(int(potentials.argmax()))
        proximity = np.exp(-4 * squared_distances[indices[-1]] / (1.5 * radius) ** 2)
        potentials = potentials - potentials.max() * proximity
    return points[indices]


def fit_takagi_sugeno(
    inputs: FloatArray, labels: IntArray, class_count: int, seed: int, radius: float = 0.5
) -> TakagiSugenoNetwork:
    """Fit a network to a class-balanced sample, as the paper does.

    Args:
        inputs: Shape (rows, inputs), in any units. NaN is missing.
        labels: The class index of each row.
        class_count: The number of outputs.
        seed: Seeds the sample and the swarm.
        radius: The clustering radius, as a fraction of each input's range.
    """
    rng = np.random.default_rng(seed)
    rows = np.concatenate(
        [rng.choice(np.flatnonzero(labels == label), _SAMPLES_PER_CLASS) for label in np.unique(labels)]
    )
    low, high = np.nanpercentile(inputs[rows], [1, 99], axis=0)
    scale = np.where(high > low, high - low, 1.0)
    points = (inputs[rows] - low) / scale
    other_class_target = (1 - _TRUE_CLASS_TARGET) / (class_count - 1)
    targets = np.where(np.eye(class_count)[labels[rows]], _TRUE_CLASS_TARGET, other_class_target)

    imputed_points = np.where(np.isnan(points), np.nanmedian(points, axis=0), points)
    initial_centres = find_cluster_centres(imputed_points, radius).T
    centre_count, rule_count = initial_centres.size, initial_centres.shape[1]
    nearest_distances = np.sort(cdist(initial_centres.T, initial_centres.T), axis=1)[:, 1]
    initial_widths = np.broadcast_to(nearest_distances / 2, initial_centres.shape)

    def decode_particle(particle: FloatArray) -> TakagiSugenoNetwork:
        parts = np.split(particle, [centre_count, 2 * centre_count])
        centres, widths = (part.reshape(-1, rule_count) for part in parts[:2])
        return TakagiSugenoNetwork(centres, widths, parts[2].reshape(rule_count, class_count))

    def compute_loss(particle: FloatArray) -> float:
        return float(np.mean(np.sum((decode_particle(particle)(points) - targets) ** 2, axis=1)))

    sizes = [centre_count, centre_count, rule_count * class_count]
    lower_bounds, upper_bounds = np.repeat([-0.5, 0.05, 0.01], sizes), np.repeat([1.5, 2.0, 1.0], sizes)
    antecedents = np.concatenate([initial_centres.ravel(), initial_widths.ravel()])
    initial_swarm = np.hstack(
        [
            rng.normal(antecedents, 0.15, (_PARTICLE_COUNT, len(antecedents))),
            rng.random((_PARTICLE_COUNT, sizes[2])),
        ]
    )
    result = minimize(
        FunctionalProblem(len(lower_bounds), compute_loss, xl=lower_bounds, xu=upper_bounds),
        PSO(pop_size=_PARTICLE_COUNT, sampling=np.clip(initial_swarm, lower_bounds, upper_bounds)),
        ("n_gen", _GENERATION_COUNT),
        seed=seed,
    )
    network = decode_particle(result.X)
    # Fold the scaling into the membership functions, so that the network takes the original units.
    return TakagiSugenoNetwork(
        low[:, None] + scale[:, None] * network.centres, scale[:, None] * network.widths, network.consequents
    )
