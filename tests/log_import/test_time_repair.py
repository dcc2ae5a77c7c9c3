import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from simbridge.core.errors import InputError
from simbridge.core.signals import GAP_SIGNALS, SIGNAL_NAMES, SIGNAL_SPECS
from tests.log_import.log_fixtures import format_timed_log


@pytest.mark.parametrize(
    ("times", "rows", "counts"),
    [
        ((5, 5.1, 5.1, 5.2), [0, 2, 3], {"repeated_times": 1}),
        ((0, 0.2, 0.1, 0.3), [0, 2, 1, 3], {"backward_times": 1}),
        ((0, 0.1, 9e9, 0.3, 0.4), [0, 1, 3, 4], {"stray_times": 1}),
        ((70, 70.1, 0, 70.3, 70.4), [0, 1, 3, 4], {"stray_times": 1}),
        ((0, "", "NaN", 0.3), [0, 3], {"untimed_rows": 2}),
        ((0, 1, 2, 3, 4, 1.5, 2.5, 3.5, 4.5), [0, 1, 2, 3, 7, 4, 8], {"backward_times": 1, "late_rows": 2}),
        ((0, 0.1, 0.2, 9.2, 9.3, 9.45), [0, 1, 2, 3, 4, 5], {"gaps": 1, "gap_s": 9, "uneven_intervals": 1}),
    ],
)
def test_faulty_timestamps_are_repaired_and_counted(import_log, times, rows, counts):
    log = import_log(format_timed_log(*times))
    assert log.samples["speed_mps"].to_list() == rows
    assert log.samples["time_s"].to_list() == pytest.approx([times[row] - times[0] for row in rows])
    assert counts.items() <= log.counts.items()


def test_long_backward_step_requires_steps_back_setting(import_log):
    text = format_timed_log(20, 21, 22, 23, 0, 1, 2, 3)
    with pytest.raises(InputError, match="line 6, column 'time_s': time steps back by 23 s"):
        import_log(text)
    assert import_log(text, 'time.steps_back = "sort"').samples["speed_mps"].to_list() == [
        4,
        5,
        6,
        7,
        0,
        1,
        2,
        3,
    ]
    continued = import_log(text, 'time.steps_back = "continue"').samples
    assert continued["speed_mps"].to_list() == list(range(8))
    assert continued["time_s"].diff().max() > max(spec.hold_s for spec in SIGNAL_SPECS.values())


def test_rows_with_whole_second_timestamps_are_spaced_evenly(import_log):
    samples = import_log(format_timed_log(*(f"14:00:0{row // 10}" for row in range(30)))).samples
    np.testing.assert_allclose(samples["time_s"], np.arange(30) / 10, atol=1e-9)


def test_empty_cell_is_dropout_in_fast_signal_and_hold_in_slow_signal(import_log):
    rows = [f"{row / 10},{'' if row in (4, 5) else 0.5},{'' if row % 10 else 20}" for row in range(21)]
    samples = import_log("\n".join(["time_s,lateral_offset_m,speed_mps", *rows])).samples
    assert samples["lateral_offset_m"].is_nan().arg_true().to_list() == [4, 5]
    assert samples["speed_mps"].null_count() == 18


def test_rows_of_another_sensor_are_not_dropouts(import_log):
    rows = [f"{row / 60},1," for row in range(60)] + [f"{row / 10 + 0.004},,20" for row in range(9)]
    rows.sort(key=lambda row: float(row.split(",")[0]))
    samples = import_log("\n".join(["time_s,eye_openness,speed_mps", *rows])).samples
    assert not samples["eye_openness"].is_nan().any()


@given(seed=st.integers(0, 2**32), missing_fraction=st.floats(0, 0.8))
def test_exported_signals_round_trip_exactly(import_log, seed, missing_fraction):
    rng = np.random.default_rng(seed)
    columns = {"time_s": np.arange(200) / 30}
    for name in SIGNAL_NAMES:
        spec = SIGNAL_SPECS[name]
        values = rng.uniform(spec.low, min(spec.high, 300), 200).astype(np.float32)
        values[rng.random(200) < missing_fraction] = math.nan
        values[rng.random(200) < (0.2 if name in GAP_SIGNALS else 0)] = math.inf
        columns[name] = values.round() if spec.is_integer else values
    table = pl.DataFrame(columns)
    assert_frame_equal(import_log(table.fill_nan(None).write_csv()).samples, table, check_exact=True)
