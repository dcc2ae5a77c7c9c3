"""The dynamic Bayesian network of driver propensity of Wang et al. 2012, with exact inference.

The propensity node has two hidden children with the same five states: the human factor and the environment.
Each feature is a child of one factor, has a table for each vehicle group, and has three fuzzy states.
"""

from dataclasses import dataclass

import numpy as np

from simbridge.core.signals import PROPENSITIES, VEHICLE_GROUPS
from simbridge.training import tensor_ops
from simbridge.training.array_types import BoolArray, FloatArray, IntArray
from simbridge.training.onnx_tracer import Value

TYPE_COUNT = len(PROPENSITIES)
UNKNOWN_GROUP = len(VEHICLE_GROUPS)  # The group index for logs without lane or adjacent traffic signals.
GROUP_COUNT = UNKNOWN_GROUP + 1
HUMAN_FACTOR, ENVIRONMENT_FACTOR = 0, 1
# Above the float32 rounding error of the prediction step. A transition that the training drives lack would
# otherwise round to a negative probability, which the evidence then amplifies without bound.
_MIN_PREDICTED_PROBABILITY = 1e-6

# Maps the ramps (is observed, minimum to mean, mean to maximum) to the memberships (small, medium, large).
_RAMPS_TO_MEMBERSHIPS = np.array([[1.0, 0, 0], [-1, 1, 0], [0, -1, 1]])


@dataclass(frozen=True)
class PropensityNetwork:
    """The network's parameters. CPT is a conditional probability table."""

    breakpoints: FloatArray  # (features, 3): the minimum, mean and maximum that define the fuzzy states
    parent_factors: IntArray  # (features): HUMAN_FACTOR or ENVIRONMENT_FACTOR
    is_used: BoolArray  # (groups, features)
    feature_cpts: FloatArray  # (groups, features, factor state, fuzzy state)
    factor_cpts: FloatArray  # (factors, propensity, factor state)
    transition_matrix: FloatArray  # (previous propensity, propensity)
    weights: FloatArray  # (features): the exponent of each feature's likelihood

    def compute_memberships(self, values: FloatArray) -> FloatArray:
        """Fuzzify `values` into (rows, features, fuzzy state). A missing feature gives zeros."""
        return self._compute_ramps(values).reshape(len(values), -1, 3) @ _RAMPS_TO_MEMBERSHIPS

    def compute_feature_log_likelihoods(self, values: Value, group: Value) -> Value:
        """Return log P(feature | factor state), with shape (rows, features x factor state).

        Args:
            values: Shape (rows, features), or wider. A feature that is NaN, or unused in its group, gives 0.
            group: The vehicle group's index, with shape (rows, 1). NaN selects `UNKNOWN_GROUP`.
        """
        feature_count = len(self.breakpoints)
        cpt_offsets = np.where(self.is_used[..., None, None], self.feature_cpts - 1, 0)
        blocks = np.einsum("rs,gfhs,fe->gfreh", _RAMPS_TO_MEMBERSHIPS, cpt_offsets, np.eye(feature_count))
        column_groups = np.repeat(np.arange(GROUP_COUNT, dtype=float), 3 * feature_count)
        is_in_group = tensor_ops.equal(tensor_ops.fill_nan(group, UNKNOWN_GROUP), column_groups)
        tiled_ramps = tensor_ops.concatenate_columns(*[self._compute_ramps(values)] * GROUP_COUNT)
        ramps = tensor_ops.where(is_in_group, tiled_ramps, 0.0)
        output_width = feature_count * TYPE_COUNT
        return tensor_ops.log(ramps @ blocks.reshape(-1, output_width) + np.ones(output_width))

    def compute_factor_likelihoods(self, feature_log_likelihoods: Value) -> Value:
        """Combine the weighted `feature_log_likelihoods` by parent, into (rows, factors x factor state)."""
        exponents = np.repeat(np.eye(len(self.parent_factors)), TYPE_COUNT, axis=0) @ self.weights
        columns = (TYPE_COUNT * self.parent_factors[:, None] + np.arange(TYPE_COUNT)).ravel()
        return tensor_ops.exp(
            feature_log_likelihoods @ (np.eye(2 * TYPE_COUNT)[columns] * exponents[:, None])
        )

    def compute_likelihood(self, feature_log_likelihoods: Value) -> Value:
        """Return the likelihood of each propensity from `feature_log_likelihoods`, as (rows, propensity)."""
        factor_likelihoods = self.compute_factor_likelihoods(feature_log_likelihoods)
        human_matrix, environment_matrix = (
            np.kron(np.eye(2)[:, [factor]], self.factor_cpts[factor].T)
            for factor in (HUMAN_FACTOR, ENVIRONMENT_FACTOR)
        )
        return (factor_likelihoods @ human_matrix) * (factor_likelihoods @ environment_matrix)

    def update_belief(self, belief: Value, likelihood: Value) -> Value:
        """Advance `belief` by one slice, given `likelihood`. A belief of zeros selects the uniform prior."""
        predicted = belief @ (self.transition_matrix - 1 / TYPE_COUNT) + np.full(TYPE_COUNT, 1 / TYPE_COUNT)
        predicted = tensor_ops.clip(predicted, _MIN_PREDICTED_PROBABILITY, 1.0)
        return tensor_ops.normalize_rows(predicted * likelihood, TYPE_COUNT)

    def _compute_ramps(self, values: Value) -> Value:
        """Return each feature's three ramps, as (rows, features x 3). A missing feature gives zeros."""
        low, mean, high = self.breakpoints.T
        slopes = np.stack([0 * low, 1 / (mean - low), 1 / (high - mean)], axis=1)
        offsets = np.stack([1 + 0 * low, -low * slopes[:, 1], -mean * slopes[:, 2]], axis=1)
        ramps = values[:, np.repeat(range(len(low)), 3)] * slopes.ravel() + offsets.ravel()
        return tensor_ops.clip(tensor_ops.where(ramps > 0.0, ramps, 0.0), 0.0, 1.0)
