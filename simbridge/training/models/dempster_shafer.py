"""Dempster-Shafer decision-level fusion, after Sun et al. 2015.

A mass function has four columns: the three fatigue classes, and then ignorance (the mass on the whole frame).
"""

import numpy as np

from simbridge.training import tensor_ops
from simbridge.training.onnx_tracer import Value

CLASS_COUNT = 3
MASS_COUNT = CLASS_COUNT + 1
VACUOUS_MASSES = np.array([0.0, 0, 0, 1])  # Total ignorance.
# The paper gives none of these thresholds. Its Table 7 leaves a conflict of 0.835 uncorrected, and decides
# on a belief of 0.471 with a margin of 0.164.
_CONFLICT_THRESHOLD, _MIN_MARGIN, _MIN_BELIEF = 0.85, 0.1, 0.45

_IGNORANCE_TO_CLASSES = np.outer(VACUOUS_MASSES, 1 - VACUOUS_MASSES)


def _combine_conjunctively(first: Value, second: Value) -> Value:
    """Apply Dempster's rule without its normalization."""
    return (
        first * (second @ (np.eye(MASS_COUNT) + _IGNORANCE_TO_CLASSES))
        + (first @ _IGNORANCE_TO_CLASSES) * second
    )


def compute_conflict(first: Value, second: Value) -> Value:
    """Return the conflict K between the mass functions `first` and `second` (Equation 3)."""
    return 1 - tensor_ops.sum_rows(_combine_conjunctively(first, second), MASS_COUNT)


def apply_discount(masses: Value, reliability: Value) -> Value:
    """Scale `masses` by `reliability` (0 to 1) and assign the remainder to ignorance (Equation 4)."""
    return masses * reliability + (1 - reliability) * VACUOUS_MASSES


def combine_masses(first: Value, second: Value) -> Value:
    """Fuse `first` and `second` by Dempster's rule.

    If their conflict is high, both are first discounted by the belief factor of Equation 5.
    """
    conflict, difference = compute_conflict(first, second), first - second
    distance = tensor_ops.sqrt(0.5 * tensor_ops.sum_rows(difference * difference, MASS_COUNT))
    # The paper's confidence level, averaged over both sources. A source's level against itself is 0.
    confidence = 0.5 * tensor_ops.sqrt(tensor_ops.clip(conflict, 0.0, 1.0) * distance)
    reliability = tensor_ops.where(
        conflict < _CONFLICT_THRESHOLD, 1.0, (1 - confidence) * tensor_ops.exp(confidence)
    )
    combined = _combine_conjunctively(apply_discount(first, reliability), apply_discount(second, reliability))
    return tensor_ops.normalize_rows(combined, MASS_COUNT)


def compute_pignistic_probabilities(masses: Value) -> Value:
    """Convert `masses` to class probabilities by splitting the ignorance equally."""
    return masses @ np.vstack([np.eye(CLASS_COUNT), np.full(CLASS_COUNT, 1 / CLASS_COUNT)])


def select_class(masses: Value, previous_class: Value) -> Value:
    """Return the index of the class that dominates `masses`, or else `previous_class` (Equation 6)."""
    basis = np.eye(MASS_COUNT)
    # Each class has three linear conditions: its own belief, and its margin over each other class.
    pairs = [(candidate, other) for candidate in range(CLASS_COUNT) for other in range(CLASS_COUNT)]
    coefficients = [basis[i] if i == j else basis[i] - basis[j] for i, j in pairs]
    thresholds = [_MIN_BELIEF if i == j else _MIN_MARGIN for i, j in pairs]
    is_satisfied = tensor_ops.to_float(masses @ np.transpose(coefficients) > np.array(thresholds))
    satisfied_counts = is_satisfied @ tensor_ops.create_pooling_matrix([i for i, _ in pairs])
    is_dominant = tensor_ops.to_float(satisfied_counts > CLASS_COUNT - 0.5)
    has_dominant_class = tensor_ops.sum_rows(is_dominant, CLASS_COUNT) > 0.5
    dominant_class = is_dominant @ np.arange(CLASS_COUNT, dtype=float)[:, None]
    return tensor_ops.where(has_dominant_class, dominant_class, previous_class)
