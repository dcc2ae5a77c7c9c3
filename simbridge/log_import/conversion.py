"""Convert a file's columns to signals: units, signs, sentinels, validity flags and lateral origins."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from simbridge.core.errors import InputError
from simbridge.core.signals import GAP_SIGNALS, SIGNAL_SPECS
from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.columns import (
    BOOLEAN_WORDS,
    MM_PER_LID_GAP_UNIT,
    RELATIVE_EYE_UNITS,
    WORDS_BY_COLUMN,
    get_unit_factors,
)
from simbridge.log_import.mapping import ColumnRef, FlagMap, SignalMap, ValueMap
from simbridge.log_import.units import UnitError, resolve_unit
from simbridge.log_import.validation import MAX_LID_GAP_MM, MIN_OPEN_LID_GAP_MM

_MIN_SENTINEL, _MAX_SENSOR_RANGE_M = 999, 300.0


class SignalConverter:
    """Applies a map's conversions to the columns of one file.

    Args:
        parser: The file's cells.
        column_indices: The index in the file of each column that the map refers to.
        counts: Its `flagged_samples` and `sentinel_samples` entries are incremented.

    Attributes:
        factors: The factor that was applied to each converted signal.
    """

    def __init__(
        self, parser: CellParser, column_indices: Mapping[ColumnRef, int], counts: Counter[str]
    ) -> None:
        self._parser, self._column_indices, self._counts = parser, column_indices, counts
        self.factors: dict[str, float] = {}

    def convert_signals(self, signal_maps: Mapping[str, SignalMap]) -> dict[str, pl.Series]:
        """Return a float64 column, in simbridge's unit, sign and origin, for each of `signal_maps`."""
        columns = {name: self._convert_signal(name, signal_map) for name, signal_map in signal_maps.items()}
        if (offset_map := signal_maps.get("lateral_offset_m")) and offset_map.origin != "centre":
            self._shift_origin_to_lane_centre(columns, offset_map.origin)
        return columns

    def parse_column(
        self, column: ColumnRef, value_map: ValueMap, default_words: Mapping[str, float]
    ) -> pl.Series:
        """Parse `column` with `default_words` and `value_map.words`; `value_map.missing` becomes NaN."""
        missing_words = {value: math.nan for value in value_map.missing if isinstance(value, str)}
        values = self._parser.parse_numbers(
            self._column_indices[column],
            {**default_words, **value_map.words, **missing_words},
            "; a map can list it under 'missing' or 'words', or 'ignore' the column",
        )
        return self._mask_sentinels(values, value_map)

    def select_rows(self, conditions: Sequence[FlagMap]) -> CellParser:
        """Return the parser of the rows that meet all `conditions`. Raises InputError if there are none."""
        parser = self._parser
        for flag in conditions:
            is_selected = SignalConverter(parser, self._column_indices, self._counts)._evaluate_flag(flag)
            if not is_selected.any():
                index = self._column_indices[flag.column]
                cells = parser.get_raw_column(index).drop_nulls().unique(maintain_order=True).head(5)
                raise InputError(
                    f"{parser.path}: 'select' matches no row; {parser.descriptions[index]} has values "
                    f"such as {', '.join(map(str, cells)):.200}"
                )
            parser = parser.filter_rows(is_selected)
        return parser

    def get_unit(self, name: str, column: ColumnRef, map_unit: str | None) -> str | None:
        """Return the unit of `column`, read as `name`: `map_unit` or the file's. See `resolve_unit`."""
        parser, index = self._parser, self._column_indices[column]
        if map_unit and isinstance(column, int):
            return map_unit
        try:
            return resolve_unit(name, parser.get_title(index), parser.get_stated_units(index), map_unit)
        except UnitError as error:
            raise InputError(
                f"{parser.path}: {parser.descriptions[index]} is read as {name}, but {error}"
            ) from None

    def read_raw_values(self, name: str, signal_map: SignalMap) -> pl.Series:
        """Return the signal `name` in the file's unit: its sources are masked and combined, not scaled."""
        sources = self._iter_sources(name, signal_map)
        return _combine_sources([self._mask_invalid(values, flag) for _, values, flag in sources], signal_map)

    def _iter_sources(
        self, name: str, signal_map: SignalMap
    ) -> Iterator[tuple[ColumnRef, pl.Series, FlagMap | None]]:
        """Yield each column, or list element, of the signal `name` with its values and its validity flag."""
        for index, column in enumerate(signal_map.get_source_columns(name)):
            flag = signal_map.valid[index % len(signal_map.valid)] if signal_map.valid else None
            column_index = self._column_indices[column]
            if signal_map.element or (signal_map.magnitude and self._parser.has_lists(column_index)):
                for values in self._parser.parse_elements(column_index, signal_map.element):
                    yield column, self._mask_sentinels(values, signal_map), flag
            else:
                yield column, self.parse_column(column, signal_map, WORDS_BY_COLUMN.get(name, {})), flag

    def _convert_signal(self, name: str, signal_map: SignalMap) -> pl.Series:
        """Return the signal in simbridge's unit and sign. A lateral position keeps its origin."""
        unit, unit_factors, gain = signal_map.unit, get_unit_factors(name), signal_map.sign * signal_map.scale
        self.factors[name] = unit_factors.get(unit or "", 1) * gain
        if signal_map.constant is not None:
            return pl.repeat(
                signal_map.constant * self.factors[name], self._parser.row_count, eager=True
            ).alias(name)

        columns = []
        for column, values, flag in self._iter_sources(name, signal_map):
            if signal_map.scale == 1:  # A scale may include the conversion of the unit.
                unit = self.get_unit(name, column, signal_map.unit)
            factor = self.factors[name] = unit_factors.get(unit or "", 1) * gain
            if name == "eye_openness" and unit in ("%", *MM_PER_LID_GAP_UNIT):
                # Trackers write -1 for a lost eye. In these units it would convert to a closed one.
                values = self._mask_samples(values, values == -1, "sentinel_samples")
            has_no_vehicle = values.is_in(signal_map.nobody)
            if name in GAP_SIGNALS:
                has_no_vehicle |= _find_no_vehicle_sentinel(values, factor)
            if signal_map.magnitude:
                values = values * unit_factors.get(unit or "", 1)
            elif (factor, signal_map.offset) != (1, 0):
                values = values * factor + signal_map.offset
            if signal_map.wrap:  # Before averaging, so that 359° and 1° give 0°.
                values = _wrap_degrees(values)
            if signal_map.present:
                has_no_vehicle |= ~self._evaluate_flag(signal_map.present)
            columns.append(self._mask_invalid(_replace_where(values, has_no_vehicle, math.inf), flag))
        values = _combine_sources(columns, signal_map).alias(name)
        if signal_map.magnitude:
            values = values * gain + signal_map.offset
        if name == "eye_openness" and unit in RELATIVE_EYE_UNITS:
            return self._normalize_openness(values, signal_map, unit)
        return values

    def _mask_invalid(self, values: pl.Series, flag: FlagMap | None) -> pl.Series:
        if flag is None:
            return values
        return self._mask_samples(
            values, ~self._evaluate_flag(flag).fill_null(values.is_null()), "flagged_samples"
        )

    def _mask_sentinels(self, values: pl.Series, value_map: ValueMap) -> pl.Series:
        if not (sentinels := [value for value in value_map.missing if not isinstance(value, str)]):
            return values
        # Compared as float32: a logger that stored 99.9 at that precision writes 99.900002.
        is_sentinel = values.cast(pl.Float32).is_in(pl.Series(sentinels, dtype=pl.Float32).implode())
        return self._mask_samples(values, is_sentinel, "sentinel_samples")

    def _shift_origin_to_lane_centre(self, columns: dict[str, pl.Series], origin: str) -> None:
        """Update `lateral_offset_m` in `columns`. The origin "right-edge" also determines `lane`."""
        spec = SIGNAL_SPECS["lane_width_m"]
        logged_width_m = columns.get("lane_width_m", pl.Series(dtype=pl.Float64))
        is_valid_width = logged_width_m.is_between(spec.low, spec.high)
        if not is_valid_width.any():
            raise InputError(
                f"{self._parser.path}: origin '{origin}' needs the lane's width in metres; "
                "map a column to lane_width_m, or set lane_width_m = { constant = 3.5 }"
            )
        width_m = (
            pl.select(pl.when(is_valid_width).then(logged_width_m)).to_series().forward_fill().backward_fill()
        )
        position_m = columns["lateral_offset_m"]
        if origin == "right-edge":
            lane_index = (position_m / width_m).floor().clip(lower_bound=0)
            columns.setdefault("lane", lane_index)
            position_m -= lane_index * width_m
        offset_m = position_m + width_m * (0.5 if origin == "left-line" else -0.5)
        columns["lateral_offset_m"] = offset_m
        is_outside_lane = offset_m.fill_nan(None).abs() > width_m / 2
        if 2 * is_outside_lane.sum() > is_outside_lane.count():
            raise InputError(
                f"{self._parser.path}: measured from the {origin.replace('-', ' ')}, the vehicle is mostly "
                "outside its lane; check the unit, and the sign (left is positive)"
            )

    def _evaluate_flag(self, flag: FlagMap) -> pl.Series:
        index = self._column_indices[flag.column]
        if any(isinstance(value, str) for value in flag.equals):
            text = self._parser.get_raw_column(index).cast(pl.String).str.to_lowercase()
            return text.is_in([str(value).lower() for value in flag.equals])
        values = self._parser.parse_numbers(index, BOOLEAN_WORDS)
        is_set = values.is_not_nan()
        if flag.min is not None:
            is_set &= values >= flag.min
        if flag.equals:
            is_set &= values.is_in(flag.equals)
        return is_set if flag.equals or flag.min is not None else is_set & (values != 0)

    def _mask_samples(self, values: pl.Series, mask: pl.Series, count_key: str) -> pl.Series:
        self._counts[count_key] += int(mask.sum())
        return _replace_where(values, mask, math.nan)

    def _normalize_openness(self, values: pl.Series, signal_map: SignalMap, unit: str) -> pl.Series:
        """Scale `values`, an aspect ratio or a lid gap in `unit`, so that an open eye is 1."""
        measured = values.drop_nulls().drop_nans().to_numpy()
        if not len(measured):
            return values
        if signal_map.open is None and unit in MM_PER_LID_GAP_UNIT:
            gaps_mm = measured * MM_PER_LID_GAP_UNIT[unit]
            if not np.any(gaps_mm > MIN_OPEN_LID_GAP_MM) or np.median(gaps_mm) > MAX_LID_GAP_MM:
                raise InputError(
                    f"{self._parser.path}: the median lid gap is {np.median(gaps_mm):.3g} mm, but an "
                    f"open eye's is {MIN_OPEN_LID_GAP_MM} to {MAX_LID_GAP_MM} mm; check the unit"
                )
            measured = measured[gaps_mm > MIN_OPEN_LID_GAP_MM]
        # The median of the whole log, not of its start: the driver may be drowsy from the first minute.
        open_value = signal_map.open or float(np.median(measured))
        if open_value <= signal_map.closed:
            raise InputError(
                f"{self._parser.path}: the median of eye_openness, {open_value:g}, is not above "
                f"closed = {signal_map.closed:g}; check that the eye tracker worked, or set 'open' in the map"
            )
        return (values - signal_map.closed) / (open_value - signal_map.closed)


