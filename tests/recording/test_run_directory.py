import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import simbridge
from simbridge.core.errors import InputError
from simbridge.recording import journal
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.config import OutputConfig
from simbridge.simulation.session import SimulationSession
from tests.recording.summary_assertions import assert_summaries_match

FORMAT_1 = Path(__file__).parent / "format-1"
FULL_DISK_SCRIPT = """
import resource
from simbridge.cli.main import main
from simbridge.recording import recorder

resource.setrlimit(resource.RLIMIT_FSIZE, (7_000_000, 7_000_000))
recorder._HEADLESS_JOURNAL_INTERVAL_S = {journal_interval_s}
main()
"""
KILLED_RUN_SCRIPT = """
import os, sys
from pathlib import Path
from simbridge.simulation.config import OutputConfig
from simbridge.simulation.session import SimulationSession
from simbridge.scenario.loader import load_scenario

scenario = load_scenario("unresponsive")
with SimulationSession(scenario, output=OutputConfig(live=True, directory=Path(sys.argv[1]))) as session:
    while session.time_s < 25.5:
        session.advance_tick()
    os._exit(9)
"""


def test_run_directory_contains_the_documented_files(tmp_path):
    run = simbridge.run("cut-in", seed=3, out=tmp_path, report=False)
    expected_names = {
        "run.json",
        "signals.parquet",
        "estimates.parquet",
        "events.parquet",
        "road.xodr",
        "models",
    }
    assert {path.name for path in tmp_path.iterdir()} == expected_names
    info = json.loads((tmp_path / "run.json").read_text())
    assert (info["format"], info["seed"], info["backend"], info["finished"]) == (1, 3, "embedded", True)
    assert info["summary"] == run.summary
    assert pl.read_parquet(tmp_path / "signals.parquet").equals(run.signals)


def test_run_without_output_directory_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simbridge.run("cut-in")
    assert not list(tmp_path.iterdir())


def test_existing_results_are_not_overwritten(tmp_path):
    simbridge.run("cut-in", out=tmp_path, report=False)
    original_bytes = (tmp_path / "signals.parquet").read_bytes()
    for write_again in (
        lambda: simbridge.run("cut-in", seed=1, out=tmp_path),
        lambda: simbridge.replay(tmp_path, out=tmp_path),
    ):
        with pytest.raises(InputError, match="already holds results"):
            write_again()
    assert (tmp_path / "signals.parquet").read_bytes() == original_bytes


def test_invalid_input_creates_no_directory(tmp_path):
    with pytest.raises(InputError):
        simbridge.run("cut-in", model="nonesuch", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_killed_run_loads_and_replays_up_to_its_last_second(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN_SCRIPT, tmp_path]).returncode == 9
    with (tmp_path / "signals.journal").open("ab") as file:
        file.write((5000).to_bytes(8, "little") + b"half a chunk")
    killed, complete_run = simbridge.load(tmp_path), simbridge.run("unresponsive")
    assert (killed.info["finished"], killed.summary["duration_s"]) == (False, 25)
    stopped = simbridge.run("unresponsive", duration=25).summary
    expected_summary = stopped | {"ended_by": "killed", "traffic_collisions": None}
    assert_summaries_match(killed.summary, expected_summary)
    assert killed.signals.equals(complete_run.signals[:750])
    assert killed.events.equals(complete_run.events.filter(pl.col("time_s") < 25))
    assert simbridge.replay(tmp_path).estimates.equals(killed.estimates)


def test_keyboard_interrupt_keeps_every_tick(tmp_path):
    with (
        pytest.raises(KeyboardInterrupt),
        SimulationSession(load_scenario("cut-in"), output=OutputConfig(directory=tmp_path)) as session,
    ):
        session._run.run_headless(217)
        raise KeyboardInterrupt
    run = simbridge.load(tmp_path)
    assert (run.signals.height, run.info["finished"], run.summary["ended_by"]) == (217, False, "stopped")


