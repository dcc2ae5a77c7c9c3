"""Plausibility checks that detect a wrong unit, sign or origin in a whole column of a log."""

from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.core.eye_validation import OPEN_THRESHOLD, compute_open_balance_s, is_channel_rejected
from simbridge.core.signal_ranges import COLUMN_SPECS, find_out_of_range
from simbridge.core.signals import GAP_SIGNALS, REL_SPEED_SIGNALS
from simbridge.log_import.columns import ASPECT_RATIO_UNIT, TIME_COLUMN, get_unit_factors
from simbridge.log_import.time_repair import ErrorFactory, FloatArray

MIN_OPEN_LID_GAP_MM, MAX_LID_GAP_MM = 4, 20
_OPEN_EYE_RANGES = {
    "m": (MIN_OPEN_LID_GAP_MM / 1000, MAX_LID_GAP_MM / 1000),
    ASPECT_RATIO_UNIT: (0.15, 0.45),
    "share": (0.6, 1.3),
    "mm": (MIN_OPEN_LID_GAP_MM, MAX_LID_GAP_MM),
    "%": (50, 130),
}
_PEDALS = ("throttle", "brake")
_MAX_MEDIAN_HEADING_ERROR_DEG = 20.0
_MAX_CONTACT_DURATION_S = 3.0
_MAX_OUT_OF_RANGE_FRACTION = 0.1
_MAX_OUT_OF_RANGE_DURATION_S = 10.0  # A sensor glitch does not keep varying for this long.
_MAX_ISOLATED_SAMPLES = 2  # This many out-of-range samples are always treated as glitches.
# A shorter column is not checked for its distribution.
_MIN_DURATION_S, _MIN_SPAN_S, _MIN_TIMESTAMP_COUNT = 30.0, 9.0, 50


def mask_out_of_range(
    name: str,
    values: pl.Series,
    times_s: FloatArray,
    counts: Counter[str],
    create_error: ErrorFactory,
    factor: float,
) -> pl.Series:
    """Replace the isolated out-of-range samples of a column by NaN.

    Args:
        name: The column's key in `COLUMN_SPECS`.
        values: The samples, in time order.
        times_s: The time of each sample.
        counts: Its `impossible_samples` entry is incremented.
        create_error: Creates the exception for a row index and a message.
        factor: The factor that was applied to the file's values.

    Raises:
        InputError: So many samples are out of range, or for so long, that the unit must be wrong.
    """
    numbers = values.to_numpy()
    is_invalid = find_out_of_range(name, numbers)
    row_indices = np.flatnonzero(is_invalid)
    if not len(row_indices):
        return values

    measured = np.flatnonzero(~np.isnan(numbers))
    max_count = max(_MAX_OUT_OF_RANGE_FRACTION * len(measured), _MAX_ISOLATED_SAMPLES)
    if (
        len(row_indices) > max_count
        or len(row_indices) == len(measured)
        or _has_long_varying_span(is_invalid[measured], numbers[measured], times_s[measured])
        or (
            len(row_indices) > _MAX_ISOLATED_SAMPLES
            and _is_systematic(name, numbers, numbers[is_invalid], factor)
        )
    ):
        raise create_error(row_indices[0], _format_range_error(name, numbers, is_invalid, factor))
    counts["impossible_samples"] += len(row_indices)
    return values.clone().scatter(row_indices, np.nan)


def find_inverted_rel_speed(table: pl.DataFrame) -> str | None:
    """Return the first relative-speed column of `table` whose sign contradicts its gap's derivative.

    Many logs store the ego's speed minus the other vehicle's, which is the opposite of simbridge's sign.
    """
    for gap_name, speed_name in zip(GAP_SIGNALS, REL_SPEED_SIGNALS, strict=True):
        if "front" not in gap_name or gap_name not in table or speed_name not in table:
            continue
        finite_rows = table.select(TIME_COLUMN, gap_name, speed_name).filter(
            pl.col(gap_name).is_finite(), pl.col(speed_name).is_finite()
        )
        one_row_per_second = finite_rows.filter(pl.col(TIME_COLUMN).floor().diff() > 0)
        times_s, gaps_m, speeds_mps = one_row_per_second.to_numpy().T
        mean_speeds_mps = (speeds_mps[1:] + speeds_mps[:-1]) / 2
        is_moving = np.abs(mean_speeds_mps) > 0.5
        ratios = (np.diff(gaps_m) / np.diff(times_s))[is_moving] / mean_speeds_mps[is_moving]
        if len(ratios) >= 20 and np.mean(np.abs(ratios + 1) < 0.5) > 0.7:
            return speed_name
    return None


