import datetime

import pygame
import pytest

import simbridge
from simbridge.cockpit.input.input_mapper import InputMapper
from tests.cockpit.scripted_drivers import (
    KeyboardDriver,
    hold_steering_key,
    install_script,
    tap_keys,
    type_keys,
)


def list_run_names(participant_directory):
    return sorted(path.name for path in participant_directory.iterdir())


def submit_ratings(kss):
    """Return a script that confirms every dialog and answers every prompt with `kss`."""
    while True:
        tap_keys("return", str(kss))
        yield


def test_session_runs_questionnaire_and_all_drives(run_study, monkeypatch, results_directory):
    def send_input():
        yield from type_keys("9", "9", "return", "backspace", "backspace", "5", "return")  # 99 h is rejected.
        yield from type_keys("pageup", "4", "return", "1", "8", "return", "y", "tab")
        yield from submit_ratings(3)

    install_script(monkeypatch, send_input())
    assert run_study("--participant", "P02")[0] == 0
    assert list_run_names(results_directory / "P02") == ["01-practice", "02-baseline", "03-sham", "04-live"]
    run = simbridge.load(results_directory / "P02" / "03-sham")
    context, now = run.info["context"], datetime.datetime.now()
    assert (context["slept_h"], context["awake_h"]) == (4, pytest.approx(18, abs=0.1))
    assert (context["answers"]["napped"], context["answers"]["anxiety"]) == (1, None)
    assert (now.hour + now.minute / 60 - context["time_of_day_h"]) % 24 < 0.1
    assert run.info["study"]["participant"] == "P02" and run.info["warnings"] == "muted"
    assert run.events.filter(kind="sham_alert")["time_s", "detail"].rows() == [(0.5, "microsleep")]
    assert run.events.filter(kind="alert_shown")["detail"].to_list() == ["sham_alert"]
    assert run.events.filter(kind="kss_rating")["value"].to_list() == [3]


def test_interrupted_session_resumes_without_overwriting(run_study, probe, monkeypatch, results_directory):
    def close_during_baseline():
        yield from probe.wait_until_time(2)
        pygame.event.post(pygame.Event(pygame.QUIT))

    install_script(monkeypatch, close_during_baseline())
    assert "to run the remaining drives" in run_study("--participant", "P01", "--autostart")[2]
    assert "already has 'P01'" in run_study("--participant", "p1", "--autostart")[2]
    assert "began the study as number 1" in run_study("--participant", "P01", "--number", 2)[2]
    assert run_study("--participant", "P01", "--autostart")[0] == 0
    expected_names = ["01-practice", "02-baseline", "02-baseline.try2", "03-live", "04-sham"]
    assert list_run_names(results_directory / "P01") == expected_names
    assert "has completed every drive" in run_study("--participant", "P01")[2]


@pytest.mark.parametrize(("kss", "is_used"), [(3, True), (8, False)])
def test_baseline_is_used_only_if_rested(run_study, monkeypatch, results_directory, kss, is_used):
    text = (
        "ratings = { every_s = 60 }\n[baseline]\nduration_s = 130\n[[condition]]\nname = 'a'\nduration_s = 1"
    )
    monkeypatch.setattr(InputMapper, "steering_source", "wheel")
    install_script(monkeypatch, submit_ratings(kss))
    assert run_study("--participant", "P1", "--autostart", text=text)[0] == 0
    info = simbridge.load(results_directory / "P1" / "02-a").info
    assert bool(info["context"]["baseline"]) == is_used
    assert any("not rested" in check["words"] for check in info["preflight"]) != is_used


@pytest.mark.parametrize(("code", "message"), [("../P1", "letters, digits"), ("anna", "add --number")])
def test_participant_code_must_be_directory_name_with_number(run_study, code, message):
    assert message in run_study("--participant", code)[2]


def test_edited_study_warns_and_changed_order_is_rejected(run_study, study_text):
    options = ("--participant", "P01", "--autostart", "--only")
    assert run_study(*options, "live")[0] == 0
    status, _, stderr = run_study(
        *options, "practice", text=study_text.replace("duration_s = 3", "duration_s = 2.5")
    )
    assert status == 0 and "has changed since P01 began" in stderr
    status, _, stderr = run_study(
        *options, "sham", text=study_text.replace("baseline = { duration_s = 3 }", "")
    )
    assert status == 2 and "P01 drove 'live' as drive 3" in stderr


@pytest.mark.long
def test_results_are_accepted_by_score_train_and_report(
    run_study, cli, probe, monkeypatch, tmp_path, results_directory
):
    text = "ratings = { every_s = 120 }\n[practice]\nduration_s = 5\n"
    text += "[[condition]]\nname = 'muted'\nwarnings = 'muted'\nduration_s = 720"

    def send_input():
        driver = KeyboardDriver()
        while True:
            yield
            hold_steering_key(driver.choose_key(probe.signals))
            tap_keys("3" if probe.session.time_s < 300 else "8")

    monkeypatch.setattr(InputMapper, "steering_source", "wheel")
    install_script(monkeypatch, send_input(), max_frame_count=200_000)
    for code in ("P1", "P2", "P3"):
        assert run_study("--participant", code, "--autostart", text=text)[0] == 0
    status, stdout, stderr = cli("score", results_directory)
    assert status in (0, 1) and "P3" in stdout, stderr
    status, _, stderr = cli("train", "adaptive", "--data", results_directory, "--out", tmp_path / "trained")
    assert status == 0 and (tmp_path / "trained" / "adaptive.onnx").exists(), stderr
    run_directory = results_directory / "P1" / "02-muted"
    assert cli("report", run_directory)[0] == 0
    assert "P1" in (run_directory / "report.html").read_text()
