"""The driver's reaction time to each alert."""

import numpy as np
import polars as pl

from simbridge.core.signals import TICK_S, TICKS_PER_S
from simbridge.monitor.channels import EYE_HALF_CLOSED_THRESHOLD
from simbridge.monitor.policy.distraction_alert import is_off_road_direction
from simbridge.recording.metrics.signal_arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    get_column,
    iter_segments,
)

_RESPONSE_WINDOW_TICKS = 10 * TICKS_PER_S
_STEERING_THRESHOLD_DEG, _BRAKE_THRESHOLD = 2.0, 0.1  # The usual thresholds of take-over studies.
_RESPONSE_SIGNALS = ("eye_openness", "steering_wheel_deg", "brake")
_DIRECTION_SIGNALS = ("gaze_yaw_deg", "gaze_pitch_deg", "head_yaw_deg", "head_pitch_deg")
_RESPONSE_COLUMNS = ("eyes_s", "steering_s", "brake_s")
_INTERVENTION_KINDS_BY_RESPONSE = {
    "steering_s": ["lane_keeping", "safe_stop", "steering_wheel_deg"],
    "brake_s": ["emergency_braking", "safe_stop", "brake"],
}


def compute_reaction_times(
    signals: pl.LazyFrame, alerts: pl.DataFrame, interventions: pl.DataFrame
) -> pl.DataFrame:
    """Return `alerts` with the columns `eyes_s`, `steering_s`, `brake_s` and their minimum, `reaction_s`.

    A time is null if there was no such response within 10 s.

    Args:
        signals: One row per tick.
        alerts: One row per alert, with `time_s`, in time order.
        interventions: The `time_s` and `kind` of each intervention that acted, in time order. The kind of
            a plug-in's command is its control.
    """
    alert_ticks = np.rint(get_column(alerts, "time_s") * TICKS_PER_S).astype(np.intp)
    tables = []
    for first_tick, rows, core_rows in iter_segments(signals, _RESPONSE_SIGNALS + _DIRECTION_SIGNALS):
        onset_rows = alert_ticks - first_tick + core_rows.start
        is_in_segment = (onset_rows >= core_rows.start) & (onset_rows < core_rows.stop)
        response_times = _compute_response_times(rows, onset_rows[is_in_segment])
        tables.append(alerts.filter(is_in_segment).with_columns(response_times))
    table = pl.concat(tables)
    table = table.with_columns(
        _mask_interventions(table, name, interventions) for name in _INTERVENTION_KINDS_BY_RESPONSE
    )
    return table.with_columns(reaction_s=pl.min_horizontal(_RESPONSE_COLUMNS))


def _mask_interventions(table: pl.DataFrame, response_column: str, interventions: pl.DataFrame) -> pl.Expr:
    """Null a response that follows an intervention on the same control, which the signals include."""
    kinds = _INTERVENTION_KINDS_BY_RESPONSE[response_column]
    intervention_times_s = get_column(interventions.filter(pl.col("kind").is_in(kinds)), "time_s")
    response_times_s = get_column(table, "time_s") + get_column(table, response_column) + TICK_S / 2
    window_starts_s = response_times_s - _RESPONSE_WINDOW_TICKS * TICK_S
    start_indices, end_indices = np.searchsorted(intervention_times_s, [window_starts_s, response_times_s])
    return pl.when(pl.Series(start_indices == end_indices)).then(response_column)


def _compute_response_times(signals: pl.DataFrame, onset_rows: IndexArray) -> list[pl.Series]:
    def extract_windows(name: str) -> FloatArray:
        """Return signal `name` from each onset, with shape (alerts, window ticks + 1)."""
        padded = np.pad(get_column(signals, name), (0, _RESPONSE_WINDOW_TICKS + 1), constant_values=np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(padded, _RESPONSE_WINDOW_TICKS + 1)
        return windows[np.minimum(onset_rows, len(signals))]

    openness, steering_deg, brake = map(extract_windows, _RESPONSE_SIGNALS)
    directions_deg = np.array([extract_windows(name) for name in _DIRECTION_SIGNALS])
    # The source is selected at the onset, so that a gaze dropout with a level head is not a return.
    gaze_deg, head_deg = directions_deg[:2], directions_deg[2:]
    yaw_deg, pitch_deg = np.where(np.isnan(gaze_deg[..., :1]), head_deg, gaze_deg)
    is_off_road = is_off_road_direction(yaw_deg, pitch_deg)
    has_returned = is_off_road[:, :1] & ~is_off_road & ~(np.isnan(yaw_deg) & np.isnan(pitch_deg))
    is_open = openness >= EYE_HALF_CLOSED_THRESHOLD
    response_masks = (
        np.where(openness[:, :1] < EYE_HALF_CLOSED_THRESHOLD, is_open, has_returned),
        np.abs(steering_deg - steering_deg[:, :1]) >= _STEERING_THRESHOLD_DEG,
        brake - brake[:, :1] >= _BRAKE_THRESHOLD,
    )
    return [
        pl.Series(name, _find_first_true_s(mask), nan_to_null=True)
        for name, mask in zip(_RESPONSE_COLUMNS, response_masks, strict=True)
    ]


def _find_first_true_s(mask: BoolArray) -> FloatArray:
    return np.where(mask.any(axis=1), mask.argmax(axis=1) / TICKS_PER_S, np.nan)
