"""Histograms of each metric in each case of a suite."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
import polars as pl

from simbridge.recording.metrics.signal_arrays import FloatArray, IndexArray, get_column
from simbridge.reports.axis_scale import AxisScale

BIN_COUNT = 60


class CheckEntry(TypedDict):
    """The keys of an entry of `checks` in suite.json that lay out a histogram."""

    case: str
    metric: str | None
    kind: str
    passed: bool
    min: float | None
    max: float | None


@dataclass(frozen=True)
class CaseHistogram:
    """The distribution of one metric in one case.

    Attributes:
        finite_count: The number of runs with a finite value.
        non_finite_count: The number of other runs.
        limits: The limits of the case's checks on this metric.
        quantiles: The minimum, the three quartiles and the maximum.
        bars_path: The histogram, as an SVG path in a box of BIN_COUNT by 100.
        failed_bars_path: The same for only the runs beyond a per-run limit.
    """

    case: str
    finite_count: int
    non_finite_count: int
    limits: list[float]
    quantiles: Sequence[float] = ()
    mean: float | None = None
    bars_path: str = ""
    failed_bars_path: str = ""


@dataclass(frozen=True)
class MetricDistribution:
    """The histograms of one metric on a shared axis."""

    metric: str
    scale: AxisScale
    histograms: list[CaseHistogram]
    quantiles: list[float]  # The minimum, median and maximum over all cases.
    has_failed_check: bool


def build_distributions(
    summary: pl.DataFrame, checks: Sequence[CheckEntry]
) -> tuple[list[MetricDistribution], dict[str, float]]:
    """Build the histograms of `summary`, which has one row per run, with the limits of `checks`.

    Returns:
        The metrics that vary, ordered failed, checked, unchecked; and the value of each constant metric.
    """
    checks_by_metric_and_case = defaultdict(list)
    for check in checks:
        checks_by_metric_and_case[check["metric"], check["case"]].append(check)
    runs_by_case = summary.partition_by("case", as_dict=True)
    distributions, constants = [], {}
    for metric, dtype in summary.schema.items():
        if not dtype.is_numeric() or metric == "seed" or metric.startswith("wall_"):
            continue
        values = get_column(summary, metric)
        finite_values = values[np.isfinite(values)]
        if not len(finite_values):
            continue
        if len(finite_values) == len(values) and np.ptp(finite_values) == 0:
            constants[metric] = float(finite_values[0])
            continue
        metric_checks = [check for check in checks if check["metric"] == metric]
        axis_values = [float(finite_values.min()), float(finite_values.max()), *_get_limits(metric_checks)]
        scale = AxisScale.from_range(min(axis_values), max(axis_values), max_steps=5)
        histograms = [
            _build_histogram(case, get_column(runs, metric), scale, checks_by_metric_and_case[metric, case])
            for (case,), runs in runs_by_case.items()
        ]
        quantiles = np.quantile(finite_values, [0, 0.5, 1]).tolist()
        has_failed_check = not all(check["passed"] for check in metric_checks)
        distributions.append(MetricDistribution(metric, scale, histograms, quantiles, has_failed_check))
    checked_metrics = {check["metric"] for check in checks}
    distributions.sort(key=lambda chart: (not chart.has_failed_check, chart.metric not in checked_metrics))
    return distributions, constants


def _get_limits(
    checks: Sequence[CheckEntry], bounds: Sequence[Literal["min", "max"]] = ("min", "max")
) -> list[float]:
    return [limit for check in checks for bound in bounds if (limit := check[bound]) is not None]


def _build_histogram(
    case: str, values: FloatArray, scale: AxisScale, checks: Sequence[CheckEntry]
) -> CaseHistogram:
    finite_values = values[np.isfinite(values)]
    if not len(finite_values):
        return CaseHistogram(case, 0, len(values), _get_limits(checks))
    per_run_checks = [check for check in checks if check["kind"] == "run"]
    lower_limit = max(_get_limits(per_run_checks, ["min"]), default=-np.inf)
    upper_limit = min(_get_limits(per_run_checks, ["max"]), default=np.inf)
    # Each bar is centred on its value, so that the bar for a value of 0 is at the axis's 0.
    bin_indices = np.rint(BIN_COUNT * (finite_values - scale.low) / (scale.high - scale.low)).astype(np.intp)
    max_count = np.bincount(bin_indices).max()

    def format_bars(indices: IndexArray) -> str:
        counts = np.bincount(indices)
        heights = np.ceil(20 + 80 * counts / max_count)  # A single run stays visible beside a thousand.
        return "".join(
            f"M{index - 0.45:g} 100v-{heights[index]:g}h.9V100" for index in np.flatnonzero(counts)
        )

    return CaseHistogram(
        case,
        finite_count=len(finite_values),
        non_finite_count=len(values) - len(finite_values),
        limits=_get_limits(checks),
        quantiles=np.quantile(finite_values, [0, 0.25, 0.5, 0.75, 1]).tolist(),
        mean=float(finite_values.mean()),
        bars_path=format_bars(bin_indices),
        failed_bars_path=format_bars(
            bin_indices[(finite_values < lower_limit) | (finite_values > upper_limit)]
        ),
    )
