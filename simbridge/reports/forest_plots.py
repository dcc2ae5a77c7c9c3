"""Forest plots of a suite's comparisons: each difference of means with its confidence interval."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from simbridge.reports.axis_scale import AxisScale
from simbridge.reports.case_labels import shorten_case_names


class ComparisonEntry(TypedDict):
    """The keys of an entry of `comparisons` in suite.json that lay out a plot."""

    title: str
    metric: str
    case: str
    verdict: str
    difference: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class ForestPlot:
    """The comparisons of one metric, with one row per case. `labels` maps a case to its short name."""

    metric: str
    scale: AxisScale
    rows: list[ComparisonEntry]
    labels: dict[str, str]

    @property
    def is_unchanged(self) -> bool:
        return all(row["verdict"] == "same" for row in self.rows)


def build_forest_plots(comparisons: Sequence[ComparisonEntry]) -> dict[str, list[ForestPlot]]:
    """Return one plot per metric for each title in `comparisons`. Metrics that got worse come first."""
    rows_by_title: dict[str, dict[str, list[ComparisonEntry]]] = defaultdict(lambda: defaultdict(list))
    for row in comparisons:
        rows_by_title[row["title"]][row["metric"]].append(row)
    plots_by_title = {}
    for title, rows_by_metric in rows_by_title.items():
        labels = shorten_case_names(row["case"] for row in comparisons if row["title"] == title)
        plots = [
            ForestPlot(metric, _fit_scale(rows), rows, labels) for metric, rows in rows_by_metric.items()
        ]
        plots.sort(key=lambda plot: all(row["verdict"] != "worse" for row in plot.rows))
        plots_by_title[title] = plots
    return plots_by_title


def _fit_scale(rows: Sequence[ComparisonEntry]) -> AxisScale:
    values = [0.0]
    for row in rows:
        values += [value for value in (row["low"], row["difference"], row["high"]) if value is not None]
    return AxisScale.from_range(min(values), max(values), max_steps=3)
