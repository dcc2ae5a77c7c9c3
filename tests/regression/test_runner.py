import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

import simbridge
from simbridge.core.errors import BackendError, InputError
from simbridge.regression import runner
from simbridge.regression.cases import SuiteOverrides, load_suite

BASE_SUITE = """
[[case]]
scenario = "monotone-highway"
seeds = 4
duration_s = 60
"""


def test_failed_check_exits_1_with_trace_and_reproduction_command(run_suite, cli, write_model, tmp_path):
    (tmp_path / "suites").mkdir()
    write_model(tmp_path / "suites" / "my model.onnx", 0.3)
    (tmp_path / "suites" / "short.toml").write_text('extends = "two-lane-groups"')
    status, output, manifest = run_suite("""
        [[case]]
        name = "<b> & \\u0007 ../up"
        scenario = "short.toml"
        seeds = [7]
        duration_s = 60
        warnings = "muted"
        model = "my model.onnx"
        set.driver = { kss = 8, overtakes = false }
        set.event = [{ do = "close_eyes", at_s = 20, for_s = 2 }]
        sweep = { "driver.propensity" = ["radical"] }
        expect = { distance_km = { max = 0.1 } }
        expect_event = { kind = "microsleep", after = "eyes_closed", within_s = 1.2 }
    """)
    assert status == 1
    assert [check["passed"] for check in manifest["checks"]] == [True, False, True]
    (failure,) = manifest["checks"][1]["failures"]
    assert failure["command"] in output

    _, stdout, _ = cli(*shlex.split(failure["command"])[1:], "--json", "--no-report", "--out", "reproduced")
    summary = {key: value for key, value in json.loads(stdout).items() if key != "folder"}
    row = pl.read_parquet("out/summary.parquet").row(0, named=True)
    assert summary == {key: row[key] for key in summary}
    assert (row["seed"], row["status"], row["mean_p_drowsy"]) == (7, "failed", pytest.approx(0.3))
    assert Path("out", failure["trace"]).resolve().is_relative_to(tmp_path / "out" / "traces")
    assert simbridge.load(Path("out", failure["trace"])).signals.equals(simbridge.load("reproduced").signals)

    junit = ElementTree.parse("out/junit.xml").getroot()
    assert (junit.get("tests"), junit.get("failures"), junit.get("errors")) == ("3", "1", "0")
    assert junit[0].get("name").startswith("<b> & ")
    assert failure["command"] in junit.find(".//failure").text


def test_run_error_is_reported_and_other_runs_complete(run_suite, write_model, tmp_path):
    # The target speeds of these drivers lie on both sides of the limit.
    model = write_model(tmp_path / "limited.onnx", 0.1, invalid_above_mps=33)
    status, output, _ = run_suite(
        BASE_SUITE + 'set = { "traffic.vehicles" = 0 }', "--model", model, "--seeds", 8
    )
    runs = pl.read_parquet("out/summary.parquet")
    assert (status, len(runs), set(runs["status"])) == (1, 8, {"passed", "error"})
    assert "model limited returned" in output
    for seed, distance_km in runs.filter(status="passed").select("seed", "distance_km").iter_rows():
        run = simbridge.run(
            "monotone-highway", seed=seed, duration=60, model=model, overrides={"traffic.vehicles": 0}
        )
        assert run.summary["distance_km"] == distance_km
    assert ElementTree.parse("out/junit.xml").getroot().get("errors") == "1"


def test_results_are_written_when_every_run_raises(run_suite, write_model, tmp_path):
    text = BASE_SUITE.replace("4", "1") + "sweep.warnings = ['muted', 'live']\ncompare.key = 'warnings'"
    run_suite(text, output_directory="before")
    model = write_model(tmp_path / "invalid.onnx", 0.1, invalid_above_mps=0)
    status, _, manifest = run_suite(text, "--model", model, "--baseline", "before", write_report=True)
    assert (status, manifest["changed_runs"]) == (1, 2)
    assert "model invalid returned" in Path("out/report.html").read_text()


def test_remote_monitor_matches_built_in_monitor(run_suite, serve):
    text = BASE_SUITE.replace("60", "10") + "set.event = [{ do = 'close_eyes', at_s = 5, for_s = 2 }]"
    run_suite(text, output_directory="built-in")
    status, _, manifest = run_suite(text, "--monitor", serve(), "--baseline", "built-in", "--identical")
    assert (status, manifest["changed_runs"]) == (0, 0)
    assert pl.read_parquet("out/summary.parquet")["microsleep_alerts"].min() == 1


