"""Tests of the difference between two means, and Holm's correction for multiple tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# scipy.stats takes three times as long to import as scipy.special. The tests compare against it.
from scipy.special import binom, stdtr, stdtrit

CONFIDENCE = 0.95
_ROUNDING_TOLERANCE = 1e-13
type Sample = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class MeanDifference:
    """The difference `mean - reference_mean`, with a Student's t distribution for its sampling error.

    Attributes:
        reference_mean: Mean of the reference sample.
        mean: Mean of the compared sample.
        run_count: Size of the compared sample.
        is_paired: Whether the samples are paired by seed.
        standard_error: Standard error of the difference. NaN if a sample has fewer than two values.
        degrees_of_freedom: Degrees of freedom of the t distribution.
        min_p_value: The smallest p-value that a permutation test could give for these samples. It is a
            floor on the t-test's p-value, which is 0 for a few runs that happen to have no variance.
    """

    reference_mean: float
    mean: float
    run_count: int
    is_paired: bool
    standard_error: float
    degrees_of_freedom: float
    min_p_value: float

    @property
    def value(self) -> float:
        """The difference, or 0 if it is only a rounding error, as left by changes that cancel."""
        is_equal = math.isclose(self.mean, self.reference_mean, rel_tol=_ROUNDING_TOLERANCE)
        return 0.0 if is_equal else self.mean - self.reference_mean

    def compute_confidence_interval(self) -> tuple[float, float] | None:
        """Return the two-sided interval at `CONFIDENCE`, or None if the standard error is unknown."""
        half_width = float(stdtrit(self.degrees_of_freedom, (1 + CONFIDENCE) / 2)) * self.standard_error
        return None if math.isnan(half_width) else (self.value - half_width, self.value + half_width)

    def compute_p_value(self, sign: float, margin: float = 0.0) -> float:
        """Return the one-sided p-value for a true difference beyond `margin`.

        Args:
            sign: 1 tests for an increase, -1 for a decrease.
            margin: Magnitude of change that the null hypothesis includes, in the metric's unit.
        """
        excess = sign * self.value - margin
        if math.isnan(self.standard_error) or excess <= 0:
            return 1.0
        t_statistic = excess / self.standard_error if self.standard_error else math.inf
        return max(float(stdtr(self.degrees_of_freedom, -t_statistic)), self.min_p_value)


def compute_paired_difference(reference: Sample, values: Sample) -> MeanDifference:
    """Compare `values` with `reference` element by element, as in a paired t-test."""
    differences, pair_count = values - reference, len(values)
    return MeanDifference(
        reference_mean=float(reference.mean()),
        mean=float(values.mean()),
        run_count=pair_count,
        is_paired=True,
        standard_error=math.sqrt(_compute_variance(differences) / pair_count),
        degrees_of_freedom=pair_count - 1,
        min_p_value=0.5 ** int(np.count_nonzero(differences)),
    )


def compute_unpaired_difference(reference: Sample, values: Sample) -> MeanDifference:
    """Compare the independent samples `values` and `reference`, as in a two-sample t-test.

    For skewed counts and unequal sample sizes, Welch's standard error is too small in one tail and the
    pooled standard error in the other. The larger of the two is used, with Welch's degrees of freedom.
    """
    m, n = len(reference), len(values)
    standard_error = degrees_of_freedom = math.nan
    if min(m, n) > 1:
        reference_variance, variance = _compute_variance(reference), _compute_variance(values)
        welch_variance = reference_variance / m + variance / n
        pooled_variance = ((m - 1) * reference_variance + (n - 1) * variance) / (m + n - 2) * (1 / m + 1 / n)
        standard_error = math.sqrt(max(welch_variance, pooled_variance))
        denominator = (reference_variance / m) ** 2 / (m - 1) + (variance / n) ** 2 / (n - 1)
        degrees_of_freedom = welch_variance**2 / denominator if denominator else m + n - 2
    return MeanDifference(
        reference_mean=float(reference.mean()),
        mean=float(values.mean()),
        run_count=n,
        is_paired=False,
        standard_error=standard_error,
        degrees_of_freedom=degrees_of_freedom,
        min_p_value=_compute_min_unpaired_p_value(reference, values),
    )


def apply_holm_correction(p_values: Sequence[float], false_alarm_rate: float) -> list[bool]:
    """Return whether each of `p_values` is significant at the family-wise error rate `false_alarm_rate`."""
    is_significant = [False] * len(p_values)
    for rank, index in enumerate(np.argsort(p_values, kind="stable")):
        if p_values[index] > false_alarm_rate / (len(p_values) - rank):
            break
        is_significant[index] = True
    return is_significant


def _compute_min_unpaired_p_value(reference: Sample, values: Sample) -> float:
    """Return the probability of the most extreme assignment of the runs to the two samples."""
    m, n = len(reference), len(values)
    min_p_value = 1 / float(binom(m + n, n))
    # Only the runs that differ from the mode, such as those with a collision, carry evidence.
    mode_count = int(np.unique(np.concatenate([reference, values]), return_counts=True)[1].max())
    non_mode_count = m + n - mode_count
    if non_mode_count < min(m, n):
        sample_fraction = (n if values.std() > reference.std() else m) / (m + n)
        return max(min_p_value, sample_fraction**non_mode_count)
    return min_p_value


def _compute_variance(values: Sample) -> float:
    return float(values.var(ddof=1)) if len(values) > 1 else math.nan
