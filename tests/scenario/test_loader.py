import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.config import _iter_dotted_keys
from simbridge.core.errors import InputError
from simbridge.core.resources import SCENARIOS
from simbridge.scenario.loader import load_scenario, map_scenario_files, parse_overrides
from simbridge.scenario.schema import Scenario

LEAD_ACTOR = '[[actor]]\nname = "lead"\nahead_m = 30\n'


@pytest.fixture
def load_text(tmp_path):
    def write_and_load(text, overrides=None):
        (tmp_path / "custom.toml").write_text(text, encoding="utf-8", newline="")
        return load_scenario(tmp_path / "custom.toml", overrides)

    return write_and_load


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("[driver]\nksss = 8", "unknown key 'driver.ksss'; did you mean 'driver.kss'"),
        ("[drivr]\nkss = 8", "unknown key 'drivr'; did you mean 'driver'"),
        ("kss = 8", "unknown key 'kss'; did you mean 'driver.kss'"),
        ("[driver]\nkss = 12", "driver.kss: should be less than or equal to 9, not 12"),
        ("[driver]\nkss = nan", "driver.kss: should be a finite number"),
        ("[driver]\nkss = true", "driver.kss: is not a boolean setting"),
        ("driver = 3", "driver: should be a valid dictionary"),
        ("[driver]\npropensity = 'wild'", "should be 'conservative', 'common-conservative'"),
        ("[driver\nkss = 8", "not valid TOML.*line 1"),
        ("", "has no keys"),
        ("format = 2", "needs a newer simbridge"),
        ("extends = 'custom.toml'", "extends itself"),
        ("extends = 'monotone'", "did you mean 'monotone-highway'"),
        ("duration_s = 1e9", "duration_s: should be less than or equal to 720000"),
        ("[traffic]\nvehicles = 5000", "less than or equal to 1000"),
        ("[vehicle]\nlane = 2", "the road's lanes are 0 to 1"),
        ("[environment]\ntime_of_day = '3 pm'", "should be a 24-hour time"),
        ("[[actor]]\nname = 'a'\nahed_m = 3", r"did you mean '.*ahead_m'"),
        (LEAD_ACTOR + LEAD_ACTOR, "two actors are named 'lead'"),
        (
            LEAD_ACTOR + "[[event]]\nat_s = 1\ndo = 'remove'\nactor = 'led'",
            "unknown actor 'led'; did you mean 'lead'",
        ),
        ("[[event]]\nat_s = 1\ndo = 'close_eye'", "did you mean 'close_eyes'"),
        ("[[event]]\nat_s = 1\ndo = 'close_eyes'", r"event\[1\]: 'close_eyes' needs 'for_s'"),
        ("[[event]]\ndo = 'nod'", "needs 'at_s' or 'when'"),
        ("[[event]]\nwhen = 'speed < 3'\ndo = 'nod'", "did you mean 'speed_mps'"),
        ("[[fault]]\nkind = 'noise'\nsignals = ['speed_mps']", "'noise' needs 'sd'"),
        ("[driver]\nduration_s = 5", "must come before the first"),
        ("[event]\nat_s = 1\ndo = 'nod'", r"write \[\[event\]\]"),
        ('road.file = "C:\\Users\\A9.xodr"', "single quotes"),
        ('extends = "bases\\night.toml"', "single quotes"),
        # Settings that would have no effect.
        ("[[event]]\nwhen = 'eye_openness > 20'\ndo = 'nod'", "is always false"),
        ("[driver]\nkss = 8\nsleep.awake_h = 20", "'driver.sleep.awake_h' would have no effect"),
        ("[traffic]\nspacing_m = 50", "'traffic.spacing_m' would have no effect: traffic.vehicles is 0"),
        ("[road]\nshape = 'straight'\nmin_radius_m = 500", "'road.min_radius_m' would have no effect"),
        ("[road]\nfile = 'a.xodr'\nlanes = 3", "'road.lanes' would have no effect"),
        ("[monitor.alerts]\ndrowsiness = false\nwarn_at = 0.5", "monitor.alerts.drowsiness is false"),
        ("duration_s = 10\n[[event]]\nat_s = 20\ndo = 'nod'", "the drive ends at 10 s"),
        ("[[event]]\nat_s = 1\ndo = 'nod'\nside = 'left'", "'side' has no effect on 'nod'"),
        ("[[fault]]\nkind = 'tunnel'\nsd = 1", "'sd' has no effect on 'tunnel'"),
        (LEAD_ACTOR + "hold = true\nspeed_kph = 50", "keep one of them"),
    ],
)
def test_invalid_file_raises_one_line_error_with_path_and_cause(load_text, text, expected_message):
    with pytest.raises(InputError, match=f"custom.toml: .*{expected_message}") as error_info:
        load_text(text)
    assert "\n" not in str(error_info.value)