def _find_no_vehicle_sentinel(gaps: pl.Series, factor: float) -> pl.Series:
    """Flag the repeated maximum of `gaps`, such as 10000, if times `factor` no sensor could measure it."""
    maximum = gaps.max()
    if (
        not isinstance(maximum, float)
        or not _MIN_SENTINEL <= maximum < math.inf
        or maximum * factor < _MAX_SENSOR_RANGE_M
    ):
        return pl.Series([False])
    is_maximum = gaps == maximum
    return is_maximum & (is_maximum.sum() > 1)


def _wrap_degrees(angles_deg: pl.Series) -> pl.Series:
    return angles_deg - 360 * (angles_deg / 360).round()


def _combine_sources(columns: list[pl.Series], signal_map: SignalMap) -> pl.Series:
    """Return the magnitude or the mean of `columns`, as `signal_map` specifies."""
    if signal_map.magnitude:
        return sum((column**2 for column in columns[1:]), columns[0] ** 2).sqrt()
    return _compute_row_means(columns)


def _replace_where(values: pl.Series, mask: pl.Series, replacement: float) -> pl.Series:
    return pl.select(pl.when(mask).then(replacement).otherwise(values)).to_series() if mask.any() else values


def _compute_row_means(columns: list[pl.Series]) -> pl.Series:
    """Return each row's mean over the `columns` that have a value."""
    if len(columns) == 1:
        return columns[0]
    table = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    return table.select(pl.coalesce(pl.mean_horizontal(pl.all().fill_nan(None)), pl.all())).to_series()
