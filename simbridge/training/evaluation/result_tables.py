"""Format evaluation scores as Markdown tables or as JSON data."""

import math

from simbridge.core.signals import VEHICLE_GROUPS
from simbridge.training.evaluation.bootstrap import MetricEstimate
from simbridge.training.evaluation.evaluator import Scores
from simbridge.training.evaluation.metrics import MATCHED_SENSITIVITY
from simbridge.training.model_card import format_markdown_table


def _get_policy_columns(policy: str) -> dict[str, tuple[str, str]]:
    return {
        f"{policy}_drowsy_warned": ("Drowsy time warned", ".0%"),
        f"{policy}_alert_warned": ("Alert time warned", ".1%"),
        f"{policy}_false_alerts_per_h": ("False alerts / alert h", ".2f"),
        f"{policy}_lead_time_min": ("Lead time, min", ".1f"),
    }


# By table title and then by metric name: the column heading and the format specification.
_TABLE_COLUMNS = {
    "Estimates": {
        "sensitivity": ("Sensitivity", ".2f"),
        "specificity": ("Specificity", ".2f"),
        "f": ("f", ".2f"),
        "auc": ("AUC", ".3f"),
        "calibration_error": ("Calibration error", ".2f"),
        "answered": ("Answered", ".0%"),
    },
    "Default policy": _get_policy_columns("default"),
    f"At {MATCHED_SENSITIVITY:.0%} sensitivity": _get_policy_columns("matched"),
    "Propensity": {
        "accuracy": ("Right type", ".0%"),
        "within_one_type": ("Within one", ".0%"),
        "auc": ("AUC radical v common", ".3f"),
        "follows_change_s": ("Follows a change, s", ".0f"),
        "answered": ("Answered", ".0%"),
    },
}


def format_metric(metric: MetricEstimate | None, format_spec: str) -> str:
    """Format `metric` as "value (low to high)" with `format_spec`, or as "-" if it is undefined."""
    if metric is None or math.isnan(metric.value):
        return "-"
    value = format(metric.value, format_spec)
    if math.isnan(metric.low):
        return value
    return value + f" ({metric.low:{format_spec}} to {metric.high:{format_spec}})".replace("%", "")


def format_scores(scores: Scores) -> str:
    """Format `scores` as Markdown tables. A table lists the models that have its first metric."""
    tables = []
    for title, columns in _TABLE_COLUMNS.items():
        rows = [
            [model_name, *(format_metric(metrics.get(name), spec) for name, (_, spec) in columns.items())]
            for model_name, metrics in scores.items()
            if next(iter(columns)) in metrics
        ]
        if rows:
            tables.append(format_markdown_table([title, *(heading for heading, _ in columns.values())], rows))
    if propensity_scores := {
        name: metrics for name, metrics in scores.items() if VEHICLE_GROUPS[0] in metrics
    }:
        rows = [
            [group, *(format_metric(metrics[group], ".0%") for metrics in propensity_scores.values())]
            for group in VEHICLE_GROUPS
        ]
        if defined_rows := [row for row in rows if row[1] != "-"]:
            tables.append(format_markdown_table(["Right type by group", *propensity_scores], defined_rows))
    return "\n\n".join(tables)


def serialize_scores(scores: Scores) -> dict[str, dict[str, dict[str, float | None]]]:
    """Convert `scores` to JSON data, with None for each value that is not finite."""

    def serialize_metric(metric: MetricEstimate) -> dict[str, float | None]:
        return {field: value if math.isfinite(value) else None for field, value in metric._asdict().items()}

    return {
        model_name: {name: serialize_metric(metric) for name, metric in metrics.items()}
        for model_name, metrics in scores.items()
    }
