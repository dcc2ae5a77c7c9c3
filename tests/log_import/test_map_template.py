import math
import tomllib

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.errors import InputError

TIME_S = np.arange(400) / 20
WAVE = np.sin(TIME_S)


@pytest.fixture(scope="session")
def get_starter_map(import_log):
    def read_error(text):
        with pytest.raises(InputError, match="Save this as a map") as error_info:
            import_log(text)
        return str(error_info.value).split("\n\n", 1)[1]

    return read_error


def format_csv(**columns):
    return pl.DataFrame({"frame": np.arange(400), "elapsed": TIME_S, **columns}).write_csv()


def test_starter_map_is_usable_as_printed(import_log, get_starter_map):
    text = 'Trial 4\nTimestamp (ms);Speed [km/h];SteerAngle_rad;"odd ""name"""\n0;90;0,5;1\n100;72;0;1\n'
    samples = import_log(text, get_starter_map(text)).samples
    np.testing.assert_allclose(samples.to_numpy(), [[0, math.degrees(0.5), 25], [0.1, 0, 20]], rtol=1e-6)


@pytest.mark.parametrize(
    ("columns", "name", "expected"),
    [
        ({"vel_x": 20 * WAVE, "vel_y": 20 * np.cos(TIME_S)}, "speed_mps", 20),
        ({"car.velocity": "[12.0, 16.0, 0.0]"}, "speed_mps", 20),
        ({"speed_limit": 30, "lead_speed": 25, "ego_speed": 20}, "speed_mps", 20),
        ({"heading [rad]": 1.2, "rel_heading [rad]": np.radians(WAVE) % math.tau}, "heading_error_deg", WAVE),
        ({"Left lid gap [mm]": 9.0, "Right lid gap [mm]": 11.0}, "eye_openness", 1),
        ({"EAR": 0.3}, "eye_openness", 1),
        ({"HeadwayDist": 9999, "Brake": 80 + 80 * WAVE}, "gap_front_m", math.inf),
        ({"actor": ["npc", "ego"] * 200, "speed": [30, 20] * 200}, "speed_mps", 20),
    ],
)
def test_starter_map_gives_the_signal(import_log, get_starter_map, columns, name, expected):
    text = format_csv(**columns)
    samples = import_log(text, get_starter_map(text)).samples
    assert samples.columns == ["time_s", name]
    assert samples[name].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert samples["time_s"][-1] == pytest.approx(20, abs=0.11)


@pytest.mark.parametrize(
    "columns",
    [
        {"eye_id": 0},
        {"eye_opening": 0},
        {"velocity_x": 4},
        {"speed": 60, "lane_offset": WAVE},  # Possibly mph and feet.
        {"steer": WAVE / 50},
        {"heading_error [deg]": 90},
        {"headway": 2 + WAVE},
        {"headway [s]": 8},
        {"vehicle": [1, 2] * 200, "speed": [30, 80] * 200},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_doubtful_column_is_only_listed(get_starter_map, columns):
    starter_map = get_starter_map(format_csv(**columns))
    assert tomllib.loads(starter_map)["signals"] == {}
    assert all(f'"{title}"' in starter_map for title in columns)


@pytest.mark.parametrize(
    "text",
    [
        "Clock(s),Wheel,Gear,\n0.0,1,2\n0.1,1,2\n0.2,1,2\n",
        "#Version : 2\n\nClock\tGear\t3 Y\n0.0\t1\t\n0.1\t1\t\n0.2\t1\t\n",
        ",".join(["Clock", *(f"mark_{index}" for index in range(200)), "Gear"]) + f"\n0{',1' * 201}" * 3,
        "Clock\tLane offset\tGear\tBrake pedal\n" + "".join(f"0.{index}\t0\t1\t0\n" for index in range(3)),
    ],
    ids=["trailing comma", "digit in a name", "numbered columns", "signal names as words"],
)
def test_header_names_are_listed(get_starter_map, text):
    assert '"Gear"' in get_starter_map(text)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\n\0"), max_size=8))
def test_starter_map_is_valid_toml_for_any_column_name(get_starter_map, suffix):
    title = f"a{suffix}".replace('"', '""')
    assert "signals" in tomllib.loads(get_starter_map(f'time_s,b,"{title}"\n0,1,2\n0.1,1,2\n0.2,1,2\n'))


def test_ambiguous_tick_length_is_not_guessed(get_starter_map):
    ticks = pl.DataFrame({"TimeStamp": np.arange(400) * 83_333, "speed": 20})  # 120 Hz, in 100 ns.
    assert tomllib.loads(get_starter_map(ticks.write_csv()))["time"]["unit"] == "?"


def test_missing_map_error_names_keyword_or_option(import_log):
    with pytest.raises(InputError, match="pass it with map:") as error_info:
        import_log("frame,v\n0,1\n1,2\n")
    assert "pass it with --map:" in error_info.value.command_line_message
    assert tomllib.loads(str(error_info.value).split("\n\n", 1)[1]) == {
        "time": {"column": "frame", "rate_hz": "?"},
        "signals": {"speed_mps": {"column": "v"}},
    }
