"""Read a webcam or a video file, and publish or record the face signals of each frame."""

import csv
import itertools
import logging
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from simbridge.core.errors import BackendError, InputError, import_extra
from simbridge.core.files import validate_paths_absent
from simbridge.eye_tracking.eye_source import EyePublisher
from simbridge.eye_tracking.face_geometry import CAMERA_SIGNALS, Face, FaceCalibration
from simbridge.eye_tracking.face_tracker import FaceTracker, Frame
from simbridge.messaging.sockets import validate_bind_address

logger = logging.getLogger("simbridge")

# A frame's capture time in seconds, and its content; None without a face.
type TimedFace = tuple[float, Face | None]
type TimedSignals = tuple[float, dict[str, float] | None]
_MAX_FRAME_INTERVAL_S = 0.25  # The most that one frame adds to the calibration time.


def stream_face_signals(
    source: int | Path,
    address: str | None,
    output_path: Path | None,
    calibration_s: float,
    key_directory: Path | None = None,
) -> None:
    """Track a camera until interrupted, or a video to its end.

    Args:
        source: A camera index or a video file.
        address: The ZeroMQ address to publish at, or None.
        output_path: A new CSV log to write, or None.
        calibration_s: How much time with a visible face the calibration takes.
        key_directory: The CURVE keys, which an `address` that is not loopback requires.
    """
    is_live = isinstance(source, int)
    frame_count = face_count = 0
    with ExitStack() as stack:
        if output_path:
            validate_paths_absent(output_path)
        if address:
            validate_bind_address(address, key_directory)
        tracker = FaceTracker()
        faces = ((time_s, tracker.track_face(frame)) for time_s, frame in read_frames(source))
        samples = calibrate_faces(faces, calibration_s, is_live=is_live)
        if address:
            publisher = stack.enter_context(EyePublisher(address, key_directory))
            logger.info("Publishing at %s; Ctrl+C stops.", publisher.address)
            samples = _publish_samples(samples, publisher, is_live=is_live)
        if output_path:
            samples = _record_samples(samples, output_path)
        if is_live:
            logger.info("Calibrating for %g s: look at the road, and close your eyes once.", calibration_s)
        with suppress(KeyboardInterrupt):
            for _, signals in samples:
                frame_count += 1
                face_count += signals is not None
    logger.info("A face was measured in %d of %d frames.", face_count, frame_count)


def read_frames(source: int | Path) -> Iterator[tuple[float, Frame]]:
    """Open `source` at once, and return an iterator of seconds since the first frame, and RGB frames."""
    cv2 = import_extra("cv2", "camera")
    is_live = isinstance(source, int)
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"{source}: no such video file")
    capture = cv2.VideoCapture(source if isinstance(source, int) else str(source.resolve()))
    if not capture.grab():
        if is_live:
            raise BackendError(
                f"camera {source} returns no frames; check that it is connected and not in use"
            )
        raise InputError(f"{source} is not a video that OpenCV can read")

    def iterate_frames() -> Iterator[tuple[float, Frame]]:
        start_s = time.perf_counter()
        try:
            while True:
                time_s = (
                    time.perf_counter() - start_s if is_live else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                )
                is_decoded, frame = capture.retrieve()
                if is_decoded:
                    yield time_s, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
                if not capture.grab():
                    break
        finally:
            capture.release()
        if is_live:
            raise BackendError(f"camera {source} stopped returning frames")

    return iterate_frames()


def calibrate_faces(
    faces: Iterator[TimedFace], calibration_s: float, *, is_live: bool
) -> Iterator[TimedSignals]:
    """Calibrate on the first `calibration_s` seconds with a face, and convert `faces` to signals.

    With `is_live`, the calibration frames have no signals. Otherwise they are buffered and measured too.
    """
    calibration_faces: list[Face] = []
    buffered: list[TimedFace] = []
    visible_s = previous_s = 0.0
    for time_s, face in faces:
        if face:
            calibration_faces.append(face)
            visible_s += min(time_s - previous_s, _MAX_FRAME_INTERVAL_S)
        previous_s = time_s
        if is_live or not calibration_faces:
            yield time_s, None
        else:
            buffered.append((time_s, face))
        if visible_s >= calibration_s:
            break
    if not calibration_faces:
        return
    calibration = FaceCalibration.from_faces(calibration_faces)
    if calibration.is_closure_observed:
        logger.info("Calibrated.")
    else:
        logger.warning("Calibrated, but the eyes never closed, so the closed-eye level is a default.")
    for time_s, face in itertools.chain(buffered, faces):
        yield time_s, calibration.compute_signals(face) if face else None


def _schedule_samples(samples: Iterable[TimedSignals]) -> Iterator[TimedSignals]:
    """Yield `samples` in real time. After a delay, playback resumes at normal speed without catching up."""
    origin_s = -math.inf
    for time_s, signals in samples:
        origin_s = max(origin_s, time.perf_counter() - time_s)
        time.sleep(max(origin_s + time_s - time.perf_counter(), 0.0))
        yield time_s, signals


def _publish_samples(
    samples: Iterable[TimedSignals], publisher: EyePublisher, *, is_live: bool
) -> Iterator[TimedSignals]:
    for time_s, signals in samples if is_live else _schedule_samples(samples):
        publisher.send_sample(time_s if is_live else time.perf_counter(), signals)
        yield time_s, signals


def _record_samples(samples: Iterable[TimedSignals], path: Path) -> Iterator[TimedSignals]:
    """Write a log that `replay` reads. A missing value is NaN, since an empty cell repeats the last one."""
    try:
        with path.open("x", newline="", buffering=1) as file:
            writer = csv.writer(file)
            writer.writerow(["time_s", *CAMERA_SIGNALS])
            for time_s, signals in samples:
                cells = [time_s, *(signals[name] if signals else math.nan for name in CAMERA_SIGNALS)]
                writer.writerow(["NaN" if math.isnan(cell) else f"{cell:.4f}" for cell in cells])
                yield time_s, signals
    except OSError as error:
        raise BackendError(f"cannot write {path}: {error.strerror}") from error
