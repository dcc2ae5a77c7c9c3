"""The timeline panels of a run's report."""

import math
from dataclasses import replace
from itertools import cycle

import numpy as np
import polars as pl

from simbridge.analysis.ddaw import WARNING_ALLOWED_KSS
from simbridge.core.events import ALERT_KINDS, INTERVENTION_KINDS
from simbridge.core.signals import GAP_SIGNALS, VEHICLE_GROUPS
from simbridge.core.units import KPH_PER_MPS
from simbridge.recording.metrics.signal_arrays import get_column
from simbridge.reports.event_styles import get_event_style, get_severity_rank
from simbridge.reports.timeline_panel import Line, Panel
from simbridge.reports.timeline_signals import MAX_POINTS, TimelineSignals

_MAX_EVENTS_PER_ROW = 10_000
_KINDS_SHOWN_ELSEWHERE = ("kss_rating", "kss_prompt", "alert_shown", "eyes_closed")
_COLOURS = ("blue", "teal", "violet", "pink", "brown", "muted")


def build_state_panels(
    signals: TimelineSignals, estimates: pl.DataFrame, events: pl.DataFrame, warning_threshold: float
) -> list[Panel]:
    """Return the panels of the driver's true and estimated state.

    Args:
        signals: Supplies the ground truth.
        estimates: Supplies `p_drowsy`, that of each comparison model, and `propensity`.
        events: Supplies the KSS ratings.
        warning_threshold: The `p_drowsy` from which the monitor warns.
    """
    comparison_columns = [name for name in estimates.columns if name.startswith("p_drowsy_")]
    drowsiness_lines = [
        _create_estimate_line(estimates, "p_drowsy", "estimated"),
        *(
            _create_estimate_line(estimates, name, name.removeprefix("p_drowsy_"), colour)
            for name, colour in zip(comparison_columns, cycle(_COLOURS[1:]))
        ),
        _create_signal_line(signals, "label", "labelled", colour="ink"),
    ]
    ratings = events.filter(pl.col("kind") == "kss_rating", pl.col("value").is_finite())
    return [
        Panel(
            "Sleepiness",
            "KSS",
            [_create_signal_line(signals, "kss", "true", decimals=2, colour="ink")],
            axis_includes=(1, 9),
            ticks={1: "alert 1", 5: "5", 9: "sleepy 9"},
            thresholds=[WARNING_ALLOWED_KSS],
            markers=ratings.select("time_s", "value").rows(),
            height_px=72,
        ),
        Panel(
            "Drowsiness",
            "probability",
            drowsiness_lines,
            axis_includes=(0, 1),
            thresholds=[warning_threshold],
            height_px=72,
        ),
        Panel(
            "Propensity",
            "class",
            [
                _create_estimate_line(estimates, "propensity", "estimated"),
                _create_signal_line(signals, "true_propensity", "true", decimals=2, colour="ink"),
            ],
            axis_includes=(0, 4),
            ticks={0: "conservative", 2: "common", 4: "radical"},
        ),
    ]


def build_event_panels(events: pl.DataFrame) -> list[Panel]:
    """Return one panel for the monitor's `events` and one for the others, each with a row per kind."""
    rows_by_kind = {}
    is_muted = pl.col("presented").eq_missing(False)
    for (kind,), group in events.filter(~pl.col("kind").is_in(_KINDS_SHOWN_ELSEWHERE)).group_by("kind"):
        rows_by_kind[kind] = get_event_style(kind)._asdict() | {
            "times_s": _downsample_event_times(group.filter(~is_muted)["time_s"]),
            "muted_times_s": _downsample_event_times(group.filter(is_muted)["time_s"]),
        }
    kinds = sorted(rows_by_kind, key=lambda kind: (get_severity_rank(kind), kind))
    monitor_kinds = (*ALERT_KINDS, *INTERVENTION_KINDS, "command")
    return [
        Panel(
            "Alerts",
            "hollow: muted" if any(row["muted_times_s"] for row in rows_by_kind.values()) else "",
            rows=[rows_by_kind[kind] for kind in kinds if kind in monitor_kinds],
        ),
        Panel("Events", rows=[rows_by_kind[kind] for kind in kinds if kind not in monitor_kinds]),
    ]


