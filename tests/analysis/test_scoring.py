import json
import shutil

import numpy as np
import pytest

import simbridge
from simbridge.analysis.scoring import score
from simbridge.core.errors import InputError


def test_study_is_scored_by_participant_with_baselines(study_directory):
    result = score([study_directory, study_directory / "P1"], timer_s=1300)
    monitor, always, timer = result.results.values()
    assert (monitor.participants, monitor.true_positives, monitor.misses, monitor.passed) == (10, 6, 4, True)
    assert (monitor.mean_sensitivity, monitor.median_lead_s) == (0.6, 500)
    assert monitor.false_alerts_per_h == pytest.approx(1 / (10 * 600 / 3600))
    assert (always.mean_sensitivity, always.false_alerts_per_h) == (1, pytest.approx(12))
    assert (timer.mean_sensitivity, timer.false_alerts, timer.median_lead_s) == (1, 0, -100)
    assert result.notes == ["Left out: 1 practice drive."]
    assert result.participants["sensitivity"].to_list() == [1] * 6 + [0] * 4
    assert len(result.intervals) == 50
    assert result.measures["sdlp_m"].to_list() == pytest.approx([0.3 / np.sqrt(2)] * 10, rel=0.01)
    assert result.measures["sham_alert_reaction_s"].to_list() == [1.5] * 10


def test_kss_signal_is_sampled_every_five_minutes(write_run):
    directory = write_run(900, {"kss": lambda t: 6.4 + t / 500})
    assert score([directory]).ratings.select("time_s", "kss").rows() == [(0, 6), (300, 7), (600, 8), (900, 8)]


def test_labelled_log_is_scored_with_note(tmp_path):
    rows = "".join(f"{second},20,{[0, 0, 0.5, 1, 1][second // 300]}\n" for second in range(1300))
    (tmp_path / "log.csv").write_text(f"time_s,speed_mps,label\n{rows}")
    run = simbridge.replay(tmp_path / "log.csv", out=tmp_path / "run")
    result = score([run.folder])
    assert result.ratings["kss"].to_list() == [3, 3, 7, 9, 9]
    assert result.findings.select("time_s", "outcome").rows() == [(900, "miss")]
    assert "read as KSS 3, 7 and 9" in result.notes[0]
    assert "labelled drowsy at 15:00" in (run.folder / "report.html").read_text(encoding="utf-8")


def test_virtual_driver_and_live_warnings_add_caveats(cli, simulated_run):
    result = json.loads(cli("score", simulated_run.folder, "--json")[1])
    assert [note.split(",")[0] for note in result["notes"]] == ["Virtual drivers", "Warnings were live"]
    assert result["results"][0]["passed"] is None
    assert len(result["reactions"]) == simulated_run.summary["alerts"]


def test_unrated_drive_is_excluded_but_has_metrics(cli, write_run, tmp_path):
    directory = write_run(60, {"speed_mps": 20, "gap_front_m": 30})
    status, stdout, _ = cli("score", directory, "--out", tmp_path / "score")
    assert status == 0 and "No verdict" in stdout and "no sleepiness rating" in stdout and "1.50" in stdout


def test_invalid_arguments_exit_with_status_2(cli, simulated_run, tmp_path):
    for arguments, message in [
        ([tmp_path], "no run in or under it"),
        ([tmp_path / "absent"], "no such directory"),
        (
            [simulated_run.folder, "--interval", "nan"],
            "must be between 10 and 720000 seconds, got nan",
        ),
        ([simulated_run.folder, "--timer", "-1"], "must be between 0 and 720000 seconds, got -1"),
    ]:
        status, _, error = cli("score", *arguments)
        assert status == 2 and message in error


def test_suite_is_scored_only_with_all_traces(cli, tmp_path):
    suite = tmp_path / "short.toml"
    suite.write_text('[[case]]\nscenario = "two-lane-groups"\nseeds = 2\nduration_s = 10\n')
    for name, options in (("some", []), ("all", ["--traces", "all"])):
        assert cli("test", suite, "--workers", 1, "--no-report", "--out", tmp_path / name, *options)[0] == 0
    assert "holds 0 of its 2 runs" in cli("score", tmp_path / "some")[2]
    assert score([tmp_path / "all"]).participants["participant"].to_list() == ["seed 0", "seed 1"]


def test_incomplete_traces_are_rejected_by_any_path(cli, tmp_path):
    suite = tmp_path / "short.toml"
    suite.write_text('[[case]]\nscenario = "two-lane-groups"\nseeds = 3\nduration_s = 10\n')
    assert cli("test", suite, "--traces", "all", "--no-report", "--out", tmp_path / "out")[0] == 0
    first, *others = sorted(tmp_path.glob("out/traces/*/*"))
    shutil.rmtree(first)
    for directories in ([tmp_path / "out" / "traces"], others):
        assert "holds 2 of its 3 runs" in cli("score", *directories)[2]
    assert cli("score", others[0])[0] == 0


def test_drive_and_its_replay_are_rejected_as_duplicates(cli, simulated_run, tmp_path):
    simbridge.replay(simulated_run.folder, model="ffnn", out=tmp_path / "replay", report=False)
    status, _, error = cli("score", simulated_run.folder, tmp_path / "replay")
    assert status == 2 and "are the same drive" in error


@pytest.mark.parametrize(("keyword", "option"), [("interval_s", "--interval"), ("timer_s", "--timer")])
def test_range_error_names_the_keyword_or_the_option(tmp_path, keyword, option):
    with pytest.raises(InputError, match=f"^{keyword} must be") as raised:
        score(tmp_path, **{keyword: -1})
    assert raised.value.command_line_message.startswith(f"{option} must be")