def test_results_are_not_overwritten_and_resume_only_reevaluates(run_suite):
    assert run_suite(BASE_SUITE).exit_status == 0
    before = pl.read_parquet("out/summary.parquet")
    status, output, _ = run_suite(BASE_SUITE)
    assert (status, "already holds results" in output) == (2, True)
    status, output, _ = run_suite(BASE_SUITE, "--resume", "--set", "driver.kss=9")
    assert (status, "'monotone-highway' have changed" in output) == (2, True)
    assert (
        run_suite(BASE_SUITE + "expect.distance_km.max = 0", "--resume", "--traces", "none").exit_status == 1
    )
    after = pl.read_parquet("out/summary.parquet")
    assert after.drop("status").equals(before.drop("status"))  # Includes wall_s, so no run was repeated.
    assert set(after["status"]) == {"failed"}


def test_sweep_comparison_pairs_live_with_muted(run_suite):
    status, _, manifest = run_suite(
        """
        [[case]]
        scenario = "monotone-highway"
        seeds = 16
        duration_s = 30
        set.driver.kss = 3
        set.event = [{ do = "close_eyes", at_s = 10, for_s = 5 }]
        set.monitor.interventions = { emergency_braking = false, lane_keeping = false, safe_stop = false }
        sweep = { "driver.alerting_strength" = [0, 1], warnings = ["muted", "live"] }
        compare = { key = "warnings", expect = { eyes_closed_s = "better" } }
    """,
        "--traces",
        "none",
    )
    ignored, effective = (row for row in manifest["comparisons"] if row["metric"] == "eyes_closed_s")
    assert (ignored["verdict"], ignored["difference"]) == ("same", 0)
    assert effective["paired"] and effective["low"] < effective["difference"] < effective["high"] < 0
    assert effective["reference"] == "monotone-highway[driver.alerting_strength=1, warnings=muted]"
    assert status == 1
    assert [check["passed"] for check in manifest["checks"] if check["kind"] == "study"] == [False, True]


def test_suite_and_each_trace_get_report(run_suite):
    status, _, _ = run_suite(BASE_SUITE, "--seeds", 1, "--traces", "all", write_report=True)
    assert status == 0
    assert "monotone-highway" in Path("out/report.html").read_text()
    assert Path("out/traces/monotone-highway/seed-0/report.html").is_file()


@pytest.mark.carla
def test_carla_backend_keeps_every_trace(run_suite):
    from tests.carla.fake_server.process import FakeServer

    text = BASE_SUITE.replace("60", "5") + "expect.distance_km.min = 0.05"
    with FakeServer() as server:
        status, output, manifest = run_suite(
            text, "--seeds", 2, "--backend", "carla", "--carla", server.address
        )
    assert (status, manifest and manifest["backend"]) == (0, "carla"), output
    assert simbridge.load("out/traces/monotone-highway/seed-1").info["backend"] == "carla"


