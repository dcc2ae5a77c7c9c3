"""A suite file and its results from release 0.1.0 must work in every later release.

format-1/results is the output of that release's `simbridge test suite.toml --out results --no-report`.
Never regenerate it. Results are bit-identical only on one platform, so no test here requires that.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import simbridge
from simbridge.regression.suite_directory import SuiteDirectory

FIXTURE_DIRECTORY = Path(__file__).with_name("format-1")


@pytest.fixture(autouse=True)
def copy_fixture_to_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "copy"))


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def test_results_and_trace_load_completely():
    results = SuiteDirectory(Path("results")).load_results()
    assert results.runs.shape == (29, 42)
    assert_frame_equal(results.runs, pl.read_parquet("results/summary.parquet").drop("status"))
    assert_frame_equal(results.events.collect(), pl.read_parquet("results/events.parquet"))

    trace = simbridge.load("results/traces/failing/seed-0")
    row = results.runs.filter(case="failing").row(0, named=True)
    assert len(trace.signals) == 3 * 30
    assert trace.summary == {key: row[key] for key in ("ended_by", *results.metric_names)}


def test_report_shows_stored_failure_and_comparison(cli):
    assert cli("report", "results")[0] == 0
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "1 of 15 checks" in page
    assert "simbridge run cut-in --seed 0 --duration 3 --set driver.overtakes=false" in page
    assert "Sleepy: warnings live against muted" in page


def test_export_writes_every_run_and_event(cli):
    assert cli("export", "results")[0] == 0
    for table in ("summary", "events"):
        stored = pl.read_parquet(f"results/{table}.parquet")
        assert pl.read_csv(f"results/export/{table}.csv").shape == stored.shape


def test_suite_file_yields_stored_checks_and_passes_gate_against_stored_results(cli):
    status, stdout, _ = cli("test", "suite.toml", "--baseline", "results", "--out", "current", "--no-report")
    stored, current = read_json("results/suite.json"), read_json("current/suite.json")

    def list_outcomes(checks):
        return [(check["case"], check["text"], check["passed"]) for check in checks]

    # The only failure is the one that the suite file asks for. Case names and JUnit test names are stable.
    stored_count = len(stored["checks"])
    assert status == 1
    assert current["cases"] == stored["cases"]
    assert list_outcomes(current["checks"][:stored_count]) == list_outcomes(stored["checks"])
    *gate_checks, behaviour_check = current["checks"][stored_count:]
    assert all(check["passed"] for check in (*gate_checks, behaviour_check))
    assert {(check["case"], check["metric"]) for check in gate_checks} == {
        (case["name"], metric) for case in stored["cases"] for metric in ("collisions", "alerts_per_h")
    }
    assert "of 29 runs differ" in behaviour_check["detail"]
    assert "not compared, because the definition changed: sdlp_m" in stdout
    assert not any("sdlp_m" in change["detail"] for change in current["changes"])


def test_passing_cases_exit_0_against_stored_results(cli):
    cases = ("--case", "sleepy", "--case", "scripted")
    assert cli("test", "suite.toml", *cases, "--baseline", "results", "--no-report")[0] == 0
