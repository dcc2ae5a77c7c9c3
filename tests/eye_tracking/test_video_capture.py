import shutil
import subprocess
import sys
import threading
import time

import cv2
import numpy as np
import pytest
import zmq

from simbridge.eye_tracking.video_capture import stream_face_signals
from tests.helpers import find_free_address

pytestmark = pytest.mark.usefixtures("face_models")


def track_video(cli, video, directory):
    assert cli("eyes", video, "--out", directory / "eyes.csv")[0] == 0
    return np.genfromtxt(directory / "eyes.csv", delimiter=",", names=True)


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 30, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(np.ascontiguousarray(frame))
    writer.release()
    return path


@pytest.mark.parametrize(
    ("clip", "frame_count"),
    [("frontal.mp4", 30), ("thanks.mkv", 51), ("head-pose-face-detection-male.gif", 62)],
)
def test_a_face_is_tracked_in_every_frame(cli, public_data, tmp_path, clip, frame_count):
    log = track_video(cli, public_data / "faces" / clip, tmp_path)
    assert len(log) == frame_count and (np.diff(log["time_s"]) > 0).all()
    assert np.median(log["eye_openness"]) == pytest.approx(1, abs=0.1)
    assert np.abs(log["head_yaw_deg"]).max() < 15  # All three look at the camera throughout.
    assert [path.name for path in tmp_path.iterdir()] == ["eyes.csv"]


def test_blink_and_open_mouth_are_detected(cli, public_data, tmp_path):
    # Model-labelled from the frames: he grins with parted lips, and his eyes are shut in the last two.
    log = track_video(cli, public_data / "faces" / "head-pose-face-detection-male.gif", tmp_path)
    assert np.flatnonzero(log["eye_openness"] < 0.2).tolist() == [60, 61]
    assert np.median(log["mouth_openness"]) > 0.2


def test_frames_without_a_face_are_missing_and_the_face_is_found_again(cli, public_data, tmp_path):
    room = cv2.VideoCapture(str(public_data / "faces" / "frontal.mp4")).read()[1][::2, ::2]
    wall, noise = room.copy(), np.random.default_rng(0).integers(0, 256, room.shape, dtype=np.uint8)
    wall[:, 300:660] = room[:, 600:]
    images = [room, wall, np.zeros_like(room), noise, np.roll(room, 300, axis=1)]
    video = write_video(tmp_path / "away.avi", [image for image in images for _ in range(5)])
    has_face = ~np.isnan(track_video(cli, video, tmp_path)["eye_openness"])
    assert has_face.tolist() == [True] * 5 + [False] * 15 + [True] * 5


def test_eyes_that_are_too_dark_to_see_are_missing(cli, public_data, tmp_path):
    room = cv2.VideoCapture(str(public_data / "faces" / "frontal.mp4")).read()[1][::2, ::2]
    sunglasses = room.copy()
    sunglasses[172:200, 410:530] = 15
    images = [room, sunglasses, room // 16, room // 3]
    video = write_video(tmp_path / "dark.avi", [image for image in images for _ in range(5)])
    has_face = ~np.isnan(track_video(cli, video, tmp_path)["eye_openness"])
    assert has_face.tolist() == [True] * 5 + [False] * 10 + [True] * 5


def test_camera_disconnection_is_an_error_and_keeps_the_log(cli, public_data, tmp_path, monkeypatch):
    class Camera:
        """A fake camera that returns one frame at 30 Hz, and disconnects after 60 frames."""

        frame = cv2.VideoCapture(str(public_data / "faces" / "thanks.mkv")).read()[1]

        def __init__(self, _number):
            self.grabs = iter(range(60, -1, -1))

        def grab(self):
            time.sleep(1 / 30)
            return next(self.grabs)

        def retrieve(self):
            return True, self.frame

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    options = ["--calibration", 1, "--publish", "tcp://127.0.0.1:*", "--out", tmp_path / "eyes.csv"]
    status, _, error = cli("eyes", "--camera", 0, *options)
    assert status == 3 and "camera 0 stopped returning frames" in error
    openness = np.genfromtxt(tmp_path / "eyes.csv", delimiter=",", names=True)["eye_openness"]
    assert len(openness) == 60 and np.isnan(openness[:4]).all()
    assert openness[-20:] == pytest.approx(1, abs=0.15)


def test_a_video_is_published_in_real_time(public_data):
    address = find_free_address()
    video = public_data / "faces" / "thanks.mkv"
    with zmq.Context.instance().socket(zmq.SUB) as socket:
        socket.subscribe(b"")
        socket.connect(address)
        tracker = threading.Thread(target=stream_face_signals, args=(video, address, None, 8.0))
        tracker.start()
        tracker.join()
        messages = []
        while socket.poll(100):
            messages.append(socket.recv_json())
    assert len(messages) > 25 and all(
        message["valid"] and message["eye_openness"] > 0.6 for message in messages
    )
    assert messages[-1]["time_s"] - messages[0]["time_s"] > 0.9 * (len(messages) - 1) / 30


def test_invalid_sources_and_outputs_are_rejected(cli, public_data, tmp_path):
    notes = tmp_path / "notes.mp4"
    notes.write_text("not a video")
    video = public_data / "faces" / "thanks.mkv"
    for arguments, status, message in [
        ([tmp_path / "absent.mp4"], 2, "no such video file"),
        ([notes], 2, "not a video"),
        (["--camera", 63, "--publish", "tcp://127.0.0.1:*"], 3, "camera 63 returns no frames"),
        ([video, "--out", notes], 2, "exists already"),
        ([video, "--out", tmp_path / "absent" / "eyes.csv"], 3, "cannot write"),
    ]:
        result = cli("eyes", *arguments)
        assert result[0] == status and message in result[2]
    assert notes.read_text() == "not a video"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_tracking_opens_no_network_socket(public_data, tmp_path):
    trace = tmp_path / "calls"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket", "-o", trace]
    eyes = ["-m", "simbridge", "eyes", public_data / "faces" / "thanks.mkv", "--out", tmp_path / "e.csv"]
    subprocess.run([*strace, sys.executable, *eyes], check=True)
    assert "exited with 0" in trace.read_text() and "AF_INET" not in trace.read_text()
