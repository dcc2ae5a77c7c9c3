"""Compares a metric between two sets of runs, for sweep comparisons and for the gate against a baseline."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from simbridge.core.formatting import format_count
from simbridge.regression.check_result import CheckResult, Comparison, ComparisonKind, ComparisonVerdict
from simbridge.regression.statistics import (
    CONFIDENCE,
    MeanDifference,
    apply_holm_correction,
    compute_paired_difference,
    compute_unpaired_difference,
)
from simbridge.regression.suite_config import MetricCriterion

_LOW_POWER_RUN_COUNT = 10  # A check on fewer runs carries a note about its statistical power.


class RunGroup(NamedTuple):
    """One side of a comparison: its display name, and a summary row for each of its runs."""

    name: str
    runs: pl.DataFrame


@dataclass(frozen=True)
class Contrast:
    """The difference in one metric between a case and its reference."""

    case: str
    reference: str
    metric: str
    criterion: MetricCriterion
    difference: MeanDifference
    worst_seed: int | None  # Seed of the pair with the largest adverse change. None if unpaired.

    @property
    def adverse_sign(self) -> float:
        """The sign of a change for the worse: -1 if lower is worse, otherwise 1."""
        return -1.0 if self.criterion.worse == "lower" else 1.0

    def __str__(self) -> str:
        difference = self.difference
        change = f"{difference.value:+.3g}"
        if interval := difference.compute_confidence_interval():
            change += f", {CONFIDENCE:.0%} interval {interval[0]:+.3g} to {interval[1]:+.3g}"
        sample_size = format_count(difference.run_count, "pair" if difference.is_paired else "unpaired run")
        return f"was {difference.reference_mean:.4g}, is {difference.mean:.4g} ({change}; {sample_size})"


def compute_contrast(
    group: RunGroup, reference: RunGroup, metric: str, criterion: MetricCriterion
) -> Contrast | None:
    """Compare `metric` in `group` with `reference`, ignoring runs without a finite value.

    The runs are paired by seed if at least half of the smaller group's seeds are shared, and are otherwise
    treated as independent samples. `criterion` gives the adverse direction.

    Returns:
        The contrast, or None if either group has no finite value.
    """
    before, after = (
        runs.select("seed", value=pl.col(metric).cast(pl.Float64)).filter(pl.col("value").is_finite())
        for runs in (reference.runs, group.runs)
    )
    if before.is_empty() or after.is_empty():
        return None
    pairs = before.join(after, on="seed", suffix="_after").sort("seed")
    if 2 * len(pairs) < min(len(before), len(after)):
        difference = compute_unpaired_difference(before["value"].to_numpy(), after["value"].to_numpy())
        worst_seed = None
    else:
        old_values, new_values = pairs["value"].to_numpy(), pairs["value_after"].to_numpy()
        difference = compute_paired_difference(old_values, new_values)
        adverse_changes = old_values - new_values if criterion.worse == "lower" else new_values - old_values
        worst_seed = pairs["seed"][int(adverse_changes.argmax())]
    return Contrast(group.name, reference.name, metric, criterion, difference, worst_seed)


def create_comparison(contrast: Contrast, kind: ComparisonKind, title: str) -> Comparison:
    """Convert `contrast` to its stored form, which the report groups by `kind` and `title`."""
    difference = contrast.difference
    low, high = difference.compute_confidence_interval() or (None, None)
    return Comparison(
        kind=kind,
        title=title,
        case=contrast.case,
        reference=contrast.reference,
        metric=contrast.metric,
        paired=difference.is_paired,
        runs=difference.run_count,
        reference_mean=difference.reference_mean,
        mean=difference.mean,
        difference=difference.value,
        low=low,
        high=high,
        confidence=CONFIDENCE,
        verdict=_classify_contrast(contrast),
    )


def check_no_regression(
    contrasts: list[Contrast], kind: Literal["study", "gate"], false_alarm_rate: float
) -> list[CheckResult]:
    """Return a "not worse" check of `kind` for each of `contrasts`, at the family-wise `false_alarm_rate`.

    A metric that is identical in every run cannot raise a false alarm. It is excluded from Holm's
    correction, where it would reduce the power of the other tests.
    """
    p_values = {
        index: contrast.difference.compute_p_value(contrast.adverse_sign, contrast.criterion.tolerance)
        for index, contrast in enumerate(contrasts)
        if contrast.difference.min_p_value < 1
    }
    significance = apply_holm_correction(list(p_values.values()), false_alarm_rate)
    is_regression = dict(zip(p_values, significance, strict=True))
    return [
        create_contrast_check(contrast, kind, "not worse", passed=not is_regression.get(index, False))
        for index, contrast in enumerate(contrasts)
    ]


def create_contrast_check(
    contrast: Contrast, kind: Literal["study", "gate"], expectation: str, passed: bool
) -> CheckResult:
    """Record whether `contrast` `passed` the `expectation` ("better" or "not worse") as a check of `kind`."""
    failures = {}
    if not passed and contrast.worst_seed is not None:
        failures[contrast.worst_seed] = "the pair with the largest adverse change"
    detail = str(contrast)
    if contrast.difference.run_count < _LOW_POWER_RUN_COUNT:
        detail += f"; fewer than {_LOW_POWER_RUN_COUNT} runs have little power to detect a regression"
    text = f"{contrast.metric} {expectation} than {contrast.reference}"
    return CheckResult(contrast.case, kind, text, passed, detail, failures, contrast.metric)


def _classify_contrast(contrast: Contrast) -> ComparisonVerdict:
    """Classify one difference at `CONFIDENCE`, without correction for multiple tests."""
    difference = contrast.difference
    is_worse, is_better = (
        difference.compute_p_value(sign * contrast.adverse_sign) <= (1 - CONFIDENCE) / 2
        for sign in (1.0, -1.0)
    )
    if not (is_worse or is_better):
        return "unclear" if difference.value or difference.standard_error > 0 else "same"
    if contrast.criterion.worse is None:
        return "changed"
    return "worse" if is_worse else "better"
