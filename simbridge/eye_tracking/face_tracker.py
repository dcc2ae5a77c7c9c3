"""Track one face through video frames with two ONNX models. No frame is stored.

The detector finds the face in the whole frame. The landmark model then runs on a square crop, aligned with
the eyes, that each frame's landmarks position for the next. The constants are those of MediaPipe's graphs.
"""

import json
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simbridge.core.errors import import_extra
from simbridge.eye_tracking.face_geometry import LEFT_EYE, RIGHT_EYE, Face, Landmarks
from simbridge.eye_tracking.face_models import DETECTOR, LANDMARKS, REFINED_INDICES_KEY, load_face_model

type Frame = NDArray[np.uint8]  # (height, width, 3), RGB.
type Point = NDArray[np.float64]  # x and y, in pixels.

_INPUT_SIZE_PX = 192  # Of both models.
_ANCHOR_STRIDE_PX = 4
_ANCHOR_AXIS_PX = np.arange(_ANCHOR_STRIDE_PX / 2, _INPUT_SIZE_PX, _ANCHOR_STRIDE_PX)
_ANCHORS_PX = np.stack(np.meshgrid(_ANCHOR_AXIS_PX, _ANCHOR_AXIS_PX), axis=-1).reshape(-1, 2)
_CROP_SCALE = 1.5  # The crop's side over the longer side of the face's bounding box.
_MIN_EYE_BRIGHTNESS = 32  # Of 255, for the median pixel in and around an eye.


class _Crop(NamedTuple):
    """A square region of a frame. `x_axis` is a unit vector."""

    centre_px: Point
    size_px: float
    x_axis: Point

    @classmethod
    def from_box(cls, centre_px: Point, box_px: Point, eye_line_px: Point) -> _Crop:
        return cls(centre_px, _CROP_SCALE * box_px.max(), eye_line_px / np.linalg.norm(eye_line_px))

    @classmethod
    def from_landmarks(cls, landmarks: Landmarks) -> _Crop:
        points = landmarks[:, :2]
        low, high = points.min(axis=0), points.max(axis=0)
        return cls.from_box((low + high) / 2, high - low, points[LEFT_EYE[0][0]] - points[RIGHT_EYE[0][0]])

    @property
    def matrix(self) -> NDArray[np.float64]:
        """The 2x3 affine transform from the model's input pixels to the frame's."""
        cos, sin = self.x_axis * self.size_px / _INPUT_SIZE_PX
        linear = np.array([[cos, -sin], [sin, cos]])
        return np.column_stack([linear, self.centre_px - linear.sum(axis=1) * _INPUT_SIZE_PX / 2])


class FaceTracker:
    """Follows the face that was largest when tracking began: the driver is nearest to the camera."""

    def __init__(self) -> None:
        self._cv2 = import_extra("cv2", "camera")
        self._detector, self._landmark_model = load_face_model(DETECTOR), load_face_model(LANDMARKS)
        metadata = self._landmark_model.get_modelmeta().custom_metadata_map
        self._refined_indices: list[list[int]] = json.loads(metadata[REFINED_INDICES_KEY])
        self._crop: _Crop | None = None

    def track_face(self, frame: Frame) -> Face | None:
        """Return the face in `frame`, or None if there is none or its eyes are too dark to measure."""
        landmarks = self.track_landmarks(frame)
        if landmarks is None or not _has_visible_eyes(frame, landmarks):
            return None
        return Face.from_landmarks(landmarks)

    def track_landmarks(self, frame: Frame) -> Landmarks | None:
        """Return the face's landmarks in the pixels of `frame`, or None if there is no face."""
        landmarks = self._predict_landmarks(frame, self._crop) if self._crop else None
        if landmarks is None and (crop := self._detect_face(frame)):
            landmarks = self._predict_landmarks(frame, crop)
            if landmarks is not None:  # The detector's crop is coarse, and would bias the head pose.
                landmarks = self._predict_landmarks(frame, _Crop.from_landmarks(landmarks))
        self._crop = None if landmarks is None else _Crop.from_landmarks(landmarks)
        return landmarks

    def _detect_face(self, frame: Frame) -> _Crop | None:
        size_px = np.array(frame.shape[1::-1], float)
        whole = _Crop(size_px / 2, size_px.max(), np.array([1.0, 0.0]))
        image = self._extract_crop(frame, whole, self._cv2.BORDER_CONSTANT) * 2 - 1
        (regressions,), (logits,) = self._detector.run(None, {"image": image})
        detected = logits[:, 0] > 0
        if not detected.any():
            return None
        # For each anchor: the box's centre and size, then key points, of which the eyes are the first two.
        scale = whole.size_px / _INPUT_SIZE_PX
        offsets, sizes, right_eyes, left_eyes = regressions[detected, :8].reshape(-1, 4, 2).swapaxes(0, 1)
        centres = _ANCHORS_PX[detected] + offsets
        largest = sizes[:, 0].argmax()
        same_face = (np.abs(centres - centres[largest]) < sizes[largest] / 2).all(axis=1)
        centre, box, eye_line = (
            each[same_face].mean(axis=0) for each in (centres, sizes, left_eyes - right_eyes)
        )
        return _Crop.from_box(whole.matrix @ [*centre, 1], box * scale, eye_line)

    def _predict_landmarks(self, frame: Frame, crop: _Crop) -> Landmarks | None:
        image = self._extract_crop(frame, crop, self._cv2.BORDER_REPLICATE)
        mesh, *regions, _, _, presence_logit = self._landmark_model.run(None, {"image": image})
        if presence_logit.item() < 0:
            return None
        points = mesh.reshape(-1, 3).astype(np.float64)
        for indices, region in zip(self._refined_indices, regions, strict=True):
            points[indices, :2] = region.reshape(-1, 2)
        matrix = crop.matrix
        depths = points[:, 2] * crop.size_px / _INPUT_SIZE_PX
        return np.column_stack([points[:, :2] @ matrix[:, :2].T + matrix[:, 2], depths])

    def _extract_crop(self, frame: Frame, crop: _Crop, border_mode: int) -> NDArray[np.float32]:
        """Return `crop` as a model input of shape (1, size, size, 3), from 0 to 1."""
        flags = self._cv2.INTER_LINEAR | self._cv2.WARP_INVERSE_MAP
        image = self._cv2.warpAffine(frame, crop.matrix, (_INPUT_SIZE_PX,) * 2, None, flags, border_mode)
        return image[None].astype(np.float32) / 255


def _has_visible_eyes(frame: Frame, landmarks: Landmarks) -> bool:
    """Behind sunglasses and in the dark, the model predicts half-closed eyes, which would read as drowsy."""
    for corner_indices in (RIGHT_EYE[0], LEFT_EYE[0]):
        corners = landmarks[list(corner_indices), :2]
        centre, radius = corners.mean(axis=0), np.linalg.norm(corners[0] - corners[1]) / 2
        (left, top), (right, bottom) = np.array([centre - radius, centre + radius]).clip(0).astype(int)
        patch = frame[top : bottom + 1, left : right + 1]
        if not patch.size or np.median(patch.max(axis=2)) < _MIN_EYE_BRIGHTNESS:
            return False
    return True
