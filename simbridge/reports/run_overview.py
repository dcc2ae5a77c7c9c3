"""The text of a run's report: its badges, its overview, and the tables of its metadata."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from simbridge.analysis.ddaw import WARNING_REQUIRED_KSS
from simbridge.analysis.driving_metrics import pool_interval_metrics
from simbridge.analysis.run_data import RunData
from simbridge.core.config import flatten_table
from simbridge.core.events import ALERT_KINDS, INTERVENTION_KINDS
from simbridge.core.formatting import (
    format_clock_time,
    format_count,
    format_duration,
    format_heading,
    format_number,
    format_percent,
)
from simbridge.core.signals import TICKS_PER_S
from simbridge.core.units import KPH_PER_MPS
from simbridge.recording.metrics.definitions import MAX_REPORTED_TTC_S
from simbridge.recording.run_directory import Run
from simbridge.reports.event_styles import EVENT_STYLES
from simbridge.reports.html import BACKEND_LABELS, Overview

_SAFETY_EVENT_LABELS = {"collision": "collision", "off_road": "road departure", "lane_exit": "lane departure"}
_KEY_SIGNAL_LABELS = {
    "eye_openness": "eyes",
    "lateral_offset_m": "lane position",
    "steering_wheel_deg": "steering",
}
_END_REASON_TEXTS = {
    "collision": "The drive ended with the collision.",
    "left_road": "The drive ended when the vehicle left the road.",
    "road_end": "The drive ended at the end of the road.",
    "stopped": "The drive was stopped early.",
}
# The label, the metric, its scale factor and its format.
_KEY_METRICS = (
    ("Mean speed", "mean_speed_mps", KPH_PER_MPS, "{:.0f} km/h"),
    ("Weaving (SDLP)", "sdlp_m", 1, "{:.2f} m"),
    ("Eyes shut (PERCLOS)", "eyes_closed", 100, "{:.1f} %"),
    ("Steering reversals", "large_reversals_per_min", 1, "{:.1f} /min"),
    ("Median headway", "median_headway_s", 1, "{:.1f} s"),
    ("Minimum time to collision", "min_ttc_s", 1, "{:.1f} s"),
)
_MIN_REPORTED_MISSING_FRACTION = 0.01
_MAX_VALUE_LENGTH = 300
_ROUNDED_KSS = (pl.col("value").fill_nan(None) + 0.5).floor()


def build_badges(data: RunData) -> list[str]:
    """Return the short labels beside the title, which identify the source of `data`."""
    info = data.run.info
    if not data.is_simulated:
        if "replay_of" in info:
            return ["Replay of a log"]
        return [
            "Attached to a CARLA vehicle" if data.driver == "attached" else "Signals from another program"
        ]
    human_label = "Human driver, by keyboard" if data.context.keyboard else "Human driver"
    return [
        *(["Replay"] if "replay_of" in info else []),
        "Virtual driver" if data.driver == "virtual" else human_label,
        *([f"Participant {data.participant}", str(data.condition)] if "study" in info else []),
        BACKEND_LABELS.get(info["backend"], info["backend"]),
        f"Seed {info['seed']}",
        f"Warnings {info['warnings']}",
    ]


def build_run_overview(data: RunData, intervals: pl.DataFrame) -> Overview:
    """Summarise the events of `data`, with key metrics pooled from its driving metrics in `intervals`."""
    info, counts = data.run.info, Counter(data.events["kind"])
    alert_count = sum(counts[kind] for kind in ALERT_KINDS)
    alert_noun = "muted alert" if info["warnings"] == "muted" else "alert"
    alert_text = format_count(alert_count, alert_noun) if alert_count else "no alert"
    safety_texts = [
        format_count(counts[kind], noun) for kind, noun in _SAFETY_EVENT_LABELS.items() if counts[kind]
    ]
    if data.is_simulated and not counts["collision"]:
        safety_texts.append("no collision" if safety_texts else "No collision or lane departure")
    headline = f"{', '.join(safety_texts)}; {alert_text}" if safety_texts else alert_text.capitalize()
    paragraphs = [
        *_describe_end_reason(data),
        _describe_drowsiness(data),
        *_describe_monitor_events(counts),
        *_describe_missing_signals(data),
        *(f"{note[:1].upper()}{note[1:]}." for note in info.get("notes", [])),
    ]
    key_metrics = _format_key_metrics(data, intervals)
    if counts["collision"] or counts["off_road"]:
        return Overview("bad", headline, paragraphs, key_metrics)
    if counts["lane_exit"] or alert_count or not info["finished"]:
        return Overview("warn", headline, paragraphs, key_metrics)
    return Overview("good" if data.is_simulated else "plain", headline, paragraphs, key_metrics)


def _describe_end_reason(data: RunData) -> Iterator[str]:
    info = data.run.info
    if not info["finished"]:
        cause = f" ({info['error']})" if "error" in info else ""
        yield f"This run was cut short{cause}. The report covers what had been stored."
    elif text := _END_REASON_TEXTS.get(data.run.summary.get("ended_by", "")):
        yield text


def _describe_drowsiness(data: RunData) -> str:
    """Compare the onset of drowsiness with the first drowsiness warning."""
    onset_s, onset_text = _find_drowsiness_onset(data)
    if not data.warning_times_s:
        return f"{onset_text} There was no drowsiness warning."
    warning_s = data.warning_times_s[0]
    lead_s = onset_s - warning_s if onset_s else 0
    lead_text = f", {format_duration(abs(lead_s))} {'earlier' if lead_s > 0 else 'later'}" if lead_s else ""
    warning_row = data.scan_signal("kss").slice(round(warning_s * TICKS_PER_S), 1)
    warning_kss = warning_row.select(_ROUNDED_KSS.max()).collect().item()
    kss_text = f", at KSS {warning_kss:g}" if warning_kss else ""
    time_text = format_clock_time(warning_s)
    text = f"{onset_text} The first drowsiness warning came at {time_text}{lead_text}{kss_text}."
    if (unwarned_fraction := data.run.summary.get("drowsy_unwarned_share")) is None:
        return text
    return f"{text} A warning was active for {format_percent(1 - unwarned_fraction)} of the drowsy driving."


def _find_drowsiness_onset(data: RunData) -> tuple[float | None, str]:
    """Return when the driver first reached KSS 8 or was labelled drowsy, and a sentence that reports it."""
    ratings = data.events.lazy().filter(pl.col("kind") == "kss_rating").select("time_s", "value")
    drowsy_time_s = pl.when(_ROUNDED_KSS.ge(WARNING_REQUIRED_KSS)).then("time_s")
    query = pl.concat([ratings, data.scan_signal("kss")]).select(_ROUNDED_KSS.max(), drowsy_time_s.min())
    max_kss, onset_s = query.collect(engine="streaming").row(0)
    if max_kss is None and data.has_labels:
        query = data.scan_signal("label").select(pl.when(pl.col("value") == 1).then("time_s").min())
        if (onset_s := query.collect(engine="streaming").item()) is None:
            return None, "The driver was never labelled drowsy."
        return onset_s, f"The driver was labelled drowsy at {format_clock_time(onset_s)}."
    if max_kss is None:
        return None, "Sleepiness was not rated."
    if onset_s is None:
        return None, f"The driver was never sleepier than KSS {max_kss:g}."
    if onset_s == 0:
        return onset_s, f"The driver was at KSS {WARNING_REQUIRED_KSS} or more from the start."
    return onset_s, f"The driver reached KSS {WARNING_REQUIRED_KSS} at {format_clock_time(onset_s)}."


def _describe_monitor_events(counts: Mapping[str, int]) -> Iterator[str]:
    kinds = [kind for kind in (*ALERT_KINDS, *INTERVENTION_KINDS, "command") if counts[kind]]
    if texts := [format_count(counts[kind], EVENT_STYLES[kind].title.lower()) for kind in kinds]:
        yield f"The monitor raised {', '.join(texts)}."


def _describe_missing_signals(data: RunData) -> Iterator[str]:
    texts = []
    for name, label in _KEY_SIGNAL_LABELS.items():
        query = data.scan_signal(name).select(pl.col("value").is_null().mean())
        fraction = query.collect(engine="streaming").item()
        if fraction and fraction >= _MIN_REPORTED_MISSING_FRACTION:
            texts.append(f"{label} ({format_percent(fraction)} of the time)" if fraction < 1 else label)
    if texts:
        yield f"Not measured: {', '.join(texts)}."


def _format_key_metrics(data: RunData, intervals: pl.DataFrame) -> dict[str, str]:
    metrics = pool_interval_metrics(intervals).row(0, named=True)
    texts = {"Duration": format_clock_time(data.duration_s)}
    for label, name, factor, template in _KEY_METRICS:
        if (value := metrics[name]) is not None:
            is_capped = name == "min_ttc_s" and value >= MAX_REPORTED_TTC_S
            texts[label] = f"≥ {value:g} s" if is_capped else template.format(factor * value)
    return texts


def build_metadata_tables(run: Run) -> dict[str, dict[str, str]]:
    """Return all of the run.json of `run` as three key-value tables, by title."""
    other_entries = {key: value for key, value in run.info.items() if key not in ("summary", "scenario")}
    return {
        "Summary": {format_heading(name): format_number(value) for name, value in run.summary.items()},
        "Run": dict(_format_entries(other_entries)),
        "Scenario": dict(_format_entries(run.info.get("scenario") or {})),
    }


def _format_entries(table: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for key, value in flatten_table(table):
        if value not in (None, [], {}):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield key, text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}…"
