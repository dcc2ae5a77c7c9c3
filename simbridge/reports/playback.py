"""Find a run's incidents, and encode the frames for assets/playback.js, which draws the drive from above."""

import bisect
import math
from typing import NamedTuple

import numpy as np
import polars as pl

from simbridge.analysis.run_data import RunData
from simbridge.core.signals import GAP_SIGNALS, LANE_SIGNALS, TICK_S, TICKS_PER_S
from simbridge.monitor.channels import EYE_CLOSED_THRESHOLD
from simbridge.recording.metrics.lane_keeping import get_lane_widths_m
from simbridge.recording.metrics.signal_arrays import (
    BoolArray,
    find_true_spans,
    get_column,
    interpolate_gaps,
    iter_segments,
)
from simbridge.reports.event_styles import EVENT_STYLES, get_severity_rank
from simbridge.reports.series_encoding import SeriesEncoder

MAX_INCIDENTS = 1000
_PRE_ROLL_S, _POST_ROLL_S = 8.0, 6.0
_MAX_FRAMES = 72_000  # Four hours at the slower frame rate, or every listed incident.
_FRAME_STRIDES = (3, 6)  # In ticks.
_RESOLUTIONS = {"heading_error_deg": 0.1, "speed_mps": 0.05, "brake": 0.05, "turn_signal": 1.0}


class Incident(NamedTuple):
    """Events that share one playback. `kinds` starts with the most severe, which occurs at `time_s`."""

    time_s: float
    kinds: list[str]


def find_incidents(events: pl.DataFrame) -> list[Incident]:
    """Group `events` into incidents, in time order.

    An event within the playback of a more severe or an earlier one joins that incident.
    """
    incidents: list[Incident] = []
    for kind in (kind for kind, style in EVENT_STYLES.items() if style.is_incident):
        for time_s in events.filter(pl.col("kind") == kind)["time_s"]:
            index = bisect.bisect_left(incidents, time_s - _POST_ROLL_S, key=lambda incident: incident.time_s)
            if index == len(incidents) or incidents[index].time_s > time_s + _PRE_ROLL_S:
                incidents.insert(index, Incident(time_s, [kind]))
            elif kind not in incidents[index].kinds:
                incidents[index].kinds.append(kind)
    return incidents


def select_most_severe(incidents: list[Incident], count: int) -> list[Incident]:
    """Return the `count` most severe `incidents`, in time order."""
    ranked = sorted(
        incidents, key=lambda incident: (get_severity_rank(incident.kinds[0]), -len(incident.kinds))
    )
    return sorted(ranked[:count])


def encode_playback(
    data: RunData, incidents: list[Incident], encoder: SeriesEncoder
) -> dict[str, object] | None:
    """Return the playback's JSON, and add its series to `encoder`.

    It covers the whole drive if that fits, else only the time around `incidents`. Returns None if `data` has
    neither a lane position nor a gap.
    """
    stride = next(
        (stride for stride in _FRAME_STRIDES if data.tick_count <= stride * _MAX_FRAMES), _FRAME_STRIDES[-1]
    )
    step_s = stride / TICKS_PER_S
    is_included = np.full(math.ceil(data.tick_count / stride), data.tick_count <= stride * _MAX_FRAMES)
    for time_s, _ in incidents:
        first_frame = max(int((time_s - _PRE_ROLL_S) / step_s), 0)
        is_included[first_frame : int((time_s + _POST_ROLL_S) / step_s) + 1] = True
    frames = _read_frames(data.signals, stride, is_included)
    if all(np.isnan(get_column(frames, name)).all() for name in ("lateral_offset_m", *GAP_SIGNALS)):
        return None

    widths_m = get_lane_widths_m(frames, data.context.lane_width_m)
    lane, lane_count = (
        np.rint(interpolate_gaps(get_column(frames, name))) for name in ("lane", "lane_count")
    )
    # Unless both are known, the page draws one lane on each side of the ego's.
    lane_count = np.where(np.isnan(lane), np.nan, lane_count)
    lane_centre_m = np.where(np.isnan(lane_count), 1, lane) * widths_m
    series = {
        "lane": (lane, 1.0),
        "lane_count": (lane_count, 1.0),
        "lane_width_m": (widths_m, 0.01),
        "lateral_position_m": (lane_centre_m + get_column(frames, "lateral_offset_m"), 0.01),
        **{name: (get_column(frames, name), 0.1) for name in GAP_SIGNALS},
        **{name: (get_column(frames, name), resolution) for name, resolution in _RESOLUTIONS.items()},
    }
    return {
        "series": {name: encoder.add_series(*arguments) for name, arguments in series.items()},
        "frame_count": len(frames),
        "step_s": step_s,
        "spans": _describe_spans(is_included, step_s),
        "most_severe_index": incidents.index(select_most_severe(incidents, 1)[0]) if incidents else None,
        "pre_roll_s": _PRE_ROLL_S,
        "post_roll_s": _POST_ROLL_S,
        "eye_closed_threshold": EYE_CLOSED_THRESHOLD,
        "length_m": data.vehicle_length_m,
        "width_m": data.context.vehicle_width_m,
    }


def _read_frames(signals: pl.LazyFrame, stride: int, is_included: BoolArray) -> pl.DataFrame:
    names, frames = (*LANE_SIGNALS, *GAP_SIGNALS, *_RESOLUTIONS), []
    for first_tick, rows, core_rows in iter_segments(signals, names, stride):
        candidates = rows[core_rows].gather_every(stride)
        frames.append(candidates.filter(is_included[first_tick // stride :][: len(candidates)]))
    return pl.concat(frames)


def _describe_spans(is_included: BoolArray, step_s: float) -> list[dict[str, float]]:
    """Return the time range of each contiguous span of frames, and its indices in the encoded series."""
    spans, first_frame = [], 0
    for start, end in zip(*(edges.tolist() for edges in find_true_spans(is_included)), strict=True):
        last_frame = first_frame + end - start - 1
        time_range = {"start_s": start * step_s, "end_s": end * step_s + TICK_S}
        spans.append(time_range | {"first_frame": first_frame, "last_frame": last_frame})
        first_frame = last_frame + 1
    return spans
