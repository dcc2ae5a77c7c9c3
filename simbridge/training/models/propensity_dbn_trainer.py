"""Train `propensity-dbn` (Wang et al. 2012) in two stages: prior tables, then tables fitted to drives."""

from dataclasses import dataclass, replace
from typing import TypedDict

import autograd.numpy as anp
import numpy as np
from scipy.linalg import toeplitz

from simbridge.core.errors import InputError
from simbridge.core.signals import PROPENSITIES, VEHICLE_GROUPS
from simbridge.monitor.indicators import Feature, create_feature
from simbridge.training import tensor_ops
from simbridge.training.array_types import BoolArray, FloatArray, IntArray
from simbridge.training.datasets.dataset import Dataset
from simbridge.training.models.propensity_network import (
    ENVIRONMENT_FACTOR,
    GROUP_COUNT,
    HUMAN_FACTOR,
    TYPE_COUNT,
    UNKNOWN_GROUP,
    PropensityNetwork,
)
from simbridge.training.onnx_export import FittedModel
from simbridge.training.onnx_tracer import Value
from simbridge.training.optimizer import minimize_loss

_WITH_LEADER = tuple(name for name in VEHICLE_GROUPS if name.endswith(("following", "boxed")))
_WITHOUT_LEADER = tuple(name for name in VEHICLE_GROUPS if name not in _WITH_LEADER)


@dataclass(frozen=True)
class FeatureNode:
    """An observed node of the network.

    Attributes:
        default_breakpoints: The minimum, mean and maximum to use if the training drives lack the feature.
        prior_slope: Set by judgement, from -1 (radical drivers have small values) to 1 (large values).
        groups: The vehicle groups in which the feature is used.
    """

    feature: Feature
    parent_factor: int
    default_breakpoints: tuple[float, float, float]
    prior_slope: float
    groups: tuple[str, ...] = VEHICLE_GROUPS


_LOG_HEADWAY = create_feature("log_headway.mean", name="log_headway")
# Not in the paper. Unlike the mean headway, this fraction is not inflated by approaches from a distance.
_CLOSE_FOLLOWING = create_feature("headway_s.outside", name="close_following", parameters={"low": 1.0})
_FEATURE_NODES = (
    FeatureNode(_LOG_HEADWAY, ENVIRONMENT_FACTOR, (-0.7, 0.45, 1.4), -1, _WITH_LEADER),
    FeatureNode(_CLOSE_FOLLOWING, ENVIRONMENT_FACTOR, (0, 0.25, 1), 0.5, _WITH_LEADER),
    FeatureNode(create_feature("rel_speed"), ENVIRONMENT_FACTOR, (-5, 0, 5), -0.2, _WITH_LEADER),
    FeatureNode(create_feature("std_rel_accel"), ENVIRONMENT_FACTOR, (0, 0.5, 1.5), 0.2, _WITH_LEADER),
    FeatureNode(create_feature("mean_speed"), ENVIRONMENT_FACTOR, (15, 29, 42), 0.3, _WITHOUT_LEADER),
    FeatureNode(create_feature("std_accel"), HUMAN_FACTOR, (0.05, 0.3, 0.8), 0.5),
    FeatureNode(create_feature("accel_rate"), HUMAN_FACTOR, (0, 1.5, 6), 0.2),
    FeatureNode(create_feature("decel_rate"), HUMAN_FACTOR, (0, 1.5, 6), 0.2),
    FeatureNode(create_feature("reaction_time"), HUMAN_FACTOR, (0.3, 1.5, 4), -0.2, _WITH_LEADER),
    FeatureNode(create_feature("risky_change_rate"), HUMAN_FACTOR, (0, 0.2, 1), 0.3),
    FeatureNode(create_feature("conservative_change_rate"), HUMAN_FACTOR, (0, 0.4, 1.5), -0.1),
)
FEATURES = (*(node.feature for node in _FEATURE_NODES), create_feature("vehicle_group", name="group"))
_NODE_COUNT = _GROUP_COLUMN = len(_FEATURE_NODES)
_PRIOR_PSEUDOCOUNT = 20  # The weight of the first stage in each table row, in samples.
_EM_ITERATIONS = 6
_CHUNK_ROWS = 2000


