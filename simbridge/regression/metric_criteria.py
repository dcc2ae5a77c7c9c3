"""Default metrics of the gate and of sweep comparisons, with each metric's direction and tolerance."""

from simbridge.regression.suite_config import GateConfig, MetricCriterion

# A paired test can detect a difference that is too small to matter. The tolerances that exclude such
# differences are this project's choice; they come from no standard.
DEFAULT_GATE_METRICS = {
    "collisions": MetricCriterion(worse="higher"),
    "road_departures": MetricCriterion(worse="higher"),
    "lane_departures": MetricCriterion(worse="higher"),
    "drowsiness_brier": MetricCriterion(worse="higher", tolerance=0.005),
    "drowsy_unwarned_share": MetricCriterion(worse="higher", tolerance=0.01),
    "false_drowsiness_alerts_per_h": MetricCriterion(worse="higher", tolerance=0.05),
    "propensity_error": MetricCriterion(worse="higher", tolerance=0.02),
}
DEFAULT_COMPARISON_METRICS = ("lane_departures", "collisions", "min_ttc_s", "eyes_closed_s", "alerts_per_h")
# Alert counts have no default direction: more alerts are neither better nor worse.
_DEFAULT_CRITERIA = DEFAULT_GATE_METRICS | {
    "min_ttc_s": MetricCriterion(worse="lower"),
    "eyes_closed_s": MetricCriterion(worse="higher"),
    "lapses": MetricCriterion(worse="higher"),
    "sdlp_m": MetricCriterion(worse="higher"),
    "awake_warned_share": MetricCriterion(worse="higher"),
}


def resolve_criterion(metric: str, gate: GateConfig) -> MetricCriterion:
    """Return the default criterion of `metric`, overridden by the keys that `gate` sets for it."""
    configured = (gate.metrics or {}).get(metric, MetricCriterion())
    default = _DEFAULT_CRITERIA.get(metric, MetricCriterion())
    return default.model_copy(update=configured.model_dump(exclude_unset=True))