def validate_single_vehicle(values: FloatArray, timestamps_s: FloatArray, create_error: ErrorFactory) -> None:
    """Raise the result of `create_error` if `values` interleaves several vehicles under equal `timestamps_s`.

    In such a column, a value is much closer to the value one timestamp earlier than to the previous row.
    """
    timestamp_count = 1 + np.count_nonzero(np.diff(timestamps_s))
    rows_per_timestamp = round(len(values) / timestamp_count)
    if rows_per_timestamp < 2 or timestamp_count < _MIN_TIMESTAMP_COUNT:
        return
    with np.errstate(invalid="ignore"):  # Gaps may be infinite.
        row_steps, timestamp_steps = (np.abs(values[lag:] - values[:-lag]) for lag in (1, rows_per_timestamp))
    row_steps = row_steps[rows_per_timestamp - 1 :]
    is_finite = np.isfinite(row_steps + timestamp_steps)
    if is_finite.any() and np.median(row_steps[is_finite]) > 5 * np.median(timestamp_steps[is_finite]):
        raise create_error(
            0,
            "rows with the same time appear to interleave several vehicles; in a map, 'select' one",
        )


def validate_lateral_origin(offsets_m: FloatArray, times_s: FloatArray, create_error: ErrorFactory) -> None:
    """Raise the result of `create_error` if `offsets_m`, at `times_s`, appear to be measured from a line."""
    is_finite = np.isfinite(offsets_m)
    if is_finite.any() and np.ptp(times_s[is_finite]) >= _MIN_DURATION_S:
        low_m, median_m, high_m = np.quantile(offsets_m[is_finite], [0.1, 0.5, 0.9])
        if 1.3 < abs(median_m) < 2.4 and (low_m > 0.8 or high_m < -0.8):
            raise create_error(
                int(is_finite.argmax()),
                f"the median offset from the lane's centre is {abs(median_m):.1f} m; in a map, give "
                'origin = "right-line" or "left-line", or "centre" if that offset is correct',
            )


def validate_heading_error(angles_deg: FloatArray, times_s: FloatArray, create_error: ErrorFactory) -> None:
    """Raise the result of `create_error` if `angles_deg`, at `times_s`, appear to be a compass heading."""
    is_finite = np.isfinite(angles_deg)
    if is_finite.any() and np.ptp(times_s[is_finite]) >= _MIN_SPAN_S:
        median_deg = np.median(np.abs(angles_deg[is_finite]))
        if median_deg > _MAX_MEDIAN_HEADING_ERROR_DEG:
            raise create_error(
                int(is_finite.argmax()),
                f"the vehicle typically points {median_deg:.0f}° away from its lane, so this is not the "
                "heading relative to the lane; map the relative heading, or leave the signal out",
            )


def validate_front_gap(
    gaps_m: FloatArray, times_s: FloatArray, create_error: ErrorFactory, factor: float
) -> None:
    """Raise the result of `create_error` if `gaps_m` (the file's values times `factor`) stay <= 0."""
    measured = np.flatnonzero(~np.isnan(gaps_m))
    gaps_m, times_s = gaps_m[measured], times_s[measured]
    starts, ends = find_true_spans((gaps_m[1:] <= 0) & (gaps_m[1:] == gaps_m[:-1]))
    if len(long_starts := starts[times_s[ends] - times_s[starts] >= _MAX_CONTACT_DURATION_S]):
        value = f"{gaps_m[long_starts[0]] / (factor or 1):g}"
        raise create_error(
            measured[long_starts[0]],
            f"the gap stays at {value}; in a map, set nobody = {value} if that means no vehicle, "
            f"or else missing = {value}",
        )


def infer_eye_unit(values: FloatArray) -> str | None:
    """Return the unit that fits the typical level of the eye measure `values`, or None."""
    values = values[np.isfinite(values)]
    level = np.quantile(values, 0.75) if len(values) else np.nan
    return next((unit for unit, (low, high) in _OPEN_EYE_RANGES.items() if low < level < high), None)


