import polars as pl
import pytest

import simbridge
from simbridge.scenario.monitor_config import MonitorConfig


def test_run_accepts_dict_and_replay_accepts_run_or_table(tmp_path):
    scenario = {"extends": "monotone-highway", "duration_s": 90, "driver": {"kss": 9}}
    run = simbridge.run(scenario, model="evidence", compare=["ffnn"])
    assert run.summary["mean_kss"] == 9 and run.estimates["p_drowsy_ffnn"].count()

    replayed_run = simbridge.replay(run, out=tmp_path, report=False)
    assert replayed_run.estimates.equals(run.estimates) and (tmp_path / "road.xodr").is_file()
    replayed_table = simbridge.replay(run.signals.select("time_s", "eye_openness"))
    assert replayed_table.estimates["eyes_closed"].equals(run.estimates["eyes_closed"])


def test_monitor_accepts_settings_and_context_as_dicts():
    monitor = simbridge.Monitor(
        settings={"alerts": {"eye_closure": False}}, context={"slept_h": 4, "eyes_verified": True}
    )
    assert (
        monitor.feed(pl.DataFrame({"time_s": [index / 10 for index in range(30)], "eye_openness": 0.0})) == []
    )
    assert monitor.context.slept_h == 4


@pytest.mark.parametrize(
    ("call", "expected_pattern"),
    [
        (lambda: simbridge.Context(slept=1), "did you mean 'slept_h'"),
        (lambda: simbridge.Context(vehicle_width_m=-1), "vehicle_width_m"),
        (lambda: MonitorConfig(alerts={"warn_at": 0.9}), r"at most urgent_at \(0.85\)"),
        (lambda: simbridge.Monitor(context={"slept_h": "little"}), "slept_h"),
        (lambda: simbridge.run("cut-in", overrides=["driver.kss=8"]), "must be a dict"),
        (lambda: simbridge.run({"driver": {"kss": 12}}), "driver.kss"),
        (lambda: simbridge.replay([1, 2]), "not list"),
        (lambda: simbridge.score("nowhere"), "nowhere: no such directory"),
    ],
)
def test_invalid_input_raises_simbridge_error(call, expected_pattern):
    with pytest.raises(simbridge.SimbridgeError, match=expected_pattern):
        call()


@pytest.mark.parametrize(
    ("keywords", "arguments", "python_message", "command_line_message"),
    [
        (
            {"keys": "keys"},
            "--keys keys",
            "keys would have no effect without monitor or publish",
            "--keys would have no effect without --monitor or --publish",
        ),
        (
            {"model": "ffnn", "monitor": "tcp://127.0.0.1:1"},
            "--model ffnn --monitor tcp://127.0.0.1:1",
            "model and compare would have no effect with monitor:",
            "--model and --compare would have no effect with --monitor:",
        ),
    ],
)
def test_error_names_keywords_in_python_and_options_on_command_line(
    cli, tmp_path, keywords, arguments, python_message, command_line_message
):
    with pytest.raises(simbridge.SimbridgeError) as error:
        simbridge.run("cut-in", **keywords)
    assert str(error.value).startswith(python_message)
    status, _, stderr = cli("run", "cut-in", "--out", tmp_path, *arguments.split())
    assert status == 2
    assert stderr.startswith(f"error: {command_line_message}")


@pytest.mark.parametrize(
    ("keyword", "value", "other_keywords"),
    [
        ("warnings", "loud", {}),
        ("backend", "unreal", {}),
        ("carla", "127.0.0.1:1", {}),
        ("duration", 5, {"overrides": {"duration_s": 6}}),
    ],
)
def test_error_from_lower_layer_names_keyword_and_no_option(keyword, value, other_keywords):
    with pytest.raises(simbridge.SimbridgeError, match=keyword) as error:
        simbridge.run("cut-in", **{keyword: value}, **other_keywords)
    assert "--" not in str(error.value)
    assert f"--{keyword}" in error.value.command_line_message


def test_every_public_name_is_importable():
    assert all(getattr(simbridge, name) for name in dir(simbridge)) and "run" in dir(simbridge)
