import io
from datetime import datetime, time, timedelta

import polars as pl
import pytest

from simbridge.core.errors import InputError
from tests.log_import.log_fixtures import format_timed_log


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ('{ column = 1, unit = "ms" }', [0, 0.05]),
        ("{ column = 1, rate_hz = 100 }", [0, 0.5]),
        ("{ rate_hz = 4 }", [0, 0.25]),
    ],
)
def test_time_is_mapped_in_file_without_header(import_log, time, expected):
    samples = import_log("1000 7\n1050 8\n", f"time = {time}\nsignals.speed_mps = 2").samples
    assert samples["time_s"].to_list() == pytest.approx(expected)
    assert samples["speed_mps"].to_list() == [7, 8]


@pytest.mark.parametrize(
    "timestamps",
    [
        ("23:59:59.5", "00:00:00", "0:00:00,75"),
        ("11:59:59.5 AM", "12:00:00.0 PM", "12:00:00.75 pm"),
        ("01/02/2024 23:59:59.5", "02/02/2024 00:00:00", "02/02/2024 00:00:00:750"),
        ("2024-02-01 23:59:59.5", "2024-02-02T00:00:00", "2024-02-02 00:00:00.750"),
        ("2024-03-31T01:59:59.5+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T01:00:00.75Z"),
        ("2299:604799.5", "2300:0.000", "2300:0.75"),
        ("59:59.5", "00:00.0", "00:00.75"),
    ],
)
def test_clock_time_formats_are_parsed(import_log, timestamps):
    assert import_log(format_timed_log(*timestamps)).samples["time_s"].to_list() == [0, 0.5, 1.25]


@pytest.mark.parametrize(
    "timestamps",
    [
        [datetime(2024, 2, 1, 23, 59, 59), datetime(2024, 2, 2)],
        [time(23, 59, 59), time(0)],
        [timedelta(seconds=4), timedelta(seconds=5)],
    ],
)
def test_parquet_temporal_types_are_parsed(import_log, timestamps):
    pl.DataFrame({"time_s": timestamps, "speed_mps": [1, 2]}).write_parquet(file := io.BytesIO())
    assert import_log(file.getvalue()).samples["time_s"].to_list() == [0, 1]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ((0, 33, 67, 100), "33 s apart"),
        ((45323.41667, 45323.41668, 45323.41669), "1e-05 s apart"),
        (["1.70000E+09"] * 9, "lost their precision"),
        (["1.70000E+09"] * 9 + ["1.70001E+09"] * 9, "lost their precision"),
        ([index / 10_000 for index in range(600)], "0.0001 s apart"),  # 10 Hz, divided by 1000.
        (range(0, 400, 4), "4 s apart"),  # Milliseconds at 250 Hz.
        (range(1717164000000, 1717164000009), "1 s apart"),
        (("01/02/2024 10:00:00", "03/02/2024 10:00:01"), "line 3, .* another date"),
        (("14:03", "14:04"), "not a clock time with seconds"),
    ],
)
def test_times_that_are_not_seconds_are_rejected(import_log, times, message):
    with pytest.raises(InputError, match=message):
        import_log(format_timed_log(*times))
