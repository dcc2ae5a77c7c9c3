"""Logs with a wrong unit, sign or origin, or with several vehicles."""

import re

import numpy as np
import polars as pl
import pytest

from simbridge.core.errors import InputError
from tests.log_import.log_fixtures import format_log

TIME_S = np.arange(3000) / 30
WEAVING_M = 0.3 * np.sin(TIME_S / 2)
BLINKING_OPENNESS = np.where(TIME_S % 3 < 0.15, 0.05, 1.0)


def format_csv(time_s=TIME_S, **columns):
    return pl.DataFrame({"time_s": time_s, **columns}).write_csv()


@pytest.mark.parametrize("stride", [1, 3, 30])
def test_interleaved_vehicles_are_rejected(import_log, stride):
    time_s = TIME_S[::stride]
    speeds_mps = np.column_stack([30 + np.sin(time_s / 9), 24 + np.cos(time_s / 7)])
    with pytest.raises(InputError, match="several vehicles"):
        import_log(format_csv(np.repeat(time_s, 2), speed_mps=speeds_mps.ravel()))


def test_noisy_vehicle_with_coarse_timestamps_is_accepted(import_log):
    noisy_m = WEAVING_M + np.random.default_rng(0).normal(0, 0.05, len(TIME_S))
    assert import_log(format_csv(np.floor(TIME_S * 10) / 10, lateral_offset_m=noisy_m)).samples.height == len(
        TIME_S
    )


def test_inverted_eye_openness_is_rejected(import_log):
    text = format_csv(eye_openness=1 - BLINKING_OPENNESS)
    with pytest.raises(InputError, match="sign = -1 and offset = 1"):
        import_log(text)
    corrected = import_log(text, "signals.eye_openness = { sign = -1, offset = 1 }").samples["eye_openness"]
    assert corrected.to_numpy() == pytest.approx(BLINKING_OPENNESS, abs=1e-6)
    assert import_log(
        format_csv(eye_openness=np.where(TIME_S < 20, BLINKING_OPENNESS, 0.05))
    ).samples.height  # A real, long closure.


def test_offset_measured_from_line_is_rejected(import_log):
    text = format_csv(lateral_offset_m=1.8 + WEAVING_M, lane_width_m=3.6)
    with pytest.raises(InputError, match="right-line"):
        import_log(text)
    for origin, mean_m in (("right-line", 0), ("centre", 1.8)):
        samples = import_log(text, f'signals.lateral_offset_m = {{ origin = "{origin}" }}').samples
        assert samples["lateral_offset_m"].mean() == pytest.approx(mean_m, abs=0.02)


def test_column_in_wrong_unit_is_rejected(import_log):
    with pytest.raises(InputError, match=r"line 2, column 'speed_mps': 3 of 3 samples are around 120.*km/h"):
        import_log(format_log(speed_mps=[119, 120, 121]))
    speeds_kph = [*[40] * 2000, *np.linspace(76, 100, 150)]
    with pytest.raises(InputError, match="km/h"):
        import_log(format_log(speed_mps=speeds_kph))
    with pytest.raises(InputError, match="missing = -999"):
        import_log(format_log(speed_mps=[20, -999, -999, -999]))
    with pytest.raises(InputError, match="aspect-ratio"):
        import_log(format_log(eye_openness=[0.29, 0.31] * 200))


def test_inverted_relative_speed_is_rejected(import_log):
    phase = np.arange(900) / 50
    text = format_log(gap_front_m=40 + 10 * np.sin(phase), rel_speed_front_mps=-2 * np.cos(phase))
    with pytest.raises(InputError, match="flip its sign"):
        import_log(text)
    assert import_log(text, "signals.rel_speed_front_mps.sign = -1").samples["rel_speed_front_mps"][0] == 2


def test_isolated_out_of_range_sample_becomes_missing(import_log):
    log = import_log(format_log(speed_mps=[20, 655.35, 20, "inf", 20]))
    np.testing.assert_array_equal(log.samples["speed_mps"], [20, np.nan, 20, np.nan, 20])
    assert log.counts["impossible_samples"] == 2


@pytest.mark.parametrize(("level", "unit"), [(0.011, "m"), (0.3, "aspect-ratio"), (11, "mm"), (100, "%")])
def test_advised_eye_unit_restores_openness(import_log, level, unit):
    text = format_csv(eye_openness=level * BLINKING_OPENNESS)
    with pytest.raises(InputError, match=rf'unit (= "{unit}"|\({unit}\))'):
        import_log(text)
    samples = import_log(text, f'signals.eye_openness.unit = "{unit}"').samples
    assert samples["eye_openness"].to_numpy() == pytest.approx(BLINKING_OPENNESS)


def test_dead_eye_channel_is_rejected_unless_verified(import_log):
    text = format_log(eye_openness=[0] * 150)
    with pytest.raises(InputError, match="never open"):
        import_log(text)
    assert import_log(text, "signals.eyes_verified.constant = 1").context == {"eyes_verified": 1}


@pytest.mark.parametrize("map_text", [None, 'signals.brake.unit = "%"'])
def test_advised_pedal_scale_keeps_hardest_braking(import_log, map_text):
    text = format_log(brake=[0] * 200 + [40] * 10 + [170] * 5)
    with pytest.raises(InputError, match="full travel") as error_info:
        import_log(text, map_text)
    assert "missing" not in str(error_info.value)
    scale = re.search(r"at most ([\d.]+)", str(error_info.value))[1]
    assert import_log(text, f"signals.brake.scale = {scale}").samples["brake"][-1] == pytest.approx(
        1, abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("heading_error_deg", 88 + WEAVING_M, "not the heading relative to the lane"),
        ("heading_error_deg", (WEAVING_M + 0.295) % 360, "wrap = true"),
        ("gap_front_m", np.where(TIME_S < 50, 40, 0), "line 1502, .* nobody = 0"),
    ],
)
def test_implausible_column_is_rejected(import_log, name, values, message):
    with pytest.raises(InputError, match=message):
        import_log(format_csv(**{name: values}))