@pytest.mark.parametrize(
    ("extra_toml", "options", "expected_pattern"),
    [
        ("expect.colisions.max = 0", [], "unknown metric 'colisions'; did you mean 'collisions'"),
        ("expect.collisions.most = 0", [], "most'; did you mean"),
        ("expect.collisions = {}", [], "min, max or both are required"),
        ("expect.collisions = { max = 0, of = 'average' }", [], "one of run, mean"),
        ("expect_event = { kind = 'microsleeep' }", [], "did you mean 'microsleep'"),
        ("expect_event = { kind = 'sensor_lost', detail = 'eye' }", [], "did you mean 'eyes'"),
        ("expect_event = { kind = 'sleep', within_s = 1 }", [], "after and within_s require each other"),
        ("set.driver.ks = 3", [], "case 'monotone-highway'.*did you mean 'driver.kss'"),
        ("sweep.driver.kss = [3, 12]", [], r"driver.kss=12\]'.*less than or equal to 9"),
        ("sweep.driver.kss = [3, 3]", [], "duplicate case name"),
        ("sweep.driver.kss = [3]", ["--set", "driver.kss=4"], "sweeps this key"),
        ("sweep.duration_s = [5, 6]", [], "both set and swept"),
        ("sweep.warnings = ['loud']", [], "'live' or 'muted'"),
        ("compare.key = 'warnings'", [], "compare requires a sweep"),
        ("model = 'absent.onnx'", [], "absent.onnx: no such model file"),
        ("road = 'custom.toml'", [], "custom.toml: not XML"),
        ("[gate.metrics.alerts]", [], "metric 'alerts' has no default direction"),
        ("", ["--seeds", 10**9], "the limit is 1,000,000"),
        ("", ["--case", "monotone"], "did you mean 'monotone-highway'"),
        ("", ["--baseline", "suites"], "not the output of `simbridge test`"),
        ("", ["--identical"], "--identical requires --baseline"),
    ],
)
def test_invalid_input_is_rejected_before_any_run(run_suite, extra_toml, options, expected_pattern):
    status, output, _ = run_suite(BASE_SUITE + extra_toml, *options)
    assert status == 2
    assert re.search(expected_pattern, output), output
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("overrides", "options", "arguments", "python_text", "command_line_text"),
    [
        ({"case_names": ("day",)}, {}, "--case day", "case_names: ", "--case: "),
        ({"settings": {"driver.kss": 4}}, {}, "--set driver.kss=4", "settings: cannot", "--set: cannot"),
        # This error is wrapped in another that names the case.
        ({"models": ("ffnn",)}, {}, "--model ffnn", "': models would replace", "': --model would replace"),
        (
            {},
            {"require_identical": True},
            "--identical",
            "requires baseline_directory",
            "requires --baseline",
        ),
        ({}, {}, "", "choose another output_directory", "choose another --out"),
    ],
)
def test_error_names_fields_in_python_and_options_on_command_line(
    run_suite, overrides, options, arguments, python_text, command_line_text
):
    Path("out").mkdir()
    Path("out/unrelated.txt").touch()
    text = BASE_SUITE + "sweep = { model = ['evidence'], driver.kss = [3] }"
    status, output, _ = run_suite(text, *arguments.split())
    assert status == 2
    assert command_line_text in output

    with pytest.raises(InputError, match=python_text) as error:
        suite = load_suite("suites/custom.toml", SuiteOverrides(**overrides))
        runner.run_suite(suite, Path("out"), runner.SuiteOptions(**options), lambda *_: None)
    assert "--" not in str(error.value)


def test_backend_error_exits_3_with_resume_instructions(run_suite, monkeypatch):
    def raise_backend_error(*_):
        raise BackendError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(runner, "dispatch_jobs", raise_backend_error)
        status, output, _ = run_suite(BASE_SUITE)
    assert status == 3
    assert "--out out --resume" in output and "the disk is full" in output
    assert run_suite(BASE_SUITE, "--resume").exit_status == 0


def test_cases_packed_into_one_job_match_individual_runs(run_suite, write_model, tmp_path):
    (tmp_path / "suites").mkdir()
    write_model(tmp_path / "suites" / "limited.onnx", 0.3, invalid_above_mps=34)
    speeds_kph, seeds = [100, 80, 140, 90], [5, 2]
    status, _, _ = run_suite(f"""
        [[case]]
        name = "short"
        scenario = "rested-day"
        model = "limited.onnx"
        seeds = {seeds}
        duration_s = 20
        set = {{ traffic.vehicles = 0, event = [{{ do = "close_eyes", at_s = 5, for_s = 2 }}] }}
        sweep.driver.speed_kph = {speeds_kph}
    """)
    summary, events = (pl.read_parquet(f"out/{name}.parquet") for name in ("summary", "events"))
    assert status == 1
    assert summary["status"].to_list() == 4 * ["passed"] + 2 * ["error"] + 2 * ["passed"]
    individual_runs = []
    for speed_kph in (100, 80, 90):
        for seed in sorted(seeds):
            script = [{"do": "close_eyes", "at_s": 5, "for_s": 2}]
            overrides = {"traffic.vehicles": 0, "event": script, "driver.speed_kph": speed_kph}
            options = {"duration": 20, "model": "suites/limited.onnx", "overrides": overrides}
            individual_runs.append(simbridge.run("rested-day", seed=seed, **options))
    assert summary["distance_km"].drop_nulls().to_list() == [
        run.summary["distance_km"] for run in individual_runs
    ]
    assert events.drop("case", "seed").equals(pl.concat(run.events for run in individual_runs))
    assert (
        events["case", "seed"]
        .unique(maintain_order=True)
        .equals(summary.filter(status="passed")["case", "seed"])
    )
