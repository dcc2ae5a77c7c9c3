"""Suite results are independent of the worker count, and of workers or clients being killed."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import simbridge
from tests.helpers import wait_until

PROJECT_ROOT = Path(__file__).parents[2]
SUITE = """
[[case]]
name = "night"
scenario = "custom.toml"
model = "custom.onnx"
seeds = 7
duration_s = 600
sweep = { "driver.kss" = [3, 6, 8, 9], warnings = ["muted", "live"] }
"""
# Runs a module, and exits before any socket connects or binds to a non-loopback address.
LOOPBACK_ONLY_LAUNCHER = """
import os, runpy, sys
def check_socket_address(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        if arguments[1][0] != "127.0.0.1":
            print("non-loopback address:", event, arguments[1], file=sys.stderr, flush=True)
            os._exit(70)
sys.addaudithook(check_socket_address)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
DASK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextlib.contextmanager
def start_module(directory, *arguments):
    environment = os.environ | {"PYTHONPATH": str(PROJECT_ROOT)}
    command = [sys.executable, "-c", LOOPBACK_ONLY_LAUNCHER, *map(str, arguments)]
    with subprocess.Popen(command, cwd=directory, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def start_suite(directory, *options):
    return start_module(directory, "simbridge", "test", "suite.toml", "--out", "out", "--no-report", *options)


def wait_for_first_part(directory):
    wait_until(lambda: list(directory.glob("out/parts/*")))


def list_worker_processes(process):
    return [
        child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())
    ]


def assert_same_results(directory, reference_directory):
    for table in ("summary", "events"):
        actual, expected = (
            pl.read_parquet(path / "out" / f"{table}.parquet") for path in (directory, reference_directory)
        )
        assert_frame_equal(actual.drop("^wall_.*$"), expected.drop("^wall_.*$"), check_exact=True)


@pytest.fixture(scope="module")
def reference_directory(tmp_path_factory, write_model):
    """Run the suite with one worker."""
    directory = tmp_path_factory.mktemp("reference")
    (directory / "suite.toml").write_text(SUITE)
    (directory / "custom.toml").write_text('extends = "monotone-highway"')
    write_model(directory / "custom.onnx", 0.7)
    with start_suite(directory, "--workers", 1) as process:
        assert process.wait() == 0
    assert pl.read_parquet(directory / "out" / "summary.parquet")["sdlp_m"].n_unique() > 20
    return directory


@pytest.fixture
def directory(reference_directory, tmp_path):
    """Copy the suite's input files into a new working directory."""
    return shutil.copytree(reference_directory, tmp_path / "user", ignore=shutil.ignore_patterns("out"))


@pytest.fixture
def cluster(tmp_path):
    """Start a Dask scheduler and two workers, each in its own process."""
    scheduler_file = tmp_path / "scheduler.json"
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(
            start_module(
                tmp_path, "dask", "scheduler", "--port", 0, "--scheduler-file", scheduler_file, *DASK_OPTIONS
            )
        )
        address = json.loads(wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text()))[
            "address"
        ]
        worker_arguments = ("dask", "worker", address, "--nthreads", 1, "--no-nanny", *DASK_OPTIONS)
        yield (
            address,
            scheduler,
            [stack.enter_context(start_module(tmp_path, *worker_arguments)) for _ in range(2)],
        )


def test_results_are_identical_after_worker_is_killed(directory, reference_directory):
    with start_suite(directory, "--workers", 2) as process:
        wait_for_first_part(directory)
        list_worker_processes(process)[0].kill()
        assert not (directory / "out" / "summary.parquet").exists()
        assert process.wait() == 0
    assert_same_results(directory, reference_directory)


@pytest.mark.long
def test_killed_suite_resumes_without_repeating_saved_runs(directory, reference_directory):
    with start_suite(directory, "--workers", 2) as process:
        wait_for_first_part(directory)
        workers = list_worker_processes(process)
    wait_until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))
    saved_runs = pl.read_parquet(directory / "out" / "parts", columns=["case", "seed", "wall_s"])
    assert 0 < len(saved_runs) < 56
    with start_suite(directory, "--workers", 1, "--resume") as process:
        assert process.wait() == 0
    assert_same_results(directory, reference_directory)
    assert len(
        pl.read_parquet(directory / "out" / "summary.parquet").join(saved_runs, on=saved_runs.columns)
    ) == len(saved_runs)


@pytest.mark.long
@pytest.mark.parametrize("kill_worker", [False, True])
def test_cluster_results_are_identical_without_shared_file_system(
    directory, reference_directory, cluster, kill_worker
):
    address, _, workers = cluster
    with start_suite(directory, "--scheduler", address) as process:
        wait_until((directory / "out" / "plan.json").exists)
        for name in ("custom.onnx", "custom.toml"):
            (directory / name).unlink()
        if kill_worker:
            wait_for_first_part(directory)
            workers[0].kill()
            assert not (directory / "out" / "summary.parquet").exists()
        assert process.wait() == 0
    assert workers[1].poll() is None
    assert_same_results(directory, reference_directory)


@pytest.mark.long
def test_cluster_receives_plugin_file_and_instance(cluster, tmp_path):
    class Constant:
        def step(self, observation):
            return {"p_drowsy": 0.25}

    path = Path(shutil.copy(PROJECT_ROOT / "examples" / "plugins" / "brake.py", tmp_path))
    table = simbridge.run_suite(
        {"case": [{"scenario": "fcw-stopped-lead", "seeds": 4}]},
        plugins=[f"{path}:Brake", Constant()],
        scheduler=cluster[0],
        progress=lambda *_: path.unlink(missing_ok=True),  # It is first called before any job starts.
    )
    assert table.select("plugin_commands", "mean_p_drowsy").rows() == [(1, 0.25)] * 4


@pytest.mark.long
def test_cluster_with_different_code_is_rejected(directory, cluster, tmp_path, capfd):
    modified_package = shutil.copytree(PROJECT_ROOT / "simbridge", tmp_path / "modified" / "simbridge")
    for name in ("models", "scenarios"):
        shutil.copytree(PROJECT_ROOT / name, modified_package.with_name(name))
    (modified_package / "addition.py").write_text("ADDED = 1")
    options = ("--scheduler", cluster[0], "--out", directory / "out")
    with start_module(
        modified_package.parent, "simbridge", "test", directory / "suite.toml", *options
    ) as process:
        assert process.wait() == 3
    assert "a worker has different simbridge code" in capfd.readouterr().err


@pytest.mark.long
def test_lost_scheduler_exits_3_and_suite_resumes_locally(directory, reference_directory, cluster):
    address, scheduler, _ = cluster
    with start_suite(directory, "--scheduler", address) as process:
        wait_for_first_part(directory)
        scheduler.kill()
        assert process.wait(timeout=120) == 3
    with start_suite(directory, "--workers", 2, "--resume") as process:
        assert process.wait() == 0
    assert_same_results(directory, reference_directory)
