"""Detection of scenario settings that would have no effect.

A scenario is built in layers: its base files, the file itself, then overrides. The loader discards a
setting that a later layer makes unused, and rejects one that its own or an earlier layer makes unused.
"""

from collections.abc import Iterator
from typing import NamedTuple

from simbridge.scenario.schema import Scenario
from simbridge.scenario.script_config import ActionKind

_GENERATOR_KEYS = ("shape", "seed", "length_m", "min_radius_m", "lanes", "lane_width_m", "shoulder_m")
_TRAFFIC_KEYS = ("spacing_m", "truck_share", "speed_spread", "unsteadiness")
_KEYS_BY_ALERT = {
    "drowsiness": ("warn_at", "urgent_at", "hysteresis", "settle_s", "confirm_s", "remind_s"),
    "forward_collision": ("collision_ttc_s", "adapt_collision_timing"),
}


class UnusedSettings(NamedTuple):
    """Dotted `keys` that have no effect because of the value of `cause_key`."""

    keys: tuple[str, ...]
    cause_key: str
    reason: str  # The end of the error message.


def find_unused_settings(scenario: Scenario) -> Iterator[UnusedSettings]:
    """Yield each group of keys that has no effect in `scenario`, whether or not the keys are set."""
    road = scenario.road
    if road.town is not None and road.file is not None:
        yield UnusedSettings(("road.town",), "road.file", "the road comes from road.file")
    if road.is_imported:
        cause_key = "road.file" if road.file else "road.town"
        keys = _add_prefix("road", _GENERATOR_KEYS)
        yield UnusedSettings(keys, cause_key, f"the road comes from {cause_key}")
    else:
        yield UnusedSettings(("road.start",), "road.shape", "it applies to road.file and road.town")
        if road.shape == "straight":
            yield UnusedSettings(("road.seed", "road.min_radius_m"), "road.shape", "the road is straight")
    if scenario.driver.kss is not None:
        keys = ("driver.sleep.slept_h", "driver.sleep.awake_h", "environment.monotony")
        yield UnusedSettings(keys, "driver.kss", "driver.kss keeps sleepiness constant")
    if scenario.driver.secondary_task.rate_per_h == 0:
        cause_key = "driver.secondary_task.rate_per_h"
        yield UnusedSettings(("driver.secondary_task.duration_s",), cause_key, f"{cause_key} is 0")
        if not any(event.action_kind is ActionKind.SECONDARY_TASK for event in scenario.event):
            keys = _add_prefix("driver.secondary_task", ("glance_s", "turns_head"))
            yield UnusedSettings(keys, cause_key, f"{cause_key} is 0, and no event starts a secondary_task")
    if scenario.traffic.vehicles == 0:
        keys = _add_prefix("traffic", _TRAFFIC_KEYS)
        yield UnusedSettings(keys, "traffic.vehicles", "traffic.vehicles is 0")
    for alert, names in _KEYS_BY_ALERT.items():
        if not getattr(scenario.monitor.alerts, alert):
            cause_key = f"monitor.alerts.{alert}"
            yield UnusedSettings(_add_prefix("monitor.alerts", names), cause_key, f"{cause_key} is false")


def find_late_entries(scenario: Scenario) -> Iterator[tuple[str, int]]:
    """Yield (table name, 1-based index) of each event or fault that starts after `scenario` has ended."""
    for number, event in enumerate(scenario.event, 1):
        if (event.at_s or 0) + event.after_s >= scenario.duration_s:
            yield "event", number
    for number, fault in enumerate(scenario.fault, 1):
        if fault.at_s >= scenario.duration_s:
            yield "fault", number


def _add_prefix(table_name: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{table_name}.{name}" for name in names)