def test_override_discards_settings_that_it_makes_unused():
    assert load_scenario("monotone-highway", {"driver.kss": 8}).driver.sleep == Scenario().driver.sleep
    assert load_scenario("monotone-highway", {"traffic.vehicles": 0}).traffic == Scenario().traffic
    assert load_scenario("two-lane-groups", {"road.file": "a.xodr"}).road.length_m == Scenario().road.length_m
    assert load_scenario("unresponsive", {"driver.sleep.awake_h": 20}).driver.kss is None
    assert load_scenario("unresponsive", {"duration_s": 5}).duration_s == 5


def test_unused_override_raises_input_error():
    with pytest.raises(InputError, match="would have no effect"):
        load_scenario("monotone-highway", {"driver.kss": 8, "driver.sleep.awake_h": 20})
    with pytest.raises(InputError, match="would have no effect"):
        load_scenario("cut-in", {"traffic.spacing_m": 50})


def test_enumerated_values_are_case_insensitive(load_text):
    text = "driver.propensity = 'Radical'\n[[event]]\nat_s = 1\ndo = 'Change_Lane'\nside = 'LEFT'"
    assert load_text(text) == load_text(text.lower())


def test_unused_setting_with_default_value_is_accepted(load_text):
    assert load_text("[traffic]\nspacing_m = 150\n[driver]\nkss = 3\nsleep.slept_h = 8").driver.kss == 3


@pytest.mark.parametrize("toml_value", ['"03:30"', '"3:30"', "03:30:00"])
def test_time_of_day_accepts_string_and_toml_time(load_text, toml_value):
    assert (
        load_text(f"\ufeff[environment]\r\ntime_of_day = {toml_value}\r\n").environment.time_of_day_h == 3.5
    )


def test_parse_overrides_accepts_toml_plain_text_and_array_indices():
    overrides = parse_overrides(["driver.kss = 8.5", "driver.propensity=radical", "event.1.at_s=3"])
    scenario = load_scenario("unresponsive", overrides)
    assert (scenario.driver.kss, scenario.driver.propensity, scenario.event[0].at_s) == (8.5, "radical", 3)
    with pytest.raises(InputError, match="key=value"):
        parse_overrides(["driver.kss"])
    with pytest.raises(InputError, match="there is no event 2"):
        load_scenario("unresponsive", {"event.2.at_s": 3})


def test_relative_paths_resolve_against_scenario_directory(load_text, tmp_path):
    text = f"road.file = 'a.xodr'\nmonitor.compare = ['b.onnx', 'adaptive']\n{LEAD_ACTOR}trace = 'c.csv'"
    scenario, paths = load_text(text), []
    assert map_scenario_files(scenario, lambda path: paths.append(path) or path) == scenario
    assert paths == [str(tmp_path / name) for name in ("a.xodr", "b.onnx", "c.csv")]


@pytest.mark.parametrize("name", SCENARIOS.list_names())
def test_shipped_scenario_round_trips_through_json(name):
    scenario = load_scenario(name)
    assert Scenario.model_validate_json(scenario.model_dump_json()) == scenario


arbitrary_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda children: (
        st.lists(children, max_size=2) | st.dictionaries(st.sampled_from(["do", "kind", "name"]), children)
    ),
    max_leaves=4,
)
dotted_keys = st.sampled_from(
    [*_iter_dotted_keys(Scenario), "event.1.at_s", "actor.1.trace", "driver.kss.x", "", "."]
)


@given(st.lists(st.dictionaries(dotted_keys, arbitrary_values, max_size=3), min_size=10, max_size=10))
def test_arbitrary_overrides_give_valid_scenario_or_input_error(override_sets):
    for overrides in override_sets:
        with contextlib.suppress(InputError):
            scenario = load_scenario("microsleep-braking", overrides)
            assert Scenario.model_validate(scenario.model_dump()) == scenario


def test_override_selects_actor_by_name_and_rejects_unresolvable_keys():
    assert load_scenario("fcw-braking-lead", {"actor.lead.ahead_m": 77}).actor[0].ahead_m == 77
    for overrides in (
        {"actor.led.ahead_m": 77},
        {"actor.ahead_m": 77},
        {"duration_s.minutes": 3},
        {"driver": 3},
    ):
        with pytest.raises(InputError, match=next(iter(overrides))):
            load_scenario("fcw-braking-lead", overrides)


@pytest.mark.parametrize(
    "path", [r"'roads\town.xodr'", r'"roads\\town.xodr"', r"""'roads\town.xodr' # "a\b.csv" """]
)
def test_correctly_quoted_windows_path_is_preserved(load_text, path):
    assert load_text(f"road.file = {path}").road.file.endswith(r"roads\town.xodr")
