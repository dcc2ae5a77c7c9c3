"""Plug-ins in single runs, replays and suites, through the public functions and the command line."""

import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import simbridge
from simbridge.core.errors import InputError, PluginError
from simbridge.monitor.indicators import INDICATORS
from tests.helpers import assert_same_tables

EXAMPLES = Path(__file__).parents[3] / "examples" / "plugins"
BRAKE, PERCLOS = f"{EXAMPLES}/brake.py:Brake", f"{EXAMPLES}/perclos.py:Perclos"
UNPROTECTED = {"monitor.interventions.emergency_braking": False, "driver.alerting_strength": 0}
MICROSLEEP_SOURCE = """
import numpy as np

class Microsleep:
    def __init__(self, threshold_ticks=30):
        self.threshold_ticks = threshold_ticks

    def reset(self, run_count):
        self.closed_ticks, self.evidence = np.zeros((2, run_count), int)
        self.is_active = np.zeros(run_count, bool)

    def step(self, observation):
        is_closed, is_open = observation["eye_openness"] < 0.2, observation["eye_openness"] > 0.35
        self.evidence = np.where(is_open, 0, np.clip(self.evidence + np.where(is_closed, 3, -1), 0, 15))
        self.closed_ticks = np.where(self.evidence > 0, self.closed_ticks + 1, 0)
        is_due = is_closed & (self.closed_ticks > self.threshold_ticks)
        self.is_active = (self.is_active | is_due) & ~is_open
        return {"microsleep": self.is_active, "estimates": {"microsleep_value": 1.0}}
"""


class Function:
    def __init__(self, step, period_ticks=1):
        self.step, self.period_ticks = step, period_ticks


def run_function(step, period_ticks=1, duration=3, **options):
    plugins = [Function(step, period_ticks)]
    return simbridge.run("group-right-free", duration=duration, plugins=plugins, **options)


@pytest.mark.parametrize("period_ticks", [1, 7, 1000])
def test_plugin_without_output_changes_nothing(period_ticks):
    options = {"duration": 45, "seed": 2, "overrides": {"driver.kss": 9}}
    times_s = []
    plugin = Function(lambda observation: times_s.append(observation["time_s"][0]), period_ticks)
    expected = simbridge.run("real-sensors", **options)
    actual = simbridge.run("real-sensors", plugins=[plugin], **options)
    assert_same_tables(actual, expected)
    assert actual.summary == expected.summary
    assert times_s == [tick / 30 for tick in range(0, 45 * 30, period_ticks)]


def test_observation_equals_recorded_tables_and_has_no_ground_truth():
    rows = []
    plugin = Function(lambda observation: rows.append(dict(observation)), 30)
    run = simbridge.run("real-sensors", duration=40, plugins=[plugin])
    observed = pl.concat(map(pl.DataFrame, rows)).fill_nan(None)
    for names, expected in (
        (["lateral_offset_m", "gap_front_m"], run.signals.gather_every(30)[1:]),
        ([*INDICATORS.keys() - {"vehicle_group"}, "p_drowsy", "propensity"], run.estimates[:-1]),
    ):
        assert_frame_equal(observed[1:][names].cast(pl.Float32), expected[names], check_exact=True)
    assert [name for name in observed.columns if name.startswith(("true_", "kss", "x_m"))] == []


@pytest.mark.long
def test_reimplemented_alert_gives_built_in_events_for_any_batch_size_and_worker_count(tmp_path):
    (tmp_path / "mine.py").write_text(MICROSLEEP_SOURCE)
    plugins = [f"{tmp_path}/mine.py:Microsleep"]
    case = {"scenario": "monotone-highway", "seeds": 6, "duration_s": 150, "set": {"driver.kss": 9}}

    def run_suite(name, **options):
        simbridge.run_suite({"case": [case]}, out=tmp_path / name, report=False, **options)
        return pl.read_parquet(tmp_path / name / "events.parquet")

    expected = run_suite("built-in")
    assert expected.filter(kind="microsleep").height >= 3
    assert_frame_equal(run_suite("batch", plugins=plugins), expected)
    assert_frame_equal(run_suite("workers", plugins=plugins, workers=2), expected)
    seed = expected.filter(kind="microsleep")["seed"][0]
    run = simbridge.run(case["scenario"], seed=seed, duration=150, overrides=case["set"], plugins=plugins)
    assert_frame_equal(run.events, expected.filter(seed=seed).drop("case", "seed"))
    late = simbridge.replay(run, plugins=plugins, overrides={"plugin.Microsleep.threshold_ticks": 9000})
    assert late.summary["microsleep_alerts"] == 0


