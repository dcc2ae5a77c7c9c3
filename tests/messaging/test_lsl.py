"""Tests with real LSL streams. `lsl.load_pylsl` restricts discovery to loopback."""

import importlib.util
import json
import math
import re
import shutil
import subprocess
import sys
import uuid

import numpy as np
import pytest

from simbridge.core.errors import BackendError
from simbridge.core.signals import SIGNAL_NAMES
from simbridge.eye_tracking.eye_source import EyeSource
from simbridge.messaging import lsl
from tests.helpers import wait_until

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("pylsl"), reason="needs the lsl extra")


def create_tracker_outlet(name, labels):
    pylsl = lsl.load_pylsl()
    info = pylsl.StreamInfo(name, "Gaze", len(labels), 60, "float32", uuid.uuid4().hex)
    info.set_channel_labels(labels)
    return pylsl.StreamOutlet(info)


def push_until(predicate, outlet, values, latency_s=0.0):
    wait_until(predicate, lambda: outlet.push_sample(values, lsl.get_clock_s() - latency_s))


def test_eye_source_tracks_stream_validity_latency_and_restart():
    name = f"Tom's tracker {uuid.uuid4().hex}"
    with EyeSource(f"lsl:{name}") as eye_source:
        outlet = create_tracker_outlet(name, ["pupil_mm", "eye_openness", "head_yaw_deg", "valid"])
        push_until(lambda: eye_source.read_signals()["eye_openness"] == 0.75, outlet, [3, 0.75, -20, 1])
        push_until(lambda: eye_source.read_signals()["head_yaw_deg"] == -20, outlet, [3, 0.75, -20, 1])
        push_until(lambda: "no face" in str(eye_source.get_error_message()), outlet, [3, 0, 0, 0])
        push_until(
            lambda: "2.0 s late" in str(eye_source.get_error_message()), outlet, [3, 0, 0, 1], latency_s=2
        )
        push_until(
            lambda: "in the future" in str(eye_source.get_error_message()),
            outlet,
            [3, 0, 0, 1],
            latency_s=-60,
        )
        assert math.isnan(eye_source.read_signals()["eye_openness"])

        outlet = create_tracker_outlet(name, ["eye_openness"])
        push_until(lambda: eye_source.read_signals()["eye_openness"] == 0.25, outlet, [0.25])


def test_custom_channel_labels_are_mapped_or_listed_in_error():
    name = uuid.uuid4().hex
    outlet = create_tracker_outlet(name, ["aperture_mm", "confidence"])
    with (
        EyeSource(f"lsl:{name}?eye_openness=aperture_mm/8&valid=confidence") as mapped,
        EyeSource(f"lsl:{name}") as unmapped,
    ):
        push_until(lambda: mapped.read_signals()["eye_openness"] == 0.5, outlet, [4, 0.9])
        push_until(lambda: "no face" in str(mapped.get_error_message()), outlet, [4, 0.2])
        push_until(lambda: "among aperture_mm, confidence" in unmapped.get_error_message(), outlet, [4, 1])


def test_outlets_send_signals_and_markers_on_one_clock():
    pylsl, source_id = lsl.load_pylsl(), uuid.uuid4().hex
    with lsl.LslOutlets(source_id) as outlets:
        signals, markers = (
            pylsl.StreamInlet(pylsl.resolve_byprop("source_id", f"{source_id}-{kind}", timeout=30)[0])
            for kind in ("signals", "markers")
        )
        signals.open_stream(30)
        markers.open_stream(30)
        values, now_s = np.arange(len(SIGNAL_NAMES), dtype=np.float32), lsl.get_clock_s()
        values[SIGNAL_NAMES.index("eye_openness")] = np.nan
        outlets.push_signals(14_399.9, values, now_s)
        outlets.push_marker({"kind": "kss_rating", "value": math.nan}, now_s)

        info = signals.info(30)
        sample, timestamp_s = signals.pull_sample(30)
        by_label = dict(zip(info.get_channel_labels(), sample, strict=True))
        assert (by_label["time_s"], by_label["speed_mps"]) == (14_399.9, SIGNAL_NAMES.index("speed_mps"))
        assert math.isnan(by_label["eye_openness"])
        assert info.get_channel_units()[1 + SIGNAL_NAMES.index("speed_mps")] == "m/s"
        (marker,), marker_timestamp_s = markers.pull_sample(30)
        assert json.loads(marker) == {"kind": "kss_rating", "value": None}
        assert timestamp_s == marker_timestamp_s == now_s


def test_allow_network_discovery_raises_after_pylsl_is_loaded():
    lsl.load_pylsl()
    with pytest.raises(BackendError, match="before using it"):
        lsl.allow_network_discovery()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_discovery_sends_only_to_loopback(tmp_path):
    program = (
        "import time; from simbridge.messaging import lsl\n"
        "outlets, inlet = lsl.LslOutlets('traced'), lsl.LslInlet('absent'); time.sleep(1.5)"
    )
    trace_path = tmp_path / "calls"
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=sendto,sendmsg,connect,setsockopt",
        "-o",
        trace_path,
    ]
    subprocess.run([*strace, sys.executable, "-c", program], check=True)
    calls = trace_path.read_text()
    send_calls = "".join(line for line in calls.splitlines() if "setsockopt" not in line)
    assert set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', send_calls)) == {"127.0.0.1"}
    assert "MEMBERSHIP" not in calls
