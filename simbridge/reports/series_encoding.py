"""Downsample and compress series for embedding in a page. assets/series_decoding.js decodes them."""

import base64
import math
import zlib
from typing import TypedDict

import numpy as np

from simbridge.recording.metrics.signal_arrays import FloatArray

_NAN_CODE, _INFINITY_CODE = -32768, 32767


class EncodedSeries(TypedDict):
    """The location of one series in the page's int16 buffer, and the value of one quantisation step."""

    offset: int
    length: int
    resolution: float


class SeriesEncoder:
    """Quantises series to 16 bits, delta-encodes them, and deflates them into one buffer."""

    def __init__(self) -> None:
        self._buffers: list[bytes] = []
        self._length = 0

    def add_series(self, values: FloatArray, resolution: float) -> EncodedSeries:
        """Append `values`, rounded to multiples of `resolution`. NaN and +inf are preserved."""
        codes = np.clip(np.rint(values / resolution), _NAN_CODE + 1, _INFINITY_CODE - 1)
        codes[np.isposinf(values)] = _INFINITY_CODE
        codes[np.isnan(values)] = _NAN_CODE
        deltas = np.diff(codes.astype("<i2"), prepend=np.int16(0))
        self._buffers.append(deltas.tobytes())
        self._length += len(values)
        return {"offset": self._length - len(values), "length": len(values), "resolution": resolution}

    def to_base64(self) -> str:
        """Return every series added so far, deflated and base64-encoded."""
        return base64.b64encode(zlib.compress(b"".join(self._buffers), level=2)).decode()


def compute_bucket_size(sample_count: int, max_points: int) -> int:
    """Return the bucket size with which `sample_count` samples downsample to at most `max_points`."""
    return 2 if sample_count <= max_points else math.ceil(sample_count / (max_points // 2))


def downsample_min_max(values: FloatArray, bucket_size: int) -> FloatArray:
    """Return the minimum and maximum of each `bucket_size` `values`, in time order, so no spike is lost."""
    if bucket_size == 2:
        return values
    buckets = np.pad(values, (0, -len(values) % bucket_size), mode="edge").reshape(-1, bucket_size)
    is_missing = np.isnan(buckets)
    max_float = np.finfo(float).max  # So that an infinite gap (no vehicle) is chosen over a missing one.
    min_indices = np.where(is_missing, np.inf, np.minimum(buckets, max_float)).argmin(axis=1)
    max_indices = np.where(is_missing, -np.inf, buckets).argmax(axis=1)
    indices = np.sort(np.column_stack([min_indices, max_indices]), axis=1)
    return np.take_along_axis(buckets, indices, axis=1).ravel()