def test_example_brake_avoids_collision_in_suite_that_sweeps_its_parameter():
    sweep = {"plugin.Brake.decel_mps2": [4, 40]}
    suite = {"case": [{"scenario": "fcw-stopped-lead", "seeds": 4, "set": UNPROTECTED, "sweep": sweep}]}
    table = simbridge.run_suite(suite, plugins=[BRAKE])
    assert table.select(*sweep, "collisions", "plugin_commands").rows() == [(4, 0, 1)] * 4 + [(40, 1, 1)] * 4


def test_muting_records_alerts_and_commands_without_effect():
    plain = simbridge.run("fcw-stopped-lead", warnings="muted")
    muted = simbridge.run("fcw-stopped-lead", warnings="muted", plugins=[BRAKE])
    assert_same_tables(muted, plain, ["signals"])
    assert muted.events.filter(kind="command").select("detail", "presented").rows() == [("brake", False)]


def test_driver_reacts_to_plugin_alert_instead_of_built_in_one():
    def count_collisions(gap_m):
        plugin = Function(lambda observation: {"forward_collision": observation["gap_front_m"] < gap_m})
        overrides = {"monitor.interventions.emergency_braking": False}
        return simbridge.run("fcw-stopped-lead", plugins=[plugin], overrides=overrides).summary["collisions"]

    assert (count_collisions(100), count_collisions(-100)) == (0, 1)


@pytest.mark.parametrize(("control", "command"), [("steering_wheel_deg", 4), ("throttle", 1)])
def test_driver_overrides_harmful_command(control, command):
    run = run_function(lambda observation: {control: command}, duration=30)
    assert run.events.filter(kind="override")["detail"][0] == control
    assert run.summary["road_departures"] == 0


def test_example_lane_centring_reduces_weaving():
    plain, centred = (
        simbridge.run("monotone-highway", duration=120, overrides={"driver.kss": 8}, plugins=plugins).summary
        for plugins in ([], [f"{EXAMPLES}/lane_centring.py:LaneCentring"])
    )
    assert centred["sdlp_m"] < 0.5 * plain["sdlp_m"]


def test_example_perclos_is_recorded_and_replayed_only_when_named(cli, tmp_path):
    options = ["--plugin", PERCLOS, "--set", "plugin.Perclos.threshold=0.05", "--no-report", "--out"]
    drive = ["monotone-highway", "--duration", 90, "--set", "driver.kss=9"]
    assert cli("run", *drive, *options, tmp_path / "run")[0] == 0
    assert cli("replay", tmp_path / "run", *options, tmp_path / "replay")[0] == 0
    run = simbridge.load(tmp_path / "run")
    assert run.summary["drowsiness_alerts"] > 0
    sha256 = hashlib.sha256((EXAMPLES / "perclos.py").read_bytes()).hexdigest()
    entry = {"name": "Perclos", "source": PERCLOS, "sha256": sha256, "parameters": {"threshold": 0.05}}
    assert run.info["plugins"] == [entry]
    assert_same_tables(simbridge.load(tmp_path / "replay"), run)
    plain = simbridge.replay(run)
    assert "the plug-in Perclos" in plain.info["notes"][0]
    assert not plain.estimates["p_drowsy"].equals(run.estimates["p_drowsy"])


def test_estimate_replaces_model_and_drives_built_in_alert():
    def return_estimates(observation):
        return {"p_drowsy": 0.75, "estimates": {"clock_s": observation["time_s"]}}

    run = run_function(return_estimates, period_ticks=45, duration=45)
    assert run.estimates["clock_s"][:4].to_list() == [0, 1.5, 1.5, 3]
    assert run.summary["mean_p_drowsy"] == 0.75
    assert run.summary["first_drowsiness_alert_s"] == pytest.approx(40, abs=0.1)


