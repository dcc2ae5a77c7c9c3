"""Read recorded signals as NumPy arrays, a segment at a time so that memory is bounded."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from simbridge.core.signals import TICKS_PER_S

type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]
type IndexArray = NDArray[np.intp]

_SEGMENT_TICKS = 1800 * TICKS_PER_S
_MARGIN_TICKS = 30 * TICKS_PER_S


class Segment(NamedTuple):
    """Consecutive ticks of a drive, with a margin on each side for filters and look-ahead.

    Attributes:
        first_tick: The tick of the first row of `core_rows`.
        signals: The rows, margins included.
        core_rows: The rows of `signals` that belong to this segment only.
    """

    first_tick: int
    signals: pl.DataFrame
    core_rows: slice


def count_rows(table: pl.LazyFrame) -> int:
    """Return the number of rows in `table` without loading its columns."""
    return table.select(pl.len()).collect().item()


def iter_frames(table: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Yield `table` in consecutive frames of bounded size. An empty table yields one empty frame."""
    for first_row in range(0, max(count_rows(table), 1), _SEGMENT_TICKS):
        yield table.slice(first_row, _SEGMENT_TICKS).collect()


def iter_segments(signals: pl.LazyFrame, names: Sequence[str], tick_multiple: int = 1) -> Iterator[Segment]:
    """Call `split_into_segments` on `time_s` and those of the columns `names` that `signals` has."""
    columns = cs.by_name("time_s", *names, require_all=False)
    return split_into_segments(iter_frames(signals.select(columns)), tick_multiple)


def split_into_segments(frames: Iterable[pl.DataFrame], tick_multiple: int = 1) -> Iterator[Segment]:
    """Yield segments of about half an hour. An empty table yields one empty segment.

    Args:
        frames: A table with one row per tick, in at least one consecutive frame.
        tick_multiple: Each segment starts at a multiple of this number of ticks.
    """
    core_ticks = max(_SEGMENT_TICKS // tick_multiple, 1) * tick_multiple
    remaining_frames = iter(frames)
    rows, first_tick, lead_ticks = next(remaining_frames), 0, 0
    while first_tick == 0 or len(rows) > lead_ticks:
        core_end = lead_ticks + core_ticks
        while len(rows) < core_end + _MARGIN_TICKS and (frame := next(remaining_frames, None)) is not None:
            rows = pl.concat([rows, frame], how="diagonal_relaxed")
        yield Segment(first_tick, rows.head(core_end + _MARGIN_TICKS), slice(lead_ticks, core_end))
        rows, lead_ticks = rows.slice(core_end - _MARGIN_TICKS), _MARGIN_TICKS
        first_tick += core_ticks


def select_true_signals[Table: (pl.DataFrame, pl.LazyFrame)](signals: Table, names: Sequence[str]) -> Table:
    """Select `time_s` and those of `names` that `signals` has, preferring any `true_<name>` column."""
    schema = signals.collect_schema()
    sources_by_name = {
        name: [column for column in (f"true_{name}", name) if column in schema] for name in ("time_s", *names)
    }
    return signals.select(
        pl.coalesce(sources).alias(name) for name, sources in sources_by_name.items() if sources
    )


def get_column(table: pl.DataFrame, name: str) -> FloatArray:
    """Return column `name` of `table` with NaN for null. An absent column is all NaN."""
    if name not in table.columns:
        return np.full(len(table), np.nan)
    return table[name].cast(pl.Float64).to_numpy()


def interpolate_gaps(values: FloatArray) -> FloatArray:
    """Replace the non-finite `values` by linear interpolation, unless none is finite."""
    is_finite = np.isfinite(values)
    if is_finite.all() or not is_finite.any():
        return values
    return np.interp(np.arange(len(values)), np.flatnonzero(is_finite), values[is_finite])


def find_true_spans(mask: BoolArray) -> tuple[IndexArray, IndexArray]:
    """Return the start indices and the exclusive end indices of the spans of True in `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def find_last_true(mask: BoolArray) -> IndexArray:
    """Return, for each index, the last index up to it at which `mask` is True, or -1 if there is none."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))