def validate_eye_openness(
    openness: FloatArray, times_s: FloatArray, create_error: ErrorFactory, factor: float
) -> None:
    """Raise the result of `create_error` if the monitor would reject `openness` as a faulty channel.

    Args:
        openness: The samples, in time order.
        times_s: The time of each sample.
        create_error: Creates the exception for a row index and a message.
        factor: The factor that was applied to the file's values.
    """
    is_finite = np.isfinite(openness)
    openness, times_s = openness[is_finite], times_s[is_finite]
    if not len(times_s) or (duration_s := np.ptp(times_s)) < _MIN_SPAN_S:
        return
    is_open = openness > OPEN_THRESHOLD
    starts, ends = find_true_spans(is_open)
    blink_count = np.count_nonzero(times_s[ends - 1] - times_s[starts] < 0.5)
    if is_open.mean() < 0.3 and blink_count > max(duration_s / 20, len(starts) / 2):
        message = (
            "the value is high only for the length of a blink, so it measures closure, not openness; "
            "in a map, set sign = -1 and offset = 1"
        )
    elif is_channel_rejected(compute_open_balance_s(times_s, openness)):
        unit = infer_eye_unit(openness / (factor or 1)) if np.ptp(openness) > 0 else None
        advice = (
            f'the values fit unit = "{unit}"; set that in a map'
            if unit and unit != "share"
            else "map another column, or 'ignore' this one"
        )
        message = (
            f"the eye is never open (median {np.median(openness):.2g}, where open is 1), "
            f"so the channel is dead or mis-scaled; {advice}"
        )
    else:
        return
    raise create_error(int(is_finite.argmax()), message)


def find_true_spans(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the start indices and the exclusive end indices of the spans in which `mask` is true."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).T


def _has_long_varying_span(mask: NDArray[np.bool_], values: FloatArray, times_s: FloatArray) -> bool:
    """Return whether `values` vary within a long span of `mask`, as a real signal in another unit does."""
    starts, ends = find_true_spans(mask)
    durations_s = times_s[ends - 1] - times_s[starts]
    is_long = (durations_s > _MAX_OUT_OF_RANGE_DURATION_S) & (ends - starts > _MAX_ISOLATED_SAMPLES)
    spans = zip(starts[is_long], ends[is_long], strict=True)
    return any(len(np.unique(values[start:end])) > 1 for start, end in spans)


def _is_systematic(name: str, numbers: FloatArray, invalid_values: FloatArray, factor: float) -> bool:
    """Return whether even a few `invalid_values` among `numbers` show that the scale of `name` is wrong."""
    if name in _PEDALS:
        # A pedal is mostly at 0 in any unit. One with a travel of over 100 is not in percent.
        is_over_travel = (invalid_values > 1.05) & (invalid_values < 2.55) & (factor != 1)
        is_mostly_invalid = 2 * np.sum(invalid_values > 0) > np.sum(numbers > 0)
        return bool(is_mostly_invalid or is_over_travel.sum() > _MAX_ISOLATED_SAMPLES)
    return _needs_wrapping(name, invalid_values) and bool(np.ptp(invalid_values) > 0)


def _needs_wrapping(name: str, invalid_values: FloatArray) -> bool:
    return COLUMN_SPECS[name].high == 180 and bool(np.all(np.abs(invalid_values) < 360.5))


def _format_range_error(name: str, numbers: FloatArray, is_invalid: NDArray[np.bool_], factor: float) -> str:
    """Return the cause, and advice that puts all `numbers` (the file's values times `factor`) in range."""
    spec, invalid_values = COLUMN_SPECS[name], numbers[is_invalid]
    median = np.sort(invalid_values)[len(invalid_values) // 2]
    raw_values = numbers[np.isfinite(numbers)] / (factor or 1)
    units = [
        unit
        for unit, unit_factor in get_unit_factors(name).items()
        if unit_factor != abs(factor)
        and find_out_of_range(name, raw_values * unit_factor).sum()
        <= min(_MAX_ISOLATED_SAMPLES, len(raw_values) - 1)
    ]
    if name == "eye_openness":
        units = [unit] if (unit := infer_eye_unit(raw_values)) and unit != "share" else []
    if _needs_wrapping(name, invalid_values):
        hints = ["set wrap = true"]
    elif units:
        hints = [f"give its unit ({', '.join(units)})"]
    elif name in _PEDALS and raw_values.max(initial=0) > 1:
        hints = [f"give no unit, and scale = 1 / (full travel), at most {0.999999 / raw_values.max():.7g}"]
    else:
        hints = ["give its scale or offset"]
    if np.all(invalid_values == median) and not (name in _PEDALS and 1 < median / (factor or 1) < 255):
        sentinel = f"{median / (factor or 1):g}"
        hints.append(f"missing = {sentinel} if that means no value")
        if name in GAP_SIGNALS:
            hints.append(f"nobody = {sentinel} if it means no vehicle")
    requirement = "an integer from" if spec.is_integer else "from"
    return (
        f"{len(invalid_values)} of {np.sum(~np.isnan(numbers))} samples are around {median:.4g}, "
        f"but {name} must be {requirement} {spec.low:g} to {spec.high:g}; in a map, {', or '.join(hints)}"
    )