def test_evaluate_scores_plugin_estimate(cli):
    options = ["--drivers", 2, "--sensors", "clean", "--json", "--plugin"]
    status, output, _ = cli("evaluate", "propensity-dbn", *options, PERCLOS)
    scores = json.loads(output)["clean"]
    assert status == 0
    assert scores["Perclos"].keys() > {"auc", "sensitivity"}
    assert "neither p_drowsy nor propensity" in cli("evaluate", *options, BRAKE)[2]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (lambda observation: 1 / 0, "ZeroDivisionError"),
        (lambda observation: observation["speed"], "no observation 'speed'; did you mean 'speed_mps'"),
        (lambda observation: [1], "must return a dict"),
        (lambda observation: {"break": 1}, "did you mean 'brake'"),
        (lambda observation: {"sleep": 0, "brake": np.zeros((1, 1))}, r"shape \(1,\) .* got \(1, 1\)"),
        (lambda observation: {"sleep": 0, "brake": 1.5}, "from 0 to 1, got 1.5"),
        (lambda observation: {"sleep": 0, "brake": None}, "real numbers"),
        (lambda observation: {"sleep": 0.5}, "an integer from 0 to 1, got 0.5"),
        (lambda observation: {"sleep": np.nan}, "got nan"),
        (lambda observation: {}, "'sleep' must be returned on every call"),
    ],
)
def test_failure_names_plugin_and_line_and_keeps_recording(tmp_path, output, message):
    def step(observation):
        result = output(observation) if observation["time_s"][0] >= 2 else {"sleep": 0}
        return result  # noqa: RET504  Distinct lines for the call and the return.

    with pytest.raises(PluginError, match=message) as error:
        run_function(step, out=tmp_path)
    lines = (output.__code__.co_firstlineno, step.__code__.co_firstlineno + 2)
    line = lines[0] if "Error" in str(error.value) else lines[1]
    assert str(error.value).startswith(f"plug-in Function failed at 2.00 s: test_plugins.py, line {line}:")
    run = simbridge.load(tmp_path)
    assert (run.signals.height, run.estimates.height, run.summary["ended_by"]) == (60, 2, "error")


def test_failure_in_one_run_spares_other_runs_of_suite():
    suite = {"case": [{"scenario": "monotone-highway", "seeds": 5, "duration_s": 2}]}
    speeds_mps = simbridge.run_suite(suite)["mean_speed_mps"]
    limit_mps = speeds_mps.sort()[-2:].mean()
    plugin = Function(lambda observation: {"sleep": 5 * (observation["speed_mps"] > limit_mps)}, 1000)
    table = simbridge.run_suite(suite, plugins=[plugin])
    assert table["status"].to_list() == ["error" if speed > limit_mps else "passed" for speed in speeds_mps]


@pytest.mark.parametrize(
    ("plugins", "key", "message"),
    [
        (["mine.py"], None, "must be FILE.py:CLASS"),
        (["absent.py:Brake"], None, "No such file"),
        ([BRAKE + "s"], None, "did you mean 'Brake'"),
        ([BRAKE, BRAKE], None, "two plug-ins are named Brake"),
        ([object()], None, "no method step"),
        ([], "plugin.Brake.margin_m", "no effect without plugins"),
        ([BRAKE], "plugin.Brake.margin", "did you mean 'margin_m'"),
        ([Function(print)], "plugin.Function.period_ticks", "no effect on an instance"),
    ],
)
def test_invalid_plugin_is_rejected_before_anything_is_written(tmp_path, plugins, key, message):
    with pytest.raises(InputError, match=message):
        simbridge.run("cut-in", plugins=plugins, overrides={key: 1} if key else {}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_two_plugins_cannot_return_same_key():
    with pytest.raises(PluginError, match="'brake' is already returned by Brake"):
        simbridge.run("cut-in", plugins=[BRAKE, Function(lambda observation: {"brake": 1})])
