import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from simbridge.eye_tracking import face_geometry
from simbridge.eye_tracking.face_geometry import Face, FaceCalibration
from simbridge.eye_tracking.video_capture import calibrate_faces


def create_face(lid_gap=9.0, lip_gap=0.0, yaw_deg=0.0, pitch_deg=0.0, scale=1.0):
    """A head that looks at the camera, whose own left is on the right of the picture. Eyes are 30 wide."""
    points = np.zeros((478, 3))
    for opening, width, gap in [
        (face_geometry.RIGHT_EYE, 30, lid_gap),
        (face_geometry.LEFT_EYE, 30, lid_gap),
        (face_geometry.MOUTH, 50, lip_gap),
    ]:
        points[opening[0][1], 0] = width
        points[[lower for _, lower in opening[1:]], 1] = gap
    points[face_geometry.LEFT_TEMPLE, 0], points[face_geometry.FOREHEAD, 1] = 140, -90
    rotation = Rotation.from_euler("YX", [-yaw_deg, -pitch_deg], degrees=True)
    nose = rotation.apply([0, 0, -1])
    assert (
        nose[0] * yaw_deg >= 0 and nose[1] * pitch_deg <= 0
    )  # Left is rightwards in the picture; y is down.
    return Face.from_landmarks(rotation.apply(points) * scale + 300)


CALIBRATION = FaceCalibration.from_faces([create_face()] * 95 + [create_face(lid_gap=3)] * 5)


@given(yaw_deg=st.floats(-35, 35), pitch_deg=st.floats(-30, 30), scale=st.floats(0.3, 3))
def test_head_pose_is_recovered_and_does_not_affect_openness(yaw_deg, pitch_deg, scale):
    signals = CALIBRATION.compute_signals(create_face(6, 20, round(yaw_deg, 3), round(pitch_deg, 3), scale))
    expected = {
        "eye_openness": 0.5,
        "mouth_openness": 0.4,
        "head_pitch_deg": pitch_deg,
        "head_yaw_deg": yaw_deg,
    }
    assert signals == pytest.approx(expected, abs=1e-3)


def test_yaw_is_relative_to_the_calibrated_pose():
    calibration = FaceCalibration.from_faces([create_face(yaw_deg=30)])
    assert calibration.compute_signals(create_face(yaw_deg=20))["head_yaw_deg"] == pytest.approx(-10)
    assert math.isnan(calibration.compute_signals(create_face(yaw_deg=60))["eye_openness"])


def test_calibration_frames_are_missing_only_for_a_live_source():
    faces = [(index / 10, create_face() if index >= 20 else None) for index in range(60)]
    live, file = (dict(calibrate_faces(iter(faces), 1.95, is_live=is_live)) for is_live in (True, False))
    assert len(live) == len(file) == 60
    assert min(time_s for time_s, values in live.items() if values) == 4.0
    assert min(time_s for time_s, values in file.items() if values) == 2.0
