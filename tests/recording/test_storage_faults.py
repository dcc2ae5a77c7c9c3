"""Full disks, killed processes, damaged files and parallel runs."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import simbridge
from simbridge.core.errors import SimbridgeError
from simbridge.recording import run_writer
from simbridge.recording.run_directory import choose_output_directory
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.config import OutputConfig
from simbridge.simulation.session import SimulationSession
from simbridge.training.datasets.recorded import find_recordings

FORMAT_1 = Path(__file__).parent / "format-1"
FILE_SIZE_LIMIT_SCRIPT = """
import resource
from simbridge.cli.main import main

resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
main()
"""
KILLED_DRIVE_SCRIPT = """
import sys
from pathlib import Path
from tests.recording.test_storage_faults import record_run

record_run(Path(sys.argv[1], "warm-up"))
print(flush=True)
for index in range(1000):
    record_run(Path(sys.argv[1], str(index)))
"""


@pytest.fixture(scope="module")
def complete_run():
    return simbridge.run("unresponsive", duration=24)


def record_run(directory):
    """Record the same drive as `complete_run`."""
    scenario = load_scenario("unresponsive", {"duration_s": 24})
    with SimulationSession(scenario, output=OutputConfig(live=True, directory=directory)) as session:
        session.run_to_end()


@pytest.fixture(params=[60, 1], ids=["buffered", "streamed"])
def intercept_writes(request, monkeypatch):
    """Return a function that installs `callback(path)`, which is called after every write to a file."""
    monkeypatch.setattr("simbridge.recording.recorder._LIVE_CHUNK_TICKS", 240)
    monkeypatch.setattr(run_writer, "_MAX_BUFFERED_CHUNKS", request.param)

    def install_callback(callback):
        def wrap_method(owner, name, get_path):
            original = getattr(owner, name)

            def write_and_report(self, *arguments, **options):
                result = original(self, *arguments, **options)
                callback(get_path(self, *arguments))
                return result

            monkeypatch.setattr(owner, name, write_and_report)

        for name in ("touch", "write_text", "write_bytes"):
            wrap_method(Path, name, lambda path, *_: path)
        wrap_method(pl.DataFrame, "write_ipc_stream", lambda _, file: Path(file.name))
        wrap_method(pl.LazyFrame, "sink_parquet", lambda _, path: Path(path))  # write_parquet calls it too.

    return install_callback


def assert_tables_end_together(directory, complete_run):
    """Return the duration of the run in `directory`, or None if it was never created."""
    if not (directory / "run.json").exists():
        return None
    run = simbridge.load(directory)
    end_s = run.summary["duration_s"]
    assert run.signals.rows() == complete_run.signals[: round(30 * end_s)].rows()
    assert run.estimates["time_s"].to_list() == list(range(1, int(end_s) + 1))
    before_end = pl.col("time_s") < end_s
    assert run.events.filter(before_end).rows() == complete_run.events.filter(before_end).rows()
    assert (run.events["time_s"] <= end_s).all()
    return end_s


def test_run_killed_at_any_write_loads(complete_run, intercept_writes, tmp_path):
    """A copy of the directory during a write is what a kill at that point leaves."""
    copies = []
    intercept_writes(lambda _: copies.append(shutil.copytree(tmp_path / "run", tmp_path / str(len(copies)))))
    record_run(tmp_path / "run")
    assert complete_run.events.height
    assert {assert_tables_end_together(copy, complete_run) for copy in copies} == {None, 0, 8, 16, 24}


@pytest.mark.long
@pytest.mark.parametrize("delay_s", [0.01 + 0.037 * index for index in range(8)])
def test_killed_process_leaves_runs_that_load(complete_run, tmp_path, pytestconfig, delay_s):
    command = [sys.executable, "-c", KILLED_DRIVE_SCRIPT, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as process:
        assert process.stdout.readline()
        time.sleep(delay_s)
        process.kill()
    for directory in tmp_path.iterdir():
        assert_tables_end_together(directory, complete_run)


def test_run_whose_disk_fills_at_any_write_loads(complete_run, intercept_writes, tmp_path):
    def fail_when_full(path):
        if next(write_counter) >= first_failing_write:
            if path.suffix != ".journal":
                os.truncate(path, path.stat().st_size // 2)
            raise OSError(28, "No space left on device")

    intercept_writes(fail_when_full)
    durations_s = set()
    for first_failing_write in itertools.count():
        write_counter, directory = itertools.count(), tmp_path / str(first_failing_write)
        with contextlib.suppress(SimbridgeError):
            record_run(directory)
            break
        durations_s.add(assert_tables_end_together(directory, complete_run))
    assert durations_s == {None, 0, 8, 16, 24}


def test_drive_killed_before_its_first_save_is_skipped(cli, tmp_path, caplog):
    simbridge.run("monotone-highway", duration=70, out=tmp_path / "complete", report=False)
    output = OutputConfig(live=True, directory=tmp_path / "running")
    with SimulationSession(load_scenario("monotone-highway"), output=output):
        for name in ("killed", "killed-again"):
            shutil.copytree(tmp_path / "running", tmp_path / name)
    assert [drive.path.name for drive in find_recordings([tmp_path])] == ["complete"]
    assert "Left out: 3 drives with no samples." in simbridge.score(tmp_path).notes
    assert cli("report", tmp_path / "killed")[0] in (0, 2)


@pytest.mark.parametrize("table", ["signals", "estimates", "events"])
def test_damaged_parquet_pages_are_an_input_error(cli, tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    path = shutil.copytree(FORMAT_1, tmp_path / "run") / f"{table}.parquet"
    path.write_bytes(b"PAR1" + b"\xff" * 200 + path.read_bytes()[204:])
    pl.read_parquet_schema(path)  # The footer is intact.
    for command in ("report", "export", *(() if table == "estimates" else ("score", "replay"))):
        status, _, error = cli(command, tmp_path / "run")
        assert (status, f"{table}.parquet is missing or damaged" in error) == (2, True), command


def test_export_cut_short_by_a_full_disk_can_be_repeated(cli, tmp_path):
    pytest.importorskip("resource")
    arguments = ["export", FORMAT_1, "--out", tmp_path]
    process = subprocess.run([sys.executable, "-c", FILE_SIZE_LIMIT_SCRIPT, *arguments], capture_output=True)
    assert (process.returncode, list(tmp_path.iterdir())) == (3, [])
    assert cli(*arguments)[0] == 0
    assert pl.read_csv(tmp_path / "signals.csv").height == 360


def test_runs_that_start_together_get_different_directories():
    assert len({choose_output_directory("cut-in") for _ in range(8)}) == 8