def test_sigint_during_flush_loses_no_rows(tmp_path, monkeypatch):
    append_chunk = journal.append_chunk
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".

    def append_with_interrupt(path, chunk):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        append_chunk(path, chunk)

    monkeypatch.setattr(journal, "append_chunk", append_with_interrupt)
    with (
        pytest.raises(KeyboardInterrupt),
        SimulationSession(
            load_scenario("cut-in"), output=OutputConfig(live=True, directory=tmp_path)
        ) as session,
    ):
        session.run_to_end()
    run = simbridge.load(tmp_path)
    assert (run.signals.height, run.estimates.height, run.summary["duration_s"]) == (30, 1, 1)


@pytest.mark.parametrize(
    ("duration_s", "journal_interval_s", "expected_duration_s", "expected_ended_by"),
    [
        ("3600", 1e9, 1200, "killed"),  # The Parquet file is too large; one chunk fits into the journal.
        ("7200", 1e9, 1200, "killed"),  # The run outgrows the memory buffer, and then the journal.
        ("3600", 0, 2400, "error"),  # The second chunk overflows the journal, but both fit into Parquet.
    ],
)
def test_full_disk_exits_with_status_3_and_saved_chunks_load(
    tmp_path, duration_s, journal_interval_s, expected_duration_s, expected_ended_by
):
    pytest.importorskip("resource")
    # This also fills the compilation cache, before the file size limit applies.
    complete_run = simbridge.run("monotone-highway", duration=2400)
    command = [sys.executable, "-c", FULL_DISK_SCRIPT.format(journal_interval_s=journal_interval_s)]
    process = subprocess.run(
        [*command, "run", "monotone-highway", "--duration", duration_s, "--out", tmp_path],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 3
    assert "cannot write" in process.stderr.splitlines()[-1]
    run = simbridge.load(tmp_path)
    assert run.signals.equals(complete_run.signals[: 30 * expected_duration_s])
    assert (run.summary["duration_s"], run.summary["ended_by"]) == (expected_duration_s, expected_ended_by)
    assert run.info["finished"] is False


def test_replay_uses_stored_models_after_the_originals_are_deleted(tmp_path):
    from simbridge.core.resources import MODELS

    model_path = shutil.copy(MODELS.resolve_path("adaptive"), tmp_path / "custom.onnx")
    run = simbridge.run("unresponsive", model=model_path, out=tmp_path / "run", report=False)
    Path(model_path).unlink()
    assert simbridge.replay(tmp_path / "run").estimates.equals(run.estimates)
    without_closure_alerts = simbridge.replay(
        tmp_path / "run", overrides={"monitor.alerts.eye_closure": False}
    )
    assert (run.summary["sleep_alerts"], without_closure_alerts.summary["sleep_alerts"]) == (1, 0)


def test_format_1_run_loads_and_replays_its_alerts():
    run = simbridge.load(FORMAT_1)
    assert (run.signals.shape, run.estimates.height, run.summary["collisions"]) == ((360, 37), 12, 0)
    assert (
        load_scenario(simbridge.scenario.schema.Scenario.model_validate(run.info["scenario"])).duration_s
        == 12
    )
    replayed = simbridge.replay(FORMAT_1)
    assert replayed.events.select("time_s", "kind").equals(run.events.select("time_s", "kind"))
    assert replayed.estimates["p_drowsy"][-1] == pytest.approx(run.estimates["p_drowsy"][-1], abs=1e-4)
    assert "microsleep" in run.events["kind"]


def test_replay_says_so_only_if_another_release_recorded_the_run():
    replayed = simbridge.replay(FORMAT_1)
    assert replayed.info["notes"][0].startswith("simbridge 0.1.0 recorded this run")
    assert simbridge.replay(replayed).info["notes"] == replayed.info["notes"][1:]


@pytest.mark.parametrize("command", ["report", "export", "score"])
def test_commands_accept_format_1_run(cli, tmp_path, command):
    assert cli(command, shutil.copytree(FORMAT_1, tmp_path / "run"))[0] == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", '{"format": 99}', "needs a newer simbridge"),
        ("run.json", "{", "invalid run metadata"),
        ("run.json", '{"format": 1, "summary": 3}', "invalid run metadata"),
        ("signals.parquet", "junk", "signals.parquet is missing or damaged"),
    ],
)
def test_corrupt_run_directory_raises_input_error(tmp_path, name, content, message):
    directory = shutil.copytree(FORMAT_1, tmp_path / "run")
    (directory / name).write_text(content)
    with pytest.raises(InputError, match=message):
        simbridge.replay(directory)
