import math

import numpy as np
import pytest

from simbridge.core.errors import InputError
from tests.log_import.log_fixtures import format_log

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    ("name", "entry", "cells", "expected"),
    [
        ("speed_mps", 'unit = "km/h"', [90], [25]),
        ("speed_mps", 'unit = "MPH"', [60], [26.8224]),
        ("gap_front_m", 'unit = "feet"', [100], [30.48]),
        ("accel_mps2", 'unit = "g"', [0.5], [4.903325]),
        ("steering_wheel_deg", 'unit = "rad", sign = -1', [math.pi / 2], [-90]),
        ("steering_wheel_deg", "scale = 450", [0.1], [45]),
        ("eye_openness", 'unit = "%", sign = -1, offset = 1', [80], [0.2]),
        ("speed_mps", 'missing = [-1, "lost"]', [-1, "Lost", 3], [NAN, NAN, 3]),
        ("gap_front_m", 'unit = "ft", nobody = 255', [255, 10], [INF, 3.048]),
        ("eye_openness", 'unit = "mm"', [0.5, 0.5, 0.5, 10, 10], [0.05, 0.05, 0.05, 1, 1]),
        ("eye_openness", 'unit = "mm"', [10, -1], [1, NAN]),
        ("eye_openness", 'unit = "m", open = 0.012', [0.006], [0.5]),
        ("heading_error_deg", 'unit = "rad", wrap = true', [0.01, math.tau - 0.01], [0.572958, -0.572958]),
        ("gap_front_m", "sign = 1", [10000, 40, 10000], [INF, 40, INF]),
        ("gap_front_m", 'unit = "cm"', [5000, 4000, 5000], [50, 40, 50]),
        ("speed_mps", "element = 2", ['"[np.float64(1.5), np.float64(2e1)]"'], [20]),
        ("speed_mps", "magnitude = true", ['"Vector3D(x=3, y=-4, z=0)"'], [5]),
        ("speed_mps", "element = [1, 3], magnitude = true", ["[6 99 8]"], [10]),
        ("turn_signal", "words = { L = 1, R = -1 }", ["L", "r", "off"], [1, -1, 0]),
        ("eye_openness", 'unit = "aspect-ratio"', [0.3, 0.3, 0.06], [1, 1, 0.2]),
        ("eye_openness", 'unit = "aspect-ratio", open = 0.35, closed = 0.1', [0.3, 0.1], [0.8, 0]),
    ],
)
def test_column_is_converted(import_log, name, entry, cells, expected):
    samples = import_log(format_log(a=cells), f'signals.{name} = {{ column = "a", {entry} }}').samples
    np.testing.assert_allclose(samples[name], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("entry", "flags", "expected"),
    [
        ('valid = "ok"', [True, False, 1], [5, NAN, 7]),
        ('valid = { column = "ok", min = 0.5 }', [0.4, 0.5, "NaN"], [NAN, 6, NAN]),
        ('valid = { column = "ok", equals = 0 }', [0, 4, 0], [5, NAN, 7]),
        ('valid = { column = "ok", equals = ["tracked"] }', ["Tracked", "lost", "tracked"], [5, NAN, 7]),
        ('present = "ok"', [1, 0, 1], [5, INF, 7]),
    ],
)
def test_flag_column_masks_samples(import_log, entry, flags, expected):
    samples = import_log(
        format_log(a=[5, 6, 7], ok=flags), f'signals.gap_front_m = {{ column = "a", {entry} }}'
    ).samples
    np.testing.assert_array_equal(samples["gap_front_m"], expected)


def test_columns_are_averaged_over_valid_values(import_log):
    text = format_log(l=[1, 1, 1], r=[0.5, 0, 0], l_ok=[1, 1, 0], r_ok=[1, 0, 0])
    samples = import_log(
        text, 'signals.eye_openness = { column = ["l", "r"], valid = ["l_ok", "r_ok"] }'
    ).samples
    np.testing.assert_array_equal(samples["eye_openness"], [0.75, 1, NAN])


@pytest.mark.parametrize(
    ("entry", "position_m"),
    [('"right-line"', 2.25), ('"left-line", sign = -1', 1.25), ('"right-edge"', 5.75)],
)
def test_lateral_offset_is_shifted_from_each_origin(import_log, entry, position_m):
    map_text = (
        f'[signals]\nlane_width_m.constant = 3.5\nlateral_offset_m = {{ column = "y", origin = {entry} }}'
    )
    samples = import_log(format_log(y=[position_m]), map_text).samples
    assert samples["lateral_offset_m"].to_list() == [0.5]
    assert ("lane" in samples and samples["lane"].to_list() == [1]) == ("edge" in entry)


def test_wrong_sign_for_origin_is_rejected(import_log):
    with pytest.raises(InputError, match="mostly outside its lane"):
        import_log(
            format_log(y=[1.7], lane_width_m=[3.5]),
            'signals.lateral_offset_m = { column = 2, origin = "left-line" }',
        )


def test_magnitude_is_missing_if_component_is_missing(import_log):
    map_text = 'signals.speed_mps = { column = ["x", "y"], unit = "km/h", magnitude = true }'
    samples = import_log(format_log(x=[54, 54], y=[-72, "NaN"]), map_text).samples
    np.testing.assert_allclose(samples["speed_mps"], [25, NAN])


@pytest.mark.parametrize(
    ("name", "entry", "cells", "message"),
    [
        ("speed_mps", "sign = 1", ["[1 2]"], "contains lists"),
        ("speed_mps", "element = 3", ["[1 2]"], "line 2, .* no element 3"),
        ("speed_mps", "element = 1", ["[1 2]", "[2]"], "line 3, .* does not have 2 elements"),
        ("speed_mps", "element = 1", [1], "does not contain lists"),
        ("speed_mps", "magnitude = true", ["[1 2 3 4 5 6]"], "not a vector"),
        ("eye_openness", 'unit = "mm"', [0.011, 0.012], "check the unit"),
    ],
)
def test_column_that_does_not_fit_its_conversion_is_rejected(import_log, name, entry, cells, message):
    with pytest.raises(InputError, match=message):
        import_log(format_log(a=cells), f'signals.{name} = {{ column = "a", {entry} }}')
