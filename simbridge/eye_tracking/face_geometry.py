"""Compute eye openness, mouth openness and head pose from face landmarks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

type Landmarks = NDArray[np.float64]  # (468, 3), in pixels: x right, y down, z away from the camera.
CAMERA_SIGNALS = ("eye_openness", "mouth_openness", "head_pitch_deg", "head_yaw_deg")

# MediaPipe's landmark indices: the two corners of an opening, then pairs of points across it.
RIGHT_EYE = ((33, 133), (160, 144), (159, 145), (158, 153))
LEFT_EYE = ((263, 362), (387, 373), (386, 374), (385, 380))
MOUTH = ((78, 308), (13, 14))
RIGHT_TEMPLE, LEFT_TEMPLE, FOREHEAD, UNDER_NOSE = 127, 356, 10, 2  # None of them moves in a yawn.

# Fractions of the open eye's aspect ratio. The landmarks of closed lids do not meet, especially when blurred.
_MAX_CLOSED_FRACTION = 0.6
_DEFAULT_CLOSED_FRACTION = 0.3
_MAX_EYE_VIEW_ANGLE_DEG = 50.0  # Beyond this angle from the camera, the lid landmarks are extrapolated.


@dataclass(frozen=True)
class Face:
    """The uncalibrated measurements of one frame.

    Attributes:
        eye_aspect_ratio: Lid gap over eye width, the mean of both eyes.
        mouth_aspect_ratio: Inner lip gap over mouth width.
        head_axes: Rows are the head's forward, left and up unit vectors, in camera coordinates.
    """

    eye_aspect_ratio: float
    mouth_aspect_ratio: float
    head_axes: NDArray[np.float64]

    @classmethod
    def from_landmarks(cls, landmarks: Landmarks) -> Self:
        """Measure the face that `landmarks` describe."""
        right_eye, left_eye, mouth = (
            _compute_aspect_ratio(landmarks, opening) for opening in (RIGHT_EYE, LEFT_EYE, MOUTH)
        )
        head_axes = _compute_head_axes(
            landmarks[LEFT_TEMPLE] - landmarks[RIGHT_TEMPLE], landmarks[FOREHEAD] - landmarks[UNDER_NOSE]
        )
        return cls((right_eye + left_eye) / 2, mouth, head_axes)


@dataclass(frozen=True)
class FaceCalibration:
    """One person's open and closed eye aspect ratios, and their head pose when they look at the road.

    Attributes:
        is_closure_observed: False if the eyes never closed, so that `closed_ratio` is a default.
    """

    open_ratio: float
    closed_ratio: float
    is_closure_observed: bool
    neutral_axes: NDArray[np.float64]

    @classmethod
    def from_faces(cls, faces: Sequence[Face]) -> Self:
        """Calibrate on `faces`, in most of which the eyes are open and on the road."""
        min_ratio, open_ratio = np.quantile([face.eye_aspect_ratio for face in faces], [0.01, 0.6]).tolist()
        is_closure_observed = min_ratio < _MAX_CLOSED_FRACTION * open_ratio
        closed_ratio = min_ratio if is_closure_observed else _DEFAULT_CLOSED_FRACTION * open_ratio
        _, left, up = np.median([face.head_axes for face in faces], axis=0)
        return cls(open_ratio, closed_ratio, is_closure_observed, _compute_head_axes(left, up))

    def compute_signals(self, face: Face) -> dict[str, float]:
        """Return `CAMERA_SIGNALS` for `face`. `eye_openness` is NaN while the head is turned away."""
        forward, left, up = self.neutral_axes @ face.head_axes[0]
        openness = (face.eye_aspect_ratio - self.closed_ratio) / (self.open_ratio - self.closed_ratio)
        is_facing_camera = -face.head_axes[0, 2] > math.cos(math.radians(_MAX_EYE_VIEW_ANGLE_DEG))
        return {
            "eye_openness": max(openness, 0.0) if is_facing_camera else math.nan,
            "mouth_openness": face.mouth_aspect_ratio,
            "head_pitch_deg": math.degrees(math.atan2(up, math.hypot(forward, left))),
            "head_yaw_deg": math.degrees(math.atan2(left, forward)),
        }


def _compute_aspect_ratio(landmarks: Landmarks, opening: Sequence[tuple[int, int]]) -> float:
    width, *heights = (math.dist(landmarks[start], landmarks[end]) for start, end in opening)
    return sum(heights) / len(heights) / width


def _compute_head_axes(left: NDArray[np.float64], approximate_up: NDArray[np.float64]) -> NDArray[np.float64]:
    forward = np.cross(left, approximate_up)
    axes = np.array([forward, left, np.cross(forward, left)])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)
