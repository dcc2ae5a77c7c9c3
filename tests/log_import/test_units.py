"""Units that a file states in a column's name or in a row of units."""

import pytest

from simbridge.core.errors import InputError
from tests.log_import.log_fixtures import format_log


@pytest.mark.parametrize(
    ("name", "title", "keys", "expected"),
    [
        ("speed_mps", "Speed (KM/H)", "", 10),
        ("speed_mps", "v_kph", "", 10),
        ("speed_mps", "speed_km_h", "", 10),
        ("speed_mps", "SpeedMph", "", 16.09344),
        ("speed_mps", "speed_ms", "", 36),  # Not milliseconds.
        ("speed_mps", "v [km/h]", ", scale = 0.5", 18),  # A scale replaces the unit.
        ("speed_mps", "speed_mps", ', unit = "km/h"', 10),
        ("gap_front_m", "range [ft] (front)", "", 10.9728),
        ("gap_front_m", "gap_min", "", 36),
        ("throttle", "Gas [%]", "", 0.36),
    ],
)
def test_unit_in_name_is_used(import_log, name, title, keys, expected):
    log = import_log(format_log(**{title: [36]}), f'signals.{name} = {{ column = "{title}"{keys} }}')
    assert log.samples[name][0] == pytest.approx(expected)


def test_units_of_time_column_and_unit_row_are_used(import_log):
    log = import_log("t [ms],v\n,km/h\n0,36\n2,72\n4,72\n", 'time = 1\nsignals.speed_mps = "v"')
    assert log.samples.rows() == [(0, 10), (0.002, 20), (0.004, 20)]


@pytest.mark.parametrize(
    ("name", "title", "keys", "message"),
    [
        ("speed_mps", "v [km/h]", ', unit = "mph"', 'in km/h, but the map says unit = "mph"'),
        ("gap_front_m", "headway (s)", "", "in s, which gap_front_m cannot be"),
        ("steering_wheel_deg", "steer [deg/s]", "", "in deg/s, which"),
    ],
)
def test_contradictory_unit_is_rejected(import_log, name, title, keys, message):
    with pytest.raises(InputError, match=message):
        import_log(format_log(**{title: [36]}), f'signals.{name} = {{ column = "{title}"{keys} }}')


def test_column_number_overrides_wrong_unit_in_name(import_log):
    log = import_log(format_log(v_mph=[36]), 'signals.speed_mps = { column = 2, unit = "km/h" }')
    assert log.samples["speed_mps"][0] == 10