def _downsample_event_times(times_s: pl.Series) -> list[float]:
    """Keep the first event per time bucket if there are too many, as when every tick is an overrun."""
    if len(times_s) > _MAX_EVENTS_PER_ROW:
        times_s = times_s.filter((times_s * _MAX_EVENTS_PER_ROW // times_s[-1]).is_first_distinct())
    return times_s.round(2).to_list()


def build_signal_panels(
    signals: TimelineSignals, estimates: pl.DataFrame, vehicle_width_m: float
) -> list[Panel]:
    """Return the panels of the sensed `signals`, and of the vehicle group in `estimates`.

    `vehicle_width_m` sets the offsets at which a tyre is on a lane line.
    """

    def create_sensor_lines(name: str, decimals: int = 1) -> list[Line]:
        return [
            _create_signal_line(signals, name, "measured", decimals),
            _create_signal_line(signals, f"true_{name}", "true", decimals, "faint"),
        ]

    gap_lines = [
        replace(
            _create_signal_line(signals, name, " ".join(name.split("_")[1:-1]), colour=colour),
            is_visible=name in ("gap_front_m", "gap_rear_m"),
            max_points=MAX_POINTS // 3,
        )
        for name, colour in zip(GAP_SIGNALS, _COLOURS, strict=True)
    ]
    closure_line = _create_signal_line(signals, "closure_s", "so far", decimals=2, colour="violet")
    speed_lines = [
        replace(line, values=KPH_PER_MPS * line.values) for line in create_sensor_lines("speed_mps")
    ]
    return [
        _build_lane_panel(signals, vehicle_width_m),
        Panel("Steering", "°", create_sensor_lines("steering_wheel_deg")),
        Panel(
            "Eye openness",
            lines=create_sensor_lines("eye_openness", decimals=2),
            axis_includes=(0, 1),
            ticks={0: "shut 0", 1: "open 1"},
        ),
        Panel("Eyes shut", "s", [replace(closure_line, follows_maximum=True)], axis_includes=(0, 1)),
        _build_gaze_panel(signals),
        Panel("Speed", "km/h", speed_lines),
        Panel("Gaps", "m", gap_lines, axis_includes=(0, 10)),
        _build_vehicle_group_panel(estimates),
    ]


def _create_signal_line(
    signals: TimelineSignals, name: str, label: str, decimals: int = 1, colour: str = "blue"
) -> Line:
    values = signals.values[name]
    return Line(
        name=name, label=label, values=values, step_s=signals.step_s, decimals=decimals, colour=colour
    )


def _create_estimate_line(estimates: pl.DataFrame, name: str, label: str, colour: str = "blue") -> Line:
    values, start_s = get_column(estimates, name), estimates["time_s"][0] if len(estimates) else 0.0
    return Line(name=name, label=label, values=values, step_s=1.0, decimals=2, colour=colour, start_s=start_s)


def _build_lane_panel(signals: TimelineSignals, vehicle_width_m: float) -> Panel:
    widths_m = signals.values["lane_width_m"]
    clearance_m = (float(np.median(widths_m)) - vehicle_width_m) / 2 if len(widths_m) else 0.0
    max_offset_m = float(np.nanmax(np.abs(signals.values["lane_keeping_m"]), initial=0.5))
    axis_limit_m = max(1.15 * clearance_m, max_offset_m)
    tick_m = math.floor(2 * axis_limit_m) / 2
    return Panel(
        "Lane position",
        "m",
        [
            _create_signal_line(signals, "lane_keeping_m", "keeping lane", decimals=2),
            _create_signal_line(signals, "lane_change_m", "changing lane", decimals=2, colour="faint"),
        ],
        axis_includes=(-axis_limit_m, axis_limit_m),
        ticks={-tick_m: f"right {tick_m:g}", 0: "0", tick_m: f"left {tick_m:g}"},
        thresholds=[-clearance_m, clearance_m],
        primary_line_count=2,
        height_px=84,
    )


def _build_gaze_panel(signals: TimelineSignals) -> Panel:
    """Plot the gaze angles, or those of the head where the run has no gaze."""
    lines = []
    for axis, colour in (("pitch", "blue"), ("yaw", "teal")):
        source = "head" if np.isnan(signals.values[f"gaze_{axis}_deg"]).all() else "gaze"
        line = _create_signal_line(signals, f"{source}_{axis}_deg", f"{source} {axis}", 0, colour)
        lines.append(replace(line, max_points=MAX_POINTS // 3))
    return Panel("Looking", "°", lines, axis_includes=(-40, 40), primary_line_count=2)


def _build_vehicle_group_panel(estimates: pl.DataFrame) -> Panel:
    if "vehicle_group" not in estimates.columns:
        return Panel("Vehicle group")
    observed_groups = set(estimates["vehicle_group"].unique())
    groups = [name for name in reversed(VEHICLE_GROUPS) if name in observed_groups]
    row_index = pl.col("vehicle_group").cast(pl.String).cast(pl.Enum(groups)).to_physical()
    line = _create_estimate_line(estimates.with_columns(row_index), "vehicle_group", "now", "teal")
    rows = [{"label": name, "colour": "teal"} for name in groups]
    return Panel("Vehicle group", lines=[replace(line, decimals=0)], rows=rows)
