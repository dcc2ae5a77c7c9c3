"""Binary classification metrics. Labels are 0 or 1, and each function's arrays have the same shape."""

import numpy as np
from scipy.stats import mannwhitneyu

from simbridge.training.array_types import BoolArray, FloatArray, IntArray

_CALIBRATION_BIN_COUNT = 10


def compute_balanced_weights(labels: FloatArray, driver_indices: IntArray) -> FloatArray:
    """Return sample weights that give each class in `labels` a total of 0.5, split equally among drivers."""
    classes = labels.astype(int)
    strata = 2 * driver_indices + classes
    sample_counts = np.bincount(strata, minlength=2)
    driver_counts = np.array([np.count_nonzero(sample_counts[label::2]) for label in (0, 1)])
    return 0.5 / (sample_counts[strata] * driver_counts[classes])


def compute_balanced_accuracy(predictions: BoolArray, labels: FloatArray, driver_indices: IntArray) -> float:
    """Return the mean of the sensitivity and specificity of `predictions`, each averaged over drivers.

    This is the objective f of Daza et al. 2014, Equation 11.
    """
    return float(compute_balanced_weights(labels, driver_indices) @ (predictions == labels))


def find_best_threshold(
    scores: FloatArray, labels: FloatArray, driver_indices: IntArray
) -> tuple[float, float]:
    """Return the T that maximizes the balanced accuracy of `scores > T`, and that accuracy.

    T is the threshold of Daza et al. 2014, Equation 10.
    """
    thresholds, threshold_indices = np.unique(scores, return_inverse=True)
    accuracy_changes = compute_balanced_weights(labels, driver_indices) * (1 - 2 * labels)
    accuracies = 0.5 + np.cumsum(np.bincount(threshold_indices, accuracy_changes))
    return float(thresholds[accuracies.argmax()]), float(accuracies.max())


def compute_auc(scores: FloatArray, labels: FloatArray) -> float:
    """Return the area under the ROC curve, or NaN unless `labels` has both classes.

    Samples with a NaN score or label are ignored.
    """
    # SciPy sums the ranks in the input's dtype, and float32 would round that sum.
    positives, negatives = (scores[(labels == label) & ~np.isnan(scores)].astype(float) for label in (1, 0))
    if not positives.size or not negatives.size:
        return np.nan
    u_statistic = mannwhitneyu(positives, negatives, method="asymptotic").statistic
    return float(u_statistic / (positives.size * negatives.size))


def compute_calibration_error(probabilities: FloatArray, labels: FloatArray) -> float:
    """Return the expected calibration error of `probabilities`, over ten bins of equal width.

    Samples with a NaN probability or label are ignored. The result is NaN if none remain.
    """
    is_valid = ~np.isnan(labels) & ~np.isnan(probabilities)
    if not is_valid.any():
        return np.nan
    probabilities, labels = probabilities[is_valid], labels[is_valid]
    bin_indices = np.minimum(probabilities * _CALIBRATION_BIN_COUNT, _CALIBRATION_BIN_COUNT - 1).astype(int)
    return float(np.abs(np.bincount(bin_indices, probabilities - labels)).sum() / len(labels))