class _TemperingParameters(TypedDict):
    weight_logits: FloatArray  # (features)
    drift_logit: FloatArray  # A scalar.


def fit_model(dataset: Dataset, seed: int) -> FittedModel:
    """Fit the tables, transitions and feature weights to `dataset`, deterministically: `seed` is unused.

    Raises:
        InputError: The dataset has fewer than two propensity types.
    """
    is_labelled = ~np.isnan(dataset.propensity)
    if len(np.unique(dataset.propensity[is_labelled].round())) < 2:
        raise InputError("the training drives need true_propensity (0 to 4), with at least two types")
    values, labels = dataset.stack_features(FEATURES), np.nan_to_num(dataset.propensity).round().astype(int)
    network = replace(fit_first_stage(dataset), weights=np.ones(_NODE_COUNT))
    for _ in range(_EM_ITERATIONS):
        network = _run_em_iteration(network, values[is_labelled], labels[is_labelled])
    transition_counts = np.eye(TYPE_COUNT)
    np.add.at(transition_counts, (labels[:-1], labels[1:]), is_labelled[:-1] & is_labelled[1:])
    network = replace(network, transition_matrix=_normalize_cpt(transition_counts))
    return build_model(_fit_tempering(network, values, labels, is_labelled))


def fit_first_stage(dataset: Dataset) -> PropensityNetwork:
    """Return the prior network with breakpoints at the percentiles 1 and 99 and the mean of `dataset`."""
    network = _create_prior_network()
    samples = dataset.stack_features(FEATURES)[~np.isnan(dataset.propensity)]
    for breakpoints, column in zip(network.breakpoints, samples.T, strict=False):
        if (observed := column[~np.isnan(column)]).size:
            low, high = np.percentile(observed, [1, 99])
            if low < observed.mean() < high:
                breakpoints[:] = low, observed.mean(), high
    return network


def build_model(network: PropensityNetwork) -> FittedModel:
    """Return the model that filters with `network`. Its state is the belief over the propensity types."""

    def compute_step(features: Value, state: Value) -> dict[str, Value]:
        log_likelihoods = network.compute_feature_log_likelihoods(features, features[:, _GROUP_COLUMN:])
        belief = network.update_belief(state, network.compute_likelihood(log_likelihoods))
        return {"probabilities": belief, "next_state": belief}

    listing = ", ".join(
        f"{feature.name} {weight:.2f}" for feature, weight in zip(FEATURES, network.weights, strict=False)
    )
    fit_notes = (f"Weight of each feature's evidence: {listing}.",)
    return FittedModel(
        compute_step, FEATURES, TYPE_COUNT, role="propensity", classes=PROPENSITIES, fit_notes=fit_notes
    )


def _normalize_cpt(table: FloatArray) -> FloatArray:
    return table / table.sum(axis=-1, keepdims=True)


def _create_drift_matrix(probability: FloatArray | float) -> FloatArray:
    """Return the transition matrix that moves to each adjacent type with `probability`."""
    adjacency = toeplitz([0, 1, 0, 0, 0])
    return np.eye(TYPE_COUNT) + probability * (adjacency - np.diag(adjacency.sum(axis=1)))


def _create_prior_network() -> PropensityNetwork:
    """Return the network whose tables are set by judgement."""
    slopes = np.array([node.prior_slope for node in _FEATURE_NODES])
    expected_states = slopes[:, None, None] * np.linspace(-1, 1, TYPE_COUNT)[:, None]
    feature_cpt = _normalize_cpt(np.exp(-1.5 * (np.array([-1, 0, 1]) - expected_states) ** 2))
    is_used = [[group in node.groups for node in _FEATURE_NODES] for group in VEHICLE_GROUPS]
    return PropensityNetwork(
        breakpoints=np.array([node.default_breakpoints for node in _FEATURE_NODES], float),
        parent_factors=np.array([node.parent_factor for node in _FEATURE_NODES]),
        is_used=np.array([*is_used, [True] * _NODE_COUNT]),
        feature_cpts=np.array([feature_cpt] * GROUP_COUNT),
        # The paper prints the first row.
        factor_cpts=np.array([_normalize_cpt(toeplitz([0.75, 0.10, 0.05, 0.05, 0.05]))] * 2),
        transition_matrix=_create_drift_matrix(0.01),
        weights=np.full(_NODE_COUNT, 0.3),
    )


