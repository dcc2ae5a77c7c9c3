import numpy as np
import polars as pl
from hypothesis import example, given
from hypothesis import strategies as st

from simbridge.recording.metrics.signal_arrays import select_true_signals, split_into_segments

MARGIN_TICKS = 900


@given(st.integers(0, 170_000), st.integers(2_000, 70_000), st.sampled_from([1, 7, 1800, 30_000, 60_000]))
@example(0, 2_000, 1)
@example(54_000, 54_000, 1)
@example(54_001, 18_000, 1)
def test_segments_cover_each_tick_once_with_margins(tick_count, frame_length, tick_multiple):
    table = pl.DataFrame({"tick": np.arange(tick_count)})
    segments = list(split_into_segments(list(table.iter_slices(frame_length)) or [table], tick_multiple))
    cores = [rows[core_rows] for _, rows, core_rows in segments]
    assert pl.concat(cores).equals(table)
    for (first_tick, rows, _), core in zip(segments, cores, strict=True):
        assert first_tick % tick_multiple == 0 and (len(core) or not tick_count)
        assert rows.equals(table[max(first_tick - MARGIN_TICKS, 0) : first_tick + len(core) + MARGIN_TICKS])


def test_true_signal_replaces_sensed_signal_where_recorded():
    signals = pl.DataFrame(
        {"time_s": [0, 1], "speed_mps": [9, 9], "true_speed_mps": [5, None], "brake": [1, 1]}
    )
    assert select_true_signals(signals, ["speed_mps", "throttle"]).rows() == [(0, 5), (1, 9)]
