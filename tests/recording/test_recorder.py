import dataclasses
import json

import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.core.errors import BackendError
from simbridge.core.events import Event
from simbridge.recording import journal
from simbridge.recording.monitor_source import MonitorSource
from simbridge.recording.recorder import RunRecorder
from simbridge.recording.run_metadata import RunOutcome, VehicleSize
from simbridge.recording.run_summary import SUMMARY_KEYS


@pytest.fixture
def monitor():
    return simbridge.Monitor(record=True)


@pytest.fixture
def source(monitor):
    return MonitorSource(monitor)


@pytest.fixture
def create_recorder(source, tmp_path):
    def create_live_recorder(**options):
        metadata = source.create_metadata("attached", name="hero", vehicle=VehicleSize(4.5, 1.9))
        return RunRecorder(metadata, source, tmp_path, **{"is_live": True} | options)

    return create_live_recorder


def feed_ticks(monitor, recorder, tick_count):
    for tick in range(tick_count):
        monitor.update(tick / 30, speed_mps=20.0)
        recorder.flush_if_due(monitor.tick)


def test_run_json_holds_metadata_outcome_and_computed_summary(monitor, source, create_recorder, tmp_path):
    with create_recorder() as recorder:
        feed_ticks(monitor, recorder, 75)
        source.set_outcome("client", {"samples": 75})
    info = json.loads((tmp_path / "run.json").read_text())
    assert info == recorder.result.info
    assert (info["name"], info["driver"], info["finished"]) == ("hero", "attached", True)
    assert info["vehicle"] == {"length_m": 4.5, "width_m": 1.9}
    assert "scenario" not in info and "seed" not in info
    summary = info["summary"]
    assert list(summary) == [*SUMMARY_KEYS, "samples"]
    assert (summary["ended_by"], summary["duration_s"], summary["samples"]) == ("client", 2.5, 75)
    assert summary["distance_km"] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("error", "ended_by", "message"),
    [(KeyboardInterrupt(), "stopped", None), (RuntimeError("server lost"), "error", "server lost")],
)
def test_exception_in_block_keeps_every_tick(monitor, create_recorder, tmp_path, error, ended_by, message):
    with pytest.raises(type(error)), create_recorder() as recorder:
        feed_ticks(monitor, recorder, 47)
        raise error
    run = simbridge.load(tmp_path)
    assert (run.signals.height, run.summary["ended_by"]) == (47, ended_by)
    assert (run.info["finished"], run.info.get("error")) == (False, message)
    assert not list(tmp_path.glob("*.journal"))


@pytest.mark.parametrize(("is_live", "expected_heights"), [(True, [30, 30, 15]), (False, [75])])
def test_flush_policy_sets_chunk_length(monitor, create_recorder, is_live, expected_heights):
    chunks = []
    with create_recorder(is_live=is_live, chunk_callbacks=[chunks.append]) as recorder:
        feed_ticks(monitor, recorder, 75)
    assert [chunk.signals.height for chunk in chunks] == expected_heights


def test_unfinished_live_run_loads_as_killed_with_every_summary_key(monitor, create_recorder, tmp_path):
    feed_ticks(monitor, create_recorder(), 75)
    summary = simbridge.load(tmp_path).summary
    assert tuple(summary) == SUMMARY_KEYS
    assert (summary["ended_by"], summary["duration_s"], summary["mean_speed_mps"]) == ("killed", 2, 20)


def test_failing_chunk_callback_does_not_lose_the_recording(monitor, create_recorder, tmp_path):
    def raise_error(chunk):
        raise RuntimeError("publisher closed")

    with pytest.raises(RuntimeError), create_recorder(chunk_callbacks=[raise_error]) as recorder:
        feed_ticks(monitor, recorder, 12)
    run = simbridge.load(tmp_path)
    assert (run.signals.height, run.info["error"]) == (12, "publisher closed")


def test_chunk_whose_journal_write_failed_is_written_at_close(
    monitor, create_recorder, tmp_path, monkeypatch
):
    def raise_disk_full(path, chunk):
        raise OSError("No space left on device")

    monkeypatch.setattr(journal, "append_chunk", raise_disk_full)
    with pytest.raises(BackendError, match="No space left"), create_recorder() as recorder:
        feed_ticks(monitor, recorder, 75)
    run = simbridge.load(tmp_path)
    assert (run.signals.height, run.summary["ended_by"]) == (30, "error")


def test_run_longer_than_the_memory_buffer_is_merged_from_journals(
    monitor, source, create_recorder, tmp_path
):
    with create_recorder() as recorder:
        feed_ticks(monitor, recorder, 70 * 30)
        source.add_events([Event(69.0, "override"), Event(3.0, "override")])
    run = simbridge.load(tmp_path)
    assert run.signals["time_s"].to_list() == (np.arange(70 * 30) / 30).tolist()
    assert (run.estimates.height, run.events["time_s"].to_list()) == (70, [3, 69])
    assert run.summary["distance_km"] == pytest.approx(1.4)


def test_passthrough_values_are_held_across_chunks(monitor, source, create_recorder):
    with create_recorder() as recorder:
        for index in range(31):
            monitor.update(index / 10, speed_mps=20.0)
            values = {"x_m": 5e6 + index / 100} | ({"kss": 4.0} if index == 0 else {})
            source.add_passthrough_values(index / 10, values)
            recorder.flush_if_due(monitor.tick)
    signals = recorder.result.signals
    assert signals["x_m"].to_list() == [5e6 + tick // 3 / 100 for tick in range(91)]
    assert signals["kss"].unique().to_list() == [4]


def test_run_without_ticks_has_every_summary_key(create_recorder):
    with create_recorder() as recorder:
        pass
    summary = recorder.result.summary
    assert tuple(summary) == SUMMARY_KEYS
    assert {key for key, value in summary.items() if value} == {"ended_by"}


def test_metadata_is_immutable_and_details_cannot_replace_standard_keys(source):
    with pytest.raises(dataclasses.FrozenInstanceError):
        source.create_metadata("log").seed = 1
    with pytest.raises(ValueError, match="scenario"):
        source.create_metadata("log", details={"scenario": {}})
    with pytest.raises(ValueError, match="finished"):
        RunOutcome(details={"finished": True})


def test_interrupted_replay_keeps_its_complete_chunks(tmp_path):
    def raise_interrupt(time_s):
        raise KeyboardInterrupt

    log = pl.DataFrame({"time_s": np.arange(3000.0), "speed_mps": 20.0})
    with pytest.raises(KeyboardInterrupt):
        simbridge.replay(log, out=tmp_path, progress=raise_interrupt)
    run = simbridge.load(tmp_path)
    assert (run.summary["ended_by"], run.info["finished"]) == ("stopped", False)
    assert run.summary["duration_s"] == pytest.approx(1200, abs=1)
