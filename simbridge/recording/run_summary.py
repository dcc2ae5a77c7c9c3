"""The keys of a run's summary, and the entries that are counted from its events."""

from collections import Counter
from collections.abc import Mapping, Sequence

from simbridge.core.events import ALERT_KINDS, INTERVENTION_KINDS, Event

type SummaryValue = str | float | None

_GROUND_TRUTH_KIND_BY_KEY = {
    "collisions": "collision",
    "lane_departures": "lane_exit",
    "road_departures": "off_road",
    "lane_changes": "lane_change",
    "lapses": "lapse",
}
_ALERT_KEYS = (
    *("alerts", "alerts_per_h"),
    *(f"{kind}_alerts" for kind in ALERT_KINDS),
    *(f"{kind}_interventions" for kind in INTERVENTION_KINDS),
    *("plugin_commands", "first_drowsiness_alert_s"),
)
_DRIVING_KEYS = (
    *("distance_km", "mean_speed_mps", "sd_accel_mps2", "sdlp_m", "mean_headway_s", "min_ttc_s"),
    *("eyes_closed_s", "mean_kss"),
)
_ESTIMATE_KEYS = (
    *("mean_p_drowsy", "mean_propensity", "warned_share", "drowsiness_brier"),
    *("false_drowsiness_alerts_per_h", "awake_warned_share", "drowsy_unwarned_share", "propensity_error"),
)
SUMMARY_KEYS = (
    *("duration_s", "ended_by"),
    *_GROUND_TRUTH_KIND_BY_KEY,
    *_ALERT_KEYS,
    "traffic_collisions",
    *_DRIVING_KEYS,
    *_ESTIMATE_KEYS,
)
MONITOR_KEYS = frozenset((*_ALERT_KEYS, *_ESTIMATE_KEYS))  # These can change in a replay.


def sort_summary_keys(values: Mapping[str, SummaryValue]) -> dict[str, SummaryValue]:
    """Return `values` with every key of SUMMARY_KEYS first, None where absent, and then any other keys."""
    return {**dict.fromkeys(SUMMARY_KEYS), **values}


def count_alerts(events: Sequence[Event], duration_s: float) -> dict[str, float | None]:
    """Count the alerts and interventions in `events`, muted ones included, over `duration_s`."""
    counts = Counter(event.kind for event in events)
    alert_count = sum(counts[kind] for kind in ALERT_KINDS)
    return {
        "alerts": alert_count,
        "alerts_per_h": alert_count * 3600 / duration_s if duration_s else None,
        **{f"{kind}_alerts": counts[kind] for kind in ALERT_KINDS},
        **{f"{kind}_interventions": counts[kind] for kind in INTERVENTION_KINDS},
        "plugin_commands": counts["command"],
        "first_drowsiness_alert_s": min(
            (event.time_s for event in events if event.kind == "drowsiness"), default=None
        ),
    }


def count_events(events: Sequence[Event], duration_s: float) -> dict[str, float | None]:
    """Count the ground-truth events, alerts and interventions in `events`, over `duration_s`."""
    counts = Counter(event.kind for event in events)
    ground_truth_counts = {key: counts[kind] for key, kind in _GROUND_TRUTH_KIND_BY_KEY.items()}
    return {**ground_truth_counts, **count_alerts(events, duration_s)}
