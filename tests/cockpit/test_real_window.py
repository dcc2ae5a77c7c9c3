"""The installed command in a real X window, in real time, with real key events, ZeroMQ and LSL."""

import json
import shutil
import subprocess
import sys
import time
import uuid

import polars as pl
import pytest
import zmq

import simbridge
from simbridge.eye_tracking.eye_source import EyePublisher
from simbridge.messaging import lsl
from tests.cockpit.scripted_drivers import KeyboardDriver
from tests.helpers import assert_same_tables, find_free_address

pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)
TIMEOUT_S = 240  # The first start compiles.


@pytest.fixture
def x_display(monkeypatch):
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x720x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
            monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
            yield
        finally:
            server.terminate()


@pytest.fixture
def launch_command(x_display, request):
    def launch_command(*arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", "simbridge", *map(str, arguments)], cwd=request.config.rootpath
        )
        request.addfinalizer(lambda: (process.kill(), process.wait()))
        return process

    return launch_command


def run_xdotool(*arguments):
    subprocess.run(["xdotool", *arguments], check=True, timeout=TIMEOUT_S)


def open_inlet(source_id):
    pylsl = lsl.load_pylsl()
    (stream,) = pylsl.resolve_byprop("source_id", source_id, timeout=TIMEOUT_S)
    inlet = pylsl.StreamInlet(stream)
    inlet.open_stream(30)
    return inlet, inlet.info(30).get_channel_labels()


def test_lane_keeping_kss_prompt_microsleep_and_replay(launch_command, tmp_path):
    pytest.importorskip("pylsl")
    name = uuid.uuid4().hex  # Separates these LSL streams from those of concurrent tests.
    study = tmp_path / f"{name}.toml"
    settings = "vehicle.speed_kph = 120, traffic.vehicles = 0, monitor.interventions.lane_keeping = false"
    study.write_text(
        "questions = []\nratings = { every_s = 8, answer_s = 5 }\n"
        "[[condition]]\nname = 'live'\nduration_s = 15\n"
        f"set = {{ {settings} }}\n"
    )
    with EyePublisher("tcp://127.0.0.1:*") as publisher:
        options = ("--lsl", "--eyes", publisher.address, "--no-operator", "--size", "640x360", "--no-report")
        process = launch_command("study", "run", study, "--participant", "P1", "--out", tmp_path, *options)
        (signals, labels), (markers, _) = (open_inlet(f"{name}-P1-{kind}") for kind in ("signals", "markers"))
        driver, held_key, rows, marker_kinds = KeyboardDriver(), None, [], []
        deadline_s, next_enter_s = time.monotonic() + TIMEOUT_S, 0.0
        while not (rows and rows[-1]["time_s"] > 14.9):
            assert process.poll() is None and time.monotonic() < deadline_s
            now_s = rows[-1]["time_s"] if rows else 0.0
            publisher.send_sample(time.monotonic(), {"eye_openness": 0.05 if 3 < now_s < 5.5 else 1.0})
            if not rows and time.monotonic() > next_enter_s:
                run_xdotool("key", "Return")
                next_enter_s = time.monotonic() + 0.5
            requested_key = held_key
            for values, timestamp in zip(*signals.pull_chunk(timeout=0.02), strict=True):
                rows.append(row := dict(zip(labels, values, strict=True), lsl_time_s=timestamp))
                requested_key = driver.choose_key(row)
            if requested_key != held_key:
                run_xdotool(
                    *(("keyup", held_key.title()) if held_key else ()),
                    *(("keydown", requested_key.title()) if requested_key else ()),
                )
                held_key = requested_key
            for (marker,) in markers.pull_chunk()[0]:
                marker_kinds.append(json.loads(marker)["kind"])
                if marker_kinds[-1] == "kss_prompt":
                    run_xdotool("key", "7")
        while process.poll() is None and time.monotonic() < deadline_s:  # Closes the final dialog.
            run_xdotool("key", "Return")
            time.sleep(0.3)
    assert process.poll() == 0

    run = simbridge.load(tmp_path / "P1" / "01-live")
    assert run.summary["lane_departures"] == 0 and run.signals["steering_wheel_deg"].abs().max() > 2
    assert run.events.filter(kind="kss_rating")["time_s", "value"].rows() == [(8.0, 7.0)]
    closed_s = run.signals.filter(pl.col("eye_openness") < 0.1)["time_s"][0]
    assert run.events.filter(kind="microsleep")["time_s"].to_list() == [pytest.approx(closed_s + 1, abs=0.2)]
    assert run.events.filter(kind="alert_shown", detail="microsleep").height == 1
    assert {"microsleep", "alert_shown", "kss_rating"} <= set(marker_kinds)
    columns = ["time_s", "lsl_time_s", "lateral_offset_m"]
    assert pl.DataFrame(rows)[columns].rows() == run.signals[columns].head(len(rows)).rows()
    assert_same_tables(simbridge.replay(run.folder), run, ("estimates", "events"))


def test_kill_loses_at_most_one_second(launch_command, tmp_path):
    address = find_free_address()
    options = ("--autostart", "--size", "640x360", "--publish", address, "--out", tmp_path / "run")
    process, driven_s = launch_command("drive", "monotone-highway", *options), 0.0
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.subscribe("sample")
        socket.connect(address)
        while socket.poll(1000 * TIMEOUT_S if process.poll() is None else 200):
            driven_s = json.loads(socket.recv_multipart()[1])["time_s"]
            if driven_s > 2.7:
                process.kill()
                process.wait()
    run = simbridge.load(tmp_path / "run")
    assert run.summary["ended_by"] == "killed" and run.info["controls"]["steering"] == "keyboard"
    assert driven_s > 2.7 and driven_s - run.summary["duration_s"] <= 1