def _compute_log_likelihoods(network: PropensityNetwork, values: FloatArray) -> FloatArray:
    """Compute the feature log-likelihoods in chunks, because each row expands to about 300 columns."""
    chunks = np.array_split(values, 1 + len(values) // _CHUNK_ROWS)
    return np.concatenate(
        [network.compute_feature_log_likelihoods(chunk, chunk[:, _GROUP_COLUMN:]) for chunk in chunks]
    )


def _run_em_iteration(network: PropensityNetwork, values: FloatArray, labels: IntArray) -> PropensityNetwork:
    """Re-estimate the tables from expected counts, since the two factors are hidden."""
    prior = _create_prior_network()
    likelihoods = network.compute_factor_likelihoods(_compute_log_likelihoods(network, values))
    factor_priors = prior.factor_cpts[:, labels].swapaxes(0, 1)
    factor_posteriors = _normalize_cpt(likelihoods.reshape(-1, 2, TYPE_COUNT) * factor_priors)
    memberships = network.compute_memberships(values)
    parent_posteriors = factor_posteriors[:, network.parent_factors]
    groups = np.nan_to_num(values[:, _GROUP_COLUMN], nan=UNKNOWN_GROUP)
    feature_counts = [
        np.einsum("nfh,nfs->fhs", parent_posteriors[groups == group], memberships[groups == group])
        for group in range(GROUP_COUNT)
    ]
    factor_counts = np.einsum("np,nkh->kph", np.eye(TYPE_COUNT)[labels], factor_posteriors)
    return replace(
        network,
        feature_cpts=_normalize_cpt(np.array(feature_counts) + _PRIOR_PSEUDOCOUNT * prior.feature_cpts),
        factor_cpts=_normalize_cpt(factor_counts + _PRIOR_PSEUDOCOUNT * prior.factor_cpts),
    )


def _fit_tempering(
    network: PropensityNetwork, values: FloatArray, labels: IntArray, is_labelled: BoolArray
) -> PropensityNetwork:
    """Fit each feature's likelihood exponent, and a drift between types that makes old evidence decay.

    Features are correlated with each other and over time, so untempered likelihoods are overconfident.
    """
    step_count, drive_count = labels.shape
    log_likelihoods = _compute_log_likelihoods(network, values.reshape(step_count * drive_count, -1))
    targets = np.eye(TYPE_COUNT)[labels] * is_labelled[..., None] / is_labelled.sum()
    initial_parameters = _TemperingParameters(
        weight_logits=np.full(_NODE_COUNT, -1.5), drift_logit=np.array(-4.0)
    )

    def apply_tempering(parameters: _TemperingParameters) -> PropensityNetwork:
        drift_matrix = _create_drift_matrix(0.25 * tensor_ops.sigmoid(parameters["drift_logit"]))
        weights = tensor_ops.sigmoid(parameters["weight_logits"])
        return replace(network, weights=weights, transition_matrix=network.transition_matrix @ drift_matrix)

    def compute_loss(parameters: _TemperingParameters) -> float:
        candidate = apply_tempering(parameters)
        likelihoods = candidate.compute_likelihood(log_likelihoods).reshape(
            step_count, drive_count, TYPE_COUNT
        )
        beliefs: list[FloatArray] = [np.zeros((drive_count, TYPE_COUNT))]
        for step in range(step_count):
            beliefs.append(candidate.update_belief(beliefs[-1], likelihoods[step]))
        penalty = anp.sum((parameters["weight_logits"] - initial_parameters["weight_logits"]) ** 2)
        return -anp.sum(targets * anp.log(anp.stack(beliefs[1:]))) + 1e-3 * penalty

    return apply_tempering(minimize_loss(compute_loss, initial_parameters, max_iterations=25))
