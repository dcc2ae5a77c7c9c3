from concurrent.futures import ThreadPoolExecutor

import pytest

import simbridge
from simbridge.core.errors import BackendError
from simbridge.messaging.recording import BackgroundRecorder
from simbridge.monitor.model_set import ModelSet
from simbridge.recording.recorder import RunRecorder


@pytest.fixture
def monitor():
    return simbridge.Monitor(ModelSet(), record=True)


@pytest.fixture
def recorder(monitor, stack, tmp_path):
    return BackgroundRecorder(tmp_path / "run", monitor, stack.enter_context(ThreadPoolExecutor(1)))


def test_chunks_of_any_length_give_every_tick_once(monitor, recorder):
    for step in range(101):  # At 100 Hz, most chunks have no tick.
        monitor.update(step / 100, speed_mps=20)
        recorder.source.add_passthrough_values(step / 100, {"x_m": step})
        recorder.submit_chunk()
    run = recorder.submit_close("client", {}).result()
    assert run.signals["x_m"].to_list() == [tick * 100 // 30 for tick in range(31)]


def test_failed_write_is_raised_at_close_and_marks_run_unfinished(monitor, recorder, monkeypatch, tmp_path):
    add_chunk = RunRecorder.add_chunk

    def add_chunk_and_fail_once(self, chunk):
        add_chunk(self, chunk)
        monkeypatch.undo()
        raise BackendError("no space left")

    monkeypatch.setattr(RunRecorder, "add_chunk", add_chunk_and_fail_once)
    monitor.update(0, speed_mps=20)
    recorder.submit_chunk()
    with pytest.raises(BackendError, match="no space left"):
        recorder.submit_close("client", {}).result()
    info = simbridge.load(tmp_path / "run").info
    assert (info["finished"], info["error"]) == (False, "no space left")
